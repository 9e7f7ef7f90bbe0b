"""What a lifting made, in a few numbers."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from ..data import as_data, has_scales, incidence
from ..data.hosts import Graph
from ..data.scales import hyperedge_scales, scale_names


@dataclass(frozen=True)
class LiftingSummary:
    """The number of `nodes`, each hyperedge's size, and the nodes that are in no hyperedge.

    `scales` has a summary of each scale alone, if the hypergraph has scales.
    """

    nodes: int
    sizes: np.ndarray
    uncovered: np.ndarray
    scales: dict[str, "LiftingSummary"] = field(default_factory=dict)

    def _counts(self) -> list[str]:
        counts = [f"{len(self.sizes):,} hyperedges, {self.sizes.sum():,} memberships"]
        if len(self.sizes):
            low, middle, high = np.percentile(self.sizes, [0, 50, 100])
            counts.append(f"hyperedge size: smallest {low:g}, median {middle:g}, largest {high:g}")
        return [*counts, f"nodes in no hyperedge: {len(self.uncovered):,}"]

    def __repr__(self) -> str:
        scales = [f"scale {name!r}: {'; '.join(scale._counts())}" for name, scale in self.scales.items()]
        return f"{self.nodes:,} nodes, " + "\n".join([*self._counts(), *scales])


def _summary(matrix: sp.csr_array, scales: dict[str, LiftingSummary]) -> LiftingSummary:
    uncovered = np.flatnonzero(matrix.sum(axis=1) == 0)
    return LiftingSummary(matrix.shape[0], matrix.sum(axis=0).astype(int), uncovered, scales)


def summarise(hypergraph: Graph) -> LiftingSummary:
    """Summarise a lifted graph or any other hypergraph."""
    data = as_data(hypergraph)
    matrix = incidence(data)
    if not has_scales(data):
        return _summary(matrix, {})
    scales = hyperedge_scales(data)
    by_name = {name: _summary(matrix[:, scales == number], {}) for number, name in enumerate(scale_names(data))}
    return _summary(matrix, by_name)
