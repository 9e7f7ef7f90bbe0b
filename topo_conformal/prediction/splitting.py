"""Which of the labelled nodes a new model learns from, and which calibrate it."""

import numpy as np
from torch_geometric.data import Data

from ..automatic import is_auto
from ..conformal import nodes_needed
from ..data import is_labelled, split_nodes
from ..data.graph import has_links
from ..data.nodes import node_labels
from ..estimators import ConformalNodeEstimator
from ..evaluation.shift import labelling_differences
from ..layer.propagating import obstacle_to_propagation
from .blocks import held_out_in_blocks
from .history import History
from .repair import CHECK_LEVEL, findings
from .sample import check_sample

_MOST_CALIBRATION_NODES = 10_000
_MANY = 50  # labels, times α


def unlabelled_nodes(labelled: np.ndarray) -> np.ndarray:
    if labelled.all():
        raise ValueError(
            "Every node has a label, so there is nothing to predict. Empty the target's cell for the nodes to predict, "
            "or measure the model with `topo-conformal evaluate`."
        )
    return np.flatnonzero(~labelled)


def _will_propagate(model: ConformalNodeEstimator, data: Data) -> bool:
    is_stack = is_auto(model.backbone) and (model.posterior is None or is_auto(model.posterior))
    is_wanted = is_stack if is_auto(model.propagate) else bool(model.propagate)
    return is_wanted and not obstacle_to_propagation(data, model.nonconformity, model.weights)


def _calibration_size(model: ConformalNodeEstimator, count: int, propagates: bool) -> int:
    """Return how many of `count` labels calibrate: a third, or half where they are many and will be propagated.

    Few labels seldom lie near the nodes to predict, so they do more for training.
    """
    share = 2 if propagates and count >= _MANY / model.alpha else 3
    return max(nodes_needed(model.alpha), min(count // share, _MOST_CALIBRATION_NODES))


def _held_out(
    model: ConformalNodeEstimator, data: Data, labelled: np.ndarray, repair: bool
) -> tuple[np.ndarray, History]:
    """Return the calibration nodes: at random or, if the labelled nodes differ from the others, in blocks."""
    count, least = int(labelled.sum()), nodes_needed(model.alpha)
    if count < least + 5:
        raise ValueError(
            f"There are {count} labelled nodes, and alpha={model.alpha:g} needs {least + 5}: {least} to calibrate and "
            "5 to fit. Label more nodes or raise --alpha."
        )
    found = findings(labelling_differences(data, labelled, CHECK_LEVEL, model.random_state))
    held = _calibration_size(model, count, not found and _will_propagate(model, data))
    # The user's own weights are a ratio for all the labelled nodes, and would be wrong for blocks of them.
    if found and repair and model.weights is None and has_links(data):
        return held_out_in_blocks(data, labelled, held, model.random_state), History(found, blocks=True)
    _, cal = split_nodes(data, (count - held, held), random_state=model.random_state)
    return cal.numpy(), History(found)


def fit_to_labelled(
    model: ConformalNodeEstimator, data: Data, sample: np.ndarray | None, repair: bool
) -> tuple[np.ndarray, History]:
    """Calibrate on a random `sample`, or else on some of the labelled nodes, and fit on the rest.

    Return the unlabelled nodes, and what is known of the labels.
    """
    labelled = is_labelled(node_labels(data))
    unlabelled = unlabelled_nodes(labelled)
    if sample is None:
        cal, history = _held_out(model, data, labelled, repair)
    else:
        check_sample(data, sample, labelled, model.alpha)
        cal, history = np.sort(sample), History(sampled=True)
    model.fit(data, np.setdiff1d(np.flatnonzero(labelled), cal)).calibrate(cal)
    return unlabelled, history
