"""Weighted conformal thresholds (Tibshirani, Barber, Candès and Ramdas, 2019)."""

import numpy as np
import scipy.sparse as sp

from ..checks import AnyArray, as_array, check_alpha
from ..parallel import compiled
from .split import checked_scores


@compiled
def _thresholds(
    ordered: np.ndarray, starts: np.ndarray, ranks: np.ndarray, weights: np.ndarray, own: np.ndarray, level: float
) -> np.ndarray:
    """`own` is [rows, tests]: the weights of the test points that share each row of calibration weights."""
    result = np.full(own.shape, np.inf)
    for row in range(len(own)):
        mass = np.cumsum(weights[starts[row] : starts[row + 1]])
        for test in range(own.shape[1] if len(mass) else 0):
            place = np.searchsorted(mass, level * (mass[-1] + own[row, test]) * (1 - 1e-12))
            if place < len(mass):
                result[row, test] = ordered[ranks[starts[row] + place]]
    return result


def check_weights(*weights: np.ndarray) -> None:
    if not all(np.isfinite(values).all() and (values >= 0).all() for values in weights):
        raise ValueError("Weights must be finite and not negative. Clip the likelihood ratios.")


def weighted_thresholds(
    scores: AnyArray, weights: AnyArray | sp.sparray | sp.spmatrix, test_weights: AnyArray, alpha: float
) -> np.ndarray:
    """Return, for each test point, the 1 - α quantile of the weighted scores with its own weight placed at ∞.

    Under covariate shift, with the likelihood ratio of test to calibration covariates as the weights, coverage
    is at least 1 - α. Equal weights give split conformal.

    Args:
        scores: [n] calibration scores.
        weights: [n], or a dense or sparse [m, n] to give each test point weights of its own.
        test_weights: [m].
        alpha: The share of misses allowed.

    Example:
        >>> weighted_thresholds([1, 2, 3, 4], [1, 1, 1, 5], [1, 9], alpha=0.25).tolist()
        [4.0, inf]
    """
    scores = checked_scores(scores)
    own = np.atleast_1d(as_array(test_weights))
    shared = not sp.issparse(weights) and as_array(weights).ndim == 1
    matrix = sp.csr_array(weights if sp.issparse(weights) else np.atleast_2d(as_array(weights)), dtype=np.float64)
    if matrix.shape != (1 if shared else len(own), len(scores)):
        raise ValueError(
            f"weights must be [{len(scores)}] or [{len(own)}, {len(scores)}], got {list(np.shape(weights))}."
        )
    check_weights(matrix.data, own)
    order = np.argsort(scores)
    matrix = matrix[:, order].sorted_indices()
    own = own[None] if shared else own[:, None]
    return _thresholds(scores[order], matrix.indptr, matrix.indices, matrix.data, own, 1 - check_alpha(alpha)).ravel()
