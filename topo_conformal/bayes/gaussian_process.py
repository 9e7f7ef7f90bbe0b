"""The graph Gaussian process (Borovitskiy et al., 2021), alone or on a network's residuals (Jia and Benson, 2020)."""

from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import nn
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from ..checks import check_choice
from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..kernels import Heat, Laplacian, Matern, SpectralKernel
from ..kernels.kriging import prior_draws, tune
from ..nn import Classes
from ..nn.training import outputs_for
from ..parallel import fixed_order
from ..randomness import generator
from ..targets import Classification, Regression
from .posterior import Evidence, check_fitted, relative_noise

CANDIDATES: dict[str, list[SpectralKernel]] = {
    "matern": [Matern(1.0, kappa) for kappa in (2.0, 5.0, 14.0)],
    "heat": [Heat(t) for t in (1.0, 4.0, 16.0)],
}
_DRAWS = 64


class GraphGP(BaseEstimator):
    """A Gaussian process over the nodes, on the same kernels as the lifting. Nothing dense is built.

    It models what the network leaves unexplained or, with `net=None`, the labels themselves. For classes it
    corrects the probabilities towards the known labels nearby. The noise, and the kernel's length scale, are
    chosen by cross-validation. The mean is exact to the solver's tolerance; variances come from 64 draws.

    Args:
        kernel: `"matern"`, `"heat"`, or a fixed `tc.kernels.Matern` or `tc.kernels.Heat`.
        random_state: The seed of the folds and the draws.

    Attributes:
        kriging_: The chosen `kernel`, and `ridge`, the noise variance relative to its response.
    """

    def __init__(self, kernel: str | SpectralKernel = "matern", *, random_state: int = 0) -> None:
        self.kernel = kernel
        self.random_state = random_state

    def _prior(self, data: Data, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the prior mean [n, outputs], the labelled nodes, the residuals there, and the relative noise."""
        nodes = np.concatenate([evidence.train, evidence.val])
        y = torch.cat([evidence.y_train, evidence.y_val])
        outputs = None if self.net_ is None else outputs_for(self.net_, evidence.visible(data)).double()
        noise = torch.ones(data.num_nodes)
        if isinstance(evidence.target, Classification):
            if outputs is not None:
                outputs = Classes(outputs.shape[1]).predictive(outputs).probs
            targets = nn.functional.one_hot(y, -1 if outputs is None else outputs.shape[1]).double()
        else:
            if outputs is not None:
                noise = relative_noise(outputs)
                outputs = outputs[:, :1]
            targets = y[:, None]
        mean = (targets.mean(dim=0).expand(data.num_nodes, -1) if outputs is None else outputs).numpy()
        residuals = np.zeros(mean.shape)
        residuals[nodes] = targets.numpy() - mean[nodes]
        return mean, nodes, residuals, noise.numpy()

    def _variances(self, laplacian: Laplacian, nodes: np.ndarray) -> np.ndarray:
        """Return the predictive variances, up to a factor, from draws that are conditioned by Matheron's rule."""
        rng = generator(self.random_state, "process draws")
        ridge = self.kriging_.ridge
        draws = prior_draws(self.kriging_.kernel, laplacian, rng, _DRAWS)
        observed = draws + np.sqrt(ridge) * rng.normal(size=draws.shape)
        known = np.isin(np.arange(len(draws)), nodes)
        return np.mean((draws - self.kriging_.mean(laplacian, observed, known[:, None])) ** 2, axis=1) + ridge

    @fixed_order()
    def fit(self, net: nn.Module | None, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Condition on `train` and `val`. A network's residuals are judged on `val`, where it has not overfitted."""
        data = as_data(data)
        evidence = Evidence.of(data, train, val)
        laplacian = Laplacian.of_links(data)
        self.net_ = None if net is None else evidence.network(net, data)
        _, nodes, residuals, noise = self._prior(data, evidence)
        judged = evidence.val if net is not None and len(evidence.val) else nodes
        fixed = self.kernel if isinstance(self.kernel, SpectralKernel) else None
        kernels = [fixed] if fixed else CANDIDATES[check_choice("kernel", self.kernel, CANDIDATES)]
        self.kriging_, errors = tune(
            kernels, laplacian, residuals, nodes, judged, generator(self.random_state, "folds")
        )
        if isinstance(evidence.target, Regression):
            others = np.setdiff1d(np.arange(data.num_nodes), nodes)
            typical = self._variances(laplacian, nodes)[others if len(others) else nodes].mean()
            self.amplitude_ = float(np.mean((errors[:, 0] / noise[judged]) ** 2) / typical) or 1e-24
        self.evidence_ = evidence
        return self

    @fixed_order()
    def predict(self, data: Graph) -> Categorical | Normal:
        """Return the predictive distribution of every node."""
        check_fitted(self)
        data = as_data(data)
        laplacian = Laplacian.of_links(data)
        mean, nodes, residuals, noise = self._prior(data, self.evidence_)
        corrected = mean + self.kriging_.mean(laplacian, residuals, np.isin(np.arange(len(mean)), nodes)[:, None])
        if isinstance(self.evidence_.target, Classification):
            # The floor keeps the order of unlikely classes, which a clip at 0 would lose.
            return Categorical(torch.from_numpy(np.maximum(corrected, mean / 2)))
        stddev = noise * np.sqrt(self.amplitude_ * self._variances(laplacian, nodes))
        return Normal(torch.from_numpy(corrected[:, 0]), torch.from_numpy(stddev))
