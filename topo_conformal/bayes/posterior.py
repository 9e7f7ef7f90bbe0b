"""The interface of a posterior, and the labels that one is fitted to."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from torch import Tensor, nn
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes, known_labels, nodes_in, without_labels
from ..nn import MeanVariance
from ..nn.wrapping import as_network
from ..targets import Classification, Regression, Target, target_of


@runtime_checkable
class Posterior(Protocol):
    """What `posterior=` takes. Integer labels mean classes, and floats mean values."""

    def fit(self, net: nn.Module, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Fit around the trained `net`, reading the labels of `train` and `val` only."""

    def predict(self, data: Graph) -> Categorical | Normal:
        """Return the predictive distribution of every node."""


@dataclass(frozen=True)
class Evidence:
    """The labels that a posterior may learn from."""

    train: np.ndarray
    val: np.ndarray
    y_train: Tensor
    y_val: Tensor
    classes: bool

    @classmethod
    def of(cls, data: Data, train: Nodes, val: Nodes) -> "Evidence":
        target = target_of(data.y)
        train_nodes = nodes_in(data, train)
        val_nodes = nodes_in(data, [] if val is None else val)
        if not len(train_nodes):
            raise ValueError("There are no training nodes. Pass the nodes that the network was trained on.")
        y_train = torch.from_numpy(known_labels(data, train_nodes, target))
        y_val = torch.from_numpy(known_labels(data, val_nodes, target))
        return cls(train_nodes, val_nodes, y_train, y_val, isinstance(target, Classification))

    @property
    def target(self) -> Target:
        return Classification() if self.classes else Regression()

    def visible(self, data: Graph) -> Data:
        """Return the data as the network saw it in training."""
        return without_labels(as_data(data), keep=self.train)

    def network(self, net: nn.Module, data: Data) -> nn.Module:
        return as_network(net, self.visible(data), self.classes).eval()


def check_fitted(posterior: BaseEstimator) -> None:
    if not hasattr(posterior, "evidence_"):
        raise NotFittedError(f"This {type(posterior).__name__} is not fitted. Call fit(net, data, train) first.")


def relative_noise(outputs: Tensor) -> Tensor:
    """Return each node's noise level as a regression network gives it: its second output, or else 1."""
    if outputs.shape[-1] > 2:
        raise ValueError(
            f"The labels are floats, so the network must give a mean, or a mean and a noise level, but it has "
            f"{outputs.shape[-1]} outputs. For classes, make the labels integers."
        )
    return MeanVariance.stddev(outputs) if outputs.shape[-1] == 2 else torch.ones_like(outputs[..., 0])
