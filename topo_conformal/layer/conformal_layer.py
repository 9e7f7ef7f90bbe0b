"""The conformal layer."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data

from ..checks import as_array, check_alpha, check_choice, check_count, check_positive
from ..conformal import p_values
from ..data import as_data, labels_of, node_indices
from ..data.masks import fitted_in_each_split
from ..data.nodes import label_vector, nodes_in, without_labels
from ..predictive import ClassPredictive, from_user
from ..randomness import uniform
from .basis import Basis
from .conditions import Setting, build_basis, condition_named
from .scores import CLASS_SCORES, VALUE_SCORES, class_score, in_chunks, value_score
from .thresholds import Thresholds
from .weights import node_weights

Alphas = float | Sequence[float] | None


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
            is the log-odds, and for values whichever of `"absolute"`, `"normalized"` and `"cqr"` fits.
        conditions: Names from `CONDITIONS`, names of node attributes, arrays over all nodes, and functions
            `f(data, predictive)` that give such arrays. Integers, booleans and text form groups; floats are
            basis functions. `[]` is split conformal. `"auto"` is label, degree and agreement for classes, and
            degree and width for values, with small groups merged. Where an attribute has a built-in
            name, write `"builtin:degree"` or `"column:degree"`.
        score_options: Keywords of the score, such as `{"weight": 0.3}` for `"daps"`.
        temperature: T of the `"softmax"` condition.
        weights: In place of conditions: a likelihood ratio for each node (an array, an attribute's name or a
            function of the data), `"inverse_degree"`, or `"neighbourhood"`.
        hops: The radius of a `"neighbourhood"`.
        randomize: Randomise the thresholds, for coverage of exactly 1 - α and slightly smaller sets.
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
        nonconformity: str | Callable = "auto",
        conditions: Any = "auto",
        *,
        score_options: Mapping[str, Any] | None = None,
        temperature: float = 1.0,
        weights: Any = None,
        hops: int = 2,
        randomize: bool = False,
        random_state: int = 0,
    ) -> None:
        self.alpha, self.nonconformity, self.conditions = check_alpha(alpha), nonconformity, conditions
        self.score_options = dict(score_options or {})
        self.temperature = check_positive("temperature", temperature)
        self.weights, self.hops = weights, check_count("hops", hops)
        self.randomize, self.random_state = randomize, random_state
        self._tails: list[Thresholds] = []

    def check_names(self, data: Data, classes: bool) -> None:
        """Refuse a misspelt score or condition now, which `calibrate` would do only once there is a model."""
        if isinstance(self.nonconformity, str):
            check_choice("score", self.nonconformity, ["auto", *(CLASS_SCORES if classes else VALUE_SCORES)])
        for name in self.conditions if isinstance(self.conditions, list | tuple) else [self.conditions]:
            if isinstance(name, str) and name != "auto":
                condition_named(name, data)

    def calibrate(
        self, data: Any, predictive: Any, nodes: Any, y: Any = None, *, unseen: bool = False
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
        self._tails, data = [], as_data(data)
        nodes = nodes_in(data, nodes, distinct=True)
        if not len(nodes):
            raise ValueError("There are no calibration nodes. Pass labelled nodes that the model never saw.")
        fitted = np.zeros(data.num_nodes, bool) if unseen else _fitted_nodes(data, nodes)
        read: Any = from_user(predictive, label_vector(data.y if y is None else y))
        if len(read) != data.num_nodes:
            raise ValueError(f"The predictive has {len(read)} rows for {data.num_nodes} nodes. Give it for all nodes.")
        labels = labels_of(data, nodes, classes=isinstance(read, ClassPredictive), y=y)
        visible = without_labels(data, keep=np.flatnonzero(fitted))
        self._score: Any
        if isinstance(read, ClassPredictive):
            read = read.widened(max(labels.max() + 1, len(getattr(data, "class_names", []))))
            self._score = class_score(self.nonconformity, self.score_options, visible, read, self.random_state)
            scores = np.take_along_axis(in_chunks(self._score, nodes), labels[:, None], axis=1)
        else:
            self._score = value_score(self.nonconformity, self.score_options, visible, read)
            scores = self._score(nodes, labels)
        setting = Setting(
            visible, read, ~fitted, len(nodes), self.alpha / scores.shape[1], self.temperature, self.random_state
        )
        weights = None if self.weights is None else node_weights(self.weights, self.hops, visible, nodes)
        basis = (
            Basis([])
            if weights and isinstance(self.conditions, str) and self.conditions == "auto"
            else build_basis(self.conditions, setting)
        )
        if weights and (basis.parts or self.randomize):
            raise ValueError("Weights cannot be combined with conditions or randomize. Leave one of them out.")
        self._n, self._nodes, self._labels, self._unseen = data.num_nodes, nodes, labels, unseen
        self._ids = getattr(data, "node_ids", None)
        self._is_classes = isinstance(read, ClassPredictive)
        seed = self.random_state if self.randomize else None
        self._tails = [
            Thresholds(tail, nodes, labels if self._is_classes else None, basis, weights, seed) for tail in scores.T
        ]
        return self

    def _rows(self, nodes: Any) -> np.ndarray:
        return node_indices(nodes, self._n, ids=self._ids)

    def _calibrated(self) -> Thresholds:
        if not self._tails:
            raise NotFittedError("The layer is not calibrated. Call calibrate(data, predictive, nodes) first.")
        return self._tails[0]

    @property
    def groups_(self) -> pd.DataFrame:
        """The groups whose coverage is guaranteed, with their numbers of calibration nodes."""
        rows = [(*group, count) for group, count in self._calibrated().counts().items()]
        return pd.DataFrame(rows, columns=["condition", "group", "calibration_nodes"])

    def group_masks(self, nodes: Any, y: Any = None) -> dict[str, np.ndarray]:
        """Return the mask over `nodes` of each group in `groups_`. Groups of classes need their labels, `y`."""
        basis, nodes = self._calibrated().basis, self._rows(nodes)
        if y is None and basis.reads_labels:
            raise ValueError("Some groups are classes, so the nodes' labels are needed. Pass them as y.")
        members = basis.members(nodes, as_array(y, np.int64) if basis.reads_labels else None)
        return {" ".join(group): mask for group, mask in members.items()}

    def _rescored(self, data: Any, predictive: Any) -> "ConformalLayer":
        if data is None and predictive is None:
            return self
        if data is None or predictive is None:
            raise ValueError("For a graph that has grown, pass both data= and the model's predictive= on it.")
        return copy.copy(self).calibrate(data, predictive, self._nodes, self._labels, unseen=self._unseen)

    def _for_each_alpha(self, alpha: Alphas, classes: bool, predict: Callable[[float], np.ndarray]) -> torch.Tensor:
        if classes != self._is_classes:
            task, method = ("classes", "predict_set") if self._is_classes else ("values", "predict_interval")
            raise ValueError(f"The layer was calibrated for {task}. Call {method}.")
        several = np.ndim(alpha) > 0  # type: ignore[arg-type]
        given: Any = alpha if several else [self.alpha if alpha is None else alpha]
        results = []
        for level in map(check_alpha, given):
            self._tails[0].warn_of_short_groups(level, len(self._tails))
            results.append(predict(level))
        return torch.from_numpy(np.stack(results) if several else results[0])

    def predict_set(
        self, nodes: Any = None, alpha: Alphas = None, *, data: Any = None, predictive: Any = None
    ) -> torch.Tensor:
        """Return bool [len(nodes), classes] or, for a list of α, [len(alpha), len(nodes), classes].

        With `data` and `predictive` for a graph that has grown by nodes at its end, the calibration nodes are
        scored again there.
        """
        self._calibrated()
        layer = self._rescored(data, predictive)
        thresholds, nodes = layer._tails[0], layer._rows(nodes)

        def sets(level: float) -> np.ndarray:
            if thresholds.is_split:
                threshold = thresholds.split(level)
                return in_chunks(lambda part: layer._score(part) <= threshold, nodes)
            return thresholds.admit(nodes, in_chunks(layer._score, nodes), level)

        return layer._for_each_alpha(alpha, True, sets)

    def predict_interval(
        self, nodes: Any = None, alpha: Alphas = None, *, data: Any = None, predictive: Any = None
    ) -> torch.Tensor:
        """Return float64 [len(nodes), 2], in which an empty interval is (NaN, NaN). Otherwise as `predict_set`."""
        self._calibrated()
        layer = self._rescored(data, predictive)
        nodes = layer._rows(nodes)

        def intervals(level: float) -> np.ndarray:
            thresholds = [tail.at(nodes, level / len(layer._tails)) for tail in layer._tails]
            return layer._score.interval(nodes, np.column_stack(thresholds))

        return layer._for_each_alpha(alpha, False, intervals)

    def p_values(self, nodes: Any = None, y: Any = None) -> torch.Tensor:
        """Return marginal conformal p-values: [len(nodes), classes] or, for the values `y`, [len(nodes)].

        They are those of split conformal, whatever the conditions and weights.
        """
        first, nodes = self._calibrated(), self._rows(nodes)
        u = uniform(self.random_state, "p-value", nodes) if self.randomize else np.ones(len(nodes))
        if self._is_classes:
            return torch.from_numpy(p_values(first.scores, self._score(nodes), u[:, None]))
        if y is None:
            raise ValueError("For values, pass the candidate value of each node as y.")
        tails = [
            p_values(tail.scores, s, u)
            for tail, s in zip(self._tails, self._score(nodes, as_array(y).ravel()).T, strict=True)
        ]
        return torch.from_numpy(np.minimum(len(tails) * np.min(tails, axis=0), 1))
