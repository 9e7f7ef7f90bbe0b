"""The look that all figures share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


def axes(ax: Axes | None, width: float = 5.5, height: float = 3.8) -> Axes:
    ax = ax or plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """Return a user's text in a form that matplotlib does not read as mathematics."""
    return str(text).replace("$", r"\$")
