"""The estimator for values."""

from typing import Any

import pandas as pd
from torch import Tensor

from ..conformal.calibration import Alphas
from .base import ConformalNodeEstimator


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

    _classes = False

    def predict(self, nodes: Any = None, *, data: Any = None) -> Tensor:
        """Return each node's predicted value."""
        return self.predict_distribution(nodes, data=data).mean

    def predict_interval(self, nodes: Any = None, alpha: Alphas = None, *, data: Any = None) -> Tensor:
        """Return [len(nodes), 2] or, for a list of α, [len(alpha), len(nodes), 2]. An empty interval is (NaN, NaN).

        With `data`, a graph that has grown, everything is lifted and scored again there, and `nodes` refer to it.
        """
        layer, _, rows = self._layer_for(nodes, data)
        return layer.predict_interval(rows, alpha)

    def predict_table(self, nodes: Any = None, alpha: float | None = None, *, data: Any = None) -> pd.DataFrame:
        """Return a row a node: its `id`, the `prediction`, and the interval from `lower` to `upper`."""
        layer, view, rows = self._layer_for(nodes, data)
        lower, upper = layer.predict_interval(rows, alpha).numpy().T
        return self._table(view, rows, prediction=view.forecast.centre[rows].numpy(), lower=lower, upper=upper)
