"""CF-GNN (Huang, Jin, Candès and Leskovec, 2023): a second network that corrects a model towards smaller sets."""

import copy
from typing import Any, Self

import numpy as np
import torch
from scipy import special
from sklearn.base import BaseEstimator
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import nn as networks
from ..data import is_native_hypergraph
from ..nn.optimisation import Validation, optimise
from ..nn.training import outputs_for
from ..parts import saved
from ..predictive import ClassPredictive, Predictive, ValuePredictive
from ..randomness import generator
from .problem import Problem


def _inputs(predictive: Predictive, alpha: float) -> Tensor:
    """Return what is corrected: log-probabilities, or the lower end, the upper end and the centre."""
    if not isinstance(predictive, ValuePredictive):
        return predictive.distribution().logits.clamp(min=-20).float()  # type: ignore[union-attr]
    centre, reach = predictive.centre, -float(special.ndtri(alpha / 2)) * predictive.uncertainty()
    lower, upper = predictive.quantiles or (centre - reach, centre + reach)
    return torch.from_numpy(np.column_stack([lower, upper, centre])).float()


def _smooth_quantile(scores: Tensor, alpha: float) -> Tensor:
    """Average the order statistics around the conformal rank, so that more than one node gets a gradient."""
    n = len(scores)
    distances = (torch.arange(1, n + 1).to(scores) - (n + 1) * (1 - alpha)) / (1 + n * alpha / 3)
    return scores.sort().values @ (-distances.square()).softmax(dim=0)


@saved("CF-GNN", "backbone", "size_weight", "temperature", "classes_", "alpha_", "net_")
class CFGNN(BaseEstimator):
    """A correction for `correction=`, trained on a smooth set size or interval length.

    The paper spends part of the calibration labels on this. Here no calibration label is read: the conformal step
    is simulated on the training nodes (values) or on two thirds of the validation nodes (classes), and the other
    validation nodes stop the training.

    Args:
        backbone: The correction network. `"auto"` is `"graphsage"`, or `"unisage"` over a hypergraph model.
        size_weight: The weight of the size beside the prediction loss.
        temperature: The softness of a label's membership in a set, in log-probability.
    """

    def __init__(self, backbone: str = "auto", *, size_weight: float = 1.0, temperature: float = 0.3) -> None:
        self.backbone, self.size_weight, self.temperature = backbone, size_weight, temperature

    def _graph(self, data: Data, base: Tensor) -> Data:
        graph = copy.copy(data)
        graph.x = base.exp() if self.classes_ else base
        return graph

    def _size(self, outputs: Tensor, nodes: Tensor, y: Tensor) -> Tensor:
        """Return the mean size over all nodes, for the threshold that `nodes` would give."""
        if self.classes_:
            scores = -outputs.log_softmax(dim=1)
            return (
                ((_smooth_quantile(scores[nodes, y], self.alpha_) - scores) / self.temperature)
                .sigmoid()
                .sum(dim=1)
                .mean()
            )
        margin = _smooth_quantile(torch.maximum(outputs[nodes, 0] - y, y - outputs[nodes, 1]), self.alpha_)
        return (outputs[:, 1] - outputs[:, 0] + 2 * margin).relu().mean()

    def fit(self, problem: Problem, predictive: Predictive, over_hyperedges: bool) -> Self:
        if len(problem.val) < 3:
            raise ValueError("CF-GNN learns from validation nodes. Pass some to fit as val.")
        device = problem.settings.device
        self.classes_, self.alpha_ = isinstance(predictive, ClassPredictive), problem.alpha
        base, lifted = _inputs(predictive, problem.alpha), over_hyperedges or is_native_hypergraph(problem.data)
        name = ("unisage" if lifted else "graphsage") if self.backbone == "auto" else self.backbone
        graph, width = self._graph(problem.data, base), base.shape[1]
        self.net_ = networks.build(
            name, width, 32, width, dropout=0.5 * self.classes_, device=device, random_state=problem.seed
        )
        for parameter in self.net_.head.parameters():  # start from no correction
            nn.init.zeros_(parameter)
        head = networks.Classes(width) if self.classes_ else networks.Quantiles(problem.alpha)
        val = torch.as_tensor(generator(problem.seed, "correction").permutation(problem.val), device=device)
        base = base.to(device)
        y = (problem.data.y.long() if self.classes_ else problem.data.y.float()).to(device)

        stop, learn = val[: len(val) // 3], val[len(val) // 3 :]
        if not self.classes_:  # a classifier has its training nodes by heart, which would teach it to do nothing
            stop, learn = val, torch.as_tensor(problem.train, device=device)

        def loss(nodes: Tensor) -> Tensor:
            outputs = base + self.net_(graph)
            return head.loss(outputs[nodes], y[nodes]) + self.size_weight * self._size(outputs, nodes, y[nodes]).log()

        options: dict[str, Any] = {
            "learning_rate": 3e-3,
            "random_state": problem.seed,
            "progress": problem.settings.progress,
        }
        optimise(self.net_, lambda: loss(learn), lambda: Validation(float(loss(stop))), **options)
        return self

    def correct(self, data: Data, predictive: Predictive) -> Predictive:
        base = _inputs(predictive, self.alpha_)
        outputs = (base + outputs_for(self.net_, self._graph(data, base))).double()
        if self.classes_:
            return ClassPredictive.of_logits(outputs)
        lower, upper, centre = outputs.numpy().T
        return ValuePredictive.between(centre, lower, upper, self.alpha_)
