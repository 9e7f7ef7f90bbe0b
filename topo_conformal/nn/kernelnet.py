"""KernelNet: a node reads the weighted mean of its own hyperedge at each scale, and learns what each is worth."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data

from ..checks import check_count
from ..data import as_data
from ..data.cache import remembered
from ..parallel import fixed_order
from ..randomness import generator
from .backbone import Backbone
from .scale_means import ScaleMean, ShuffledMean, empty_mean, scale_means, scales_of
from .sparse import Dropout, Features, Linear

_WIDEST_TO_AVERAGE = 63  # features, which are then never held as a sparse matrix
_MESSAGES = 4  # numbers that a node tells the others about itself
_PRIOR_WEIGHT = 0.1  # of a further member whose value is the mean


class KernelNet(Backbone, ABC):
    """What the two forms share. The network has room for as many `scales`, and takes the data's in order."""

    needs = "hypergraph"

    def __init__(self, in_channels: int, hidden_channels: int, out_channels: int, dropout: float, scales: int) -> None:
        super().__init__(hidden_channels, out_channels)
        self.scales = check_count("scales", scales)
        self.dropout = Dropout(dropout)
        self.averages_features = in_channels <= _WIDEST_TO_AVERAGE
        self.first = Linear(in_channels * (1 + scales if self.averages_features else 1), hidden_channels)

    def _inputs(self, data: Data, means: Sequence[ScaleMean]) -> Features:
        """Return a node's features and, if they are few, their mean at each scale."""
        x = self.features(data)
        if not self.averages_features or not isinstance(x, Tensor):
            return x

        def averaged() -> Tensor:
            return torch.cat([x, *(mean @ x for mean in means)], dim=1)

        sources = [data.x, *(mean.alone for mean in means)]
        return averaged() if x.requires_grad else remembered(sources, "means at each scale", averaged)

    def _hidden(self, data: Data, means: Sequence[ScaleMean]) -> Tensor:
        return self.dropout(self.first(self.dropout.of_input(self._inputs(data, means))).relu())

    @abstractmethod
    def _embedded(self, data: Data, means: Sequence[ScaleMean]) -> Tensor:
        """Return what the head reads."""

    def _means(self, data: Data) -> list[ScaleMean]:
        means = self.structure(data, scale_means)
        if len(means) > self.scales:
            raise ValueError(
                f"The network has room for {self.scales} scales, but the data has {list(means)}. "
                f"Build it with scales={len(means)}."
            )
        unused = [self.structure(data, empty_mean) for _ in range(len(means), self.scales)]
        return [*means.values(), *unused]

    def embed(self, data: Data) -> Tensor:
        return self._embedded(data, self._means(data))

    @fixed_order()
    @torch.no_grad()
    def influence(self, data: Data) -> dict[str, float]:
        """Return how far the outputs move when each scale is shuffled among the nodes, as shares, the largest first."""
        data = as_data(data)
        means = self.eval()._means(data)
        outputs = self.head(self._embedded(data, means))
        order = generator(0, "influence").permutation(data.num_nodes)
        moves = {}
        for place, name in enumerate(scales_of(data)):
            others = [*means[:place], ShuffledMean(means[place], order), *means[place + 1 :]]
            moves[name] = float((self.head(self._embedded(data, others)) - outputs).abs().mean())
        total = sum(moves.values()) or 1
        return {name: round(moves[name] / total, 3) for name in sorted(moves, key=lambda name: -moves[name])}


class GatedKernelNet(KernelNet):
    """A perceptron, whose result is mixed over the scales `layers` times.

    Each mixing is a weighted mean of the node's own row and each scale's mean. Its weights are the softmax of `gates`.
    """

    undecayed = ("gates",)

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        layers: int,
        dropout: float,
        scales: int,
    ) -> None:
        super().__init__(in_channels, hidden_channels, out_channels, dropout, scales)
        self.gates = nn.Parameter(torch.zeros(layers, 1 + scales))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.gates)

    def _mixed(self, x: Tensor, means: Sequence[ScaleMean]) -> Tensor:
        for weights in self.gates.softmax(dim=1):
            rows = [x, *(torch.addcmul(mean @ x, mean.alone, x) for mean in means)]
            x = torch.tensordot(weights, torch.stack(rows), dims=1)
        return x

    def _embedded(self, data: Data, means: Sequence[ScaleMean]) -> Tensor:
        return self._mixed(self._hidden(data, means), means)

    def training_outputs(self, data: Data) -> Tensor:
        means = self._means(data)
        return self._mixed(self.head(self._hidden(data, means)), means)


class InterpolatingKernelNet(KernelNet):
    """A network for values that also reads the known values of each node's members, but never the node's own.

    The known values are those that `remember` was given, and are stored with the weights. `data.y` is never read, so
    no calibration or test label can reach a prediction. They enter after the last exchange between nodes, so that
    none can come back to its own node. That takes a second layer, even with `layers=1`.
    """

    known: Tensor  # for the first nodes of the graph, with NaN where there is none

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        layers: int,
        dropout: float,
        scales: int,
    ) -> None:
        super().__init__(in_channels, hidden_channels, out_channels, dropout, scales)
        self.message = Linear(hidden_channels, _MESSAGES)
        widths = [hidden_channels + scales * 2 * (1 + _MESSAGES)] + [hidden_channels] * (layers - 2)
        self.later = nn.ModuleList(Linear(width, hidden_channels) for width in widths)
        self.register_buffer("known", torch.zeros(0))

    def remember(self, nodes: Tensor, values: Tensor) -> None:
        """Take these as the known values, in place of any earlier ones."""
        self.known = self.known.new_full((int(nodes.max()) + 1,), torch.nan)
        self.known[nodes] = values.to(self.known)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *arguments: Any) -> None:
        self.known = self.known.new_empty(state_dict.get(f"{prefix}known", self.known).shape)
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def _known_for(self, count: int) -> Tensor:
        if count < len(self.known):
            raise ValueError(
                f"The network knows the value of node {len(self.known) - 1}, but this graph has {count} nodes. It can "
                "be used only on the graph that it was trained on. Build it with known_values=False for other graphs."
            )
        return functional.pad(self.known, (0, count - len(self.known)), value=torch.nan)[:, None]

    def _embedded(self, data: Data, means: Sequence[ScaleMean]) -> Tensor:
        hidden = self._hidden(data, means)
        message = self.message(hidden)
        known = self._known_for(len(hidden))
        is_known = known.isfinite().to(hidden)
        # With the messages of the labelled members beside their values, the network can work out their residuals.
        table = torch.cat([is_known, known.nan_to_num(), is_known * message, message], dim=1)
        columns = [hidden]
        for mean in means:
            share, of_labelled, of_all = (mean @ table).split([1, 1 + _MESSAGES, _MESSAGES], dim=1)
            columns += [share, of_labelled / (share + _PRIOR_WEIGHT), of_all]
        hidden = torch.cat(columns, dim=1)
        for layer in self.later:
            hidden = self.dropout(layer(hidden).relu())
        return hidden


def kernelnet(
    in_channels: int,
    hidden_channels: int,
    out_channels: int,
    layers: int,
    dropout: float,
    scales: int,
    known_values: bool,
) -> KernelNet:
    kind = InterpolatingKernelNet if known_values else GatedKernelNet
    return kind(in_channels, hidden_channels, out_channels, layers, dropout, scales)
