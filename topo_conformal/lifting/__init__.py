"""Liftings: from a graph to a hypergraph."""

from .base import Lifting
from .baselines import KHopLifting, KNNLifting
from .multiscale import MultiscaleKernelLifting
from .pipelines import register
from .registry import LIFTINGS, build, describe
from .summary import LiftingSummary, summarise
from .toponetx import graph_to_kernel_hypergraph, graph_to_multiscale_hypergraph
from .transform import HypergraphKernelLifting
from .ways import ApproximationWarning

__all__ = [
    "LIFTINGS",
    "ApproximationWarning",
    "HypergraphKernelLifting",
    "KHopLifting",
    "KNNLifting",
    "Lifting",
    "LiftingSummary",
    "MultiscaleKernelLifting",
    "build",
    "describe",
    "graph_to_kernel_hypergraph",
    "graph_to_multiscale_hypergraph",
    "register",
    "summarise",
]
