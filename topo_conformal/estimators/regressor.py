"""The estimator for values."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from ..conformal.calibration import Alphas
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..layer import ConformalLayer
from ..parts import saved
from ..targets import Regression
from .base import ConformalNodeEstimator
from .state import GraphState


@saved("node regressor")
class ConformalNodeRegressor(ConformalNodeEstimator):
    """Predict each node's value, and an interval that holds the true one with probability 1 - α.

    The guarantee holds overall and in each of `groups_`, if calibration and test nodes are drawn at random from
    the nodes that `fit` did not use. For the arguments, see `ConformalNodeEstimator`.

    Example:
        >>> import topo_conformal as tc
        >>> data = tc.datasets.synthetic(600, task="regression")
        >>> train, val, cal, test = tc.split_nodes(data)
        >>> model = ConformalNodeRegressor(backbone="graphsage").fit(data, train, val).calibrate(cal)
        >>> model.predict_interval(test).shape
        torch.Size([150, 2])
    """

    target = Regression()

    def predict_interval(self, nodes: Nodes = None, alpha: Alphas = None, *, data: "Graph | None" = None) -> Tensor:
        """Return [len(nodes), 2] or, for a list of α, [len(alpha), len(nodes), 2]. An empty interval is (NaN, NaN).

        With `data`, a graph that has grown, everything is lifted and scored again there, and `nodes` refer to it.
        """
        layer, _, rows = self._layer_for(nodes, data)
        return layer.predict_interval(rows, alpha)

    def _columns(
        self, layer: ConformalLayer, state: GraphState, rows: np.ndarray, alpha: float | None
    ) -> Mapping[str, ArrayLike]:
        lower, upper = layer.predict_interval(rows, alpha).numpy().T
        return {"prediction": state.predictive.predictions()[rows], "lower": lower, "upper": upper}
