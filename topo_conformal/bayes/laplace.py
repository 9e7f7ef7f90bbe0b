"""The Laplace approximation for transductive networks."""

import math
from typing import Self, TypeAlias

import torch
from sklearn.base import BaseEstimator
from torch import Tensor, nn
from torch.distributions import Categorical, Normal

from ..checks import check_choice, check_count, check_memory, check_positive
from ..data import as_data, node_indices
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..nn import Classes
from ..parallel import fixed_order, spans
from ..randomness import stream
from ..targets import Classification, Regression
from ..targets.heads import class_logits
from .curvature import class_probabilities
from .draws import Draws
from .empirical_bayes import Fit, LogisticPath, RidgePath, settle
from .jacobian import Linearised, Weights
from .last_layer import LastLayer, curvature_of
from .posterior import Evidence, check_fitted, relative_noise

LinearModel: TypeAlias = LastLayer | Linearised


class Laplace(BaseEstimator):
    """A Gaussian posterior over a trained network's weights, with precision H/σ² + λI (H + λI for classes).

    H is the Gauss-Newton curvature, summed over the training nodes. For values, the predictive variance is
    JΣJᵀ + σ²; a network with a second output (`tc.nn.MeanVariance`) scales σ by it, node by node.

    Args:
        weights: `"last_layer"`, `"all"`, or a subnetwork: a list of parameter names, or of indices into all
            parameters laid end to end.
        structure: `"full"`, `"diag"` or, for the last layer, `"kron"`.
        prior_precision: λ; `None` sets it by empirical Bayes.
        noise: σ; `None` sets it by empirical Bayes.
        refit: Solve for the last layer's mode under this λ and σ, and do not keep the trained weights as the
            mean. By default, whenever empirical Bayes is used. The network itself is never changed.
        link: For classes: `"probit"` divides each logit by √(1 + πv/8); `"mc"` averages over draws.
        samples: The number of draws for `"mc"` and `sample`.
        random_state: Their seed.

    Attributes:
        prior_precision_: λ.
        noise_: σ, which is 1 for classes.
        log_marginal_likelihood_: The log evidence of the training labels.

    Example:
        >>> from torch_geometric.data import Data
        >>> data = Data(x=torch.ones(1, 1), y=torch.zeros(1))
        >>> posterior = Laplace(prior_precision=1, noise=2).fit(nn.Linear(1, 1, bias=False), data, [0])
        >>> round(posterior.predict(data).variance.item(), 6)
        4.8
    """

    def __init__(
        self,
        weights: Weights = "last_layer",
        structure: str = "full",
        *,
        prior_precision: float | None = None,
        noise: float | None = None,
        refit: bool | None = None,
        link: str = "probit",
        samples: int = 200,
        random_state: int = 0,
    ) -> None:
        self.weights = weights
        self.structure = structure
        self.refit = refit
        self.prior_precision = prior_precision
        self.noise = noise
        self.link = link
        self.samples = samples
        self.random_state = random_state

    def _linearise(self, data: Graph, evidence: Evidence) -> tuple[LinearModel, Tensor | None]:
        """Return the network as a linear model and, for values, each node's relative noise."""
        data = evidence.visible(data)
        named = isinstance(self.weights, str)
        if named and check_choice("weights", self.weights, ("last_layer", "all")) == "last_layer":
            model: LinearModel = LastLayer.of(self.net_, data)
        else:
            model = Linearised(self.net_, data, self.weights)
        if isinstance(evidence.target, Classification):
            return model, None
        return model.first_output(), relative_noise(model.outputs)

    @fixed_order()
    def fit(self, net: nn.Module, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Fit around the trained `net` on the labels of `train`. `val` is not used."""
        check_choice("link", self.link, ("probit", "mc"))
        for name in ("prior_precision", "noise"):
            if getattr(self, name) is not None:
                check_positive(name, getattr(self, name))
        data = as_data(data)
        evidence = Evidence.of(data, train, None)
        self.net_ = evidence.network(net, data)
        model, scales = self._linearise(data, evidence)
        last = isinstance(model, LastLayer)
        count = model.weights.numel()
        structures = ("full", "diag", "kron") if last else ("full", "diag")
        check_choice("structure for these weights", self.structure, structures)
        if self.structure == "full":
            remedy = "Use structure='kron' or 'diag'." if last else "Use structure='diag', or weights='last_layer'."
            check_memory(f"A full posterior over {count:,} weights", 40 * count**2, remedy)
        tuned = self.prior_precision is None or (self.noise is None and isinstance(evidence.target, Regression))
        refit = last and (tuned if self.refit is None else self.refit)
        if scales is None:
            mean, log_likelihood = self._fit_classes(model, evidence, refit)
        else:
            mean, log_likelihood = self._fit_values(model, evidence, scales[evidence.train], refit)
        self.shift_ = (mean - model.weights).flatten()
        complexity = (
            -(self._spectrum() * self.prior_precision_).log().sum() + self.prior_precision_ * mean.square().sum()
        )
        self.log_marginal_likelihood_ = float(log_likelihood - complexity / 2)
        self.evidence_ = evidence
        return self

    def _fit_classes(self, model: LinearModel, evidence: Evidence, refit: bool) -> tuple[Tensor, Tensor]:
        nodes = evidence.train
        y = evidence.y_train
        mean = model.weights
        outputs = model.outputs[nodes]
        precision = self.prior_precision
        if isinstance(model, LastLayer):
            phi = model.design(nodes)
            if refit:
                path = LogisticPath(phi, outputs - phi @ mean.T, y, mean)
                precision = precision or path.best_precision(self.structure)
                path.mode(precision)
                mean = path.weights
                outputs = path.outputs(path.weights)
            self.curvature_ = curvature_of(phi, class_probabilities(outputs), self.structure)
        else:
            self.curvature_ = model.curvature(nodes, None, self.structure)
        length = float(mean.square().sum())
        self.prior_precision_, self.noise_ = settle(
            self.curvature_.values, lambda _: (length, 0), len(y), precision, 1.0
        )
        return mean, -len(y) * Classes(outputs.shape[1]).loss(outputs, y)

    def _fit_values(self, model: LinearModel, evidence: Evidence, scales: Tensor, refit: bool) -> tuple[Tensor, Tensor]:
        nodes = evidence.train
        mean = model.weights
        residuals = (evidence.y_train - model.outputs[nodes, 0]) / scales
        at_weights = float(mean.square().sum()), float(residuals.square().sum())
        path = None
        if isinstance(model, LastLayer):
            phi = model.design(nodes) / scales[:, None]
            if refit:
                path = RidgePath(phi, residuals + phi @ mean[0])
            if path is not None and self.structure != "diag":
                self.curvature_ = path.curvature
            else:
                self.curvature_ = curvature_of(phi, None, self.structure)
        else:
            self.curvature_ = model.curvature(nodes, scales, self.structure)
        fit: Fit = path or (lambda _: at_weights)
        self.prior_precision_, self.noise_ = settle(
            self.curvature_.values, fit, len(nodes), self.prior_precision, self.noise
        )
        ridge = self.prior_precision_ * self.noise_**2
        if path is not None:
            mean = path.mode(ridge)[None]
        _, squared_error = fit(ridge)
        normaliser = (scales * self.noise_ * math.sqrt(2 * math.pi)).log().sum()
        return mean, -squared_error / (2 * self.noise_**2) - normaliser

    def _spectrum(self) -> Tensor:
        """Return the eigenvalues of the posterior covariance."""
        return 1 / (self.curvature_.values / self.noise_**2 + self.prior_precision_)

    def _deltas(self) -> Tensor:
        generator = torch.Generator().manual_seed(stream(self.random_state, "weights"))
        shape = (check_count("samples", self.samples), *self.curvature_.values.shape)
        return self.shift_ + self.curvature_.rotate(
            torch.randn(shape, generator=generator, dtype=torch.float64) * self._spectrum().sqrt()
        )

    @fixed_order()
    def predict(self, data: Graph, nodes: Nodes = None) -> Categorical | Normal:
        """Return the predictive distribution of `nodes`; by default, of all."""
        check_fitted(self)
        model, scales = self._linearise(data, self.evidence_)
        nodes = node_indices(nodes, len(model.outputs))
        if scales is None and self.link == "mc":
            deltas = self._deltas()
            parts = (nodes[span] for span in spans(len(nodes), 2**12))
            logits = [Draws(model.outputs[part] + model.moves(part, deltas)).mixture().logits for part in parts]
            return Categorical(logits=torch.cat(logits))
        mean = model.outputs[nodes]
        if self.shift_.any():
            mean = mean + model.moves(nodes, self.shift_[None])[0]
        variance = model.variances(nodes, self.curvature_, self._spectrum())
        if scales is None:
            return Categorical(logits=class_logits(mean / (1 + math.pi / 8 * variance).sqrt()))
        return Normal(mean[:, 0], (variance[:, 0] + (self.noise_ * scales[nodes]) ** 2).sqrt())

    @fixed_order()
    def sample(self, data: Graph) -> Draws:
        """Return `samples` joint draws of the outputs of all nodes."""
        check_fitted(self)
        model, scales = self._linearise(data, self.evidence_)
        outputs = model.outputs + model.moves(node_indices(None, len(model.outputs)), self._deltas())
        return Draws(outputs) if scales is None else Draws(outputs[..., 0], self.noise_ * scales[None])
