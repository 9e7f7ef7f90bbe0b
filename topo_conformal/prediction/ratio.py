"""How much likelier a node's traits are among the unlabelled nodes than among the calibration nodes."""

from collections.abc import Iterable

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from torch_geometric.data import Data

from ..conformal import nodes_needed
from ..conformal.basis import Groups
from ..conformal.scores import tail_alpha
from ..data import degrees, neighbour_mean
from ..data.graph import has_links
from ..estimators import ConformalNodeEstimator
from ..evaluation.shift import feature_traits, thinned
from ..parallel import fixed_order
from ..predictive import ClassPredictive, Predictive

_WALK_STEPS = 4
_LEAST_EFFECTIVE_SHARE = 0.25


def closeness(data: Data, training: np.ndarray) -> np.ndarray:
    """Return [steps, nodes]: the chance that a random walk from each node meets the mask `training` by each step."""
    mean = neighbour_mean(data)
    chances = [np.zeros(data.num_nodes)]
    for _ in range(_WALK_STEPS):
        chances.append(mean @ np.where(training, 1.0, chances[-1]))
    return np.array(chances[1:])


@fixed_order()
def log_odds(traits: Iterable[np.ndarray], labelled: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Return each node's log-odds of being among `unlabelled` and not `labelled`, up to a constant.

    The logistic regression reads the traits' ranks, so that neither their units nor a wild value matter.
    """
    ranks = np.column_stack([stats.rankdata(trait) / len(trait) for trait in traits])
    x = (ranks - 0.5) * np.sqrt(12)  # a variance of 1, without ties
    first, second = thinned(labelled), thinned(unlabelled)
    is_unlabelled = np.repeat([False, True], [len(first), len(second)])
    regression = LogisticRegression(max_iter=1000).fit(x[np.concatenate([first, second])], is_unlabelled)
    return regression.decision_function(x)


def effective_size(weights: np.ndarray) -> float:
    """Return the number of equal weights that would give as steady a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def tamed(log_ratio: np.ndarray, calibration: np.ndarray, alpha: float) -> np.ndarray:
    """Return weights for all nodes that follow the ratio as far as they can while every threshold stays finite.

    The ratio is raised to the largest power up to 1 that leaves a quarter of the calibration nodes' effective size,
    and at least four times what `alpha` needs. A threshold is infinite where a node's own weight is over a share
    `alpha` of the total, so weights are then clipped at about half of that. A node that is unlike every calibration
    node reaches that clip, which asks for about half as many misses there.
    """
    relative = log_ratio - log_ratio[calibration].max()
    least = max(_LEAST_EFFECTIVE_SHARE * len(calibration), 4 * nodes_needed(alpha))
    for power in np.linspace(1, 0.05, 20):
        weights = np.exp((power * relative).clip(-10, 10))  # a weight near 0 would strain the conditional solver
        clipped = np.minimum(weights, alpha / 2 * weights[calibration].sum())
        finite = clipped.max() <= alpha * clipped[calibration].sum()
        if finite and effective_size(weights[calibration]) >= least:
            return clipped
    return np.ones(len(log_ratio))


def _group_totals(weights: np.ndarray, calibration: np.ndarray, groups: Groups, belief: Predictive) -> np.ndarray:
    """Return each group's calibration weight. For groups of classes it is the expected one, which reads no label."""
    if groups.of_labels and isinstance(belief, ClassPredictive):
        return np.bincount(groups.codes, weights[calibration] @ belief.probabilities(calibration), groups.count)
    return np.bincount(groups.codes[calibration], weights[calibration], groups.count)


def tamed_in_groups(weights: np.ndarray, model: ConformalNodeEstimator) -> np.ndarray:
    """Clip the weights further, until none is over a share α of the weight of a group that its node may be in.

    A group with too few calibration nodes for any weights is passed over.
    """
    belief, calibration = model.state_.predictive, model.calibration_[0]
    alpha = tail_alpha(model.nonconformity, model.alpha)
    partitions = [part for part in model.layer_.basis_.parts if isinstance(part, Groups)]
    large_enough = [alpha * _group_totals(np.ones(len(weights)), calibration, part, belief) > 1 for part in partitions]
    while True:
        limits = np.full(len(weights), np.inf)
        for groups, large in zip(partitions, large_enough, strict=True):
            shares = np.where(large, alpha * _group_totals(weights, calibration, groups, belief), np.inf)
            limits = np.minimum(limits, shares.min() if groups.of_labels else shares[groups.codes])
        if (weights <= limits).all():
            return weights
        # No weight falls below the least, at which every group that is large enough passes.
        weights = np.where(weights > limits, np.maximum(0.8 * limits, weights.min()), weights)


def estimated_weights(model: ConformalNodeEstimator, unlabelled: np.ndarray) -> np.ndarray:
    """Return a weight for each node of a calibrated model, all in its own numbering. No calibration label is read."""
    state, calibration = model.state_, model.calibration_[0]
    belief = state.predictive
    traits = [belief.uncertainty(), *feature_traits(state.data).values()]
    traits += list(belief.probabilities().T) if isinstance(belief, ClassPredictive) else [belief.predictions()]
    graph = state.for_layer()
    if has_links(graph):
        near = closeness(graph, np.isin(np.arange(len(belief)), model.used_))
        traits += [degrees(graph), near[0], near[-1]]
    return tamed(log_odds(traits, calibration, unlabelled), calibration, tail_alpha(model.nonconformity, model.alpha))
