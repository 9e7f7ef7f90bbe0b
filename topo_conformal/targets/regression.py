"""One number for each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import r2_score

from ..parts import saved
from ..predictive import Predictive, ValuePredictive
from .base import Target
from .heads import Head, Mean, MeanVariance, Quantiles


@saved("regression", "shift", "scale")
@dataclass(frozen=True)
class Regression(Target):
    """NaN means unlabelled. Models learn (y - shift) / scale."""

    shift: float = 0.0
    scale: float = 1.0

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

    def learnt(self, labels: np.ndarray, names: Sequence[object], rescale: bool) -> Self:
        if not rescale:
            return self
        return type(self)(float(labels.mean()), float(labels.std() or abs(labels[0]) or 1))

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        return (labels - self.shift) / self.scale

    def decoded(self, predictive: Predictive) -> Predictive:
        return predictive.rescaled(self.shift, self.scale) if isinstance(predictive, ValuePredictive) else predictive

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
