"""The clean, undirected graph behind a `Data`, and who neighbours whom."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import Data

from ..checks import as_array, check_finite, check_memory
from ..parallel import compiled, map_threads, spans, thread_count
from .cache import per_structure
from .hosts import as_data
from .matrices import memberships, without_diagonal

_WORK_PER_THREAD = 2**21  # multiplications that are worth starting a thread for


class Rows(NamedTuple):
    """A CSR matrix as bare arrays, which compiled code takes and small graphs can afford to build."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Rows":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)

    def to_scipy(self) -> sp.csr_array:
        n = len(self.starts) - 1
        return sp.csr_array((self.values, self.columns, self.starts.astype(np.int32)), shape=(n, n))


# With np.argsort, lifting 2,700 nodes at the default fraction takes 4 times as long.
@compiled
def group_by(keys: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Counting sort: return where each group starts, and the stable order of the keys."""
    starts = np.zeros(groups + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = np.cumsum(starts)
    free = starts[:-1].copy()
    order = np.empty(len(keys), np.int64)
    for position, key in enumerate(keys):
        order[free[key]] = position
        free[key] += 1
    return starts, order


@compiled
def _mix(a: int, b: int, c: int) -> int:
    z = (a * 0x2545F4914F6CDD1D + b) * 0x3F58476D1CE4E5B9 + c
    z = (z ^ (z >> 31)) * 0x14D049BB133111EB
    return z ^ (z >> 29)


# The checksum saves a sort, with which DAPS on 300,000 nodes takes 3.8 times as long.
@compiled
def _is_clean(heads: np.ndarray, tails: np.ndarray, weight_bits: np.ndarray) -> bool:
    """Tell whether edges are sorted, distinct, no loops and, by a 64-bit checksum, listed in both directions."""
    imbalance = 0
    for edge in range(len(heads)):
        head = heads[edge]
        tail = tails[edge]
        bits = weight_bits[edge]
        if head == tail or bits << 1 == 0 or (edge and (head, tail) <= (heads[edge - 1], tails[edge - 1])):
            return False
        imbalance += _mix(head, tail, bits) - _mix(tail, head, bits)
    return imbalance == 0


# With SciPy's maximum(A, A.T), lifting a graph of 30 nodes takes 2.8 times as long.
@compiled
def _symmetrise(ends: np.ndarray, weights: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if _is_clean(ends[0], ends[1], weights.view(np.int64)):  # as PyG's own graphs are: no need to sort
        starts = np.zeros(n + 1, np.int64)
        for head in ends[0]:
            starts[head + 1] += 1
        return np.cumsum(starts), ends[1].astype(np.int32), weights.copy()
    heads = np.concatenate((ends[0], ends[1]))
    tails = np.concatenate((ends[1], ends[0]))
    by_tail = group_by(tails, n)[1]
    starts = np.zeros(n + 1, np.int64)
    size = 0
    columns = np.empty(len(heads), np.int32)
    values = np.empty(len(heads))
    for edge in by_tail[group_by(heads[by_tail], n)[1]]:
        head = heads[edge]
        tail = tails[edge]
        weight = weights[edge % len(weights)]
        if head == tail or weight == 0:
            continue
        if starts[head + 1] > 0 and columns[size - 1] == tail:
            values[size - 1] = max(values[size - 1], weight)
        else:
            columns[size] = tail
            values[size] = weight
            starts[head + 1] += 1
            size += 1
    return np.cumsum(starts), columns[:size].copy(), values[:size].copy()


def adjacency_rows(data: Data) -> Rows:
    """Return `adjacency` as bare arrays."""
    data = as_data(data)
    n = data.num_nodes
    edge_index = data.edge_index
    edge_weight = data.edge_weight
    if edge_index is None and has_hyperedges(data):
        raise ValueError(
            "The data is a hypergraph without edges, so a graph backbone or kernel has nothing to read. "
            "Use a hypergraph backbone, such as 'unigcnii', and no lifting."
        )
    if edge_index is None:
        raise ValueError("The data has no edge_index. Give the edges as a [2, edges] tensor, even if it is empty.")
    ends = np.ascontiguousarray(as_array(edge_index, np.int64))
    if ends.ndim != 2 or len(ends) != 2:
        raise ValueError(f"edge_index must have the shape [2, edges], got {list(ends.shape)}. Transpose it?")
    if ends.size and not 0 <= ends.min() <= ends.max() < n:
        raise ValueError(f"edge_index names nodes {ends.min()} to {ends.max()}, but the nodes are 0 to {n - 1}.")
    if edge_weight is None:
        return Rows(*_symmetrise(ends, np.ones(ends.shape[1]), n))
    weights = as_array(edge_weight).ravel()
    if len(weights) != ends.shape[1]:
        raise ValueError(f"edge_weight has {len(weights)} values for {ends.shape[1]} edges. Give one per edge.")
    check_finite("edge_weight", weights, "Drop those edges or give them a weight.")
    if (weights < 0).any():
        raise ValueError(
            f"edge_weight is negative at edge {np.argmax(weights < 0)}. A weight is a strength of "
            "connection: drop such edges or take absolute values."
        )
    return Rows(*_symmetrise(ends, weights, n))


def adjacency(data: Data) -> sp.csr_array:
    """Return the symmetric, weighted adjacency matrix, without self loops.

    An edge counts once however often, and in whichever direction, it is listed, with its largest weight.
    """
    return adjacency_rows(data).to_scipy()


def directed_adjacency(data: Data) -> sp.csr_array:
    """Return `adjacency` with only those entries (source, target) that `edge_index` lists in this order."""
    undirected = adjacency(data)  # this checks the edges
    ends = as_array(as_data(data).edge_index, np.int64)
    listed = memberships(sp.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=undirected.shape))
    return sp.csr_array(undirected * listed)


def is_directed(data: Data) -> bool:
    """Tell whether some edge is listed in one direction only."""
    return as_data(data).edge_index is not None and directed_adjacency(data).nnz < adjacency(data).nnz


def has_hyperedges(data: Data) -> bool:
    """Tell whether the data is a hypergraph, native or lifted."""
    data = as_data(data)
    return "incidence_hyperedges" in data or "hyperedge_index" in data


def has_links(data: Data) -> bool:
    """Tell whether the data has edges or hyperedges."""
    return data.edge_index is not None or has_hyperedges(data)


def incidence(data: Data) -> sp.csr_array:
    """Return the [nodes, hyperedges] matrix of ones, from `incidence_hyperedges` or `hyperedge_index`."""
    data = as_data(data)
    n = data.num_nodes
    if "incidence_hyperedges" in data:
        if data.incidence_hyperedges.shape[0] != n:
            raise ValueError(
                f"incidence_hyperedges has {data.incidence_hyperedges.shape[0]} rows for {n} nodes. It must be "
                "[nodes, hyperedges]: transpose it, or lift the graph again if its nodes have changed."
            )
        return memberships(data.incidence_hyperedges)
    if "hyperedge_index" not in data:
        raise ValueError("The data has no hyperedges. Lift it first: tc.HypergraphKernelLifting(k=8)(data).")
    nodes, hyperedges = as_array(data.hyperedge_index, np.int64)
    if nodes.max(initial=-1) >= n or min(nodes.min(initial=0), hyperedges.min(initial=0)) < 0:
        raise ValueError(f"hyperedge_index must hold nodes from 0 to {n - 1} in row 0, and hyperedges in row 1.")
    shape = (n, hyperedges.max(initial=-1) + 1)
    return memberships(sp.coo_array((np.ones(len(nodes)), (nodes, hyperedges)), shape=shape))


def is_native_hypergraph(data: Data) -> bool:
    """Tell whether the data has hyperedges and no graph beneath them."""
    data = as_data(data)
    return data.edge_index is None and has_hyperedges(data)


def is_lifted(data: Data) -> bool:
    """Tell whether the data has hyperedges on top of a graph."""
    return has_hyperedges(data) and not is_native_hypergraph(data)


def links(data: Data) -> sp.csr_array:
    """Return `adjacency` or, for a native hypergraph, its nodes joined with weight Σ 1 / (hyperedge size - 1)."""
    if not is_native_hypergraph(data):
        return adjacency(data)
    members = incidence(data)
    sizes = members.sum(axis=0)
    check_memory("Joining the members of every hyperedge", 40 * (sizes**2).sum(), "Drop the largest hyperedges.")
    return without_diagonal(members @ (members.T / np.maximum(sizes - 1, 1)[:, None]))


@per_structure
def _degrees(data: Data) -> np.ndarray:
    return np.diff(incidence(data).indptr if is_native_hypergraph(data) else adjacency_rows(data).starts)


def degrees(data: Data) -> np.ndarray:
    """Count each node's neighbours or, on a native hypergraph, its hyperedges."""
    return _degrees(as_data(data)).copy()


def product(matrix: sp.csr_array, table: np.ndarray) -> np.ndarray:
    """Return `matrix @ table` on all cores, where SciPy uses one. No sum depends on how the rows are shared out."""
    table = np.ascontiguousarray(table, np.float64)
    n, width = matrix.shape[0], table.shape[1]
    threads = min(thread_count(), matrix.nnz * width // _WORK_PER_THREAD)
    if threads <= 1:
        return matrix @ table
    out = np.empty((n, width))

    def fill(rows: slice) -> None:
        out[rows] = _rows_of(matrix, rows) @ table

    map_threads(fill, spans(n, 1 + n // (4 * threads)))
    return out


def _rows_of(matrix: sp.csr_array, rows: slice) -> sp.csr_array:
    """Return `matrix[rows]`, without the pass over all entries that SciPy makes to pick columns too."""
    starts = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    shape = (len(starts) - 1, matrix.shape[1])
    return sp.csr_array((matrix.data[entries], matrix.indices[entries], starts - starts[0]), shape=shape)


class NeighbourMean:
    """The mean over each node's neighbours, as `mean @ values`. A node without any keeps its own value."""

    def __init__(self, links: sp.csr_array, through_hyperedges: bool) -> None:
        self.links = links
        self.back = None
        self.own = np.zeros((links.shape[0], 1))
        if through_hyperedges:  # each hyperedge offers the mean of its other members
            others = links.sum(axis=0) - 1
            share = np.divide(1, others, out=np.zeros(len(others)), where=others > 0)
            self.back = sp.csr_array(links.T * share[:, None])
            self.own = (links @ share)[:, None]
            total = links @ (others > 0)
        else:
            total = links.sum(axis=1)
        self.alone = total == 0
        self.total = np.where(self.alone, 1.0, total)[:, None]
        self.alone.flags.writeable = False  # the operator is remembered, and shared by all who ask for it

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        table = values.reshape(len(values), -1)
        sums = product(self.links, table if self.back is None else product(self.back, table))
        if self.back is not None:
            sums -= self.own * table
        sums /= self.total
        sums[self.alone] = table[self.alone]
        return sums.reshape(values.shape)


@per_structure
def _neighbour_mean(data: Data, hyperedges: bool) -> NeighbourMean:
    return NeighbourMean(incidence(data) if hyperedges else adjacency(data), hyperedges)


def neighbour_mean(data: Data, hyperedges: bool = False, /) -> NeighbourMean:
    """Return the averaging operator along edges or, if asked or if there are none, along hyperedges."""
    data = as_data(data)
    return _neighbour_mean(data, hyperedges or is_native_hypergraph(data))
