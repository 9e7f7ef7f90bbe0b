"""Node features as a matrix."""

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..checks import as_array, check_finite
from .graph import degrees, neighbour_mean
from .hosts import as_data
from .matrices import as_scipy

Matrix: TypeAlias = np.ndarray | sp.csr_array

_REMEDY = "Fill them in, for example with the column's mean, or drop the column."


def _to_csr(dense: np.ndarray) -> sp.csr_array:
    """Return a matrix as float64 CSR, by way of flat positions: `csr_array(dense)` takes over three times as long."""
    n, width = dense.shape
    places = np.flatnonzero(dense != 0)
    values = dense.ravel()[places].astype(np.float64)
    columns = places % width
    starts = np.searchsorted(places, np.arange(n + 1) * width)
    return sp.csr_array((values, columns.astype(np.int32), starts.astype(np.int32)), shape=dense.shape)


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
        sparse = _to_csr(dense)
    else:
        sparse = as_scipy(x)
    check_finite("the features, data.x", sparse.sum(axis=1), _REMEDY)
    return sparse if is_bag_of_words(sparse.shape, sparse.nnz) else sparse.toarray()


def degree_means(data: Data) -> list[np.ndarray]:
    """Return the log degree, and its means over one and two hops."""
    mean, degree = neighbour_mean(data), np.log1p(degrees(data))
    near = mean @ degree
    return [degree, near, mean @ near]
