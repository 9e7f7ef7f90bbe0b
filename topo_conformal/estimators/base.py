"""What the classifier and the regressor share: fit, calibrate, and predict on the same or a grown graph."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from ..checks import MOST_CLASSES, check_alpha, check_device
from ..conformal import CalibrationWarning
from ..data import labels_of
from ..data.growth import aligned
from ..data.masks import seen_in_training
from ..layer import ConformalLayer
from ..layer.node_arrays import in_order, node_count
from ..parallel import fixed_order
from ..targets import Classification, Regression
from . import choice
from .forecast import Forecast
from .network import Job, Network
from .preparation import Preparation, nodes_to_fit, snapshot
from .view import View

LAYER_PARAMETERS = (
    "alpha",
    "nonconformity",
    "conditions",
    "score_options",
    "temperature",
    "weights",
    "hops",
    "randomize",
    "random_state",
)
_NODE_ARRAYS = ("conditions", "weights")


class ConformalNodeEstimator(BaseEstimator):
    """The arguments and methods that `ConformalNodeClassifier` and `ConformalNodeRegressor` share.

    `"auto"` lets the estimator choose, from training and validation nodes alone, and `None` means never.

    Args:
        lifting: A `HypergraphKernelLifting`. `"auto"` lifts with the heat kernel and `k=8` if the backbone can
            use hyperedges and the data has none.
        backbone: A name from `tc.nn.BACKBONES`, or a module (see `tc.nn.wrap`). `"auto"` is a cross-fitted stack
            of networks, simpler models and their spread over the graph; with a posterior, the best single network.
        posterior: `"laplace"`, `"ensemble"`, `"dropout"`, `"gp"`, or an object like those of `tc.bayes`.
            With a named backbone, `"auto"` is none.
        nonconformity: The score, as in `ConformalLayer`. `"cqr"` trains quantiles, `"absolute"` a mean, and the
            other scores for values a mean with a variance.
        conditions: As in `ConformalLayer`. `[]` is plain split conformal.
        alpha: The share of misses allowed.
        random_state: The seed of everything.
        correction: `"cfgnn"` or a `CFGNN`, on top of a named backbone.
        hidden_channels: The networks' width.
        backbone_options: Keywords for `tc.nn.build`, such as `layers` and `dropout`.
        training: Keywords for `tc.nn.train`, such as `epochs` and `learning_rate`.
        score_options: As in `ConformalLayer`.
        temperature: As in `ConformalLayer`.
        weights: As in `ConformalLayer`.
        hops: As in `ConformalLayer`.
        randomize: As in `ConformalLayer`.
        device: Where networks are trained. Results come back on the CPU.
        progress: Show a progress bar on a terminal.

    Attributes:
        choices_: What was chosen. For a stack, `"sources"` gives each part's share of the weight.
        layer_: The calibrated `ConformalLayer`.
        n_features_in_: The number of features.
    """

    _classes: bool
    array_positions_: dict[str, np.ndarray]

    def __init__(
        self,
        lifting: Any = "auto",
        backbone: Any = "auto",
        posterior: Any = "auto",
        nonconformity: str | Callable = "auto",
        conditions: Any = "auto",
        alpha: float = 0.1,
        random_state: int = 0,
        *,
        correction: Any = None,
        hidden_channels: int = 64,
        backbone_options: Mapping[str, Any] | None = None,
        training: Mapping[str, Any] | None = None,
        score_options: Mapping[str, Any] | None = None,
        temperature: float = 1.0,
        weights: Any = None,
        hops: int = 2,
        randomize: bool = False,
        device: Any = "cpu",
        progress: bool = True,
    ) -> None:
        self.lifting, self.backbone, self.posterior, self.correction = lifting, backbone, posterior, correction
        self.nonconformity = nonconformity
        self.conditions = conditions
        self.alpha = alpha
        self.random_state = random_state
        self.hidden_channels, self.backbone_options, self.training = hidden_channels, backbone_options, training
        self.score_options, self.temperature, self.weights, self.hops = score_options, temperature, weights, hops
        self.randomize, self.device, self.progress = randomize, device, progress

    def set_params(self, **parameters: Any) -> Self:
        """Change arguments. Those of the conformal layer need a new `calibrate`, and the others a new `fit`."""
        if set(parameters) & set(LAYER_PARAMETERS):
            self._forget("layer_")
        for name in parameters:
            part, nested, _ = name.partition("__")
            value = parameters.get(part, getattr(self, part, None))
            if nested and hasattr(self, part) and not hasattr(value, "set_params"):
                raise ValueError(
                    f"{name} cannot be set, because {part} is {value!r}, which has no parameters. Pass an object in "
                    "its place, such as lifting=tc.HypergraphKernelLifting(k=3) or posterior=tc.bayes.Laplace()."
                )
            if nested and part == "lifting":  # a fitted model goes on with the earlier one
                self.lifting = copy.copy(self.lifting)
        if hasattr(self, "array_positions_"):
            self.array_positions_ = {key: old for key, old in self.array_positions_.items() if key not in parameters}
        return super().set_params(**parameters)

    def _layer_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LAYER_PARAMETERS}

    @fixed_order()
    def fit(self, data: Any, train: Any = None, val: Any = None) -> Self:
        """Fit on the labels of `train` and `val`; no other label is read.

        Without `val`, a fifth of `train` takes its place. Without either, the data's masks are used.
        """
        self._forget(*(name for name in vars(self) if name.endswith("_")))
        check_device(self.device)
        data, trained = snapshot(data, self._classes), getattr(self.backbone, "trained", False) is True
        ConformalLayer(**self._layer_options()).check_names(
            data, Classification() if self._classes else Regression()
        )  # before any training
        train, val = nodes_to_fit(data, train, val, trained, self.random_state)
        labels = labels_of(data, np.concatenate([train, val]), classes=self._classes)
        lifting = choice.choose_lifting(self.lifting, self.backbone, self.correction, data, self.random_state)
        correction = choice.choose_correction(self.correction, self.backbone)
        own = not isinstance(self.backbone, str)
        featureless = data.x is None or data.x.numel() == 0
        preparation = Preparation(train, val, labels, lifting, self.random_state, not trained, own, featureless)
        structure = preparation.structure(data)
        inputs = preparation.inputs(structure)
        job = self._job(preparation, inputs)
        self.model_, chosen = choice.fit_model(job, self.backbone, self.posterior, self.nonconformity)
        forecast = self.model_.predict(inputs)
        self.correction_ = correction and correction.fit(job, forecast, choice.needs_hyperedges(self.backbone, inputs))
        self.preparation_, self.choices_ = preparation, {"lifting": lifting and repr(lifting), **chosen}
        self.n_features_in_, self.n_nodes_in_ = data.num_node_features, data.num_nodes
        # A module that came trained has seen the nodes in the data's own masks too.
        seen = np.flatnonzero(seen_in_training(data, train)) if trained else train
        self.used_ = np.union1d(np.concatenate([train, val]), seen)
        self.array_positions_ = {
            name: np.arange(data.num_nodes)
            for name in _NODE_ARRAYS
            if node_count(getattr(self, name)) == data.num_nodes
        }
        self.view_ = View(data, structure, self._finished(inputs, forecast), np.arange(data.num_nodes))
        return self

    def _job(self, preparation: Preparation, inputs: Data) -> Job:
        named = len(getattr(inputs, "class_names", []))
        classes = int(max(preparation.labels.max(initial=1) + 1, named)) if self._classes else 0
        if classes > MOST_CLASSES:
            raise ValueError(
                f"The labels run up to {classes - 1:,}, and the limit is {MOST_CLASSES:,} classes. Number the classes "
                "from 0 without gaps or, for values, use ConformalNodeRegressor."
            )
        settings = (
            self.hidden_channels,
            self.backbone_options or {},
            self.training or {},
            self.device,
            self.random_state,
            self.progress,
        )
        return Job(inputs, preparation.train, preparation.val, classes, check_alpha(self.alpha), *settings)

    @fixed_order()
    def with_posterior(self, posterior: Any) -> Self:
        """Return an uncalibrated copy with this posterior around the same network, which is not trained again."""
        view, twin = self._view(None), copy.copy(self)
        if not isinstance(self.model_, Network):
            raise ValueError("A posterior belongs to one network, and this model is a stack. Name a backbone.")
        inputs = self.preparation_.inputs(view.structure)
        twin.model_ = Network.around(self.model_.net, self.model_.head, posterior, self._job(self.preparation_, inputs))
        twin.view_ = replace(view, forecast=self._finished(inputs, twin.model_.predict(inputs)))
        twin.posterior = posterior
        twin.choices_ = {**self.choices_, "posterior": posterior and str(posterior)}
        twin._forget("layer_", "calibration_")
        return twin

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _finished(self, inputs: Data, forecast: Forecast) -> Forecast:
        forecast = self.correction_.correct(inputs, forecast) if self.correction_ else forecast
        return forecast.rescaled(*self.preparation_.target_scaling)

    def _view(self, data: Any) -> View:
        if not hasattr(self, "view_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit(data, train, val) first.")
        if data is None:
            return self.view_
        data, position = aligned(snapshot(data, self._classes), self.view_.data)
        with fixed_order():
            structure = self.preparation_.structure(data)
            inputs = self.preparation_.inputs(structure)
            return View(data, structure, self._finished(inputs, self.model_.predict(inputs)), position)

    def _calibrated_on(self, view: View, nodes: np.ndarray, labels: np.ndarray) -> ConformalLayer:
        options = self._layer_options()
        for name in _NODE_ARRAYS:
            position = getattr(self, "array_positions_", {}).get(name, view.position)
            options[name] = in_order(options[name], position, view.data.num_nodes)
        predictive = view.forecast.predictive(self.nonconformity)
        with fixed_order():
            return ConformalLayer(**options).calibrate(view.structure, predictive, nodes, labels)

    def calibrate(self, nodes: Any, y: Any = None, *, data: Any = None) -> Self:
        """Calibrate on labelled nodes that `fit` did not use, drawn at random from the same pool as the test nodes.

        Args:
            nodes: Indices, a mask, or ids as text.
            y: Their labels, in their order, if they came after `fit`; by default, from the data.
            data: The graph as it has grown since `fit`. It becomes the graph that node numbers refer to.
        """
        view = self._view(data)
        self._forget("layer_", "calibration_")
        rows = view.rows(nodes, distinct=True)
        if (used := np.isin(rows, self.used_)).any():
            raise ValueError(
                f"Node {np.argsort(view.position)[rows[used][0]]} is a training or validation node "
                f"({used.sum()} such nodes), and calibrating on a node that the model learned from voids the "
                "guarantee. Calibrate on nodes that fit did not use, such as the third part of tc.split_nodes(data)."
            )
        labels = labels_of(view.data, rows, classes=self._classes, y=y)
        self.layer_ = self._calibrated_on(view, rows, labels)
        self.view_ = view
        self.array_positions_ = dict.fromkeys(_NODE_ARRAYS, view.position) | getattr(self, "array_positions_", {})
        self.calibration_ = (rows, labels)
        return self

    def _layer_for(self, nodes: Any, data: Any) -> tuple[ConformalLayer, View, np.ndarray]:
        self._view(None)
        if not hasattr(self, "layer_"):
            raise NotFittedError(
                f"This {type(self).__name__} is fitted but not calibrated. Call calibrate(nodes) first."
            )
        view = self._view(data)
        rows = view.rows(nodes)
        old_test, old_calibration = (set(np.unique(part < self.n_nodes_in_)) for part in (rows, self.calibration_[0]))
        if len(rows) and old_test != old_calibration:
            warnings.warn(
                "Of the calibration and test nodes, some were in the training graph and others came after fit, so they "
                "are not quite exchangeable. For the full guarantee, predict new nodes from new calibration nodes, as "
                "in calibrate(nodes, data=grown), and old ones from old.",
                CalibrationWarning,
                stacklevel=3,
            )
        return self.layer_ if data is None else self._calibrated_on(view, *self.calibration_), view, rows

    @property
    def groups_(self) -> pd.DataFrame:
        """The groups whose coverage is guaranteed, with their numbers of calibration nodes."""
        return self._layer_for([], None)[0].groups_

    def predict_distribution(self, nodes: Any = None, *, data: Any = None) -> Categorical | Normal:
        """Return the model's own distribution for the nodes, in the user's units. It carries no guarantee."""
        view = self._view(data)
        return view.forecast.distribution(view.rows(nodes))

    def _table(self, view: View, rows: np.ndarray, **columns: Any) -> pd.DataFrame:
        ids = [view.data.node_ids[row] for row in rows] if "node_ids" in view.data else rows
        return pd.DataFrame({"id": ids, **columns})

    def save(self, path: str | PathLike) -> None:
        """Write the model and its graph to one file, which `tc.load` opens without running any code."""
        from .storage import save

        self._view(None)
        save(self, path)
