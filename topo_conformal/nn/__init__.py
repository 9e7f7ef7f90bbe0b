"""Graph and hypergraph backbones, their heads, and training."""

from ..targets.heads import Classes, Head, Mean, MeanVariance, Quantiles
from .backbone import Backbone
from .registry import BACKBONES, build, structure_needed
from .training import train
from .wrapping import Wrapped, wrap

__all__ = [
    "BACKBONES",
    "Backbone",
    "Classes",
    "Head",
    "Mean",
    "MeanVariance",
    "Quantiles",
    "Wrapped",
    "build",
    "structure_needed",
    "train",
    "wrap",
]
