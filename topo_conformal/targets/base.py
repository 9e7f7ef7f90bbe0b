"""What every kind of label must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from ..checks import as_array
from ..predictive import Predictive
from .heads import Head

Labels: TypeAlias = ArrayLike | Tensor | None


def label_vector(y: Labels) -> np.ndarray:
    """Return labels as a vector: int64 for classes, float64 for values."""
    if y is None:
        raise ValueError("The data has no labels. Set data.y, with -1 (classes) or NaN (values) where unknown.")
    labels = as_array(y, None)
    if labels.dtype.kind not in "biuf":
        raise TypeError("Labels must be numbers. Number the classes from 0 and put their names in class_names.")
    if labels.ndim == 0 or labels.size != len(labels):
        raise ValueError(f"Labels must be one number a node, got the shape {list(labels.shape)}.")
    return labels.reshape(-1).astype(np.float64 if labels.dtype.kind == "f" else np.int64)


class Target(ABC):
    """A kind of label. Labels are arrays with a row for each node; nothing here assumes that a row is one number."""

    name: ClassVar[str]
    predictive: ClassVar[type[Predictive]]
    unknown: ClassVar[float]  # the label of an unlabelled node
    dtype: ClassVar[type[np.generic]]
    conditions: ClassVar[tuple[str, ...]]  # what "auto" guarantees
    answer: ClassVar[str]  # "set" or "interval"
    promise: ClassVar[str]
    quality_name: ClassVar[str]

    def fits(self, labels: np.ndarray) -> bool:
        """Tell whether labels that came without a task are of this kind."""
        return labels.dtype == self.dtype

    @abstractmethod
    def is_known(self, labels: np.ndarray) -> np.ndarray:
        """Return the mask of the rows that have a label."""

    def blank(self, rows: int) -> np.ndarray:
        return np.full(rows, self.unknown, self.dtype)

    def checked(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the labels of `rows` in this kind's type. All must be known."""
        unknown = ~self.is_known(labels) | ~np.isfinite(labels)
        if unknown.any():
            raise ValueError(
                f"Node {rows[unknown][0]} has no label ({unknown.sum()} such nodes). Use labelled nodes only; "
                "tc.split_nodes draws from those."
            )
        return labels.astype(self.dtype)

    @abstractmethod
    def learnt(self, labels: np.ndarray, names: Sequence[object], rescale: bool) -> Self:
        """Return a copy that knows what the training labels show, such as the number of classes or the unit."""

    def choices(self) -> dict[str, object]:
        """Return what was learnt from the labels, as far as a user should know of it."""
        return {}

    def encoded(self, labels: np.ndarray) -> np.ndarray:
        """Return labels in the unit that models learn in."""
        return labels

    def decoded(self, predictive: Predictive) -> Predictive:
        """Return a model's predictive in the user's unit."""
        return predictive

    @abstractmethod
    def head(self, score: object, alpha: float) -> Head:
        """Return the head of a network that is trained for this score."""

    @abstractmethod
    def head_of(self, outputs: int, alpha: float) -> Head:
        """Return the head of a user's module with this many outputs."""

    @abstractmethod
    def quality(self, predictions: np.ndarray, labels: np.ndarray) -> float: ...
