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
from .sample import ExactSample
from .similarity import FIRST_TOLERANCE, Similarity, series_work

WAYS = ("auto", "dense", "series", "local", "rough")
_ENOUGH = {"auto": 0.99, "local": 0.99, "rough": 0.9}  # the share of a sample's exact members that a way must find
_EXACT_NODES = 5_000  # only "local" approximates up to this size
_EXACT_WORK = 3e10  # "auto" is also exact up to this work: a few seconds
_HOPELESS_WORK = 4e13
_AFFORDABLE = 8  # a search that falls short gives way to all pairs, if they are at most this many times its work
_MOVE = 100  # the work of one move of a push
_PAIR = 12  # the work of writing and ranking one entry of a block
_EXPONENTIAL = 60


class ApproximationWarning(UserWarning):
    """The lifting found fewer of a sample's exact members than it aimed at."""


def find_members(kernel: Similarity, k: int | None, threshold: float, way: str, seed: int) -> rules.Members:
    """Return the members under the rule `k` or, without it, under `threshold`.

    Every way but "dense" and "series" may approximate, and needs built-in kernels, alone or in a product.
    """
    keys = uniform(seed, "tie", kernel.order)
    members = None
    if not _stays_exact(kernel, way):
        with fixed_order():
            if isinstance(kernel.graph, GraphKernel):
                members = _along_graph(kernel, kernel.graph, k, threshold, keys, way)
            elif isinstance(kernel.features, FeatureKernel) and k:
                members = _by_features(kernel, kernel.features, k, keys, way, seed)
    if members is not None:
        return members
    return rules.by_count(kernel, k, keys) if k else rules.by_threshold(kernel, threshold)


def _stays_exact(kernel: Similarity, way: str) -> bool:
    """Tell whether the exact members are asked for, or cost too little to be worth approximating."""
    if way == "local":
        return False
    if way in ("dense", "series") or kernel.n <= _EXACT_NODES:
        return True
    work = _feature_work(kernel)
    if isinstance(kernel.graph, GraphKernel):
        if kernel.graph.dense is not None:
            return True
        work += series_work(kernel.graph.kernel, kernel.graph.laplacian)
    return way == "auto" and work <= _EXACT_WORK


def _feature_work(kernel: Similarity) -> float:
    """Return the work of all columns of the feature kernel, if there is one."""
    if not isinstance(kernel.features, FeatureKernel):
        return 0.0
    shared = np.square(np.diff(kernel.features.users.starts), dtype=float).sum()
    pair = _PAIR + kernel.features.points.dense.shape[1] / 2
    if kernel.features.name == "rbf":
        pair += _EXPONENTIAL
    return kernel.n**2 * pair + 20 * shared


def _along_graph(
    kernel: Similarity, graph: GraphKernel, k: int | None, threshold: float, keys: np.ndarray, way: str
) -> rules.Members | None:
    """Push if that is less work than a series, and else cut the series short. `None` asks for the exact way."""
    sample = ExactSample(kernel, k, threshold, keys, _ENOUGH[way])
    work = series_work(graph.kernel, graph.laplacian, short_tolerance(kernel, sample) if k else FIRST_TOLERANCE)
    work += _PAIR * kernel.n**2 + _feature_work(kernel)
    moves_per_node = math.inf if way == "local" else work / _MOVE / kernel.n
    members = by_pushing(kernel, graph, k, threshold, keys, sample, moves_per_node, rough=way == "rough")
    if members is not None:
        return members
    if way == "local" or work > _HOPELESS_WORK:
        remedy = "Lower t or kappa" if kernel.features is None else "Lower t, kappa, gamma or k"
        raise ValueError(
            f"{graph.kernel} spreads too far over this graph for the local way to find {sample.enough:.0%} of the "
            f"members. {remedy}, or pass way='series', which is exact and takes time in proportion to nodes × edges."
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
    ratio = math.inf if way == "local" else _feature_work(kernel) / _search_work(features, k)
    if ratio <= 1:
        return None
    sample = ExactSample(kernel, k, 0.0, keys, _ENOUGH[way])
    needed = ratio > _AFFORDABLE
    members, of_sample = by_searching(features, k, keys, sample, generator(seed, "projection trees"), patient=needed)
    share = sample.share_matched(of_sample)
    if share < sample.enough:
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
