"""A network linearised in any of its weights."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, jvp, vjp, vmap
from torch_geometric.data import Data

from ..checks import as_array, check_choice
from ..nn.training import outputs_for
from ..parallel import spans
from .curvature import Curvature, class_probabilities

# "last_layer", "all", the names of parameters, or indices into all parameters laid end to end.
Weights: TypeAlias = str | Sequence[str] | Sequence[int] | np.ndarray | Tensor

_ENTRIES = 2**26  # of the Jacobian, held at once


def _chosen(net: nn.Module, weights: Weights) -> tuple[dict[str, Tensor], Tensor | None]:
    """Return the parameters that hold the chosen weights, and the weights' places in them if not all."""
    parameters = {name: parameter.detach() for name, parameter in net.named_parameters()}
    if isinstance(weights, str) and weights == "all":
        return parameters, None
    if all(isinstance(name, str) for name in weights):
        own = {name.removeprefix("module."): name for name in parameters}
        names = [own[check_choice("parameter", name, own)] for name in weights]
        return {name: parameters[name] for name in names}, None
    return parameters, torch.tensor(as_array(weights, np.int64)).unique()


class Linearised:
    """outputs(θ + δ) ≈ outputs(θ) + J δ, with J built a piece at a time."""

    def __init__(self, net: nn.Module, data: Data, weights: Weights) -> None:
        self.net = net
        self.data = data
        self.outputs = outputs_for(net, data).double()
        self.parameters, self.places = _chosen(net, weights)
        self.flat = torch.cat([parameter.flatten() for parameter in self.parameters.values()])
        self.point = self.flat if self.places is None else self.flat[self.places]
        self.weights = self.point.cpu().double()[None]

    def first_output(self) -> "Linearised":
        narrowed = copy.copy(self)
        narrowed.outputs = self.outputs[:, :1]
        return narrowed

    def _function(self, nodes: np.ndarray) -> Callable[[Tensor], Tensor]:
        rows = torch.as_tensor(nodes, device=self.flat.device)

        def outputs(point: Tensor) -> Tensor:
            flat = point if self.places is None else self.flat.index_put((self.places.to(point.device),), point)
            pieces = flat.split([parameter.numel() for parameter in self.parameters.values()])
            values = {
                name: piece.view(p.shape) for (name, p), piece in zip(self.parameters.items(), pieces, strict=True)
            }
            return (
                functional_call(self.net, values, (self.data,))
                .index_select(0, rows)[:, : self.outputs.shape[1]]
                .flatten()
            )

        return outputs

    def _batched(self, product: Callable[[Tensor], Tensor], count: int) -> Tensor:
        """Apply a linear map to each of `count` unit vectors, as many at once as stay in the cache."""
        batch = int(np.clip(2**17 // len(self.outputs), 1, 256))
        device = self.point.device
        places = torch.arange(count, device=device)
        return torch.cat([vmap(product)((places[span, None] == places).to(self.point)) for span in spans(count, batch)])

    def _jacobian(self, nodes: np.ndarray) -> Tensor:
        function = self._function(nodes)
        size = len(nodes) * self.outputs.shape[1]
        try:
            with torch.no_grad():
                # One pass through the graph gives a column or a row of J, so take whichever there are fewer of.
                if 2 * len(self.point) < size:
                    return self._batched(lambda unit: jvp(function, (self.point,), (unit,))[1], len(self.point)).T
                pull_back = vjp(function, self.point)[1]
                return self._batched(lambda unit: pull_back(unit)[0], size)
        except (NotImplementedError, RuntimeError):  # torch.func cannot batch torch's own sparse tensors
            return torch.autograd.functional.jacobian(function, self.point)

    def pieces(self, nodes: np.ndarray, precise: bool = True) -> Iterator[tuple[slice, Tensor]]:
        """Yield J as [some nodes, outputs, weights], with those nodes' place in `nodes`.

        A diagonal's sums of squares cancel nothing, so they need not be `precise` and keep the network's type.
        """
        channels = self.outputs.shape[1]
        wide = 2 * len(self.point) >= len(nodes) * channels  # built by rows, so small pieces cost no more
        for span in spans(len(nodes), 1 + _ENTRIES // (16 if wide else 1) // (channels * len(self.point))):
            jacobian = self._jacobian(nodes[span]).cpu().unflatten(0, (-1, channels))
            yield span, jacobian.double() if precise else jacobian

    def curvature(self, nodes: np.ndarray, noise: Tensor | None, structure: str) -> Curvature:
        """Return the generalised Gauss-Newton matrix, for classes or, given each node's `noise`, for values."""
        total = torch.zeros((), dtype=torch.float64)
        for span, jacobian in self.pieces(nodes, structure != "diag"):
            if noise is not None:
                root = jacobian / noise[span, None, None].to(jacobian)
            else:
                p = class_probabilities(self.outputs[nodes[span]])[..., None].to(jacobian)
                centred = jacobian - p.mT @ jacobian if p.shape[1] > 1 else jacobian * (1 - p).sqrt()
                root = centred.mul_(p.sqrt())
            root = root.flatten(0, 1)
            total = total + (root.square_().sum(dim=0) if structure == "diag" else root.T @ root)
        return Curvature(total[None]) if structure == "diag" else Curvature.full(total)

    def moves(self, nodes: np.ndarray, deltas: Tensor) -> Tensor:
        return torch.cat([jacobian @ deltas.T for _, jacobian in self.pieces(nodes)]).permute(2, 0, 1)

    def variances(self, nodes: np.ndarray, curvature: Curvature, spectrum: Tensor) -> Tensor:
        pieces = (curvature.unrotate(jacobian) for _, jacobian in self.pieces(nodes, curvature.right is not None))
        return torch.cat([piece.squeeze(2).square_() @ spectrum[0].to(piece) for piece in pieces]).double()
