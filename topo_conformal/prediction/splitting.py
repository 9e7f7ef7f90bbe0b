"""Which of the labelled nodes a model learns from, and which calibrate it."""

from typing import Any

import numpy as np
from torch_geometric.data import Data

from ..conformal import nodes_needed
from ..data import is_labelled, split_nodes
from ..data.growth import aligned
from ..data.nodes import label_vector, node_labels
from ..estimators import ConformalNodeEstimator, estimator_for
from ..targets import target_of

_MOST_CALIBRATION_NODES = 10_000


def _unlabelled(labelled: np.ndarray) -> np.ndarray:
    if labelled.all():
        raise ValueError(
            "Every node has a label, so there is nothing to predict. Empty the target's cell for the nodes to predict, "
            "or measure the model with `topo-conformal evaluate`."
        )
    return np.flatnonzero(~labelled)


def fit_to_labelled(data: Data, **options: Any) -> tuple[ConformalNodeEstimator, np.ndarray]:
    """Calibrate on a third of the labelled nodes and fit on the rest. Return the model and the unlabelled nodes."""
    labelled = is_labelled(node_labels(data))
    model = estimator_for(target_of(data.y))(**options)
    unlabelled, count, least = _unlabelled(labelled), int(labelled.sum()), nodes_needed(model.alpha)
    if count < least + 5:
        raise ValueError(
            f"There are {count} labelled nodes, and alpha={model.alpha:g} needs {least + 5}: {least} to calibrate and "
            "5 to fit. Label more nodes or raise --alpha."
        )
    held = max(least, min(count // 3, _MOST_CALIBRATION_NODES))
    fitted, cal = split_nodes(data, (count - held, held), random_state=model.random_state)
    return model.fit(data, fitted).calibrate(cal), unlabelled


def recalibrate(model: ConformalNodeEstimator, data: Data) -> np.ndarray:
    """Calibrate on the graph as it now stands, and return its unlabelled nodes.

    Every label that `fit` did not use counts: the graph's own, and the model's where the graph has none. If only
    new nodes are to be predicted and enough new ones are labelled, those alone count, since only they are
    exchangeable with them.
    """
    node_at = np.argsort(aligned(data, model.state_.data)[1])
    y = np.full(data.num_nodes, float(model.target.unknown))
    if hasattr(model, "calibration_"):
        y[node_at[model.calibration_[0]]] = model.calibration_[1]
    if data.y is not None:
        y = np.where(is_labelled(data.y), label_vector(data.y), y)
    labelled = model.target.is_known(y)
    used = np.isin(np.arange(len(y)), node_at[model.used_])
    new = np.isin(np.arange(len(y)), node_at[model.n_nodes_in_ :])
    unlabelled = _unlabelled(labelled | used)
    only_new = new[unlabelled].all() and (labelled & new).sum() >= 2 * nodes_needed(model.alpha)
    cal = np.flatnonzero(labelled & (new if only_new else ~used))
    model.calibrate(cal, y[cal], data=data)
    return unlabelled
