"""What a lifting is shown of a graph, and in which form: as a PyG `Data` or as a NetworkX graph."""

import copy
import inspect
import re
from functools import partial
from typing import TYPE_CHECKING

import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from ..checks import as_array
from ..data import HypergraphData, adjacency, is_native_hypergraph
from ..data.attributes import SCALE_KEYS, node_axes
from ..data.cache import HYPEREDGE_KEYS
from ..randomness import seeded_torch
from .base import Lifting
from .registry import LIFTING_CLASSES, AnyLifting, describe

if TYPE_CHECKING:
    import networkx as nx

# Any other attribute could be a copy of the labels, as "club" is in NetworkX's karate club.
SHOWN = ("x", "pos", "edge_index", "edge_weight", "edge_attr", "y", "train_mask", "val_mask")
NUMBERS = "n_id"  # each node's number, which shows afterwards whether the nodes were reordered

_NETWORKX_TYPE = re.compile(r"\b(nx|networkx)\.")


def shown_to(lifting: AnyLifting, data: Data) -> Data:
    """Return the attributes that the lifting may read. `data.y` must hold no label that is hidden from it."""
    wanted = getattr(lifting, "reads", ())
    wanted = [wanted] if isinstance(wanted, str) else list(wanted)
    if lacking := [key for key in wanted if key not in data]:
        raise ValueError(f"The lifting {describe(lifting)} reads {lacking[0]!r}, which the data lacks.")
    is_native = is_native_hypergraph(data)
    keys = [*SHOWN, *wanted, *HYPEREDGE_KEYS, *SCALE_KEYS] if is_native else [*SHOWN, *wanted]
    shown = HypergraphData() if is_native else Data()
    shown.update({key: data[key] for key in keys if key in data})
    shown.num_nodes = data.num_nodes
    shown[NUMBERS] = torch.arange(data.num_nodes, device=getattr(data.edge_index, "device", None))
    return shown


def _as_networkx(shown: Data) -> "nx.Graph":
    """Return the undirected graph on the nodes 0 to n - 1, with their attributes, and the edges' as `weight`."""
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(range(shown.num_nodes))
    for key, value in shown:
        if node_axes(shown, key)[:1] == (0,):
            rows = as_array(value.to_dense(), None).copy() if isinstance(value, torch.Tensor) else copy.deepcopy(value)
            nx.set_node_attributes(graph, dict(enumerate(rows)), key)
    once = sp.triu(adjacency(shown), format="coo")
    graph.add_weighted_edges_from(zip(once.row.tolist(), once.col.tolist(), once.data.tolist(), strict=True))
    return graph


def _takes_networkx(lifting: AnyLifting) -> bool:
    """Tell whether it comes from TopoNetX or NetworkX, or its first parameter is annotated as a NetworkX graph."""
    if isinstance(lifting, partial):
        return _takes_networkx(lifting.func)
    if str(getattr(lifting, "__module__", "")).partition(".")[0] in ("toponetx", "networkx"):
        return True
    try:
        first, *_ = inspect.signature(lifting).parameters.values()
    except ValueError:  # it has no parameter, or is compiled
        return False
    return bool(_NETWORKX_TYPE.search(str(first.annotation)))


def _on_either_form(lifting: AnyLifting, shown: Data) -> object:
    """A lambda does not say which form it takes, so one that fails on a `Data` gets the NetworkX graph."""
    try:
        return lifting(copy.deepcopy(shown))
    except Exception as first:
        try:
            return lifting(_as_networkx(shown))
        except Exception as second:
            first.add_note(f"Given a NetworkX graph in place of a PyG Data, it raised {second!r}.")
        raise


def call(lifting: AnyLifting, shown: Data, seed: int) -> object:
    """Return the lifting's result. Code that is not ours gets a copy, and torch's random numbers are seeded for it."""
    if type(lifting) in LIFTING_CLASSES and isinstance(lifting, Lifting):
        return lifting.lift_topology(shown)
    with seeded_torch(seed, "lifting"):
        if isinstance(lifting, Lifting):
            return lifting.lift_topology(copy.deepcopy(shown))
        if isinstance(lifting, BaseTransform):
            return lifting(copy.deepcopy(shown))
        if _takes_networkx(lifting):
            return lifting(_as_networkx(shown))
        return _on_either_form(lifting, shown)
