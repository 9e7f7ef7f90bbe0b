"""What the classifier and the regressor share: fit, calibrate, and predict on the same or a grown graph."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from .. import storage
from ..automatic import is_auto
from ..checks import CalibrationWarning, check_alpha, check_device
from ..conformal.calibration import Alphas
from ..conformal.scores import Options
from ..data import has_hyperedges
from ..data.growth import aligned, arrived_apart
from ..data.hosts import Graph
from ..data.masks import seen_in_training
from ..data.nodes import Nodes, known_labels, without_labels
from ..layer import ConformalLayer
from ..layer.conditions import Conditions
from ..layer.node_arrays import in_order, node_count
from ..layer.propagating import obstacle_to_propagation
from ..layer.scores import Nonconformity
from ..layer.weights import Weighting
from ..lifting.registry import AnyLifting
from ..models import CFGNN, Model, Network, NetworkSettings, Problem
from ..models.stack.frame import Stack
from ..parallel import fixed_order
from ..parts import saved
from ..predictive import Predictive
from ..propagation import Propagation
from ..targets import Labels, Target
from . import choice
from .preparation import Preparation, nodes_to_fit, snapshot
from .propagating import PropagationChoice, if_safe, of_stack
from .state import GraphState
from .trials import Chosen, best_of

LAYER_PARAMETERS = (
    "alpha",
    "nonconformity",
    "conditions",
    "score_options",
    "temperature",
    "weights",
    "hops",
    "randomize",
    "allow_empty",
    "pool_groups",
    "propagate",
    "random_state",
)
_NODE_ARRAYS = ("conditions", "weights")


@saved(
    "node estimator",
    *LAYER_PARAMETERS,
    *("lifting", "backbone", "posterior", "correction", "hidden_channels", "backbone_options", "training"),
    *("device", "progress", "preparation_", "model_", "correction_", "state_", "calibration_", "choices_"),
    *("used_", "array_positions_", "n_features_in_", "n_nodes_in_", "history_", "propagation_"),
)
class ConformalNodeEstimator(BaseEstimator):
    """The arguments and methods that `ConformalNodeClassifier` and `ConformalNodeRegressor` share.

    `"auto"` lets the estimator choose, from training and validation nodes alone, and `None` means never.

    Args:
        lifting: A name from `tc.lifting.LIFTINGS`, any callable that lifts a graph, or a list to choose from on the
            validation nodes. `"auto"` lifts data without hyperedges if the backbone can use them: by `"multiscale"`
            for the stack and `"kernelnet"`, and by `"kernel"` for the others.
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
        allow_empty: As in `ConformalLayer`. By default, every set and interval holds the prediction.
        pool_groups: As in `ConformalLayer`. By default, your own groups are joined where they are too small.
        propagate: Let the calibration labels also correct the forecasts near them, with the same guarantee. `"auto"`
            does so for the stack, unless the calibration nodes lie in clusters. See also `ConformalLayer`.
        device: Where networks are trained. Results come back on the CPU.
        progress: Show a progress bar on a terminal.

    Attributes:
        choices_: What was chosen. For a stack, `"sources"` gives each part's share of the weight.
        layer_: The calibrated `ConformalLayer`.
        n_features_in_: The number of features.
    """

    target: ClassVar[Target]

    preparation_: Preparation
    model_: Model
    correction_: CFGNN | None
    propagation_: Propagation | None  # of a stack
    state_: GraphState
    calibration_: tuple[np.ndarray, np.ndarray]  # the nodes, as numbered in state_, and their labels
    array_positions_: dict[str, np.ndarray]  # where the entries of conditions or weights that are arrays belong
    history_: Mapping[str, object]  # what `tc.predict` knows of how the labels were gathered

    def __init__(
        self,
        lifting: choice.LiftingChoices = "auto",
        backbone: choice.BackboneChoice = "auto",
        posterior: choice.PosteriorChoice = "auto",
        nonconformity: Nonconformity = "auto",
        conditions: Conditions = "auto",
        alpha: float = 0.1,
        random_state: int = 0,
        *,
        correction: choice.CorrectionChoice = None,
        hidden_channels: int = 64,
        backbone_options: Options | None = None,
        training: Options | None = None,
        score_options: Options | None = None,
        temperature: float = 1.0,
        weights: Weighting | None = None,
        hops: int = 2,
        randomize: bool = False,
        allow_empty: bool = False,
        pool_groups: bool = True,
        propagate: PropagationChoice = "auto",
        device: torch.device | str = "cpu",
        progress: bool = True,
    ) -> None:
        self.lifting = lifting
        self.backbone = backbone
        self.posterior = posterior
        self.nonconformity = nonconformity
        self.conditions = conditions
        self.alpha = alpha
        self.random_state = random_state
        self.correction = correction
        self.hidden_channels = hidden_channels
        self.backbone_options = backbone_options
        self.training = training
        self.score_options = score_options
        self.temperature = temperature
        self.weights = weights
        self.hops = hops
        self.randomize = randomize
        self.allow_empty = allow_empty
        self.pool_groups = pool_groups
        self.propagate = propagate
        self.device = device
        self.progress = progress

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

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _layer(self, **changes: Any) -> ConformalLayer:
        options = {name: getattr(self, name) for name in LAYER_PARAMETERS}
        return ConformalLayer(**options | changes)

    def _problem(self, preparation: Preparation, inputs: Data) -> Problem:
        networks = NetworkSettings(
            self.hidden_channels,
            self.backbone_options or {},
            self.training or {},
            self.device,
            self.progress,
            is_auto(self.backbone),
        )
        target, alpha = preparation.target, check_alpha(self.alpha)
        return Problem(inputs, preparation.train, preparation.val, target, alpha, self.random_state, networks)

    def _learnt_target(self, data: Data, labels: np.ndarray, trained: bool) -> Target:
        return self.target.learnt(labels, getattr(data, "class_names", []), rescale=not trained)

    def _chosen_lifting(self, data: Data, train: np.ndarray, val: np.ndarray) -> Chosen:
        def resolved(lifting: choice.LiftingChoices) -> AnyLifting | None:
            return choice.choose_lifting(lifting, self.backbone, self.correction_, data, self.random_state)

        def trial(lifting: AnyLifting | None) -> Categorical | Normal | None:
            if lifting is None and choice.needs_hyperedges(self.backbone, data) and not has_hyperedges(data):
                return None
            return copy.copy(self).set_params(lifting=lifting).fit(data, train).predict_distribution(val)

        if isinstance(self.lifting, list | tuple):
            return best_of([*map(resolved, self.lifting)], trial, known_labels(data, val, self.target))
        return Chosen.outright(resolved(self.lifting))

    @fixed_order()
    def fit(self, data: Graph, train: Nodes = None, val: Nodes = None) -> Self:
        """Fit on the labels of `train` and `val`; no other label is read.

        Without `val`, a fifth of `train` takes its place. Without either, the data's masks are used.
        """
        self._forget(*(name for name in vars(self) if name.endswith("_")))
        check_device(self.device)
        graph, trained = snapshot(data, self.target), getattr(self.backbone, "trained", False) is True
        propagate = False if is_auto(self.propagate) else self.propagate
        self._layer(propagate=propagate).check_names(graph, self.target)  # before any training
        self.correction_ = choice.choose_correction(self.correction, self.backbone)
        train, val = nodes_to_fit(graph, train, val, trained, self.random_state)
        labels = known_labels(graph, np.concatenate([train, val]), self.target)
        target = self._learnt_target(graph, labels, trained)
        lifting, of_lifting = self._chosen_lifting(graph, train, val)
        plan = Preparation(train, val, labels, target, lifting, not isinstance(self.backbone, str), self.random_state)
        preparation, structure, inputs = plan.fitted_to(graph, trained)
        problem = self._problem(preparation, inputs)
        self.model_, predictive, chosen = choice.fit_model(problem, self.backbone, self.posterior, self.nonconformity)
        if self.correction_:
            self.correction_.fit(problem, predictive, choice.needs_hyperedges(self.backbone, inputs))
        self.preparation_ = preparation
        self.choices_ = of_lifting | chosen | target.choices()
        self.n_features_in_ = graph.num_node_features
        self.n_nodes_in_ = graph.num_nodes
        self.used_ = np.sort(preparation.nodes)
        if trained:  # such a module has seen the nodes in the data's own masks too
            self.used_ = np.union1d(self.used_, np.flatnonzero(seen_in_training(graph, preparation.train)))
        position = np.arange(graph.num_nodes)
        self.array_positions_ = {
            key: position for key in _NODE_ARRAYS if node_count(getattr(self, key)) == len(position)
        }
        self.state_ = GraphState(graph, structure, self._finished(inputs, predictive), position)
        self.propagation_ = of_stack(self.model_, preparation, inputs, self.state_.predictive)
        return self

    @fixed_order()
    def with_posterior(self, posterior: choice.PosteriorChoice) -> Self:
        """Return an uncalibrated copy with this posterior around the same network, which is not trained again."""
        state, twin = self._state(None), copy.copy(self)
        if not isinstance(self.model_, Network):
            raise ValueError("A posterior belongs to one network, and this model is a stack. Name a backbone.")
        inputs = self.preparation_.inputs(state.structure)
        twin.model_, predictive = self.model_.finished(self._problem(self.preparation_, inputs), posterior)
        twin.state_ = replace(state, predictive=self._finished(inputs, predictive))
        twin.posterior = posterior
        twin.choices_ = {**self.choices_, "posterior": posterior and str(posterior)}
        twin._forget("layer_", "calibration_")
        return twin

    def _finished(self, inputs: Data, predictive: Predictive) -> Predictive:
        corrected = self.correction_.correct(inputs, predictive) if self.correction_ else predictive
        return self.preparation_.target.decoded(corrected)

    def _state(self, data: "Graph | None") -> GraphState:
        """Return the graph as it was last calibrated on, or the model's view of one that has grown since."""
        if not hasattr(self, "state_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit(data, train, val) first.")
        if data is None:
            return self.state_
        grown, position = aligned(snapshot(data, self.target), self.state_.data)
        with fixed_order():
            structure = self.preparation_.structure(grown)
            inputs = self.preparation_.inputs(structure)
            return GraphState(grown, structure, self._finished(inputs, self.model_.predict(inputs)), position)

    @fixed_order()
    def _calibrated_on(self, state: GraphState, nodes: np.ndarray, labels: np.ndarray) -> ConformalLayer:
        arrays = {
            name: in_order(getattr(self, name), self.array_positions_.get(name, state.position), len(state.position))
            for name in _NODE_ARRAYS
        }
        data = state.for_layer()
        propagate = self.propagate
        if propagate == "auto":
            obstacle = obstacle_to_propagation(data, self.nonconformity, self.weights)
            propagate = False if obstacle else if_safe(self.propagation_, data, nodes, self.used_)
        elif propagate is True and isinstance(self.model_, Stack):
            propagate = self.propagation_ or False
        layer = self._layer(**arrays, propagate=propagate)
        return layer.calibrate(data, state.predictive, nodes, labels)

    def calibrate(self, nodes: Nodes, y: Labels = None, *, data: "Graph | None" = None) -> Self:
        """Calibrate on labelled nodes that `fit` did not use, drawn at random from the same pool as the test nodes.

        Args:
            nodes: Indices, a mask, or ids as text.
            y: Their labels, in their order, if they came after `fit`; by default, from the data.
            data: The graph as it has grown since `fit`. It becomes the graph that node numbers refer to.
        """
        state = self._state(data)
        self._forget("layer_", "calibration_")
        rows = state.rows(nodes, distinct=True)
        if (used := np.isin(rows, self.used_)).any():
            raise ValueError(
                f"Node {np.argsort(state.position)[rows[used][0]]} is a training or validation node "
                f"({used.sum()} such nodes), and calibrating on a node that the model learned from voids the "
                "guarantee. Calibrate on nodes that fit did not use, such as the third part of tc.split_nodes(data)."
            )
        labels = known_labels(state.data, rows, self.target, y)
        self.layer_ = self._calibrated_on(state, rows, labels)
        self.state_ = state
        self.array_positions_ = dict.fromkeys(_NODE_ARRAYS, state.position) | self.array_positions_
        self.calibration_ = (rows, labels)
        return self

    def _layer_for(self, nodes: Nodes, data: "Graph | None") -> tuple[ConformalLayer, GraphState, np.ndarray]:
        self._state(None)
        if not hasattr(self, "layer_"):
            raise NotFittedError(
                f"This {type(self).__name__} is fitted but not calibrated. Call calibrate(nodes) first."
            )
        state = self._state(data)
        rows = state.rows(nodes)
        if arrived_apart(rows, self.calibration_[0], self.n_nodes_in_):
            warnings.warn(
                "Of the calibration and test nodes, some were in the training graph and others came after fit, so they "
                "are not quite exchangeable. For the full guarantee, predict new nodes from new calibration nodes, as "
                "in calibrate(nodes, data=grown), and old ones from old.",
                CalibrationWarning,
                stacklevel=3,
            )
        return self.layer_ if data is None else self._calibrated_on(state, *self.calibration_), state, rows

    @property
    def groups_(self) -> pd.DataFrame:
        """The groups whose coverage is guaranteed, with their numbers of calibration nodes."""
        return self._layer_for([], None)[0].groups_

    def _forecast(self, data: "Graph | None", propagate: bool) -> tuple[Predictive, GraphState]:
        state = self._state(data)
        if not (propagate and hasattr(self, "layer_") and self.layer_.propagation_):
            return state.predictive, state
        return (self.layer_ if data is None else self._calibrated_on(state, *self.calibration_)).predictive_, state

    def predict(self, nodes: Nodes = None, *, data: "Graph | None" = None, propagate: bool = True) -> torch.Tensor:
        """Return each node's predicted value, or its likeliest class as an index into `classes_`.

        Where calibration labels are propagated, they correct it as they do the sets, unless `propagate` is False.
        """
        forecast, state = self._forecast(data, propagate)
        return torch.from_numpy(forecast.predictions()[state.rows(nodes)])

    def predict_distribution(
        self, nodes: Nodes = None, *, data: "Graph | None" = None, propagate: bool = True
    ) -> Categorical | Normal:
        """Return the distribution behind `predict`, in the user's units. It carries no guarantee."""
        forecast, state = self._forecast(data, propagate)
        return forecast.distribution(state.rows(nodes))

    def predict_region(self, nodes: Nodes = None, alpha: Alphas = None, *, data: "Graph | None" = None) -> torch.Tensor:
        """Return what `predict_set` or `predict_interval` does, whichever this estimator has."""
        return getattr(self, f"predict_{self.target.answer}")(nodes, alpha, data=data)

    def predict_table(
        self, nodes: Nodes = None, alpha: float | None = None, *, data: "Graph | None" = None
    ) -> pd.DataFrame:
        """Return a row a node: its `id` and the `prediction`.

        For classes there follow its `probability`, the `set`, likeliest first, and `set_size`; for values, the
        interval from `lower` to `upper`.
        """
        layer, state, rows = self._layer_for(nodes, data)
        ids = [state.data.node_ids[row] for row in rows] if "node_ids" in state.data else rows
        return pd.DataFrame({"id": ids, **self._columns(layer, state, rows, alpha)})

    def _columns(
        self, layer: ConformalLayer, state: GraphState, rows: np.ndarray, alpha: float | None
    ) -> Mapping[str, ArrayLike]:
        raise NotImplementedError

    def save(self, path: str | PathLike) -> None:
        """Write the model and its graph to one file, which `tc.load` opens without running any code."""
        state, stored = self._state(None), copy.copy(self)
        own = {name: value for name, value in self.get_params(deep=False).items() if storage.holds_code(value)}
        labelled = np.union1d(self.used_, self.calibration_[0]) if hasattr(self, "calibration_") else self.used_
        stored.state_ = replace(state, data=without_labels(state.data, keep=labelled))
        if "posterior" in own and isinstance(self.model_, Network):
            stored.model_ = replace(self.model_, posterior=None)
        storage.write(path, stored, own)

    def restore(self, refit_posterior: bool) -> None:
        """Rebuild what a file leaves out: the layer, and a posterior of the user's own. `tc.load` calls this."""
        if refit_posterior:
            self.model_ = self.with_posterior(self.posterior).model_
        if hasattr(self, "calibration_"):
            self.layer_ = self._calibrated_on(self.state_, *self.calibration_)
