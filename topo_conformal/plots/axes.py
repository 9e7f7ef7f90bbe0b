"""The look that all figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

# For a legend that stands in a row above its axes.
ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 4, "columnspacing": 1, "handletextpad": 0.3}


def axes(ax: Axes | None, width: float = 5.5, height: float = 3.8) -> Axes:
    ax = ax or plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object) -> str:
    """Return a user's text in a form that matplotlib does not read as mathematics."""
    return str(text).replace("$", r"\$")


def legend(host: Axes | Figure, handles: Sequence[Any], names: Iterable[object], **place: Any) -> None:
    """Name the handles in a user's words. Given as labels, those that start with an underscore would be left out."""
    box = host.legend(handles, [""] * len(handles), frameon=False, **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set_text(literal(name))


def plain_ticks() -> ScalarFormatter:
    """Return ticks that read as they are, with no offset or power of ten in a corner, for all but extreme units."""
    formatter = ScalarFormatter(useOffset=False)
    formatter.set_powerlimits((-7, 10))
    return formatter


def marker(place: int) -> str:
    """Return a shape for each series, so that they differ in print too."""
    return "os^Dv"[place % 5]


def offset(place: int, series: int) -> float:
    """Return how far from the middle of its row one of several series is drawn."""
    return 0.6 * ((place + 0.5) / series - 0.5)
