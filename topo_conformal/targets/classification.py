"""One class for each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..checks import MOST_CLASSES
from ..parts import saved
from ..predictive import ClassPredictive
from .base import Target
from .heads import Classes


@saved("classification", "count")
@dataclass(frozen=True)
class Classification(Target):
    """Classes are numbered from 0 to `count` - 1, and -1 means unlabelled."""

    count: int = 0

    name = "classification"
    predictive = ClassPredictive
    unknown = -1
    dtype = np.int64
    conditions = ("label", "degree", "agreement")
    answer = "set"
    promise = "set holds the true class"
    quality_name = "accuracy"

    def is_known(self, labels: np.ndarray) -> np.ndarray:
        return labels >= 0

    def checked(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        classes = super().checked(labels, rows)
        if (classes != labels).any():
            raise ValueError(
                f"Classes are whole numbers from 0, but one label is {labels[classes != labels][0]:g}. "
                "For values, use ConformalNodeRegressor or a Normal predictive."
            )
        return classes

    def learnt(self, labels: np.ndarray, names: Sequence[object], rescale: bool) -> Self:
        count = int(max(labels.max(initial=1) + 1, len(names)))
        if count > MOST_CLASSES:
            raise ValueError(
                f"The labels run up to {count - 1:,}, and the limit is {MOST_CLASSES:,} classes. Number the classes "
                "from 0 without gaps or, for values, use ConformalNodeRegressor."
            )
        return type(self)(count)

    def head(self, score: object, alpha: float) -> Classes:
        return Classes(self.count)

    def head_of(self, outputs: int, alpha: float) -> Classes:
        return Classes(outputs)

    def quality(self, predictions: np.ndarray, labels: np.ndarray) -> float:
        return float(np.mean(predictions == labels))
