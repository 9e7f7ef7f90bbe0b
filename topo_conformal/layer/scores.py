"""Scores that read the graph: those that spread over it, and the user's own functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch_geometric.data import Data

from ..checks import as_array, check_choice, check_finite
from ..conformal import scores
from ..conformal.scores import VALUE_SCORES, ClassScore, Options, Score, with_defaults
from ..conformal.shaped_scores import Leaning, ShapedScore, absurd_score
from ..conformal.value_scores import Searched
from ..data import feature_matrix, neighbour_mean
from ..data.cache import remembered
from ..data.graph import NeighbourMean
from ..kernels.nearest import nearest_by_features
from ..predictive import ClassPredictive, Predictive
from ..propagation.calibration import Scorer
from ..randomness import generator
from ..targets.shaped import ShapedPredictive
from ..targets.transforms import Transform

Nonconformity: TypeAlias = str | Callable[..., ArrayLike | torch.Tensor]

_DIFFUSED: dict[str, Options] = {
    "daps": {"base": "aps", "weight": 0.5},
    "snaps": {"base": "aps", "weight": 1 / 3, "feature_weight": 1 / 3, "k": 20},
    "hyperedge_diffusion": {"base": "aps", "weight": 0.5},
}
CLASS_SCORES = (*scores.CLASS_SCORES, *_DIFFUSED)


def check_score(score: Nonconformity, predictive: type[Predictive]) -> None:
    if isinstance(score, str):
        check_choice("score", score, ["auto", *(CLASS_SCORES if predictive is ClassPredictive else VALUE_SCORES)])


def _diffused(name: str, data: Data, base: np.ndarray, settings: Options, seed: int) -> np.ndarray:
    """Mix each node's scores with its neighbours' and, for SNAPS, with those of nodes with similar features."""
    shares = [settings["weight"], settings.get("feature_weight", 0)]
    if min(shares) < 0 or sum(shares) > 1:
        raise ValueError(f"The weights of {name!r} must not be negative and must add up to at most 1, got {shares}.")
    mixed = neighbour_mean(data, name == "hyperedge_diffusion") @ base
    mixed *= shares[0]
    if shares[1]:

        def similar() -> NeighbourMean:
            nearest = nearest_by_features(feature_matrix(data), settings["k"], generator(seed, "snaps"))
            return NeighbourMean(nearest, False)

        mixed += shares[1] * (remembered([data.x], ("snaps", settings["k"], seed), similar) @ base)
    return torch.from_numpy(mixed).add_(torch.from_numpy(base), alpha=1 - sum(shares)).numpy()


def _users_table(result: ArrayLike | torch.Tensor, predictive: ClassPredictive) -> np.ndarray:
    table = as_array(result)
    if table.ndim != 2 or len(table) != len(predictive) or table.shape[1] > predictive.classes:
        raise ValueError(f"The score function must return [nodes, classes], got the shape {list(table.shape)}.")
    check_finite("the scores", table, "Check the score function.", allow_infinite=True)
    return np.pad(table, [(0, 0), (0, predictive.classes - table.shape[1])], constant_values=table.max())


@dataclass(frozen=True)
class _UsersValueScore:
    function: Callable[..., ArrayLike | torch.Tensor]
    data: Data
    predictive: Predictive
    options: Options

    def __call__(self, y: np.ndarray) -> np.ndarray:
        result = self.function(self.data, self.predictive.for_users(), torch.from_numpy(y), **self.options)
        return as_array(result).reshape(len(y))


def _named_shaped(name: str, options: Options, predictive: ShapedPredictive, cap: float | None = None) -> ShapedScore:
    """A named score works on the model's scale."""
    centre, stddev = predictive.centre, predictive.uncertainty()
    named = scores.value_score(name, options, predictive)
    if name == "auto" and predictive.transform.name is not None:
        named = Leaning.shortest(centre, stddev, predictive.transform)
    cap = absurd_score(named, centre, stddev) if cap is None else cap
    return ShapedScore(named, centre, predictive.transform, predictive.support, cap)


def _shaped(data: Data, score: Nonconformity, options: Options, predictive: ShapedPredictive) -> ShapedScore:
    if isinstance(score, str):
        return _named_shaped(score, options, predictive)
    normal = predictive.distribution()  # a user's function works in the user's units
    centre, stddev = as_array(normal.mean), as_array(normal.stddev)
    searched = Searched(_UsersValueScore(score, data, predictive, options), centre)
    return ShapedScore(searched, centre, Transform(), predictive.support, absurd_score(searched, centre, stddev))


def reads_one_node(score: Nonconformity) -> bool:
    """Tell whether a node's score is known to depend on its own forecast alone."""
    return isinstance(score, str) and score not in _DIFFUSED


def scorer_for(name: str, options: Options, forecast: Predictive, seed: int) -> Scorer:
    """Return the function that scores corrections of `forecast`. Whatever is not of one node stays as it is there."""
    read = forecast.for_score(name)
    cap = _named_shaped(name, options, read).cap if isinstance(read, ShapedPredictive) else None

    def scorer(corrected: Predictive, nodes: np.ndarray) -> Score:
        read = corrected.for_score(name)
        if isinstance(read, ShapedPredictive):
            return _named_shaped(name, options, read, cap)
        return scores.named_score(name, options, read, seed, nodes)

    return scorer


def score_on(data: Data, score: Nonconformity, options: Options, predictive: Predictive, seed: int) -> Score:
    """Return the score of all of the graph's nodes."""
    check_score(score, type(predictive))
    if isinstance(predictive, ShapedPredictive):
        return _shaped(data, score, options, predictive)
    if callable(score) and isinstance(predictive, ClassPredictive):
        return ClassScore.of_table(_users_table(score(data, predictive.for_users(), **options), predictive))
    if callable(score):
        return Searched(_UsersValueScore(score, data, predictive, options), predictive.predictions())
    if score not in _DIFFUSED:
        return scores.named_score(score, options, predictive, seed)
    settings = with_defaults(score, _DIFFUSED[score], options)
    base = score_on(data, settings["base"], {}, predictive, seed)
    assert isinstance(base, ClassScore)  # check_score has seen to that
    return ClassScore.of_table(_diffused(score, data, base.table(np.arange(len(predictive))), settings, seed))
