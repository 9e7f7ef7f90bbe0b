"""What all backbones share: a plain linear head, and inputs that are prepared once per graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from ..data import as_data, feature_matrix
from ..data.cache import EDGE_KEYS, HYPEREDGE_KEYS, Prepared, remembered
from ..data.features import is_bag_of_words
from .sparse import Dropout, Features, Linear, SparseMatrix

Structure = TypeVar("Structure")


def device_of(net: nn.Module) -> torch.device:
    return next((parameter.device for parameter in net.parameters()), torch.device("cpu"))


class Backbone(nn.Module):
    """A network whose output [nodes, out_channels] is `head(embed(data))`.

    The data may stay on the CPU: what the network needs is moved to its device once.
    """

    needs: str | None = None  # "graph", "hypergraph", or None for features alone
    recipe: dict[str, Any]  # the arguments of `build`, from which a saved network is made again

    def __init__(self, embedding_channels: int, out_channels: int) -> None:
        super().__init__()
        self.head = nn.Linear(embedding_channels, out_channels)

    def embed(self, data: Data) -> Tensor:
        """Return what the head reads, [nodes, hidden_channels]."""
        raise NotImplementedError

    def forward(self, data: Data) -> Tensor:
        return self.head(self.embed(as_data(data)))

    def training_outputs(self, data: Data) -> Tensor:
        """Return `self(data)` up to rounding, by the cheapest order of products.

        Only training takes this way, so that the predictions of a saved network keep their bits.
        """
        return self(data)

    def structure(self, data: Data, make: Callable[[Data, Tensor], Prepared]) -> Prepared:
        """Return `make(data, like)`, computed once per graph; `like` has the network's type and device."""
        like = self.head.weight
        keys = EDGE_KEYS if self.needs == "graph" else (*HYPEREDGE_KEYS, *EDGE_KEYS)
        key = (make, data.num_nodes, like.dtype, like.device)
        return remembered([getattr(data, name, None) for name in keys], key, lambda: make(data, like))

    def features(self, data: Data) -> Features:
        """Return `data.x`, as a sparse matrix if it is a bag of words."""
        x = data.x
        like = self.head.weight

        def compress() -> SparseMatrix | None:
            dense = x is not None and x.layout == torch.strided
            if (
                dense
                and x.isfinite().all()
                and not is_bag_of_words(x.reshape(len(x), -1).shape, int(x.count_nonzero()))
            ):
                return None
            matrix = feature_matrix(data)
            return SparseMatrix.of(matrix, like) if hasattr(matrix, "nnz") else None

        sparse = None if getattr(x, "requires_grad", False) else remembered([x], (like.dtype, like.device), compress)
        return sparse or x.to_dense().reshape(len(x), -1).to(like.device, like.dtype)


class AffineLayer(ABC, Generic[Structure]):
    """A layer P X Wᵀ + b, or a sum of such terms, so that the graph's P can be applied where X is narrowest."""

    @abstractmethod
    def mixed_first(self, x: Tensor, structure: Structure) -> Tensor:
        """Return the layer's result as (P X) Wᵀ + b."""

    @abstractmethod
    def followed_by(self, after: Tensor, x: Features, structure: Structure) -> Tensor:
        """Return the layer's result times `after`ᵀ, as P (X (after W)ᵀ) + after b."""


class LayerKind(Protocol):
    """A class of layers. `prepare` makes, once per graph, what each layer gets beside its input."""

    @property
    def needs(self) -> str | None: ...

    @property
    def prepare(self) -> Callable[[Data, Tensor], object] | None: ...

    def __call__(self, in_channels: int, out_channels: int, /) -> nn.Module: ...


class Layered(Backbone):
    """Layers of one kind, each after dropout and, from the second on, a ReLU.

    `residual` adds a layer's input to its result, through a linear map for the first. `norm` then applies layer
    normalisation. With `last_activation`, the head too comes after a ReLU and dropout.
    """

    def __init__(
        self,
        layer: LayerKind,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        layers: int,
        dropout: float,
        residual: bool = False,
        norm: bool = False,
        last_activation: bool = False,
    ) -> None:
        super().__init__(hidden_channels, out_channels)
        self.needs = layer.needs
        self.prepare = layer.prepare
        self.dropout = Dropout(dropout)
        self.layers = nn.ModuleList(
            layer(hidden_channels if i else in_channels, hidden_channels) for i in range(layers)
        )
        self.shortcut = Linear(in_channels, hidden_channels, bias=False) if residual else None
        self.norms = nn.ModuleList(nn.LayerNorm(hidden_channels) for _ in range(layers)) if norm else None
        self.last_activation = last_activation

    def _layer(self, depth: int, x: Features, structure: object, cheapest: bool = False) -> Tensor:
        layer = self.layers[depth]
        if (
            cheapest
            and isinstance(layer, AffineLayer)
            and isinstance(x, Tensor)
            and x.shape[1] <= self.head.in_features
        ):
            result = layer.mixed_first(x, structure)
        else:
            result = layer(x, structure)
        if self.shortcut is not None:
            result = result + (x if depth and isinstance(x, Tensor) else self.shortcut(x))
        return result if self.norms is None else self.norms[depth](result)

    def _hidden(self, data: Data, depth: int, cheapest: bool) -> tuple[Tensor, object]:
        """Return the result of the first `depth` layers, and the structure that they got."""
        structure = self.structure(data, self.prepare) if self.prepare else None
        x = self._layer(0, self.dropout.of_input(self.features(data)), structure, cheapest)
        for later in range(1, depth):
            x = self._layer(later, self.dropout(x.relu()), structure)
        return x, structure

    def _before_head(self, x: Tensor) -> Tensor:
        if self.last_activation:
            return self.dropout(x.relu())
        return self.dropout(x) if len(self.layers) == 1 else x  # or dense features would meet no dropout at all

    def embed(self, data: Data) -> Tensor:
        return self._before_head(self._hidden(data, len(self.layers), cheapest=False)[0])

    def training_outputs(self, data: Data) -> Tensor:
        last = self.layers[-1]
        is_plain = self.shortcut is None and self.norms is None and not self.last_activation
        if is_plain and len(self.layers) > 1 and isinstance(last, AffineLayer):  # nothing stands before the head
            x, structure = self._hidden(data, len(self.layers) - 1, cheapest=True)
            return last.followed_by(self.head.weight, self.dropout(x.relu_()), structure) + self.head.bias
        return self.head(self._before_head(self._hidden(data, len(self.layers), cheapest=True)[0]))
