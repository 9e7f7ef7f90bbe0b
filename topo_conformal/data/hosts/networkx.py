"""NetworkX's graphs."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch_geometric.data import Data

from ...checks import as_array
from ...targets import Classification, Regression, target_of
from ..attributes import Fields
from ..matrices import undirected_edges

if TYPE_CHECKING:
    import networkx as nx


def _with_gaps_filled(labels: list, present: list) -> list:
    """Mark the missing labels as unknown, in the way of the kind that those present have."""
    numbers = as_array(present, None).ravel()
    target = target_of(numbers) if numbers.dtype.kind in "biuf" else Regression()
    return [target.unknown if label is None else label for label in labels]


def node_attributes(nodes: Mapping[Hashable, Fields]) -> Fields:
    """Stack the nodes' attributes: numbers into tensors, anything else into lists. `y` may have gaps."""
    stacked: Fields = {"node_ids": list(nodes), "num_nodes": len(nodes)}
    names = dict.fromkeys(name for known in nodes.values() for name in known if isinstance(name, str))
    for name in [name for name in names if name not in stacked]:
        values: list = [known.get(name) for known in nodes.values()]
        present = [value for value in values if value is not None]
        if name == "y" and any(isinstance(value, str) for value in present):
            stacked["class_names"] = sorted({str(value) for value in present})
            values = [
                Classification.unknown if value is None else stacked["class_names"].index(str(value))
                for value in values
            ]
        elif name == "y":
            values = _with_gaps_filled(values, present)
        try:
            column = torch.from_numpy(np.stack([as_array(value, None) for value in values]))
            stacked[name] = column.float().reshape(len(nodes), -1) if name == "x" else column
        except (TypeError, ValueError):
            if name == "x":
                raise ValueError("The attribute 'x' must hold equally many numbers on every node.") from None
            stacked[name] = values
    return stacked


def edge_tensors(graph: "nx.Graph", weight: str | None) -> dict[str, torch.Tensor]:
    """Return `edge_index` and `edge_weight`. An undirected edge is listed in both directions."""
    place = {node: position for position, node in enumerate(graph)}
    if weight == "weight" and all("edge_weight" in known and weight not in known for *_, known in graph.edges.data()):
        weight = "edge_weight"  # as PyG's to_networkx names it
    edges = [(place[u], place[v], known.get(weight, 1.0)) for u, v, known in graph.edges(data=True)]
    table = np.array(edges, dtype=np.float64).reshape(-1, 3).T.copy()
    if graph.is_directed():
        return {"edge_index": torch.from_numpy(table[:2]).long(), "edge_weight": torch.from_numpy(table[2])}
    return undirected_edges(table[:2], table[2])


def from_networkx(graph: "nx.Graph", weight: str | None = "weight") -> Data:
    """Convert a NetworkX graph. Its labels go to `node_ids`; node attributes, such as `x` and `y`, keep their names."""
    return Data(**{**node_attributes(graph.nodes), **edge_tensors(graph, weight)})
