"""A threshold that depends on each point's conditions."""

import numpy as np

from ...randomness import uniform
from ..changes import Changes
from ..conditional import ConditionalCalibration
from .base import Points, Request, Rule


def _basis(points: Points) -> np.ndarray:
    return np.ones((len(points.ids), 1)) if points.basis is None else points.basis


class Conditional(Rule):
    """The method of Gibbs, Cherian and Candès (2023). When it is randomised, noise also breaks ties among scores."""

    def __init__(self, request: Request, scores: np.ndarray, points: Points) -> None:
        super().__init__(request, scores, points)
        self._solved: dict[float, ConditionalCalibration] = {}

    @staticmethod
    def serves(request: Request) -> bool:
        return request.conditional or request.randomize

    def _jitter(self, points: Points) -> np.ndarray | float:
        if not self.request.randomize:
            return 0.0
        finite = self.scores[np.isfinite(self.scores)]
        distances = np.abs(finite - np.median(finite))
        spread = np.median(distances[distances > 0]) if distances.any() else 1  # odds have far outliers
        return 1e-6 * spread * uniform(self.request.seed, "tie", points.ids)

    def _draws(self, points: Points) -> np.ndarray | float:
        return uniform(self.request.seed, "threshold", points.ids) if self.request.randomize else 1.0

    def _solver(self, alpha: float) -> ConditionalCalibration:
        if alpha not in self._solved:
            scores = self.scores + self._jitter(self.points)
            self._solved[alpha] = ConditionalCalibration(scores, _basis(self.points), alpha)
        return self._solved[alpha]

    def thresholds(self, points: Points, alpha: float) -> np.ndarray:
        return self._solver(alpha).thresholds(_basis(points), self._draws(points)) - self._jitter(points)

    def thresholds_after(self, points: Points, changes: Changes, alpha: float) -> np.ndarray:
        """Return `thresholds` as they would be if the calibration scores had each test point's `changes`."""
        jitter = np.broadcast_to(self._jitter(self.points), len(self.scores))
        changes = changes._replace(scores=changes.scores + jitter[changes.points])
        return self._solver(alpha).thresholds_after(_basis(points), changes, self._draws(points)) - self._jitter(points)

    def admits(self, points: Points, scores: np.ndarray, alpha: float) -> np.ndarray:
        return self._solver(alpha).admits(_basis(points), scores + self._jitter(points), self._draws(points))
