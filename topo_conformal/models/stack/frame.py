"""The frame that all stacks share: sources run in order, each on the results of those that it names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from torch_geometric.data import Data

from ...data import feature_matrix, is_labelled, links
from ...data.features import Matrix
from ...data.scales import kernel_links
from ...kernels import Laplacian
from ...nn.graph import row_means
from ...parts import saved
from ...predictive import Predictive
from ...progress import track
from ..problem import Problem
from .folds import Folds


@dataclass(frozen=True)
class Graph:
    """One state of the graph, in the forms that sources read. Nothing here is learnt."""

    data: Data
    folds: Folds

    @cached_property
    def x(self) -> Matrix:
        return feature_matrix(self.data)

    @cached_property
    def y(self) -> np.ndarray:
        return self.data.y.numpy()

    @cached_property
    def labelled(self) -> np.ndarray:
        """The nodes of the folds, in their order, and then any others that have a label."""
        return np.concatenate([self.folds.nodes, np.setdiff1d(np.flatnonzero(is_labelled(self.y)), self.folds.nodes)])

    @cached_property
    def links(self) -> sp.csr_array:
        return links(self.data)

    @cached_property
    def scales(self) -> dict[str, sp.csr_array]:
        """The weights of each node's members at each scale of a multiscale lifting but the edges."""
        return kernel_links(self.data)

    @cached_property
    def smoothing(self) -> sp.csr_array:
        """The mean over a node and its neighbours."""
        return row_means(self.links + sp.eye_array(self.data.num_nodes))

    @cached_property
    def laplacian(self) -> Laplacian:
        return Laplacian.of_links(self.data)

    def known(self, classes: int) -> np.ndarray:
        """Return the labels as [nodes, classes], with a row of zeros for an unlabelled node."""
        return (self.y[:, None] == np.arange(classes)).astype(float)

    def two_hops_away(self, table: np.ndarray) -> np.ndarray:
        """Add up the rows of `table` over all walks of two steps that do not end where they began."""
        return self.links @ (self.links @ table) - self.links.power(2).sum(axis=1)[:, None] * table


@saved("source", "name", "needs")
@dataclass
class Source(ABC):
    """One step of a stack. Its methods get the results of the earlier sources that it `needs`, in that order.

    Its constants and all that it learns are fields, and those that `predict` reads are saved.
    """

    name: str
    needs: Sequence[str] = ()

    def learn(self, problem: Problem, graph: Graph, *inputs: Any) -> None:  # noqa: B027 (many have nothing to learn)
        """Learn from the labelled nodes, so that none gets its own label back."""

    @abstractmethod
    def predict(self, graph: Graph, *inputs: Any) -> object:
        """Return the result for every node."""

    def fit(self, problem: Problem, graph: Graph, *inputs: Any) -> object:
        self.learn(problem, graph, *inputs)
        return self.predict(graph, *inputs)


@dataclass
class Combiner(Source):
    """The last source, which gives the predictive. `shares` tells how much of the weight each of the others got."""

    shares: dict[str, float] = field(default_factory=dict)

    def share_out(self, names: Sequence[str], weights: np.ndarray) -> None:
        totals = pd.Series(weights).groupby(np.array(names)).sum().clip(lower=0)
        self.shares = (totals / (totals.sum() or 1)).sort_values(ascending=False).round(3).to_dict()


def _run(sources: Iterable[Source], step: Callable[[Source, list[object]], object]) -> Predictive:
    results: dict[str, object] = {}
    for source in sources:
        results[source.name] = last = step(source, [results[name] for name in source.needs])
    if not isinstance(last, Predictive):
        raise TypeError("The last source of a stack must give a Predictive.")
    return last


@saved("stack", "folds", "sources")
@dataclass(frozen=True)
class Stack:
    folds: Folds
    sources: Sequence[Source]

    def fit(self, problem: Problem) -> Predictive:
        """Fit the sources, and return the predictive that has come of it."""
        graph = Graph(problem.data, self.folds)
        sources = track(self.sources, "Fitting", problem.settings.progress)
        return _run(sources, lambda source, inputs: source.fit(problem, graph, *inputs))

    def predict(self, data: Data) -> Predictive:
        graph = Graph(data, self.folds)
        return _run(self.sources, lambda source, inputs: source.predict(graph, *inputs))

    @property
    def shares(self) -> dict[str, float]:
        last = self.sources[-1]
        return last.shares if isinstance(last, Combiner) else {}
