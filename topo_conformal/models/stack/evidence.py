"""Sources for classes that turn opinions and known labels into evidence for the vote, mostly by passing them on."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ...data import neighbour_mean
from ...data.graph import NeighbourMean
from ...parts import saved
from .frame import Graph, Source
from .opinions import Opinion


@dataclass(frozen=True)
class Evidence:
    """Two views [nodes, classes] of one piece of evidence, and the name under which it gets its share."""

    credit: str
    main: np.ndarray
    second: np.ndarray


@saved("evidence", "credit", "floor")
@dataclass
class EvidenceSource(Source):
    """A source whose result is `Evidence`. `floor` keeps logs of probabilities finite."""

    credit: str = ""
    floor: float = 0.01

    def of_views(self, main: np.ndarray, second: np.ndarray) -> Evidence:
        return Evidence(self.credit, main.astype(np.float32), second.astype(np.float32))

    def of_probabilities(self, probabilities: np.ndarray) -> Evidence:
        return self.of_views(probabilities, np.log(probabilities + self.floor))


def _with_known_labels(graph: Graph, opinion: Opinion) -> Opinion:
    nodes, written = graph.labelled, opinion.copy()
    written[:, nodes] = graph.y[nodes, None] == np.arange(opinion.shape[2])
    return written


@saved("own opinion")
@dataclass
class OwnOpinion(EvidenceSource):
    """What a source thinks of the node itself."""

    def predict(self, graph: Graph, opinion: Opinion) -> Evidence:
        return self.of_probabilities(graph.folds.merge(opinion))


@saved("tail opinion", "floors")
@dataclass
class TailOpinion(EvidenceSource):
    """How unlikely a source finds the unlikely classes. A rare class's threshold lies far down, among such."""

    floors: tuple[float, float] = (1e-3, 1e-6)

    def predict(self, graph: Graph, opinion: Opinion) -> Evidence:
        probabilities = graph.folds.merge(opinion)
        return self.of_views(*(np.log(probabilities + floor) for floor in self.floors))


@saved("nearby opinion", "over_hyperedges")
@dataclass
class NearbyOpinion(EvidenceSource):
    """The mean opinion, or known label, of a node's neighbours: by edges, by hyperedges, or by the links given."""

    over_hyperedges: bool = False

    def predict(self, graph: Graph, opinion: Opinion, links: sp.csr_array | None = None) -> Evidence:
        mean = neighbour_mean(graph.data, self.over_hyperedges) if links is None else NeighbourMean(links, False)
        # A node without neighbours must not get its own label back.
        by_fold = [
            np.where(mean.alone[:, None], own, mean @ written)
            for own, written in zip(opinion, _with_known_labels(graph, opinion), strict=True)
        ]
        return self.of_probabilities(graph.folds.merge(by_fold))


@saved("neighbour votes", "doubt")
@dataclass
class NeighbourVotes(EvidenceSource):
    """The mean log-probability among the neighbours, and the same growing with their number."""

    doubt: float = 0.1

    def predict(self, graph: Graph, opinion: Opinion) -> Evidence:
        tempered = (1 - self.doubt) * _with_known_labels(graph, opinion) + self.doubt / opinion.shape[2]
        votes = graph.folds.merge([graph.links @ np.log(table) for table in tempered])
        mean = votes / np.maximum(graph.links.sum(axis=1), 1e-300)[:, None]
        return self.of_views(mean, mean * np.sqrt(np.diff(graph.links.indptr))[:, None] / 2)


@saved("PageRank", "damping", "steps")
@dataclass
class PageRank(EvidenceSource):
    """Opinions and known labels, spread by personalised PageRank."""

    damping: float = 0.85
    steps: int = 15

    def predict(self, graph: Graph, opinion: Opinion) -> Evidence:
        mean, by_fold = neighbour_mean(graph.data), []
        for own, start, (_, held_out) in zip(opinion, _with_known_labels(graph, opinion), graph.folds, strict=True):
            start[held_out] = own[held_out]  # a walk can come back
            rank = start
            for _ in range(self.steps):
                rank = self.damping * (mean @ rank) + (1 - self.damping) * start
            by_fold.append(mean @ rank)
        return self.of_probabilities(graph.folds.merge(by_fold))


@saved("similar labels", "classes", "prior")
@dataclass
class SimilarLabels(EvidenceSource):
    """The known labels of the nodes whose features are most alike."""

    classes: int = 0
    prior: float = 0.1

    def predict(self, graph: Graph, similar: sp.csr_array) -> Evidence:
        alike = similar.power(2) @ graph.known(self.classes)
        return self.of_views(alike / (alike.sum(axis=1, keepdims=True) + self.prior), np.log1p(alike / self.prior))
