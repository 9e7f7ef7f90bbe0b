"""A feature kernel for compiled code, one pair of nodes at a time."""

from typing import NamedTuple

import numpy as np

from ..data.graph import Rows
from ..parallel import inner


class Points(NamedTuple):
    """The nodes' features. A pair's score is its dot product less both halves, and the kernel rises with the score.

    Attributes:
        dense: The columns that many nodes use, [nodes, columns].
        sparse: The other columns.
        sparse_width: Their number.
        halves: Half of each squared norm for the RBF kernel, and zero for the others.
        gamma: The RBF kernel's γ, and zero for the others.
        largest: A bound on the kernel's values.
    """

    dense: np.ndarray
    sparse: Rows
    sparse_width: int
    halves: np.ndarray
    gamma: float
    largest: float


@inner
def spread_row(points: Points, node: int, sign: float, spread: np.ndarray) -> None:
    """Add a node's sparse columns to `spread`, [sparse_width], or with a negative sign take them away."""
    starts, columns, values = points.sparse
    for entry in range(starts[node], starts[node + 1]):
        spread[columns[entry]] += sign * values[entry]


@inner
def sparse_product(points: Points, spread: np.ndarray, node: int) -> float:
    """Return the dot product of `spread` with a node's sparse columns."""
    starts, columns, values = points.sparse
    total = 0.0
    # With unsigned indices, numba checks none for its sign.
    for entry in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
        total += spread[np.uint32(columns[entry])] * values[entry]
    return total


@inner
def score(points: Points, centre: int, spread: np.ndarray, other: int) -> float:
    """Return the score of two nodes. `spread` holds the centre's sparse columns."""
    total = 0.0
    for column in range(points.dense.shape[1]):
        total += points.dense[centre, column] * points.dense[other, column]
    if points.sparse_width:
        total += sparse_product(points, spread, other)
    if not points.gamma:
        return total
    return 0.0 if other == centre else min(total - points.halves[centre] - points.halves[other], 0.0)


@inner
def value_of(points: Points, pair_score: float) -> float:
    return np.exp(2 * points.gamma * pair_score) if points.gamma else pair_score


@inner
def pair_moves(points: Points, other: int) -> int:
    """Return about what one `score` costs, in moves along an edge."""
    starts = points.sparse.starts
    return 4 + points.dense.shape[1] // 16 + (starts[other + 1] - starts[other]) // 4
