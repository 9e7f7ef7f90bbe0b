"""The rules `k` and `threshold` by the local way, held to the exact members of a sample of nodes."""

import numpy as np
import torch

from ..data.graph import Rows
from ..kernels import GraphKernel
from ..kernels.local import heaviest_first, push
from ..kernels.spectral import expand
from ..parallel import compiled, map_threads
from .rules import ROUNDING, Members, check_size, joined, sampled_columns, top_of_block, top_places
from .similarity import Similarity

_PRECISIONS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-6, 1e-9)
_SAMPLE_RECALL = 0.99


@compiled
def _members(
    step: Rows, weights: np.ndarray, nodes: np.ndarray, k: int, floor: float, keys: np.ndarray, precision: float
) -> Members:
    n = len(keys)
    slots = np.full(n, -1, np.int32)
    reached = np.empty(n, np.int32)
    work = np.empty((3, n))
    best = np.empty(k)
    pairs = np.empty((2, k * len(nodes)), np.int32)
    kept = np.empty(k * len(nodes))
    size = 0
    for node in nodes:
        count = push(step, weights, node, best, floor, precision, slots, reached, work)
        values = work[0, :count]
        places = np.flatnonzero(values >= floor) if floor else top_places(values, reached, keys, best)[0]
        while size + len(places) > len(kept):
            pairs, kept = np.hstack((pairs, pairs)), np.hstack((kept, kept))
        for place in places:
            pairs[0, size], pairs[1, size], kept[size] = node, reached[place], values[place]
            size += 1
    return pairs[:, :size], kept[:size]


def by_pushing(
    kernel: Similarity, graph: GraphKernel, k: int | None, threshold: float | None, keys: np.ndarray
) -> Members | None:
    """Return the members, at the coarsest precision that finds 99% of a sample's exact members.

    Return `None` if the kernel spreads too far for any to do so.
    """
    sample = kernel.sample()
    floor = (threshold or 0.0) * (1 - ROUNDING)
    if k is None:
        rows, columns = np.nonzero(sampled_columns(kernel, kernel.tolerance_for(floor)) >= floor)
        exact = np.array([sample[columns], rows])
        check_size(len(rows) / len(sample) * kernel.n, f"{threshold=}")
    else:
        exact, _ = joined(map_threads(lambda nodes: top_of_block(kernel, nodes, k, keys), np.array_split(sample, 2)))
    step = heaviest_first(graph.laplacian.step, keys)
    weights = expand(graph.kernel, graph.laplacian.scale, 1e-30, powers=True).coefficients

    def members(nodes: np.ndarray, precision: float) -> Members:
        pairs, values = _members(step, weights, nodes, k or 1, floor / kernel.scale, keys, precision)
        return pairs, values * kernel.scale

    def codes(pairs: np.ndarray) -> np.ndarray:
        return pairs[0].astype(np.int64) * kernel.n + pairs[1]

    # Below 1e-4 a push reaches most of the graph, which only a small graph can afford.
    for precision in (p for p in _PRECISIONS if p >= min(1e-4, 1e-14 * kernel.n**2)):
        if np.isin(codes(exact), codes(members(sample, precision)[0])).sum() >= _SAMPLE_RECALL * exact.shape[1]:
            shares = np.array_split(np.arange(kernel.n), 16 * torch.get_num_threads())
            return joined(map_threads(lambda nodes: members(nodes, precision), shares))  # noqa: B023
    return None
