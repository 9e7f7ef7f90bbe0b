"""Conformal prediction for the nodes of graphs and hypergraphs."""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import __version__ as __version__

if TYPE_CHECKING:
    from . import bayes, conformal, data, datasets, evaluation, io, kernels, lifting, metrics, nn, plots
    from .conformal import Calibrator
    from .data import HypergraphData, split_nodes
    from .estimators import ConformalNodeClassifier, ConformalNodeRegressor, load
    from .evaluation import evaluate
    from .io import read_graph
    from .layer import ConformalLayer
    from .lifting import (
        HypergraphKernelLifting,
        MultiscaleKernelLifting,
        graph_to_kernel_hypergraph,
        graph_to_multiscale_hypergraph,
    )
    from .prediction import predict
    from .propagation import Propagation

__all__ = [
    "Calibrator",
    "ConformalLayer",
    "ConformalNodeClassifier",
    "ConformalNodeRegressor",
    "HypergraphData",
    "HypergraphKernelLifting",
    "MultiscaleKernelLifting",
    "Propagation",
    "bayes",
    "conformal",
    "data",
    "datasets",
    "evaluate",
    "evaluation",
    "graph_to_kernel_hypergraph",
    "graph_to_multiscale_hypergraph",
    "io",
    "kernels",
    "lifting",
    "load",
    "metrics",
    "nn",
    "plots",
    "predict",
    "read_graph",
    "split_nodes",
]

_HOMES = {
    "Calibrator": "conformal",
    "ConformalLayer": "layer",
    "ConformalNodeClassifier": "estimators",
    "ConformalNodeRegressor": "estimators",
    "HypergraphData": "data",
    "HypergraphKernelLifting": "lifting",
    "MultiscaleKernelLifting": "lifting",
    "Propagation": "propagation",
    "evaluate": "evaluation",
    "graph_to_kernel_hypergraph": "lifting",
    "graph_to_multiscale_hypergraph": "lifting",
    "load": "estimators",
    "predict": "prediction",
    "read_graph": "io",
    "split_nodes": "data",
}


def __getattr__(name: str) -> object:
    # Parts load on first use, so that `topo-conformal --help` does not wait for torch.
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
