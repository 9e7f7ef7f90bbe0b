"""How large sets and intervals are. Sets are bool [m, classes]; intervals are float [m, 2], NaN if empty."""

import numpy as np

from ..checks import AnyArray, as_array, check_alpha


def checked_regions(regions: AnyArray, y: np.ndarray | None = None) -> np.ndarray:
    regions = as_array(regions, None)
    if regions.ndim != 2 or not (regions.dtype == bool or (regions.dtype.kind in "fi" and regions.shape[1] == 2)):
        raise ValueError(
            f"Expected bool sets [m, classes] or intervals [m, 2], got {regions.dtype} {list(regions.shape)}."
        )
    if y is not None and len(y) != len(regions):
        raise ValueError(f"Got {len(y)} labels for {len(regions)} rows. Pass the labels of the same nodes, in order.")
    return regions


def are_sets(regions: AnyArray) -> bool:
    """Tell sets of classes from intervals of values."""
    return checked_regions(regions).dtype == bool


def sizes(regions: AnyArray) -> np.ndarray:
    """Return each set's number of labels, or each interval's length; an empty one has size 0."""
    regions = checked_regions(regions)
    if are_sets(regions):
        return regions.sum(axis=1)
    return np.fmax(regions[:, 1] - regions[:, 0], 0)


def mean_size(regions: AnyArray) -> float:
    """Return the mean set size or interval length."""
    return float(sizes(regions).mean())


def singleton_rate(sets: AnyArray) -> float:
    """Return the share of sets with exactly one label."""
    return float(np.mean(sizes(as_array(sets, bool)) == 1))


def empty_rate(regions: AnyArray) -> float:
    """Return the share of empty sets or intervals."""
    regions = checked_regions(regions)
    non_empty = regions.any(axis=1) if are_sets(regions) else regions[:, 0] <= regions[:, 1]
    return float(np.mean(~non_empty))


def interval_score(intervals: AnyArray, y: AnyArray, alpha: float) -> float:
    """Return the mean of length + 2/α · the distance from y to its interval. An empty interval scores ∞."""
    y = as_array(y).ravel()
    lower, upper = checked_regions(intervals, y).T
    scores = upper - lower + 2 / check_alpha(alpha) * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))
    return float(np.where(lower <= upper, scores, np.inf).mean())
