"""The kinds of label. A `Target` says what a label is, and owns all that follows from that."""

import numpy as np

from ..predictive import Predictive
from .base import Labels, Target, label_vector
from .classification import Classification
from .regression import Regression

TARGETS: tuple[Target, ...] = (Classification(), Regression())

__all__ = ["TARGETS", "Classification", "Labels", "Regression", "Target", "label_vector", "target_for", "target_of"]


def target_of(labels: Labels) -> Target:
    """Return the kind of these labels: integers are classes, and floats are values."""
    vector: np.ndarray = label_vector(labels)
    return next(target for target in TARGETS if target.fits(vector))


def target_for(predictive: Predictive) -> Target:
    """Return the kind of label that a predictive speaks of."""
    return next(target for target in TARGETS if isinstance(predictive, target.predictive))
