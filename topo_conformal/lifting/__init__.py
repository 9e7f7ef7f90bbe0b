"""Kernel lifting: from a graph to a hypergraph."""

from .base import Lifting
from .multiscale import MultiscaleKernelLifting
from .pipelines import register
from .summary import LiftingSummary, summarise
from .transform import HypergraphKernelLifting, graph_to_kernel_hypergraph

__all__ = [
    "HypergraphKernelLifting",
    "Lifting",
    "LiftingSummary",
    "MultiscaleKernelLifting",
    "graph_to_kernel_hypergraph",
    "register",
    "summarise",
]
