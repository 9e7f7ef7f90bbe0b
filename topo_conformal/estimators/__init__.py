"""The whole way, from a graph to guaranteed predictions, as scikit-learn style estimators."""

from ..models import CFGNN
from ..targets import Target
from .base import ConformalNodeEstimator
from .classifier import ConformalNodeClassifier
from .loading import load
from .regressor import ConformalNodeRegressor

ESTIMATORS: tuple[type[ConformalNodeEstimator], ...] = (ConformalNodeClassifier, ConformalNodeRegressor)

__all__ = ["CFGNN", "ConformalNodeClassifier", "ConformalNodeRegressor", "estimator_for", "load"]


def estimator_for(target: Target) -> type[ConformalNodeEstimator]:
    """Return the estimator for this kind of label."""
    return next(kind for kind in ESTIMATORS if kind.target.name == target.name)
