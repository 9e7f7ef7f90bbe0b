"""What a model says about each row. It is the one form that crosses from the models to the conformal side."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import special
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Normal

from .checks import CalibrationWarning, as_array, check_finite
from .parts import saved

# The forms in which users give a predictive, and in which their own scores and conditions get it.
UsersForm: TypeAlias = Categorical | Bernoulli | Normal | Tensor | np.ndarray | Sequence[Tensor | np.ndarray]
Rows: TypeAlias = np.ndarray | slice

_REMEDY = "Check the model, and its features for NaN."


class Predictive(ABC):
    """A model's belief about the label of each row. `given` is the form that a user passed, if one did."""

    given: UsersForm | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all parts, one after the other."""

    @abstractmethod
    def predictions(self) -> np.ndarray:
        """Return the one label that is predicted for each row."""

    @abstractmethod
    def uncertainty(self) -> np.ndarray: ...

    @abstractmethod
    def distribution(self, rows: Rows = slice(None)) -> Categorical | Normal: ...

    def for_users(self) -> UsersForm:
        """Return the form that a user's own score or condition gets."""
        return self.distribution() if self.given is None else self.given

    def for_score(self, score: object) -> Self:
        """Return what a score reads, where there is a choice."""
        return self


@saved("class predictive", "table", "in_logs")
@dataclass(frozen=True)
class ClassPredictive(Predictive):
    """`table` [rows, classes] holds probabilities or, if `in_logs`, their logs.

    Only the rows that are asked for are converted to float64, so a large graph costs nothing.
    """

    table: Tensor
    in_logs: bool
    given: UsersForm | None = field(default=None, compare=False)

    @classmethod
    def of_logits(cls, logits: Tensor) -> Self:
        return cls(logits.double().log_softmax(dim=1), in_logs=True)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        classes = max(part.classes for part in parts)
        return cls(torch.from_numpy(np.concatenate([part.widened(classes).probabilities() for part in parts])), False)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def classes(self) -> int:
        return self.table.shape[1]

    def widened(self, classes: int) -> Self:
        """Give probability zero to classes that the model never heard of."""
        if classes <= self.classes:
            return self
        table = torch.nn.functional.pad(self.table, (0, classes - self.classes), value=-np.inf if self.in_logs else 0)
        return replace(self, table=table, given=self.for_users())

    def probabilities(self, rows: np.ndarray | None = None) -> np.ndarray:
        table = self.table if rows is None else self.table.index_select(0, torch.from_numpy(rows))
        table = table.to(torch.float64, copy=True)
        table = table.exp_() if self.in_logs else table
        totals = table @ table.new_ones(self.classes)  # 1, up to float32's rounding
        check_finite("the predictive", totals.numpy(), _REMEDY)
        return table.div_(totals[:, None]).numpy()

    def predictions(self) -> np.ndarray:
        return self.likeliest(slice(None))

    def likeliest(self, rows: Rows) -> np.ndarray:
        return as_array(self.table, None)[rows].argmax(axis=1)

    def uncertainty(self) -> np.ndarray:
        return special.entr(self.probabilities()).sum(axis=1)

    def distribution(self, rows: Rows = slice(None)) -> Categorical:
        return Categorical(**{"logits" if self.in_logs else "probs": self.table[rows]}, validate_args=False)


@saved("value predictive", "centre", "stddev", "quantiles")
@dataclass(frozen=True)
class ValuePredictive(Predictive):
    """A predicted value for each row, perhaps with a standard deviation, and perhaps with two quantiles."""

    centre: np.ndarray
    stddev: np.ndarray | None = None
    quantiles: tuple[np.ndarray, np.ndarray] | None = None
    given: UsersForm | None = field(default=None, compare=False)

    @classmethod
    def between(cls, centre: np.ndarray, lower: np.ndarray, upper: np.ndarray, alpha: float) -> Self:
        """From the α/2 and 1 - α/2 quantiles, with the standard deviation of the Normal that is as wide."""
        return cls(centre, np.maximum(upper - lower, 1e-6) / (-2 * float(special.ndtri(alpha / 2))), (lower, upper))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        stddevs = [part.stddev for part in parts if part.stddev is not None]
        ends = [np.array(part.quantiles) for part in parts if part.quantiles]
        lower, upper = np.hstack(ends) if ends else (None, None)
        return cls(
            np.concatenate([part.centre for part in parts]),
            np.concatenate(stddevs) if stddevs else None,
            None if lower is None or upper is None else (lower, upper),
        )

    def __len__(self) -> int:
        return len(self.centre)

    @property
    def width(self) -> np.ndarray | None:
        return self.stddev if self.quantiles is None else self.quantiles[1] - self.quantiles[0]

    def rescaled(self, shift: float, scale: float) -> Self:
        stddev = None if self.stddev is None else self.stddev * scale
        ends = self.quantiles and (self.quantiles[0] * scale + shift, self.quantiles[1] * scale + shift)
        return type(self)(self.centre * scale + shift, stddev, ends)

    def predictions(self) -> np.ndarray:
        return self.centre

    def uncertainty(self) -> np.ndarray:
        return np.ones(len(self)) if self.stddev is None else np.maximum(self.stddev, np.finfo(np.float64).tiny)

    def distribution(self, rows: Rows = slice(None)) -> Normal:
        return Normal(torch.tensor(self.centre[rows]), torch.tensor(self.uncertainty()[rows]), validate_args=False)

    def for_score(self, score: object) -> Self:
        """Of a standard deviation and quantiles, keep the one that the score reads."""
        if self.stddev is None:
            return self
        if self.quantiles is None or score not in ("auto", "cqr", "signed"):
            return replace(self, stddev=self.uncertainty(), quantiles=None)
        middle = (self.quantiles[0] + self.quantiles[1]) / 2
        if score == "auto":  # CQR in units of the interval's own width (Sesia and Candès, 2020)
            return type(self)(middle, self.uncertainty())
        return type(self)(middle, None, self.quantiles, [torch.from_numpy(end) for end in self.quantiles])


def _warn_if_softmax_twice(logits: Tensor) -> None:
    sample, classes = as_array(logits[:: 1 + len(logits) // 128]), logits.shape[1]
    with np.errstate(invalid="ignore"):
        implied = sample - sample.mean(axis=1, keepdims=True) + 1 / classes
    if len(sample) > 1 and -1e-5 < implied.min() < 0.1 / classes:
        warnings.warn(
            "The logits look like probabilities, so softmax would be applied twice. Coverage holds, but the "
            "sets may be larger. If they are probabilities, pass Categorical(probs=...).",
            CalibrationWarning,
            stacklevel=5,
        )


def _of_classes(given: Categorical | Bernoulli) -> ClassPredictive:
    # A distribution derives its other form with clamping, which would give an impossible class 1e-7. The form that
    # it was made from is the first that it stored.
    in_logs = next(name for name in vars(given) if name in ("logits", "probs")) == "logits"
    table = (given.logits if in_logs else given.probs).detach().cpu()
    if isinstance(given, Bernoulli):
        table = table.double().reshape(len(table), -1)
        sides = [-table / 2, table / 2] if in_logs else [1 - table, table]
        table = torch.cat(sides, dim=1).log_softmax(dim=1) if in_logs else torch.cat(sides, dim=1)
    if table.dim() != 2 or (isinstance(given, Bernoulli) and table.shape[1] != 2):
        raise ValueError(f"The predictive must have one distribution a node, got {list(given.batch_shape)}.")
    return ClassPredictive(table, in_logs, given)


def _column(values: ArrayLike | Tensor) -> np.ndarray:
    column = as_array(values).copy()
    if column.ndim == 0 or column.size != len(column):
        raise ValueError(
            f"A bare tensor must hold one predicted value a node, got the shape {list(column.shape)}. For classes, "
            "pass Categorical(logits=...) or Categorical(probs=...); for quantiles, a pair (lower, upper)."
        )
    check_finite("the predictive", column, _REMEDY)
    return column.ravel()


def as_predictive(given: Predictive | UsersForm) -> Predictive:
    """Return a distribution, a pair of quantiles or a tensor of predicted values in our one form."""
    if isinstance(given, Predictive):
        return given
    if isinstance(given, Categorical | Bernoulli):
        return _of_classes(given)
    if isinstance(given, Normal):
        return ValuePredictive(_column(given.mean), _column(given.stddev), given=given)
    if isinstance(given, tuple | list) and len(given) == 2:
        lower, upper = _column(given[0]), _column(given[1])
        return ValuePredictive((lower + upper) / 2, None, (lower, upper), given)
    if isinstance(given, Tensor | np.ndarray):
        return ValuePredictive(_column(given), given=given)
    raise TypeError(
        "The predictive must be a Categorical, a Bernoulli, a Normal, a pair of quantiles or a tensor of "
        f"predicted values, got {type(given).__name__}."
    )


def from_user(given: Predictive | UsersForm, labels: np.ndarray | None = None) -> Predictive:
    """Return `as_predictive`, after a look for the usual slips. `labels` are those that it is calibrated on."""
    if isinstance(given, Tensor | np.ndarray) and labels is not None and labels.dtype.kind == "i":
        raise ValueError(
            "The labels are integers, and a bare tensor could be logits or probabilities. Pass "
            "Categorical(logits=...) or Categorical(probs=...); or, to predict values, make the labels floats."
        )
    predictive = as_predictive(given)
    if isinstance(given, Categorical) and isinstance(predictive, ClassPredictive) and predictive.in_logs:
        _warn_if_softmax_twice(predictive.table)
    return predictive
