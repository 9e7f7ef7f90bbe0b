"""Columns of a spectral kernel on one graph, to a stated tolerance."""

import numpy as np
import torch

from ..checks import as_array, check_memory
from ..parallel import compiled
from .laplacian import Laplacian
from .series import polynomial_columns
from .spectral import CHEBYSHEV_LIMIT, SpectralKernel, expand

_DENSE_LIMIT = 10 * CHEBYSHEV_LIMIT  # the absolute error of an eigendecomposition
_SINGLE_ERROR = 2e-7  # what each term of a series adds to the error in float32


@compiled
def _keep_support(block: np.ndarray, components: np.ndarray, homes: np.ndarray, least: float) -> None:
    for row in range(len(block)):
        home = components[row]
        for column in range(len(homes)):
            block[row, column] = max(block[row, column], least) if homes[column] == home else 0.0


class GraphKernel:
    """The response of a `SpectralKernel` to a `Laplacian`; multiply by `kernel.peak` for the kernel itself.

    With a `dense_device`, it comes from one eigendecomposition there, as far as that is accurate enough.
    """

    def __init__(self, kernel: SpectralKernel, laplacian: Laplacian, dense_device: torch.device | None = None) -> None:
        self.kernel = kernel
        self.laplacian = laplacian
        self.dense = None
        if dense_device is not None:
            n = len(laplacian)
            check_memory(f"The dense way on {n:,} nodes", 40 * n * n, "Use way='series'.")
            eigenvalues, vectors = torch.linalg.eigh(torch.tensor(laplacian.matrix().toarray(), device=dense_device))
            response = vectors.new_tensor(kernel.response(as_array(eigenvalues).clip(0)))
            self.dense = as_array((vectors * response) @ vectors.T)

    def columns(self, nodes: np.ndarray, tolerance: float, top: int = 0) -> np.ndarray:
        """Return [n, len(nodes)], each entry within `tolerance`, and positive exactly where a path exists.

        At a tolerance of 0, entries too small for float64 are zero. Rows before `top` may hold anything.
        A tolerance that float32 can meet gives that type, since the series mostly waits for memory.
        """
        if self.dense is not None and tolerance >= _DENSE_LIMIT:
            block = np.take(self.dense, nodes, axis=1)
        else:
            polynomial = expand(self.kernel, self.laplacian.scale, max(tolerance, 1e-300))
            is_rough = tolerance >= _SINGLE_ERROR * len(polynomial.coefficients)
            step = self.laplacian.single_step if is_rough else self.laplacian.step
            block = polynomial_columns(step, *polynomial, nodes, top)
        components = self.laplacian.components
        _keep_support(block[top:], components[top:], components[nodes], tolerance / 1024)
        return block
