"""TopoBench's own forms: the items of its data sets, and its native hypergraphs."""

from typing import TypeGuard

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..attributes import Fields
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
