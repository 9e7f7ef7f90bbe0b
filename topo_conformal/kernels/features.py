"""Kernels on node features, a block of columns at a time."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..checks import check_choice
from ..data.features import Matrix
from ..data.graph import Rows
from ..parallel import compiled
from .points import Points

FEATURE_KERNELS = ("rbf", "cosine", "linear")
_COMMON = 0.15  # BLAS is the faster for a column of a sparse matrix that more than this share of the nodes use


@compiled
def _add_sparse_products(block: np.ndarray, rows: Rows, users: Rows, nodes: np.ndarray) -> None:
    """Add the dot products of all rows with `nodes`, at a cost only for the columns that a pair shares."""
    products = np.empty((8, len(block)))  # eight columns of the block fill one cache line
    for first in range(0, len(nodes), 8):
        batch = nodes[first : first + 8]
        products[:] = 0.0
        for place, node in enumerate(batch):
            totals = products[place]
            for entry in range(rows.starts[node], rows.starts[node + 1]):
                column, weight = rows.columns[entry], rows.values[entry]
                uses = slice(users.starts[column], users.starts[column + 1])
                for user, value in zip(users.columns[uses], users.values[uses]):  # noqa: B905
                    totals[np.uint32(user)] += weight * value
        for row in range(len(block)):
            for place in range(len(batch)):
                block[row, first + place] += products[place, row]


@compiled
def _to_exponents(block: np.ndarray, halves: np.ndarray, gamma: float, nodes: np.ndarray) -> None:
    """Turn dot products into -γ ‖x - x'‖²."""
    own_halves = halves[nodes]
    for row in range(len(block)):
        half = halves[row]
        for column in range(len(nodes)):
            block[row, column] = 2 * gamma * min(block[row, column] - half - own_halves[column], 0.0)
    for column, node in enumerate(nodes):
        block[node, column] = 0.0


class FeatureKernel:
    """exp(-γ ‖x - x'‖²), the cosine or the dot product. γ defaults to 1 / the features' total variance."""

    def __init__(self, name: str, x: Matrix, gamma: float | None = None) -> None:
        self.name = check_choice("feature kernel", name, FEATURE_KERNELS)
        if name == "rbf" and not sp.issparse(x):
            x = x - x.mean(axis=0)  # distances come from dot products, which a large mean would swamp
        self.squares = (x * x).sum(axis=1)
        if name == "cosine":
            x = x * (1 / np.sqrt(np.where(self.squares > 0, self.squares, 1)))[:, None]
        self.x = sp.csr_array(x) if sp.issparse(x) else x
        self.gamma = gamma or 1 / (self.squares.mean() - (x.mean(axis=0) ** 2).sum() or 1)
        self.largest = float(self.squares.max()) if name == "linear" else 1.0
        self.signed = name != "rbf" and bool(self.x.min() < 0)

    @cached_property
    def points(self) -> Points:
        n, width = self.x.shape
        if isinstance(self.x, np.ndarray):
            dense = np.ascontiguousarray(self.x)
            sparse = Rows(np.zeros(n + 1, np.int64), np.empty(0, np.int32), np.empty(0))
        else:
            common = np.bincount(self.x.indices, minlength=width) > _COMMON * n
            dense = self.x[:, common].toarray()
            sparse = Rows.of(self.x[:, ~common])
        halves, gamma = (self.squares / 2, float(self.gamma)) if self.name == "rbf" else (np.zeros(n), 0.0)
        return Points(dense, sparse, width - dense.shape[1], halves, gamma, self.largest or 1.0)

    @cached_property
    def users(self) -> Rows:
        """For each sparse column of `points`, the nodes that use it and their values."""
        starts, columns, values = self.points.sparse
        shape = (len(starts) - 1, self.points.sparse_width)
        return Rows.of(sp.csr_array((values, columns, starts), shape=shape).T.tocsr())

    def columns(self, nodes: np.ndarray) -> np.ndarray:
        """Return [n, len(nodes)]."""
        points = self.points
        block = points.dense @ points.dense[nodes].T
        if points.sparse_width:
            _add_sparse_products(block, points.sparse, self.users, nodes)
        if self.name != "rbf":
            return block
        _to_exponents(block, points.halves, points.gamma, nodes)
        return np.exp(block, out=block)
