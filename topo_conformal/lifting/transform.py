"""The lifting as a PyG transform."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..checks import check_choice, check_count, check_positive
from ..data import as_data
from ..data.attributes import Fields
from ..data.hosts import Graph
from ..data.matrices import incidence_tensor
from ..kernels import Heat, Matern, SpectralKernel
from ..kernels.features import FEATURE_KERNELS
from ..kernels.laplacian import LAPLACIANS
from ..parallel import fixed_order
from . import rules
from .base import Lifting
from .hyperedges import distinct_hyperedges
from .similarity import Similarity
from .ways import WAYS, find_members

_RULES = ("fraction", "threshold", "k")
_SPELLINGS = {"kernel_graph": "graph_kernel", "kernel_feat": "feat_kernel"}


class HypergraphKernelLifting(Lifting):
    """Lift a graph to a hypergraph: node i's hyperedge holds the nodes most similar to it under C(K_v, K_x).

    Hyperedges of one node and repeated ones are dropped. The output keeps the input's keys and adds
    `incidence_hyperedges` [nodes, hyperedges], `num_hyperedges`, `x_0` and `x_hyperedges`.

    Args:
        graph_kernel: `"heat"`, exp(-t L); `"matern"`, (2ν/κ² I + L)^-ν; `"identity"`, which leaves the factor
            out; or a function of the dense Laplacian that returns [nodes, nodes].
        feat_kernel: `"identity"`, `"rbf"`, `"cosine"`, `"linear"`, or a function of the features.
        C: `"prod"`, `"sum"`, or a function of the two kernel matrices.
        fraction: Keep this share of all n² pairs. It is 0.5 when no rule is given.
        threshold: Keep the pairs whose similarity is at least this.
        k: Keep each node's k most similar nodes. This rule suits graphs of any size.
        t: The heat kernel's time.
        nu: The Matérn kernel's smoothness ν.
        kappa: The Matérn kernel's length scale κ.
        gamma: The RBF kernel's γ; by default, 1 / the features' total variance.
        laplacian: `"normalized"` or `"combinatorial"`. Both use `edge_weight`.
        way: `"dense"` and `"series"` are exact, and `"local"` aims at 99% of the exact members. `"auto"` is exact where
            that is quick, and else aims at 99%. `"rough"` aims at 90% beyond 5,000 nodes, in far less time.
        feature_lifting: `"ProjectionSum"` sums the members' features, `"ElementwiseMean"` averages them,
            and `None` or `"Identity"` gives no `x_hyperedges`.
        random_state: The seed that settles ties under the rule `k`, and draws the trees of a search by features.
        **config: The keys that TopoBench and the ICML 2024 challenge pass to every lifting.

    Example:
        >>> path = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]]), num_nodes=4)
        >>> HypergraphKernelLifting(k=3)(path).incidence_hyperedges.to_dense().int().tolist()
        [[0, 1], [1, 1], [1, 1], [1, 0]]
    """

    def __init__(
        self,
        graph_kernel: str | Callable = "heat",
        feat_kernel: str | Callable = "identity",
        C: str | Callable = "prod",
        fraction: float | None = None,
        *,
        threshold: float | None = None,
        k: int | None = None,
        t: float = 1.0,
        nu: float = 1.0,
        kappa: float = 1.0,
        gamma: float | None = None,
        laplacian: str = "normalized",
        way: str = "auto",
        feature_lifting: str | None = "ProjectionSum",
        random_state: int = 0,
        **config: Any,
    ) -> None:
        super().__init__(feature_lifting, random_state, [key for key in config if key not in _SPELLINGS])
        # A config that has both spellings has the usual one added by the user, so that one wins.
        self.graph_kernel = config.get("kernel_graph", "heat") if graph_kernel == "heat" else graph_kernel
        self.feat_kernel = config.get("kernel_feat", "identity") if feat_kernel == "identity" else feat_kernel
        self.C = C
        self.threshold = threshold
        self.k = k
        self.fraction = 0.5 if (fraction, threshold, k) == (None, None, None) else fraction
        self.t = t
        self.nu = nu
        self.kappa = kappa
        self.gamma = gamma
        self.laplacian = laplacian
        self.way = way
        self._check()

    def _check(self) -> None:
        for what, value, names in (
            ("graph_kernel", self.graph_kernel, ("heat", "matern", "identity")),
            ("feat_kernel", self.feat_kernel, ("identity", *FEATURE_KERNELS)),
            ("C", self.C, ("prod", "sum")),
        ):
            if not callable(value):
                check_choice(what, value, names)
        check_choice("laplacian", self.laplacian, LAPLACIANS)
        check_choice("way", self.way, WAYS)
        for name in ("t", "nu", "kappa", "gamma", "fraction"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        given = [name for name in _RULES if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"Give one rule only, not {' and '.join(given)}.")
        if self.fraction is not None and self.fraction > 1:
            raise ValueError(f"fraction is a share of all pairs and must be at most 1, got {self.fraction}.")
        if self.threshold is not None and not (isinstance(self.threshold, Real) and math.isfinite(self.threshold)):
            raise ValueError(f"threshold must be a finite number, got {self.threshold!r}.")
        if self.k is not None:
            check_count("k", self.k, least=2)
        if self.graph_kernel == self.feat_kernel == "identity":
            raise ValueError("Both kernels are 'identity', so no node is closer than another. Name at least one.")
        if self.way == "local" and not self._can_be_local():
            raise ValueError(
                "way='local' needs built-in kernels, alone or in a product, and the rule k or, with a graph kernel, "
                "a positive threshold. Use way='auto'."
            )

    def _can_be_local(self) -> bool:
        if any(map(callable, (self.graph_kernel, self.feat_kernel, self.C))):
            return False
        if self.graph_kernel == "identity":
            return self.k is not None
        return (self.feat_kernel == "identity" or self.C == "prod") and (self.k or self.threshold or 0) > 0

    def _similarity(self, data: Data, true_scale: bool) -> Similarity:
        graph_kernel: SpectralKernel | Callable | None = self.graph_kernel if callable(self.graph_kernel) else None
        if self.graph_kernel in ("heat", "matern"):
            graph_kernel = Heat(self.t) if self.graph_kernel == "heat" else Matern(self.nu, self.kappa)
        features = None if self.feat_kernel == "identity" else self.feat_kernel
        return Similarity(
            data,
            graph_kernel,
            features,
            self.C,
            laplacian=self.laplacian,
            gamma=self.gamma,
            way=self.way,
            true_scale=true_scale,
        )

    def _members(self, kernel: Similarity) -> rules.Members:
        if self.fraction is not None:
            return rules.by_fraction(kernel, self.fraction)
        k = None if self.k is None else min(self.k, kernel.n)
        way = self.way if self._can_be_local() else "series"
        return find_members(kernel, k, self.threshold or 0.0, way, self.random_state)

    def _kernel_for_rule(self, data: Data) -> Similarity:
        n = data.num_nodes
        if not n:
            raise ValueError("The graph has no nodes, so there is nothing to lift.")
        if self.fraction is not None:
            rules.check_size(self.fraction * n * n, f"fraction={self.fraction} on {n:,} nodes")
        elif self.k is not None:
            rules.check_size(min(self.k, n) * n, f"k={self.k} on {n:,} nodes")
        return self._similarity(data, true_scale=self.threshold is not None)

    @fixed_order()
    def weighted_members(self, data: Graph) -> sp.csr_array:
        """Return [centre, member], with the kernel's value for every member that the rule picks.

        Nothing is dropped or merged. Under `k` and `fraction`, the values may be off by one common factor.
        Where the members are approximate, so are a graph kernel's values.
        """
        kernel = self._kernel_for_rule(as_data(data))
        pairs, values = self._members(kernel)
        return sp.csr_array((values, tuple(kernel.order.astype(np.int32)[pairs])), shape=(kernel.n, kernel.n))

    def _hyperedges(self, data: Data) -> Fields:
        kernel = self._kernel_for_rule(data)
        index, count = distinct_hyperedges(self._members(kernel)[0], kernel.order.astype(np.int32))
        return {"incidence_hyperedges": incidence_tensor(index, (kernel.n, count)).to(kernel.device)}

    def similarity(self, data: Graph, node: int) -> torch.Tensor:
        """Return every node's similarity to `node`: one row of the combined kernel, [nodes]."""
        kernel = self._similarity(as_data(data), true_scale=True)
        place = np.argsort(kernel.order)
        nodes = np.arange(kernel.n) if callable(self.C) else place[[node]]
        return torch.from_numpy(kernel.columns(nodes, 1e-20)[place, node if callable(self.C) else 0])

    def set_params(self, **changes: Any) -> Self:
        """Change arguments, as in `model.set_params(lifting__k=3)`. A rule replaces the earlier one."""
        if changes.keys() & set(_RULES):
            changes = dict.fromkeys(_RULES) | changes
        return super().set_params(**changes)
