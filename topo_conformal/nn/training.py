"""Training a network on labelled nodes."""

import copy
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data

from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes, known_labels, nodes_in, without_labels
from ..parallel import fixed_order
from ..randomness import seeded_torch
from ..targets import Classification, Regression, Target, target_of
from ..targets.heads import Classes, Head, KnowsItsErrors, Mean, MeanVariance, Quantiles
from .backbone import Backbone, device_of
from .kernelnet import InterpolatingKernelNet
from .optimisation import Validation, optimise
from .seeding import runs_side_by_side, seeded_passes
from .wrapping import as_network

_OUR_HEADS = (Classes, Mean, MeanVariance, Quantiles)


@fixed_order()
def outputs_for(net: nn.Module, data: Data) -> Tensor:
    """Return the outputs for all nodes, on the CPU, without dropout or gradients."""
    # A module may draw random numbers in eval mode too, and must not take them from another thread's training.
    with seeded_passes(net, 0, "evaluation"), torch.no_grad():
        return net.eval()(data).cpu()


def _reset(module: nn.Module) -> None:
    # torch's attention and transformer modules keep this method private, and have no public way to start afresh.
    name = "reset_parameters" if hasattr(module, "reset_parameters") else "_reset_parameters"
    # A module may have neither, and some of TopoModelX's reach for parts that they lack.
    with suppress(AttributeError):
        getattr(module, name)()


def untrained_copy(net: nn.Module, random_state: int) -> nn.Module:
    """Return a copy whose trainable parameters are all drawn anew by `reset_parameters`. Frozen ones are kept.

    Only a module knows how its parameters should start, so one that no such method sets is refused.
    """
    with seeded_torch(random_state, "initial weights", device_of(net)), torch.no_grad():
        twin = copy.deepcopy(net)  # copying some of PyG's layers draws random numbers
        parameters = {name: parameter for name, parameter in twin.named_parameters() if not is_lazy(parameter)}
        trainable = [name for name, parameter in parameters.items() if parameter.requires_grad]
        for name in trainable:
            parameters[name].fill_(math.nan)  # so that whatever is not reset shows
        twin.apply(_reset)  # children first, so that a parent's choice overrides theirs, as in its constructor
        for name, parameter in net.named_parameters():
            if not parameter.requires_grad:
                twin.get_parameter(name).copy_(parameter)
    missed = [name for name in trainable if twin.get_parameter(name).isnan().any()]
    if missed:
        raise ValueError(
            f"No reset_parameters() sets {', '.join(missed)}, so a copy of the network cannot start from fresh "
            "weights. Set them in a reset_parameters() method of your module, freeze them with "
            "requires_grad_(False), or use a posterior that trains no copies, such as 'laplace'."
        )
    return twin


def _target(data: Data, head: Head | None) -> Target:
    if head is None:
        return target_of(data.y)
    return Classification() if isinstance(head, Classes) else Regression()


def _checked_head(head: Head | None, target: Target, outputs: int, labels: np.ndarray) -> Head:
    """Return the head, by default the plainest for the target, if the network has outputs enough for it."""
    if isinstance(target, Classification):
        head = head or Classes(outputs)
        needed = labels.max() + 1
        enough = max(outputs, 2) >= needed  # a single output is the log-odds of two classes
    else:
        head = head or Mean()
        needed = head.channels
        enough = outputs >= needed
    if not enough:
        raise ValueError(f"The network has {outputs} outputs and needs {needed}. Raise out_channels.")
    return head


def _remember(net: nn.Module, nodes: np.ndarray, labels: np.ndarray) -> None:
    for part in net.modules():
        if isinstance(part, InterpolatingKernelNet):
            if not np.issubdtype(labels.dtype, np.floating):
                raise ValueError("known_values=True is for values, and these labels are classes. Leave it out.")
            part.remember(torch.from_numpy(nodes), torch.from_numpy(labels))


def _validation(head: Head, outputs: Tensor, y: Tensor) -> Validation:
    overconfidence = float(head.overconfidence(outputs, y)) if isinstance(head, KnowsItsErrors) else None
    return Validation(float(head.loss(outputs, y)), overconfidence)


def train(
    net: nn.Module, data: Graph, train: Nodes, val: Nodes = None, *, head: Head | None = None, **options: Any
) -> float:
    """Train `net` in place on the labels of `train`, stopping early on `val`, and return the best loss there.

    Args:
        net: A backbone, a wrapped module, or a module that `wrap` can read by itself. It ends in eval mode.
        data: The graph or hypergraph. The network sees no labels in it but those of `train`.
        train: The training nodes.
        val: The validation nodes. Without them, all epochs are run.
        head: `Classes`, `Mean`, `MeanVariance` or `Quantiles`; by default, as the labels' type suggests.
        **options: `epochs` (500), `patience` (50), `learning_rate` (0.01), `weight_decay`, `random_state` and
            `progress`. By default the weight decay starts at 5e-4, rises while the network is too sure of itself on
            `val`, and falls while it is too unsure. A number keeps it fixed.
    """
    data = as_data(data)
    target = _target(data, head)
    train_nodes = nodes_in(data, train)
    val_nodes = nodes_in(data, [] if val is None else val)
    if not len(train_nodes):
        raise ValueError("There are no training nodes. Pass at least one labelled node as train.")
    train_labels = known_labels(data, train_nodes, target)
    val_labels = known_labels(data, val_nodes, target)
    visible = without_labels(data, keep=train_nodes)
    _remember(net, train_nodes, train_labels)
    with seeded_passes(net, options.get("random_state", 0), "lazy weights"), torch.no_grad():
        net = as_network(net, visible, isinstance(target, Classification))
        sample = net.eval()(visible)
    head = _checked_head(head, target, sample.shape[1], np.concatenate([train_labels, val_labels]))
    # The shortcut would pass over any part that a user has replaced.
    outputs = net.training_outputs if isinstance(net, Backbone) and runs_side_by_side(net) else net

    def outputs_and_targets(part: np.ndarray, y: np.ndarray) -> Callable[[], tuple[Tensor, Tensor]]:
        rows = torch.as_tensor(part, device=sample.device)
        targets = torch.as_tensor(
            y, dtype=sample.dtype if isinstance(target, Regression) else None, device=sample.device
        )
        return lambda: (outputs(visible).index_select(0, rows), targets)

    on_train = outputs_and_targets(train_nodes, train_labels)
    on_val = outputs_and_targets(val_nodes, val_labels)
    validate = (lambda: _validation(head, *on_val())) if len(val_nodes) else None
    with ExitStack() as blocks:
        if type(head) not in _OUR_HEADS:  # a user's loss may draw from torch's global generator
            blocks.enter_context(seeded_torch(options.get("random_state", 0), "loss", device_of(net)))
        best = optimise(net, lambda: head.loss(*on_train()), validate, **options)
    _remember(net, np.concatenate([train_nodes, val_nodes]), np.concatenate([train_labels, val_labels]))
    return best
