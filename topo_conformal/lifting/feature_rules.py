"""The rule `k` for a feature kernel alone, by a search for neighbours."""

import numpy as np

from ..kernels import FeatureKernel
from ..kernels.points import Points, value_of
from ..kernels.search import NeighbourSearch
from ..parallel import compiled
from .rules import Members, top_places
from .sample import ExactSample

_PROMISING = 0.75  # the share that a search has found after two rounds, if it is likely to find enough


@compiled
def _members(
    points: Points, nearest: np.ndarray, scores: np.ndarray, nodes: np.ndarray, k: int, keys: np.ndarray
) -> Members:
    best = np.empty(k)
    values = np.empty(scores.shape[1])
    pairs = np.empty((2, k * len(nodes)), np.int32)
    kept = np.empty(k * len(nodes))
    size = 0
    for node in nodes:
        for place in range(len(values)):
            values[place] = value_of(points, scores[node, place])
        for place in top_places(values, nearest[node], keys, best)[0]:
            pairs[0, size], pairs[1, size], kept[size] = node, nearest[node, place], values[place]
            size += 1
    return pairs[:, :size], kept[:size]


def by_searching(
    features: FeatureKernel, k: int, keys: np.ndarray, sample: ExactSample, rng: np.random.Generator, patient: bool
) -> tuple[Members, Members]:
    """Search until enough of the sample's members are found or the rounds end. Return all members, and the sample's.

    Unless it is `patient`, a search that starts badly ends early.
    """
    search = NeighbourSearch(features, k, keys)

    def members(nodes: np.ndarray) -> Members:
        return _members(features.points, search.nearest, search.scores, nodes, k, keys)

    for done, _ in enumerate(search.rounds(rng), start=1):
        share = sample.share_matched(members(sample.nodes))
        if share >= sample.enough or (not patient and done >= 2 and share < _PROMISING):
            break
    return members(np.arange(len(keys))), members(sample.nodes)
