"""PyG's other forms of a graph: `HyperGraphData`, and a sparse `adj_t` in place of `edge_index`."""

import copy

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.hypergraph_data import HyperGraphData

from ..attributes import Fields
from ..cache import remembered
from ..matrices import as_scipy


def node_count(data: Data, fields: Fields) -> Fields:
    """Set `num_nodes` where PyG would guess it from the edges, and so miss the last nodes if they have none."""
    if "num_nodes" in fields or "x" in fields:
        return {}
    for key in ("x_0", "incidence_hyperedges", "incidence_1", "incidence", "pos", "batch", "node_ids"):
        if key in fields:
            return {"num_nodes": np.shape(fields[key])[0] if key != "node_ids" else len(fields[key])}
    if "adj_t" in fields or "adj" in fields:
        return {}
    named = [fields["hyperedge_index"][0]] if "hyperedge_index" in fields else []
    if "edge_index" in fields:
        named.append(fields["edge_index"][0] if isinstance(data, HyperGraphData) else fields["edge_index"])
    counts = [int(nodes.max()) + 1 for nodes in named if nodes.numel()]
    if "y" in fields:
        counts += np.shape(fields["y"])[:1]
    return {"num_nodes": max(counts)} if counts else {}


def moved_pairs(fields: Fields) -> Fields:
    """Move the (node, hyperedge) pairs out of `edge_index`, with a note for `as_given`."""
    return {"edge_index": None, "hyperedge_index": fields["edge_index"], "pairs_in_edge_index": True}


def hypergraph_pairs(data: Data, fields: Fields) -> Fields:
    """Read `HyperGraphData`, whose `edge_index` has nodes in row 0 and hyperedges in row 1."""
    if not isinstance(data, HyperGraphData) or "edge_index" not in fields:
        return {}
    return moved_pairs(fields) | {"hyperedge_attr": fields.get("hyperedge_attr", fields.get("edge_attr"))}


def as_given(data: Data) -> Data:
    """Return a shallow copy with `edge_index` as the host had it, which is how the host's modules read it."""
    given = copy.copy(data)
    if "pairs_in_edge_index" in data:
        given.edge_index = data.hyperedge_index
    return given


def _edges_of(matrix: Tensor, transposed: bool) -> Fields:
    if isinstance(matrix, Tensor) and matrix.dim() != 2:
        raise ValueError(
            f"The adjacency matrix must be [nodes, nodes], got {list(matrix.shape)}. Give the edges as edge_index."
        )
    coo = as_scipy(matrix).tocoo()
    ends = [coo.col, coo.row] if transposed else [coo.row, coo.col]
    weights = None if (coo.data == 1).all() else torch.from_numpy(coo.data)
    return {"edge_index": torch.from_numpy(np.array(ends, dtype=np.int64)), "edge_weight": weights}


def sparse_edges(data: Data, fields: Fields) -> Fields:
    """Read the edges from `adj_t`, as `ToSparseTensor` leaves them, or from `adj`."""
    key = "adj_t" if "adj_t" in fields else "adj"
    if "edge_index" in fields or key not in fields:
        return {}
    matrix = fields[key]
    return remembered([matrix], "edges", lambda: _edges_of(matrix, transposed=key == "adj_t"))
