"""Calibration nodes that lie as far from the training labels as the unlabelled nodes do."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from torch_geometric.data import Data

from ..data import degrees, neighbour_mean
from ..evaluation.shift import feature_traits
from ..randomness import generator
from .ratio import closeness, log_odds

_SMOOTHING_STEPS = (0, 2, 8, 32, 128, 512)
_FIELDS = 3
_TILTS = (0, 1, 3)


def _smooth_fields(data: Data, seed: int) -> Iterator[np.ndarray]:
    """Yield noise on the nodes, smoothed over the graph further and further."""
    mean = neighbour_mean(data)
    fields = generator(seed, "blocks").normal(size=(data.num_nodes, _FIELDS))
    for step in range(max(_SMOOTHING_STEPS) + 1):
        if step in _SMOOTHING_STEPS:
            yield from fields.T
        fields = (fields + mean @ fields) / 2  # keeping half stops the noise from swinging on a bipartite graph


def held_out_in_blocks(data: Data, labelled: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `count` nodes of the mask `labelled`, in blocks. No label's value is read.

    Noise is smoothed over the graph, and the nodes where it is highest are held out: the more smoothing, the larger
    the blocks. The noise may be tilted towards nodes whose degree and features resemble those of the unlabelled nodes.
    Of all these choices, that one wins which is most like the unlabelled nodes, both in that resemblance and in its
    closeness to the labels that remain.
    """
    nodes, unlabelled = np.flatnonzero(labelled), np.flatnonzero(~labelled)
    odds = log_odds([degrees(data), *feature_traits(data).values()], nodes, unlabelled)
    resemblance = stats.rankdata(odds) / data.num_nodes

    def mismatch(held: np.ndarray) -> float:
        training = labelled.copy()
        training[held] = False
        near = closeness(data, training).mean(axis=0)
        return sum(stats.wasserstein_distance(trait[held], trait[unlabelled]) for trait in (near, resemblance))

    choices = []
    for field in _smooth_fields(data, seed):
        for tilt in _TILTS:
            height = stats.rankdata(field[nodes]) + tilt * stats.rankdata(odds[nodes])
            choices.append(nodes[np.argsort(-height, kind="stable")[:count]])
    return np.sort(min(choices, key=mismatch))
