"""Sources for classes that give each fold's probabilities for every node."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from torch import nn

from ...data.features import Matrix
from ...nn import Classes
from ...parts import saved
from ..problem import Problem
from .folds import outputs_of
from .forest import Forest
from .frame import Graph, Source
from .logistic import Logistic

Opinion = np.ndarray  # probabilities, [folds, nodes, classes]


@saved("opinion", "classes")
@dataclass
class OpinionSource(Source):
    """A source whose result is an `Opinion`. A recipe gives each of them a vote."""

    classes: int = 0


@saved("network opinion", "nets")
@dataclass
class NetworkOpinion(OpinionSource):
    """The backbone of this source's name."""

    epochs: int = 300
    nets: list[nn.Module] = field(init=False)

    def learn(self, problem: Problem, graph: Graph) -> None:
        self.nets = graph.folds.networks(problem, self.name, Classes(self.classes), self.epochs)

    def predict(self, graph: Graph) -> Opinion:
        return special.softmax(outputs_of(self.nets, graph.data), axis=2)


@saved("linear opinion", "model")
@dataclass
class LinearOpinion(OpinionSource):
    """Logistic regression on a table, and on its means over `hops` hops.

    Any further inputs are teachers: each fold's models among them label the nodes that the fold may not see.
    """

    hops: int = 0
    ridge: float = 0.05
    model: Logistic = field(init=False)

    def learn(self, problem: Problem, graph: Graph, table: Matrix, *teachers: Opinion) -> None:
        nodes = np.arange(len(graph.y))
        seen = np.stack([np.isin(nodes, train)[:, None] for train, _ in graph.folds])
        targets = graph.known(self.classes) * seen
        if teachers:
            guesses = np.sum(teachers, axis=0) ** 2
            targets = np.where(seen, targets, 0.5 * guesses / guesses.sum(axis=2, keepdims=True))
        self.model = Logistic.fit(table, graph.smoothing, self.hops, targets, self.ridge)

    def predict(self, graph: Graph, table: Matrix, *teachers: Opinion) -> Opinion:
        return self.model(table, graph.smoothing)


@saved("tree opinion", "forests")
@dataclass
class TreeOpinion(OpinionSource):
    """Extra trees on a table."""

    forests: list[Forest] = field(init=False)

    def learn(self, problem: Problem, graph: Graph, table: np.ndarray) -> None:
        known = graph.known(self.classes)
        self.forests = [Forest.extra(table[train], known[train], problem.seed, leaf=2) for train, _ in graph.folds]

    def predict(self, graph: Graph, table: np.ndarray) -> Opinion:
        return np.stack([forest(table) for forest in self.forests])
