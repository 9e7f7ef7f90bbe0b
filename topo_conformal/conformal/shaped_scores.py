"""Any score for values, carried over to labels that have a support or a transform."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from ..checks import CalibrationWarning
from ..targets.support import Support
from ..targets.transforms import Transform
from .value_scores import Band, ValueScore

_FAR = 1000  # in ranges of all predictions
_ROUNDING = 1e-13  # of a map and its inverse
_MISSES = 0.1  # of the band that is made shortest; the threshold then scales it to any α
_SHARES_BELOW = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95])  # of those misses


@dataclass(frozen=True)
class Leaning:
    """The residual in units of `down` below the centre, and of `up` above it."""

    centre: np.ndarray
    down: np.ndarray
    up: np.ndarray

    @classmethod
    def shortest(cls, centre: np.ndarray, stddev: np.ndarray, transform: Transform) -> Self:
        """Share a Normal's misses between its tails so that each node's band is shortest in the user's units.

        A band that is even on the log scale spends nearly all of its length on the upper tail.
        """
        downs, ups = -special.ndtri(_MISSES * _SHARES_BELOW), -special.ndtri(_MISSES * (1 - _SHARES_BELOW))
        lengths = [
            transform.inverse(centre + up * stddev) - transform.inverse(centre - down * stddev)
            for down, up in zip(downs, ups, strict=True)
        ]
        best = np.argmin(lengths, axis=0)
        return cls(centre, downs[best] * stddev, ups[best] * stddev)

    def __call__(self, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
        residuals = y - self.centre[nodes]
        return np.maximum(-residuals / self.down[nodes], residuals / self.up[nodes])[:, None]

    def interval(self, nodes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        reaches = thresholds * np.column_stack([self.down[nodes], self.up[nodes]])
        return Band(self.centre, self.centre, np.ones(len(self.centre)), signed=True).interval(nodes, reaches)


def absurd_score(score: ValueScore, centre: np.ndarray, stddev: np.ndarray) -> float:
    """Return the score of an absurd error. It is finite, for the conditional solver, and depends on no label."""
    error = _FAR * (np.ptp(centre) + np.median(stddev))
    return float(np.median(score(np.arange(len(centre)), centre + error).max(axis=1)))


@dataclass(frozen=True)
class ShapedScore:
    """`inner` scores numbers on the transform's scale, where it is lowest at `centre`. Labels are in the user's units.

    A label stands for all the numbers that are rounded or clipped to it, and scores as the best of them. So the labels
    that score at most a threshold are those of the inner interval, mapped back, rounded and clipped.

    A label outside the support or the map's domain scores `cap`, and no label scores more. A threshold that reaches
    the cap therefore admits every number. Clipping that answer too would lose the guarantee.
    """

    inner: ValueScore
    centre: np.ndarray
    transform: Transform
    support: Support
    cap: float

    def __call__(self, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
        is_possible = self.support.holds(y) & np.isfinite(self.transform(y))
        least, most = (self.transform(end) for end in self.support.cells(y))
        centre = self.centre[nodes]
        scores = self.inner(nodes, np.where(is_possible, centre.clip(least, most), centre))
        scores = np.where(is_possible[:, None], np.minimum(scores, self.cap), self.cap)
        return np.where(np.isnan(y)[:, None], np.nan, scores)

    def _mapped_back(self, ends: np.ndarray) -> np.ndarray:
        """Return the ends in the user's units, rounded outwards so that a tied label stays in."""
        outwards = np.array([-_ROUNDING, _ROUNDING])
        ends = self.transform.inverse(ends + outwards * (abs(ends) + (self.transform.name is not None)))
        return self.support.nearest(ends * (1 + outwards * np.sign(ends)))

    def interval(self, nodes: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        reached = thresholds >= self.cap
        ends = self._mapped_back(self.inner.interval(nodes, np.where(reached, np.inf, thresholds)))
        is_whole_line = reached.all(axis=1)
        ends[is_whole_line] = -np.inf, np.inf
        if count := np.count_nonzero(is_whole_line & np.isfinite(thresholds).all(axis=1)):
            warnings.warn(
                f"{count} of {len(nodes)} intervals are infinite, because too many calibration labels lie outside the "
                "range, the whole numbers or the transform's domain in choices_, or absurdly far from their "
                "predictions. Check those labels, or fit with bounds=None and transform=None.",
                CalibrationWarning,
                stacklevel=6,
            )
        return ends
