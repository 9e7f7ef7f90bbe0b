"""TopoBench's own forms: the items of its data sets, its batches, and its native hypergraphs."""

from typing import TypeGuard

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..attributes import MEMBERSHIP_KEYS, Fields
from ..cache import remembered
from ..matrices import membership_tensor
from .pyg import moved_pairs

Item = tuple[list[object], list[str]]


def is_item(value: object) -> TypeGuard[Item]:
    """Tell whether this is what a `DataloadDataset` holds: a graph's values, and their keys."""
    if not (isinstance(value, tuple) and len(value) == 2 and all(isinstance(part, list) for part in value)):
        return False
    return len(value[0]) == len(value[1]) and all(isinstance(key, str) for key in value[1])


def from_item(item: Item) -> Data:
    values, keys = item
    return Data().update(dict(zip(keys, values, strict=True)))


def _lists_memberships(edge_index: Tensor, incidence: Tensor) -> bool:
    if incidence.shape[0] == incidence.shape[1]:  # a graph whose hyperedges are its neighbourhoods looks the same
        return False
    if incidence.is_sparse and incidence._nnz() != edge_index.shape[1]:
        return False
    return torch.equal(edge_index.cpu().long().unique(dim=1), membership_tensor(incidence).indices())


def native_hypergraph(data: Data, fields: Fields) -> Fields:
    """Read a native hypergraph, whose `edge_index` repeats the incidence as (node, hyperedge) pairs.

    TopoBench's loaders mark these with `n_x`. In a lifted graph, `edge_index` still holds the edges.
    """
    edge_index = fields.get("edge_index")
    incidence = fields.get("incidence_hyperedges")
    if edge_index is None or not isinstance(incidence, Tensor):
        return {}
    if "n_x" in fields or remembered(
        [incidence, edge_index], "pairs", lambda: _lists_memberships(edge_index, incidence)
    ):
        return moved_pairs(fields)
    return {}


def _on_the_diagonal(incidence: Tensor, stacked: list[Tensor]) -> Fields:
    """Shift each node's entries to its graph's columns. The weights show how far: they have the incidence's pattern."""
    nodes, columns = incidence.coalesce().indices()
    weighted_nodes, own_columns = stacked[0].coalesce().indices()
    if not torch.equal(nodes, weighted_nodes):
        return {}  # they describe other hyperedges, which their readers report
    shift = nodes.new_zeros(len(incidence))
    shift[nodes] = columns - own_columns
    joined = {}
    for key, matrix in zip(MEMBERSHIP_KEYS, stacked, strict=False):
        matrix = matrix.coalesce()
        rows, places = matrix.indices()
        index = torch.stack([rows, places + shift[rows]])
        joined[key] = torch.sparse_coo_tensor(index, matrix.values(), incidence.shape, check_invariants=True).coalesce()
    return joined


def stacked_memberships(data: Data, fields: Fields) -> Fields:
    """Read a batch in which the weights and centres of all graphs start at column 0.

    TopoBench's loader joins a sparse matrix block-diagonally only if its name is that of an incidence or a Laplacian.
    """
    if not all(key in fields for key in ("ptr", "incidence_hyperedges", "membership_weights")):
        return {}
    incidence = fields["incidence_hyperedges"]
    stacked = [fields[key] for key in MEMBERSHIP_KEYS if key in fields]
    if stacked[0].shape == incidence.shape or not all(matrix.is_sparse for matrix in (incidence, *stacked)):
        return {}
    return remembered([incidence, *stacked], "diagonal", lambda: _on_the_diagonal(incidence, stacked))
