"""Each node's nearest nodes by the cosine of their features."""

import numpy as np
import scipy.sparse as sp
import torch

from ..data.features import Matrix
from ..data.graph import product
from ..parallel import spans
from .features import FeatureKernel

_CANDIDATES = 20_000  # beyond this many nodes, neighbours come from a random sample, so that time stays linear


def nearest_by_features(x: Matrix, k: int, rng: np.random.Generator) -> sp.csr_array:
    """Return [nodes, nodes] with each node's cosine to its k nearest others, where that is positive."""
    unit = FeatureKernel("cosine", x).x
    n = x.shape[0]
    candidates = rng.permutation(n)[:_CANDIDATES]  # in random order, so that position settles no tie
    table = unit[candidates]
    k = min(k, len(candidates))
    values = []
    places = []
    place_of = np.full(n, -1)
    place_of[candidates] = np.arange(len(candidates))
    for span in spans(n, 128):
        cosines = unit[span] @ table.T if isinstance(unit, np.ndarray) else product(table, unit[span].T.toarray()).T
        among = np.flatnonzero(place_of[span] >= 0)
        cosines[among, place_of[span][among]] = 0
        top = torch.from_numpy(cosines).topk(k, dim=1)
        values.append(top.values.numpy().clip(0))
        places.append(top.indices.numpy())
    columns = candidates[np.concatenate(places)].ravel()
    nearest = sp.csr_array((np.concatenate(values).ravel(), columns, np.arange(n + 1) * k), shape=(n, n))
    nearest.eliminate_zeros()
    return nearest
