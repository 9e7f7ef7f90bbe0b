"""From each node's members to the columns of an incidence matrix."""

import numpy as np

from ..data.graph import group_by
from ..parallel import compiled


@compiled
def _compare(starts: np.ndarray, members: np.ndarray, a: int, b: int) -> int:
    """Order two sorted member lists as their indicator columns: negative if a's comes first, 0 if equal."""
    size_a = starts[a + 1] - starts[a]
    size_b = starts[b + 1] - starts[b]
    for place in range(min(size_a, size_b)):
        if members[starts[b] + place] != members[starts[a] + place]:
            return members[starts[b] + place] - members[starts[a] + place]
    return size_a - size_b


# numba's sorts take no comparison, and with Python's sorted, lifting a graph of 30 nodes takes 1.16 times as long.
@compiled
def _sort(starts: np.ndarray, members: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """Merge sort under `_compare`, bottom up."""
    merged = np.empty_like(lists)
    run = 1
    while run < len(lists):
        for first in range(0, len(lists), 2 * run):
            middle = min(first + run, len(lists))
            last = min(first + 2 * run, len(lists))
            left, right = first, middle
            for place in range(first, last):
                if right == last or (left < middle and _compare(starts, members, lists[left], lists[right]) <= 0):
                    merged[place] = lists[left]
                    left += 1
                else:
                    merged[place] = lists[right]
                    right += 1
        lists, merged = merged, lists
        run *= 2
    return lists


# With SciPy's transposes, lifting a graph of 30 nodes takes 3 times as long.
@compiled
def _transpose(starts: np.ndarray, entries: np.ndarray, rows: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Transpose the chosen rows of a list of lists, numbering them in the order given."""
    flipped_starts = np.zeros(n + 1, np.int64)
    for row in rows:
        for place in range(starts[row], starts[row + 1]):
            flipped_starts[entries[place] + 1] += 1
    flipped_starts = np.cumsum(flipped_starts)
    free = flipped_starts[:-1].copy()
    flipped = np.empty(flipped_starts[-1], np.int32)
    for number, row in enumerate(rows):
        for place in range(starts[row], starts[row + 1]):
            flipped[free[entries[place]]] = number
            free[entries[place]] += 1
    return flipped_starts, flipped


@compiled
def distinct_hyperedges(pairs: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the sorted (node, hyperedge) pairs and the number of hyperedges, given (node, member) pairs.

    Members are renumbered by `order`. Hyperedges of one node and repeated ones are dropped; the rest are in
    ascending lexicographic order of their indicator columns.
    """
    n = len(order)
    member_starts, by_member = group_by(order[pairs[1]], n)
    starts, members = _transpose(member_starts, pairs[0][by_member], np.arange(n), n)
    ranked = _sort(starts, members, np.flatnonzero(np.diff(starts) > 1))
    distinct = np.ones(len(ranked), np.bool_)
    for place in range(1, len(ranked)):
        distinct[place] = _compare(starts, members, ranked[place - 1], ranked[place]) != 0
    node_starts, hyperedges = _transpose(starts, members, ranked[distinct], n)
    index = np.empty((2, len(hyperedges)), np.int64)
    for node in range(n):
        for place in range(node_starts[node], node_starts[node + 1]):
            index[0, place] = node
            index[1, place] = hyperedges[place]
    return index, int(distinct.sum())
