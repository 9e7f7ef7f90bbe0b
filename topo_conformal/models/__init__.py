"""Things that are fitted to a `Problem`, and then give a `Predictive` for every node of a graph."""

from .cfgnn import CFGNN
from .network import Network
from .problem import Model, NetworkSettings, Problem
from .stack import Stack

__all__ = ["CFGNN", "Model", "Network", "NetworkSettings", "Problem", "Stack"]
