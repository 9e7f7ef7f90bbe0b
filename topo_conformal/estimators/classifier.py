"""The estimator for classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor
from torch.nn import functional

from ..conformal.calibration import Alphas
from ..data import as_data
from ..data.growth import aligned
from .base import ConformalNodeEstimator
from .view import View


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

    _classes = True

    @property
    def classes_(self) -> np.ndarray:
        """The class of each column: the data's `class_names`, or numbers. Calibration can add unseen ones."""
        return self._names(self._view(None))

    def classes_for(self, data: Any) -> np.ndarray:
        """Return the class of each column for a graph that has grown: `classes_`, and then the classes new in it."""
        return self._names(replace(self._view(None), data=aligned(as_data(data), self.view_.data)[0]))

    def _names(self, view: View) -> np.ndarray:
        names = list(getattr(view.data, "class_names", []))
        count = max(view.forecast.centre.shape[1], self.calibration_[1].max() + 1 if hasattr(self, "layer_") else 0)
        return np.array([*names, *range(len(names), count)], dtype=object if names else np.int64)

    def _probabilities(self, view: View, rows: np.ndarray) -> Tensor:
        probabilities = view.forecast.centre[rows].softmax(dim=1)
        return functional.pad(probabilities, (0, len(self._names(view)) - probabilities.shape[1]))

    def predict_proba(self, nodes: Any = None, *, data: Any = None) -> Tensor:
        """Return the model's probabilities, [len(nodes), classes]."""
        view = self._view(data)
        return self._probabilities(view, view.rows(nodes))

    def predict(self, nodes: Any = None, *, data: Any = None) -> Tensor:
        """Return each node's likeliest class, as an index into `classes_`."""
        return self.predict_proba(nodes, data=data).argmax(dim=1)

    def predict_set(self, nodes: Any = None, alpha: Alphas = None, *, data: Any = None) -> Tensor:
        """Return bool [len(nodes), classes] or, for a list of α, [len(alpha), len(nodes), classes].

        With `data`, a graph that has grown, everything is lifted and scored again there, and `nodes` refer to it.
        """
        layer, _, rows = self._layer_for(nodes, data)
        return layer.predict_set(rows, alpha)

    def predict_table(self, nodes: Any = None, alpha: float | None = None, *, data: Any = None) -> pd.DataFrame:
        """Return a row a node: `id`, `prediction`, its `probability`, the `set`, likeliest first, and `set_size`."""
        layer, view, rows = self._layer_for(nodes, data)
        sets = layer.predict_set(rows, alpha).numpy()
        probabilities = self._probabilities(view, rows).numpy()
        names, ranked = self._names(view), np.argsort(-probabilities, axis=1, kind="stable")
        members = [names[order[inside[order]]].tolist() for order, inside in zip(ranked, sets, strict=True)]
        columns = {"prediction": names[ranked[:, 0]], "probability": probabilities.max(axis=1)}
        return self._table(view, rows, **columns, set=members, set_size=sets.sum(axis=1))
