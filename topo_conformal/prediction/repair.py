"""Checking a calibrated model against the nodes that it is to predict, and weighting it if they differ."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..automatic import is_auto
from ..estimators import ConformalNodeEstimator
from ..evaluation import differences
from ..layer.conditions import listed
from .history import History
from .ratio import estimated_weights, tamed_in_groups

CHECK_LEVEL = 0.005  # of the check before fitting and of the one after it, so 1% of false alarms in all
_MOST_FINDINGS = 5


def findings(found: pd.DataFrame) -> list[str]:
    """Return a line for each of the clearest differences in a check's table."""
    return [
        f"{trait}: mean {labelled:.3g} labelled, {unlabelled:.3g} unlabelled (p = {p_value:.1g})"
        for trait, labelled, unlabelled, p_value in found.head(_MOST_FINDINGS).itertuples(index=False)
    ]


def _has_auto(model: ConformalNodeEstimator) -> bool:
    return any(is_auto(condition) for condition in listed(model.conditions))


def _weigh(model: ConformalNodeEstimator, unlabelled: np.ndarray) -> None:
    position = model.state_.position
    rows, labels = model.calibration_
    weights = estimated_weights(model, position[unlabelled])
    # The automatic groups are sized for random labels: where hubs were labelled, those of low degree would be empty.
    # They are not removed by set_params, which would forget the nodes that a condition's array belongs to.
    model.conditions = [condition for condition in listed(model.conditions) if not is_auto(condition)]
    nodes = np.argsort(position)[rows]
    if model.conditions:
        weights = tamed_in_groups(weights, model.calibrate(nodes, labels))
    model.set_params(weights=weights[position]).calibrate(nodes, labels)


def remove_weights(model: ConformalNodeEstimator) -> None:
    """Undo an earlier run's weighting, which was for the nodes that were unlabelled then."""
    history = History.of(model)
    if history.weighted:
        model.set_params(weights=None)
    if history.without_auto and not _has_auto(model):
        named = listed(model.conditions)
        model.conditions = ["auto", *named] if named else "auto"


def checked(model: ConformalNodeEstimator, unlabelled: np.ndarray, history: History, repair: bool) -> History:
    """Compare the calibration nodes with the `unlabelled` ones, weight them if they differ, and return what is known.

    Once nodes were reviewed, the rest are known to differ, and no repair is begun: the reviews may have followed the
    labels themselves, which no weight can undo. An earlier repair goes on, with weights for the nodes that are left.
    """
    if not history.findings and not len(history.reviewed):
        history = replace(history, findings=findings(differences(model, unlabelled, CHECK_LEVEL)))
    weighted = bool(history.findings) and repair and model.weights is None
    if weighted and not is_auto(model.propagate) and model.propagate:
        raise ValueError(
            f"The labelled nodes differ from the others ({history.findings[0]}), and propagation needs random labels. "
            "Leave propagate out, so that the calibration nodes can be weighted."
        )
    without_auto = weighted and _has_auto(model)
    if weighted:
        _weigh(model, unlabelled)
    return replace(history, weighted=weighted, without_auto=without_auto)
