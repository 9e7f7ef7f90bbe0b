"""One state of the graph, as an estimator holds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch_geometric.data import Data

from ..data import node_indices
from .forecast import Forecast


@dataclass(frozen=True)
class View:
    """One state of the graph: as the user gave it, as the conformal layer reads it, and the model's forecast on it.

    `position` gives each of the user's nodes its number here, where the nodes of `fit` come first.
    """

    data: Data
    structure: Data
    forecast: Forecast
    position: np.ndarray

    def rows(self, nodes: Any, distinct: bool = False) -> np.ndarray:
        """Return the numbers here of the user's nodes."""
        ids = getattr(self.data, "node_ids", None)
        if ids is not None and (np.diff(self.position) != 1).any():
            ids = [ids[row] for row in self.position]
        return self.position[node_indices(nodes, len(self.position), distinct=distinct, ids=ids)]
