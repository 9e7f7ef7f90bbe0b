"""Do the calibration nodes lie closer to one another than the other nodes lie to them?"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy import special

_LEVEL = 1e-3
_LEAST_RATIO = 1.2


class Closeness(NamedTuple):
    """The kernel's mean weight on (other) calibration nodes: from those themselves, and from the other nodes."""

    calibration_mean: float
    other_mean: float
    p_value: float

    @property
    def clearly_differs(self) -> bool:
        least, most = sorted((self.calibration_mean, self.other_mean))
        return self.p_value < _LEVEL and most > _LEAST_RATIO * least


def closeness(kernel: sp.csr_array, calibration: np.ndarray, others: np.ndarray) -> Closeness:
    """Compare the two means, which agree up to chance if both sets were drawn at random from one pool."""
    if min(len(calibration), len(others)) < 2:
        return Closeness(0.0, 0.0, 1.0)
    mass = kernel @ np.isin(np.arange(kernel.shape[0]), calibration)
    first, second = mass[calibration], mass[others]
    # Two calibration nodes that are close count each other, which doubles the variance.
    variance = 2 * max(first.var(), second.var()) * (1 / len(first) + 1 / len(second))
    p_value = 2 * special.ndtr(-abs(first.mean() - second.mean()) / np.sqrt(variance + 1e-300))
    return Closeness(float(first.mean()), float(second.mean()), float(p_value))
