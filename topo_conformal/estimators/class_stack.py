"""The stack for classes: several cross-fitted opinions, their spread over the graph, and a vote that weighs them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy import optimize, special
from sklearn.preprocessing import normalize
from torch_geometric.data import Data

from ..data import degrees, feature_matrix, has_hyperedges, is_native_hypergraph, links, neighbour_mean
from ..data.features import Matrix
from ..data.graph import NeighbourMean
from ..kernels.nearest import nearest_by_features
from ..nn import Classes
from ..nn.graph import row_means, scaled
from ..progress import track
from ..randomness import generator
from .forecast import Forecast
from .forest import Forest
from .logistic import Logistic
from .network import Job
from .stacking import Folds, other_nodes_two_hops_away, outputs_of, shares_of

# What each linear model reads, over how many hops, and its ridge.
_LINEAR = {
    "features": ("words", 0, 0.05),
    "smoothed features": ("words", 2, 0.03),
    "links": ("neighbours", 2, 0.05),
    "self-training": ("words", 0, 0.1),
}
_NETWORKS = ("gcn", "graphsage", "unigcnii")


def _rarities(matrix: sp.csr_array) -> np.ndarray:
    return np.log((1 + matrix.shape[0]) / (1 + (matrix != 0).sum(axis=0))) + 1


@dataclass
class _Graph:
    """One state of the graph, in the forms that the parts read."""

    data: Data
    stack: "ClassStack"

    @cached_property
    def x(self) -> Matrix:
        return feature_matrix(self.data)

    @cached_property
    def links(self) -> sp.csr_array:
        return links(self.data)

    @cached_property
    def mean(self) -> sp.csr_array:
        return row_means(self.links + sp.eye_array(self.data.num_nodes))

    @cached_property
    def words(self) -> Matrix:
        """TF-IDF of a bag of words; other features in units that give a row a length of about 1."""
        if self.stack.rarities is None:
            return self.x / np.sqrt(self.x.shape[1])
        return sp.csr_array(normalize(scaled(self.x, columns=self.stack.rarities)))

    @cached_property
    def neighbours(self) -> sp.csr_array:
        """Each node's neighbours among the nodes of `fit`, as a bag of words (Zheleva and Getoor, 2009)."""
        rarities = self.stack.link_rarities
        return sp.csr_array(normalize(scaled(self.mean[:, : len(rarities)], columns=rarities)))

    @cached_property
    def known(self) -> np.ndarray:
        return (self.data.y.numpy()[:, None] == np.arange(self.stack.classes)).astype(float)

    @cached_property
    def similar(self) -> sp.csr_array:
        return nearest_by_features(self.words, 20, generator(self.stack.seed, "similar nodes")).power(2)

    @cached_property
    def counts(self) -> np.ndarray:
        """Degrees and the labels nearby, from which trees can learn that a neighbour's class is another one."""
        mean, degree, x = neighbour_mean(self.data), np.log1p(degrees(self.data)), self.x
        near, far = self.links @ self.known, other_nodes_two_hops_away(self.links, self.known)
        shares = [count / (count.sum(axis=1, keepdims=True) + 0.5) for count in (near, far)]
        own = [x, mean @ x] * (x.shape[1] <= 256) if isinstance(x, np.ndarray) else [np.diff(x.indptr)]
        return np.column_stack([degree, mean @ degree, mean @ (mean @ degree), near, *shares, *own])


def _both_scales(probabilities: np.ndarray) -> list[np.ndarray]:
    return [probabilities, np.log(probabilities + 0.01)]


def _vote(evidence: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Fit a multinomial regression with one weight a column, shared by all classes, and then a bias a class."""
    columns = evidence.shape[2]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(evidence @ weights[:columns] + weights[columns:], axis=1)
        # A source that counts against a class is more often noise than news.
        errors = np.exp(logs) - known
        pull = weights * np.where((weights < 0) & (np.arange(len(weights)) < columns), 20, 3)
        return pull @ weights / 2 - (logs * known).sum(), pull + np.r_[
            np.tensordot(errors, evidence), errors.sum(axis=0)
        ]

    return optimize.minimize(loss, np.zeros(columns + known.shape[1]), jac=True, method="L-BFGS-B").x


@dataclass
class ClassStack:
    """`parts` holds each opinion's models, one a fold. `shares` tells how much of the vote each source has."""

    folds: Folds
    classes: int
    seed: int
    rarities: np.ndarray | None = None
    link_rarities: np.ndarray = field(default_factory=lambda: np.zeros(0))
    parts: dict[str, Any] = field(default_factory=dict)
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    forest: Forest | None = None
    shares: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, job: Job) -> "ClassStack":
        stack = cls(Folds.of(job), job.classes, job.seed)
        graph, nodes = _Graph(job.data, stack), stack.folds.nodes
        stack.rarities = _rarities(graph.x) if sp.issparse(graph.x) else None
        stack.link_rarities = _rarities(graph.mean)
        names = ["unigcnii" if is_native_hypergraph(job.data) else "gcn", "features", "smoothed features", "trees"]
        if not stack.folds.cheap:
            names += ["links", "self-training"] + ["graphsage"] * (stack.rarities is None and "gcn" in names)
        opinions: dict[str, np.ndarray] = {}
        for name in track(names, "Fitting", job.progress):
            stack.parts[name] = stack._fit_part(name, job, graph, opinions)
            opinions[name] = stack._opinion(name, graph)
        sources, evidence = stack._evidence(graph, opinions, nodes)
        stack.weights = _vote(evidence.astype(np.float64), graph.known[nodes])
        spreads = (evidence - evidence.mean(axis=1, keepdims=True)).std(axis=(0, 1))
        stack.shares = shares_of(sources, stack.weights[: len(sources)] * spreads)
        if not stack.folds.cheap:
            stack.forest = Forest.extra(
                stack._voted(evidence, degrees(job.data)[nodes])[1], graph.known[nodes], job.seed, 3, 200
            )
        return stack

    def _fit_part(self, name: str, job: Job, graph: _Graph, opinions: dict[str, np.ndarray]) -> Any:
        if name in _NETWORKS:
            return self.folds.networks(job, name, Classes(self.classes))
        if name == "trees":
            return [Forest.extra(graph.counts[train], graph.known[train], job.seed, 2) for train, _ in self.folds]
        seen = np.stack([np.isin(np.arange(len(graph.known)), train)[:, None] for train, _ in self.folds])
        targets = graph.known * seen
        if name == "self-training":  # each fold's other models label the nodes that it may not see
            guesses = (next(iter(opinions.values())) + opinions["smoothed features"]) ** 2
            targets = np.where(seen, targets, 0.5 * guesses / guesses.sum(axis=2, keepdims=True))
        reads, hops, ridge = _LINEAR[name]
        return Logistic.fit(getattr(graph, reads), graph.mean, hops, targets, ridge)

    def _opinion(self, name: str, graph: _Graph) -> np.ndarray:
        """Return one part's probabilities, [folds, nodes, classes]."""
        if name in _NETWORKS:
            return special.softmax(outputs_of(self.parts[name], graph.data), axis=2)
        if name == "trees":
            return np.stack([forest(graph.counts) for forest in self.parts[name]])
        return self.parts[name](getattr(graph, _LINEAR[name][0]), graph.mean)

    def _spread(self, graph: _Graph, opinion: np.ndarray) -> Iterator[tuple[str, list[np.ndarray]]]:
        """Write the known labels into an opinion and pass it on, so that no node gets its own label back."""
        mean, merge, written = neighbour_mean(graph.data), self.folds.merge, opinion.copy()
        written[:, self.folds.nodes] = graph.known[self.folds.nodes]
        ways = {"neighbours": mean}
        if has_hyperedges(graph.data) and not is_native_hypergraph(graph.data):
            ways["hyperedges"] = neighbour_mean(graph.data, True)
        if not self.folds.cheap:
            ways["similar nodes"] = NeighbourMean(graph.similar, False)
        for name, way in ways.items():
            yield (
                name,
                _both_scales(
                    merge([np.where(way.alone[:, None], own, way @ w) for own, w in zip(opinion, written, strict=True)])
                ),
            )
        votes = merge([graph.links @ np.log(0.9 * w + 0.1 / self.classes) for w in written])
        strength = np.maximum(graph.links.sum(axis=1), 1e-300)[:, None]
        yield ("neighbours", [votes / strength, votes / strength * np.sqrt(np.diff(graph.links.indptr))[:, None] / 2])
        ranks = []
        for own, start, (_, held_out) in zip(opinion, written, self.folds, strict=True):
            start[held_out] = own[held_out]  # a walk can come back
            rank = start
            for _ in range(15):
                rank = 0.85 * (mean @ rank) + 0.15 * start
            ranks.append(mean @ rank)
        yield "PageRank", _both_scales(merge(ranks))

    def _evidence(self, graph: _Graph, opinions: dict[str, np.ndarray], rows: Any) -> tuple[list[str], np.ndarray]:
        """Return the source of each column, and the columns, [rows, classes, columns]."""

        def sources() -> Iterator[tuple[str, list[np.ndarray]]]:
            for name, opinion in opinions.items():
                yield name, _both_scales(self.folds.merge(opinion))
            for name in opinions:
                if name in ("gcn", "unigcnii", "features", "self-training"):
                    yield from self._spread(graph, opinions[name])
            if not self.folds.cheap:
                alike = graph.similar.power(2) @ graph.known
                yield ("similar nodes", [alike / (alike.sum(axis=1, keepdims=True) + 0.1), np.log1p(10 * alike)])

        names, columns = zip(
            *((name, column[rows].astype(np.float32)) for name, pair in sources() for column in pair), strict=True
        )
        return list(names), np.stack(columns, axis=2)

    def _voted(self, evidence: np.ndarray, degree: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the vote's probabilities, and the table from which a forest gives a second verdict."""
        logits = np.einsum("nck,k->nc", evidence, self.weights[: -self.classes]) + self.weights[-self.classes :]
        vote = special.softmax(logits, axis=1)
        return vote, np.column_stack(
            [evidence[:, :, ::2].reshape(len(vote), -1), vote.astype(np.float32), degree.astype(np.float32)]
        )

    def predict(self, data: Data) -> Forecast:
        graph = _Graph(data, self)
        evidence = self._evidence(graph, {name: self._opinion(name, graph) for name in self.parts}, slice(None))[1]
        vote, table = self._voted(evidence, degrees(data))
        probabilities = vote if self.forest is None else 0.6 * vote + 0.4 * self.forest(table)
        return Forecast(torch.from_numpy(np.log(np.maximum(probabilities, 1e-300))))
