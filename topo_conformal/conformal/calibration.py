"""Rows in, sets or intervals out: the work that `Calibrator` and `ConformalLayer` share."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch

from ..checks import CalibrationWarning, check_alpha
from ..parallel import spans
from ..predictive import ClassPredictive, Predictive
from ..randomness import uniform
from ..targets import target_for
from .basis import Basis
from .rules import Points, Request, Rule, rule_for
from .rules.base import Weights
from .scores import ClassScore, Score, in_chunks
from .split import nodes_needed, p_values
from .value_scores import ValueScore

Alphas: TypeAlias = float | Sequence[float] | None


@dataclass(frozen=True)
class Rows:
    """Some rows, at `places` in a table with this `predictive`. Its `score`, `basis` and `weights` take places.

    A row is a node or anything else. `ids` key the noise of the table's rows; by default, their places do.
    """

    places: np.ndarray
    predictive: Predictive
    score: Score
    basis: Basis
    weights: Callable[[np.ndarray], Weights] | None = None
    ids: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.places)

    def at(self, places: np.ndarray) -> "Rows":
        return replace(self, places=places)

    def points(self, labels: np.ndarray | None = None) -> Points:
        return Points(
            self.places if self.ids is None else self.ids[self.places],
            self.basis.rows(self.places, labels) if self.basis.parts else None,
            self.weights and self.weights(self.places),
        )


def _title(condition: str, name: str) -> str:
    return {"all": "The graph", "label": f"Class {name!r}"}.get(condition, f"The group {condition} {name!r}")


def _with_predictions(regions: np.ndarray, rows: Rows) -> np.ndarray:
    """Add each row's prediction to its set, or stretch its interval to it. That can only raise coverage."""
    if isinstance(rows.predictive, ClassPredictive):
        regions[np.arange(len(rows)), rows.predictive.likeliest(rows.places)] = True
        return regions
    predictions = rows.predictive.predictions()[rows.places]
    return np.column_stack([np.fmin(regions[:, 0], predictions), np.fmax(regions[:, 1], predictions)])


class Calibration:
    """The scores of labelled `rows`, and a rule for each tail of the score. Each tail gets an equal share of α."""

    def __init__(
        self, rows: Rows, labels: np.ndarray, alpha: float, randomize: bool, seed: int, allow_empty: bool
    ) -> None:
        self.target = target_for(rows.predictive)
        self.alpha = alpha
        self.allow_empty = allow_empty
        self.request = Request(bool(rows.basis.parts), rows.weights is not None, randomize, seed)
        points = replace(rows, weights=None).points(labels)
        self.rules = [rule_for(self.request, tail, points) for tail in rows.score(rows.places, labels).T]
        self.counts = {group: int(mask.sum()) for group, mask in rows.basis.members(rows.places, labels).items()}

    def groups(self) -> pd.DataFrame:
        rows = [(*group, count) for group, count in self.counts.items()]
        return pd.DataFrame(rows, columns=["condition", "group", "calibration_nodes"])

    def _short_groups(self, alpha: float) -> dict[tuple[str, str], int]:
        short = {group: count for group, count in self.counts.items() if count < nodes_needed(alpha)}
        return {("all", "nodes"): short["all", "nodes"]} if ("all", "nodes") in short else short

    def _warn_of_short_groups(self, alpha: float) -> None:
        level = alpha / len(self.rules)
        if not (short := self._short_groups(level)):
            return
        effect = "sets rule nothing out" if self.target.answer == "set" else "intervals are infinite"
        effect = f"its {effect}" if len(short) == 1 else f"their {effect}"
        if all(condition == "label" for condition, _ in short):
            effect = "it is in every set" if len(short) == 1 else "they are in every set"
        needs = f"alpha={alpha:g} needs {nodes_needed(level)}"
        if len(short) == 1:
            ((group, count),) = short.items()
            finding = f"{_title(*group)} has {count} calibration nodes and {needs}"
        else:
            examples = ", ".join(
                f"{condition} {name!r} has {count}" for (condition, name), count in list(short.items())[:3]
            )
            finding = f"{len(short)} groups have too few calibration nodes (for example, {examples}) and {needs}"
        warnings.warn(
            f"{finding}, so {effect}. Label more nodes or raise alpha.",
            CalibrationWarning,
            stacklevel=4,
        )

    def _thresholds(self, rule: Rule, rows: Rows, alpha: float) -> np.ndarray:
        pieces = [rule.thresholds(rows.at(rows.places[span]).points(), alpha) for span in spans(len(rows), rule.chunk)]
        thresholds = np.concatenate([[], *pieces])
        self._warn_of_infinite(thresholds, rows, alpha)
        return thresholds

    def _warn_of_infinite(self, thresholds: np.ndarray, rows: Rows, alpha: float) -> None:
        infinite = np.isposinf(thresholds)
        if infinite.any() and not self._short_groups(alpha):
            warnings.warn(
                f"{infinite.sum()} of {len(rows)} nodes, such as node {rows.places[infinite][0]}, have fewer than the "
                f"{nodes_needed(alpha)} calibration nodes like them that alpha={alpha:g} needs, so they get every "
                "label or an infinite interval. Label more nodes, raise alpha, or use fewer conditions.",
                CalibrationWarning,
                stacklevel=6,
            )

    def _sets(self, rows: Rows, score: ClassScore, alpha: float) -> np.ndarray:
        (rule,) = self.rules
        if not rows.basis.reads_labels:
            thresholds = self._thresholds(rule, rows, alpha)
            return in_chunks(lambda span: score.of_rows(rows.places[span]) <= thresholds[span, None], len(rows))
        scores = score.table(rows.places)
        sets, classes = np.empty(scores.shape, bool), scores.shape[1]
        for span in spans(len(rows), 1 + 2 * rule.chunk // classes):  # each (row, class) is a point of its own
            places = rows.places[span]
            points = rows.at(np.repeat(places, classes)).points(np.tile(np.arange(classes), len(places)))
            sets[span] = rule.admits(points, scores[span].ravel(), alpha).reshape(-1, classes)
        return sets

    def _intervals(self, rows: Rows, score: ValueScore, alpha: float) -> np.ndarray:
        thresholds = [self._thresholds(rule, rows, alpha / len(self.rules)) for rule in self.rules]
        return score.interval(rows.places, np.column_stack(thresholds))

    def answers(self, kind: str, rows: Rows, alpha: Alphas) -> torch.Tensor:
        """Return the rows' sets or intervals, as `kind` says. Several α add a first axis."""
        if kind != self.target.answer:
            raise ValueError(f"The calibration was for {self.target.name}. Call predict_{self.target.answer}.")
        levels = np.asarray(self.alpha if alpha is None else alpha)
        results = []
        for level in map(check_alpha, levels.ravel()):
            self._warn_of_short_groups(level)
            if isinstance(rows.score, ClassScore):
                regions = self._sets(rows, rows.score, level)
            else:
                regions = self._intervals(rows, rows.score, level)
            results.append(regions if self.allow_empty else _with_predictions(regions, rows))
        return torch.from_numpy(np.stack(results) if levels.ndim else results[0])

    def _tail_p_values(self, rows: Rows, y: np.ndarray, u: np.ndarray) -> np.ndarray:
        """Return [rows, tails] for one candidate label a row."""
        scores = rows.score(rows.places, y).T
        return np.column_stack([p_values(rule.scores, tail, u) for rule, tail in zip(self.rules, scores, strict=True)])

    def _class_p_values(self, rows: Rows, score: ClassScore, u: np.ndarray) -> np.ndarray:
        return p_values(self.rules[0].scores, score.table(rows.places), u[:, None])

    def p_values(self, rows: Rows, y: np.ndarray | None) -> torch.Tensor:
        """Return the marginal p-values, for every class or for the values `y`."""
        ids = replace(rows, basis=Basis([]), weights=None).points().ids
        u = uniform(self.request.seed, "p-value", ids) if self.request.randomize else np.ones(len(rows))
        if isinstance(rows.score, ClassScore):
            return torch.from_numpy(self._class_p_values(rows, rows.score, u))
        if y is None:
            raise ValueError("For values, pass the candidate value of each node as y.")
        return torch.from_numpy(np.minimum(len(self.rules) * self._tail_p_values(rows, y, u).min(axis=1), 1))
