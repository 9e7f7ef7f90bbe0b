"""The conformal layer."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from ..automatic import is_auto
from ..checks import as_array, check_alpha, check_count, check_positive
from ..conformal.basis import Basis
from ..conformal.calibration import Alphas, Calibration, Rows
from ..conformal.scores import Options, tail_alpha
from ..data import as_data
from ..data.growth import matched
from ..data.hosts import Graph
from ..data.masks import fitted_in_each_split
from ..data.nodes import Nodes, known_labels, nodes_in, without_labels
from ..predictive import ClassPredictive, Predictive, UsersForm, from_user
from ..propagation import FullCalibration, Passing, Propagation
from ..targets import Labels, Target, label_vector, target_for
from .conditions import Conditions, Context, build_basis, condition_named, listed
from .node_arrays import in_order
from .propagating import check_propagation, propagation_for
from .scores import Nonconformity, check_score, score_on, scorer_for
from .weights import Weighting, node_weights


@dataclass(frozen=True)
class _State:
    """The graph without the pool's labels, its calibration nodes with their labels, and the calibration on them."""

    data: Data
    rows: Rows
    labels: np.ndarray
    unseen: bool
    calibration: Calibration
    propagation: Propagation | None

    def rows_of(self, nodes: Nodes) -> Rows:
        return self.rows.at(nodes_in(self.data, nodes))


def _fitted_nodes(data: Data, calibration: np.ndarray) -> np.ndarray:
    """Return the mask of the nodes that the model learnt from, and refuse to calibrate on one.

    Of several splits, one must leave the calibration nodes alone. Which one was used is not known, so then no
    node's label may be read.
    """
    fitted = fitted_in_each_split(data)
    clashes = fitted[calibration]
    if clashes.any(axis=0).all():
        used = calibration[clashes[:, clashes.sum(axis=0).argmin()]]
        raise ValueError(
            f"Node {used[0]} is in data.train_mask or data.val_mask ({len(used)} such nodes), and calibrating on a "
            "node that the model learned from voids the guarantee. Use other nodes, such as "
            "tc.split_nodes(data, among=...), or pass unseen=True if the model never saw them."
        )
    return fitted[:, 0] if fitted.shape[1] == 1 else np.zeros(len(fitted), bool)


class ConformalLayer:
    """Turn any model's predictive for all nodes into sets or intervals that cover with probability 1 - α.

    The guarantee needs the model to be fixed without the labels of a pool of nodes, and the calibration and test
    nodes to be drawn from that pool at random. It then holds on any graph, overall and within each group that
    `groups_` lists.

    Args:
        alpha: The share of misses allowed.
        nonconformity: A name from `CLASS_SCORES` or `VALUE_SCORES`, or a function: for classes,
            `f(data, predictive) -> [nodes, classes]`; for values, `f(data, predictive, y) -> [nodes]`. `"auto"`
            is the odds, (1 - p)/p, and for values whichever of `"absolute"`, `"normalized"` and `"cqr"` fits.
        conditions: Names from `CONDITIONS`, names of node attributes, arrays over all nodes, and functions
            `f(data, predictive)` that give such arrays. Integers, booleans and text form groups; floats are
            basis functions. `[]` is split conformal. `"auto"` is label, degree and agreement for classes, and
            degree and width for values, with small groups merged. Where an attribute has a built-in
            name, write `"builtin:degree"` or `"column:degree"`.
        score_options: Keywords of the score, such as `{"weight": 0.3}` for `"daps"`.
        temperature: T of the `"softmax"` condition.
        weights: A likelihood ratio for each node (an array, an attribute's name or a function of the data),
            `"inverse_degree"`, or `"neighbourhood"`. They take the place of `conditions="auto"`. Conditions that you
            name are kept, but cannot be combined with `"neighbourhood"`.
        hops: The radius of a `"neighbourhood"`.
        randomize: Randomise the thresholds, for coverage of exactly 1 - α and slightly smaller sets.
        allow_empty: By default, every set and interval holds the prediction, so none is empty. `True` gives the exact
            method of the papers, whose coverage is also bounded from above.
        pool_groups: Join your own groups that expect fewer than 2/α calibration nodes, as `"auto"` does with its
            groups. Only their union is then guaranteed. With `False` they may get full sets or infinite intervals.
        propagate: Let the calibration labels also correct the forecasts near them, with the same guarantee. `True`
            learns how from the labels of `data.val_mask`, and may find that nothing helps. A `Propagation` says how.
        random_state: The seed of all noise. A node's set does not depend on which other nodes are asked for.

    Example:
        >>> data = Data(y=torch.arange(21.0), num_nodes=21)
        >>> layer = ConformalLayer(alpha=0.1).calibrate(data, torch.zeros(21), range(20))
        >>> layer.predict_interval([20]).round().tolist()
        [[-18.0, 18.0]]
    """

    def __init__(
        self,
        alpha: float = 0.1,
        nonconformity: Nonconformity = "auto",
        conditions: Conditions = "auto",
        *,
        score_options: Options | None = None,
        temperature: float = 1.0,
        weights: Weighting | None = None,
        hops: int = 2,
        randomize: bool = False,
        allow_empty: bool = False,
        pool_groups: bool = True,
        propagate: bool | Propagation = False,
        random_state: int = 0,
    ) -> None:
        self.alpha = check_alpha(alpha)
        self.nonconformity = nonconformity
        self.conditions = conditions
        self.score_options = dict(score_options or {})
        self.temperature = check_positive("temperature", temperature)
        self.weights = weights
        self.hops = check_count("hops", hops)
        self.randomize = randomize
        self.allow_empty = allow_empty
        self.pool_groups = pool_groups
        self.propagate = propagate
        self.random_state = random_state
        self._state: _State | None = None

    def check_names(self, data: Data, target: Target) -> None:
        """Refuse a misspelt score or condition now, which `calibrate` would do only once there is a model."""
        check_score(self.nonconformity, target.predictive)
        check_propagation(self.propagate, data, self.nonconformity, self.weights)
        for name in listed(self.conditions):
            if isinstance(name, str) and not is_auto(name):
                condition_named(name, data)

    def _calibration(
        self, data: Data, rows: Rows, labels: np.ndarray, propagation: Propagation | None
    ) -> tuple[Rows, Calibration]:
        """Return the rows with any correction of their forecast, and their calibration. Their groups stay."""
        settings = (self.alpha, self.randomize, self.random_state, self.allow_empty)
        if propagation is None:
            return rows, Calibration(rows, labels, *settings)
        passing = Passing(propagation, data, rows.predictive, rows.places, labels)
        scorer = scorer_for(str(self.nonconformity), self.score_options, rows.predictive, self.random_state)
        score = scorer(passing.predictive, np.arange(data.num_nodes))
        rows = replace(rows, predictive=passing.predictive, score=score)
        return rows, FullCalibration(rows, labels, passing, scorer, *settings)

    def _rows(self, data: Data, predictive: Predictive, nodes: np.ndarray, pool: np.ndarray) -> Rows:
        """Return the calibration nodes as the conformal side knows them: by their scores, conditions and weights."""
        read = predictive.for_score(self.nonconformity)
        score = score_on(data, self.nonconformity, self.score_options, read, self.random_state)
        weights = None if self.weights is None else node_weights(self.weights, self.hops, data, nodes)
        alpha = tail_alpha(self.nonconformity, self.alpha)
        context = Context(data, read, pool, len(nodes), alpha, self.temperature, self.random_state)
        conditions = [] if weights and is_auto(self.conditions) else self.conditions
        return Rows(nodes, predictive, score, build_basis(conditions, context, self.pool_groups), weights)

    def calibrate(
        self, data: Graph, predictive: Predictive | UsersForm, nodes: Nodes, y: Labels = None, *, unseen: bool = False
    ) -> "ConformalLayer":
        """Calibrate on labelled nodes that the model never saw, forgetting any earlier calibration.

        Args:
            data: The graph or hypergraph.
            predictive: For all nodes: a `Categorical`, `Bernoulli` or `Normal`, a pair of quantiles, or a
                tensor of predicted values.
            nodes: The calibration nodes, as indices, a mask or ids.
            y: Their labels, in their order; by default, from `data.y`.
            unseen: The model never saw these nodes, whatever `data.train_mask` and `data.val_mask` say.
        """
        self._state = None
        graph = as_data(data)
        places = nodes_in(graph, nodes, distinct=True)
        if not len(places):
            raise ValueError("There are no calibration nodes. Pass labelled nodes that the model never saw.")
        fitted = np.zeros(graph.num_nodes, bool) if unseen else _fitted_nodes(graph, places)
        belief = from_user(predictive, label_vector(graph.y if y is None else y))
        if len(belief) != graph.num_nodes:
            raise ValueError(
                f"The predictive has {len(belief)} rows for {graph.num_nodes} nodes. Give it for all of them."
            )
        labels = known_labels(graph, places, target_for(belief), y)
        visible = without_labels(graph, keep=np.flatnonzero(fitted))
        if isinstance(belief, ClassPredictive):
            seen = labels if visible.y is None or not fitted.any() else np.append(labels, label_vector(visible.y))
            belief = belief.widened(max(int(np.nanmax(seen)) + 1, len(getattr(graph, "class_names", []))))
        rows = self._rows(visible, belief, places, ~fitted)
        check_propagation(self.propagate, graph, self.nonconformity, self.weights)
        propagation = propagation_for(self.propagate, visible, belief)
        rows, calibration = self._calibration(visible, rows, labels, propagation)
        self._state = _State(visible, rows, labels, unseen, calibration, propagation)
        return self

    def _calibrated(self, data: "Graph | None" = None, predictive: UsersForm | None = None) -> _State:
        """Return the calibration or, for a graph that has grown, a new one on the same nodes there."""
        if (state := self._state) is None:
            raise NotFittedError("The layer is not calibrated. Call calibrate(data, predictive, nodes) first.")
        if data is None and predictive is None:
            return state
        if data is None or predictive is None:
            raise ValueError("For a graph that has grown, pass both data= and the model's predictive= on it.")
        grown, twin = as_data(data), copy.copy(self)
        order = matched(grown, state.data)
        old = order[: state.data.num_nodes]
        twin.conditions = in_order(self.conditions, old, grown.num_nodes)
        twin.weights = in_order(self.weights, old, grown.num_nodes)
        twin.propagate = state.propagation or False
        return twin.calibrate(
            grown, predictive, old[state.rows.places], state.labels, unseen=state.unseen
        )._calibrated()

    @property
    def groups_(self) -> pd.DataFrame:
        """The groups whose coverage is guaranteed, with their numbers of calibration nodes."""
        return self._calibrated().calibration.groups()

    @property
    def basis_(self) -> Basis:
        """The groups and columns that the conditions came to, for all nodes."""
        return self._calibrated().rows.basis

    @property
    def propagation_(self) -> Propagation | None:
        """How the calibration labels correct the forecasts, or None if they do not."""
        return self._calibrated().propagation

    @property
    def predictive_(self) -> Predictive:
        """The forecast for all nodes that the sets are built around: the model's, with any correction."""
        return self._calibrated().rows.predictive

    def predict_distribution(self, nodes: Nodes = None) -> Categorical | Normal:
        """Return `predictive_` for these nodes. It carries no guarantee."""
        return self.predictive_.distribution(self._calibrated().rows_of(nodes).places)

    def group_masks(self, nodes: Nodes, y: Labels = None) -> dict[str, np.ndarray]:
        """Return the mask over `nodes` of each group in `groups_`. Groups of classes need their labels, `y`."""
        rows = self._calibrated().rows_of(nodes)
        if y is None and rows.basis.reads_labels:
            raise ValueError("Some groups are classes, so the nodes' labels are needed. Pass them as y.")
        members = rows.basis.members(rows.places, label_vector(y).astype(np.int64) if rows.basis.reads_labels else None)
        return {" ".join(group): mask for group, mask in members.items()}

    def predict_set(
        self,
        nodes: Nodes = None,
        alpha: Alphas = None,
        *,
        data: "Graph | None" = None,
        predictive: UsersForm | None = None,
    ) -> torch.Tensor:
        """Return bool [len(nodes), classes] or, for a list of α, [len(alpha), len(nodes), classes].

        With `data` and `predictive` for a graph that has grown, the calibration nodes are scored again there.
        """
        state = self._calibrated(data, predictive)
        return state.calibration.answers("set", state.rows_of(nodes), alpha)

    def predict_interval(
        self,
        nodes: Nodes = None,
        alpha: Alphas = None,
        *,
        data: "Graph | None" = None,
        predictive: UsersForm | None = None,
    ) -> torch.Tensor:
        """Return float64 [len(nodes), 2]. An empty one, if allowed, is (NaN, NaN). Otherwise as `predict_set`."""
        state = self._calibrated(data, predictive)
        return state.calibration.answers("interval", state.rows_of(nodes), alpha)

    def p_values(self, nodes: Nodes = None, y: Labels = None) -> torch.Tensor:
        """Return marginal conformal p-values: [len(nodes), classes] or, for the values `y`, [len(nodes)].

        They agree with the sets of `conditions=[]` and `allow_empty=True`, whatever the conditions and weights are.
        """
        state = self._calibrated()
        return state.calibration.p_values(state.rows_of(nodes), None if y is None else as_array(y).ravel())
