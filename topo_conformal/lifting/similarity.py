"""K = C(K_v, K_x) on one graph, offered a block of columns at a time."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..checks import as_array, check_finite, check_memory
from ..data import feature_matrix
from ..data.matrices import AnyMatrix
from ..kernels import FeatureKernel, GraphKernel, Laplacian, SpectralKernel
from ..kernels.series import WIDTH
from ..kernels.spectral import expand
from ..parallel import spans

FIRST_TOLERANCE = 2.0**-43  # about 1e-13
ACCURACY = 1e-8  # the error allowed in any entry, relative to the cut-off that it is compared with
_ONE_BLOCK = 256


def _checked(what: str, given: AnyMatrix, n: int) -> np.ndarray:
    """Return what a user's function gave, transposed so that column i belongs to node i."""
    matrix = as_array(given.toarray() if isinstance(given, sp.sparray | sp.spmatrix) else given)
    if matrix.shape != (n, n):
        raise ValueError(f"{what} returned the shape {list(matrix.shape)}; it must be [nodes, nodes] = {[n, n]}.")
    check_finite(f"what {what} returned", matrix, "A similarity must be a finite number.")
    # Rounding must not admit K_ij and refuse K_ji, but a kernel that is meant to be one-sided stays so.
    symmetric = np.allclose(matrix, matrix.T, rtol=1e-5, atol=1e-7 * np.abs(matrix).max())
    return (matrix + matrix.T) / 2 if symmetric else np.ascontiguousarray(matrix.T)


class _Given:
    """A kernel that a user's function computed whole."""

    def __init__(self, what: str, function: Callable, argument: np.ndarray, device: torch.device) -> None:
        self.matrix = _checked(what, function(torch.from_numpy(argument).to(device)), len(argument))
        self.largest = float(np.abs(self.matrix).max())
        self.signed = bool(self.matrix.min() < 0)

    def columns(self, nodes: np.ndarray, tolerance: float = 0.0, top: int = 0) -> np.ndarray:
        return np.take(self.matrix, nodes, axis=1)


class Similarity:
    """The combined kernel. `None` leaves a factor out.

    Attributes:
        order: The caller's number of each node here; large graphs are renumbered for locality.
        scale: The factor on the graph kernel's response. It is 1 where a rule cannot tell the difference,
            since a Matérn kernel's own factor underflows for a large ν.
    """

    def __init__(
        self,
        data: Data,
        graph_kernel: SpectralKernel | Callable | None,
        feature_kernel: str | Callable | None,
        combination: str | Callable,
        *,
        laplacian: str,
        gamma: float | None,
        way: str,
        true_scale: bool,
    ) -> None:
        n = data.num_nodes
        self.n = n
        self.device = (data.x if data.edge_index is None else data.edge_index).device
        self.combination = combination
        self.order = np.arange(n)
        self.scale = 1.0
        self.graph: GraphKernel | _Given | None = None
        self.features: FeatureKernel | _Given | None = None
        self.symmetric = not any(map(callable, (graph_kernel, feature_kernel, combination)))
        if not self.symmetric:
            remedy = "Use the built-in kernels and C='prod' or 'sum', which work block by block, with k=16."
            check_memory(f"A callable kernel on {n:,} nodes", 56 * n * n, remedy)
        if callable(graph_kernel):
            dense = Laplacian.of(data, laplacian).matrix().toarray()
            self.graph = _Given("graph_kernel", graph_kernel, dense, self.device)
        elif graph_kernel is not None:
            self.graph = self._built_in(graph_kernel, Laplacian.of(data, laplacian), way)
            if true_scale or callable(combination) or (combination == "sum" and feature_kernel is not None):
                self.scale = graph_kernel.peak
        if feature_kernel is not None:
            x = feature_matrix(data)
            if callable(feature_kernel):
                x = x if isinstance(x, np.ndarray) else x.toarray()
                self.features = _Given("feat_kernel", feature_kernel, x, self.device)
            else:
                self.features = FeatureKernel(feature_kernel, x[self.order], gamma)
        factors = (self.graph, self.features)
        self.signed = callable(combination) or any(getattr(factor, "signed", False) for factor in factors)
        self.error_per_tolerance = self.scale if isinstance(self.graph, GraphKernel) else 0.0
        if self.features is not None and combination == "prod":
            self.error_per_tolerance *= self.features.largest

    def _built_in(self, kernel: SpectralKernel, laplacian: Laplacian, way: str) -> GraphKernel:
        if way in ("auto", "rough") and self.n > _ONE_BLOCK:
            fits = self.n <= 10_000  # in 4 GB; beyond that, the dense way must be much quicker to be worth its memory
            on_gpu = fits and self.device.type == "cuda"
            if on_gpu or series_work(kernel, laplacian) > (3 if fits else 8) * self.n**3:
                way = "dense"
        if way == "dense":
            return GraphKernel(kernel, laplacian, self.device)
        if self.symmetric and self.n > _ONE_BLOCK:
            laplacian, self.order = laplacian.banded()
        return GraphKernel(kernel, laplacian)

    def blocks(self) -> list[np.ndarray]:
        if self.n <= _ONE_BLOCK or callable(self.combination):
            return [np.arange(self.n)]
        # Every block reads all features, so many features are worth a block that outgrows the cache.
        wide = isinstance(self.features, FeatureKernel) and self.features.points.dense.shape[1] > 4 * WIDTH
        width = 4 * WIDTH if wide and self.n <= 50_000 else WIDTH
        return [np.arange(span.start, span.stop) for span in spans(self.n, width)]

    def sample(self) -> np.ndarray:
        """Return some nodes spread evenly over the graph."""
        return np.unique(np.linspace(0, self.n - 1, 2 * WIDTH + 2).astype(np.int64)[1:-1])

    def columns(self, nodes: np.ndarray, tolerance: float, top: int = 0) -> np.ndarray:
        """Return [n, len(nodes)], with the graph kernel's response accurate to `tolerance` from row `top` on."""
        graph = None if self.graph is None else self.graph.columns(nodes, tolerance, top)
        features = None if self.features is None else self.features.columns(nodes)
        if graph is not None and self.scale != 1:
            graph *= self.scale
        if callable(self.combination):
            factors = (np.ones((self.n, self.n)) if part is None else part.T for part in (graph, features))
            return _checked("C", self.combination(*(torch.from_numpy(f).to(self.device) for f in factors)), self.n)
        if graph is None or features is None:
            return next(part for part in (graph, features) if part is not None)
        combine = np.multiply if self.combination == "prod" else np.add
        return combine(graph, features, out=features)

    def tolerance_for(self, cut: float) -> float:
        """Return the tolerance that decides which entries lie above `cut`: a power of 2, for the cache's sake."""
        if cut == 0 or self.error_per_tolerance == 0:  # which entries are zero is exact at any tolerance
            return FIRST_TOLERANCE
        needed = ACCURACY * abs(cut) / self.error_per_tolerance
        return min(2.0 ** np.floor(np.log2(needed)), 2.0**-30) if needed > 1e-300 else 0.0

    def tighter(self, cut: float, tolerance: float) -> float | None:
        """Return the tolerance to try next, or `None` if a cut-off found at `tolerance` can be trusted."""
        needed = self.tolerance_for(cut)
        if cut == 0 or tolerance <= needed:
            return None
        # A cut-off that is itself lost in the error says nothing about the true one.
        return needed / 2 if abs(cut) > 8 * tolerance * self.error_per_tolerance else tolerance**2


def series_work(kernel: SpectralKernel, laplacian: Laplacian, tolerance: float = FIRST_TOLERANCE) -> float:
    """Return the multiplications that the series needs for all columns."""
    terms = len(expand(kernel, laplacian.scale, tolerance).coefficients)
    return float(terms) * len(laplacian) * (len(laplacian) + len(laplacian.step.values))
