"""The loop of full-batch training: Adam, early stopping, and a weight decay that follows the data."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..automatic import is_auto
from ..checks import check_count
from ..parallel import fixed_order, in_worker
from ..progress import track
from .seeding import seeded_passes

_FIRST_DECAY = 5e-4
_MOST_DECAY = 0.1
_WARM_UP = 5  # epochs, in which a network is unsure whatever its decay


class Validation(NamedTuple):
    """How a network does on the validation nodes.

    `overconfidence` is the log of how much more it errs than it expects to, or None if it expects nothing.
    """

    loss: float
    overconfidence: float | None = None


def _adjusted(decay: float, overconfidence: float) -> float:
    """Raise the decay while the network is too sure of itself, and lower it while it is not.

    The aim is slight underconfidence, because the decay acts on the weights with a delay.
    """
    step = 0.3 * np.clip(np.nan_to_num(overconfidence) + 0.1, -0.5, 0.5)
    return min(decay * math.exp(step), _MOST_DECAY)


def _adam(net: nn.Module, learning_rate: float, weight_decay: float) -> torch.optim.Adam:
    """Return an optimiser whose first group has the decay. A module lists any exceptions in `undecayed`."""
    exempt = {id(getattr(part, name)) for part in net.modules() for name in getattr(part, "undecayed", ())}
    decayed = [weight for weight in net.parameters() if id(weight) not in exempt]
    others = [weight for weight in net.parameters() if id(weight) in exempt]
    fused = torch.__version__ >= "2.4"  # one pass over the weights instead of ten
    groups: list[dict[str, object]] = [{"params": decayed, "weight_decay": weight_decay}, {"params": others}]
    return torch.optim.Adam(groups, learning_rate, fused=fused)


@fixed_order()
def optimise(
    net: nn.Module,
    loss: Callable[[], Tensor],
    validate: Callable[[], Validation] | None,
    *,
    epochs: int = 500,
    patience: int = 50,
    learning_rate: float = 0.01,
    weight_decay: float | Literal["auto"] = "auto",
    random_state: int = 0,
    progress: bool = True,
) -> float:
    """Minimise `loss` by Adam, keep the weights whose validation loss was lowest, and return that loss.

    Our own backbones train without torch's global generator, so with them the losses must not draw from it.
    """
    if torch.is_inference_mode_enabled():
        raise RuntimeError("Training needs gradients. Call it outside torch.inference_mode().")
    if not is_auto(weight_decay) and not (isinstance(weight_decay, Real) and weight_decay >= 0):
        raise ValueError(f"weight_decay must be 'auto' or a number of at least 0, got {weight_decay!r}.")
    optimiser = _adam(net, learning_rate, _FIRST_DECAY if is_auto(weight_decay) else float(weight_decay))
    decayed = optimiser.param_groups[0]
    best = math.inf
    best_epoch = 0
    best_state = None
    with seeded_passes(net, random_state, "training"), torch.enable_grad():
        for epoch in track(range(check_count("epochs", epochs)), "Training", progress and not in_worker()):
            net.train()
            optimiser.zero_grad()
            training_loss = loss()
            training_loss.backward()
            optimiser.step()
            with torch.no_grad():
                net.eval()
                current, overconfidence = validate() if validate else Validation(float(training_loss))
            if is_auto(weight_decay) and overconfidence is not None and epoch >= _WARM_UP:
                decayed["weight_decay"] = _adjusted(decayed["weight_decay"], overconfidence)
            if current < best or (validate is None and math.isfinite(current)):
                best = current
                best_epoch = epoch
                best_state = {name: value.clone() for name, value in net.state_dict().items()}
            elif epoch - best_epoch >= patience:
                break
    if best_state is None:
        raise FloatingPointError("The loss was never finite. Scale the features, or lower learning_rate.")
    optimiser.zero_grad()
    net.load_state_dict(best_state)
    return best
