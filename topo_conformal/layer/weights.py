"""Calibration weights: a known covariate shift, or each node's neighbourhood."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from torch_geometric.data import Data

from ..checks import as_array, check_choice
from ..conformal.rules.base import Weights
from ..data import degrees, links

Weighting: TypeAlias = str | ArrayLike | Callable[[Data], ArrayLike]


def node_weights(weights: Weighting, hops: int, data: Data, calibration: np.ndarray) -> Callable[[np.ndarray], Weights]:
    """Return the function that gives the weights for some test nodes."""
    if isinstance(weights, str):
        check_choice("weights", weights, ["neighbourhood", "inverse_degree", *(set(data.keys()) - {"y"})])
        if weights == "neighbourhood":
            step = sp.csr_array(links(data) + sp.eye_array(data.num_nodes))
            return partial(_neighbourhoods, step, step[:, calibration], hops)
        weights = 1 / np.maximum(degrees(data), 1) if weights == "inverse_degree" else data[weights]
    values = as_array(weights(data) if callable(weights) else weights).ravel()
    if len(values) != data.num_nodes:
        raise ValueError(f"Got {len(values)} weights for {data.num_nodes} nodes. Give one for each node of the graph.")
    return partial(_given, values, calibration)


def _given(values: np.ndarray, calibration: np.ndarray, nodes: np.ndarray) -> Weights:
    return values[calibration], values[nodes]


def _neighbourhoods(step: sp.csr_array, last_step: sp.csr_array, hops: int, nodes: np.ndarray) -> Weights:
    """NAPS (Clarkson, 2023): each test node calibrates on the calibration nodes within `hops` of it."""
    reached = sp.eye_array(step.shape[0], format="csr")[nodes]
    for _ in range(hops - 1):
        reached = reached @ step
    return (reached @ last_step) > 0, np.ones(len(nodes))
