"""The stack for values: cross-fitted predictions, their blend, and a forest that learns how far it errs each way."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy import optimize
from sklearn.linear_model import RidgeCV
from sklearn.utils.extmath import randomized_svd
from torch_geometric.data import Data

from ..bayes.gaussian_process import CANDIDATES
from ..data import degrees, feature_matrix, has_hyperedges, is_native_hypergraph, links, neighbour_mean
from ..kernels import Laplacian
from ..kernels.kriging import tune
from ..nn import MeanVariance, Quantiles
from ..progress import track
from ..randomness import generator
from .forecast import Forecast
from .forest import Forest
from .network import Job
from .stacking import Folds, other_nodes_two_hops_away, outputs_of, shares_of

_COMPONENTS = 24
_CHEAP_PARTS = ("ridge", "trees", "trees on residuals")
_NETWORKS = {"network": "plain", "quantile network": "rich"}  # and the table that each reads
_PARTS = ("ridge", "ridge + GP", *_CHEAP_PARTS[1:], "boosting", *_NETWORKS, "network + GP")
_PROCESSES = {"ridge + GP": "ridge", "network + GP": "network"}


@dataclass
class _Graph:
    """One state of the graph, the parts' predictions so far, and the tables that later parts read."""

    data: Data
    stack: "ValueStack"
    predictions: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def y(self) -> np.ndarray:
        return self.data.y.numpy()

    @cached_property
    def links(self) -> sp.csr_array:
        return links(self.data)

    @cached_property
    def laplacian(self) -> Laplacian:
        return Laplacian.of_links(self.data)

    def standardised(self, name: str, table: np.ndarray) -> np.ndarray:
        """Scale a table's columns as they were scaled the first time, in `fit`."""
        shift, scale = self.stack.scalings.setdefault(name, (table.mean(axis=0), table.std(axis=0) + 1e-9))
        return (table - shift) / scale

    def with_features(self, name: str, table: np.ndarray) -> Data:
        data = copy.copy(self.data)
        data.x = torch.from_numpy(self.standardised(name, table).clip(-6, 6)).float()
        return data

    def nearby(self, values: np.ndarray) -> list[np.ndarray]:
        """Return the mean of other nodes' `values`, where not NaN, one hop away, two, and in shared hyperedges."""
        table = np.column_stack([np.nan_to_num(values), np.isfinite(values)])
        sums = [self.links @ table, other_nodes_two_hops_away(self.links, table)]
        if has_hyperedges(self.data) and not is_native_hypergraph(self.data):
            mean = neighbour_mean(self.data, True)
            sums.append(10 * (mean @ table) * ~mean.alone[:, None])
        return [total[:, 0] / (total[:, 1] + 0.1) for total in sums]

    @cached_property
    def plain(self) -> np.ndarray:
        """The features, the log degree, and their means over one and two hops."""
        x, mean = feature_matrix(self.data), neighbour_mean(self.data)
        if self.stack.components is not None:
            x = np.column_stack([x @ self.stack.components, np.log1p(abs(x).sum(axis=1))])
        x = self.standardised("features", np.column_stack([x, np.log1p(degrees(self.data))]))
        return np.hstack([x, mean @ x, mean @ (mean @ x)])

    @cached_property
    def linear(self) -> np.ndarray:
        return self.predictions.get("ridge + GP", self.predictions["ridge"])

    @cached_property
    def from_words(self) -> np.ndarray:
        """The quantiles of the network that reads wide features whole, where the other parts see a summary."""
        nets = self.stack.parts.get("word network")
        return self.stack.folds.merge(outputs_of(nets, self.data)).T if nets else np.zeros((0, len(self.y)))

    @cached_property
    def rich(self) -> np.ndarray:
        """`plain`, the linear predictions, and the known labels and residuals nearby."""
        ridge, labels = self.predictions["ridge"], self.nearby(self.y)
        spread = np.sqrt(np.maximum(self.nearby(self.y**2)[0] - labels[0] ** 2, 0))
        known = [*labels, *self.nearby(self.y - ridge), self.links @ np.isfinite(self.y), spread]
        return np.column_stack([self.plain, ridge, self.linear, self.linear - ridge, *known, *self.from_words])

    def doubts(self, centre: np.ndarray) -> np.ndarray:
        """`rich`, and what else hints at an error: the parts' disagreement, and the errors nearby."""
        errors, disagreement = self.y - centre, np.std(list(self.predictions.values()), axis=0)
        return np.column_stack(
            [self.rich, centre, disagreement, *self.nearby(abs(errors)), self.nearby(errors)[0], *self.tails(centre)]
        )

    def tails(self, centre: np.ndarray) -> np.ndarray:
        nets = self.stack.parts.get("quantile network")
        return (self.outputs(nets, "rich")[:, :2].T - centre) if nets else np.zeros((0, len(centre)))

    def outputs(self, nets: list[torch.nn.Module], table: str) -> np.ndarray:
        return self.stack.folds.merge(outputs_of(nets, self.with_features(table, getattr(self, table))))


@dataclass
class ValueStack:
    """`parts` holds each prediction's models, one a fold. `shares` tells how much of the blend each has."""

    folds: Folds
    alpha: float
    components: np.ndarray | None = None
    scalings: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    widths: list[Forest] = field(default_factory=list)
    factors: np.ndarray = field(default_factory=lambda: np.zeros(0))
    shares: dict[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, job: Job, process: bool) -> "ValueStack":
        stack, x = cls(Folds.of(job), job.alpha), feature_matrix(job.data)
        graph, nodes = _Graph(job.data, stack), stack.folds.nodes
        if sp.issparse(x) or x.shape[1] > 256:
            stack.components = randomized_svd(x, _COMPONENTS, random_state=job.seed % 2**32)[2].T
        names = ["word network"] * (stack.components is not None) + list(_CHEAP_PARTS if stack.folds.cheap else _PARTS)
        names = [name for name in names if process or name not in _PROCESSES]
        for name in track(names, "Fitting", job.progress):
            stack.parts[name] = stack._fit_part(name, job, graph)
            graph.predictions[name] = stack._prediction(name, graph)
        table = np.column_stack(list(graph.predictions.values()))
        stack.weights = 0.6 * optimize.nnls(table[nodes], graph.y[nodes], maxiter=1000)[0] + 0.4 / len(names)
        stack.shares = shares_of(names, stack.weights)
        errors, doubts = graph.y - table @ stack.weights, graph.doubts(table @ stack.weights)
        sizes = np.column_stack([abs(errors), np.minimum(errors, 0) ** 2, np.maximum(errors, 0) ** 2])
        stack.widths = [Forest.extra(doubts[train], sizes[train], job.seed, 10) for train, _ in stack.folds]
        down, up = stack._reaches(doubts)[..., nodes]
        stack.factors = np.quantile(np.maximum(-errors[nodes] / down, errors[nodes] / up), 1 - job.alpha, axis=1)
        return stack

    def _fit_part(self, name: str, job: Job, graph: _Graph) -> Any:
        y, nodes = graph.y, self.folds.nodes
        if name == "ridge":
            fits = [RidgeCV(np.logspace(-1, 4, 11)).fit(graph.plain[train], y[train]) for train, _ in self.folds]
            return np.array([[*fit.coef_, fit.intercept_] for fit in fits])
        if name in _PROCESSES:
            residuals = np.nan_to_num(y - graph.predictions[_PROCESSES[name]])[:, None]
            return tune(CANDIDATES["matern"], graph.laplacian, residuals, nodes, nodes, generator(job.seed, name))[0]
        if name == "word network":
            return self.folds.networks(
                job, "mlp" if is_native_hypergraph(job.data) else "graphsage", Quantiles(job.alpha)
            )
        if name in _NETWORKS:
            data = graph.with_features(_NETWORKS[name], getattr(graph, _NETWORKS[name]))
            head = MeanVariance() if name == "network" else Quantiles(job.alpha)
            return self.folds.networks(replace(job, data=data), "mlp", head, layers=3)
        if name == "boosting":
            return [Forest.boosted(graph.rich[train], y[train], job.seed) for train, _ in self.folds]
        targets, leaf = (y, 2) if name == "trees" else (y - graph.linear, 3)
        return [Forest.extra(graph.rich[train], targets[train], job.seed, leaf) for train, _ in self.folds]

    def _prediction(self, name: str, graph: _Graph) -> np.ndarray:
        part = self.parts[name]
        if name == "ridge":
            return self.folds.merge(part[:, :-1] @ graph.plain.T + part[:, -1:])
        if name in _PROCESSES:
            base = graph.predictions[_PROCESSES[name]]
            return base + part.held_out(graph.laplacian, np.nan_to_num(graph.y - base), self.folds.nodes)
        if name == "word network":
            return graph.from_words[2]
        if name in _NETWORKS:
            return graph.outputs(part, _NETWORKS[name])[:, 0 if name == "network" else 2]
        prediction = self.folds.merge([forest(graph.rich)[:, 0] for forest in part])
        return prediction + graph.linear if name == "trees on residuals" else prediction

    def _reaches(self, doubts: np.ndarray) -> np.ndarray:
        """Return [down and up, an even and a lopsided guess, nodes]. Powers under 1 temper the forest's noise."""
        both, below, above = self.folds.merge([forest(doubts) for forest in self.widths]).T + 1e-8
        return np.array([[both**0.8, (side + 1e-4) ** 0.4] for side in (below, above)])

    def predict(self, data: Data) -> Forecast:
        graph = _Graph(data, self)
        for name in self.parts:
            graph.predictions[name] = self._prediction(name, graph)
        centre = np.column_stack(list(graph.predictions.values())) @ self.weights
        down, up = self.factors @ self._reaches(graph.doubts(centre)) / 2
        middle, lower, upper = map(torch.from_numpy, (centre, centre - down, centre + up))
        return Forecast.between(middle, lower, upper, self.alpha)
