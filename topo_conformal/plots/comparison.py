"""The figure that compares the models of a study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..checks import check_choice
from .axes import ABOVE, axes, legend, literal, marker, offset, plain_ticks


def model_name(backbone: str, lifting: str) -> str:
    if backbone == lifting == "auto":
        return "auto (default)"
    return str(backbone) if lifting in ("none", "auto") else f"{backbone}, {lifting}"


def comparison_plot(table: pd.DataFrame, column: str = "size", ax: Axes | None = None) -> Axes:
    """Plot one column for each model and method, with a bar of one standard error to each side.

    Args:
        table: The rows of `tc.evaluate` for one data set and one α.
        column: Such as `"size"`, `"accuracy"` or `"worst_group"`. For a coverage, a line marks 1 - α.
        ax: Where to draw.
    """
    check_choice("column", column, [name for name in table if f"{name}_se" in table])
    if len(table[["dataset", "alpha"]].drop_duplicates()) != 1:
        raise ValueError(
            "The table must hold one data set at one alpha. Pick its rows, or draw each part of "
            "table.groupby(['dataset', 'alpha'])."
        )
    models = pd.MultiIndex.from_frame(table[["backbone", "lifting"]]).unique()
    methods = table.method.unique()
    ax = axes(ax, 5.5, 1.2 + 0.4 * len(models))
    rows = np.arange(len(models))
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0)
    if column in ("coverage", "worst_group"):
        ax.axvline(1 - table.alpha.iloc[0], color="0.3", linewidth=1)
    points = []
    for place, method in enumerate(methods):
        own = table[table.method == method].set_index(["backbone", "lifting"]).reindex(models)
        values, heights = own[column].to_numpy(), rows + offset(place, len(methods))
        finite = np.where(np.isinf(values), np.nan, values)
        bars = ax.errorbar(finite, heights, xerr=own[f"{column}_se"].fillna(0), fmt=marker(place), markersize=5)
        points.append(bars)
        for height in heights[np.isposinf(values)]:
            ax.text(1, height, "∞", color=bars[0].get_color(), va="center", transform=ax.get_yaxis_transform())
    ax.set_yticks(rows, [literal(model_name(*model)) for model in models])
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=column.replace("_", " "), ylim=(len(models) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    ax.xaxis.set_major_formatter(plain_ticks())
    legend(ax, points, methods, **ABOVE)
    return ax
