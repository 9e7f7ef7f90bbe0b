"""A weighted quantile for each test point."""

import numpy as np

from ..weighted import weighted_thresholds
from .base import Points, Request, Rule


class Weighted(Rule):
    """Weighted conformal prediction, for a known covariate shift or for each node's neighbourhood."""

    chunk = 2**11

    def __init__(self, request: Request, scores: np.ndarray, points: Points) -> None:
        if request.conditional or request.randomize:
            raise ValueError("Weights cannot be combined with conditions or randomize. Leave one of them out.")
        super().__init__(request, scores, points)

    @staticmethod
    def serves(request: Request) -> bool:
        return request.weighted

    def thresholds(self, points: Points, alpha: float) -> np.ndarray:
        weights, own = points.weights or (np.ones(len(self.scores)), np.ones(len(points.ids)))
        return weighted_thresholds(self.scores, weights, own, alpha)
