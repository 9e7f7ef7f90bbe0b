"""Graph networks: PyG's layers, with their propagation done by the cached sparse product."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from ..data import adjacency
from .backbone import AffineLayer, Backbone
from .sparse import Dropout, Features, Linear, SparseMatrix, linear


def scaled(matrix: sp.sparray, rows: np.ndarray | float = 1.0, columns: np.ndarray | float = 1.0) -> sp.csr_array:
    """Return diag(rows) · matrix · diag(columns)."""
    matrix = sp.csr_array(matrix)
    factors = np.repeat(np.broadcast_to(rows, matrix.shape[0]), np.diff(matrix.indptr))
    values = matrix.data * factors * np.broadcast_to(columns, matrix.shape[1])[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def row_means(matrix: sp.sparray) -> sp.csr_array:
    """Scale each row to add up to 1; an empty row stays empty."""
    sums = matrix.sum(axis=1)
    return scaled(matrix, rows=1 / np.where(sums > 0, sums, 1))


def _smoothing(data: Data, like: Tensor) -> SparseMatrix:
    looped = adjacency(data) + sp.eye_array(data.num_nodes)
    root = looped.sum(axis=1) ** -0.5
    return SparseMatrix.of(scaled(looped, root, root), like)


def _neighbour_mean(data: Data, like: Tensor) -> SparseMatrix:
    return SparseMatrix.of(row_means(adjacency(data)), like)


class GCNLayer(pyg.GCNConv, AffineLayer[SparseMatrix]):
    """Kipf and Welling (2017): D̂^-½ Â D̂^-½ X W + b, with Â = A + I."""

    needs = "graph"
    prepare = staticmethod(_smoothing)

    def forward(self, x: Features, smoothing: SparseMatrix) -> Tensor:
        return smoothing @ linear(x, self.lin.weight) + self.bias

    def mixed_first(self, x: Tensor, structure: SparseMatrix) -> Tensor:
        return linear(structure @ x, self.lin.weight, self.bias)

    def followed_by(self, after: Tensor, x: Features, structure: SparseMatrix) -> Tensor:
        return structure @ linear(x, after @ self.lin.weight) + after @ self.bias


class SAGELayer(pyg.SAGEConv, AffineLayer[SparseMatrix]):
    """Hamilton, Ying and Leskovec (2017): W₁ x + W₂ · the neighbours' weighted mean."""

    needs = "graph"
    prepare = staticmethod(_neighbour_mean)

    def forward(self, x: Features, mean: SparseMatrix) -> Tensor:
        return mean @ linear(x, self.lin_l.weight) + linear(x, self.lin_r.weight, self.lin_l.bias)

    def mixed_first(self, x: Tensor, structure: SparseMatrix) -> Tensor:
        weight = torch.cat([self.lin_l.weight, self.lin_r.weight], dim=1)
        return linear(torch.cat([structure @ x, x], dim=1), weight, self.lin_l.bias)

    def followed_by(self, after: Tensor, x: Features, structure: SparseMatrix) -> Tensor:
        own = linear(x, after @ self.lin_r.weight, after @ self.lin_l.bias)
        return structure @ linear(x, after @ self.lin_l.weight) + own


class _NoProjection(nn.Identity):
    def reset_parameters(self) -> None:
        """Do nothing. PyG's layer calls this on its projection."""


class _Edges:
    """The edges with self loops, and the matrices that carry values between them and their ends."""

    def __init__(self, data: Data, like: Tensor) -> None:
        looped = sp.csr_array(adjacency(data) + sp.eye_array(data.num_nodes))
        targets, sources = (sp.eye_array(data.num_nodes, format="csr")[ends] for ends in looped.nonzero())
        self.matrix = SparseMatrix.of(looped, like)
        self.log_weights = like.new_tensor(np.log(looped.data))[:, None]
        self.of_source = SparseMatrix.of(sources, like)
        self.of_target = SparseMatrix.of(targets, like)
        self.to_target = SparseMatrix.of(targets.T, like)


def attention_weights(logits: Tensor) -> Tensor:
    """Logits are clipped, so that softmax needs no maximum per neighbourhood."""
    return nn.functional.leaky_relu(logits, 0.2).clamp(-30, 30).exp()


class GATLayer(nn.Module):
    """Veličković et al. (2018), with up to four heads and the edge weight as an edge feature."""

    needs = "graph"

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        heads = int(np.gcd(out_channels, 4))
        self.project = Linear(in_channels, out_channels, bias=False)
        self.conv = pyg.GATConv(out_channels, out_channels // heads, heads, add_self_loops=False, edge_dim=1)
        self.conv.lin = _NoProjection()  # ours takes sparse features

    prepare = _Edges

    def forward(self, x: Features, edges: _Edges) -> Tensor:
        conv = self.conv
        h = self.project(x).unflatten(1, (conv.heads, -1))
        logits = edges.of_source @ (h * conv.att_src).sum(2) + edges.of_target @ (h * conv.att_dst).sum(2)
        logits = logits + edges.log_weights * (conv.lin_edge.weight.view_as(conv.att_edge) * conv.att_edge).sum(2)
        weights = attention_weights(logits)
        totals = [edges.matrix.weighted(weights[:, head], h[:, head]) for head in range(conv.heads)]
        return (torch.stack(totals, dim=1) / (edges.to_target @ weights)[..., None]).flatten(1) + conv.bias


class DenseLayer(Linear, AffineLayer[None]):
    """A layer of a multilayer perceptron, which sees no graph."""

    needs = prepare = None

    def forward(self, x: Features, structure: None = None) -> Tensor:
        return super().forward(x)

    def mixed_first(self, x: Tensor, structure: None) -> Tensor:
        return self(x)

    def followed_by(self, after: Tensor, x: Features, structure: None) -> Tensor:
        return linear(x, after @ self.weight, after @ self.bias)


class SGC(Backbone):
    """Wu et al. (2019): a linear model on features that are smoothed `layers` times."""

    needs = "graph"

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, layers: int, dropout: float) -> None:
        super().__init__(hidden_channels, out_channels)
        self.conv = pyg.SGConv(in_channels, hidden_channels, K=layers)
        self.dropout = Dropout(dropout)

    def _projected(self, data: Data) -> Tensor:
        features = self.features(data)
        x = linear(self.dropout.of_input(features), self.conv.lin.weight)
        return self.dropout(x) if isinstance(features, Tensor) else x

    def _smoothed(self, x: Tensor, data: Data) -> Tensor:
        for _ in range(self.conv.K):
            x = self.structure(data, _smoothing) @ x
        return x

    def embed(self, data: Data) -> Tensor:
        return self._smoothed(self._projected(data), data) + self.conv.lin.bias

    def training_outputs(self, data: Data) -> Tensor:
        narrow = linear(self._projected(data), self.head.weight)
        return self._smoothed(narrow, data) + self.head(self.conv.lin.bias)
