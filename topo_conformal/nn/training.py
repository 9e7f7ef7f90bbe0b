"""Full-batch training with early stopping."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from ..checks import check_count
from ..data import as_data, labels_of, node_indices
from ..data.nodes import label_vector, without_labels
from ..noise import seeded_torch
from ..progress import track
from .backbone import device_of
from .heads import Classes, Head, Mean
from .wrapping import settled


def evaluate(net: nn.Module, data: Data) -> Tensor:
    """Return the outputs for all nodes, on the CPU, without dropout or gradients."""
    # A module may draw random numbers in eval mode too, and must not take them from another thread's training.
    with seeded_torch(0, "evaluation", device_of(net)), torch.no_grad():
        return net.eval()(data).cpu()


def optimise(
    net: nn.Module,
    loss: Callable[[], Tensor],
    validation_loss: Callable[[], Tensor | float] | None,
    *,
    epochs: int = 500,
    patience: int = 50,
    learning_rate: float = 0.01,
    weight_decay: float = 5e-4,
    random_state: int = 0,
    progress: bool = True,
) -> float:
    """Minimise `loss` by Adam, keep the weights whose validation loss was lowest, and return that loss."""
    if torch.is_inference_mode_enabled():
        raise RuntimeError("Training needs gradients. Call it outside torch.inference_mode().")
    fused = torch.__version__ >= "2.4"  # one pass over the weights instead of ten
    optimiser = torch.optim.Adam(net.parameters(), learning_rate, weight_decay=weight_decay, fused=fused)
    best, best_epoch, best_state = math.inf, 0, None
    with seeded_torch(random_state, "training", device_of(net)), torch.enable_grad():
        for epoch in track(range(check_count("epochs", epochs)), "Training", progress):
            net.train()
            optimiser.zero_grad()
            current: Any = loss()
            current.backward()
            optimiser.step()
            with torch.no_grad():
                net.eval()
                current = float(validation_loss() if validation_loss else current)
            if current < best or (validation_loss is None and math.isfinite(current)):
                best, best_epoch = current, epoch
                best_state = {name: value.clone() for name, value in net.state_dict().items()}
            elif epoch - best_epoch >= patience:
                break
    if best_state is None:
        raise FloatingPointError("The loss was never finite. Scale the features, or lower learning_rate.")
    optimiser.zero_grad()
    net.load_state_dict(best_state)
    return best


def train(net: nn.Module, data: Any, train: Any, val: Any = None, *, head: Head | None = None, **options: Any) -> float:
    """Train `net` in place on the labels of `train`, stopping early on `val`, and return the best loss there.

    Args:
        net: A backbone, a wrapped module, or a module that `wrap` can read by itself. It ends in eval mode.
        data: The graph or hypergraph. The network sees no labels in it but those of `train`.
        train: The training nodes.
        val: The validation nodes. Without them, all epochs are run.
        head: `Classes`, `Mean`, `MeanVariance` or `Quantiles`; by default, as the labels' type suggests.
        **options: `epochs` (500), `patience` (50), `learning_rate` (0.01), `weight_decay` (5e-4),
            `random_state` and `progress`.
    """
    data = as_data(data)
    classes = label_vector(data.y).dtype.kind == "i" if head is None else isinstance(head, Classes)
    nodes = [node_indices(part, data.num_nodes) for part in (train, [] if val is None else val)]
    if not len(nodes[0]):
        raise ValueError("There are no training nodes. Pass at least one labelled node as train.")
    labels = [labels_of(data, part, classes=classes) for part in nodes]
    visible = without_labels(data, keep=nodes[0])
    with seeded_torch(options.get("random_state", 0), "lazy weights", device_of(net)), torch.no_grad():
        net = settled(net, visible, classes)
        sample = net.eval()(visible)
    head = head or (Classes(sample.shape[1]) if classes else Mean())
    needed = np.concatenate(labels).max() + 1 if classes else head.channels
    if max(sample.shape[1], 2 * classes) < needed:
        raise ValueError(f"The network has {sample.shape[1]} outputs and needs {needed}. Raise out_channels.")

    def loss_on(part: np.ndarray, y: np.ndarray) -> Callable[[], Tensor]:
        rows = torch.as_tensor(part, device=sample.device)
        targets = torch.as_tensor(y, dtype=None if classes else sample.dtype, device=sample.device)
        return lambda: head.loss(net(visible).index_select(0, rows), targets)

    return optimise(
        net, loss_on(nodes[0], labels[0]), loss_on(nodes[1], labels[1]) if len(nodes[1]) else None, **options
    )
