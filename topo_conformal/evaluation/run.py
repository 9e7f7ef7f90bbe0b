"""One run of a study: a model is trained on one split, and every method is measured on it at every α."""

import copy
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from .. import metrics
from ..conformal import CalibrationWarning
from ..data import split_nodes
from ..data.masks import seen_in_training
from ..data.nodes import known_labels, without_labels
from ..estimators import ConformalNodeEstimator, estimator_for
from ..models import Network
from ..nn import Quantiles
from ..randomness import generator, stream
from ..targets import Classification, target_of

_MOST_NODES = 5000  # of each draw's calibration and test nodes
_METHOD_ERRORS = (ValueError, TypeError, RuntimeError, MemoryError)
_one_at_a_time = threading.Lock()


@dataclass
class Measurement:
    """A method's figures on one split, and what the report draws: its groups, and the last draw's test nodes.

    `parameters` are those of the test nodes' distribution: logits [nodes, classes], or means and deviations [nodes, 2].
    """

    figures: dict[str, float]
    groups: pd.DataFrame
    regions: np.ndarray
    y: np.ndarray
    parameters: np.ndarray
    node_sizes: np.ndarray

    @property
    def predictive(self) -> Categorical | Normal:
        parameters = torch.from_numpy(self.parameters)
        if isinstance(target_of(self.y), Classification):
            return Categorical(logits=parameters, validate_args=False)
        return Normal(parameters[:, 0], parameters[:, 1], validate_args=False)


@dataclass
class Outcome:
    """A measurement for each method, or the reason why there is none."""

    measurements: dict[str, Measurement] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


class Key(NamedTuple):
    """The place of a run in its study."""

    dataset: str
    backbone: str
    lifting: str
    split: int


Outcomes: TypeAlias = Mapping[tuple[Key, float], Outcome]  # by run and α


@contextmanager
def _one_thread() -> Iterator[None]:
    """Sums round differently on different numbers of threads, and a process's threads share these settings."""
    with _one_at_a_time, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", CalibrationWarning)  # a group that is too small shows in the sizes
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _message(error: Exception) -> str:
    return " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])


def _learnt_alpha(model: ConformalNodeEstimator) -> bool:
    """Tell whether training read α, as that of quantiles, of CF-GNN and of the stack for values does."""
    if model.correction_ is not None:
        return True
    if isinstance(model.model_, Network):
        return isinstance(model.model_.head, Quantiles)
    return not isinstance(model.target, Classification)


def _half(pool: np.ndarray) -> int:
    return min(len(pool) // 2, _MOST_NODES)


def _groups(model: ConformalNodeEstimator, alpha: float, pool: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Return the groups on which every method is judged: those of the conditions, or else the automatic ones."""
    some = slice(_half(pool))
    for conditions in (model.conditions, "auto"):
        judge = copy.copy(model).set_params(alpha=alpha, conditions=conditions, weights=None)
        masks = judge.calibrate(pool[some], y[some]).layer_.group_masks(pool, y)
        if len(masks) > 1:  # the first holds all nodes
            break
    return masks


@dataclass
class _Trained:
    """An estimator for each method with the seconds that it took, or the reason why there is none."""

    model: ConformalNodeEstimator
    methods: dict[str, tuple[ConformalNodeEstimator, float]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """`options` are the estimator's arguments; each of `methods` changes some of them after training."""

    options: Mapping[str, Any]
    methods: Mapping[str, Mapping[str, Any]]
    alphas: tuple[float, ...]
    sizes: tuple[float, float]
    draws: int
    seed: int

    def __call__(self, data: Data) -> dict[float, Outcome]:
        """Return for each α what a run with that α alone would. The model is trained again only if it depends on α."""
        outcomes, trained = {}, None
        with _one_thread():
            for alpha in self.alphas:
                try:
                    train, val, pool = (part.numpy() for part in self._split(data))
                    if trained is None or _learnt_alpha(trained.model):
                        trained = self._train(data, train, val, alpha)
                    outcomes[alpha] = self._measure_all(trained, alpha, data, pool)
                except Exception as error:  # a user's module may raise anything, and the other runs must go on
                    outcomes[alpha] = Outcome(errors=dict.fromkeys(self.methods, _message(error)))
        return outcomes

    def _train(self, data: Data, train: np.ndarray, val: np.ndarray, alpha: float) -> _Trained:
        start = time.perf_counter()
        model = estimator_for(target_of(data.y))(**self.options, alpha=alpha, random_state=self.seed, progress=False)
        model.fit(without_labels(data, keep=np.concatenate([train, val])), train, val)
        trained, seconds = _Trained(model), time.perf_counter() - start
        for name, changes in self.methods.items():
            start = time.perf_counter()
            try:
                twin = model.with_posterior(changes["posterior"]) if "posterior" in changes else copy.copy(model)
                trained.methods[name] = (twin.set_params(**changes), seconds + time.perf_counter() - start)
            except _METHOD_ERRORS as error:
                trained.errors[name] = _message(error)
        return trained

    def _measure_all(self, trained: _Trained, alpha: float, data: Data, pool: np.ndarray) -> Outcome:
        y = known_labels(data, pool, trained.model.target)
        masks = _groups(trained.model, alpha, pool, y)
        outcome = Outcome(errors=dict(trained.errors))
        for name, (model, seconds) in trained.methods.items():
            try:
                at_alpha = copy.copy(model).set_params(alpha=alpha)
                outcome.measurements[name] = self._measure(at_alpha, pool, y, masks, seconds)
            except _METHOD_ERRORS as error:
                outcome.errors[name] = _message(error)
        return outcome

    def _split(self, data: Data) -> tuple[torch.Tensor, ...]:
        among = None
        if getattr(self.options["backbone"], "trained", False):  # it has seen the nodes in the data's own masks
            among = ~seen_in_training(data)
            if not among.any():
                raise ValueError(
                    "Every node is in train_mask or val_mask, so none is left to judge a trained module on. If the "
                    "masks hold several splits, keep only the one that it was trained on."
                )
        return split_nodes(data, (*self.sizes, 1 - sum(self.sizes)), among, stream(self.seed, "study"))

    def _measure(
        self,
        model: ConformalNodeEstimator,
        pool: np.ndarray,
        y: np.ndarray,
        masks: dict[str, np.ndarray],
        seconds: float,
    ) -> Measurement:
        rng = generator(self.seed, "draws")
        half = _half(pool)
        members = np.array(list(masks.values()))
        hits = np.zeros(len(members))
        seen = np.zeros(len(members))
        size = 0.0
        start = time.perf_counter()
        for _ in range(self.draws):
            cal, test, _ = np.split(rng.permutation(len(pool)), [half, 2 * half])
            model.calibrate(pool[cal], y[cal])
            regions = model.predict_region(pool[test]).numpy()
            hits += members[:, test[metrics.covered(regions, y[test])]].sum(axis=1)
            seen += members[:, test].sum(axis=1)
            size += metrics.mean_size(regions) / self.draws
        seconds += (time.perf_counter() - start) / self.draws
        groups = pd.DataFrame({"coverage": hits / np.maximum(seen, 1), "nodes": seen / self.draws}, list(masks))[
            seen > 0
        ]
        figures = {
            model.target.quality_name: model.target.quality(model.predict(pool).numpy(), y),
            "coverage": groups.coverage.iloc[0],
            "worst_group": groups.coverage.min(),
            "size": size,
            "seconds": seconds,
        }
        predictive = model.predict_distribution(pool[test])
        if isinstance(predictive, Categorical):
            parameters = predictive.logits
        else:
            parameters = torch.column_stack([predictive.mean, predictive.stddev])
        return Measurement(figures, groups, regions, y[test], parameters.numpy(), metrics.sizes(model.predict_region()))
