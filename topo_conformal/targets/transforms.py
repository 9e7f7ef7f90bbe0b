"""Strictly increasing maps of the labels, on whose scale models learn, and the choice among them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special, stats

from ..checks import check_choice
from ..parts import saved
from .outliers import tame_range
from .support import FEWEST_LABELS, Support

TRANSFORMS = ("log", "sqrt", "logit")

_WILD_GAP = 1.0  # on the scale that models learn on, the tails are light
_BEARABLE_SKEW = 3.5  # up to here, a model with a width for each node does as well without a map
_SLIGHT_SKEW = 2.0


@saved("no transform")
@dataclass(frozen=True)
class Transform:
    """The identity, and the base of the other maps. Beyond its domain, a map gives -∞ or ∞."""

    name: ClassVar[str | None] = None

    def __call__(self, y: np.ndarray) -> np.ndarray:
        return y

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return z


@saved("log transform", "origin")
@dataclass(frozen=True)
class Log(Transform):
    """log(y - origin)."""

    origin: float
    name = "log"

    def __call__(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(y - self.origin, 0))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(z) + self.origin


@saved("root transform", "origin")
@dataclass(frozen=True)
class Root(Transform):
    """√(y - origin), mirrored below the origin."""

    origin: float
    name = "sqrt"

    def __call__(self, y: np.ndarray) -> np.ndarray:
        return np.sign(y - self.origin) * np.sqrt(abs(y - self.origin))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return z * abs(z) + self.origin


@saved("logit transform", "start", "end")
@dataclass(frozen=True)
class Logit(Transform):
    """log((y - start) / (end - y))."""

    start: float
    end: float
    name = "logit"

    def __call__(self, y: np.ndarray) -> np.ndarray:
        return special.logit(np.clip((y - self.start) / (self.end - self.start), 0, 1))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return self.start + (self.end - self.start) * special.expit(z)


def _margin(distances: np.ndarray, whole: bool) -> float:
    """Return how far beyond a limit a map's pole must lie, given the labels' distances from that limit."""
    if whole:
        return 1.0
    if distances.all():
        return 0.0
    # Labels on the limit then lie just beyond the bulk of the others, in any unit.
    return float(np.quantile(distances[distances > 0], 0.1)) if distances.any() else 1.0


def _candidates(labels: np.ndarray, support: Support) -> list[Transform]:
    """Return the maps that stretch the scale near the support's limits, the mildest first."""
    lower, upper = support.lower, support.upper
    if lower == -np.inf:
        return []
    start = lower - _margin(labels - lower, support.whole)
    maps: list[Transform] = [Root(lower), Log(start)]
    if upper < np.inf:
        maps.append(Logit(start, upper + _margin(upper - labels, support.whole)))
    return maps


def tame_labels(labels: np.ndarray, transform: Transform) -> np.ndarray:
    """Return the labels that are not wild on the transform's scale."""
    mapped = transform(labels)
    least, most = tame_range(mapped[np.isfinite(mapped)], _WILD_GAP)
    return labels[(least <= mapped) & (mapped <= most)]


def _skew(labels: np.ndarray, support: Support, transform: Transform) -> float:
    """Return how many times steeper one half of the mapped labels' normal quantile plot is than the other.

    It reads only the central 90% of the labels between the limits. Those on a limit keep their ranks, as if clipped
    to it, since that is how they are scored: many zeros alone are no reason for a map.
    """
    normal = special.ndtri(stats.rankdata(labels) / (len(labels) + 1))
    between = (support.lower < labels) & (labels < support.upper)
    mapped, normal = np.sort(transform(labels[between])), np.sort(normal[between])
    if len(mapped) < FEWEST_LABELS:
        return 1.0
    places = np.quantile(normal, [0.05, 0.5, 0.95])
    if not np.diff(places).all():  # nearly half of them are one value
        places[1] = (places[0] + places[2]) / 2
    rises = np.diff(np.interp(places, normal, mapped))
    if not rises.all():
        return 1.0
    below, above = rises / np.diff(places)
    return float(max(below / above, above / below))


def _mildest(labels: np.ndarray, support: Support) -> Transform:
    """Return the mildest map that evens out the labels or, failing that, one that halves their skew."""
    skews = {each: _skew(labels, support, each) for each in [Transform(), *_candidates(labels, support)]}
    if skews[Transform()] < _BEARABLE_SKEW:
        return Transform()
    if evened := [each for each, skew in skews.items() if skew < _SLIGHT_SKEW]:
        return evened[0]
    closest = min(skews, key=skews.__getitem__)
    return closest if skews[closest] < skews[Transform()] / 2 else Transform()


def choose_transform(name: str | None, labels: np.ndarray, support: Support) -> Transform:
    """Return the map that the argument `transform` means for labels with this support."""
    if name is None:
        return Transform()
    if check_choice("transform", name, ["auto", *TRANSFORMS]) == "auto":
        return _mildest(labels[support.holds(labels)], support)
    # A map that was asked for by name works from 0 and 1 unless there are other limits.
    lower = support.lower if support.lower > -np.inf else 0.0
    upper = 1.0 if support.upper == np.inf and name == "logit" else support.upper
    labels = labels[support.holds(labels)]
    if not len(labels) or labels.min() < lower or labels.max() > upper:
        needed = f"from {lower:g} to {upper:g}" if name == "logit" else f"of at least {lower:g}"
        raise ValueError(
            f"transform={name!r} needs labels {needed}, and some are not. Give their limits as bounds=(lower, upper), "
            "or use transform='auto'."
        )
    return next(each for each in _candidates(labels, Support(lower, upper, support.whole)) if each.name == name)
