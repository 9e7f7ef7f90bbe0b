"""Backbones by name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import torch
from torch_geometric.data import Data

from ..checks import check_choice, check_count
from ..randomness import seeded_torch
from ..targets import Regression, Target
from . import graph, hypergraph, topomodelx
from .backbone import Backbone, Layered, LayerKind
from .kernelnet import kernelnet
from .scale_means import scales_of

Options: TypeAlias = dict[str, object]


# Dropout shifts the scale of the hidden units, which a value feels and a softmax hardly does.
_LITTLE_DROPOUT: Options = {"dropout": 0.1}


@dataclass(frozen=True)
class Entry:
    """One backbone: its maker, what it reads besides features, its defaults, and those that differ for values."""

    make: Callable[..., Backbone]
    needs: str | None
    options: Options = field(default_factory=lambda: {"layers": 2, "dropout": 0.5})
    for_values: Options = field(default_factory=_LITTLE_DROPOUT.copy)


def _layered(layer: LayerKind, layers: int = 2) -> Entry:
    # Without a last activation, a value would be linear in what the neighbours say.
    for_values: Options = {"dropout": 0.3, "last_activation": True}
    return Entry(partial(Layered, layer), layer.needs, {"layers": layers, "dropout": 0.5}, for_values)


_ENTRIES = {
    "gcn": _layered(graph.GCNLayer),
    "gat": _layered(graph.GATLayer),
    "graphsage": _layered(graph.SAGELayer),
    "sgc": Entry(graph.SGC, "graph"),
    "mlp": _layered(graph.DenseLayer),
    "kernelnet": Entry(
        kernelnet,
        "hypergraph",
        {"layers": 2, "dropout": 0.5, "scales": 3, "known_values": False},
        {"dropout": 0.3, "known_values": True},
    ),
    "hgnn": _layered(hypergraph.HGNNLayer),
    "unigcn": _layered(hypergraph.UniGCNLayer),
    "unigcnii": Entry(hypergraph.UniGCNII, "hypergraph"),
    "unisage": _layered(hypergraph.UniSAGELayer),
    "unigin": _layered(hypergraph.UniGINLayer),
    "unigat": _layered(hypergraph.UniGATLayer),
    "hnhn": _layered(hypergraph.HNHNLayer),
    # One AllSet layer already holds two blocks of several linear maps each.
    "allset": _layered(hypergraph.AllSetLayer, layers=1),
    "allset_transformer": _layered(hypergraph.AllSetTransformerLayer, layers=1),
    "edhnn": Entry(hypergraph.EDHNN, "hypergraph"),
    # TopoModelX's models have no common keyword for dropout.
    **{
        f"topomodelx:{name}": Entry(partial(topomodelx.TopoModelX, name), "hypergraph", {"layers": 2}, for_values={})
        for name in topomodelx.CLASSES
    },
}
BACKBONES = tuple(_ENTRIES)
_OF_SOME = ("residual", "norm", "last_activation", "known_values")


def _entry(name: str) -> Entry:
    return _ENTRIES[check_choice("backbone", name, BACKBONES)]


def structure_needed(name: str) -> str | None:
    """Return what the backbone reads besides features: `"graph"`, `"hypergraph"` or `None`."""
    return _entry(name).needs


def defaults_for(name: str, target: Target, data: Data) -> Options:
    """Return the options for `build` that suit this backbone on this problem."""
    entry = _entry(name)
    options = dict(entry.for_values) if isinstance(target, Regression) else {}
    if "scales" in entry.options:
        options["scales"] = len(scales_of(data))
    return options


def without_foreign(name: str, options: Mapping[str, object]) -> Options:
    """Return `options` without those that only other backbones take. A misspelt one stays, and is refused later."""
    own = inspect.signature(_entry(name).make).parameters
    return {key: value for key, value in options.items() if key in own or key not in _OF_SOME}


def build(
    name: str,
    in_channels: int,
    hidden_channels: int,
    out_channels: int,
    *,
    device: torch.device | str = "cpu",
    random_state: int = 0,
    **options: object,
) -> Backbone:
    """Build a backbone by name; `net(data)` gives [nodes, out_channels].

    Args:
        name: One of `tc.nn.BACKBONES`.
        in_channels: The number of features.
        hidden_channels: The width of each layer.
        out_channels: The number of outputs, such as classes.
        device: Where the network lives.
        random_state: The seed of its initial weights.
        **options: `layers` and `dropout`. Most backbones also take `residual`, `norm` and `last_activation`, and
            `"kernelnet"` takes `scales` and `known_values`. `"topomodelx:NAME"` takes `layers` and its own keywords.

    Example:
        >>> build("unigcn", 16, 64, 3).head
        Linear(in_features=64, out_features=3, bias=True)
    """
    entry = _entry(name)
    options = {**entry.options, **options}  # all go into the recipe, so a new default changes no saved network
    sizes = {"in_channels": in_channels, "hidden_channels": hidden_channels, "out_channels": out_channels}
    check_count("layers", options["layers"])
    with seeded_torch(random_state, "initial weights"):
        net = entry.make(*(check_count(*size) for size in sizes.items()), **options).to(device)
    net.recipe = {"name": name, **{key: int(size) for key, size in sizes.items()}, **options}
    return net
