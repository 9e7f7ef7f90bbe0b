"""One threshold for all."""

import numpy as np

from ..split import conformal_rank, order_statistic
from .base import Points, Request, Rule


class Split(Rule):
    """Split conformal prediction: the ⌈(n + 1)(1 - α)⌉-th smallest of the n scores."""

    chunk = 2**40

    @staticmethod
    def serves(request: Request) -> bool:
        return True

    def thresholds(self, points: Points, alpha: float) -> np.ndarray:
        return np.full(len(points.ids), order_statistic(self.scores, conformal_rank(len(self.scores), alpha)))
