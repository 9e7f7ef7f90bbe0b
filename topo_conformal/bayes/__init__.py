"""Posteriors for graph and hypergraph networks, and tools to check and mend their calibration.

A posterior only shapes the sets. The guarantee comes from the conformal step.
"""

from ..metrics.calibration import (
    empirical_frequency_binary_classification,
    empirical_frequency_regression,
    sharpness_classification,
    sharpness_regression,
)
from .draws import Draws
from .gaussian_process import GraphGP
from .laplace import Laplace
from .linear import linear_draws
from .posterior import Posterior
from .recalibration import IsotonicRecalibration, rescale_stddev, sigma_scaling, temperature_scaling
from .resampling import Ensemble, MCDropout

__all__ = [
    "Draws",
    "Ensemble",
    "GraphGP",
    "IsotonicRecalibration",
    "Laplace",
    "MCDropout",
    "Posterior",
    "empirical_frequency_binary_classification",
    "empirical_frequency_regression",
    "linear_draws",
    "rescale_stddev",
    "sharpness_classification",
    "sharpness_regression",
    "sigma_scaling",
    "temperature_scaling",
]
