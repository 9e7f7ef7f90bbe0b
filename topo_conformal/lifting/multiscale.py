"""The lifting that keeps the edges and, for each of several kernels, a weighted hyperedge around every node."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler
from torch_geometric.data import Data

from ..data import adjacency, feature_matrix
from ..data.attributes import EDGE_SCALE, Fields
from ..data.matrices import membership_tensor, sparse_tensor, without_diagonal
from .base import Lifting, Settings
from .transform import HypergraphKernelLifting

Scales: TypeAlias = Mapping[str, HypergraphKernelLifting | Mapping[str, Any]]

# On a bag of words, the cosine takes the place of the feature kernel that is named here.
DEFAULT_SCALES: dict[str, Settings] = {
    "heat": {"t": 6, "k": 32, "way": "rough"},
    "features": {"graph_kernel": "identity", "feat_kernel": "rbf", "k": 21},
}


class _Scale(NamedTuple):
    """The hyperedges of one scale. Both matrices are [hyperedges, nodes]."""

    weights: sp.csr_array
    centres: sp.csr_array


class MultiscaleKernelLifting(Lifting):
    """Lift a graph to its edges and, for each scale, a weighted hyperedge around every node, which is its centre.

    A scale is a kernel with a rule that picks the members. A member's weight is its similarity to the centre, divided
    by the largest among the other members. The centre is always a member, with the weight 1. Members without a
    positive similarity are left out, a hyperedge of only its centre is dropped, and repeated ones are kept.

    The output has the keys that `HypergraphKernelLifting` gives, and these:

    - `membership_weights`, sparse [nodes, hyperedges]. An edge has its own weight at both ends.
    - `hyperedge_centres`, sparse [nodes, hyperedges], with a one at the centre and at both ends of an edge.
    - `hyperedge_scale`, [hyperedges], with positions in the list `scale_names`.

    Args:
        scales: For each name, a `HypergraphKernelLifting` or a dict of its arguments. These read the features as they
            are. The default scales are `"heat"` and, if there are features, `"features"`. That one compares
            a bag of words by TF-IDF and the cosine, and other features by standardised columns and the RBF kernel.
        edges: Whether the graph's edges are the first scale, `"edges"`.
        feature_lifting: As in `HypergraphKernelLifting`. It does not use the weights.
        random_state: The seed that settles ties, in the scales that have no seed of their own.
        **config: The keys that TopoBench and the ICML 2024 challenge pass to every lifting.

    Attributes:
        kernels: The lifting of each scale. A model file stores them, so it does not depend on the defaults.

    Example:
        >>> path = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3)
        >>> lifted = MultiscaleKernelLifting({"near": {"k": 3}})(path)
        >>> lifted.scale_names, lifted.hyperedge_scale.tolist()
        (['edges', 'near'], [0, 0, 1, 1, 1])
    """

    def __init__(
        self,
        scales: Scales | None = None,
        edges: bool = True,
        feature_lifting: str | None = "ProjectionSum",
        random_state: int = 0,
        **config: Any,
    ) -> None:
        super().__init__(feature_lifting, random_state, config)
        if not isinstance(scales, Mapping | None):
            raise TypeError(f"scales must map names to kernels, as in {{'near': {{'t': 1, 'k': 8}}}}, got {scales!r}.")
        if not isinstance(edges, bool | np.bool_):
            raise TypeError(f"edges must be True or False, got {edges!r}.")
        given = DEFAULT_SCALES if scales is None else scales
        if not given and not edges:
            raise ValueError("With no scales and edges=False there would be no hyperedges. Name a scale.")
        self.kernels = {name: _kernel(name, scale, random_state) for name, scale in given.items()}
        self.scales = None if scales is None else {name: _own_copy(scale) for name, scale in scales.items()}
        self.edges = edges

    def _hyperedges(self, data: Data) -> Fields:
        scales = {EDGE_SCALE: _of_edges(adjacency(data))} if self.edges else {}
        kernels, source = (self.kernels, data) if self.scales is not None else _suited(self.kernels, data)
        for name, kernel in kernels.items():
            scales[name] = _around_centres(kernel.weighted_members(source))
        weights = sp.csr_array(sp.vstack([scale.weights for scale in scales.values()]).T)
        centres = sp.vstack([scale.centres for scale in scales.values()]).T
        counts = [scale.weights.shape[0] for scale in scales.values()]
        is_double = getattr(data.edge_weight, "dtype", None) == torch.float64
        dtype = torch.float64 if is_double else torch.float32
        weights.data = weights.data.clip(torch.finfo(torch.float32).tiny)  # or a member's weight could round to zero
        tensors = {
            "incidence_hyperedges": membership_tensor(weights),
            "membership_weights": sparse_tensor(weights, dtype),
            "hyperedge_centres": membership_tensor(centres),
            "hyperedge_scale": torch.from_numpy(np.repeat(np.arange(len(scales), dtype=np.int64), counts)),
        }
        device = (data.x if data.edge_index is None else data.edge_index).device
        return {key: tensor.to(device) for key, tensor in tensors.items()} | {"scale_names": list(scales)}


def _own_copy(scale: HypergraphKernelLifting | Mapping[str, Any]) -> HypergraphKernelLifting | Settings:
    """Return a copy that the caller's later changes do not reach. Hydra's mappings become plain dicts."""
    return dict(scale) if isinstance(scale, Mapping) else copy.copy(scale)


def _kernel(name: object, scale: object, random_state: int) -> HypergraphKernelLifting:
    if not isinstance(name, str):
        raise TypeError(f"The name of a scale must be text, got {name!r}.")
    if name == EDGE_SCALE:
        raise ValueError(f"The name {name!r} is kept for the graph's own edges. Give the scale another.")
    if isinstance(scale, HypergraphKernelLifting):
        return copy.copy(scale)
    if not isinstance(scale, Mapping):
        raise TypeError(
            f"The scale {name!r} must be a HypergraphKernelLifting or a dict of its arguments, got {scale!r}."
        )
    try:
        return HypergraphKernelLifting(**{"random_state": random_state, **scale})
    except ValueError as error:
        raise ValueError(f"In the scale {name!r}: {error}") from None


def _suited(kernels: dict[str, HypergraphKernelLifting], data: Data) -> tuple[dict[str, HypergraphKernelLifting], Data]:
    """Return the default scales that suit the data's features, and the data with features that can be compared."""
    of_graph = {name: kernel for name, kernel in kernels.items() if kernel.feat_kernel == "identity"}
    if data.x is None or not data.x.numel():
        return of_graph, data
    x = feature_matrix(data)
    comparable = copy.copy(data)
    if isinstance(x, np.ndarray):
        comparable.x = torch.from_numpy(StandardScaler().fit_transform(x))
        return kernels, comparable
    comparable.x = sparse_tensor(TfidfTransformer().fit_transform(x), torch.float64)
    by_cosine = {
        name: copy.copy(kernel).set_params(feat_kernel="cosine")
        for name, kernel in kernels.items()
        if name not in of_graph
    }
    return kernels | by_cosine, comparable


def _of_edges(links: sp.csr_array) -> _Scale:
    once = sp.triu(links, format="coo")
    ends = np.column_stack([once.row, once.col]).ravel()
    starts = np.arange(0, len(ends) + 1, 2)
    weights = sp.csr_array((np.repeat(once.data, 2), ends, starts), shape=(once.nnz, links.shape[0]))
    return _Scale(weights, weights)


def _around_centres(similarities: sp.csr_array) -> _Scale:
    """Return a hyperedge for each row of [centre, member] that has a member beside its centre."""
    others = without_diagonal(similarities.maximum(0))
    owners = np.flatnonzero(np.diff(others.indptr))
    others = others[owners]
    largest = np.maximum.reduceat(others.data, others.indptr[:-1])
    others.data /= np.repeat(largest, np.diff(others.indptr))
    centres = sp.eye_array(similarities.shape[0], format="csr")[owners]
    return _Scale(others + centres, centres)
