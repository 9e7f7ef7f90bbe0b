"""The mean over the other members of a node's hyperedges, at each scale."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.sparse as sp
from torch import Tensor
from torch_geometric.data import Data

from ..data import adjacency, has_scales, scale_links, weighted_incidence
from ..data.attributes import EDGE_SCALE
from ..data.scales import scale_names
from .graph import row_means, scaled
from .sparse import SparseMatrix

_ONLY_SCALE = "hyperedges"


class ScaleMean(Protocol):
    """`mean @ x` never reads a node's own row of x. It is zero for the nodes that are `alone`, [nodes, 1]."""

    @property
    def alone(self) -> Tensor: ...

    def __matmul__(self, x: Tensor) -> Tensor: ...


@dataclass(frozen=True)
class _CentredMean:
    matrix: SparseMatrix
    alone: Tensor

    @classmethod
    def of_links(cls, links: sp.csr_array, like: Tensor) -> "_CentredMean":
        return cls(SparseMatrix.of(row_means(links), like), like.new_tensor(links.sum(axis=1) == 0)[:, None])

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.matrix @ x


@dataclass(frozen=True)
class _SharedMean:
    """For hyperedges without centres. It goes through their sums, so no hyperedge costs the square of its size."""

    matrix: SparseMatrix
    alone: Tensor
    sums: SparseMatrix
    own: Tensor  # the part of each node's own row in its result, which is taken out again

    @classmethod
    def of_members(cls, members: sp.csr_array, like: Tensor) -> "_SharedMean":
        sizes = members.sign().sum(axis=0)
        shared = sp.csr_array(members[:, np.flatnonzero(sizes > 1)])
        totals = shared.sum(axis=0)
        down = scaled(shared, columns=1 / totals)
        own = (down * shared).sum(axis=1)
        others = down @ totals - own
        alone = others <= 1e-6 * own  # members that are fainter would be lost in float32's rounding
        factors = np.divide(1, others, out=np.zeros(len(others)), where=~alone)
        matrix = SparseMatrix.of(scaled(down, rows=factors), like)
        sums = SparseMatrix.of(shared.T, like)
        return cls(matrix, like.new_tensor(alone)[:, None], sums, like.new_tensor(own * factors)[:, None])

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.matrix @ (self.sums @ x) - self.own * x


@dataclass(frozen=True)
class ShuffledMean:
    """A scale that says nothing about a node: node i gets the mean of node `order[i]`."""

    mean: ScaleMean
    order: np.ndarray

    @property
    def alone(self) -> Tensor:
        return self.mean.alone[self.order]

    def __matmul__(self, x: Tensor) -> Tensor:
        return (self.mean @ x)[self.order]


def empty_mean(data: Data, like: Tensor) -> ScaleMean:
    """Return the mean of a scale at which every node is alone."""
    return _CentredMean.of_links(sp.csr_array((data.num_nodes, data.num_nodes)), like)


def scales_of(data: Data) -> list[str]:
    """Name the data's scales. Hyperedges that have none are one scale, beside the edges if there are any."""
    if has_scales(data):
        return scale_names(data)
    return [_ONLY_SCALE] if data.edge_index is None else [EDGE_SCALE, _ONLY_SCALE]


def scale_means(data: Data, like: Tensor) -> dict[str, ScaleMean]:
    """Return the mean at each of `scales_of(data)`."""
    if has_scales(data):
        return {name: _CentredMean.of_links(links, like) for name, links in scale_links(data).items()}
    means: dict[str, ScaleMean] = {_ONLY_SCALE: _SharedMean.of_members(weighted_incidence(data), like)}
    return means if data.edge_index is None else {EDGE_SCALE: _CentredMean.of_links(adjacency(data), like), **means}
