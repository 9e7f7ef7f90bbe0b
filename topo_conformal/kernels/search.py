"""Each node's nearest nodes by features, in rounds whose cost for a node does not grow with the graph.

Random projection trees and shared sparse columns give first guesses, and walks over the neighbours' neighbours
improve them. Within a round, a node writes only its own list and reads no list that is being written, so the
threads cannot change the result.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..parallel import compiled, inner, map_threads, spans
from .candidates import LEAF, beside, sharing_columns, tree_order
from .features import FeatureKernel
from .local import heaviest_first
from .points import Points, score, spread_row

_TREES = 4
_LINKS = 16  # a walk leaves a node by this many of its nearest, and as many of those to whom it is near
_BEAMS = (1, 1, 1, 2, 4)  # how many lists' worth of nodes a walk keeps in view, round by round
_COLUMN_BUDGETS = (2_000, 16_000)
_SHARE = 4096  # nodes in one piece of work


@inner
def _insert(nodes: np.ndarray, scores: np.ndarray, keys: np.ndarray, node: int, node_score: float) -> int:
    """Put a node into a list that runs by falling score, then by key. Return its place, past the end if it has none."""
    place = len(nodes)
    while place > 0:
        ahead = place - 1
        if scores[ahead] > node_score or (scores[ahead] == node_score and keys[nodes[ahead]] < keys[node]):
            break
        if place < len(nodes):
            nodes[place], scores[place] = nodes[ahead], scores[ahead]
        place = ahead
    if place < len(nodes):
        nodes[place], scores[place] = node, node_score
    return place


@compiled
def _improve(
    points: Points,
    keys: np.ndarray,
    nearest: np.ndarray,
    scores: np.ndarray,
    centres: np.ndarray,
    guesses: np.ndarray,
    links: np.ndarray,
    beam: int,
) -> None:
    """Offer each centre its row of `guesses`, then the `links` of its `beam` best nodes until none is new."""
    width = nearest.shape[1]
    seen = np.full(len(keys), -1, np.int32)  # by which centre
    left = np.full(len(keys), -1, np.int32)  # by which centre's walk
    spread = np.zeros(points.sparse_width)
    pool, pool_scores = np.empty(beam, np.int32), np.empty(beam)
    for row, centre in enumerate(centres):
        spread_row(points, centre, 1.0, spread)
        pool[:], pool_scores[:] = -1, -np.inf
        for place in range(width):
            pool[place], pool_scores[place] = nearest[centre, place], scores[centre, place]
            if pool[place] >= 0:
                seen[pool[place]] = centre
        offered, place = guesses[row], 0
        for _ in range(4 * beam):  # a long chain of ever better nodes must not make one walk long
            for node in offered:
                if node >= 0 and seen[node] != centre:
                    seen[node] = centre
                    node_score = score(points, centre, spread, node)
                    if node_score >= pool_scores[-1]:
                        place = min(place, _insert(pool, pool_scores, keys, node, node_score))
            while place < beam and (pool[place] < 0 or left[pool[place]] == centre):
                place += 1
            if place == beam or not links.size:
                break
            left[pool[place]] = centre
            offered = links[pool[place]]
        for place in range(width):
            nearest[centre, place], scores[centre, place] = pool[place], pool_scores[place]
        spread_row(points, centre, -1.0, spread)


@compiled
def _links(nearest: np.ndarray, scores: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each node's nearest nodes, and the nearest of those that list it, [nodes, 2 · _LINKS]."""
    links = np.full((len(nearest), 2 * _LINKS), -1, np.int32)
    back_scores = np.full((len(nearest), _LINKS), -np.inf)
    for node in range(len(nearest)):
        links[node, :_LINKS] = nearest[node, :_LINKS]
        for place, other in enumerate(nearest[node]):
            if other >= 0 and other != node:
                _insert(links[other, _LINKS:], back_scores[other], keys, node, scores[node, place])
    return links


class NeighbourSearch:
    """The best nodes found so far for each node, itself included. Ties go to the lowest of the `keys`.

    Attributes:
        nearest: [nodes, at least k], best first, and -1 where a place is still empty.
        scores: Their exact scores, as `Points` defines them.
    """

    def __init__(self, features: FeatureKernel, k: int, keys: np.ndarray) -> None:
        self.features = features
        self.points = features.points
        self.keys = keys
        self.nearest = np.full((len(keys), max(k + 4, _LINKS)), -1, np.int32)
        self.scores = np.full(self.nearest.shape, -np.inf)

    def rounds(self, rng: np.random.Generator) -> Iterator[None]:
        """Improve the lists, and pause after each round, so that the caller can stop once they are good enough."""
        n, width = self.nearest.shape
        shuffled = np.argsort(self.keys).astype(np.int32)
        trees = map_threads(lambda draws: tree_order(self.points, shuffled, draws), list(rng.random((_TREES, n))))
        order = trees[0]  # nodes that follow each other in it read the same rows, which the cache then holds
        self._offer(order, lambda places: order[places, None])
        for tree in trees:
            self._offer(tree, lambda places: beside(tree, places, max(LEAF, width // 2)))  # noqa: B023
        if self.points.gamma and self.points.sparse_width:  # of the rows that share no column, the shortest are nearest
            shortest = shuffled[np.argsort(self.points.halves[shuffled], kind="stable")[:width]]
            self._offer(order, lambda places: np.tile(shortest, (len(places), 1)))
        budgets = list(_COLUMN_BUDGETS) if self.points.sparse_width else []
        for beam in _BEAMS:
            if budgets:
                self._offer_sharers(order, budgets.pop(0))
                yield
            links = _links(self.nearest, self.scores, self.keys)
            self._offer(order, lambda places: np.empty((len(places), 0), np.int32), links, beam)
            yield

    def _offer_sharers(self, order: np.ndarray, budget: int) -> None:
        users = heaviest_first(self.features.users, self.keys)
        count = 8 * self.nearest.shape[1]
        self._offer(order, lambda places: sharing_columns(self.points, users, order[places], budget, count))

    def _offer(
        self,
        order: np.ndarray,
        guesses: Callable[[np.ndarray], np.ndarray],
        links: np.ndarray | None = None,
        beam: int = 1,
    ) -> None:
        """Offer all nodes the guesses for their places in `order`, and let them walk along any `links`."""
        n, width = self.nearest.shape
        links = np.empty((0, 0), np.int32) if links is None else links

        def improve(span: slice) -> None:
            offered = guesses(np.arange(span.start, span.stop))
            _improve(self.points, self.keys, self.nearest, self.scores, order[span], offered, links, beam * width)

        map_threads(improve, spans(n, max(_SHARE, n // 256)))
