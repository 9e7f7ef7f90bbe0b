"""Full conformal prediction, in which a test node's candidate label corrects the calibration nodes too."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..conformal.calibration import Calibration, Rows
from ..conformal.changes import Changes
from ..conformal.rules.conditional import Conditional
from ..conformal.scores import ClassScore, Score
from ..conformal.split import p_values
from ..conformal.value_scores import ValueScore
from ..predictive import Predictive
from .messages import ValueMessages
from .passing import Passing

# It gives the score of a table of forecasts, whose rows belong to these nodes.
Scorer: TypeAlias = Callable[[Predictive, np.ndarray], Score]

_ENTRIES = 2**20  # of the corrected forecasts that are held at once
_ROUNDING = 1e-11  # by which two equal corrections can differ, when their terms are added in another order


class FullCalibration(Calibration):
    """`rows` have the corrected forecast. A candidate is admitted as it would be among all n + 1 labelled nodes."""

    def __init__(
        self,
        rows: Rows,
        labels: np.ndarray,
        passing: Passing,
        scorer: Scorer,
        alpha: float,
        randomize: bool,
        seed: int,
        allow_empty: bool,
    ) -> None:
        super().__init__(rows, labels, alpha, randomize, seed, allow_empty)
        self.labels = labels
        self.passing = passing
        self.scorer = scorer
        self.solvers = [Conditional(self.request, rule.scores, rule.points) for rule in self.rules]
        sizes = abs(self.rules[0].scores)
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        self.typical_score = np.median(sizes) if len(sizes) else 0.0

    def _rounded_up(self, scores: np.ndarray) -> np.ndarray:
        return scores * (1 + _ROUNDING * np.sign(scores)) + _ROUNDING * self.typical_score

    def _changes(self, tests: np.ndarray, levels: np.ndarray) -> list[Changes]:
        """Return, for each tail of the score, what these test nodes with these levels do to the calibration scores."""
        listeners, forecasts = self.passing.with_candidates(tests, levels)
        points = listeners.indices.astype(np.int64)
        score = self.scorer(forecasts, self.passing.nodes[points])
        tails = score(np.arange(len(points)), self.labels[points]).T
        return [Changes(listeners.indptr.astype(np.int64), points, np.ascontiguousarray(tail)) for tail in tails]

    def _pieces(self, tests: np.ndarray) -> list[np.ndarray]:
        """Cut the positions of `tests` into pieces whose corrected forecasts fit into the cache."""
        entries = np.cumsum(1 + self.passing.listener_counts(tests)) * self.passing.effects.shape[1]
        return np.split(np.arange(len(tests)), np.flatnonzero(np.diff(entries // _ENTRIES)) + 1)

    def _thresholds_at(self, rows: Rows, levels: np.ndarray, alpha: float) -> np.ndarray:
        """Return [rows, tails], where each row's label has its level."""
        thresholds = np.empty((len(rows), len(self.solvers)))
        for piece in self._pieces(rows.places):
            points = rows.at(rows.places[piece]).points(levels[piece])
            changes = self._changes(rows.places[piece], levels[piece])
            for tail, solver in enumerate(self.solvers):
                thresholds[piece, tail] = solver.thresholds_after(points, changes[tail], alpha / len(self.solvers))
        return self._rounded_up(thresholds)

    def _sets(self, rows: Rows, score: ClassScore, alpha: float) -> np.ndarray:
        scores = score.table(rows.places)
        classes = scores.shape[1]
        candidates = rows.at(np.repeat(rows.places, classes))
        thresholds = self._thresholds_at(candidates, np.tile(np.arange(classes), len(rows)), alpha)
        if not rows.basis.reads_labels:
            self._warn_of_infinite(thresholds[::classes, 0], rows, alpha)
        return scores <= thresholds.reshape(scores.shape)

    def _within_level(self, rows: Rows, score: ValueScore, level: int, alpha: float) -> np.ndarray:
        """Return [rows, 2], the ends of the admitted values that have this level. NaN means that there are none."""
        messages = self.passing.messages
        assert isinstance(messages, ValueMessages)  # as the score is one for values
        thresholds = self._thresholds_at(rows, np.full(len(rows), level), alpha)
        if level == 0:  # whether a threshold is infinite does not depend on the level
            self._warn_of_infinite(thresholds.max(axis=1), rows, alpha / len(self.solvers))
        ends = score.interval(rows.places, thresholds)
        borders = messages.borders(rows.places)
        lower = np.maximum(ends[:, 0], borders[:, level])
        upper = np.minimum(ends[:, 1], borders[:, level + 1])
        if messages.support.whole:
            lower = np.ceil(lower)
            upper = np.floor(upper)
        within = np.where((lower <= upper)[:, None], np.column_stack([lower, upper]), np.nan)
        # The whole line also holds the numbers that break the labels' range.
        return np.where(np.isinf(ends).all(axis=1, keepdims=True), ends, within)

    def _intervals(self, rows: Rows, score: ValueScore, alpha: float) -> np.ndarray:
        """Return the hull of the admitted values. Each end lies in the outermost level that has any."""
        hull = np.full((len(rows), 2), np.nan)
        levels = range(self.passing.messages.levels)
        for outside_in in (levels, reversed(levels)):
            searching = np.arange(len(rows))
            for level in outside_in:
                if not len(searching):
                    break
                ends = self._within_level(rows.at(rows.places[searching]), score, level, alpha)
                hull[searching, 0] = np.fmin(hull[searching, 0], ends[:, 0])
                hull[searching, 1] = np.fmax(hull[searching, 1], ends[:, 1])
                searching = searching[np.isnan(ends[:, 0])]
        return hull

    def _class_p_values(self, rows: Rows, score: ClassScore, u: np.ndarray) -> np.ndarray:
        labels = range(self.passing.messages.levels)
        return np.hstack([self._tail_p_values(rows, np.full(len(rows), label), u) for label in labels])

    def _tail_p_values(self, rows: Rows, y: np.ndarray, u: np.ndarray) -> np.ndarray:
        own = -self._rounded_up(-rows.score(rows.places, y))
        plain = np.column_stack([p_values(rule.scores, tail, u) for rule, tail in zip(self.rules, own.T, strict=True)])
        levels = self.passing.messages.level_of(rows.places, y)
        for piece in self._pieces(rows.places):
            for tail, changes in enumerate(self._changes(rows.places[piece], levels[piece])):
                tests = np.repeat(piece, np.diff(changes.starts))
                for sign, scores in ((1, changes.scores), (-1, self.rules[tail].scores[changes.points])):
                    counts = (scores > own[tests, tail]) + u[tests] * (scores == own[tests, tail])
                    np.add.at(plain[:, tail], tests, sign * counts / (len(self.labels) + 1))
        return plain
