"""The step that all hypergraph networks share: from nodes to hyperedges, and back.

The incidence B holds the members' weights, where the data has them. Sums, means and degrees are then weighted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from torch import Tensor
from torch_geometric.data import Data

from ..data import incidence, weighted_incidence
from .graph import row_means, scaled
from .sparse import SparseMatrix


@dataclass(frozen=True)
class Step:
    """`up` [hyperedges, nodes] gathers the members; `down` [nodes, hyperedges] returns the result to them."""

    up: SparseMatrix
    down: SparseMatrix

    def __call__(self, x: Tensor) -> Tensor:
        return self.down @ (self.up @ x)


def memberships(data: Data, loops: bool = True, weighted: bool = True) -> sp.csr_array:
    """Return the incidence without empty hyperedges, and by default with one more for each node alone."""
    matrix = weighted_incidence(data) if weighted else incidence(data)
    matrix = matrix[:, np.flatnonzero(matrix.sum(axis=0))]
    return sp.csr_array(sp.hstack([matrix, sp.eye_array(data.num_nodes)])) if loops else matrix


def _prepare(weights: Callable, loops: bool, data: Data, like: Tensor) -> Step:
    return Step(*(SparseMatrix.of(matrix, like) for matrix in weights(memberships(data, loops))))


def weighting(
    weights: Callable[[sp.csr_array], tuple[sp.sparray, sp.sparray]], loops: bool = True
) -> Callable[[Data, Tensor], Step]:
    """Turn a function from the incidence B to the two matrices into a layer's `prepare`."""

    return partial(_prepare, weights, loops)


def sums(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    return b.T, b


def _relative_to_largest(matrix: sp.sparray) -> sp.csr_array:
    return scaled(matrix, rows=1 / matrix.max(axis=1).toarray().ravel())


def relative_weights(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    """Each set's weights over its largest. Attention does not see that factor, and tiny weights would give it 0/0."""
    return _relative_to_largest(b.T), _relative_to_largest(b)


def means(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    return row_means(b.T), row_means(b)


def mean_then_sum(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    return row_means(b.T), b


def symmetric(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    """D_v^-½ B D_e^-1 Bᵀ D_v^-½."""
    root = b.sum(axis=1) ** -0.5
    return scaled(row_means(b.T), columns=root), scaled(b, rows=root)


def unigcn_weights(b: sp.csr_array) -> tuple[sp.sparray, sp.sparray]:
    """The members' mean, returned with 1/√(d_i d_e), where d_e is the members' mean degree."""
    up = row_means(b.T)
    degree = b.sum(axis=1)
    return up, scaled(b, degree**-0.5, (up @ degree) ** -0.5)


def hnhn_weights(b: sp.csr_array, alpha: float = -1.5, beta: float = -0.5) -> tuple[sp.sparray, sp.sparray]:
    """Weighted means: members by degree^β, hyperedges by size^α. The defaults are the paper's.

    The size counts the members. Were it the sum of their weights, a weak edge would count for more than a strong one.
    """
    sizes = b.sign().sum(axis=0)
    return row_means(scaled(b.T, columns=b.sum(axis=1) ** beta)), row_means(scaled(b, columns=sizes**alpha))
