"""Sources that read a node's incoming and outgoing neighbours apart."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from ...data.graph import directed_adjacency
from ...nn.graph import row_means
from ...parts import saved
from ..problem import Problem
from .frame import Graph, Source
from .value_tables import Standardisation


@saved("directed links", "incoming")
@dataclass
class DirectedLinks(Source):
    """Each node's links to those that point to it, if `incoming`, or else to those that it points to."""

    incoming: bool = False

    def predict(self, graph: Graph) -> sp.csr_array:
        outgoing = directed_adjacency(graph.data)
        return sp.csr_array(outgoing.T) if self.incoming else outgoing


@saved("with directions", "classes", "most_features", "standardised")
@dataclass
class WithDirections(Source):
    """A table, and for each direction the number of neighbours, their features and their known labels.

    `classes` is 0 where the labels are values.
    """

    classes: int = 0
    most_features: int = 64
    standardised: Standardisation = field(init=False)

    def _columns(self, graph: Graph, incoming: sp.csr_array, outgoing: sp.csr_array) -> np.ndarray:
        ins, outs = np.diff(incoming.indptr), np.diff(outgoing.indptr)
        columns = [np.log1p(ins), np.log1p(outs), np.arcsinh(ins - outs), (ins - outs) / (ins + outs + 1)]
        labelled = np.isin(np.arange(len(ins)), graph.labelled)
        labels = graph.known(self.classes) if self.classes else np.nan_to_num(graph.y)[:, None]
        for mean in map(row_means, (incoming, outgoing)):
            columns.append(mean @ labels / (mean @ labelled + 0.05)[:, None])
            if isinstance(graph.x, np.ndarray) and graph.x.shape[1] <= self.most_features:
                columns.append(mean @ graph.x)
        return np.column_stack(columns)

    def fit(self, problem: Problem, graph: Graph, table: np.ndarray, *links: sp.csr_array) -> np.ndarray:
        columns = self._columns(graph, *links)
        self.standardised = Standardisation.of(columns)
        return np.hstack([table, self.standardised(columns)])

    def predict(self, graph: Graph, table: np.ndarray, *links: sp.csr_array) -> np.ndarray:
        return np.hstack([table, self.standardised(self._columns(graph, *links))])
