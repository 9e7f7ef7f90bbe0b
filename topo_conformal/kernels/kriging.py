"""Gaussian process regression with a graph kernel, by conjugate gradients on the sparse series."""

from dataclasses import dataclass

import numpy as np

from ..parallel import map_threads, spans
from .laplacian import Laplacian
from .series import WIDTH, chebyshev_times
from .spectral import SpectralKernel, expand

_TOLERANCE = 1e-4
RIDGES = (0.03, 0.1, 0.3, 1.0, 3.0, 30.0)


def kernel_times(kernel: SpectralKernel, laplacian: Laplacian, table: np.ndarray) -> np.ndarray:
    """Return the kernel's response times [n, columns]."""
    tolerance = _TOLERANCE * float(kernel.response(np.array(2.0))) + 1e-9
    coefficients = expand(kernel, laplacian.scale, tolerance).coefficients
    padded = np.pad(table, [(0, 0), (0, -table.shape[1] % WIDTH)])
    blocks = [np.ascontiguousarray(padded[:, span]) for span in spans(padded.shape[1], WIDTH)]
    products = map_threads(lambda block: chebyshev_times(laplacian.step, coefficients, block), blocks)
    return np.hstack(products)[:, : table.shape[1]]


@dataclass(frozen=True)
class Kriging:
    """A prior with covariance ∝ the kernel, and noise whose variance is `ridge` in the response's units."""

    kernel: SpectralKernel
    ridge: float | np.ndarray

    def mean(self, laplacian: Laplacian, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return K[:, T] (K[T, T] + ridge · I)⁻¹ values[T] for each column, where T is that column of `known`."""
        residual = values * known
        mean = np.zeros(residual.shape)
        direction = residual
        norms = (residual**2).sum(axis=0)
        goal = _TOLERANCE**2 * norms
        for _ in range(500):
            if (norms <= goal).all():
                break
            kernel_product = kernel_times(self.kernel, laplacian, direction)
            system_product = kernel_product * known + self.ridge * direction
            step_size = norms / np.maximum((direction * system_product).sum(axis=0), 1e-300)
            mean = mean + step_size * kernel_product
            residual = residual - step_size * system_product
            previous = norms
            norms = (residual**2).sum(axis=0)
            direction = residual + norms / np.maximum(previous, 1e-300) * direction
        return mean

    def held_out(self, laplacian: Laplacian, values: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the mean for one value a node, in which each of `nodes` is predicted without its own 32nd of them."""
        known = np.zeros((len(values), WIDTH), bool)
        fold_of = np.arange(len(nodes)) % WIDTH
        known[nodes] = fold_of[:, None] != np.arange(WIDTH)
        means = self.mean(laplacian, values[:, None], known)
        result = means.mean(axis=1)
        result[nodes] = means[nodes, fold_of]
        return result


def prior_draws(kernel: SpectralKernel, laplacian: Laplacian, rng: np.random.Generator, count: int) -> np.ndarray:
    return kernel_times(kernel.root(), laplacian, rng.normal(size=(len(laplacian), count)))


def tune(
    kernels: list[SpectralKernel],
    laplacian: Laplacian,
    values: np.ndarray,
    nodes: np.ndarray,
    judged: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Kriging, np.ndarray]:
    """Choose a kernel and a ridge by cross-validation over `judged`, which are among `nodes`.

    `values` is [n, outputs]. Also return the held-out errors of the choice, [len(judged), outputs].
    """
    n, outputs = values.shape
    rows = np.arange(len(judged))
    folds = max(WIDTH // (len(RIDGES) * outputs), 2)
    fold_of = rng.permutation(len(judged)) % folds
    known = np.zeros((n, folds, len(RIDGES), outputs), bool)
    known[nodes] = True
    known[judged, fold_of] = False
    table = np.broadcast_to(values[:, None, None], known.shape).reshape(n, -1)
    results = []
    for kernel in kernels:
        ridges = np.multiply(RIDGES, np.mean(prior_draws(kernel, laplacian, rng, 4) ** 2))
        by_column = np.broadcast_to(ridges[:, None], known.shape[1:]).ravel()
        means = Kriging(kernel, by_column).mean(laplacian, table, known.reshape(n, -1)).reshape(known.shape)
        errors = values[judged, None] - means[judged][rows, fold_of]
        results += [(Kriging(kernel, float(ridge)), errors[:, place]) for place, ridge in enumerate(ridges)]
    return min(results, key=lambda result: np.mean(result[1] ** 2))
