"""Sources for classes that give no opinion, but a table from which later ones learn."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from ...data import neighbour_mean
from ...data.features import Matrix, degree_means
from ...kernels.nearest import nearest_by_features
from ...nn.graph import scaled
from ...parts import saved
from ...randomness import generator
from ..problem import Problem
from .frame import Graph, Source


def _rarities(matrix: sp.csr_array) -> np.ndarray:
    return np.log((1 + matrix.shape[0]) / (1 + (matrix != 0).sum(axis=0))) + 1


@saved("words", "rarities")
@dataclass
class Words(Source):
    """TF-IDF of a bag of words; other features in units that give a row a length of about 1."""

    rarities: np.ndarray | None = None

    def learn(self, problem: Problem, graph: Graph) -> None:
        self.rarities = _rarities(graph.x) if sp.issparse(graph.x) else None

    def predict(self, graph: Graph) -> Matrix:
        if self.rarities is None:
            return graph.x / np.sqrt(graph.x.shape[1])
        return sp.csr_array(normalize(scaled(graph.x, columns=self.rarities)))


@saved("neighbour lists", "rarities")
@dataclass
class NeighbourLists(Source):
    """Each node's neighbours among the nodes of `fit`, as a bag of words (Zheleva and Getoor, 2009)."""

    rarities: np.ndarray = field(init=False)

    def learn(self, problem: Problem, graph: Graph) -> None:
        self.rarities = _rarities(graph.smoothing)

    def predict(self, graph: Graph) -> sp.csr_array:
        return sp.csr_array(normalize(scaled(graph.smoothing[:, : len(self.rarities)], columns=self.rarities)))


@saved("similar nodes", "k", "seed")
@dataclass
class SimilarNodes(Source):
    """Links from each node to the `k` whose words are most alike, weighted by the squared cosine."""

    k: int = 20
    seed: int = 0

    def predict(self, graph: Graph, words: Matrix) -> sp.csr_array:
        return nearest_by_features(words, self.k, generator(self.seed, "similar nodes")).power(2)


@saved("scale links", "scale", "power")
@dataclass
class ScaleLinks(Source):
    """Links from each node to the members of its hyperedge at one scale, weighted by a power of their weights."""

    scale: str = ""
    power: int = 1

    def predict(self, graph: Graph) -> sp.csr_array:
        return graph.scales[self.scale].power(self.power)


@saved("label counts", "classes", "prior", "most_features")
@dataclass
class LabelCounts(Source):
    """Degrees and the labels nearby, from which trees can learn that a neighbour's class is another one."""

    classes: int = 0
    prior: float = 0.5
    most_features: int = 256

    def predict(self, graph: Graph) -> np.ndarray:
        known, x = graph.known(self.classes), graph.x
        near, far = graph.links @ known, graph.two_hops_away(known)
        columns = [*degree_means(graph.data), near]
        columns += [count / (count.sum(axis=1, keepdims=True) + self.prior) for count in (near, far)]
        if not isinstance(x, np.ndarray):
            columns.append(np.diff(x.indptr))
        elif x.shape[1] <= self.most_features:
            columns += [x, neighbour_mean(graph.data) @ x]
        return np.column_stack(columns)
