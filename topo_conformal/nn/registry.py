"""Backbones by name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

import torch

from ..checks import check_choice, check_count
from ..randomness import seeded_torch
from ..targets import Regression, Target
from . import graph, hypergraph, topomodelx
from .backbone import Backbone, Layered

Options: TypeAlias = dict[str, float]


@dataclass(frozen=True)
class Tuning:
    """Options for `build` and for `train` that suit one kind of problem better than the general ones."""

    build: Options = field(default_factory=dict)
    train: Options = field(default_factory=dict)


# Dropout shifts the scale of the hidden units, which a value feels and a softmax hardly does.
_LITTLE_DROPOUT = Tuning({"dropout": 0.1})
# A GCN learns the classes of a bag of words by heart, and gives smaller sets when it is held back.
_HELD_BACK = Tuning({"dropout": 0.8}, {"weight_decay": 2e-3})


@dataclass(frozen=True)
class Entry:
    """One backbone: its maker, what it reads besides features, and its defaults."""

    make: Callable[..., Backbone]
    needs: str | None
    options: Options = field(default_factory=lambda: {"layers": 2, "dropout": 0.5})
    for_values: Tuning = _LITTLE_DROPOUT
    for_sparse_classes: Tuning = Tuning()


# One AllSet layer already holds two blocks of several linear maps each.
_ONE_LAYER: Options = {"layers": 1, "dropout": 0.5}

_ENTRIES = {
    "gcn": Entry(partial(Layered, graph.GCNLayer), "graph", for_sparse_classes=_HELD_BACK),
    "gat": Entry(partial(Layered, graph.GATLayer), "graph"),
    "graphsage": Entry(partial(Layered, graph.SAGELayer), "graph"),
    "sgc": Entry(graph.SGC, "graph"),
    "mlp": Entry(partial(Layered, graph.DenseLayer), None),
    "hgnn": Entry(partial(Layered, hypergraph.HGNNLayer), "hypergraph"),
    "unigcn": Entry(partial(Layered, hypergraph.UniGCNLayer), "hypergraph"),
    "unigcnii": Entry(hypergraph.UniGCNII, "hypergraph"),
    "unisage": Entry(partial(Layered, hypergraph.UniSAGELayer), "hypergraph"),
    "unigin": Entry(partial(Layered, hypergraph.UniGINLayer), "hypergraph"),
    "unigat": Entry(partial(Layered, hypergraph.UniGATLayer), "hypergraph"),
    "hnhn": Entry(partial(Layered, hypergraph.HNHNLayer), "hypergraph"),
    "allset": Entry(partial(Layered, hypergraph.AllSetLayer), "hypergraph", _ONE_LAYER),
    "allset_transformer": Entry(partial(Layered, hypergraph.AllSetTransformerLayer), "hypergraph", _ONE_LAYER),
    "edhnn": Entry(hypergraph.EDHNN, "hypergraph"),
    # TopoModelX's models have no common keyword for dropout.
    **{
        f"topomodelx:{name}": Entry(
            partial(topomodelx.TopoModelX, name), "hypergraph", {"layers": 2}, for_values=Tuning()
        )
        for name in topomodelx.CLASSES
    },
}
BACKBONES = tuple(_ENTRIES)


def _entry(name: str) -> Entry:
    return _ENTRIES[check_choice("backbone", name, BACKBONES)]


def structure_needed(name: str) -> str | None:
    """Return what the backbone reads besides features: `"graph"`, `"hypergraph"` or `None`."""
    return _entry(name).needs


def defaults_for(name: str, target: Target, sparse_features: bool) -> tuple[dict[str, float], dict[str, float]]:
    """Return the options for `build` and for `train` that suit this backbone on this kind of problem."""
    entry = _entry(name)
    if isinstance(target, Regression):
        tuning = entry.for_values
    elif sparse_features:
        tuning = entry.for_sparse_classes
    else:
        tuning = Tuning()
    return dict(tuning.build), dict(tuning.train)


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
        **options: `layers` and `dropout`; for `"topomodelx:NAME"`, `layers` and that class's own keywords.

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
