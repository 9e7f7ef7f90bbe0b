"""Conformal prediction on arrays: scores and thresholds that know no graph."""

from .calibrator import Calibrator
from .class_scores import aps, lac, log_odds, odds, raps, saps
from .conditional import ConditionalCalibration, conditional_thresholds
from .split import CalibrationWarning, nodes_needed, p_values, split_threshold
from .weighted import weighted_thresholds

__all__ = [
    "CalibrationWarning",
    "Calibrator",
    "ConditionalCalibration",
    "aps",
    "conditional_thresholds",
    "lac",
    "log_odds",
    "nodes_needed",
    "odds",
    "p_values",
    "raps",
    "saps",
    "split_threshold",
    "weighted_thresholds",
]
