"""Backbones by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..checks import check_choice, check_count
from ..randomness import seeded_torch
from . import graph, hypergraph, topomodelx
from .backbone import Backbone, Layered

_GRAPH: dict[str, Callable[..., Backbone]] = {
    "gcn": partial(Layered, graph.GCNLayer),
    "gat": partial(Layered, graph.GATLayer),
    "graphsage": partial(Layered, graph.SAGELayer),
    "sgc": graph.SGC,
}
_HYPERGRAPH: dict[str, Callable[..., Backbone]] = {
    "hgnn": partial(Layered, hypergraph.HGNNLayer),
    "unigcn": partial(Layered, hypergraph.UniGCNLayer),
    "unigcnii": hypergraph.UniGCNII,
    "unisage": partial(Layered, hypergraph.UniSAGELayer),
    "unigin": partial(Layered, hypergraph.UniGINLayer),
    "unigat": partial(Layered, hypergraph.UniGATLayer),
    "hnhn": partial(Layered, hypergraph.HNHNLayer),
    # One AllSet layer already holds two blocks of several linear maps each.
    "allset": partial(Layered, hypergraph.AllSetLayer, layers=1),
    "allset_transformer": partial(Layered, hypergraph.AllSetTransformerLayer, layers=1),
    "edhnn": hypergraph.EDHNN,
    **{f"topomodelx:{name}": partial(topomodelx.TopoModelX, name) for name in topomodelx.CLASSES},
}
_MAKERS: dict[str, Callable[..., Backbone]] = {**_GRAPH, "mlp": partial(Layered, graph.DenseLayer), **_HYPERGRAPH}
BACKBONES = tuple(_MAKERS)


def structure_needed(name: str) -> str | None:
    """Return what the backbone reads besides features: `"graph"`, `"hypergraph"` or `None`."""
    check_choice("backbone", name, BACKBONES)
    return "graph" if name in _GRAPH else "hypergraph" if name in _HYPERGRAPH else None


def build(
    name: str,
    in_channels: int,
    hidden_channels: int,
    out_channels: int,
    *,
    device: torch.device | str = "cpu",
    random_state: int = 0,
    **options: Any,
) -> Backbone:
    """Build a backbone by name; `net(data)` gives [nodes, out_channels].

    Args:
        name: One of `tc.nn.BACKBONES`.
        in_channels: The number of features.
        hidden_channels: The width of each layer.
        out_channels: The number of outputs, such as classes.
        device: Where the network lives.
        random_state: The seed of its initial weights.
        **options: `layers` and `dropout`; for `"topomodelx:NAME"`, `layers` and that class's own keywords.

    Example:
        >>> build("unigcn", 16, 64, 3).head
        Linear(in_features=64, out_features=3, bias=True)
    """
    make = _MAKERS[check_choice("backbone", name, BACKBONES)]
    sizes = {"in_channels": in_channels, "hidden_channels": hidden_channels, "out_channels": out_channels}
    check_count("layers", options.get("layers", 1))
    with seeded_torch(random_state, "initial weights"):
        net = make(*(check_count(*size) for size in sizes.items()), **options).to(device)
    net.recipe = {"name": name, **{key: int(size) for key, size in sizes.items()}, **options}
    return net


def defaults_for(name: str, target: Any, sparse_features: bool) -> tuple[dict[str, float], dict[str, float]]:
    if target.name != "classification":
        return ({} if ":" in name else {"dropout": 0.1}), {}
    return ({"dropout": 0.8}, {"weight_decay": 2e-3}) if name == "gcn" and sparse_features else ({}, {})
