"""One number for each node."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from sklearn.metrics import r2_score

from ..automatic import is_auto
from ..parts import saved
from ..predictive import Predictive, ValuePredictive
from .base import Target
from .heads import Head, Mean, MeanVariance, Quantiles
from .shaped import ShapedPredictive
from .support import Bounds, Support, choose_support, natural_support
from .transforms import Transform, choose_transform, tame_labels


@saved("regression", "shift", "scale", "transform", "support", "tame")
@dataclass(frozen=True)
class Regression(Target):
    """NaN means unlabelled. Models learn (transform(y) - shift) / scale, with y clipped to the range `tame`."""

    shift: float = 0.0
    scale: float = 1.0
    transform: Transform = field(default_factory=Transform)
    support: Support = field(default_factory=Support)
    tame: tuple[float, float] | None = None  # only where some labels are wild

    name = "regression"
    predictive = ValuePredictive
    unknown = np.nan
    dtype = np.float64
    conditions = ("degree", "width")
    answer = "interval"
    promise = "interval holds the true value"
    quality_name = "r2"

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        return ~np.isnan(labels)

    def shaped(self, labels: np.ndarray, transform: str | None, bounds: Bounds) -> Self:
        """Return a copy with the support and the map that these arguments of the regressor mean for the labels."""
        support = choose_support(bounds, labels)
        limits = natural_support(labels) if bounds is None or is_auto(bounds) else support
        return replace(self, transform=choose_transform(transform, labels, limits), support=support)

    def learnt(self, labels: np.ndarray, names: Sequence[object], rescale: bool) -> Self:
        if not rescale:
            return self
        kept = tame_labels(labels[self.support.holds(labels)], self.transform)
        least, most = float(kept.min()), float(kept.max())
        mapped = self.transform(labels.clip(least, most))
        scale = float(mapped.std() or abs(mapped[0]) or 1)
        tame = (least, most) if len(kept) < len(labels) else None
        return replace(self, shift=float(mapped.mean()), scale=scale, tame=tame)

    def choices(self) -> dict[str, object]:
        return {
            "transform": self.transform.name,
            "bounds": self.support.bounds,
            "whole_numbers": self.support.whole,
            "labels_clipped_to": self.tame,
        }

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        tamed = labels if self.tame is None else labels.clip(*self.tame)
        return (self.transform(tamed) - self.shift) / self.scale

    def decoded(self, predictive: Predictive) -> Predictive:
        if not isinstance(predictive, ValuePredictive):
            return predictive
        plain = predictive.rescaled(self.shift, self.scale)
        if self.transform == Transform() and self.support == Support():
            return plain
        return ShapedPredictive(plain.centre, plain.stddev, plain.quantiles, None, self.transform, self.support)

    def head(self, score: object, alpha: float) -> Head:
        return self.head_of(3 if score == "cqr" else 1 if score == "absolute" else 2, alpha)

    def head_of(self, outputs: int, alpha: float) -> Head:
        if outputs > 3:
            raise ValueError(
                f"For values, a module gives 1 output (a mean), 2 (and a noise level) or 3 (quantiles), not {outputs}."
            )
        heads: tuple[Head, ...] = (Mean(), MeanVariance(), Quantiles(alpha))
        return heads[outputs - 1]

    def quality(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        return float(r2_score(labels, predictions))
