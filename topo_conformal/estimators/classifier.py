"""The estimator for classes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..conformal.calibration import Alphas
from ..conformal.conditions import for_classes
from ..data import as_data
from ..data.growth import aligned
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..layer import ConformalLayer
from ..parts import saved
from ..predictive import Predictive
from ..targets import Classification
from .base import ConformalNodeEstimator
from .state import GraphState


@saved("node classifier")
class ConformalNodeClassifier(ConformalNodeEstimator):
    """Predict each node's class, and a set of classes that holds the true one with probability 1 - α.

    The guarantee holds overall and in each of `groups_`, if calibration and test nodes are drawn at random from
    the nodes that `fit` did not use. For the arguments, see `ConformalNodeEstimator`.

    Example:
        >>> import topo_conformal as tc
        >>> data = tc.datasets.synthetic(600)
        >>> train, val, cal, test = tc.split_nodes(data)
        >>> model = ConformalNodeClassifier(backbone="gcn").fit(data, train, val).calibrate(cal)
        >>> model.predict_set(test).shape
        torch.Size([150, 5])
    """

    target = Classification()

    @property
    def classes_(self) -> np.ndarray:
        """The class of each column: the data's `class_names`, or numbers. Calibration can add unseen ones."""
        return self._names(self._state(None))

    def classes_for(self, data: Graph) -> np.ndarray:
        """Return the class of each column for a graph that has grown: `classes_`, and then the classes new in it."""
        state = self._state(None)
        return self._names(replace(state, data=aligned(as_data(data), state.data)[0]))

    def _names(self, state: GraphState) -> np.ndarray:
        names, count = list(getattr(state.data, "class_names", [])), for_classes("label", state.predictive).classes
        if hasattr(self, "layer_"):
            count = max(count, self.calibration_[1].max() + 1)
        return np.array([*names, *range(len(names), count)], dtype=object if names else np.int64)

    def _probabilities(self, forecast: Predictive, state: GraphState, rows: np.ndarray) -> np.ndarray:
        return for_classes("label", forecast).widened(len(self._names(state))).probabilities(rows)

    def predict_proba(self, nodes: Nodes = None, *, data: "Graph | None" = None, propagate: bool = True) -> Tensor:
        """Return the probabilities behind `predict`, [len(nodes), classes]."""
        forecast, state = self._forecast(data, propagate)
        return torch.from_numpy(self._probabilities(forecast, state, state.rows(nodes)))

    def predict_set(self, nodes: Nodes = None, alpha: Alphas = None, *, data: "Graph | None" = None) -> Tensor:
        """Return bool [len(nodes), classes] or, for a list of α, [len(alpha), len(nodes), classes].

        With `data`, a graph that has grown, everything is lifted and scored again there, and `nodes` refer to it.
        """
        layer, _, rows = self._layer_for(nodes, data)
        return layer.predict_set(rows, alpha)

    def _columns(
        self, layer: ConformalLayer, state: GraphState, rows: np.ndarray, alpha: float | None
    ) -> Mapping[str, ArrayLike]:
        sets = layer.predict_set(rows, alpha).numpy()
        probabilities = self._probabilities(layer.predictive_, state, rows)
        names, ranked = self._names(state), np.argsort(-probabilities, axis=1, kind="stable")
        return {
            "prediction": names[for_classes("label", layer.predictive_).likeliest(rows)],
            "probability": probabilities.max(axis=1),
            "set": [names[order[inside[order]]].tolist() for order, inside in zip(ranked, sets, strict=True)],
            "set_size": sets.sum(axis=1),
        }
