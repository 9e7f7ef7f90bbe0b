"""Checking a calibrated model against the nodes that it is to predict, and weighting it if they differ."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..automatic import is_auto
from ..estimators import ConformalNodeEstimator
from ..evaluation import differences
from ..layer.conditions import listed
from .history import History
from .ratio import estimated_weights

CHECK_LEVEL = 0.005  # of the check before fitting and of the one after it, so 1% of false alarms in all
_MOST_FINDINGS = 5


def findings(found: pd.DataFrame) -> list[str]:
    """Return a line for each of the clearest differences in a check's table."""
    return [
        f"{trait}: mean {labelled:.3g} labelled, {unlabelled:.3g} unlabelled (p = {p_value:.1g})"
        for trait, labelled, unlabelled, p_value in found.head(_MOST_FINDINGS).itertuples(index=False)
    ]


def _weigh(model: ConformalNodeEstimator, unlabelled: np.ndarray) -> None:
    position = model.state_.position
    rows, labels = model.calibration_
    weights = estimated_weights(model, position[unlabelled])
    conditions = listed(model.conditions)
    if conditions and all(is_auto(condition) for condition in conditions):
        model.set_params(conditions="auto")  # which gives way to weights, unlike a list
    model.set_params(weights=weights[position])
    model.calibrate(np.argsort(position)[rows], labels)


def checked(model: ConformalNodeEstimator, unlabelled: np.ndarray, history: History, repair: bool) -> History:
    """Compare the calibration nodes with the `unlabelled` ones, weight them if they differ, and return what is known.

    Once nodes were reviewed, the rest are known to differ, and no repair is begun: the reviews may have followed the
    labels themselves, which no weight can undo. An earlier repair goes on, with weights for the nodes that are left.
    """
    if not history.findings and not len(history.reviewed):
        history = replace(history, findings=findings(differences(model, unlabelled, CHECK_LEVEL)))
    weighted = bool(history.findings) and repair and model.weights is None
    if weighted:
        _weigh(model, unlabelled)
    return replace(history, weighted=weighted)
