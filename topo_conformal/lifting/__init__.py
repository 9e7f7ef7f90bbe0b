"""Kernel lifting: from a graph to a hypergraph."""

from .base import Lifting
from .multiscale import MultiscaleKernelLifting
from .pipelines import register
from .summary import LiftingSummary, summarise
from .toponetx import graph_to_kernel_hypergraph, graph_to_multiscale_hypergraph
from .transform import HypergraphKernelLifting

__all__ = [
    "HypergraphKernelLifting",
    "Lifting",
    "LiftingSummary",
    "MultiscaleKernelLifting",
    "graph_to_kernel_hypergraph",
    "graph_to_multiscale_hypergraph",
    "register",
    "summarise",
]
