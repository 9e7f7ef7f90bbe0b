"""Mend a predictive's calibration. Fit these on validation nodes, never on calibration nodes."""

from typing import Self

import numpy as np
import torch
from scipy import optimize, special
from sklearn.exceptions import NotFittedError
from torch import Tensor
from torch.distributions import Bernoulli, Categorical, Normal

from ..checks import AnyArray, as_array, check_positive
from ..metrics.calibration import class_table, standardised_errors


def sigma_scaling(normal: Normal, y: AnyArray) -> float:
    """Return s = √mean((y - μ)²/σ²), the factor on σ that maximises the likelihood (Laves et al., 2020).

    Example:
        >>> sigma_scaling(Normal(torch.zeros(1), torch.tensor([2.0])), [6.0])
        3.0
    """
    return float(np.sqrt(np.mean(standardised_errors(normal, y) ** 2)))


def rescale_stddev(normal: Normal, factor: float) -> Normal:
    """Return the Normal with its standard deviation multiplied by `factor`."""
    return Normal(normal.mean, normal.stddev * check_positive("factor", factor))


def temperature_scaling(predictive: Categorical | Bernoulli, y: AnyArray) -> float:
    """Return the T from 0.01 to 100 for which `Categorical(logits=logits / T)` fits best (Guo et al., 2017)."""
    probabilities, labels = class_table(predictive, y)
    logits = np.log(np.maximum(probabilities, 1e-300))

    def loss(log_temperature: float) -> float:
        return -special.log_softmax(logits / np.exp(log_temperature), axis=1)[np.arange(len(labels)), labels].mean()

    return float(np.exp(optimize.minimize_scalar(loss, bounds=np.log([0.01, 100])).x))


class IsotonicRecalibration:
    """Kuleshov, Fenner and Ermon (2018): map a Normal's levels to the frequencies that they really have.

    The isotonic regression of those frequencies on the levels is their own empirical distribution function. It
    is kept on the scale of z = (y - μ)/σ, where far tails do not round to 0 or 1.
    """

    def fit(self, normal: Normal, y: AnyArray) -> Self:
        self.errors_ = np.sort(standardised_errors(normal, y))
        return self

    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(self, "errors_"):
            raise NotFittedError("This IsotonicRecalibration is not fitted. Call fit(normal, y) first.")
        return self.errors_, np.arange(1, len(self.errors_) + 1) / (len(self.errors_) + 1)

    def cdf(self, normal: Normal, y: AnyArray) -> Tensor:
        """Return the recalibrated probability of a value at or under `y`."""
        return torch.from_numpy(np.interp(standardised_errors(normal, y), *self._table(), left=0, right=1))

    def quantile(self, normal: Normal, level: float) -> Tensor:
        """Return each node's recalibrated quantile."""
        return torch.from_numpy(
            as_array(normal.mean) + as_array(normal.stddev) * np.interp(level, *self._table()[::-1])
        )
