"""One run of a study: a model is trained once on one split, and every method is measured on it."""

import copy
import threading
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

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
from ..randomness import generator, stream
from ..targets import Classification, target_of

_MOST_NODES = 5000  # of each draw's calibration and test nodes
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


@dataclass(frozen=True)
class Run:
    """`options` are the estimator's arguments; each of `methods` changes some of them after training."""

    options: Mapping[str, Any]
    methods: Mapping[str, Mapping[str, Any]]
    sizes: tuple[float, float]
    draws: int
    seed: int

    def __call__(self, data: Data) -> Outcome:
        outcome = Outcome()
        with _one_thread():
            try:
                self._measure_all(data, outcome)
            except Exception as error:  # a user's module may raise anything, and the other runs must go on
                outcome.errors = dict.fromkeys(self.methods, f"{type(error).__name__}: {error}")
        return outcome

    def _measure_all(self, data: Data, outcome: Outcome) -> None:
        target, start = target_of(data.y), time.perf_counter()
        train, val, pool = (part.numpy() for part in self._split(data))
        model = estimator_for(target)(**self.options, random_state=self.seed, progress=False)
        model.fit(without_labels(data, keep=np.concatenate([train, val])), train, val)
        seconds, y = time.perf_counter() - start, known_labels(data, pool, target)
        # Every method is judged on the same groups: those that conditions="auto" would guarantee.
        judge = copy.copy(model).set_params(conditions="auto", weights=None)
        some = slice(min(len(pool) // 2, _MOST_NODES))
        masks = judge.calibrate(pool[some], y[some]).layer_.group_masks(pool, y)
        for name, changes in self.methods.items():
            try:
                outcome.measurements[name] = self._measure(model, changes, pool, y, masks, seconds)
            except (ValueError, TypeError, RuntimeError, MemoryError) as error:
                outcome.errors[name] = f"{type(error).__name__}: {error}"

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
        changes: Mapping[str, Any],
        pool: np.ndarray,
        y: np.ndarray,
        masks: dict[str, np.ndarray],
        seconds: float,
    ) -> Measurement:
        start = time.perf_counter()
        model = (model.with_posterior(changes["posterior"]) if "posterior" in changes else copy.copy(model)).set_params(
            **changes
        )
        rng = generator(self.seed, "draws")
        half = min(len(pool) // 2, _MOST_NODES)
        members = np.array(list(masks.values()))
        hits = np.zeros(len(members))
        seen = np.zeros(len(members))
        size = 0.0
        prepared = time.perf_counter()
        for _ in range(self.draws):
            cal, test, _ = np.split(rng.permutation(len(pool)), [half, 2 * half])
            model.calibrate(pool[cal], y[cal])
            regions = model.predict_region(pool[test]).numpy()
            hits += members[:, test[metrics.covered(regions, y[test])]].sum(axis=1)
            seen += members[:, test].sum(axis=1)
            size += metrics.mean_size(regions) / self.draws
        seconds += prepared - start + (time.perf_counter() - prepared) / self.draws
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
