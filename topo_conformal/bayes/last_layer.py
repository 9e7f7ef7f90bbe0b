"""A network as a linear model in its last layer's weights: outputs = offset + φ Wᵀ."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch_geometric.data import Data

from ..nn import Backbone
from ..nn.training import outputs_for
from ..parallel import spans
from .curvature import Curvature

_ROWS = 2**13


def _last_linear_call(net: nn.Module, data: Data) -> tuple[Tensor, nn.Module, Tensor, Tensor]:
    """Return the outputs, the last layer with one row of weights for each of them, and its input and output."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []
    layers: Iterable[nn.Module] = [net.head] if isinstance(net, Backbone) else net.modules()
    hooks = [
        layer.register_forward_hook(lambda layer, inputs, output: calls.append((layer, inputs[0], output)))
        for layer in layers
        if isinstance(weight := getattr(layer, "weight", None), Tensor) and weight.dim() == 2
    ]
    try:
        outputs = outputs_for(net, data)
    finally:
        for hook in hooks:
            hook.remove()
    for layer, features, result in reversed(calls):
        if len(layer.weight) == outputs.shape[1]:  # type: ignore[arg-type]
            return outputs, layer, features.cpu(), result.cpu()
    raise ValueError("The network has no last linear layer. Use Laplace(weights='all', structure='diag').")


def _probe(net: nn.Module, data: Data, layer: nn.Module, outputs: Tensor) -> Tensor:
    """Find φ where the graph mixes the last layer's result, as a graph convolution does, one weight at a time."""
    name, weight = next((name, p) for name, p in net.named_parameters() if p is layer.weight)

    def change(delta: Tensor) -> Tensor:
        with torch.no_grad():
            return functional_call(net, {name: weight + delta}, (data,)).cpu() - outputs

    units = torch.eye(weight.shape[1]).to(weight)[:, None] * torch.eye(len(weight)).to(weight)[:, :1]
    features = torch.stack([change(unit)[:, 0] for unit in units], dim=1)
    trial = torch.arange(weight.numel()).to(weight).sin().view_as(weight) / weight.shape[1]
    expected = features @ trial.cpu().T
    if (change(trial) - expected).norm() > 1e-2 * expected.norm():
        raise ValueError(
            f"The network's outputs are not linear in {name}. End it with an nn.Linear, or use "
            f"Laplace(weights=[{name!r}])."
        )
    return features


@dataclass(frozen=True)
class LastLayer:
    """`features` φ [nodes, width] lack the column of ones that stands for a bias; `weights` W include it."""

    outputs: Tensor
    features: Tensor
    weights: Tensor

    @classmethod
    def of(cls, net: nn.Module, data: Data) -> "LastLayer":
        outputs, layer, features, result = _last_linear_call(net, data)
        if not torch.equal(result, outputs):
            features = _probe(net, data, layer, outputs)
        weights: list = [layer.weight] + ([] if layer.bias is None else [layer.bias[:, None]])  # type: ignore[index]
        return cls(outputs.double(), features, torch.cat(weights, dim=1).detach().cpu().double())

    def first_output(self) -> "LastLayer":
        return replace(self, outputs=self.outputs[:, :1], weights=self.weights[:1])

    def design(self, nodes: np.ndarray) -> Tensor:
        phi = self.features.index_select(0, torch.from_numpy(nodes)).double()
        return nn.functional.pad(phi, (0, self.weights.shape[1] - phi.shape[1]), value=1.0)

    def moves(self, nodes: np.ndarray, deltas: Tensor) -> Tensor:
        """Return how the outputs change, [draws, nodes, outputs], when the flat weights change by `deltas`."""
        by_output = deltas.unflatten(1, self.weights.shape).mT
        return torch.cat([self.design(nodes[span]) @ by_output for span in spans(max(len(nodes), 1), _ROWS)], dim=1)

    def variances(self, nodes: np.ndarray, curvature: Curvature, spectrum: Tensor) -> Tensor:
        """Return the outputs' variances, [nodes, outputs], for the covariance Q diag(spectrum) Qᵀ."""
        outputs, width = self.weights.shape
        if curvature.right is not None and len(curvature.right) > width:
            # Each output's own block of the covariance, as a square root, so that no variance can be negative.
            roots = torch.linalg.qr((curvature.right * spectrum.sqrt()).view(outputs, width, -1).mT, mode="r").R
            rotation = roots.flatten(0, 1).T
            mix = torch.eye(outputs).double().repeat_interleave(width, dim=0)
        else:
            rotation = curvature.right
            mix = spectrum.T if curvature.left is None else spectrum.T @ curvature.left.T**2
        pieces = (self.design(nodes[span]) for span in spans(max(len(nodes), 1), _ROWS))
        return torch.cat([(phi if rotation is None else phi @ rotation).square_() @ mix for phi in pieces])


def full_hessian(phi: Tensor, p: Tensor) -> Tensor:
    """Σ (diag(p) - ppᵀ) ⊗ φφᵀ, from one product for each pair of classes."""
    classes = p.shape[1]
    width = phi.shape[1]
    blocks = phi.new_empty(classes, width, classes, width)
    for first in range(classes):
        weights = p[:, first : first + 1] * (torch.eye(classes - first).double()[0] - p[:, first:])
        pieces = (
            phi[rows].T @ (weights[rows, :, None] * phi[rows, None]).flatten(1) for rows in spans(len(phi), _ROWS)
        )
        row = sum(pieces, phi.new_zeros(())).view(width, -1, width)
        blocks[first, :, first:] = row
        blocks[first:, :, first] = row.permute(1, 2, 0)
    return blocks.view(classes * width, -1)


def curvature_of(phi: Tensor, p: Tensor | None, structure: str) -> Curvature:
    """Return H for class probabilities `p` or, without them, for squared error."""
    if structure == "diag":
        return Curvature(phi.square().sum(dim=0)[None] if p is None else (p * (1 - p)).T @ phi.square())
    if p is None:
        return Curvature.full(phi.T @ phi)
    if structure == "kron":
        return Curvature.kronecker((p.sum(dim=0).diag() - p.T @ p) / len(p), phi.T @ phi)
    return Curvature.full(full_hessian(phi, p))
