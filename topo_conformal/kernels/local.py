"""The local way: push the power series out from one node, and drop what is too small to change its members."""

import numpy as np

from ..data.graph import Rows
from ..parallel import compiled


@compiled
def heaviest_first(step: Rows, keys: np.ndarray) -> Rows:
    """Sort each row by falling weight, then by the nodes' keys, so that a push can stop early in a row."""
    columns = step.columns.copy()
    weights = step.values.copy()
    for node in range(len(step.starts) - 1):
        row = slice(step.starts[node], step.starts[node + 1])
        order = np.argsort(keys[columns[row]])
        order = order[np.argsort(-weights[row][order], kind="mergesort")]
        columns[row] = columns[row][order]
        weights[row] = weights[row][order]
    return Rows(step.starts, columns, weights)


# With np.partition in place of the heap, lifting 20,000 nodes the local way takes 2.3 times as long.
@compiled
def kth_largest(values: np.ndarray, best: np.ndarray) -> float:
    """Return the len(best)-th largest positive value, or 0. `best` is the work space, a min-heap."""
    best[:] = 0.0
    for value in values:
        if value > best[0]:
            hole = 0
            while 2 * hole + 1 < len(best):
                child = 2 * hole + 1
                if child + 1 < len(best) and best[child + 1] < best[child]:
                    child += 1
                if best[child] >= value:
                    break
                best[hole] = best[child]
                hole = child
            best[hole] = value
    return best[0]


@compiled
def push(
    step: Rows,
    weights: np.ndarray,
    source: int,
    best: np.ndarray,
    threshold: float,
    precision: float,
    slots: np.ndarray,
    reached: np.ndarray,
    work: np.ndarray,
) -> int:
    """Approximate column `source` of Σ weights[j] · step^j from below, and return how many nodes it reached.

    The nodes are left in `reached` and their values in `work[0]`. An edge is followed only if all that it can
    still add exceeds `precision` times the cut-off, which is `threshold` or the len(best)-th largest value so
    far. `slots` holds -1 for each node, before and after.
    """
    totals, mass, arriving = work[0], work[1], work[2]
    reached[0] = source
    slots[source] = 0
    size = 1
    totals[0] = weights[0]
    mass[0] = 1.0
    arriving[0] = 0.0
    remaining = weights.sum()
    # A hub offers only its heaviest edges to those who pass through it, or its neighbours would cost degree².
    breadth = len(reached) if threshold else int(4 * len(best) + 4 / precision)
    for hop in range(1, len(weights)):
        remaining -= weights[hop - 1]
        least = precision * max(threshold, kth_largest(totals[:size], best)) / max(remaining, 1e-300)
        if not threshold:
            least = max(least, precision * kth_largest(mass[:size], best) / 4)
        moved = False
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
                    size += 1
                arriving[slots[target]] += flow
                moved = True
        if not moved:
            break
        for slot in range(size):
            totals[slot] += weights[hop] * arriving[slot]
            mass[slot] = arriving[slot]
            arriving[slot] = 0.0
    for node in reached[:size]:
        slots[node] = -1
    return size
