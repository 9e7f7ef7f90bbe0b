"""What a lifting made, in a few numbers."""

from dataclasses import dataclass

import numpy as np

from ..data import as_data, incidence
from ..data.hosts import Graph


@dataclass(frozen=True)
class LiftingSummary:
    """The number of `nodes`, each hyperedge's size, and the nodes that are in no hyperedge."""

    nodes: int
    sizes: np.ndarray
    uncovered: np.ndarray

    def __repr__(self) -> str:
        lines = [f"{self.nodes:,} nodes, {len(self.sizes):,} hyperedges, {self.sizes.sum():,} memberships"]
        if len(self.sizes):
            low, middle, high = np.percentile(self.sizes, [0, 50, 100])
            lines.append(f"hyperedge size: smallest {low:g}, median {middle:g}, largest {high:g}")
        return "\n".join([*lines, f"nodes in no hyperedge: {len(self.uncovered):,}"])


def summarise(hypergraph: Graph) -> LiftingSummary:
    """Summarise a lifted graph or any other hypergraph."""
    matrix = incidence(as_data(hypergraph))
    return LiftingSummary(matrix.shape[0], matrix.sum(axis=0).astype(int), np.flatnonzero(matrix.sum(axis=1) == 0))
