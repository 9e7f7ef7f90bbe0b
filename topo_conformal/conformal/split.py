"""Split conformal prediction: the threshold, and p-values."""

import math
import warnings
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ..checks import AnyArray, CalibrationWarning, as_array, check_alpha, check_finite


@lru_cache(maxsize=128)
def _level(alpha: float) -> Fraction:
    """Return 1 - α as the fraction that was meant: 10 × (1 - 0.7) is 3, where floating point gives more."""
    return 1 - (Fraction(alpha).limit_denominator(10**9) or Fraction(alpha))


def conformal_rank(n: int, alpha: float) -> int:
    """Return ⌈(n + 1)(1 - α)⌉."""
    level = _level(alpha)
    return -(-(n + 1) * level.numerator // level.denominator)


def nodes_needed(alpha: float) -> int:
    """Return the fewest calibration scores that give a finite threshold."""
    level = _level(check_alpha(alpha))
    return math.ceil(level / (1 - level))


def checked_scores(scores: AnyArray) -> np.ndarray:
    scores = as_array(scores)
    if scores.ndim != 1:
        raise ValueError(f"The scores must be one number a node, the true label's; got the shape {list(scores.shape)}.")
    check_finite("the scores", scores, "Check the model's outputs for those nodes.", allow_infinite=True)
    return scores


def order_statistic(scores: np.ndarray, rank: int) -> float:
    return float(np.partition(scores, rank - 1)[rank - 1]) if rank <= len(scores) else math.inf


def warn_of_too_few(n: int, alpha: float) -> None:
    if n < nodes_needed(alpha):
        warnings.warn(
            f"There are {n} calibration scores and alpha={alpha:g} needs {nodes_needed(alpha)}, so the threshold is "
            "infinite and every label is in every set. Label more nodes or raise alpha.",
            CalibrationWarning,
            stacklevel=3,
        )


def split_threshold(scores: AnyArray, alpha: float) -> float:
    """Return the ⌈(n + 1)(1 - α)⌉-th smallest of n calibration scores, or ∞, with a warning, if there is none.

    If a test score is exchangeable with these, it is at or under the threshold with probability at least 1 - α.

    Example:
        >>> split_threshold(range(1, 101), alpha=0.1)
        91.0
    """
    scores = checked_scores(scores)
    alpha = check_alpha(alpha)
    warn_of_too_few(len(scores), alpha)
    return order_statistic(scores, conformal_rank(len(scores), alpha))


def p_values(scores: AnyArray, test_scores: AnyArray, u: AnyArray = 1.0) -> np.ndarray:
    """Return (#{S > s} + u · (1 + #{S = s})) / (n + 1) for each test score s, in the shape given.

    With `u=1` a label is in the split conformal set exactly when its p-value exceeds α. With `u` uniform on
    (0, 1), the true label's p-value is exactly uniform, ties or not.
    """
    ordered = np.sort(checked_scores(scores))
    test_scores = as_array(test_scores)
    check_finite("the test scores", test_scores, "Check the model's outputs.", allow_infinite=True)
    below, up_to = (np.searchsorted(ordered, test_scores, side) for side in ("left", "right"))
    return (len(ordered) - up_to + as_array(u) * (1 + up_to - below)) / (len(ordered) + 1)
