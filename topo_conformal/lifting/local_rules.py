"""The rules `k` and `threshold` for a graph kernel, alone or times a feature kernel, by two approximations."""

import numpy as np

from ..data.graph import Rows
from ..kernels import FeatureKernel, GraphKernel
from ..kernels.local import Space, heaviest_first, push
from ..kernels.points import Points
from ..kernels.series import WIDTH
from ..kernels.spectral import expand
from ..parallel import compiled, map_threads, spans, thread_count
from .rules import ROUNDING, Members, joined, top_of_columns, top_of_nodes, top_places
from .sample import ExactSample, cut_offs
from .similarity import FIRST_TOLERANCE, Similarity

_PRECISIONS = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-6, 1e-9)
_ROUGH_PRECISIONS = (0.3, 0.1, 0.03)
_REDONE = 0.05  # the share of the nodes whose cut-off may lie under the short series' tolerance


@compiled
def _members(
    step: Rows,
    weights: np.ndarray,
    points: Points | None,
    nodes: np.ndarray,
    k: int,
    floor: float,
    keys: np.ndarray,
    precision: float,
    budget: float,
    space: Space,
) -> tuple[Members, float]:
    """Return the members and what is left of the budget of moves. If that is negative, members are missing."""
    best = np.empty(k)
    pairs = np.empty((2, k * len(nodes)), np.int32)
    kept = np.empty(k * len(nodes))
    size = 0
    for node in nodes:
        count, moves = push(step, weights, points, node, best, floor, precision, budget, space)
        budget -= moves
        if budget < 0:
            break
        values = space.totals[:count]
        places = np.flatnonzero(values >= floor) if floor else top_places(values, space.reached, keys, best)[0]
        while size + len(places) > len(kept):
            pairs, kept = np.hstack((pairs, pairs)), np.hstack((kept, kept))
        for place in places:
            pairs[0, size], pairs[1, size], kept[size] = node, space.reached[place], values[place]
            size += 1
    return (pairs[:, :size], kept[:size]), budget


def by_pushing(
    kernel: Similarity,
    graph: GraphKernel,
    k: int | None,
    threshold: float,
    keys: np.ndarray,
    sample: ExactSample,
    moves_per_node: float,
    rough: bool,
) -> Members | None:
    """Return the members, at the coarsest precision that finds enough of the sample's.

    Return `None` if the kernel spreads too far for any to do so within `moves_per_node`.
    """
    floor = threshold * (1 - ROUNDING) / kernel.scale
    step = heaviest_first(graph.laplacian.step, keys)
    weights = expand(graph.kernel, graph.laplacian.scale, 1e-30, powers=True).coefficients
    points = kernel.features.points if isinstance(kernel.features, FeatureKernel) else None

    def members(nodes: np.ndarray, precision: float, budget: float = np.inf) -> tuple[Members, float]:
        space = Space.of(kernel.n, points)
        (pairs, values), left = _members(step, weights, points, nodes, k or 1, floor, keys, precision, budget, space)
        return (pairs, values * kernel.scale), left

    # Below 1e-4 a push reaches most of the graph, which only a small graph can afford.
    precisions = [p for p in _PRECISIONS if p >= min(1e-4, 1e-14 * kernel.n**2)]
    for precision in [*_ROUGH_PRECISIONS, *precisions] if rough else precisions:
        found, left = members(sample.nodes, precision, moves_per_node * len(sample.nodes))
        if left < 0:
            return None
        if sample.share_found(found) >= sample.enough:
            shares = np.array_split(np.arange(kernel.n), 16 * thread_count())
            return joined(map_threads(lambda nodes: members(nodes, precision)[0], shares))  # noqa: B023
    return None


def short_tolerance(kernel: Similarity, sample: ExactSample) -> float:
    """Return a tolerance at which the series' error bound lies under most of the sample's cut-offs."""
    cuts = np.sort(sample.cuts[sample.nodes])
    wanted = float(cuts[int(_REDONE * len(cuts))]) / (kernel.error_per_tolerance or 1.0)
    return min(max(wanted, FIRST_TOLERANCE), 1e-3)


def by_short_series(kernel: Similarity, k: int, keys: np.ndarray, sample: ExactSample) -> Members | None:
    """Return the members under a series that is cut short, or `None` if it misses too many of the sample's.

    An entry's error is mostly far under the bound. A node whose cut-off lies under the bound gets the exact series.
    """
    tolerance = short_tolerance(kernel, sample)

    def members(blocks: list[np.ndarray]) -> Members:
        def of_block(nodes: np.ndarray) -> Members:
            return top_of_columns(kernel.columns(nodes, tolerance), nodes, keys, k)[0]

        pairs, values = joined(map_threads(of_block, blocks))
        doubtful = cut_offs((pairs, values), kernel.n) < tolerance * kernel.error_per_tolerance
        if not doubtful.any():
            return pairs, values
        nodes, kept = np.flatnonzero(doubtful), ~doubtful[pairs[0]]
        exact = top_of_nodes(kernel, [nodes[span] for span in spans(len(nodes), WIDTH)], k, keys)
        return joined([(pairs[:, kept], values[kept]), exact])

    if sample.share_found(members(np.array_split(sample.nodes, 2))) < sample.enough:
        return None
    return members(kernel.blocks())
