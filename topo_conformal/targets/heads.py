"""What a network's outputs mean: how many there are, their loss, and the predictive that they give."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.distributions import Categorical, Normal
from torch.nn import functional

from ..parts import saved
from ..predictive import UsersForm


class Head(Protocol):
    """The meaning of a network's outputs."""

    @property
    def channels(self) -> int: ...

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor: ...

    def predictive(self, outputs: Tensor) -> UsersForm: ...


@runtime_checkable
class KnowsItsErrors(Protocol):
    """A head whose outputs say how far they expect to err."""

    def overconfidence(self, outputs: Tensor, y: Tensor) -> Tensor:
        """Return the log of the errors made over the errors expected."""


def class_logits(outputs: Tensor) -> Tensor:
    """Return [..., classes]: a single output is the log-odds of class 1."""
    return functional.pad(outputs, (1, 0)) if outputs.shape[-1] == 1 else outputs


@saved("class head", "channels")
@dataclass(frozen=True)
class Classes:
    """Logits, trained by cross-entropy."""

    channels: int

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return functional.cross_entropy(class_logits(outputs), y)

    def overconfidence(self, outputs: Tensor, y: Tensor) -> Tensor:
        entropy = torch.special.entr(class_logits(outputs).softmax(dim=1)).sum(dim=1).mean()
        return (self.loss(outputs, y) / entropy).log()

    def predictive(self, outputs: Tensor) -> Categorical:
        return Categorical(logits=class_logits(outputs).double())


@saved("mean head")
@dataclass(frozen=True)
class Mean:
    """A point prediction, trained by squared error."""

    channels = 1

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(outputs[:, 0], y)

    def predictive(self, outputs: Tensor) -> Tensor:
        return outputs[:, 0].double()


@saved("mean and variance head")
@dataclass(frozen=True)
class MeanVariance:
    """A mean and a standard deviation for each node, trained by the Gaussian likelihood."""

    channels = 2

    @staticmethod
    def stddev(outputs: Tensor) -> Tensor:
        return functional.softplus(outputs[..., 1]) + 1e-2

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return functional.gaussian_nll_loss(outputs[:, 0], y, self.stddev(outputs) ** 2)

    def overconfidence(self, outputs: Tensor, y: Tensor) -> Tensor:
        errors = (y - outputs[:, 0]) / self.stddev(outputs)
        return errors.square().clamp(max=16).mean().log()  # one wild value must not decide

    def predictive(self, outputs: Tensor) -> Normal:
        return Normal(outputs[:, 0].double(), self.stddev(outputs.double()))


@saved("quantile head", "alpha")
@dataclass(frozen=True)
class Quantiles:
    """The α/2 and 1 - α/2 quantiles and, last, the median, trained by the pinball loss."""

    alpha: float = 0.1
    channels = 3

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        levels = outputs.new_tensor([self.alpha / 2, 1 - self.alpha / 2, 0.5])
        errors = y[:, None] - outputs
        return torch.maximum(levels * errors, (levels - 1) * errors).sum(dim=1).mean()

    def predictive(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        return outputs[:, 0].double(), outputs[:, 1].double()
