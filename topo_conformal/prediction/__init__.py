"""From a partly labelled graph to a table of predictions, with the splitting done for the user."""

from .table import Prediction, predict, prediction

__all__ = ["Prediction", "predict", "prediction"]
