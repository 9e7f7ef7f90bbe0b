"""The features that models read: the user's, scaled, or else some that describe each node's place in the graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..data import neighbour_mean
from ..data.features import Matrix, degree_means
from ..nn.graph import scaled
from ..parts import saved
from ..randomness import uniform
from ..targets.outliers import tame_range

_WILD_GAP = 3.0


@saved("structural features", "seed", "signals", "steps")
@dataclass(frozen=True)
class StructuralFeatures:
    """Log degree, its means over one and two hops, and random `signals` that are smoothed until they mark places."""

    seed: int
    signals: int = 32
    steps: int = 8

    def __call__(self, data: Data) -> np.ndarray:
        mean, nodes = neighbour_mean(data), np.arange(data.num_nodes)
        places = np.column_stack([uniform(self.seed, f"signal {i}", nodes) - 0.5 for i in range(self.signals)])
        for _ in range(self.steps):
            places = (places + 3 * (mean @ places)) / 4
        return np.column_stack([*degree_means(data), places / np.linalg.norm(places, axis=1)[:, None]])


def _tamed(x: np.ndarray, tame: np.ndarray) -> np.ndarray:
    """Move each value that lies far beyond its column's tame range to the nearer end of that range."""
    least, most = tame
    reach = np.where(most > least, _WILD_GAP * (most - least), np.inf)
    is_wild = (x < least - reach) | (x > most + reach)
    return np.where(is_wild, x.clip(least, most), x) if is_wild.any() else x


@saved("feature scaling", "shift", "scale", "binary", "tame")
@dataclass(frozen=True)
class FeatureScaling:
    """Dense columns are standardised. Sparse ones stay sparse: their non-zeros get a mean square of 1.

    A bag of words whose rows were divided by their sums is made binary again. A wild value in a dense column would
    squeeze all the others into one point, so it is moved to the end of their range, in later graphs too.
    """

    shift: np.ndarray | None
    scale: np.ndarray
    binary: bool
    tame: np.ndarray | None = None  # [2, columns]: the least and the greatest value that is not wild

    @classmethod
    def of(cls, x: Matrix) -> "FeatureScaling":
        if not isinstance(x, np.ndarray) and x.shape[1] <= 1024 and (x != 0).sum(axis=0).max() > 0.9 * x.shape[0]:
            x = x.toarray()  # a table of measurements with many categories beside them, not a bag of words
        if isinstance(x, np.ndarray):
            tame = np.array([tame_range(column, _WILD_GAP) for column in x.T]).T
            x = _tamed(x, tame)
            spread = x.std(axis=0)
            two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
            spread = np.where(
                two_valued, np.ptp(x, axis=0) / 2, spread
            )  # or a rare category would look like an outlier
            return cls(x.mean(axis=0), np.where(spread > 1e-12 * np.abs(x).max(axis=0), spread, 1), False, tame)
        binary = bool((x.data == np.repeat(x.max(axis=1).toarray(), np.diff(x.indptr))).all())
        squares = (x * x).sum(axis=0) / np.maximum((x != 0).sum(axis=0), 1)
        return cls(None, np.sqrt(np.where((squares > 0) & (not binary), squares, 1)), binary)

    def __call__(self, x: Matrix) -> torch.Tensor:
        if x.shape[1] != len(self.scale):
            raise ValueError(f"The data has {x.shape[1]} features, but the model was fitted on {len(self.scale)}.")
        if self.shift is not None:
            dense = x if isinstance(x, np.ndarray) else x.toarray()
            if self.tame is not None:
                dense = _tamed(dense, self.tame)
            return torch.from_numpy((dense - self.shift) / self.scale).float()
        coo = scaled(sp.csr_array(x != 0 if self.binary else x), columns=1 / self.scale).tocoo()
        index = torch.from_numpy(np.array([coo.row, coo.col], dtype=np.int64))
        return torch.sparse_coo_tensor(
            index, torch.from_numpy(coo.data).float(), coo.shape, check_invariants=False
        ).coalesce()
