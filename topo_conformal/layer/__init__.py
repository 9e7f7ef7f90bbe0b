"""The conformal layer: conditions and scores made from a graph, and the sets that they give."""

from ..conformal.scores import VALUE_SCORES
from .conditions import CONDITIONS
from .conformal_layer import ConformalLayer
from .scores import CLASS_SCORES

__all__ = ["CLASS_SCORES", "CONDITIONS", "VALUE_SCORES", "ConformalLayer"]
