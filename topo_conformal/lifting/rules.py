"""The three rules that pick each node's members from the kernel, exactly.

Each returns `Members`: [2, pairs] with a node in row 0 and one of its members in row 1, and the kernel's values there.
"""

import math
from typing import TypeAlias

import numpy as np

from ..checks import check_memory
from ..kernels.local import kth_largest
from ..parallel import compiled, map_threads
from .similarity import FIRST_TOLERANCE, Similarity

Members: TypeAlias = tuple[np.ndarray, np.ndarray]

TIE = 1e-6  # values this close to a cut-off, relatively, are tied with it
ROUNDING = 2e-8  # a user's own threshold is widened only by the error of the arithmetic
_BYTES_PER_PAIR = 64
_SMALLEST = math.ulp(0.0)


def check_size(pairs: float, rule: str) -> None:
    remedy = "Use the rule k instead, such as k=16, whose result grows only with the number of nodes."
    check_memory(f"{rule} gives about {pairs:,.0f} memberships, which", pairs * _BYTES_PER_PAIR, remedy)


def joined(parts: list[Members]) -> Members:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([pairs for pairs, _ in parts], axis=1), np.concatenate([values for _, values in parts])


def _floor_under(cut: float, margin: float) -> float:
    """Return the least value that counts as at or above `cut`. A cut-off of zero admits no zero."""
    return cut - margin * abs(cut) if cut else _SMALLEST


@compiled
def _entries(block: np.ndarray, nodes: np.ndarray, floor: float, half: bool) -> Members:
    """List the block's entries at or above `floor`; with `half`, only those on or under the diagonal."""
    first = nodes[0] if half else 0
    counts = np.zeros(len(block), np.int32)
    for row in range(first, len(block)):
        count = 0
        for column in range(block.shape[1]):
            count += block[row, column] >= floor
        counts[row] = count
    # One spare place lets the loop write every entry and keep the wanted ones, without a branch.
    pairs = np.empty((2, counts.sum() + 1), np.int32)
    values = np.empty(counts.sum() + 1)
    size = 0
    for row in range(first, len(block)):
        if counts[row]:
            for column in range(min(len(nodes), row - first + 1) if half else len(nodes)):
                pairs[0, size] = nodes[column]
                pairs[1, size] = row
                values[size] = block[row, column]
                size += block[row, column] >= floor
    return pairs[:, :size], values[:size]


def _collect(kernel: Similarity, floor: float, tolerance: float, rule: str) -> Members:
    """List all entries at or above `floor`. A symmetric kernel lists each pair once, so both ways agree."""
    counts = []

    def of_block(nodes: np.ndarray) -> Members:
        block = kernel.columns(nodes, tolerance, int(nodes[0]) if kernel.symmetric else 0)
        pairs, values = _entries(block, nodes, floor, kernel.symmetric)
        counts.append(len(values))
        if len(counts) % 64 == 0:  # ties can make a result far larger than its rule suggests
            check_size(2 * sum(counts) if kernel.symmetric else sum(counts), rule)
        return pairs, values

    return joined(map_threads(of_block, kernel.blocks()))


@compiled
def _admit(pairs: np.ndarray, values: np.ndarray, floor: float, mirror: bool) -> Members:
    """Keep the pairs at or above `floor`; with `mirror`, in both directions. As in `_entries`, no branch decides."""
    directions = 2 if mirror else 1
    admitted = np.empty((2, directions * np.sum(values >= floor) + 1), np.int32)
    kept = np.empty(admitted.shape[1])
    size = 0
    for entry, value in enumerate(values):
        node, member = pairs[0, entry], pairs[1, entry]
        admitted[0, size], admitted[1, size], kept[size] = node, member, value
        size += value >= floor
        admitted[0, size], admitted[1, size], kept[size] = member, node, value
        size += (value >= floor) & mirror & (node != member)
    return admitted[:, :size], kept[:size]


def sampled_columns(kernel: Similarity, tolerance: float) -> np.ndarray:
    halves = np.array_split(kernel.sample(), 2)
    return np.hstack(map_threads(lambda nodes: kernel.columns(nodes, tolerance), halves))


def by_threshold(kernel: Similarity, threshold: float) -> Members:
    """K_ij at or above `threshold`."""
    floor = _floor_under(threshold, ROUNDING)
    tolerance = kernel.tolerance_for(threshold)
    if len(kernel.blocks()) > 1:
        check_size(np.mean(sampled_columns(kernel, tolerance) >= floor) * kernel.n**2, f"{threshold=}")
    return _admit(*_collect(kernel, floor, tolerance, f"{threshold=}"), floor, kernel.symmetric)


def _guess_floor(kernel: Similarity, share: float) -> tuple[float, float]:
    """From a few columns, guess a value with `share` of all entries above it, and the tolerance it needs."""
    if share >= 1 or len(kernel.blocks()) == 1:
        return -math.inf if kernel.signed else 0.0, FIRST_TOLERANCE
    tolerance = FIRST_TOLERANCE
    while True:
        values = sampled_columns(kernel, tolerance).ravel()
        place = int((1 - share) * (len(values) - 1))
        guess = float(np.partition(values, place)[place])
        if abs(guess) > 8 * tolerance * kernel.error_per_tolerance or guess == 0:
            return guess, kernel.tolerance_for(guess)
        tolerance = tolerance**2


def by_fraction(kernel: Similarity, fraction: float) -> Members:
    """K_ij at or above the interpolated 1 - fraction quantile of all n² entries.

    One pass keeps the entries above a guess that is safely low, and the quantile is found among those.
    """
    position = (1 - fraction) * (kernel.n**2 - 1)
    rank = kernel.n**2 - int(position)  # from the top, of the entry just under the quantile
    share = 1.6 * fraction
    guess, tolerance = _guess_floor(kernel, share)
    while True:
        floor = _floor_under(guess, 2 * TIE)
        pairs, values = _collect(kernel, floor, tolerance, f"{fraction=}")
        counted = np.concatenate([values, values[pairs[0] != pairs[1]]] if kernel.symmetric else [values])
        if len(counted) >= rank:
            counted.partition(len(counted) - rank)
            below, higher = counted[-rank], counted[len(counted) - rank + 1 :]
            cut = float(below + (higher.min() - below) * (position % 1) if len(higher) else below)
        elif guess == 0 and not kernel.signed:
            cut = 0.0
        else:
            cut = -math.inf
        tighter = kernel.tighter(cut, tolerance) if cut > -math.inf else None
        if tighter is not None:
            tolerance = tighter
        elif _floor_under(cut, TIE) >= floor:
            return _admit(pairs, values, _floor_under(cut, TIE), kernel.symmetric)
        else:
            share *= 3
            guess, tolerance = _guess_floor(kernel, share)


@compiled
def _least_tied(cut: float) -> float:
    """Return the least positive value that ties with `cut` or lies above it."""
    return max(cut * (1 - TIE), _SMALLEST)


@compiled
def top_places(values: np.ndarray, nodes: np.ndarray, keys: np.ndarray, best: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the places of the len(best) largest positive values, ties going to the lowest key, and the cut-off.

    The cut-off is 0 if no positive value was left out.
    """
    cut = kth_largest(values, best)
    near = np.flatnonzero(values >= _least_tied(cut))
    if len(near) <= len(best):
        return near, cut if np.sum(values > 0) > len(near) else 0.0
    priority = np.where(values[near] > cut * (1 + TIE), -1.0, keys[nodes[near]])
    return near[np.argsort(priority)[: len(best)]], cut


@compiled
def top_of_columns(block: np.ndarray, nodes: np.ndarray, keys: np.ndarray, k: int) -> tuple[Members, float]:
    """Return each column's k members, and the lowest cut-off that left a positive value out, or 0."""
    n, width = block.shape
    # Any k rows bound each column's cut-off from below, and the rows near the block's own nodes bound it well.
    best = np.empty(k)
    bounds = np.empty(width)
    for column, node in enumerate(nodes):
        bounds[column] = _least_tied(kth_largest(block[max(node - 8 * k, 0) : node + 8 * k, column], best))
    rows = np.empty((width, n), np.int32)
    values = np.empty((width, n))
    sizes = np.zeros(width, np.int64)
    limits = np.full(width, 4 * k)
    for row in range(n):
        wanted = 0
        for column in range(width):  # most rows end here, in a loop that has no branch
            wanted += block[row, column] >= bounds[column]
        if not wanted:
            continue
        for column in range(width):
            if block[row, column] >= bounds[column]:
                rows[column, sizes[column]] = row
                values[column, sizes[column]] = block[row, column]
                sizes[column] += 1
                if sizes[column] == limits[column]:  # the rows kept so far give a better bound
                    bounds[column] = _least_tied(kth_largest(values[column, : sizes[column]], best))
                    limits[column] += limits[column] // 2
    pairs = np.empty((2, width * k), np.int32)
    kept = np.empty(width * k)
    size = 0
    lowest = np.inf
    for column, node in enumerate(nodes):
        places, cut = top_places(values[column, : sizes[column]], rows[column], keys, best)
        for place in places:
            pairs[0, size], pairs[1, size], kept[size] = node, rows[column, place], values[column, place]
            size += 1
        if cut > 0 or np.sum(block[:, column] > 0) > len(places):
            lowest = min(lowest, best[0])
    return (pairs[:, :size], kept[:size]), lowest if lowest < np.inf else 0.0


def _top_of_block(kernel: Similarity, nodes: np.ndarray, k: int, keys: np.ndarray) -> Members:
    tolerance: float | None = FIRST_TOLERANCE
    while tolerance is not None:
        members, cut = top_of_columns(kernel.columns(nodes, tolerance), nodes, keys, k)
        tolerance = kernel.tighter(cut, tolerance)
    return members


def top_of_nodes(kernel: Similarity, blocks: list[np.ndarray], k: int, keys: np.ndarray) -> Members:
    return joined(map_threads(lambda nodes: _top_of_block(kernel, nodes, k, keys), blocks))


def by_count(kernel: Similarity, k: int, keys: np.ndarray) -> Members:
    """The k most similar nodes, or fewer: never one whose similarity is zero or less."""
    return top_of_nodes(kernel, kernel.blocks(), k, keys)
