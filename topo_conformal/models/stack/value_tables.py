"""Sources for values that give no estimate, but a table from which later ones learn."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...data import degrees, is_lifted, neighbour_mean
from ...parts import saved
from ...predictive import ValuePredictive
from ..problem import Problem
from .frame import Graph, Source


@saved("standardisation", "mean", "spread")
@dataclass(frozen=True)
class Standardisation:
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray) -> "Standardisation":
        return cls(table.mean(axis=0), table.std(axis=0) + 1e-9)

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return (table - self.mean) / self.spread


def means_nearby(graph: Graph, values: np.ndarray, prior: float) -> list[np.ndarray]:
    """Return the mean of other nodes' `values`, where not NaN: one hop away, two, and in lifted hyperedges.

    `prior` is the weight of a further value of 0.
    """
    table = np.column_stack([np.nan_to_num(values), np.isfinite(values)])
    sums = [graph.links @ table, graph.two_hops_away(table)]
    sums += [members @ table for members in graph.scales.values()]
    if is_lifted(graph.data) and not graph.scales:
        mean = neighbour_mean(graph.data, True)
        sums.append((mean @ table) * ~mean.alone[:, None] / prior)
    return [total[:, 0] / (total[:, 1] + prior) for total in sums]


@saved("smoothed features", "components", "standardised")
@dataclass
class SmoothedFeatures(Source):
    """The features, or their first `rank` principal components; the log degree; and their means over two hops."""

    rank: int | None = None
    components: np.ndarray | None = None
    standardised: Standardisation = field(init=False)

    def _own(self, graph: Graph) -> np.ndarray:
        x = graph.x
        if self.components is not None:
            x = np.column_stack([x @ self.components, np.log1p(abs(x).sum(axis=1))])
        return np.column_stack([x, np.log1p(degrees(graph.data))])

    def learn(self, problem: Problem, graph: Graph) -> None:
        if self.rank is not None:
            self.components = randomized_svd(graph.x, self.rank, random_state=problem.seed % 2**32)[2].T
        self.standardised = Standardisation.of(self._own(graph))

    def predict(self, graph: Graph) -> np.ndarray:
        x, mean = self.standardised(self._own(graph)), neighbour_mean(graph.data)
        near = mean @ x
        return np.hstack([x, near, mean @ near])


@saved("label features", "prior")
@dataclass
class LabelFeatures(Source):
    """A table, with the linear estimates, the known labels and residuals nearby, and other sources' quantiles."""

    prior: float = 0.1

    def predict(
        self, graph: Graph, table: np.ndarray, ridge: ValuePredictive, linear: ValuePredictive, *others: ValuePredictive
    ) -> np.ndarray:
        y = graph.y
        labels, residuals, squares = (means_nearby(graph, values, self.prior) for values in (y, y - ridge.centre, y**2))
        spread = np.sqrt(np.maximum(squares[0] - labels[0] ** 2, 0))
        columns = [table, ridge.centre, linear.centre, linear.centre - ridge.centre]
        columns += [*labels, *residuals, graph.links @ np.isfinite(y), spread]
        for other in others:
            columns += [*(other.quantiles or ()), other.centre]
        return np.column_stack(columns)
