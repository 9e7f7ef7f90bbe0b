"""Which of a graph's attributes belong to its nodes, and what becomes of them when nodes are picked."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from .masks import FITTED_MASKS, stored_mask

# A graph's attributes by name. PyG lets them hold anything.
Fields: TypeAlias = dict[str, Any]
Indexable: TypeAlias = Tensor | np.ndarray | sp.sparray | sp.spmatrix | list | tuple

# What a multiscale lifting adds to the incidence. The first two are [nodes, hyperedges], as that is.
MEMBERSHIP_KEYS = ("membership_weights", "hyperedge_centres")
SCALE_KEYS = (*MEMBERSHIP_KEYS, "hyperedge_scale", "scale_names")
EDGE_SCALE = "edges"  # the name of the scale that holds the graph's own edges

_OF_THE_GRAPH = ("class_names", "feature_names", "scale_names", "edge_index", "hyperedge_index", "ptr", "shape")
_OF_EDGES = re.compile(r"(^|_)edges?(_|$)")
# TopoModelX and TopoBench end a name with the rank of the cells that it describes.
_OF_CELLS = re.compile(r"(^|_)hyperedges?(_|$)|^(x|batch)_[1-9]$|(laplacian|adjacency|incidence)[_-][1-9]")
_NODES_BY_CELLS = ("incidence_hyperedges", "incidence", "incidence_1", *MEMBERSHIP_KEYS)
_CELLS_BY_NODES = ("incidence_0", "incidence_1_t")


def _shape(value: object) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list | tuple) else tuple(getattr(value, "shape", ()))


def _hyperedge_count(data: Data) -> int | None:
    if "hyperedge_index" in data and data.hyperedge_index.numel():
        return int(data.hyperedge_index[1].max()) + 1
    return _shape(data.incidence_hyperedges)[1] if "incidence_hyperedges" in data else None


def node_axes(data: Data, key: str) -> tuple[int, ...]:
    """Return the axes of an attribute that run over the nodes.

    The size decides. Only where there are as many edges or cells as nodes does the name decide too.
    """
    shape = _shape(data[key])
    n = data.num_nodes
    if key in _CELLS_BY_NODES:
        return (1,) if shape[1:] == (n,) else ()
    if key in _OF_THE_GRAPH or shape[:1] != (n,):
        return ()
    if key in _NODES_BY_CELLS:
        return (0,)
    if _OF_EDGES.search(key) and (_hyperedge_count(data) if data.edge_index is None else data.num_edges) == n:
        return ()
    if _OF_CELLS.search(key) and ("hyperedge" not in key or _hyperedge_count(data) == n):
        return ()
    return (0, 1) if shape[1:2] == (n,) and key not in ("x", "x_0") else (0,)


def taken(value: Indexable, axes: tuple[int, ...], nodes: Tensor) -> Indexable:
    """Return the entries of `nodes` along each of `axes`, in the type and layout of `value`."""
    if isinstance(value, list | tuple):
        return [value[node] for node in nodes.tolist()]
    for axis in axes:
        if not isinstance(value, Tensor):
            rows = nodes.numpy(force=True)
            value = sp.csr_array(value) if sp.issparse(value) else np.asarray(value)
            value = value[:, rows] if axis else value[rows]
        elif value.layout == torch.strided:
            value = value.index_select(axis, nodes.to(value.device))
        else:
            coo = value.to_sparse_coo().index_select(axis, nodes.to(value.device)).coalesce()
            value = coo if value.is_sparse else coo.to_sparse(layout=value.layout)
    return value


def _holds_matrices(value: object) -> bool:
    """Tell whether an attribute hides matrices in a form that has no rows to pick."""
    if isinstance(value, Mapping):
        return any(isinstance(item, Tensor) and item.dim() > 1 for item in value.values())
    return hasattr(value, "sparse_sizes")  # the SparseTensor of torch_sparse


def _lists_nodes(key: str, value: object) -> bool:
    """Tell whether the columns of an attribute are further edges or faces, as PyG's batches assume by its name."""
    named = key == "face" or ("index" in key and "hyperedge" not in key and key != "edge_index")
    return named and isinstance(value, Tensor) and value.dim() == 2 and value.dtype == torch.int64 and len(value) <= 3


def of_nodes(data: Data, nodes: Tensor) -> Fields:
    """Return the attributes of the graph on `nodes`, which are numbered from 0 in the order given.

    Edges need both of their ends. Hyperedges and cells keep their numbers, with the members that are left.
    """
    number = torch.full((data.num_nodes,), -1)
    number[nodes.cpu()] = torch.arange(len(nodes))
    fields: Fields = {**data.to_dict(), "num_nodes": len(nodes)}
    if data.edge_index is not None:
        ends = number.to(data.edge_index.device)[data.edge_index]
        edges = (ends >= 0).all(dim=0).nonzero().ravel()
        fields["edge_index"] = ends[:, edges]
    if "hyperedge_index" in data:
        members, hyperedges = data.hyperedge_index
        pairs = torch.stack([number.to(members.device)[members], hyperedges])
        fields["hyperedge_index"] = pairs[:, pairs[0] >= 0]
    for key, value in data:
        if _holds_matrices(value):
            raise ValueError(
                f"The nodes cannot be picked or reordered, because data.{key} is a {type(value).__name__} whose "
                "rows would stay as they are. Build the data with its nodes in the order that you need."
            )
        if key in (*FITTED_MASKS, "test_mask"):
            fields[key] = torch.from_numpy(stored_mask(data, key)).squeeze(1)[nodes.cpu()].to(nodes.device)
        elif _lists_nodes(key, value):
            renumbered = number.to(value.device)[value]
            fields[key] = renumbered[:, (renumbered >= 0).all(dim=0)]
        elif axes := node_axes(data, key):
            fields[key] = taken(value, axes, nodes)
        elif data.edge_index is not None and _is_of_edges(data, key):
            fields[key] = taken(value, (0,), edges)
    return fields


def _is_of_edges(data: Data, key: str) -> bool:
    return _shape(data[key])[:1] == (data.num_edges,) and key not in _OF_THE_GRAPH and not _OF_CELLS.search(key)
