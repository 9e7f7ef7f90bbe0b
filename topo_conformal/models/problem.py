"""What a model is fitted to, and how."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn
from torch_geometric.data import Data

from .. import nn as networks
from ..nn.registry import defaults_for, without_foreign
from ..predictive import Predictive
from ..targets import Target


class Model(Protocol):
    def predict(self, data: Data) -> Predictive:
        """Return the belief about every node. `data` has the labels of `fit`, and no others."""


@dataclass(frozen=True)
class NetworkSettings:
    """The user's wishes for every network, which override the defaults of a backbone or a stack."""

    hidden_channels: int
    backbone_options: Mapping[str, Any]
    training: Mapping[str, Any]
    device: torch.device | str
    progress: bool
    for_several: bool = False  # backbones, each of which takes only the options that it has


@dataclass(frozen=True)
class Problem:
    """`data` has scaled features, and labels for `train` and `val` alone, in the unit that `target` encodes."""

    data: Data
    train: np.ndarray
    val: np.ndarray
    target: Target
    alpha: float
    seed: int
    settings: NetworkSettings

    def trained(
        self, name: str, head: networks.Head, layers: int | None = None, **training: int
    ) -> tuple[nn.Module, float]:
        """Build and train a backbone. Also return its validation loss."""
        settings, x = self.settings, self.data.x
        building = defaults_for(name, self.target, self.data)
        options: dict[str, Any] = {"device": settings.device, "random_state": self.seed, **building}
        if layers is not None:
            options["layers"] = layers
        options |= (
            without_foreign(name, settings.backbone_options) if settings.for_several else settings.backbone_options
        )
        net = networks.build(name, x.shape[1], settings.hidden_channels, head.channels, **options)
        return net, self.fit(net, head, **training)

    def fit(self, net: nn.Module, head: networks.Head, **defaults: float) -> float:
        """Train a network in place, and return its validation loss."""
        options: dict[str, Any] = {"random_state": self.seed, "progress": self.settings.progress, **defaults}
        return networks.train(net, self.data, self.train, self.val, head=head, **{**options, **self.settings.training})
