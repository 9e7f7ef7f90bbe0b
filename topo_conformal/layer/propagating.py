"""What the layer's `propagate` means on a graph."""

import numpy as np
from torch_geometric.data import Data

from ..data.graph import has_links
from ..data.masks import only_split
from ..data.nodes import is_labelled, known_labels, nodes_in
from ..predictive import Predictive
from ..propagation import Propagation, learnt_from_labels
from ..targets import target_for
from .scores import Nonconformity, reads_one_node
from .weights import Weighting


def obstacle_to_propagation(data: Data, score: Nonconformity, weights: Weighting | None) -> str | None:
    """Return what keeps labels from being propagated, in words that follow "cannot be propagated"."""
    if not has_links(data):
        return "on data without edges or hyperedges"
    if not reads_one_node(score):
        return f"under the score {score!r}, which may read other nodes' forecasts"
    return None if weights is None else "with weights, which are for labels that are not a random sample"


def check_propagation(propagate: object, data: Data, score: Nonconformity, weights: Weighting | None) -> None:
    if not isinstance(propagate, bool | np.bool_ | Propagation):
        raise TypeError(f"propagate must be True, False or a tc.Propagation, got {propagate!r}.")
    if propagate and (obstacle := obstacle_to_propagation(data, score, weights)):
        raise ValueError(f"Labels cannot be propagated {obstacle}. Change that, or pass propagate=False.")


def propagation_for(propagate: bool | Propagation, data: Data, forecast: Predictive) -> Propagation | None:
    """Return how labels are passed on. `data` has only the labels that the model was fitted on."""
    if isinstance(propagate, Propagation):
        return propagate
    if not propagate:
        return None
    val = np.zeros(0, np.int64)
    if "val_mask" in data and data.y is not None:
        val = nodes_in(data, only_split(data, "val_mask"))
        val = val[is_labelled(data.y)[val]]
    if not len(val):
        raise ValueError(
            "propagate=True learns from the labelled nodes of data.val_mask, and there are none, or unseen=True "
            "hides them. Mark nodes that neither trained the model nor calibrate it, or pass a tc.Propagation."
        )
    return learnt_from_labels(data, forecast, val, known_labels(data, val, target_for(forecast)))
