"""One backbone, with or without a posterior, as an estimator's model."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from torch import nn
from torch_geometric.data import Data

from .. import bayes
from .. import nn as networks
from ..checks import check_choice
from ..data.nodes import without_labels
from ..nn.training import outputs_for
from ..nn.wrapping import as_network
from ..randomness import seeded_torch
from .forecast import Forecast

POSTERIORS = ("laplace", "ensemble", "dropout", "gp")


@dataclass(frozen=True)
class Job:
    """What a model is fitted to, and how. `classes` is 0 for values."""

    data: Data
    train: np.ndarray
    val: np.ndarray
    classes: int
    alpha: float
    hidden_channels: int
    backbone_options: Mapping[str, Any]
    training: Mapping[str, Any]
    device: Any
    seed: int
    progress: bool

    def _overfits(self, name: str) -> bool:
        """A GCN learns the classes of a bag of words by heart, and gives smaller sets when it is held back."""
        return name == "gcn" and self.classes > 0 and self.data.x.is_sparse

    def build(self, name: str, outputs: int, **defaults: Any) -> nn.Module:
        # Dropout shifts the scale of the hidden units, which a value feels and a softmax hardly does.
        defaults = defaults if self.classes or ":" in name else {"dropout": 0.1, **defaults}
        defaults = {"dropout": 0.8, **defaults} if self._overfits(name) else defaults
        options = {"device": self.device, "random_state": self.seed, **defaults, **self.backbone_options}
        return networks.build(name, self.data.x.shape[1], self.hidden_channels, outputs, **options)

    def fit(self, net: nn.Module, head: networks.Head, **defaults: Any) -> float:
        if self._overfits(getattr(net, "recipe", {}).get("name", "")):
            defaults["weight_decay"] = 2e-3
        options = {"random_state": self.seed, "progress": self.progress, **defaults, **self.training}
        return networks.train(net, self.data, self.train, self.val, head=head, **options)


def _value_head(outputs: int, alpha: float) -> Any:
    if outputs > 3:
        raise ValueError(
            f"For values, a module gives 1 output (a mean), 2 (and a noise level) or 3 (quantiles), not {outputs}."
        )
    return (networks.Mean(), networks.MeanVariance(), networks.Quantiles(alpha))[outputs - 1]


def trained_network(job: Job, backbone: str | nn.Module, score: Any) -> tuple[nn.Module, Any, float]:
    """Return the trained network, its head and its validation loss. A user's module is copied first."""
    if isinstance(backbone, str):
        outputs = job.classes or (3 if score == "cqr" else 1 if score == "absolute" else 2)
        net = job.build(backbone, outputs)
    else:
        with seeded_torch(job.seed, "lazy weights", job.device):
            net = copy.deepcopy(backbone)
            net = net if getattr(net, "trained", False) else net.to(job.device)
            net = as_network(net, job.data, job.classes > 0)
            outputs = outputs_for(net, job.data).shape[1]
    head = networks.Classes(outputs) if job.classes else _value_head(outputs, job.alpha)
    return net, head, 0.0 if getattr(net, "trained", False) else job.fit(net, head)


def _posterior(choice: Any, job: Job) -> Any:
    if not isinstance(choice, str):
        if not isinstance(choice, bayes.Posterior):
            raise TypeError(f"A posterior needs fit(net, data, train, val) and predict(data), got {choice!r}.")
        return clone(choice, safe=False)
    if check_choice("posterior", choice, POSTERIORS) == "ensemble":
        return bayes.Ensemble(training={"progress": job.progress, **job.training}, random_state=job.seed)
    if choice == "laplace":
        return bayes.Laplace(
            structure="full" if job.classes * job.hidden_channels <= 2000 else "kron", random_state=job.seed
        )
    return (bayes.MCDropout if choice == "dropout" else bayes.GraphGP)(random_state=job.seed)


@dataclass
class Network:
    """`spread` is the factor on a predictive's standard deviation that fits the validation nodes."""

    net: nn.Module
    head: Any
    posterior: Any
    train: np.ndarray
    spread: float = 1.0

    @classmethod
    def around(cls, net: nn.Module, head: Any, posterior: Any, job: Job) -> "Network":
        if posterior is not None:
            if isinstance(head, networks.Quantiles):
                raise ValueError(
                    "A posterior needs a mean, not quantiles. Use nonconformity='normalized', or no posterior."
                )
            posterior = _posterior(posterior, job).fit(net, job.data, job.train, job.val)
        model, nodes = cls(net, head, posterior, job.train), job.val if len(job.val) else job.train
        # A Gaussian process has conditioned on the validation nodes, and has scaled itself on held-out errors.
        if (
            not job.classes
            and len(nodes)
            and not isinstance(head, networks.Quantiles)
            and not isinstance(posterior, bayes.GraphGP)
        ):
            normal: Any = model.predict(job.data).distribution(nodes)
            model.spread = bayes.sigma_scaling(normal, job.data.y[nodes]) or 1e-12
        return model

    def predict(self, data: Data) -> Forecast:
        if self.posterior is not None:
            forecast = Forecast.of(self.posterior.predict(data))
        else:
            outputs = outputs_for(self.net, without_labels(data, keep=self.train)).double()
            if isinstance(self.head, networks.Quantiles):
                return Forecast.between(outputs[:, 2], outputs[:, 0], outputs[:, 1], self.head.alpha)
            predictive = self.head.predictive(outputs)
            point = isinstance(predictive, torch.Tensor)
            forecast = Forecast(predictive, torch.ones_like(predictive)) if point else Forecast.of(predictive)
        return forecast if forecast.stddev is None else Forecast(forecast.centre, forecast.stddev * self.spread)
