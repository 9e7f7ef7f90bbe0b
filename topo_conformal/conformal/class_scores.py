"""Scores for classes: probabilities [nodes, classes] in, float64 scores for every label out.

Where a score takes `u`, it is one number in (0, 1] for each node: uniform to randomise, and 1 not to.
"""

import numpy as np

from ..checks import AnyArray, as_array
from ..parallel import compiled, map_threads, spans, vectorised

LARGEST_LOG = 50.0
_LARGEST_PLAIN_ODDS = 1e6


def lac(probabilities: AnyArray) -> np.ndarray:
    """1 - p (Sadinle, Lei and Wasserman, 2019): the smallest sets on average, if the probabilities are right."""
    return 1 - as_array(probabilities)


@compiled
def _odds(p: np.ndarray) -> np.ndarray:
    scores = np.empty_like(p)
    for node in range(len(p)):
        top = np.argmax(p[node])
        rest = 0.0
        for label in range(p.shape[1]):  # 1 - p would round to 0 for a sure class, so add up the others
            rest += p[node, label] * (label != top)  # with a branch, ten classes take 1.4 times as long
        for label in range(p.shape[1]):
            others = rest if label == top else rest - p[node, label] + p[node, top]
            scores[node, label] = others / p[node, label]
    return scores


def _clipped_odds(probabilities: AnyArray) -> np.ndarray:
    scores = _odds(np.ascontiguousarray(as_array(probabilities)))
    return scores.clip(np.exp(-LARGEST_LOG), np.exp(LARGEST_LOG), out=scores)


def log_odds(probabilities: AnyArray) -> np.ndarray:
    """log((1 - p) / p), clipped at ±50. It orders labels as LAC does."""
    scores = _clipped_odds(probabilities)
    return np.log(scores, out=scores)


def odds(probabilities: AnyArray) -> np.ndarray:
    """(1 - p) / p. It orders labels as LAC does, and gives the smallest sets under overlapping conditions.

    Those sets admit a label where 1/p is under a sum of multipliers, one for each of its groups, which is how a
    basis adds thresholds. Above a million the score grows only with its log, so that the solver keeps its precision.

    Example:
        >>> odds([[0.75, 0.25]]).round(2).tolist()
        [[0.33, 3.0]]
    """
    scores = _clipped_odds(probabilities)
    large = scores > _LARGEST_PLAIN_ODDS
    scores[large] = _LARGEST_PLAIN_ODDS * (1 + np.log(scores[large] / _LARGEST_PLAIN_ODDS))
    return scores


@vectorised
def _ranked(p: np.ndarray, u: np.ndarray, by_mass: bool, scores: np.ndarray) -> None:
    """scores = Σ weight of the likelier labels + u · own weight; a weight is p, or 1. Ties go by class number."""
    classes = p.shape[1]
    for node in range(len(p)):
        if classes > 48:
            before = 0.0
            for label in np.argsort(-p[node], kind="mergesort"):
                weight = p[node, label] if by_mass else 1.0
                scores[node, label] = before + u[node] * weight
                before += weight
            continue
        for label in range(classes):
            own = p[node, label]
            before = 0.0
            for other in range(classes):
                likelier = (p[node, other] > own) | ((p[node, other] == own) & (other < label))
                weight = p[node, other] if by_mass else 1.0
                before += weight * likelier  # a product, because a branch would not use vector instructions
            scores[node, label] = before + u[node] * (own if by_mass else 1.0)


def _cumulative(probabilities: AnyArray, u: AnyArray, by_mass: bool) -> np.ndarray:
    p = np.ascontiguousarray(as_array(probabilities))
    scores = np.empty_like(p)
    draws = np.full(len(p), as_array(u))
    map_threads(lambda rows: _ranked(p[rows], draws[rows], by_mass, scores[rows]), spans(len(p), 2**15))
    return scores


def aps(probabilities: AnyArray, u: AnyArray = 1.0) -> np.ndarray:
    """The mass of the likelier labels, plus u · p (Romano, Sesia and Candès, 2020)."""
    return _cumulative(probabilities, u, by_mass=True)


def raps(probabilities: AnyArray, u: AnyArray = 1.0, penalty: float = 0.01, free: int = 1) -> np.ndarray:
    """APS plus `penalty` for each rank beyond the first `free` (Angelopoulos et al., 2021)."""
    return aps(probabilities, u) + penalty * np.maximum(_cumulative(probabilities, 1.0, by_mass=False) - free, 0)


def saps(probabilities: AnyArray, u: AnyArray = 1.0, weight: float = 0.2) -> np.ndarray:
    """u · p_max for the likeliest label, and p_max + (rank - 2 + u) · `weight` for the rest (Huang et al., 2024)."""
    places = _cumulative(probabilities, u, by_mass=False)
    top = as_array(probabilities).max(axis=1, keepdims=True)
    return np.where(places <= 1, places * top, top + (places - 1) * weight)
