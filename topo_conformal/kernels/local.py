"""The local way: push the power series out from one node, and drop what is too small to change its members."""

from typing import NamedTuple

import numpy as np

from ..data.graph import Rows
from ..parallel import compiled, inner, map_threads, spans
from .points import Points, pair_moves, score, spread_row, value_of

_MARGIN = 1e-3  # a node this close under a cut-off may yet tie with it


class Space(NamedTuple):
    """The arrays that one push after another works in. A slot is a node's place in `reached`."""

    slots: np.ndarray  # each node's slot, and -1 between pushes
    reached: np.ndarray
    totals: np.ndarray
    mass: np.ndarray
    arriving: np.ndarray
    factors: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, n: int, points: Points | None) -> "Space":
        totals, mass, arriving, factors = np.empty((4, n))
        spread = np.zeros(0 if points is None else points.sparse_width)
        return cls(np.full(n, -1, np.int32), np.empty(n, np.int32), totals, mass, arriving, factors, spread)


@compiled
def _sort_rows(rows: Rows, keys: np.ndarray, first: int, last: int) -> None:
    starts, columns, weights = rows
    for node in range(first, last):
        row = slice(starts[node], starts[node + 1])
        order = np.argsort(keys[columns[row]])
        order = order[np.argsort(-np.abs(weights[row][order]), kind="mergesort")]
        columns[row] = columns[row][order]
        weights[row] = weights[row][order]


def heaviest_first(rows: Rows, keys: np.ndarray) -> Rows:
    """Sort each row by falling magnitude, then by the nodes' keys, so that a reader can stop early in a row."""
    ordered = Rows(*(part.copy() for part in rows))
    map_threads(lambda span: _sort_rows(ordered, keys, span.start, span.stop), spans(len(rows.starts) - 1, 8192))
    return ordered


@inner
def _replace_least(heap: np.ndarray, value: float) -> None:
    hole = 0
    while 2 * hole + 1 < len(heap):
        child = 2 * hole + 1
        if child + 1 < len(heap) and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= value:
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = value


# With np.partition in place of the heap, lifting 20,000 nodes the local way takes 2.3 times as long.
@compiled
def kth_largest(values: np.ndarray, best: np.ndarray) -> float:
    """Return the len(best)-th largest positive value, or 0. `best` is the work space, a min-heap."""
    best[:] = 0.0
    for value in values:
        if value > best[0]:
            _replace_least(best, value)
    return best[0]


@compiled
def _kth_product(
    points: Points,
    spread: np.ndarray,
    nodes: np.ndarray,
    totals: np.ndarray,
    factors: np.ndarray,
    threshold: float,
    best: np.ndarray,
) -> float:
    """Return the len(best)-th largest of totals · factors, or 0; or `threshold`, if that is positive.

    `factors` holds the feature kernel between nodes[0] and each node. It is NaN until a node might reach the cut-off.
    """
    best[:] = threshold
    for slot in range(len(totals)):
        if totals[slot] * points.largest >= best[0] * (1 - _MARGIN):
            if np.isnan(factors[slot]):
                factors[slot] = value_of(points, score(points, nodes[0], spread, nodes[slot]))
            if not threshold and totals[slot] * factors[slot] > best[0]:
                _replace_least(best, totals[slot] * factors[slot])
    return best[0]


@compiled
def push(
    step: Rows,
    weights: np.ndarray,
    points: Points | None,
    source: int,
    best: np.ndarray,
    threshold: float,
    precision: float,
    budget: float,
    space: Space,
) -> tuple[int, int]:
    """Approximate column `source` of Σ weights[j] · step^j from below, times the feature kernel of any `points`.

    An edge is followed only if all that it can still add exceeds `precision` times the cut-off, which is `threshold`
    or the len(best)-th largest value so far. A product that cannot reach the cut-off may be left at zero.

    Returns:
        How many nodes it left in `space`, and how many moves that took. It stops once these exceed `budget`.
    """
    slots, reached, totals, mass, arriving, factors, spread = space
    if points is not None:
        spread_row(points, source, 1.0, spread)
    reached[0] = source
    slots[source] = 0
    size = 1
    totals[0] = weights[0]
    mass[0] = 1.0
    arriving[0] = 0.0
    factors[0] = np.nan
    moves = 0
    remaining = weights.sum()
    # A hub offers only its heaviest edges to those who pass through it, or its neighbours would cost degree².
    breadth = len(reached) if threshold else int(4 * len(best) + 4 / precision)
    for hop in range(1, len(weights)):
        remaining -= weights[hop - 1]
        if points is None:
            cut = max(threshold, kth_largest(totals[:size], best))
        else:
            cut = _kth_product(points, spread, reached, totals[:size], factors, threshold, best) / points.largest
        least = precision * cut / max(remaining, 1e-300)
        if not threshold:
            least = max(least, precision * kth_largest(mass[:size], best) / 4)
        moves += size
        moves_before = moves
        for slot in range(size):
            if mass[slot] <= least:
                continue
            first, last = step.starts[reached[slot]], step.starts[reached[slot] + 1]
            for edge in range(first, min(last, first + breadth) if slot else last):
                flow = mass[slot] * step.values[edge]
                target = step.columns[edge]
                if flow <= least:
                    break
                if slots[target] < 0:
                    slots[target] = size
                    reached[size] = target
                    totals[size] = mass[size] = arriving[size] = 0.0
                    factors[size] = np.nan
                    size += 1
                arriving[slots[target]] += flow
                moves += 1
        if moves == moves_before or moves > budget:
            break
        for slot in range(size):
            totals[slot] += weights[hop] * arriving[slot]
            mass[slot] = arriving[slot]
            arriving[slot] = 0.0
    for node in reached[:size]:
        slots[node] = -1
    if points is not None:
        _kth_product(points, spread, reached, totals[:size], factors, threshold, best)
        spread_row(points, source, -1.0, spread)
        for slot in range(size):
            if np.isnan(factors[slot]):
                totals[slot] = 0.0
            else:
                totals[slot] *= factors[slot]
                moves += pair_moves(points, reached[slot])
    return size, moves
