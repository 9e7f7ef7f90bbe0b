"""Which way finds the members under the rules `k` and `threshold`.

Work is counted, never timed, so that every machine makes the same choice. Its unit is one multiplication of the
series, about 0.08 ns on one core.
"""

import math
import warnings

import numpy as np

from ..kernels import FeatureKernel, GraphKernel
from ..parallel import fixed_order
from ..randomness import generator, uniform
from . import rules
from .feature_rules import by_searching
from .local_rules import by_pushing, by_short_series, short_tolerance
from .sample import ENOUGH, ExactSample
from .similarity import Similarity, series_work

_EXACT_NODES = 5_000  # "auto" is exact up to this size
_EXACT_WORK = 3e10  # and for a graph kernel alone up to this work: a few seconds
_HOPELESS_WORK = 4e13
_AFFORDABLE = 8  # a search that falls short gives way to all pairs, if they are at most this many times its work
_MOVE = 50  # the work of one move of a push
_PAIR = 12  # the work of writing and ranking one entry of a block


class ApproximationWarning(UserWarning):
    """The lifting found fewer than 99% of a sample's exact members."""


def find_members(kernel: Similarity, k: int | None, threshold: float, way: str, seed: int) -> rules.Members:
    """Return the members under the rule `k` or, without it, under `threshold`.

    The ways "auto" and "local" may approximate. They need built-in kernels, alone or in a product.
    """
    keys = uniform(seed, "tie", kernel.order)
    members = None
    if way == "local" or (way == "auto" and kernel.n > _EXACT_NODES):
        with fixed_order():
            if isinstance(kernel.graph, GraphKernel):
                members = _along_graph(kernel, kernel.graph, k, threshold, keys, way)
            elif isinstance(kernel.features, FeatureKernel) and k:
                members = _by_features(kernel, kernel.features, k, keys, way, seed)
    if members is not None:
        return members
    return rules.by_count(kernel, k, keys) if k else rules.by_threshold(kernel, threshold)


def _feature_work(kernel: Similarity) -> float:
    """Return the work of all columns of the feature kernel, if there is one."""
    if not isinstance(kernel.features, FeatureKernel):
        return 0.0
    shared = np.square(np.diff(kernel.features.users.starts), dtype=float).sum()
    return kernel.n**2 * (_PAIR + kernel.features.points.dense.shape[1] / 2) + 20 * shared


def _along_graph(
    kernel: Similarity, graph: GraphKernel, k: int | None, threshold: float, keys: np.ndarray, way: str
) -> rules.Members | None:
    """Push if that is less work than a series, and else cut the series short. `None` asks for the exact way."""
    exact_work = series_work(graph.kernel, graph.laplacian)
    if way == "auto" and (graph.dense is not None or (kernel.features is None and exact_work <= _EXACT_WORK)):
        return None
    sample = ExactSample(kernel, k, threshold, keys)
    work = series_work(graph.kernel, graph.laplacian, short_tolerance(kernel, sample)) if k else exact_work
    work += _PAIR * kernel.n**2 + _feature_work(kernel)
    moves_per_node = math.inf if way == "local" else work / _MOVE / kernel.n
    members = by_pushing(kernel, graph, k, threshold, keys, sample, moves_per_node)
    if members is not None:
        return members
    if way == "local" or work > _HOPELESS_WORK:
        remedy = "Lower t or kappa" if kernel.features is None else "Lower t, kappa, gamma or k"
        raise ValueError(
            f"{graph.kernel} spreads too far over this graph for the local way to find 99% of the members. "
            f"{remedy}, or pass way='series', which is exact and takes time in proportion to nodes × edges."
        )
    return by_short_series(kernel, k, keys, sample) if k else None


def _search_work(features: FeatureKernel, k: int) -> float:
    """Return about the work of a search that succeeds early."""
    points = features.points
    pair = 200 + 3 * points.dense.shape[1] + 50 * len(points.sparse.values) / len(points.dense)
    return len(points.dense) * 120 * (k + 4) * pair


def _by_features(
    kernel: Similarity, features: FeatureKernel, k: int, keys: np.ndarray, way: str, seed: int
) -> rules.Members | None:
    """Search, unless comparing all pairs costs about as little. `None` asks for the exact way."""
    ratio = _feature_work(kernel) / _search_work(features, k) if way == "auto" else math.inf
    if ratio <= 1:
        return None
    sample = ExactSample(kernel, k, 0.0, keys)
    needed = ratio > _AFFORDABLE
    members, of_sample = by_searching(features, k, keys, sample, generator(seed, "projection trees"), patient=needed)
    share = sample.share_matched(of_sample)
    if share < ENOUGH:
        if not needed:
            return None
        warnings.warn(
            f"The search by features found {math.floor(100 * share)}% of the exact members of a sample of nodes. "
            f"The members that it chose have {of_sample[1].sum() / sample.members[1].sum():.0%} of their similarity. "
            "Reduce the features to fewer dimensions, multiply by a graph kernel, or pass way='series', which is "
            "exact and takes time in proportion to nodes².",
            ApproximationWarning,
            stacklevel=2,
        )
    return members
