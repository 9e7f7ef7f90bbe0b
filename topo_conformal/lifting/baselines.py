"""The plain liftings that a kernel lifting is compared with: graph neighbourhoods, and nearest nodes by features."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import Data

from ..checks import check_count, check_memory
from ..data import adjacency, feature_matrix
from ..data.attributes import Fields
from ..data.features import Matrix
from ..data.matrices import membership_tensor, memberships, without_diagonal
from .base import Lifting
from .transform import HypergraphKernelLifting

_BYTES_PER_MEMBER = 64
_LARGEST_EXPONENT = 500  # exp(-745) is zero


class KHopLifting(Lifting):
    """Lift a graph to a hypergraph in which hyperedge i holds node i and all nodes within `k` edges of it.

    There is one hyperedge for each node, even if it repeats another. The edges' weights and directions do not count.

    Args:
        k: The number of hops.
        feature_lifting: As in `HypergraphKernelLifting`.
        **config: The keys that TopoBench and the ICML 2024 challenge pass to every lifting.

    Example:
        >>> import torch
        >>> path = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3)
        >>> KHopLifting()(path).incidence_hyperedges.to_dense().int().tolist()
        [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    """

    def __init__(self, k: int = 1, feature_lifting: str | None = "ProjectionSum", **config: Any) -> None:
        super().__init__(feature_lifting, 0, config)
        self.k = check_count("k", k)

    def _hyperedges(self, data: Data) -> Fields:
        n = data.num_nodes
        step = memberships(adjacency(data) + sp.eye_array(n))
        reached = step
        for _ in range(self.k - 1):
            at_most = np.minimum(reached @ step.sum(axis=1), n).sum()
            check_memory(f"Reaching {self.k} hops from {n:,} nodes", _BYTES_PER_MEMBER * at_most, "Lower k.")
            reached = memberships(reached @ step)
        return {"incidence_hyperedges": membership_tensor(reached).to(data.edge_index.device)}


class KNNLifting(Lifting):
    """Lift a graph to a hypergraph in which hyperedge i holds node i and the k - 1 others nearest to it by features.

    The distance is Euclidean, on the features as they are, and the edges do not count. There is one hyperedge for each
    node, even if it repeats another. The search is that of `HypergraphKernelLifting` with the RBF kernel alone.

    Args:
        k: The size of each hyperedge.
        feature_lifting: As in `HypergraphKernelLifting`.
        random_state: The seed that settles ties.
        **config: The keys that TopoBench and the ICML 2024 challenge pass to every lifting.

    Example:
        >>> import torch
        >>> points = Data(x=torch.tensor([[0.0], [1.0], [5.0]]))
        >>> KNNLifting(k=2)(points).incidence_hyperedges.to_dense().int().T.tolist()
        [[1, 1, 0], [1, 1, 0], [0, 1, 1]]
    """

    def __init__(
        self, k: int = 8, feature_lifting: str | None = "ProjectionSum", random_state: int = 0, **config: Any
    ) -> None:
        super().__init__(feature_lifting, random_state, config)
        self.k = check_count("k", k, least=2)

    def _hyperedges(self, data: Data) -> Fields:
        gamma = _gamma(feature_matrix(data))
        search = HypergraphKernelLifting("identity", "rbf", k=self.k, gamma=gamma, random_state=self.random_state)
        others = without_diagonal(search.weighted_members(data))
        # Among more than k equal nodes, a node may lose the tie for its own place.
        crowded = np.flatnonzero(np.diff(others.indptr) == self.k)
        others.data[others.indptr[crowded]] = 0
        members = others + sp.eye_array(data.num_nodes)
        return {"incidence_hyperedges": membership_tensor(members.T).to(data.x.device)}


def _gamma(x: Matrix) -> float:
    """Return the RBF kernel's usual γ, or less where the kernel would be zero between the farthest nodes."""
    mean = x.mean(axis=0)
    if isinstance(x, np.ndarray):
        squares = ((x - mean) ** 2).sum(axis=1)
    else:
        squares = (x * x).sum(axis=1) - 2 * (x @ mean) + mean @ mean
    width = max(squares.mean(), 4 * squares.max() / _LARGEST_EXPONENT)
    return float(1 / width) if width > 0 else 1.0
