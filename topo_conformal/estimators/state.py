"""One state of the graph, as an estimator holds it."""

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
    """The graph as the user gave it, its `structure` as the conformal layer reads it, and the model's belief on it.

    `position` gives each of the user's nodes its number here, where the nodes of `fit` come first.
    """

    data: Data
    structure: Data
    predictive: Predictive
    position: np.ndarray

    def rows(self, nodes: Nodes, distinct: bool = False) -> np.ndarray:
        """Return the numbers here of the user's nodes."""
        ids = getattr(self.data, "node_ids", None)
        if ids is not None and (np.diff(self.position) != 1).any():
            ids = [ids[row] for row in self.position]
        return self.position[node_indices(nodes, len(self.position), distinct=distinct, ids=ids)]
