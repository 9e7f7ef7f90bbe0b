"""Sources for values that estimate every node's value, a labelled node's without its own label."""

import copy
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from torch import nn
from torch_geometric.data import Data

from ...bayes.gaussian_process import CANDIDATES
from ...kernels.kriging import Kriging, tune
from ...nn import MeanVariance, Quantiles
from ...parallel import map_threads
from ...parts import saved
from ...predictive import ValuePredictive
from ...randomness import generator
from ..problem import Problem
from .folds import outputs_of
from .forest import Forest
from .frame import Graph, Source
from .value_tables import Standardisation


@dataclass
class Regressor(Source):
    """A source whose result is a `ValuePredictive`. A recipe puts each of them into the blend."""


@saved("ridge", "coefficients")
@dataclass
class Ridge(Regressor):
    """Ridge regression on a table. `coefficients` has a row for each fold, with the intercept last."""

    coefficients: np.ndarray = field(init=False)

    def learn(self, problem: Problem, graph: Graph, table: np.ndarray) -> None:
        fits = [RidgeCV(np.logspace(-1, 4, 11)).fit(table[train], graph.y[train]) for train, _ in graph.folds]
        self.coefficients = np.array([[*fit.coef_, fit.intercept_] for fit in fits])

    def predict(self, graph: Graph, table: np.ndarray) -> ValuePredictive:
        return ValuePredictive(graph.folds.merge(self.coefficients[:, :-1] @ table.T + self.coefficients[:, -1:]))


@saved("residual process", "kriging")
@dataclass
class ResidualProcess(Regressor):
    """Another source's estimate, plus a Matérn Gaussian process on its residuals."""

    kriging: Kriging = field(init=False)

    def learn(self, problem: Problem, graph: Graph, base: ValuePredictive) -> None:
        residuals, nodes = np.nan_to_num(graph.y - base.centre)[:, None], graph.folds.nodes
        rng = generator(problem.seed, self.name)
        self.kriging = tune(CANDIDATES["matern"], graph.laplacian, residuals, nodes, nodes, rng)[0]

    def predict(self, graph: Graph, base: ValuePredictive) -> ValuePredictive:
        residuals = np.nan_to_num(graph.y - base.centre)
        return ValuePredictive(base.centre + self.kriging.held_out(graph.laplacian, residuals, graph.labelled))


@saved("trees", "forests")
@dataclass
class Trees(Regressor):
    """Extra trees, or gradient boosting, on a table. Given a `base` estimate, they learn its residuals."""

    leaf: int = 2
    boosted: bool = False
    forests: list[Forest] = field(init=False)

    def learn(self, problem: Problem, graph: Graph, table: np.ndarray, base: ValuePredictive | None = None) -> None:
        y = graph.y if base is None else graph.y - base.centre
        parts = [train for train, _ in graph.folds]
        if self.boosted:
            self.forests = map_threads(lambda rows: Forest.boosted(table[rows], y[rows], problem.seed), parts)
        else:
            self.forests = [Forest.extra(table[rows], y[rows], problem.seed, self.leaf) for rows in parts]

    def predict(self, graph: Graph, table: np.ndarray, base: ValuePredictive | None = None) -> ValuePredictive:
        estimate = graph.folds.merge([forest(table)[:, 0] for forest in self.forests])
        return ValuePredictive(estimate if base is None else estimate + base.centre)


@saved("value networks", "nets", "quantiles", "standardised", "limit")
@dataclass
class ValueNetworks(Regressor):
    """A backbone on the graph's own features or on a table, which is standardised and clipped at ±`limit`."""

    backbone: str = "mlp"
    layers: int | None = None
    epochs: int = 300
    quantiles: bool = False
    limit: float = 6.0
    standardised: Standardisation | None = None
    nets: list[nn.Module] = field(init=False)

    def _data(self, graph: Graph, table: np.ndarray | None) -> Data:
        data = copy.copy(graph.data)
        if table is not None and self.standardised is not None:
            data.x = torch.from_numpy(self.standardised(table).clip(-self.limit, self.limit)).float()
        return data

    def learn(self, problem: Problem, graph: Graph, table: np.ndarray | None = None) -> None:
        self.standardised = None if table is None else Standardisation.of(table)
        head = Quantiles(problem.alpha) if self.quantiles else MeanVariance()
        problem = replace(problem, data=self._data(graph, table))
        self.nets = graph.folds.networks(problem, self.backbone, head, self.epochs, self.layers)

    def predict(self, graph: Graph, table: np.ndarray | None = None) -> ValuePredictive:
        outputs = graph.folds.merge(outputs_of(self.nets, self._data(graph, table)))
        if self.quantiles:
            lower, upper, median = outputs.T
            return ValuePredictive(median, None, (lower, upper))
        return ValuePredictive(outputs[:, 0], MeanVariance.stddev(torch.from_numpy(outputs)).numpy())
