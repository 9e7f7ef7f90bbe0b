"""Thresholds when each test point changes a few of the calibration scores, as in full conformal prediction."""

from typing import NamedTuple

import numpy as np

from ..parallel import compiled, inner, vectorised
from . import simplex
from .simplex import Vertex


class Changes(NamedTuple):
    """For test point i, the calibration `points[starts[i] : starts[i + 1]]` have these `scores` in place of theirs."""

    starts: np.ndarray
    points: np.ndarray
    scores: np.ndarray

    def of(self, tests: np.ndarray) -> "Changes":
        """Return the changes of these test points, in their order."""
        counts = np.diff(self.starts)[tests]
        starts = np.concatenate([[0], np.cumsum(counts)])
        entries = np.arange(starts[-1]) + np.repeat(self.starts[tests] - starts[:-1], counts)
        return Changes(starts, self.points[entries], self.scores[entries])

    def where(self, kept: np.ndarray) -> "Changes":
        """Return only the entries in the mask `kept`."""
        return Changes(np.concatenate([[0], np.cumsum(kept)])[self.starts], self.points[kept], self.scores[kept])


@compiled
def order_statistics(ordered: np.ndarray, ranks: np.ndarray, changes: Changes) -> np.ndarray:
    """Return for each test point the score of its rank, from 1 to n. `changes.points` are places in `ordered`.

    With k changes, that score is a new one, or an old one within k places of the rank.
    """
    result = np.empty(len(ranks))
    for test, rank in enumerate(ranks):
        places = changes.points[changes.starts[test] : changes.starts[test + 1]]
        scores = changes.scores[changes.starts[test] : changes.starts[test + 1]]
        old = ordered[rank - 1]
        crossings = 0
        for k, place in enumerate(places):
            crossings += not (max(ordered[place], scores[k]) < old or min(ordered[place], scores[k]) > old)
        if not crossings:
            result[test] = old
            continue
        first = max(rank - 1 - len(places), 0)
        window = ordered[first : rank + len(places)]
        stays = np.ones(len(window), np.bool_)
        stays[places[(places >= first) & (places < first + len(window))] - first] = False
        below = first - np.sum(places < first)
        result[test] = np.sort(np.concatenate((window[stays], scores)))[rank - 1 - below]
    return result


class Replacements(NamedTuple):
    """`Changes` in the units of a vertex. Each entry has its point's new residual, nudge and slack."""

    starts: np.ndarray
    points: np.ndarray
    residuals: np.ndarray
    nudges: np.ndarray
    slack: np.ndarray


def with_spare_points(vertex: Vertex, spare: int) -> Vertex:
    """Return a copy with `spare` points after the basis. They have no size, so they change no solution."""
    d = len(vertex.pull)
    rows, sizes, residuals, sides = (
        np.insert(part, np.full(spare, d), 0, axis=0)
        for part in (vertex.rows, vertex.sizes, vertex.residuals, vertex.sides)
    )
    return Vertex(rows, rows.T.copy(), sizes, residuals, sides, vertex.inverse, vertex.pull.copy(), vertex.tau, spare)


@inner
def _stands(vertex: Vertex, shift: np.ndarray, new: Replacements, test: int, slack: np.ndarray) -> bool:
    """Tell whether each changed point lies clearly on one side of the plane at `shift`, both before and after."""
    for entry in range(new.starts[test], new.starts[test + 1]):
        point = new.points[entry]
        fit = simplex.dot(vertex.rows[point], shift)
        before = vertex.residuals[point] - fit
        after = new.residuals[entry] - fit
        margin = slack[point] + 1e-6 * (abs(fit) + abs(vertex.residuals[point]))
        if min(before, after) <= margin and max(before, after) >= -margin:
            return False
    return True


@inner
def _move(vertex: Vertex, source: int, target: int) -> None:
    """Hand a point's size, which bounds its η, to another point with the same row."""
    size = vertex.sizes[source]
    if vertex.sides[source]:
        simplex.add(vertex.pull, -simplex.bound(vertex.tau, size, vertex.sides[source]), vertex.rows[source])
    if vertex.sides[target]:
        simplex.add(vertex.pull, simplex.bound(vertex.tau, size, vertex.sides[target]), vertex.rows[target])
    vertex.sizes[source] = 0.0
    vertex.sizes[target] = size


@vectorised
def shifts_after(
    vertex: Vertex, tests: np.ndarray, u: np.ndarray, nudges: np.ndarray, slack: np.ndarray, new: Replacements
) -> np.ndarray:
    """Return `simplex.shifts` with each test row's changes made. It writes to `vertex`, `nudges` and `slack`.

    A changed point gives its size to a spare point that has the new score. The vertex stays dual feasible, so the walk
    can go on from it. Equal test rows should follow one another, since they share the solution without changes.
    """
    d = tests.shape[1]
    walk = simplex.new_walk(vertex)
    pull = vertex.pull.copy()
    v = np.empty(d)
    unchanged = np.zeros(d)
    unchanged_result = np.nan
    result = np.empty(len(tests))
    for test, row in enumerate(tests):
        is_repeat = test > 0 and u[test] == u[test - 1]
        for k in range(d):
            is_repeat = is_repeat and row[k] == tests[test - 1, k]
        if not is_repeat:
            unchanged_result = simplex.shift_at(vertex, walk, v, row, u[test], nudges, slack)
            unchanged[:] = walk.shift
        # Whether the programme has a solution at all does not depend on the scores.
        if not np.isfinite(unchanged_result) or _stands(vertex, unchanged, new, test, slack):
            result[test] = unchanged_result
            continue
        first = new.starts[test]
        points = new.points[first : new.starts[test + 1]]
        for k, point in enumerate(points):
            vertex.rows[d + k] = vertex.rows[point]
            vertex.columns[:, d + k] = vertex.rows[point]
            vertex.residuals[d + k] = new.residuals[first + k]
            vertex.sides[d + k] = 1.0 if new.residuals[first + k] > 0 else -1.0
            nudges[d + k] = new.nudges[first + k]
            slack[d + k] = new.slack[first + k]
            _move(vertex, point, d + k)
        result[test] = simplex.shift_at(vertex, walk, v, row, u[test], nudges, slack)
        for k, point in enumerate(points):
            _move(vertex, d + k, point)
            vertex.rows[d + k] = 0.0
            vertex.columns[:, d + k] = 0.0
            vertex.residuals[d + k] = 0.0
            vertex.sides[d + k] = 0.0
        vertex.pull[:] = pull  # free of the rounding of these sums
    return result
