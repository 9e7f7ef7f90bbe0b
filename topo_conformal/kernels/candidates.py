"""Cheap guesses at each node's nearest nodes by features. A guess of -1 is no guess."""

import numpy as np

from ..data.graph import Rows
from ..parallel import compiled, vectorised
from .points import Points, sparse_product, spread_row

LEAF = 16  # a tree splits no group of this many nodes or fewer


@vectorised
def tree_order(points: Points, shuffled: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Order the nodes by a random projection tree, so that those beside each other tend to be alike.

    Each group is sorted along the line through two of its nodes, and halved. Equal nodes keep the order of `shuffled`.
    `draws` holds a number in [0, 1) for each node.
    """
    order = shuffled.copy()
    starts, columns, _ = points.sparse
    spread = np.zeros(points.sparse_width)
    groups = [(0, len(order))]
    while groups:
        first, last = groups.pop()
        if last - first <= LEAF:
            continue
        group, middle = order[first:last], (first + last) // 2
        a, b = group[int(draws[middle] * len(group))], group[int(draws[middle + 1] * len(group))]
        line = points.dense[a] - points.dense[b]
        spread_row(points, a, 1.0, spread)
        spread_row(points, b, -1.0, spread)
        heights = np.empty(len(group))
        for place, node in enumerate(group):
            height = 0.0
            for column in range(len(line)):
                height += line[column] * points.dense[node, column]
            if points.sparse_width:
                height += sparse_product(points, spread, node)
            heights[place] = height
        for end in (a, b):
            spread[columns[starts[end] : starts[end + 1]]] = 0.0
        group[:] = group[np.argsort(heights, kind="mergesort")]
        groups.append((first, middle))
        groups.append((middle, last))
    return order


def beside(order: np.ndarray, places: np.ndarray, reach: int) -> np.ndarray:
    """Return the nodes within `reach` of each of the `places` in a tree's order, [places, 2 · reach]."""
    offsets = np.concatenate([np.arange(-reach, 0), np.arange(1, reach + 1)])
    return order.take(places[:, None] + offsets, mode="wrap")


@compiled
def sharing_columns(points: Points, users: Rows, nodes: np.ndarray, budget: int, count: int) -> np.ndarray:
    """Return the `count` nodes of the best score over the sparse columns that they share, [nodes, count].

    `users` lists each column's nodes by falling magnitude. A node reads at most `budget` of these entries: it
    takes its rarest column first, and gives each an equal part of what is left.
    """
    starts, columns, values = points.sparse
    slots = np.full(len(starts) - 1, -1, np.int32)
    reached = np.empty(budget, np.int32)
    totals = np.empty(budget)
    guesses = np.full((len(nodes), count), -1, np.int32)
    for row, node in enumerate(nodes):
        own = columns[starts[node] : starts[node + 1]]
        lengths = users.starts[own + 1] - users.starts[own]
        size, left = 0, budget
        for done, place in enumerate(np.argsort(lengths)):
            first, taken = users.starts[own[place]], min(lengths[place], left // (len(own) - done))
            left -= taken
            for use in range(first, first + taken):
                user = users.columns[use]
                if slots[user] < 0:
                    slots[user], reached[size], totals[size] = size, user, -points.halves[user]
                    size += 1
                totals[slots[user]] += values[starts[node] + place] * users.values[use]
        slots[reached[:size]] = -1
        best = np.argpartition(-totals[:size], count)[:count] if size > count else np.arange(size)
        guesses[row, : len(best)] = reached[best]
    return guesses
