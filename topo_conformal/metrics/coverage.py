"""How often sets and intervals hold the truth: overall, by group, and where they do worst."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from ..checks import AnyArray, as_array
from ..randomness import generator
from ..targets import Classification, Regression
from .size import are_sets, checked_regions, sizes

Name = TypeVar("Name", bound=Hashable)


class Coverage(NamedTuple):
    """A share of hits among `nodes`, with its Clopper-Pearson interval for a fixed calibration."""

    estimate: float
    low: float
    high: float
    nodes: int


def covered(regions: AnyArray, y: AnyArray) -> np.ndarray:
    """Tell for each row whether its set or interval holds the label."""
    y = as_array(y).ravel()
    regions = checked_regions(regions, y)
    valid = Classification().is_known(y) & (y % 1 == 0) if are_sets(regions) else Regression().is_known(y)
    if not valid.all():
        raise ValueError("Some labels are unknown (-1 or NaN) or are not classes. Measure on labelled nodes only.")
    if are_sets(regions):
        return (regions & (y[:, None] == np.arange(regions.shape[1]))).any(axis=1)
    return (regions[:, 0] <= y) & (y <= regions[:, 1])


def _of_hits(hits: np.ndarray, confidence: float) -> Coverage:
    n = len(hits)
    k = int(hits.sum())
    tail = (1 - confidence) / 2
    low = special.betaincinv(k, n - k + 1, tail) if k else 0.0
    high = special.betaincinv(k + 1, n - k, 1 - tail) if k < n else 1.0
    return Coverage(k / n if n else np.nan, float(low), float(high), n)


def coverage(regions: AnyArray, y: AnyArray, confidence: float = 0.95) -> Coverage:
    """Return the share of labels that lie in their set or interval.

    Example:
        >>> coverage([[0.0, 1.0], [0.0, 1.0]], [0.5, 2.0]).estimate
        0.5
    """
    return _of_hits(covered(regions, y), confidence)


def coverage_by_group(
    regions: AnyArray, y: AnyArray, groups: AnyArray | Mapping[Name, AnyArray], confidence: float = 0.95
) -> pd.DataFrame:
    """Return a row for each group: `coverage`, its interval `low` to `high`, `nodes`, and the mean `size`.

    `groups` is a value for each row, or a mapping from names to masks, which may overlap.
    """
    hits = covered(regions, y)
    size = sizes(regions)
    if not isinstance(groups, Mapping):
        values = as_array(groups, None)
        groups = {value: values == value for value in np.unique(values).tolist()}
    masks = {name: as_array(mask, bool) for name, mask in groups.items()}
    rows = {name: (*_of_hits(hits[mask], confidence), size[mask].mean()) for name, mask in masks.items() if mask.any()}
    return pd.DataFrame.from_dict(rows, "index", columns=["coverage", "low", "high", "nodes", "size"])


def coverage_by_class(sets: AnyArray, y: AnyArray, confidence: float = 0.95) -> pd.DataFrame:
    """Return `coverage_by_group` for the true classes."""
    return coverage_by_group(sets, y, y, confidence)


def coverage_by_size(regions: AnyArray, y: AnyArray, confidence: float = 0.95) -> pd.DataFrame:
    """Return `coverage_by_group` for each set size, or for the quartiles 1 to 4 of the intervals' lengths."""
    size = sizes(regions)
    if not are_sets(regions):
        size = 1 + np.searchsorted(np.quantile(size, [0.25, 0.5, 0.75], method="lower") * (1 + 1e-9), size)
    return coverage_by_group(regions, y, size, confidence)


def worst_slab_coverage(
    regions: AnyArray, y: AnyArray, x: AnyArray, share: float = 0.1, directions: int = 200, random_state: int = 0
) -> Coverage:
    """Return the coverage in the worst slab a ≤ vᵀx ≤ b that holds `share` of the rows (Cauchois et al., 2021).

    The slab is sought on half of the rows and measured on the rest, so the search does not bias the figure.
    """
    hits = covered(regions, y)
    rng = generator(random_state, "slabs")
    x = as_array(x).reshape(len(hits), -1)
    x = x / np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    search, held_out = np.array_split(rng.permutation(len(hits)), 2)
    ends = np.unique(np.linspace(0, len(search), 51).astype(int))
    lengths = ends - ends[:, None]
    worst = np.inf
    slab = held_out
    for direction in rng.normal(size=(directions, x.shape[1])):
        along = x @ direction
        order = search[np.argsort(along[search])]
        counts = np.concatenate([[0], np.cumsum(hits[order])])[ends]
        rates = np.where(
            lengths >= max(share * len(search), 1), (counts - counts[:, None]) / np.maximum(lengths, 1), np.inf
        )
        first, last = np.unravel_index(rates.argmin(), rates.shape)
        if rates[first, last] < worst:
            low, high = along[order[[ends[first], ends[last] - 1]]]
            worst = rates[first, last]
            slab = held_out[(low <= along[held_out]) & (along[held_out] <= high)]
    return _of_hits(hits[slab], 0.95)
