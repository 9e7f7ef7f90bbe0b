"""One backbone, with or without a posterior, as a model."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone
from torch import nn
from torch_geometric.data import Data

from .. import bayes
from ..checks import check_choice
from ..data.nodes import without_labels
from ..nn import Head, Quantiles
from ..nn.training import outputs_for
from ..nn.wrapping import as_network
from ..parts import saved
from ..predictive import Predictive, ValuePredictive, as_predictive
from ..randomness import seeded_torch
from ..targets import Classification
from .problem import Problem

POSTERIORS = ("laplace", "ensemble", "dropout", "gp")
_MOST_FOR_A_FULL_POSTERIOR = 2000  # weights of the last layer


def _users_network(problem: Problem, module: nn.Module) -> tuple[nn.Module, Head, float]:
    """Return a copy of the module, trained unless it came so, with its head and its validation loss."""
    device, trained = problem.settings.device, getattr(module, "trained", False)
    with seeded_torch(problem.seed, "lazy weights", device):
        net = copy.deepcopy(module)
        net = as_network(net if trained else net.to(device), problem.data, isinstance(problem.target, Classification))
        head = problem.target.head_of(outputs_for(net, problem.data).shape[1], problem.alpha)
    return net, head, 0.0 if trained else problem.fit(net, head)


def _posterior(choice: str | bayes.Posterior, head: Head, problem: Problem) -> bayes.Posterior:
    settings, seed = problem.settings, problem.seed
    if not isinstance(choice, str):
        if not isinstance(choice, bayes.Posterior):
            raise TypeError(f"A posterior needs fit(net, data, train, val) and predict(data), got {choice!r}.")
        return clone(choice, safe=False)
    if check_choice("posterior", choice, POSTERIORS) == "ensemble":
        return bayes.Ensemble(training={"progress": settings.progress, **settings.training}, random_state=seed)
    if choice == "laplace":
        is_small = head.channels * settings.hidden_channels <= _MOST_FOR_A_FULL_POSTERIOR
        return bayes.Laplace(structure="full" if is_small else "kron", random_state=seed)
    return bayes.MCDropout(random_state=seed) if choice == "dropout" else bayes.GraphGP(random_state=seed)


@saved("network", "net", "head", "posterior", "train", "spread")
@dataclass(frozen=True)
class Network:
    """`spread` is the factor on a predictive's standard deviation that fits the validation nodes."""

    net: nn.Module
    head: Head
    posterior: bayes.Posterior | None
    train: np.ndarray
    spread: float = 1.0

    @classmethod
    def fit(cls, problem: Problem, backbone: str | nn.Module, score: object) -> tuple["Network", float]:
        """Train a backbone for this score, and also return its validation loss."""
        if isinstance(backbone, str):
            head = problem.target.head(score, problem.alpha)
            net, loss = problem.trained(backbone, head)
        else:
            net, head, loss = _users_network(problem, backbone)
        return cls(net, head, None, problem.train), loss

    def finished(self, problem: Problem, choice: str | bayes.Posterior | None) -> tuple["Network", Predictive]:
        """Return a copy with this posterior and a fitting spread, and its predictive."""
        has_quantiles, posterior = isinstance(self.head, Quantiles), None
        if choice is not None:
            if has_quantiles:
                raise ValueError(
                    "A posterior needs a mean, not quantiles. Use nonconformity='normalized', or no posterior."
                )
            posterior = _posterior(choice, self.head, problem).fit(self.net, problem.data, problem.train, problem.val)
        model = replace(self, posterior=posterior, spread=1.0)
        predictive = model.predict(problem.data)
        nodes = problem.val if len(problem.val) else problem.train
        # A Gaussian process has conditioned on the validation nodes, and has scaled itself on held-out errors.
        is_scaled = has_quantiles or isinstance(posterior, bayes.GraphGP)
        if isinstance(predictive, ValuePredictive) and len(nodes) and not is_scaled:
            spread = bayes.sigma_scaling(predictive.distribution(nodes), problem.data.y[nodes]) or 1e-12
            return replace(model, spread=spread), replace(predictive, stddev=predictive.uncertainty() * spread)
        return model, predictive

    def predict(self, data: Data) -> Predictive:
        if self.posterior is not None:
            predictive = as_predictive(self.posterior.predict(data))
        else:
            outputs = outputs_for(self.net, without_labels(data, keep=self.train)).double()
            if isinstance(self.head, Quantiles):
                lower, upper, median = outputs.numpy().T
                return ValuePredictive.between(median, lower, upper, self.head.alpha)
            predictive = as_predictive(self.head.predictive(outputs))
        if isinstance(predictive, ValuePredictive):
            return ValuePredictive(predictive.centre, predictive.uncertainty() * self.spread)
        return predictive
