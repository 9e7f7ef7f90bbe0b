"""Node features as a matrix."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..checks import as_array, check_finite
from ..parallel import compiled
from .graph import degrees, neighbour_mean
from .hosts import as_data
from .matrices import as_scipy

Matrix: TypeAlias = np.ndarray | sp.csr_array

_REMEDY = "Fill them in, for example with the column's mean, or drop the column."


@compiled
def _compress(x: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = np.empty(size)
    columns = np.empty(size, np.int32)
    starts = np.zeros(len(x) + 1, np.int32)
    filled = 0
    for row in range(len(x)):
        for column in range(x.shape[1]):
            if x[row, column] != 0:
                values[filled], columns[filled] = x[row, column], column
                filled += 1
        starts[row + 1] = filled
    return values, columns, starts


def is_bag_of_words(shape: tuple[int, ...], non_zeros: int) -> bool:
    return shape[1] >= 64 and non_zeros <= 0.4 * shape[0] * shape[1]


def feature_matrix(data: Data) -> Matrix:
    """Return `data.x` as a finite float64 [nodes, features] matrix: CSR if it is wide and mostly zero."""
    x = as_data(data).x
    if x is None:
        raise ValueError("The data has no node features. Set data.x to a [nodes, features] tensor.")
    if x.layout == torch.strided:
        dense = as_array(x if x.is_floating_point() else x.float(), None).reshape(len(x), -1)
        non_zeros = int(torch.count_nonzero(x))
        if not is_bag_of_words(dense.shape, non_zeros):
            check_finite("the features, data.x", dense, _REMEDY)
            return dense.astype(np.float64)
        dense = dense.astype(np.promote_types(dense.dtype, np.float32), copy=False)
        sparse = sp.csr_array(_compress(np.ascontiguousarray(dense), non_zeros), shape=dense.shape)
    else:
        sparse = as_scipy(x)
    check_finite("the features, data.x", sparse.sum(axis=1), _REMEDY)
    return sparse if is_bag_of_words(sparse.shape, sparse.nnz) else sparse.toarray()


def degree_means(data: Data) -> list[np.ndarray]:
    """Return the log degree, and its means over one and two hops."""
    mean, degree = neighbour_mean(data), np.log1p(degrees(data))
    near = mean @ degree
    return [degree, near, mean @ near]
