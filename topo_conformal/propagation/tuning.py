"""Learning a `Propagation`, from labels that the forecast has not used, or from a model that reads labels itself."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from scipy import optimize
from torch_geometric.data import Data

from ..parallel import fixed_order
from ..predictive import Predictive
from ..randomness import generator
from .messages import Messages, ValueMessages, messages_for
from .passing import Propagation, scale_kernels

_MOST_NODES = 20_000  # whose corrections are compared with their targets
_SHARE_LABELLED = 0.25  # of the pool, in the trial with drawn labels
# Two nodes that are near each predict the other, so chance gains twice the usual log likelihood.
_LEAST_GAIN = 6.0
_GAIN_PER_EFFECT = 2.0  # Akaike's criterion, doubled
_LEAST_SHARE = 0.05  # of the weights, for a scale to be worth its time
_BOOST = 2.0  # A model that is only shown a label takes about half as much from it as one that is trained on it.
_RIDGE = 2.0  # on the effects' distance from the plain ones


@fixed_order()
def _fitted(
    messages: Messages,
    data: Data,
    senders: np.ndarray,
    y: np.ndarray,
    nodes: np.ndarray,
    targets: np.ndarray,
    plainly: bool = False,
) -> tuple[Propagation, float]:
    """Return the propagation whose corrections of `nodes` come nearest to `targets`, and its gain in log likelihood.

    `plainly` keeps the plain effects, and fits only the kernel.
    """
    kernels = {name: kernel[nodes][:, senders] for name, kernel in scale_kernels(data).items()}
    sent = messages.of(senders, messages.level_of(senders, y))
    sums = torch.from_numpy(np.stack([kernel @ sent for kernel in kernels.values()], axis=2))
    masses = torch.from_numpy(np.column_stack([kernel.sum(axis=1) for kernel in kernels.values()]))
    plain, free = map(torch.from_numpy, messages.plain_effects())
    free = torch.zeros_like(free) if plainly else free
    sizes = [len(kernels), 1, plain.numel()]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            parameters = torch.tensor(flat, requires_grad=True)
            weights, damping, moves = parameters.split(sizes)
            corrections = (
                sums @ weights @ (plain + free * moves.view_as(plain)) / (1 + damping * masses @ weights)[:, None]
            )
            total = messages.losses(nodes, corrections, torch.from_numpy(targets)).sum()
            total = total + _RIDGE * moves.square().sum() + (damping - 0.3).square().sum()
            return total.item(), torch.autograd.grad(total, parameters)[0].numpy()

    start = np.repeat([0.5, 0.3, 0.0], sizes)
    bounds = [(0, 30)] * (len(kernels) + 1) + [(None, None)] * plain.numel()
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40})
    weights, (damping,), moves = np.split(found.x, np.cumsum(sizes)[:-1])
    kept = {name: float(w) for name, w in zip(kernels, weights, strict=True) if w > _LEAST_SHARE * weights.sum()}
    effects = plain.numpy() + free.numpy() * moves.reshape(plain.shape)
    unit = messages.unit if isinstance(messages, ValueMessages) else 1.0
    return Propagation(kept, float(damping), effects, unit), loss(np.repeat([0.0, 0.3, 0.0], sizes))[0] - found.fun


def _typical_residual(messages: ValueMessages, nodes: np.ndarray, y: np.ndarray) -> float:
    residuals = (messages.transform(y) - messages.predictive.centre[nodes]) / messages.predictive.uncertainty()[nodes]
    sizes = abs(residuals[np.isfinite(residuals) & (residuals != 0)])
    return float(np.quantile(sizes, 0.68)) if len(sizes) else 1.0


def learnt_from_labels(data: Data, forecast: Predictive, nodes: np.ndarray, y: np.ndarray) -> Propagation | None:
    """Return the propagation that best predicts each of these labels from the others, or None if none helps.

    The forecast should not have been trained on them, and they must not be calibration labels.
    """
    messages = messages_for(forecast)
    if isinstance(messages, ValueMessages):
        messages = ValueMessages(messages.predictive, _typical_residual(messages, nodes, y))
    judged = slice(None, None, 1 + len(nodes) // _MOST_NODES)
    targets = messages.targets(nodes[judged], y[judged])
    best, best_gain = None, _LEAST_GAIN
    for plainly in (True, False):
        propagation, gain = _fitted(messages, data, nodes, y, nodes[judged], targets, plainly)
        gain -= 0 if plainly else _GAIN_PER_EFFECT * messages.plain_effects()[1].sum()
        if gain > best_gain:
            best, best_gain = propagation, gain
    return best


def learnt_from_model(
    data: Data,
    forecast: Predictive,
    pool: np.ndarray,
    informed: Callable[[np.ndarray, np.ndarray], Predictive],
    seed: int,
) -> Propagation | None:
    """Return the propagation that best imitates a model which reads the labels near each node.

    Some nodes of the `pool` get labels that are drawn from the forecast. `informed(nodes, labels)` is the model's
    forecast when it is shown those too. No true label of the pool is read.
    """
    messages = messages_for(forecast)
    rng = generator(seed, "drawn labels")
    senders, nodes = np.split(rng.permutation(pool), [int(_SHARE_LABELLED * len(pool))])
    if not len(senders):
        return None
    y = messages.drawn(senders, rng)
    nodes = nodes[:_MOST_NODES]
    propagation, _ = _fitted(messages, data, senders, y, nodes, messages.targets(nodes, informed(senders, y)))
    weights = {name: _BOOST * weight for name, weight in propagation.weights.items()}
    return replace(propagation, weights=weights, damping=propagation.damping / _BOOST) if weights else None
