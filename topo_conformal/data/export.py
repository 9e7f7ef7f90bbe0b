"""Our hypergraphs as TopoNetX's."""

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from .attributes import MEMBERSHIP_KEYS, Fields, node_axes
from .graph import incidence
from .hosts import as_data
from .hosts.toponetx import colored_hypergraph
from .scales import centres, has_scales, hyperedge_scales, scale_names, weighted_incidence

if TYPE_CHECKING:
    import toponetx as tnx


def _columns(matrix: sp.csr_array, ids: Sequence[Hashable]) -> list[dict[Hashable, float]]:
    """Return each column's entries by the label of their node."""
    by_column = matrix.tocsc()
    labels = [ids[node] for node in by_column.indices]
    values = by_column.data.tolist()
    return [dict(zip(labels[a:b], values[a:b], strict=True)) for a, b in pairwise(by_column.indptr)]


def _cell_attributes(data: Data, ids: Sequence[Hashable]) -> list[Fields] | None:
    if "membership_weights" not in data:
        return None
    cells: list[Fields] = [{"membership_weights": weights} for weights in _columns(weighted_incidence(data), ids)]
    if has_scales(data):
        for cell, owners, scale in zip(cells, _columns(centres(data), ids), hyperedge_scales(data), strict=True):
            cell.update(rank=int(scale) + 1, centres=list(owners))
    return cells


def with_nodes(data: Data, ids: Sequence[Hashable], attributes: Sequence[Fields]) -> "tnx.ColoredHyperGraph":
    """Return the data's hyperedges in TopoNetX, on nodes with these labels and attributes."""
    hypergraph = colored_hypergraph(incidence(data), ids, attributes, _cell_attributes(data, ids))
    if has_scales(data):
        hypergraph.complex["scale_names"] = scale_names(data)
    return hypergraph


def to_toponetx(data: Data) -> "tnx.ColoredHyperGraph":
    """Convert a hypergraph to TopoNetX, with its node attributes and its hyperedges at rank 1.

    If it has scales, scale s is rank s + 1, and `hypergraph.complex["scale_names"]` names them. Each cell then has
    the attributes `membership_weights`, which maps its members to their weights, and `centres`.
    """
    data = as_data(data)
    ids = data.node_ids if "node_ids" in data else range(data.num_nodes)
    left_out = ("node_ids", "x_0", *MEMBERSHIP_KEYS)
    columns = {
        key: value.tolist() if isinstance(value, torch.Tensor) and value.dim() == 1 else value
        for key, value in data
        if key not in left_out and not key.startswith("incidence") and node_axes(data, key) == (0,)
    }
    attributes = [{key: column[node] for key, column in columns.items()} for node in range(len(ids))]
    return with_nodes(data, ids, attributes)
