"""The values that a label can take: a range, and perhaps only the whole numbers in it."""

from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

import numpy as np

from ..automatic import is_auto
from ..parts import saved
from .outliers import tame_range

Bounds: TypeAlias = tuple[float | None, float | None] | str | None

FEWEST_LABELS = 30  # fewer could all be positive, or look skewed, by chance
_WILD_GAP = 3.0


@saved("support", "lower", "upper", "whole")
@dataclass(frozen=True)
class Support:
    """The numbers from `lower` to `upper`, both included."""

    lower: float = -np.inf
    upper: float = np.inf
    whole: bool = False

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.lower if self.lower > -np.inf else None, self.upper if self.upper < np.inf else None

    def holds(self, y: np.ndarray) -> np.ndarray:
        inside = (self.lower <= y) & (y <= self.upper)
        return inside & (y == np.rint(y)) if self.whole else inside

    def nearest(self, values: np.ndarray) -> np.ndarray:
        rounded = np.rint(values) if self.whole else values
        return rounded.clip(self.lower, self.upper) + 0.0  # -0.0 becomes 0.0

    def cells(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest number whose `nearest` is y."""
        half = 0.5 if self.whole else 0.0
        return np.where(y <= self.lower, -np.inf, y - half), np.where(y >= self.upper, np.inf, y + half)


def natural_support(labels: np.ndarray) -> Support:
    """Return the limits of 0 and 1 that all labels but wild ones keep to. A sample's extremes are no limits."""
    if len(labels) < FEWEST_LABELS:
        return Support()
    least, most = tame_range(labels, _WILD_GAP)
    tame = labels.clip(least, most)
    whole = bool((tame == np.rint(tame)).all())
    if least >= 0:
        return Support(0.0, 1.0 if 0 < most <= 1 else np.inf, whole)
    return Support(-np.inf, 0.0 if most <= 0 else np.inf, whole)


def _limits(bounds: object) -> tuple[float, float]:
    if isinstance(bounds, tuple | list) and len(bounds) == 2:
        lower = -np.inf if bounds[0] is None else bounds[0]
        upper = np.inf if bounds[1] is None else bounds[1]
        if isinstance(lower, Real) and isinstance(upper, Real) and float(lower) < float(upper):
            return float(lower), float(upper)
    raise ValueError(
        f"bounds must be 'auto', None, or a pair (lower, upper) with lower < upper, got {bounds!r}. "
        "None leaves one side open, as in bounds=(0, None)."
    )


def choose_support(bounds: Bounds, labels: np.ndarray) -> Support:
    """Return the support that the argument `bounds` means for these labels."""
    if bounds is None:
        return Support()
    natural = natural_support(labels)
    if is_auto(bounds):
        return natural
    lower, upper = _limits(bounds)
    if len(outside := labels[~Support(lower, upper).holds(labels)]):
        raise ValueError(
            f"The label {outside[0]} lies outside bounds={bounds!r} ({len(outside)} such labels). Correct the labels, "
            "or widen the bounds."
        )
    if natural.whole:
        return Support(float(np.ceil(lower)), float(np.floor(upper)), whole=True)
    return Support(lower, upper)
