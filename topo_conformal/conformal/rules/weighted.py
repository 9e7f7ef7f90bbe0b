"""A weighted quantile for each test point."""

from dataclasses import replace

import numpy as np

from ..weighted import check_weights, weighted_thresholds
from .base import Points, Request, Rule
from .conditional import Conditional


def _scaled(points: Points, weights: np.ndarray) -> Points:
    basis = np.ones((len(weights), 1)) if points.basis is None else points.basis
    return Points(points.ids, basis * weights[:, None])


class Weighted(Rule):
    """Weighted conformal prediction, for a known covariate shift or for each node's neighbourhood.

    With conditions, the quantile regression is weighted. Its loss has w · ρ(s - φβ) = ρ(ws - wφβ), so that is the
    conditional rule on scaled scores and a scaled basis. It covers each group under the shift.
    """

    chunk = 2**11

    def __init__(self, request: Request, scores: np.ndarray, points: Points) -> None:
        super().__init__(request, scores, points)
        self._conditional: Conditional | None = None

    @staticmethod
    def serves(request: Request) -> bool:
        return request.weighted

    def _conditional_thresholds(self, points: Points, weights: np.ndarray, own: np.ndarray, alpha: float) -> np.ndarray:
        if weights.ndim != 1:
            raise ValueError(
                "Neighbourhood weights cannot be combined with conditions or randomize. Leave one of them out."
            )
        check_weights(weights, own)
        if not weights.any():
            return np.full(len(own), np.inf)
        if self._conditional is None:  # the calibration points' weights come with the first test points
            scores = weights * np.where(weights > 0, self.scores, 0)
            self._conditional = Conditional(
                replace(self.request, weighted=False), scores, _scaled(self.points, weights)
            )
        own = np.where(own > 0, own, weights[weights > 0].min())  # nothing is promised where the ratio is zero
        thresholds = self._conditional.thresholds(_scaled(points, own), alpha) / own
        # Scaling there and back must not round a tied score out.
        return thresholds * (1 + 1e-15 * np.sign(thresholds))

    def thresholds(self, points: Points, alpha: float) -> np.ndarray:
        weights, own = points.weights or (np.ones(len(self.scores)), np.ones(len(points.ids)))
        if self.request.conditional or self.request.randomize:
            return self._conditional_thresholds(points, weights, own, alpha)
        return weighted_thresholds(self.scores, weights, own, alpha)
