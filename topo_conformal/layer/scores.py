"""Scores by name, among them those that spread over the graph."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..checks import as_array, check_choice, check_finite
from ..conformal import class_scores
from ..conformal.value_scores import Band, Density, Searched, ValueScore
from ..data import feature_matrix, neighbour_mean
from ..data.cache import remembered
from ..data.graph import NeighbourMean
from ..kernels.nearest import nearest_by_features
from ..parallel import map_threads, spans
from ..predictive import ClassPredictive, ValuePredictive
from ..randomness import generator, uniform

ClassScore = Callable[[np.ndarray], np.ndarray]  # from nodes to their scores for every label

_PLAIN: dict[str, Callable[..., np.ndarray]] = {
    "lac": class_scores.lac,
    "log_odds": class_scores.log_odds,
    "density": lambda p: -np.log(np.maximum(p, np.exp(-class_scores.LARGEST_LOG))),
}
_RANDOMISED: dict[str, Callable[..., np.ndarray]] = {
    "aps": class_scores.aps,
    "raps": class_scores.raps,
    "saps": class_scores.saps,
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "aps": {"randomize": True},
    "raps": {"randomize": True, "penalty": 0.01, "free": 1},
    "saps": {"randomize": True, "weight": 0.2},
    "daps": {"base": "aps", "weight": 0.5},
    "snaps": {"base": "aps", "weight": 1 / 3, "feature_weight": 1 / 3, "k": 20},
    "hyperedge_diffusion": {"base": "aps", "weight": 0.5},
}
CLASS_SCORES = (*_PLAIN, *_OPTIONS)
VALUE_SCORES = ("absolute", "normalized", "signed", "cqr", "density")


def _settings(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    defaults = _OPTIONS.get(name, {})
    if unknown := set(options) - set(defaults):
        raise ValueError(
            f"The score {name!r} has no option {unknown.pop()!r}. It takes: {', '.join(defaults) or 'none'}."
        )
    return {**defaults, **options}


def _diffused(name: str, data: Data, base: np.ndarray, settings: Mapping[str, Any], seed: int) -> np.ndarray:
    """Mix each node's scores with its neighbours' and, for SNAPS, with those of nodes with similar features."""
    shares = [settings["weight"], settings.get("feature_weight", 0)]
    if min(shares) < 0 or sum(shares) > 1:
        raise ValueError(f"The weights of {name!r} must not be negative and must add up to at most 1, got {shares}.")
    mixed = neighbour_mean(data, name == "hyperedge_diffusion") @ base
    mixed *= shares[0]
    if shares[1]:

        def similar() -> NeighbourMean:
            return NeighbourMean(
                nearest_by_features(feature_matrix(data), settings["k"], generator(seed, "snaps")), False
            )

        mixed += shares[1] * (remembered([data.x], ("snaps", settings["k"], seed), similar) @ base)
    return torch.from_numpy(mixed).add_(torch.from_numpy(base), alpha=1 - sum(shares)).numpy()


def _plain(name: str, predictive: ClassPredictive, nodes: np.ndarray) -> np.ndarray:
    return _PLAIN[name](predictive.probabilities(nodes))


def _ranked(
    name: str, predictive: ClassPredictive, seed: int, nodes: np.ndarray, randomize: bool, **options: Any
) -> np.ndarray:
    return _RANDOMISED[name](
        predictive.probabilities(nodes), uniform(seed, "score", nodes) if randomize else 1.0, **options
    )


def class_score(
    score: str | Callable, options: Mapping[str, Any], data: Data, predictive: ClassPredictive, seed: int
) -> ClassScore:
    if callable(score):
        table = as_array(score(data, predictive.for_users(), **options)).copy()
        if table.ndim != 2 or len(table) != len(predictive) or table.shape[1] > predictive.classes:
            raise ValueError(f"The score function must return [nodes, classes], got the shape {list(table.shape)}.")
        check_finite("the scores", table, "Check the score function.", allow_infinite=True)
        table = np.pad(table, [(0, 0), (0, predictive.classes - table.shape[1])], constant_values=table.max())
        return partial(table.take, axis=0)
    name = check_choice("score for classes", "log_odds" if score == "auto" else score, CLASS_SCORES)
    settings = _settings(name, options)
    if name in _PLAIN:
        return partial(_plain, name, predictive)
    if name in _RANDOMISED:
        return partial(_ranked, name, predictive, seed, **settings)
    base = in_chunks(class_score(settings["base"], {}, data, predictive, seed), np.arange(len(predictive)))
    table = _diffused(name, data, base, settings, seed)
    return partial(table.take, axis=0)


def in_chunks(function: Callable[[np.ndarray], np.ndarray], nodes: np.ndarray, size: int = 2**14) -> np.ndarray:
    """Apply a function of nodes piece by piece, so that its temporaries stay in the processor's cache."""
    if len(nodes) <= size:
        return function(nodes)
    return np.concatenate(map_threads(lambda span: function(nodes[span]), spans(len(nodes), size)))


def value_score(
    score: str | Callable, options: Mapping[str, Any], data: Data, predictive: ValuePredictive
) -> ValueScore:
    centre, stddev, ones = predictive.centre, predictive.stddev, np.ones(len(predictive))
    if callable(score):
        return Searched(
            lambda y: as_array(score(data, predictive.for_users(), torch.from_numpy(y), **options)).reshape(len(y)),
            centre,
        )
    automatic = "cqr" if predictive.quantiles else "absolute" if stddev is None else "normalized"
    name = check_choice("score for values", automatic if score == "auto" else score, VALUE_SCORES)
    _settings(name, options)
    if name == "absolute":
        return Band(centre, centre, ones)
    if name == "signed":
        return Band(*(predictive.quantiles or (centre, centre)), ones if stddev is None else stddev, signed=True)
    if name == "cqr" and predictive.quantiles:
        return Band(*(predictive.quantiles or (centre, centre)), ones)
    if name == "cqr" or stddev is None:
        needed = "a pair of quantiles" if name == "cqr" else "a Normal"
        raise ValueError(f"The score {name!r} needs {needed} as the predictive. Pass one, or use nonconformity='auto'.")
    return Density(centre, stddev) if name == "density" else Band(centre, centre, stddev)
