"""Hypergraph networks, each a variant of the shared step."""

import math

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from . import step as steps
from .backbone import AffineLayer, Backbone
from .graph import attention_weights, scaled
from .sparse import Dropout, Features, Linear, SparseMatrix, linear
from .step import Step, memberships, weighting


def _draw_attention(vectors: Tensor, channels: int) -> None:
    with torch.no_grad():
        vectors.normal_().div_(math.sqrt(channels))


class _Layer(nn.Module):
    needs = "hypergraph"

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def reset_parameters(self) -> None:
        """Reset the layer's own parameters. Its submodules reset theirs."""
        nn.init.zeros_(self.bias)

    def forward(self, x: Features, step: Step) -> Tensor:
        return self.mix(self.linear(x), step) + self.bias

    def mix(self, x: Tensor, step: Step) -> Tensor:
        return step(x)


class _LinearMixLayer(_Layer, AffineLayer[Step]):
    """A layer whose `mix` is linear and treats all channels alike."""

    def mixed_first(self, x: Tensor, structure: Step) -> Tensor:
        return linear(self.mix(x, structure), self.linear.weight, self.bias)

    def followed_by(self, after: Tensor, x: Features, structure: Step) -> Tensor:
        return self.mix(linear(x, after @ self.linear.weight), structure) + after @ self.bias


class HGNNLayer(_LinearMixLayer):
    """Feng et al. (2019): D_v^-½ B D_e^-1 Bᵀ D_v^-½ X W."""

    prepare = staticmethod(weighting(steps.symmetric))


class UniGCNLayer(_LinearMixLayer):
    """Huang and Yang (2021): Σ_e W h_e / √(d_i d_e), where h_e is the members' mean."""

    prepare = staticmethod(weighting(steps.unigcn_weights))


class UniSAGELayer(_LinearMixLayer):
    """Huang and Yang (2021): W (x_i + the mean of h_e)."""

    prepare = staticmethod(weighting(steps.means, loops=False))

    def mix(self, x: Tensor, step: Step) -> Tensor:
        return x + step(x)


class UniGINLayer(_LinearMixLayer):
    """Huang and Yang (2021): W ((1 + ε) x_i + Σ_e h_e)."""

    prepare = staticmethod(weighting(steps.mean_then_sum, loops=False))

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.eps = nn.Parameter(torch.zeros(1))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.zeros_(self.eps)

    def mix(self, x: Tensor, step: Step) -> Tensor:
        return (1 + self.eps) * x + step(x)


class HNHNLayer(_Layer):
    """Dong, Sawin and Bengio (2020): hyperedges have neurons of their own, between two weighted means."""

    prepare = staticmethod(weighting(steps.hnhn_weights))

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.hyperedge_bias = nn.Parameter(torch.zeros(out_channels))
        self.back = Linear(out_channels, out_channels, bias=False)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.zeros_(self.hyperedge_bias)

    def mix(self, x: Tensor, step: Step) -> Tensor:
        return self.back(step.down @ (step.up @ x + self.hyperedge_bias).relu())


class _Pairs:
    """The step with a stop at each (node, hyperedge) pair, for messages that depend on both.

    All that goes to a hyperedge or back to a node is multiplied by the weight of the membership.
    """

    def __init__(self, data: Data, like: Tensor) -> None:
        b = memberships(data)
        nodes, hyperedges = (
            sp.eye_array(size, format="csr")[ends] for size, ends in zip(b.shape, b.nonzero(), strict=True)
        )
        self.member_sum = SparseMatrix.of(b.T, like)
        self.member_mean = SparseMatrix.of(steps.means(b)[0], like)
        self.of_node = SparseMatrix.of(nodes, like)
        self.of_hyperedge = SparseMatrix.of(hyperedges, like)
        self.to_node = SparseMatrix.of(scaled(nodes.T, columns=b.data), like)


class UniGATLayer(_Layer):
    """Huang and Yang (2021): Σ_e α_ie W h_e, with α_i· = softmax(LeakyReLU(aᵀ[W x_i, W h_e])) in each head."""

    prepare = _Pairs

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        heads = int(np.gcd(out_channels, 4))
        self.attention = nn.Parameter(torch.empty(2, heads, out_channels // heads))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        _draw_attention(self.attention, self.linear.out_features)

    def mix(self, x: Tensor, pairs: _Pairs) -> Tensor:  # type: ignore[override]
        shape = self.attention.shape[1:]
        h = pairs.member_mean @ x
        own, theirs = ((z.unflatten(1, shape) * a).sum(2) for z, a in zip((x, h), self.attention, strict=True))
        weights = attention_weights(pairs.of_node @ own + pairs.of_hyperedge @ theirs)
        return _weighted_mean(pairs.to_node, (pairs.of_hyperedge @ h).unflatten(1, shape), weights).flatten(1)


def _weighted_mean(sets: SparseMatrix, values: Tensor, weights: Tensor) -> Tensor:
    """Average [items, heads, width] over each set, with weights of [items, heads]."""
    totals = sets @ (values * weights[..., None]).flatten(1)
    return totals.unflatten(1, values.shape[1:]) / (sets @ weights)[..., None]


def _mlp(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        Linear(in_channels, out_channels), nn.ReLU(), nn.LayerNorm(out_channels), Linear(out_channels, out_channels)
    )


class _DeepSet(nn.Module):
    """MLP(Σ MLP(x))."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.encode = _mlp(in_channels, out_channels)
        self.decode = _mlp(out_channels, out_channels)

    def forward(self, x: Features, sets: SparseMatrix) -> Tensor:
        return self.decode(sets @ self.encode(x).relu())


class _SetTransformer(nn.Module):
    """Y = LN(θ + attention of the seed θ over the set); LN(Y + ReLU(MLP(Y)))."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        heads = int(np.gcd(out_channels, 4))
        self.keys = Linear(in_channels, out_channels)
        self.values = Linear(in_channels, out_channels)
        self.seed = nn.Parameter(torch.empty(heads, out_channels // heads))
        self.reset_parameters()
        self.mlp = nn.Sequential(Linear(out_channels, out_channels), nn.ReLU(), Linear(out_channels, out_channels))
        self.first_norm = nn.LayerNorm(out_channels)
        self.second_norm = nn.LayerNorm(out_channels)

    def reset_parameters(self) -> None:
        _draw_attention(self.seed, self.keys.out_features)

    def forward(self, x: Features, sets: SparseMatrix) -> Tensor:
        # There is one query a head, so it can be folded into the keys' weights.
        fold = torch.block_diag(*self.seed)
        weights = attention_weights(linear(x, fold @ self.keys.weight, fold @ self.keys.bias))
        pooled = _weighted_mean(sets, self.values(x).unflatten(1, self.seed.shape), weights)
        y = self.first_norm((pooled + self.seed).flatten(1))
        return self.second_norm(y + self.mlp(y).relu())


class AllSetLayer(nn.Module):
    """Chien et al. (2022), AllDeepSets: one learned function of a set up, and another down."""

    needs = "hypergraph"
    prepare = staticmethod(weighting(steps.sums))
    block: type[nn.Module] = _DeepSet

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.up = self.block(in_channels, out_channels)
        self.down = self.block(out_channels, out_channels)

    def forward(self, x: Features, step: Step) -> Tensor:
        return self.down(self.up(x, step.up).relu(), step.down)


class AllSetTransformerLayer(AllSetLayer):
    """Chien et al. (2022): the functions of a set are Set Transformers."""

    prepare = staticmethod(weighting(steps.relative_weights))
    block = _SetTransformer


class _Residual(Backbone):
    """A network whose every layer also sees the first embedding."""

    needs = "hypergraph"

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, layers: int, dropout: float) -> None:
        super().__init__(hidden_channels, out_channels)
        self.first = Linear(in_channels, hidden_channels)
        self.dropout = Dropout(dropout)
        self.depth = layers

    def embed(self, data: Data) -> Tensor:
        x = first = self.first(self.dropout.of_input(self.features(data))).relu()
        for depth in range(self.depth):
            x = self.layer(depth, self.dropout(x), first, data).relu()
        return self.dropout(x)

    def layer(self, depth: int, x: Tensor, first: Tensor, data: Data) -> Tensor:
        raise NotImplementedError


class UniGCNII(_Residual):
    """Huang and Yang (2021): ((1 - β) I + β W)((1 - α) x̂ + α x⁰), with α = 0.1 and β = log(0.5 / layer + 1)."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, layers: int, dropout: float) -> None:
        super().__init__(in_channels, hidden_channels, out_channels, layers, dropout)
        self.layers = nn.ModuleList(Linear(hidden_channels, hidden_channels, bias=False) for _ in range(layers))

    def layer(self, depth: int, x: Tensor, first: Tensor, data: Data) -> Tensor:
        mixed = torch.lerp(self.structure(data, UniGCNLayer.prepare)(x), first, 0.1)
        return torch.lerp(mixed, self.layers[depth](mixed), math.log(0.5 / (depth + 1) + 1))


class EDHNN(_Residual):
    """Wang et al. (2023): m_e = Σ φ(x_v), then x_v = ψ(x⁰_v, Σ_e ρ(x_v, m_e)). The layers share their weights."""

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, layers: int, dropout: float) -> None:
        super().__init__(in_channels, hidden_channels, out_channels, layers, dropout)
        self.phi, self.rho_hyperedge, self.psi = (
            nn.Sequential(nn.LayerNorm(hidden_channels), Linear(hidden_channels, hidden_channels)) for _ in range(3)
        )
        self.rho_node = Linear(hidden_channels, hidden_channels, bias=False)

    def layer(self, depth: int, x: Tensor, first: Tensor, data: Data) -> Tensor:
        pairs = self.structure(data, _Pairs)
        gathered = self.rho_hyperedge(pairs.member_sum @ self.phi(x))
        messages = (pairs.of_node @ self.rho_node(x) + pairs.of_hyperedge @ gathered).relu()
        return self.psi((pairs.to_node @ messages + first) / 2)
