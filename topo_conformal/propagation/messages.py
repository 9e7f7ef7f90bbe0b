"""What a labelled node tells the others, and what a correction does to a forecast.

A label has one of a few levels, and its message depends on that level alone. So a test node has only a few candidates
to try, for values as for classes.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..predictive import ClassPredictive, Predictive, ValuePredictive
from ..targets.shaped import ShapedPredictive
from ..targets.support import Support
from ..targets.transforms import Transform

_RESIDUALS = np.linspace(-2.4, 2.4, 9)  # to which a standardised residual is rounded
_BORDERS = (_RESIDUALS[1:] + _RESIDUALS[:-1]) / 2
_MEAN_SIZE = 0.8  # of a standard Normal residual


@dataclass(frozen=True)
class ClassMessages:
    """A level is a class. Its message is onehot(class) - p, and a correction is added to the logits."""

    predictive: ClassPredictive

    @property
    def levels(self) -> int:
        return self.predictive.classes

    def plain_effects(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the effects with which each class attracts only itself, and the mask of those that may be learnt."""
        return np.eye(self.levels), np.ones((self.levels, self.levels))

    def level_of(self, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
        return y

    def of(self, nodes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return (levels[:, None] == np.arange(self.levels)) - self.predictive.probabilities(nodes)

    def _logits(self, nodes: np.ndarray) -> Tensor:
        table = self.predictive.table.index_select(0, torch.from_numpy(nodes)).double()
        return table if self.predictive.in_logs else table.log()

    def corrected(self, nodes: np.ndarray, corrections: np.ndarray) -> ClassPredictive:
        return ClassPredictive.of_logits(self._logits(nodes) + torch.from_numpy(corrections))

    def drawn(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return labels that are drawn from the forecast."""
        return (self._logits(nodes).numpy() + rng.gumbel(size=(len(nodes), self.levels))).argmax(axis=1)

    def targets(self, nodes: np.ndarray, truth: np.ndarray | Predictive) -> np.ndarray:
        """Return what `losses` aims at, from the nodes' labels or from a better forecast for all nodes."""
        if isinstance(truth, ClassPredictive):
            return truth.probabilities(nodes)
        return np.eye(self.levels)[np.asarray(truth)]

    def losses(self, nodes: np.ndarray, corrections: Tensor, targets: Tensor) -> Tensor:
        logs = (self._logits(nodes).clamp(min=-30) + corrections).log_softmax(dim=1)
        return -(targets * logs).sum(dim=1)


@dataclass(frozen=True)
class ValueMessages:
    """A level is a rounded residual z, in `unit` standard deviations. Its message is (z, |z| - 0.8, 1).

    A correction is a shift, in the same units, and the log of a factor on the spread.
    """

    predictive: ValuePredictive
    unit: float
    levels = len(_RESIDUALS)

    @property
    def transform(self) -> Transform:
        return self.predictive.transform if isinstance(self.predictive, ShapedPredictive) else Transform()

    @property
    def support(self) -> Support:
        return self.predictive.support if isinstance(self.predictive, ShapedPredictive) else Support()

    def _spread(self, nodes: np.ndarray) -> np.ndarray:
        stddev = self.predictive.stddev
        return self.unit * (np.ones(len(nodes)) if stddev is None else np.maximum(stddev[nodes], 1e-300))

    def plain_effects(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the effects that only shift, and the mask of those that may be learnt."""
        return np.array([[1.0, 0], [0, 0], [0, 0]]), np.array([[1.0, 0], [0, 1], [0, 1]])

    def borders(self, nodes: np.ndarray) -> np.ndarray:
        """Return [nodes, levels + 1] in the user's units. A level reaches from its border up to the next one."""
        inner = self.transform.inverse(self.predictive.centre[nodes, None] + self._spread(nodes)[:, None] * _BORDERS)
        return np.pad(inner, [(0, 0), (1, 1)], constant_values=[(0, 0), (-np.inf, np.inf)])

    def level_of(self, nodes: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (self.borders(nodes)[:, 1:-1] <= y[:, None]).sum(axis=1)

    def of(self, nodes: np.ndarray, levels: np.ndarray) -> np.ndarray:
        residuals = _RESIDUALS[levels]
        return np.column_stack([residuals, abs(residuals) - _MEAN_SIZE, np.ones(len(nodes))])

    def corrected(self, nodes: np.ndarray, corrections: np.ndarray) -> ValuePredictive:
        old = self.predictive
        centre = old.centre[nodes] + corrections[:, 0] * self._spread(nodes)
        factor = np.exp(corrections[:, 1])
        stddev = None if old.stddev is None else old.stddev[nodes] * factor
        ends = [centre + (end[nodes] - old.centre[nodes]) * factor for end in old.quantiles or ()]
        return replace(old, centre=centre, stddev=stddev, quantiles=(ends[0], ends[1]) if ends else None, given=None)

    def drawn(self, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return labels that are drawn from the forecast."""
        return self.transform.inverse(self.predictive.centre[nodes] + self._spread(nodes) * rng.normal(size=len(nodes)))

    def targets(self, nodes: np.ndarray, truth: np.ndarray | Predictive) -> np.ndarray:
        """Return the residual's mean and variance, from the nodes' labels or from a better forecast for all nodes."""
        spread = self._spread(nodes)
        if isinstance(truth, ValuePredictive):
            centre = truth.centre[nodes]
            variance = (replace(self, predictive=truth)._spread(nodes) / spread) ** 2
        else:
            centre = self.transform(np.asarray(truth))
            variance = np.zeros(len(nodes))
        return np.column_stack([((centre - self.predictive.centre[nodes]) / spread).clip(-4, 4), variance])

    def losses(self, nodes: np.ndarray, corrections: Tensor, targets: Tensor) -> Tensor:
        """Return the Normal log loss at its best common scale, since calibration sets that scale anyway."""
        squares = ((targets[:, 0] - corrections[:, 0]) ** 2 + targets[:, 1]) * (-2 * corrections[:, 1]).exp()
        return corrections[:, 1] + (squares.mean() + 1e-12).log() / 2


Messages: TypeAlias = ClassMessages | ValueMessages


def messages_for(predictive: Predictive, unit: float = 1.0) -> Messages:
    if isinstance(predictive, ClassPredictive):
        return ClassMessages(predictive)
    if isinstance(predictive, ValuePredictive):
        return ValueMessages(predictive, unit)
    raise TypeError(f"Labels cannot be propagated into a {type(predictive).__name__}.")
