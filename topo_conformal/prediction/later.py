"""What a fitted model does with the labels that came after it."""

from dataclasses import replace

import numpy as np
from torch_geometric.data import Data

from ..conformal import nodes_needed
from ..data import is_labelled
from ..data.growth import aligned
from ..data.nodes import node_labels, with_labels
from ..estimators import ConformalNodeEstimator
from .history import History
from .sample import check_sample
from .splitting import unlabelled_nodes


def _labels(model: ConformalNodeEstimator, graph: Data) -> np.ndarray:
    """Return the graph's own labels, and the model's where the graph has none."""
    y = np.full(graph.num_nodes, float(model.target.unknown))
    y[model.preparation_.nodes] = model.preparation_.labels
    if hasattr(model, "calibration_"):
        y[model.calibration_[0]] = model.calibration_[1]
    if graph.y is None:
        return y
    return np.where(is_labelled(graph.y), node_labels(graph), y)


def _refit(model: ConformalNodeEstimator, graph: Data, y: np.ndarray, train: np.ndarray) -> None:
    if getattr(model.backbone, "trained", False) is True:
        raise ValueError(
            "The backbone came trained, so --refit cannot train it. Train it on the later labels yourself."
        )
    positions = model.array_positions_
    model.fit(with_labels(graph, train, model.target.checked(y[train], train)), train)
    model.array_positions_ = positions  # the graph is in the model's order, so arrays belong where they did


def recalibrate(
    model: ConformalNodeEstimator, data: Data, random_labels: np.ndarray | bool, refit: bool
) -> tuple[np.ndarray, History]:
    """Calibrate on the graph as it now stands. Return its unlabelled nodes, and what is known of the labels.

    The model's calibration nodes count, and so do the labels of nodes that it has not seen before. If only new nodes
    are to be predicted and enough new ones are labelled, those alone count, since only they are exchangeable with
    them. Later labels of old nodes count only if they are declared random.

    Args:
        model: The model, which is changed.
        data: Its graph, which may have grown.
        random_labels: The nodes of a random sample, which calibrates alone. `True` declares all later labels random:
            they join calibration nodes that are random too, and replace any others.
        refit: Train again, on every label that does not calibrate.
    """
    graph, position = aligned(data, model.state_.data)
    history, y = History.of(model), _labels(model, graph)
    rows = np.arange(graph.num_nodes)  # all masks here are in the model's order
    known, used = model.target.is_known(y), np.isin(rows, model.used_)
    cal = np.isin(rows, model.calibration_[0] if hasattr(model, "calibration_") else [])
    reviewed = np.isin(rows, history.reviewed) & ~cal
    retired = np.isin(rows, history.retired)
    earlier = used | cal | reviewed | retired
    later, labelled = known & ~earlier, known | earlier
    unlabelled = unlabelled_nodes(labelled[position])

    if isinstance(random_labels, np.ndarray):
        # A sample that has calibrated before says nothing of the nodes that are left after still later labels.
        sample = np.isin(rows, position[random_labels]) & ~cal & ~retired
        alone = bool(sample.any())
    else:
        sample = later & random_labels
        alone = bool(sample.any() and (history.findings or reviewed.any()))

    if (sample & used).any():
        raise ValueError(
            f"The model was trained on {(sample & used).sum()} nodes of the random sample, so it cannot calibrate. "
            "Use the model from before they were labelled, or draw a new sample with --sample."
        )
    if alone:
        check_sample(graph, np.flatnonzero(sample), known, model.alpha)
        cal, reviewed, history = sample, np.zeros_like(reviewed), History(sampled=True)
    else:
        unseen = rows >= model.state_.data.num_nodes
        cal |= sample | (later & unseen)
        reviewed |= later & ~cal
        new = rows >= model.n_nodes_in_
        if new[~labelled].all() and (cal & new).sum() >= 2 * nodes_needed(model.alpha):
            cal &= new
            reviewed &= new
            history = replace(history, blocks=False)
    if not cal.any():
        raise ValueError(
            "The model has no calibration nodes. If the labels that it was not fitted on are a random sample, say so "
            "with --random-labels."
        )

    if refit:
        _refit(model, graph, y, np.flatnonzero(known & ~cal))
    nodes = np.flatnonzero(cal[position])
    model.calibrate(nodes, y[position[nodes]], data=data)
    retired = labelled & ~(used | cal | reviewed)
    return unlabelled, replace(history, reviewed=np.flatnonzero(reviewed), retired=np.flatnonzero(retired))
