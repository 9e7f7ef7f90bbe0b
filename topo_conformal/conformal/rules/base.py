"""What all rules share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from ..split import checked_scores

# The weights of the n calibration points, [n] or [m, n], and those of the m test points themselves.
Weights: TypeAlias = tuple[np.ndarray | sp.csr_array, np.ndarray]


@dataclass(frozen=True)
class Request:
    """What the user has asked for, from which a rule is chosen."""

    conditional: bool = False
    weighted: bool = False
    randomize: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Points:
    """What a rule knows of some points besides their scores. A point's noise is keyed by its id."""

    ids: np.ndarray
    basis: np.ndarray | None = None
    weights: Weights | None = None


class Rule(ABC):
    """A way from the scores of the calibration `points` to an answer for test points, at any α."""

    chunk = 2**16  # the most test points that it should be asked about at once

    def __init__(self, request: Request, scores: np.ndarray, points: Points) -> None:
        self.request = request
        self.scores = checked_scores(scores)
        self.points = points

    @staticmethod
    @abstractmethod
    def serves(request: Request) -> bool: ...

    @abstractmethod
    def thresholds(self, points: Points, alpha: float) -> np.ndarray:
        """Return the largest score that is admitted at each test point."""

    def admits(self, points: Points, scores: np.ndarray, alpha: float) -> np.ndarray:
        """Tell which test points' scores are admitted. A rule may know that sooner than it knows the thresholds."""
        return scores <= self.thresholds(points, alpha)
