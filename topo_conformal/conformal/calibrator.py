"""Conformal prediction for rows that come in batches, with no graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from ..checks import as_array, check_alpha, check_choice, check_positive
from ..predictive import ClassPredictive, Predictive, UsersForm, ValuePredictive, from_user
from ..targets import Labels, label_vector, target_for
from .basis import Basis, Columns, Groups
from .calibration import Alphas, Calibration, Rows
from .conditions import by_label, by_softmax, predicted_names
from .scores import RANDOMISED, Options, named_score

CONDITIONS = ("label", "predicted", "softmax")


@dataclass(frozen=True)
class _Batch:
    """What is known of some rows before their labels are."""

    predictive: Predictive
    groups: np.ndarray | None
    ids: np.ndarray

    def form(self) -> tuple[object, ...]:
        """Return what all batches must have in common."""
        predictive = self.predictive
        parts = (predictive.stddev, predictive.quantiles) if isinstance(predictive, ValuePredictive) else ()
        return type(predictive), getattr(predictive, "classes", 0), self.groups is None, *(p is None for p in parts)


def _one_a_row(name: str, given: ArrayLike, rows: int) -> np.ndarray:
    values = as_array(given, None)
    if values.shape != (rows,):
        raise ValueError(f"{name} must have one entry for each of {rows} rows, got the shape {list(values.shape)}.")
    return values


def _ids_from(predictive: Predictive) -> np.ndarray:
    """Key a row's noise by what the model says of it, which no batching changes."""
    numbers = predictive.table.float().numpy() if isinstance(predictive, ClassPredictive) else predictive.predictions()
    return pd.util.hash_pandas_object(pd.DataFrame(numbers), index=False).to_numpy()


def _groups(condition: str, values: np.ndarray, seen: np.ndarray) -> Groups:
    """Group rows by those values that calibration has `seen`."""
    names = pd.factorize(seen, sort=True, use_na_sentinel=False)[1]
    return Groups(condition, pd.Index(names).get_indexer(values), [str(name) for name in names], open_ended=True)


class Calibrator:
    """Turn any model's predictions into sets or intervals that cover with probability 1 - α, a batch at a time.

    A row may be a node, a whole graph or anything else. The guarantee needs the calibration rows and the test rows
    to be exchangeable, and the model to be fixed without them. The size and order of the batches change nothing.

    Args:
        alpha: The share of misses allowed.
        nonconformity: A score that needs no graph, as in `ConformalLayer`.
        conditions: Any of `"label"`, `"predicted"` and `"softmax"`. The rows' own `groups` are guaranteed too.
        score_options: Keywords of the score.
        temperature: T of the `"softmax"` condition.
        randomize: Randomise the thresholds, for slightly smaller sets.
        allow_empty: Do not add the prediction to each set or interval, which gives the exact method of the papers.
        random_state: The seed of all noise.

    Example:
        >>> calibrator = Calibrator(alpha=0.1)
        >>> for y in torch.arange(20.0).split(8):
        ...     calibrator = calibrator.update(torch.zeros(len(y)), y)
        >>> calibrator.predict_interval(torch.zeros(1)).round().tolist()
        [[-18.0, 18.0]]
    """

    def __init__(
        self,
        alpha: float = 0.1,
        nonconformity: str = "auto",
        conditions: str | Sequence[str] = (),
        *,
        score_options: Options | None = None,
        temperature: float = 1.0,
        randomize: bool = False,
        allow_empty: bool = False,
        random_state: int = 0,
    ) -> None:
        self.alpha = check_alpha(alpha)
        self.nonconformity = nonconformity
        listed = [conditions] if isinstance(conditions, str) else conditions
        self.conditions = [check_choice("condition without a graph", name, CONDITIONS) for name in listed]
        self.score_options = dict(score_options or {})
        self.temperature = check_positive("temperature", temperature)
        self.randomize = randomize
        self.allow_empty = allow_empty
        self.random_state = random_state
        self._batches: list[_Batch] = []
        self._labels: list[np.ndarray] = []
        self._done: tuple[_Batch, int, Calibration] | None = None

    def _batch(self, predictive: Predictive, groups: ArrayLike | None, ids: ArrayLike | None) -> _Batch:
        rows = len(predictive)
        if ids is not None:
            keys = pd.util.hash_array(_one_a_row("ids", ids, rows).astype(str).astype(object))
        elif self.randomize or self.nonconformity in RANDOMISED:
            keys = _ids_from(predictive)
        else:
            keys = np.zeros(rows, np.uint64)
        batch = _Batch(predictive, None if groups is None else _one_a_row("groups", groups, rows).copy(), keys)
        if self._batches and batch.form() != self._batches[0].form():
            raise ValueError(
                "This batch differs from the first in its kind of predictive, its number of classes, or in having "
                "groups. Give every batch in the same form."
            )
        return batch

    def update(
        self, predictive: UsersForm, y: Labels, *, groups: ArrayLike | None = None, ids: ArrayLike | None = None
    ) -> Self:
        """Add a batch of labelled rows that the model never saw.

        Args:
            predictive: For these rows: a `Categorical`, `Bernoulli` or `Normal`, a pair of quantiles, or a tensor of
                predicted values.
            y: Their labels.
            groups: A name or number for each row. Each group gets the guarantee.
            ids: A name or number for each row, which keys its noise. By default, its predictive does.
        """
        labels = label_vector(y)
        batch = self._batch(from_user(predictive, labels), groups, ids)
        if not len(labels) or len(labels) != len(batch.predictive):
            raise ValueError(f"Got {len(labels)} labels for {len(batch.predictive)} rows. Give one for each of some.")
        self._labels.append(target_for(batch.predictive).checked(labels, np.arange(len(labels))))
        own = type(batch.predictive).joined([batch.predictive])  # a copy, since a loop may reuse its tensors
        self._batches.append(_Batch(own, batch.groups, batch.ids))
        self._done = None
        return self

    def _rows(self, batch: _Batch, seen: _Batch, classes: int) -> Rows:
        predictive = batch.predictive
        if isinstance(predictive, ClassPredictive):
            predictive = predictive.widened(classes)
        parts: list[Groups | Columns] = []
        if "label" in self.conditions:
            parts.append(by_label(predictive))
        if "predicted" in self.conditions:
            parts.append(_groups("predicted", predicted_names(predictive), predicted_names(seen.predictive)))
        if "softmax" in self.conditions:
            parts.append(by_softmax(predictive, self.temperature))
        if batch.groups is not None and seen.groups is not None:
            parts.append(_groups("groups", batch.groups, seen.groups))
        score = named_score(self.nonconformity, self.score_options, predictive, self.random_state, batch.ids)
        return Rows(np.arange(len(predictive)), predictive, score, Basis(parts), ids=batch.ids)

    def _calibrated(self) -> tuple[_Batch, int, Calibration]:
        """Return all calibration rows, the number of classes among their labels, and the calibration on them."""
        if not self._batches:
            raise NotFittedError("The calibrator has no rows. Call update(predictive, y) first.")
        if self._done is None:
            predictive = type(self._batches[0].predictive).joined([batch.predictive for batch in self._batches])
            groups = [batch.groups for batch in self._batches if batch.groups is not None]
            ids = np.concatenate([batch.ids for batch in self._batches])
            seen = _Batch(predictive, np.concatenate(groups) if groups else None, ids)
            labels = np.concatenate(self._labels)
            classes = int(labels.max()) + 1 if isinstance(predictive, ClassPredictive) else 0
            rows = self._rows(seen, seen, classes)
            calibration = Calibration(rows, labels, self.alpha, self.randomize, self.random_state, self.allow_empty)
            self._done = seen, classes, calibration
        return self._done

    @property
    def groups_(self) -> pd.DataFrame:
        """The groups whose coverage is guaranteed, with their numbers of calibration rows."""
        return self._calibrated()[2].groups()

    def _answers(
        self, kind: str, predictive: UsersForm, alpha: Alphas, groups: ArrayLike | None, ids: ArrayLike | None
    ) -> torch.Tensor:
        seen, classes, calibration = self._calibrated()
        batch = self._batch(from_user(predictive), groups, ids)
        return calibration.answers(kind, self._rows(batch, seen, classes), alpha)

    def predict_set(
        self,
        predictive: UsersForm,
        alpha: Alphas = None,
        *,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> torch.Tensor:
        """Return bool [rows, classes] or, for a list of α, [len(alpha), rows, classes]. The rest is as in `update`."""
        return self._answers("set", predictive, alpha, groups, ids)

    def predict_interval(
        self,
        predictive: UsersForm,
        alpha: Alphas = None,
        *,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
    ) -> torch.Tensor:
        """Return float64 [rows, 2]. Otherwise as `predict_set`."""
        return self._answers("interval", predictive, alpha, groups, ids)
