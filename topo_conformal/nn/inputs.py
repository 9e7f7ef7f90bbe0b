"""What a user's module is given: the data's own attributes, on the module's device and in its precision."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.data.storage import recursive_apply

from ..data import incidence
from ..data.attributes import MEMBERSHIP_KEYS
from ..data.cache import HYPEREDGE_KEYS, remembered
from ..data.hosts.pyg import as_given
from ..data.matrices import membership_tensor

Inputs: TypeAlias = Sequence[str] | Mapping[str, str] | Callable[[Data], tuple]

# Where the data lacks one of TopoModelX's names, ours stands in.
_ALIASES = {
    "x_0": "x",
    "x_1": "x_hyperedges",
    "incidence": "incidence_hyperedges",
    "incidence_1": "incidence_hyperedges",
}
_FROM_HYPEREDGES = ("incidence_hyperedges", "hyperedge_index", "x_hyperedges", "membership_weights")
_MAY_BE_NONE = ("edge_weight", "edge_attr", "batch")
_IN_ITS_PRECISION = ("x", "x_0", "x_hyperedges", "edge_weight", "edge_attr", "incidence_hyperedges", *MEMBERSHIP_KEYS)


def required_inputs(module: nn.Module) -> list[str]:
    """Return the names of the parameters of `forward` that have no default, as names of attributes."""
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(names) == 1:
        return [{"input": "x", "batch": "data", "graph": "data"}.get(names[0], names[0])]
    return names


def optional_inputs(module: nn.Module) -> tuple[str, ...]:
    """Return the parameters of `forward` that default to `None`. Labels and masks often switch it to a loss."""
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.default is None and p.name != "y" and not p.name.endswith("mask")]
    # Some of PyG's own layers fail on edge attributes unless they were built with edge_dim.
    widths = [layer.edge_dim for layer in module.modules() if hasattr(layer, "edge_dim")]
    without = type(module).__module__.startswith("torch_geometric") and bool(widths) and not any(widths)
    return tuple(name for name in names if not (without and name == "edge_attr"))


def names_of(inputs: Inputs) -> list[str]:
    """Return the attributes that `inputs` names. Those that a function reads are not known."""
    if callable(inputs):
        return []
    return list(inputs.values() if isinstance(inputs, Mapping) else inputs)


def is_from_hyperedges(name: str) -> bool:
    return _ALIASES.get(name, name) in _FROM_HYPEREDGES


@dataclass(frozen=True)
class Feed:
    """Hands one graph to one module. `like` is a tensor on the module's device and in its precision."""

    data: Data
    like: Tensor
    title: str

    def moved(self, value: object) -> object:
        return recursive_apply(value, lambda item: item.to(self.like.device))

    def whole(self) -> Data:
        graph = as_given(self.data)
        return graph.update({key: self._converted(key, value) for key, value in graph})

    def _converted(self, key: str, value: Any) -> Any:
        if key in _IN_ITS_PRECISION and isinstance(value, Tensor) and value.is_floating_point():
            return value.to(self.like)
        return self.moved(value) if isinstance(value, Tensor | Mapping) or hasattr(value, "sparse_sizes") else value

    def _derived(self, name: str, key: str) -> Tensor:
        data = self.data
        sources = [getattr(data, source, None) for source in HYPEREDGE_KEYS]
        if name == "x_1" and "incidence_1" in data:
            matrix = remembered([data.incidence_1], "members", lambda: membership_tensor(data.incidence_1))
        else:
            matrix = remembered(sources, data.num_nodes, lambda: membership_tensor(incidence(data)))
        if key == "x_hyperedges":
            x = self.named("x_0")
            return self._converted(key, matrix.to(x.device, self.like.dtype).T @ x.to(self.like.dtype))
        return self._converted(key, matrix.indices() if key == "hyperedge_index" else matrix)

    def named(self, name: str) -> Any:
        """Return the data's own attribute of this name or, only if there is none, what stands in for it."""
        if name == "data":
            return self.whole()
        data = as_given(self.data) if name == "edge_index" else self.data
        key = name if name in data else _ALIASES.get(name, name)
        beside_own_incidence = name == "x_1" and key != name and "incidence_1" in data
        if key in data and not beside_own_incidence:
            return self._converted(key, data[key])
        if key in _FROM_HYPEREDGES:
            return self._derived(name, key)
        if key in _MAY_BE_NONE:
            return None
        raise ValueError(
            f"{self.title}.forward takes {name!r}, which the data lacks; it has {', '.join(sorted(data.keys()))}. "
            f"Set data.{name}, or name the inputs: tc.nn.wrap(module, inputs=('x', 'edge_index'))."
        )

    def arguments(self, inputs: Inputs, optional: Sequence[str]) -> tuple[Sequence[object], dict[str, object]]:
        """Return the positional and the keyword arguments of one call."""
        if callable(inputs):
            return [self.moved(value) for value in inputs(self.whole())], {}
        keywords = {name: self.named(name) for name in optional if name in self.data}
        if isinstance(inputs, Mapping):
            return (), keywords | {keyword: self.named(name) for keyword, name in inputs.items()}
        return [self.named(name) for name in inputs], keywords


def sample_tensor(module: nn.Module) -> Tensor:
    """Return an empty tensor with the device and the precision of the module's weights."""
    tensors = (*module.parameters(), *module.buffers())
    first = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.zeros(0))
    return torch.zeros(0, dtype=first.dtype, device=first.device)
