"""Our hypergraphs as TopoNetX's."""

from typing import TYPE_CHECKING

import torch
from torch_geometric.data import Data

from .attributes import node_axes
from .graph import incidence
from .hosts import as_data
from .hosts.toponetx import colored_hypergraph

if TYPE_CHECKING:
    import toponetx as tnx


def to_toponetx(data: Data) -> "tnx.ColoredHyperGraph":
    """Convert a hypergraph to TopoNetX, with its hyperedges at rank 1 and its node attributes."""
    data = as_data(data)
    ids = data.node_ids if "node_ids" in data else range(data.num_nodes)
    columns = {
        key: value.tolist() if isinstance(value, torch.Tensor) and value.dim() == 1 else value
        for key, value in data
        if key not in ("node_ids", "x_0") and not key.startswith("incidence") and node_axes(data, key) == (0,)
    }
    attributes = [{key: column[node] for key, column in columns.items()} for node in range(len(ids))]
    return colored_hypergraph(incidence(data), ids, attributes)
