"""Figures of coverage, size and calibration."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats
from torch.distributions import Bernoulli, Categorical, Normal

from ..checks import AnyArray, as_array, check_alpha, check_count
from ..metrics import sizes
from ..metrics.calibration import class_table, empirical_frequency_binary_classification, empirical_frequency_regression
from ..metrics.size import are_sets
from .axes import ABOVE, axes, legend, literal, marker, offset, plain_ticks

Distribution: TypeAlias = Normal | Categorical | Bernoulli


@runtime_checkable
class Recalibration(Protocol):
    """A map from a predictive to better quantiles, such as a fitted `IsotonicRecalibration`."""

    quantile: Callable[..., AnyArray]  # of the predictive and a level


def _chance_band(
    nodes: np.ndarray, level: float, calibration_ratio: float, draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the central 95% of a valid method's coverage, for groups with `nodes` test nodes in a draw."""
    seen = calibration_ratio * nodes + 1
    if draws == 1:
        low, high = stats.betabinom.interval(0.95, nodes, level * seen, (1 - level) * seen)
        return low / nodes, high / nodes
    # The guarantee holds given the pool, and given the pool the draws are independent. So the mean has 1 / draws of
    # one draw's variance, and we take the Beta distribution that has it.
    count = np.maximum(draws / (1 / nodes + 1 / seen) - 1, 1)
    low, high = stats.beta.interval(0.95, level * count, (1 - level) * count)
    return low, np.minimum(high + 1 / seen, 1)  # the rank is rounded up, which adds up to 1 / seen


def coverage_plot(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame],
    alpha: float,
    calibration_ratio: float = 1.0,
    ax: Axes | None = None,
    *,
    draws: int = 1,
) -> Axes:
    """Plot coverage by group, over the band in which 95% of valid results fall by chance.

    The band of a mean over many draws is narrower. A method that guarantees a group falls to its left at most about
    2.5% of the time. A point there shows too little coverage of the group's nodes in this pool, not an unlucky split.

    Args:
        tables: A result of `tc.metrics.coverage_by_group`, or several by name.
        alpha: The share of misses allowed.
        calibration_ratio: Calibration nodes per test node. The band allows for the luck of both.
        ax: Where to draw.
        draws: Over how many random splits of one pool into calibration and test nodes the tables are means. Their
            `nodes` are then the mean for a draw, not the sum.
    """
    tables = tables if isinstance(tables, Mapping) else {"coverage": tables}
    first = next(iter(tables.values()))
    level = 1 - check_alpha(alpha)
    draws = check_count("draws", draws)
    ax = axes(ax, 6.5, 1.5 + 0.28 * len(first))
    rows = np.arange(len(first))
    n = np.maximum(first.nodes.round(), 1).to_numpy(int)
    low, high = _chance_band(n, level, calibration_ratio, draws)
    band = ax.barh(rows, high - low, 0.9, low, color="0.88", label="chance")
    ax.axvline(level, color="0.3", linewidth=1)
    points = []
    for place, (name, table) in enumerate(tables.items()):
        coverage = table.coverage.reindex(first.index)
        points += ax.plot(coverage, rows + offset(place, len(tables)), marker(place), markersize=5, label=literal(name))
    ax.use_sticky_edges = False
    ax.set_yticks(rows, [literal(name) for name in first.index])
    ax.set(xlabel="coverage", ylim=(len(first) - 0.4, -0.6))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))  # long group names leave little room
    legend(ax, [*points, band], [*tables, "chance"], **ABOVE)
    return ax


def size_plot(regions: AnyArray | Mapping[str, AnyArray], ax: Axes | None = None) -> Axes:
    """Plot the distribution of set sizes or of finite interval lengths, for one result or several by name."""
    named = regions if isinstance(regions, Mapping) else {"": regions}
    ax = axes(ax)
    values = [size[np.isfinite(size)] for size in map(sizes, named.values())]
    of_sets = are_sets(next(iter(named.values())))
    pooled = np.concatenate(values)
    bins = np.arange(pooled.max() + 2) - 0.5 if of_sets else np.histogram_bin_edges(pooled.astype(np.float32), 15)
    shares = [np.ones(len(v)) / max(len(v), 1) for v in values]
    ax.hist(values, list(bins), weights=shares, label=[literal(name) for name in named])
    ax.set(xlabel="labels in the set" if of_sets else "interval length", ylabel="share of nodes")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True) if of_sets else MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(plain_ticks())
    if len(named) > 1:
        legend(ax, ax.containers[-len(named) :], named)
    return ax


def _frequencies(predictive: Distribution, y: AnyArray, bins: int) -> pd.DataFrame:
    if isinstance(predictive, Normal):
        return empirical_frequency_regression(predictive, y, bins)
    table, y = class_table(predictive, y)
    if table.shape[1] > 2:  # the likeliest class against the rest
        predictive = Bernoulli(predictive.probs.amax(dim=1))
        y = table.argmax(axis=1) == y
    return empirical_frequency_binary_classification(predictive, y, bins).dropna()


def calibration_plot(
    before: Distribution,
    y: AnyArray,
    after: Distribution | Recalibration | None = None,
    bins: int = 10,
    names: tuple[str, str] = ("before", "after"),
    ax: Axes | None = None,
) -> Axes:
    """Plot observed against predicted frequencies; a calibrated predictive lies on the diagonal.

    Args:
        before: The predictive of some labelled nodes. With more than two classes, its top class is judged.
        y: Their labels.
        after: The predictive after recalibration, or a fitted `IsotonicRecalibration`.
        bins: The number of levels or bins.
        names: What the legend calls the two.
        ax: Where to draw.
    """
    ax = axes(ax, 4.2, 4.2)
    ax.plot([0, 1], [0, 1], color="0.6", linewidth=1)
    curves = {"before": _frequencies(before, y, bins)}
    if isinstance(after, Recalibration):
        levels = curves["before"].predicted
        observed = [np.mean(as_array(y).ravel() <= as_array(after.quantile(before, level)).ravel()) for level in levels]
        curves["after"] = pd.DataFrame({"predicted": levels, "observed": observed})
    elif after is not None:
        curves["after"] = _frequencies(after, y, bins)
    for name, curve in zip(names, curves.values(), strict=False):
        ax.plot(curve.predicted, curve.observed, "o-", markersize=4, label=literal(name))
    ax.set(xlabel="predicted probability", ylabel="observed frequency", aspect="equal")
    if after is not None:
        legend(ax, ax.lines[-2:], names)
    return ax
