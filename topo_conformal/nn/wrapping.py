"""A user's own module behind the interface `net(data) -> [nodes, outputs]`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch_geometric.data import Data

from ..checks import check_choice
from ..data import as_data
from .backbone import Backbone
from .inputs import Feed, Inputs, is_from_hyperedges, names_of, optional_inputs, required_inputs, sample_tensor

_ACTIVATIONS = ("softmax", "log_softmax", "sigmoid")
_NODE_OUTPUTS = ("logits", "x_0", "rank_0", 0)  # where TopoBench's and TopoModelX's dictionaries have them


class _Activations(TorchFunctionMode):
    """Records the last softmax, log-softmax or sigmoid that runs: its name, its input and its result."""

    last: tuple[str, Tensor, Tensor] | None = None

    def __torch_function__(
        self, func: Callable, types: Sequence[type], args: tuple = (), kwargs: dict[str, object] | None = None
    ) -> object:
        result = func(*args, **(kwargs or {}))
        if args and (name := getattr(func, "__name__", "")) in _ACTIVATIONS:
            self.last = (name, args[0], result)
        return result

    def ending(self, outputs: Tensor) -> tuple[str, Tensor] | None:
        """Return the activation's name and input, if `outputs` are its result."""
        if self.last is None or self.last[2].numel() != outputs.numel():
            return None
        name, logits, result = self.last
        # The public sign of a view is its storage, which a tensor does not show inside torch.func.
        roots = [tensor if tensor._base is None else tensor._base for tensor in (result, outputs)]
        return (name, logits.reshape(outputs.shape)) if roots[0] is roots[1] else None


def _kind_of(outputs: Tensor) -> str:
    """Tell probabilities and their logs by their sums, however they were computed."""
    values = outputs.double()
    if values.shape[1] > 1 and (values >= 0).all() and (values.sum(dim=1) - 1).abs().max() < 1e-3:
        return "softmax"
    return "log_softmax" if values.shape[1] > 1 and values.logsumexp(dim=1).abs().max() < 1e-3 else "raw"


@contextmanager
def _without_caches(module: nn.Module) -> Iterator[None]:
    """Empty the caches of PyG's layers for one call. With `cached=True` they would answer for an earlier graph."""
    caches = [
        (layer, name, value)
        for layer in module.modules()
        if getattr(layer, "cached", False)
        for name, value in vars(layer).items()
        if name.startswith("_cached_")
    ]
    for layer, name, _ in caches:
        setattr(layer, name, None)
    try:
        yield
    finally:
        for layer, name, value in caches:
            setattr(layer, name, value)


def _node_output(result: object) -> object:
    if isinstance(result, Mapping):
        return next((result[key] for key in _NODE_OUTPUTS if key in result), result)
    return result[0] if isinstance(result, tuple | list) else result


class Wrapped(nn.Module):
    """What `wrap` returns. The user's module is `module`; it also gets those `optional` inputs that the data has."""

    def __init__(
        self, module: nn.Module, inputs: Inputs, trained: bool, output: str, optional: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.module = module
        self.inputs = inputs
        self.trained = trained
        self.output = output
        self.optional = optional
        self.needs = "hypergraph" if any(map(is_from_hyperedges, names_of(inputs))) else None

    def needs_lifting(self, data: Data) -> bool:
        """Tell whether the module takes something of hyperedges that the data does not have by that name."""
        return any(is_from_hyperedges(name) and name not in data for name in names_of(self.inputs))

    def raw(self, data: Data) -> Tensor:
        """Return the module's own output for the nodes, as [nodes, outputs]."""
        data = as_data(data)
        feed = Feed(data, sample_tensor(self.module), type(self.module).__name__)
        arguments, keywords = feed.arguments(self.inputs, self.optional)
        with _without_caches(self.module):
            result = _node_output(self.module(*arguments, **keywords))
        if not isinstance(result, Tensor) or result.shape[:1] != (data.num_nodes,):
            got = list(result.shape) if isinstance(result, Tensor) else type(result).__name__
            raise ValueError(
                f"The module must return a tensor with a row for each of {data.num_nodes} nodes, got {got}."
            )
        return result.reshape(len(result), -1)

    def for_task(self, data: Data, classes: bool) -> "Wrapped":
        """Return a wrapper of the same module, in eval mode, in which `output="auto"` is settled."""
        output = self.output
        if output == "auto" and classes:
            with torch.no_grad(), _Activations() as seen:
                result = self.eval().raw(data)
            output = ending[0] if (ending := seen.ending(result)) else _kind_of(result)
        output = "raw" if output == "auto" else output
        return Wrapped(self.module, self.inputs, self.trained, output, self.optional).eval()

    def forward(self, data: Data) -> Tensor:
        if self.output not in _ACTIVATIONS:
            return self.raw(data)
        with _Activations() as seen:
            result = self.raw(data)
        if ending := seen.ending(result):  # the logits themselves, which no saturation has touched
            return ending[1]
        limits = torch.finfo(result.dtype)
        if self.output == "softmax":
            return result.clamp(min=limits.tiny).log()
        return torch.logit(result, limits.eps) if self.output == "sigmoid" else result


def wrap(module: nn.Module, inputs: Inputs | None = None, *, trained: bool = False, output: str = "auto") -> Wrapped:
    """Make any module a backbone.

    Args:
        module: It returns a row for each node; or a tuple with those rows first; or a dictionary with them under
            `"logits"`, `"x_0"` or `"rank_0"`.
        inputs: What its `forward` takes: names of the data's attributes in order (`"data"` is the whole), a
            mapping from its keywords to such names, or a function from the data to a tuple of arguments. By
            default, the names of its parameters; an optional one, such as `edge_attr`, is passed if the data has it.
        trained: Use it as it is: in eval mode, on unscaled features and targets, and never trained again.
        output: Its final activation: `"raw"`, `"softmax"`, `"log_softmax"` or `"sigmoid"`. With `"auto"`, the
            estimators, `train` and `Laplace` detect it, so that none is applied twice.

    Example:
        >>> wrap(nn.Linear(4, 2), inputs=("x",))(Data(x=torch.ones(5, 4))).shape
        torch.Size([5, 2])
    """
    if not isinstance(module, nn.Module):
        raise TypeError(f"Expected a torch.nn.Module, got {type(module).__name__}.")
    output = check_choice("output", output, ("auto", "raw", *_ACTIVATIONS))
    module = module.eval() if trained else module
    if inputs is None:
        return Wrapped(module, required_inputs(module), trained, output, optional_inputs(module))
    return Wrapped(module, (inputs,) if isinstance(inputs, str) else inputs, trained, output)


def as_network(net: nn.Module, data: Data, classes: bool) -> nn.Module:
    """Return `net` as a module of the data that gives logits, or raw values."""
    if isinstance(net, Backbone):
        return net
    return (net if isinstance(net, Wrapped) else wrap(net)).for_task(data, classes)
