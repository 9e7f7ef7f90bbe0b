"""Matrices on their way between torch, NumPy and SciPy."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.typing import SparseTensor

from ..checks import as_array

AnyMatrix: TypeAlias = Tensor | sp.sparray | sp.spmatrix | ArrayLike


def as_scipy(matrix: AnyMatrix) -> sp.csr_array:
    """Return a copy of a dense or sparse matrix, from torch, NumPy or SciPy, as float64 CSR."""
    if isinstance(matrix, SparseTensor):
        matrix = matrix.to_torch_sparse_coo_tensor()
    if isinstance(matrix, Tensor) and matrix.layout != torch.strided:
        coo = matrix.detach().to_sparse_coo().coalesce()
        return sp.csr_array((as_array(coo.values()), tuple(as_array(coo.indices(), None))), shape=coo.shape)
    return sp.csr_array(matrix if sp.issparse(matrix) else as_array(matrix), dtype=np.float64, copy=True)


def memberships(matrix: AnyMatrix) -> sp.csr_array:
    """Return a matrix with a one for each non-zero entry."""
    ones = abs(as_scipy(matrix))
    ones.sum_duplicates()
    ones.eliminate_zeros()
    ones.data[:] = 1
    return ones


def without_diagonal(matrix: sp.sparray) -> sp.csr_array:
    matrix = sp.csr_array(matrix)
    return sp.csr_array(matrix - sp.diags_array(matrix.diagonal())).sorted_indices()


def sparse_tensor(matrix: sp.sparray, dtype: torch.dtype) -> Tensor:
    """Return a SciPy matrix as a coalesced COO tensor."""
    coo = sp.coo_array(matrix)
    index = torch.from_numpy(np.array([coo.row, coo.col], dtype=np.int64))
    values = torch.tensor(coo.data, dtype=dtype)
    return torch.sparse_coo_tensor(index, values, coo.shape, check_invariants=False).coalesce()


def incidence_tensor(index: np.ndarray, shape: tuple[int, int]) -> Tensor:
    """Return the COO tensor of the (node, hyperedge) pairs in `index`, which are sorted and distinct."""
    ones = torch.ones(index.shape[1], dtype=torch.float32)
    return torch.sparse_coo_tensor(torch.from_numpy(index), ones, shape, is_coalesced=True, check_invariants=False)


def membership_tensor(matrix: AnyMatrix) -> Tensor:
    """Return `memberships` as a coalesced COO tensor."""
    coo = memberships(matrix).tocoo()
    return incidence_tensor(np.array([coo.row, coo.col], dtype=np.int64), coo.shape)


def undirected_edges(ends: np.ndarray, weights: np.ndarray) -> dict[str, Tensor]:
    """Return `edge_index` and `edge_weight` with each of the [2, edges] `ends` in both directions, and a loop once."""
    back = ends[0] != ends[1]
    return {
        "edge_index": torch.from_numpy(np.hstack([ends, ends[::-1, back]]).astype(np.int64)),
        "edge_weight": torch.from_numpy(np.concatenate([weights, weights[back]])),
    }
