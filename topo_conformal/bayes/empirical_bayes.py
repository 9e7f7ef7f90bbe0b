"""The prior precision λ, the noise σ and the posterior's mode, by MacKay's fixed point of the evidence."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..nn import Classes
from .curvature import class_probabilities, effective_weights
from .last_layer import curvature_of, full_hessian

# From λσ² to the mode's ‖θ‖² and its sum of squared, standardised residuals.
Fit = Callable[[float], tuple[float, float]]


def settle(values: Tensor, fit: Fit, n: int, precision: float | None, noise: float | None) -> tuple[float, float]:
    """Return λ and σ, keeping those that are given: λ = γ / ‖θ‖² and σ² = ‖residuals‖² / (n - γ)."""
    tiny = 1e-12 * float(values.max()) or 1e-12
    ridge = 1e6 * tiny
    for _ in range(1000):
        gamma = effective_weights(values, ridge)
        length, error = fit(ridge)
        sigma = noise or math.sqrt(max(error / max(n - gamma, 1), 1e-24 * length, 1e-200))
        previous = ridge
        ridge = (precision or max(gamma, 1e-12) / max(length, 1e-200)) * sigma**2
        ridge = ridge if precision and noise else min(max(ridge, tiny), 1e20 * tiny)
        if abs(ridge - previous) <= 1e-9 * ridge:
            break
    return precision or ridge / sigma**2, sigma


class RidgePath:
    """The mode of a linear-Gaussian model for every λσ², from one eigendecomposition."""

    def __init__(self, phi: Tensor, targets: Tensor) -> None:
        self.curvature = curvature_of(phi, None, "full")
        self.values = self.curvature.values[0].numpy()
        self.along = self.curvature.unrotate(targets @ phi)[0].numpy()
        self.anchor = 1e-6 * float(self.values.max()) or 1.0
        self.anchor_error = float((targets - phi @ self.mode(self.anchor)).square().sum())

    def mode(self, ridge: float) -> Tensor:
        return self.curvature.rotate(torch.from_numpy(self.along / (self.values + ridge))[None])

    def __call__(self, ridge: float) -> tuple[float, float]:
        # The error is expanded around a close fit, because ‖y‖² less the explained part would cancel.
        mode = self.along / (self.values + ridge)
        near = self.along / (self.values + self.anchor)
        change = mode - near
        return float(mode @ mode), max(
            self.anchor_error + change @ (self.values * change - 2 * self.anchor * near), 0.0
        )


class LogisticPath:
    """The mode of a last layer for classes, by Newton's method with conjugate gradients."""

    def __init__(self, phi: Tensor, offset: Tensor, y: Tensor, weights: Tensor) -> None:
        self.phi = phi
        self.offset = offset
        self.y = y
        self.weights = weights
        channels = len(weights)
        self.rough = phi.float()
        self.onehot = (y[:, None] if channels == 1 else functional.one_hot(y, channels)).double()

    def outputs(self, weights: Tensor) -> Tensor:
        return torch.addmm(self.offset, self.phi, weights.T)

    def _objective(self, weights: Tensor, precision: float) -> float:
        loss = Classes(len(weights)).loss(self.outputs(weights), self.y)
        return float(len(self.y) * loss + precision / 2 * weights.square().sum())

    def _newton_step(self, p: Tensor, gradient: Tensor, precision: float) -> Tensor:
        """The step need not be exact, so its products are float32, with the nodes along the fast axis."""
        phi = self.rough
        p = p.T.float().contiguous()
        weighted = phi * (p * (1 - p)).mean(dim=0).sqrt()[:, None]
        typical = (weighted.T @ weighted).double()
        typical.diagonal().mul_(1 + 1e-4).add_(precision)
        preconditioner = torch.cholesky_inverse(torch.linalg.cholesky(typical))
        step = torch.zeros_like(gradient)
        residual = gradient
        direction = 0 * gradient
        previous = 1.0
        first = 0.0
        for _ in range(100):
            eased = residual @ preconditioner
            current = float((residual * eased).sum())
            first = first or current
            if current <= 1e-3 * first:
                break
            direction = eased.add_(direction, alpha=current / previous)
            previous = current
            moved = (direction.float() @ phi.T).mul_(p)
            bent = (moved.addcmul_(p, moved.sum(dim=0), value=-1) @ phi).double().add_(direction, alpha=precision)
            length = current / float((direction * bent).sum())
            step = step.add_(direction, alpha=length)
            residual = residual.sub(bent, alpha=length)
        return step

    def mode(self, precision: float, tolerance: float = 1e-9) -> Tensor:
        """Move `weights` to the mode for this prior precision, and return the class probabilities there."""
        if len(self.weights) > 1:  # a shift of all logits changes nothing but the prior's penalty
            self.weights = self.weights - self.weights.mean(dim=0)
        value = self._objective(self.weights, precision)
        for _ in range(100):
            p = class_probabilities(self.outputs(self.weights))
            gradient = torch.addmm(self.weights, (p - self.onehot).T, self.phi, beta=precision)
            step = self._newton_step(p, gradient, precision)
            for length in 0.5 ** np.arange(30):
                if (lower := self._objective(self.weights - length * step, precision)) <= value:
                    self.weights = self.weights - length * step
                    value = lower
                    break
            if (step * gradient).sum() <= tolerance * value:
                break
        return class_probabilities(self.outputs(self.weights))

    def best_precision(self, structure: str) -> float:
        """Solve λ ‖θ(λ)‖² = γ(λ), in log λ."""

        def imbalance(log_precision: float) -> float:
            precision = math.exp(np.clip(log_precision, -14, 14))
            p = self.mode(precision, 1e-3)
            if structure == "full":  # γ = Σ (1 - λ Σ_ii), and a Cholesky factor is far quicker than eigenvalues
                matrix = full_hessian(self.phi, p)
                matrix.diagonal().add_(precision + 1e-12 * float(matrix.diagonal().max()))
                gamma = len(matrix) - precision * float(torch.cholesky_inverse(torch.linalg.cholesky(matrix)).trace())
            else:
                gamma = effective_weights(curvature_of(self.phi, p, structure).values, precision)
            return math.log(max(gamma, 1e-9) / max(precision * float(self.weights.square().sum()), 1e-12))

        here = 0.0
        value = imbalance(0.0)
        slope = -0.5
        for _ in range(20):  # the secant method, held to steps in the fixed point's own direction
            if abs(value) < 0.01 or abs(here) > 14:
                break
            there = here + float(np.clip(-value / slope, -3, 3))
            following = imbalance(there)
            slope = min((following - value) / (there - here), -0.05)
            here = there
            value = following
        return math.exp(np.clip(here, -14, 14))
