"""The scores that need no graph, by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..checks import check_choice
from ..parallel import map_threads, spans
from ..predictive import ClassPredictive, Predictive, ValuePredictive
from ..randomness import uniform
from . import class_scores
from .value_scores import Band, Density, ValueScore

Options: TypeAlias = Mapping[str, Any]

_CHUNK = 2**14  # rows whose temporaries stay in the processor's cache
_PLAIN: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lac": class_scores.lac,
    "odds": class_scores.odds,
    "log_odds": class_scores.log_odds,
    "density": lambda p: -np.log(np.maximum(p, np.exp(-class_scores.LARGEST_LOG))),
}
RANDOMISED: dict[str, tuple[Callable[..., np.ndarray], Options]] = {
    "aps": (class_scores.aps, {"randomize": True}),
    "raps": (class_scores.raps, {"randomize": True, "penalty": 0.01, "free": 1}),
    "saps": (class_scores.saps, {"randomize": True, "weight": 0.2}),
}
CLASS_SCORES = (*_PLAIN, *RANDOMISED)
VALUE_SCORES = ("absolute", "normalized", "signed", "cqr", "density")


def tail_alpha(score: object, alpha: float) -> float:
    """Return the share of misses that each of the score's thresholds may have."""
    return alpha / 2 if score == "signed" else alpha


def in_chunks(function: Callable[[slice], np.ndarray], rows: int) -> np.ndarray:
    """Apply a function to `range(rows)` piece by piece, on all threads."""
    if rows <= _CHUNK:
        return function(slice(None))
    return np.concatenate(map_threads(function, spans(rows, _CHUNK)))


@dataclass(frozen=True)
class ClassScore:
    """`of_rows` gives some rows' scores for every class. The true label's is picked afterwards."""

    of_rows: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of_table(cls, table: np.ndarray) -> "ClassScore":
        return cls(partial(table.take, axis=0))

    def table(self, rows: np.ndarray) -> np.ndarray:
        return in_chunks(lambda span: self.of_rows(rows[span]), len(rows))

    def __call__(self, rows: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.table(rows), y[:, None], axis=1)


Score: TypeAlias = ClassScore | ValueScore


def with_defaults(name: str, defaults: Options, options: Options) -> Options:
    if unknown := set(options) - set(defaults):
        raise ValueError(
            f"The score {name!r} has no option {unknown.pop()!r}. It takes: {', '.join(defaults) or 'none'}."
        )
    return {**defaults, **options}


def _plain(name: str, predictive: ClassPredictive, rows: np.ndarray) -> np.ndarray:
    return _PLAIN[name](predictive.probabilities(rows))


def _ranked(
    name: str, predictive: ClassPredictive, options: Options, seed: int, ids: np.ndarray | None, rows: np.ndarray
) -> np.ndarray:
    u = uniform(seed, "score", rows if ids is None else ids[rows]) if options["randomize"] else 1.0
    others = {key: value for key, value in options.items() if key != "randomize"}
    return RANDOMISED[name][0](predictive.probabilities(rows), u, **others)


def class_score(
    name: str, options: Options, predictive: ClassPredictive, seed: int, ids: np.ndarray | None = None
) -> ClassScore:
    """`ids` key the noise of each row; by default, its number does."""
    name = check_choice("score for classes", "odds" if name == "auto" else name, CLASS_SCORES)
    if name in _PLAIN:
        with_defaults(name, {}, options)
        return ClassScore(partial(_plain, name, predictive))
    return ClassScore(partial(_ranked, name, predictive, with_defaults(name, RANDOMISED[name][1], options), seed, ids))


def value_score(name: str, options: Options, predictive: ValuePredictive) -> ValueScore:
    centre, stddev, quantiles = predictive.centre, predictive.stddev, predictive.quantiles
    if name == "auto":
        name = "cqr" if quantiles else "absolute" if stddev is None else "normalized"
    with_defaults(check_choice("score for values", name, VALUE_SCORES), {}, options)
    ones = np.ones(len(predictive))
    if name == "absolute":
        return Band(centre, centre, ones)
    if name == "signed":
        return Band(*(quantiles or (centre, centre)), ones if stddev is None else stddev, signed=True)
    if name == "cqr" and quantiles:
        return Band(*quantiles, ones)
    if name == "cqr" or stddev is None:
        needed = "a pair of quantiles" if name == "cqr" else "a Normal"
        raise ValueError(f"The score {name!r} needs {needed} as the predictive. Pass one, or use nonconformity='auto'.")
    return Density(centre, stddev) if name == "density" else Band(centre, centre, stddev)


def named_score(name: str, options: Options, predictive: Predictive, seed: int, ids: np.ndarray | None = None) -> Score:
    if isinstance(predictive, ClassPredictive):
        return class_score(name, options, predictive, seed, ids)
    if isinstance(predictive, ValuePredictive):
        return value_score(name, options, predictive)
    raise TypeError(f"There is no score for a {type(predictive).__name__}.")
