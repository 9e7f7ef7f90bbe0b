"""One state of the graph, as an estimator holds it."""

import copy
from dataclasses import dataclass

import numpy as np
from torch_geometric.data import Data

from ..data import node_indices
from ..data.nodes import Nodes
from ..parts import saved
from ..predictive import Predictive


@saved("graph state", "data", "structure", "predictive", "position")
@dataclass(frozen=True)
class GraphState:
    """The graph as the user gave it, its `structure` after the lifting, and the model's belief on it.

    `position` gives each of the user's nodes its number here, where the nodes of `fit` come first.
    """

    data: Data
    structure: Data
    predictive: Predictive
    position: np.ndarray

    def for_layer(self) -> Data:
        """Return `structure` with the user's own edges and features, so that no lifting moves a node's group."""
        graph = copy.copy(self.structure)
        for key in ("x", "edge_index", "edge_weight", "edge_attr"):
            graph[key] = getattr(self.data, key)
        return graph

    def rows(self, nodes: Nodes, distinct: bool = False) -> np.ndarray:
        """Return the numbers here of the user's nodes."""
        ids = getattr(self.data, "node_ids", None)
        if ids is not None and (np.diff(self.position) != 1).any():
            ids = [ids[row] for row in self.position]
        return self.position[node_indices(nodes, len(self.position), distinct=distinct, ids=ids)]
