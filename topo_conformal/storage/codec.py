"""A fitted model as JSON and plain arrays. Reading builds only registered parts, and runs no stored code."""

import copy
import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch_geometric.data import Data

from .. import nn as networks
from ..data import HypergraphData
from ..parts import BY_KIND, BY_TAG

Json: TypeAlias = Any  # whatever json.loads gives
Arrays: TypeAlias = dict[str, np.ndarray]

_PLAIN = (str, bool, int, float, type(None))


class UnsavableError(TypeError):
    """Something of the user's own, such as a function."""


class WrongModuleError(ValueError):
    """The code that was passed again is not the one that was saved."""


@dataclass
class Writer:
    """`names` holds the arguments that the user passes again, by their `id`; the file only refers to them.

    An entry of such an argument, if that is a list, has the argument's name and its place.
    """

    names: Mapping[int, str | tuple[str, int]] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    _seen: dict[int, tuple[str, object]] = field(default_factory=dict)

    def _array(self, value: np.ndarray | torch.Tensor) -> str:
        if id(value) not in self._seen:  # holding the value keeps its id from being reused
            self._seen[id(value)] = (f"array_{len(self.arrays)}", value)
            self.arrays[self._seen[id(value)][0]] = value if isinstance(value, np.ndarray) else value.numpy(force=True)
        return self._seen[id(value)][0]

    def __call__(self, value: object) -> Json:
        """Return plain values and lists as they are, and anything else as {kind: contents}."""
        if id(value) in self.names:
            name = self.names[id(value)]
            return {"argument": name} if isinstance(name, str) else {"entry": list(name)}
        if isinstance(value, np.generic | torch.device):
            return value.item() if isinstance(value, np.generic) else str(value)
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, list | range):
            return [item if type(item) in _PLAIN else self(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, Mapping):
            return {"dict": [[self(key), self(item)] for key, item in value.items()]}
        if isinstance(value, np.ndarray | pd.Series):
            value = np.asarray(value)
            return {"objects": self(value.tolist())} if value.dtype == object else {"array": self._array(value)}
        if isinstance(value, torch.Tensor):
            if value.layout == torch.strided:
                return {"tensor": self._array(value)}
            coo = value.to_sparse_coo().coalesce()
            return {"sparse": self([coo.indices(), coo.values(), list(coo.shape)])}
        if isinstance(value, Data):
            return {"graph": [isinstance(value, HypergraphData), self(value.to_dict())]}
        if isinstance(value, datetime.date):
            return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if isinstance(value, nn.Module):
            settings = [getattr(value, name, None) for name in ("recipe", "output", "optional")]
            return {"network": self([*settings, value.state_dict()])}
        if part := BY_KIND.get(type(value)):
            return {"part": [part.tag, {key: self(item) for key, item in part.to_state(value).items()}]}
        raise UnsavableError(
            f"{value!r:.60} cannot be saved. Make the graph's attributes and node ids text, numbers or tensors."
        )


def holds_code(argument: object) -> bool:
    """Tell whether an argument holds the user's own code, which must be passed again."""
    if isinstance(argument, nn.Module):
        return not hasattr(argument, "recipe")
    if isinstance(argument, list | tuple):
        return any(map(holds_code, argument))
    try:
        Writer()(argument)
    except UnsavableError:
        return True
    return False


@dataclass
class Reader:
    arguments: Mapping[str, object]
    arrays: Mapping[str, np.ndarray]
    device: torch.device | str

    def _users_module(self, output: str, optional: Sequence[str], weights: dict[str, torch.Tensor]) -> nn.Module:
        net = copy.deepcopy(self.arguments["backbone"])
        if not isinstance(net, nn.Module):
            raise WrongModuleError(f"backbone must be a module like the one that was saved, got {net!r}.")
        if not isinstance(net, networks.Backbone):
            net = net if isinstance(net, networks.Wrapped) else networks.wrap(net)
            net.output = output
            net.optional = [name for name in net.optional if name in optional]
        try:
            net.load_state_dict(weights)
        except RuntimeError as error:
            raise WrongModuleError(
                f"The saved weights do not fit this backbone. Build it as it was built for fit. {error}"
            ) from None
        return net

    def _entry(self, name: str, place: int) -> object:
        entries = self.arguments[name]
        if not isinstance(entries, list | tuple) or place >= len(entries) or not holds_code(entries[place]):
            raise WrongModuleError(f"{name} must be the whole list that the model was fitted with, got {entries!r}.")
        return entries[place]

    def _network(
        self, recipe: Json, output: str, optional: Sequence[str], weights: dict[str, torch.Tensor]
    ) -> nn.Module:
        if recipe is None:
            return self._users_module(output, optional, weights).to(self.device).eval()
        net = networks.build(**recipe)
        names = list(net.state_dict())
        # A layer of ours that has been renamed since is still in its place.
        net.load_state_dict(weights if set(weights) == set(names) else dict(zip(names, weights.values(), strict=True)))
        return net.to(self.device).eval()

    def __call__(self, stored: Json) -> Any:
        if isinstance(stored, list):
            return [item if type(item) in _PLAIN else self(item) for item in stored]
        if not isinstance(stored, dict):
            return stored
        ((kind, contents),) = stored.items()
        if kind == "part":
            tag, state = contents
            return BY_TAG[tag].from_state({key: self(item) for key, item in state.items()})
        contents = self(contents)
        match kind:
            case "tuple":
                return tuple(contents)
            case "dict":
                return dict(contents)
            case "objects":
                return np.array(contents, dtype=object)
            case "date" | "datetime":
                return getattr(datetime, kind).fromisoformat(contents)
            case "array":
                return self.arrays[contents]
            case "tensor":
                return torch.from_numpy(self.arrays[contents])
            case "sparse":
                return torch.sparse_coo_tensor(*contents, check_invariants=True).coalesce()
            case "graph":
                return (HypergraphData if contents[0] else Data).from_dict(contents[1])
            case "network":
                return self._network(*contents)
            case "argument":
                return self.arguments[contents]
            case "entry":
                return self._entry(*contents)
        raise KeyError(kind)
