"""The quantile regression of the calibration scores on a basis, and its answer to one more point."""

from functools import cached_property

import numpy as np
import scipy.linalg

from ..parallel import map_threads, spans
from . import simplex
from .changes import Changes, Replacements, shifts_after, with_spare_points

_EPSILON = float(np.finfo(np.float64).eps)
_FAILURE = (
    "The solver could not certify its answer, because the basis is nearly singular. Drop columns that are almost "
    "combinations of the others, or round them."
)


class Span:
    """Orthonormal coordinates for the span of the calibration rows, whatever the columns' scales."""

    def __init__(self, basis: np.ndarray) -> None:
        largest = np.abs(basis).max(axis=0, initial=0)
        self.unused = largest == 0
        self.scales = np.where(largest > 0, largest, 1)
        _, values, axes = np.linalg.svd(np.linalg.qr(basis / self.scales, mode="r"))
        self.rank = int(np.sum(values > 1e-11 * values.max(initial=0)))
        self.axes = axes[: self.rank].T / values[: self.rank]
        self.unseen = axes[self.rank :].T
        self.condition = values[0] / values[self.rank - 1] if self.rank else 1.0

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return rows @ (self.axes / self.scales[:, None])

    def misses(self, rows: np.ndarray) -> np.ndarray:
        """Tell which rows reach into a direction that calibration never saw."""
        if not self.unseen.size:
            return np.zeros(len(rows), bool)
        scaled = rows / self.scales
        outside = np.linalg.norm(scaled @ self.unseen, axis=1) > 1e-9 * np.linalg.norm(scaled, axis=1)
        return outside | rows[:, self.unused].any(axis=1)


class Plane:
    """The τ-quantile regression of `scores` on `rows`, which are orthonormal coordinates."""

    def __init__(self, scores: np.ndarray, rows: np.ndarray, tau: float, condition: float) -> None:
        sizes = np.linalg.norm(rows, axis=1)
        counts = sizes > 0
        scores, rows, sizes = (part[counts] for part in (scores, rows, sizes))
        n, d = rows.shape
        rng = np.random.default_rng(0)
        self.median = np.median(scores)
        spread = np.abs(scores - self.median)
        self.typical = np.median(spread[spread > 0]) if spread.any() else abs(scores[0]) or 1e-100
        self.condition = condition
        draws = rng.uniform(-1, 1, n)
        nudges = self._noise(scores) * draws
        self.rows = rows / sizes[:, None]
        self.sizes = sizes
        self.tau = tau
        self.targets = (scores + nudges) / sizes

        # Each fit starts from the fit to a quarter as many points, so that few of them change sides.
        _, pivots = scipy.linalg.qr(rows.T, mode="r", pivoting=True)
        basis = pivots[:d]
        shuffled = rng.permutation(n)
        for shrink in range(int(np.log(max(n / (16 * d), 1)) / np.log(4)), -1, -1):
            basis, points, sides = self._fit(basis, shuffled[: n // 4**shrink])
        self.vertex, order, self.beta = self._vertex(basis, points, sides)
        self.nudges = (nudges / sizes)[order]
        self.draws = draws[order]
        self.slack = self._slack(scores, sizes)[order]
        self.places = np.full(len(counts), -1)  # of each point in the vertex
        self.places[np.flatnonzero(counts)[order]] = np.arange(n)

    def _noise(self, scores: np.ndarray) -> np.ndarray:
        """Return the size of the perturbation that keeps these scores from tying."""
        return 2.0**-38 * (self.typical + np.abs(scores - self.median)) + 16 * _EPSILON * np.abs(scores)

    def _slack(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        rounding = 8 * _EPSILON * self.condition * (np.abs(scores) + sizes * np.linalg.norm(self.beta))
        return (2 * self._noise(scores) + rounding) / sizes

    def _vertex(
        self, basis: np.ndarray, points: np.ndarray, sides: np.ndarray | None = None
    ) -> tuple[simplex.Vertex, np.ndarray, np.ndarray]:
        """Return the vertex of `basis` among `points`, the points in its order, and its β."""
        others = ~np.isin(points, basis, kind="table")
        points = points[others]
        beta = np.linalg.solve(self.rows[basis], self.targets[basis])
        residuals = self.targets[points] - self.rows[points] @ beta
        sides = np.where(residuals > 0, 1.0, -1.0) if sides is None else sides[others]
        distances = np.maximum(residuals * sides, 0)
        nearest = np.argsort(distances)
        zeros = np.zeros(len(basis))
        order = np.concatenate([basis, points[nearest]])
        sides = np.concatenate([zeros, sides[nearest]])
        rows = self.rows[order]
        sizes = self.sizes[order]
        residuals = np.concatenate([zeros, distances[nearest]]) * sides
        pull = (sizes * np.select([sides > 0, sides < 0], [self.tau, self.tau - 1])) @ rows
        inverse = np.ascontiguousarray(np.linalg.inv(self.rows[basis]).T)
        return (simplex.Vertex(rows, rows.T.copy(), sizes, residuals, sides, inverse, pull, self.tau), order, beta)

    def _fit(self, basis: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        vertex, order, _ = self._vertex(basis, points)
        walk = simplex.new_walk(vertex)
        for careful in (False, True):
            outcome, reach = simplex.solve(vertex, walk, np.zeros(len(basis)), careful)
            if outcome == simplex.OPTIMAL:
                return order[walk.basis], order, np.concatenate([walk.sides[:reach], vertex.sides[reach:]])
        raise FloatingPointError(_FAILURE)

    def _shifts_after(self, tests: np.ndarray, u: np.ndarray, changes: Changes) -> np.ndarray:
        changes = changes.where(self.places[changes.points] >= 0)
        places = self.places[changes.points]
        sizes = self.vertex.sizes[places]
        nudges = self._noise(changes.scores) * self.draws[places]
        residuals = (changes.scores + nudges) / sizes - (self.vertex.rows @ self.beta)[places]
        d = len(self.beta)
        spare = int(np.diff(changes.starts).max(initial=0))
        moved = np.where(places < d, places, places + spare)
        new = Replacements(changes.starts, moved, residuals, nudges / sizes, self._slack(changes.scores, sizes))
        all_nudges, all_slack = (np.insert(part, d, np.zeros(spare)) for part in (self.nudges, self.slack))
        return shifts_after(with_spare_points(self.vertex, spare), tests, u, all_nudges, all_slack, new)

    def _shifts(self, tests: np.ndarray, u: np.ndarray, changes: Changes | None = None) -> np.ndarray:
        # The threshold is a step function of u, and its limit from below is wanted: step back past rounding.
        u = u - (2e-9 + 1e-14 * len(self.sizes))

        def solve(span: slice) -> np.ndarray:
            if changes is not None:
                return self._shifts_after(tests[span], u[span], changes.of(np.arange(len(tests))[span]))
            return simplex.shifts(self.vertex, tests[span], u[span], self.nudges, self.slack)

        # With changes, each piece copies the vertex.
        least = 64 if changes is None else 2048 + len(self.sizes)
        result = np.concatenate([[], *map_threads(solve, spans(len(tests), least + len(tests) // 32))])
        if np.isnan(result).any():
            raise FloatingPointError(_FAILURE)
        return result

    def thresholds(self, tests: np.ndarray, u: np.ndarray, changes: Changes | None = None) -> np.ndarray:
        return tests @ self.beta + self._shifts(tests, u, changes)

    @cached_property
    def _axis_shifts(self) -> tuple[float, np.ndarray]:
        radius = 4 * np.quantile(np.abs(self.rows).sum(axis=1) * self.sizes, 0.95)
        axes = np.eye(len(self.beta))
        moves = [np.abs(self._shifts(axes, np.full(len(axes), u))) for u in (radius, -radius)]
        return radius, np.minimum(np.maximum(*moves), 1e300)

    def margins(self, tests: np.ndarray) -> np.ndarray:
        """Bound how far each row's threshold lies from `tests @ beta`, for any u, without solving for it.

        The optimal value is convex in v = uφ, so its slope at v is at most its rise to 2v, and that is at most
        a mean of its rises to the corners ±radius · e_j of a cross-polytope that holds 2v.
        """
        radius, moves = self._axis_shifts
        lengths = np.abs(tests).sum(axis=1)
        margins = 2.001 * (np.abs(tests) @ moves) + lengths * np.abs(self.beta).max() * 1e-9
        return np.where(2.001 * lengths <= radius, margins, np.inf)
