"""Rules turn calibration scores into thresholds. They see arrays only."""

import numpy as np

from .base import Points, Request, Rule
from .conditional import Conditional
from .split import Split
from .weighted import Weighted

RULES: tuple[type[Rule], ...] = (Weighted, Conditional, Split)

__all__ = ["RULES", "Points", "Request", "Rule", "rule_for"]


def rule_for(request: Request, scores: np.ndarray, points: Points) -> Rule:
    """Return the first rule that serves the request, calibrated on these scores."""
    return next(rule for rule in RULES if rule.serves(request))(request, scores, points)
