"""The last source for values: a blend of the estimates, and a forest that learns how far it errs each way."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from ...parts import saved
from ...predictive import ValuePredictive
from ..problem import Problem
from .forest import Forest
from .frame import Combiner, Graph
from .value_tables import means_nearby


@saved("blend", "alpha", "tails", "prior", "power", "weights", "forests", "factors")
@dataclass
class Blend(Combiner):
    """It needs a table, and then the estimates. The spreads of those named in `tails` hint at the errors too.

    `power`, which is under 1, tempers the forest's noise.
    """

    alpha: float = 0.1
    tails: Sequence[str] = ()
    prior: float = 0.1
    power: float = 0.8
    weights: np.ndarray = field(init=False)
    forests: list[Forest] = field(init=False)
    factors: np.ndarray = field(init=False)

    def _blended(
        self, graph: Graph, table: np.ndarray, estimates: Sequence[ValuePredictive]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the blend, and the table with what else hints at its error: disagreement, and the errors nearby."""
        centres = np.column_stack([estimate.centre for estimate in estimates])
        centre = centres @ self.weights
        errors = graph.y - centre
        columns = [table, centre, centres.std(axis=1), *means_nearby(graph, abs(errors), self.prior)]
        columns.append(means_nearby(graph, errors, self.prior)[0])
        for name, estimate in zip(self.needs[1:], estimates, strict=True):
            if name in self.tails and estimate.quantiles:
                columns += [end - centre for end in estimate.quantiles]
            elif name in self.tails:
                columns.append(estimate.uncertainty())
        return centre, np.column_stack(columns)

    def _reaches(self, graph: Graph, hints: np.ndarray) -> np.ndarray:
        """Return [down and up, an even and a lopsided guess, nodes]."""
        both, below, above = graph.folds.merge([forest(hints) for forest in self.forests]).T + 1e-8
        return np.array([[both**self.power, (side + 1e-4) ** (self.power / 2)] for side in (below, above)])

    def _predictive(self, centre: np.ndarray, reaches: np.ndarray) -> ValuePredictive:
        down, up = self.factors @ reaches / 2
        return ValuePredictive.between(centre, centre - down, centre + up, self.alpha)

    def fit(self, problem: Problem, graph: Graph, table: np.ndarray, *estimates: ValuePredictive) -> ValuePredictive:
        nodes = graph.folds.nodes
        centres = np.column_stack([estimate.centre[nodes] for estimate in estimates])
        self.weights = 0.6 * optimize.nnls(centres, graph.y[nodes], maxiter=1000)[0] + 0.4 / len(estimates)
        self.share_out(self.needs[1:], self.weights)
        centre, hints = self._blended(graph, table, estimates)
        errors = graph.y - centre
        sizes = np.column_stack([abs(errors), np.minimum(errors, 0) ** 2, np.maximum(errors, 0) ** 2])
        self.forests = [Forest.extra(hints[train], sizes[train], problem.seed, leaf=10) for train, _ in graph.folds]
        reaches = self._reaches(graph, hints)
        down, up = reaches[..., nodes]
        self.factors = np.quantile(np.maximum(-errors[nodes] / down, errors[nodes] / up), 1 - self.alpha, axis=1)
        return self._predictive(centre, reaches)

    def predict(self, graph: Graph, table: np.ndarray, *estimates: ValuePredictive) -> ValuePredictive:
        centre, hints = self._blended(graph, table, estimates)
        return self._predictive(centre, self._reaches(graph, hints))
