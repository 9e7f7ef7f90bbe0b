"""TopoModelX's own hypergraph models behind the `Backbone` interface."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from .backbone import Backbone
from .graph import scaled
from .sparse import SparseMatrix
from .step import hnhn_weights, memberships

CLASSES = {
    "unigcn": "UniGCN",
    "unigcnii": "UniGCNII",
    "unisage": "UniSAGE",
    "unigin": "UniGIN",
    "hnhn": "HNHN",
    "allset": "AllSet",
    "allset_transformer": "AllSetTransformer",
    "hmpnn": "HMPNN",
    "hypergat": "HyperGAT",
    "hypersage": "HyperSAGE",
}
_UNNORMALISED = ("unigcn", "unigin", "hypergat")  # they only add, so they get D_v^-½ B D_e^-½ in place of B
UNWEIGHTED = ("allset_transformer", "hmpnn", "hypersage")  # they pass messages by the positions of B's entries alone


def model_class(name: str) -> type[nn.Module]:
    if find_spec("topomodelx") is None:
        raise ModuleNotFoundError(
            f"The backbone 'topomodelx:{name}' needs TopoModelX. In a clone of this project, run "
            'pip install ".[topomodelx]"; or, to keep NumPy 2, pip install --no-deps topomodelx'
        )
    # AllSetTransformer imports torch_scatter without declaring it. PyG's scatter takes the same arguments.
    stand_in = find_spec("torch_scatter") is None
    if stand_in:
        sys.modules["torch_scatter"] = SimpleNamespace(scatter=scatter)  # type: ignore[assignment]
    try:
        return getattr(import_module(f"topomodelx.nn.hypergraph.{name}"), CLASSES[name])
    finally:
        if stand_in:
            del sys.modules["torch_scatter"]


def _quadratic_mean(x: Tensor) -> Tensor:
    """HyperSAGE's own mean has an infinite gradient at zero, which its ReLU reaches."""
    return (x.square().mean(dim=-2) + 1e-12).sqrt()


def _coo(matrix: sp.sparray, like: Tensor) -> Tensor:
    coo = sp.coo_array(matrix)
    index = torch.as_tensor(np.array([coo.row, coo.col]), dtype=torch.int64, device=like.device)
    return torch.sparse_coo_tensor(index, like.new_tensor(coo.data), coo.shape, check_invariants=False).coalesce()


def _plain(data: Data, like: Tensor) -> Tensor:
    return _coo(memberships(data), like)


def _unweighted(data: Data, like: Tensor) -> Tensor:
    return _coo(memberships(data, weighted=False), like)


def _normalised(data: Data, like: Tensor) -> Tensor:
    b = memberships(data)
    return _coo(scaled(b, b.sum(axis=1) ** -0.5, b.sum(axis=0) ** -0.5), like)


@dataclass(frozen=True)
class _HNHNMeans:
    """HNHN's two weighted means: of members, by degree^β, and of a node's hyperedges, by size^α."""

    alpha: float
    beta: float

    def __call__(self, data: Data, like: Tensor) -> tuple[Tensor, Tensor]:
        up, down = hnhn_weights(memberships(data), self.alpha, self.beta)
        return _coo(up, like), _coo(down, like)


class TopoModelX(Backbone):
    """A TopoModelX model with a linear head.

    Each node gets a hyperedge of its own. That mends the models that give NaN or crash on a node in no
    hyperedge, and HyperGAT, which needs at least as many hyperedges as nodes.
    """

    needs = "hypergraph"

    def __init__(
        self, name: str, in_channels: int, hidden_channels: int, out_channels: int, layers: int, **options: object
    ) -> None:
        super().__init__(hidden_channels, out_channels)
        mends: dict[str, dict[str, object]] = {
            "allset": {"mlp_activation": nn.ReLU},
            "hnhn": {"incidence_1": None},
            "hypersage": {"aggr_func_intra": _quadratic_mean, "aggr_func_inter": _quadratic_mean},
        }
        self.name = name
        # Its layers and their attributes differ from class to class.
        self.model: Any = model_class(name)(
            in_channels, hidden_channels, n_layers=layers, **mends.get(name, {}) | options
        )

    def reset_parameters(self) -> None:
        """Reset UniGIN's ε, the one parameter that TopoModelX's layers do not reset themselves."""
        if self.name == "unigin":
            for layer in self.model.layers:
                nn.init.constant_(layer.eps, layer.initial_eps)

    def embed(self, data: Data) -> Tensor:
        x = self.features(data)  # this checks them, but TopoModelX needs them dense
        x = data.x.to_dense().to(self.head.weight) if isinstance(x, SparseMatrix) else x
        if self.name in UNWEIGHTED:
            b = self.structure(data, _unweighted)
        else:
            b = self.structure(data, _normalised if self.name in _UNNORMALISED else _plain)
        if self.name == "hmpnn":
            return self.model(x, (b.T @ x) / (b.T @ x.new_ones(len(x), 1)), b)[0]
        if self.name == "hypersage":
            return self._hypersage(x, b, getattr(data, "ptr", None))
        if self.name == "hnhn":
            return self._hnhn(x, b, data)
        return self.model(x, b)[0]

    def _hnhn(self, x: Tensor, b: Tensor, data: Data) -> Tensor:
        """Hand the layers their matrices, because they would normalise `b` with dense float32 ones on the CPU."""
        for layer in self.model.layers:
            if layer.use_normalized_incidence:
                up, down = self.structure(data, _HNHNMeans(float(layer.alpha), float(layer.beta)))
            else:
                up = b.T
                down = b
            layer.incidence_1_transpose = up
            layer.incidence_1 = down
        return self.model(x)[0]

    def _hypersage(self, x: Tensor, b: Tensor, starts: Tensor | None) -> Tensor:
        """Run graph by graph, because it divides by the norm of all nodes together, and undo that shrinking."""
        for layer in self.model.layers:
            layer.device = x.device
        parts = []
        for nodes in torch.arange(len(x), device=x.device).tensor_split(
            [] if starts is None else starts[1:-1].tolist()
        ):
            rows = b.index_select(0, nodes).coalesce()
            own = rows.index_select(1, rows.indices()[1].unique()).coalesce()
            parts.append(self.model(x[nodes], own) * len(nodes) ** 0.5)
        return torch.cat(parts)
