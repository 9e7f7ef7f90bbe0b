"""Calibration labels that also correct the forecasts of nearby nodes, by exact full conformal prediction."""

from .calibration import FullCalibration
from .clustering import closeness
from .passing import Passing, Propagation
from .tuning import learnt_from_labels, learnt_from_model

__all__ = ["FullCalibration", "Passing", "Propagation", "closeness", "learnt_from_labels", "learnt_from_model"]
