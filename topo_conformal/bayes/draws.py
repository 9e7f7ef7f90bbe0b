"""A posterior given by draws, from any sampler."""

import math
import warnings
from typing import Self

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.distributions import Categorical, Normal

from ..checks import as_array, check_alpha, check_finite
from ..conformal.add_one_in import AddOneIn, add_one_in_intervals, add_one_in_sets
from ..conformal.split import CalibrationWarning
from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes, known_labels, nodes_in
from ..targets import Classification, Regression
from ..targets.heads import class_logits


def _warn_of_oversized_noise(noise: Tensor, y: Tensor) -> None:
    """Too small a noise shows in the effective sample size. Too large a one does not, and only spoils the intervals."""
    if len(y.unique()) < 2:
        return
    typical = float(noise.median())
    spread = float(y.std())
    if typical > 10 * spread:
        warnings.warn(
            f"The noise is {typical:.3g} and the labels vary by only {spread:.3g}, so the intervals will be far too "
            "long, or empty. Use tc.bayes.linear_draws, which needs no unit, or set the noise and the prior in the "
            "labels' unit.",
            CalibrationWarning,
            stacklevel=3,
        )


class Draws:
    """Posterior draws of every node's output.

    Args:
        outputs: For classes, logits [draws, nodes, classes], or log-odds [draws, nodes, 1]. For values,
            means [draws, nodes].
        noise: For values, the noise's standard deviation: a number, [draws], or [draws or 1, nodes].
    """

    def __init__(self, outputs: ArrayLike | Tensor, noise: ArrayLike | Tensor | None = None) -> None:
        self.outputs = torch.from_numpy(as_array(outputs))
        self.noise: Tensor | None = None
        check_finite("the draws", self.outputs.numpy(), "Check the sampler for divergences.")
        if self.outputs.dim() != (3 if noise is None else 2):
            raise ValueError(
                f"Draws are logits [draws, nodes, classes], or means [draws, nodes] with noise=; got "
                f"{list(self.outputs.shape)} {'without' if noise is None else 'with'} noise."
            )
        if noise is not None:
            noise = torch.tensor(as_array(noise))
            self.noise = (noise[:, None] if noise.dim() == 1 else noise).expand_as(self.outputs)
            if not (noise > 0).all():
                raise ValueError("noise is a standard deviation and must be positive.")

    def fit(self, net: nn.Module | None, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Do nothing: the sampler has seen the labels already, and must have seen no calibration label."""
        return self

    def _log_probabilities(self) -> Tensor:
        return class_logits(self.outputs).log_softmax(dim=2)

    def mixture(self) -> Categorical:
        """Return the class probabilities of each node, averaged over the draws."""
        return Categorical(logits=self._log_probabilities().logsumexp(dim=0) - math.log(len(self.outputs)))

    def predict(self, data: "Graph | None" = None) -> Categorical | Normal:
        """Return the mixture of the draws or, for values, the Normal with its mean and variance."""
        if data is not None and (n := as_data(data).num_nodes) != self.outputs.shape[1]:
            raise ValueError(f"The draws are for {self.outputs.shape[1]} nodes and the graph has {n}. Draw again.")
        if self.noise is None:
            return self.mixture()
        return Normal(
            self.outputs.mean(dim=0), (self.outputs.var(dim=0, correction=0) + self.noise.square().mean(dim=0)).sqrt()
        )

    def add_one_in(self, data: Graph, labelled: Nodes, nodes: Nodes, alpha: float = 0.1) -> AddOneIn:
        """Return full conformal sets or intervals for `nodes`, with no calibration split (Fong and Holmes, 2021).

        The draws must come from a posterior given exactly the labels of `labelled`, whose features and
        hyperparameters were chosen without them. Coverage is then 1 - α in the limit of many draws.
        `tc.bayes.linear_draws` gives such draws for values in any unit.

        A node whose effective sample size is under 2 gets every label, with a warning. An interval in which no
        value stays is (NaN, NaN).

        Raises:
            ValueError: If the effective sample size is under 2 for most of the nodes.
        """
        data = as_data(data)
        alpha = check_alpha(alpha)
        labelled = nodes_in(data, labelled, distinct=True)
        nodes = nodes_in(data, nodes)
        y = known_labels(data, labelled, Classification() if self.noise is None else Regression())
        if self.noise is None:
            logs = self._log_probabilities()
            return add_one_in_sets(logs[:, labelled, y], logs[:, nodes], alpha)
        _warn_of_oversized_noise(self.noise[:, labelled], torch.from_numpy(y))
        known = Normal(self.outputs[:, labelled], self.noise[:, labelled]).log_prob(torch.from_numpy(y))
        return add_one_in_intervals(known, self.outputs[:, nodes], self.noise[:, nodes], alpha)
