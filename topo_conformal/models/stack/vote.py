"""The last source for classes: a vote that weighs the evidence, and a forest that gives a second verdict."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import torch
from scipy import optimize, special

from ...data import degrees
from ...parts import saved
from ...predictive import ClassPredictive
from ..problem import Problem
from .evidence import Evidence
from .forest import Forest
from .frame import Combiner, Graph


def _views(evidence: tuple[Evidence, ...]) -> list[np.ndarray]:
    return [view for piece in evidence for view in (piece.main, piece.second)]


def _few_of_each_class(nodes: np.ndarray, y: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first nodes of each class, and the share of each class that they are.

    With many labels, the common classes would otherwise set the weights, though rare ones make the sets large.
    """
    most = max(250, 12_000 // classes)
    sample = pd.Series(nodes).groupby(y[nodes]).head(most).to_numpy()
    return sample, most / np.maximum(np.bincount(y[nodes], minlength=classes), most)


def _multinomial_fit(table: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a weight for each column of [nodes, classes, columns], shared by all classes, and a bias a class."""
    columns = table.shape[2]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = parameters[:columns], parameters[columns:]
        logs = special.log_softmax(table @ weights + bias, axis=1)
        errors = np.exp(logs) - known
        # A source that counts against a class is more often noise than news.
        pull = np.concatenate([weights * np.where(weights < 0, 20, 3), 3 * bias])
        gradient = np.concatenate([np.tensordot(errors, table), errors.sum(axis=0)])
        return pull @ parameters / 2 - (logs * known).sum(), pull + gradient

    found = optimize.minimize(loss, np.zeros(columns + known.shape[1]), jac=True, method="L-BFGS-B").x
    return found[:columns], found[columns:]


@saved("vote", "weights", "bias", "forest", "forest_share")
@dataclass
class Vote(Combiner):
    """The forest gets `forest_share` of the probability. With a share of 0 there is none."""

    forest_share: float = 0.4
    weights: np.ndarray = field(init=False)
    bias: np.ndarray = field(init=False)
    forest: Forest | None = None

    def _vote(self, evidence: tuple[Evidence, ...]) -> np.ndarray:
        logits = sum(
            weight * view.astype(np.float64) for weight, view in zip(self.weights, _views(evidence), strict=True)
        )
        return special.softmax(logits + self.bias, axis=1)

    @staticmethod
    def _table(graph: Graph, evidence: tuple[Evidence, ...], vote: np.ndarray) -> np.ndarray:
        """Return what the forest reads: the main view of all evidence, the vote and the degree."""
        views = np.stack([piece.main for piece in evidence], axis=2).reshape(len(vote), -1)
        return np.column_stack([views, vote.astype(np.float32), degrees(graph.data).astype(np.float32)])

    def learn(self, problem: Problem, graph: Graph, *evidence: Evidence) -> None:
        nodes, known = graph.folds.nodes, graph.known(evidence[0].main.shape[1])
        sample, rates = _few_of_each_class(nodes, graph.y, known.shape[1])
        table = np.stack([view[sample] for view in _views(evidence)], axis=2)
        self.weights, bias = _multinomial_fit(table.astype(np.float64), known[sample])
        self.bias = bias - np.log(rates)  # as for a case-control study
        spreads = (table - table.mean(axis=1, keepdims=True)).std(axis=(0, 1))
        self.share_out([piece.credit for piece in evidence for _ in range(2)], self.weights * spreads)
        if self.forest_share:
            read = self._table(graph, evidence, self._vote(evidence))[nodes]
            self.forest = Forest.extra(read, known[nodes], problem.seed, leaf=3, trees=200)

    def predict(self, graph: Graph, *evidence: Evidence) -> ClassPredictive:
        probabilities = self._vote(evidence)
        if self.forest is not None:
            second = self.forest(self._table(graph, evidence, probabilities))
            probabilities = (1 - self.forest_share) * probabilities + self.forest_share * second
        return ClassPredictive.of_logits(torch.from_numpy(np.log(np.maximum(probabilities, 1e-300))))
