"""What all liftings share: their place among PyG's transforms, their settings, and the keys of the pipelines."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self, TypeAlias

import joblib
import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from ..checks import check_choice
from ..data import HypergraphData, as_data, drop_hyperedges
from ..data.attributes import Fields
from ..data.hosts import Graph

Settings: TypeAlias = dict[str, Any]  # a lifting's arguments, by name

_PIPELINE_KEYS = ("transform_name", "transform_type", "preserve_edge_attr", "complex_dim", "neighborhoods")


class Lifting(BaseTransform):
    """A transform from a graph to a hypergraph. A subclass keeps each argument in an attribute of the same name."""

    _kind: ClassVar[type["Lifting"]]  # the class whose arguments the settings are
    _defaults: ClassVar[Settings]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if Lifting in cls.__bases__:  # a user's subclass of one of ours may take other arguments
            parameters = inspect.signature(cls).parameters.values()
            cls._kind = cls
            cls._defaults = {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}

    def __init__(self, feature_lifting: str | None, random_state: int, other_keywords: Iterable[str]) -> None:
        for key in other_keywords:
            check_choice("keyword", key, [*self._defaults, *_PIPELINE_KEYS])
        check_choice("feature_lifting", feature_lifting or "Identity", ("ProjectionSum", "ElementwiseMean", "Identity"))
        self.feature_lifting = feature_lifting
        self.random_state = random_state

    @abstractmethod
    def _hyperedges(self, data: Data) -> Fields:
        """Return `incidence_hyperedges`, and whatever else describes the hyperedges."""

    def lift_topology(self, data: Data) -> Fields:
        """Return `incidence_hyperedges` with all that describes it, `num_hyperedges` and, given features, `x_0`."""
        data = as_data(data)
        lifted = self._hyperedges(data)
        lifted["num_hyperedges"] = lifted["incidence_hyperedges"].shape[1]
        return lifted if data.x is None else {**lifted, "x_0": data.x}

    def forward(self, data: Data) -> HypergraphData:
        lifted = HypergraphData().update(data.to_dict())
        drop_hyperedges(lifted)
        lifted.update(self.lift_topology(data))
        if data.x is not None and self.feature_lifting not in (None, "Identity"):
            mean = self.feature_lifting == "ElementwiseMean"
            lifted.x_hyperedges = _pool_features(lifted.incidence_hyperedges, data.x, mean)
        return lifted

    def __call__(self, data: Graph) -> HypergraphData:
        return self.forward(as_data(data))

    def settings(self) -> Settings:
        """Return the arguments that make this lifting again."""
        return {name: getattr(self, name) for name in self._defaults}

    def get_params(self, deep: bool = True) -> Settings:
        """Return `settings`, under scikit-learn's name."""
        return self.settings()

    def set_params(self, **changes: Any) -> Self:
        """Change arguments, as in `model.set_params(lifting__random_state=3)`."""
        changed = self._kind(**self.settings() | changes)
        for name, value in vars(changed).items():
            setattr(self, name, value)
        return self

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)  # a subclass may take other arguments

    def __repr__(self) -> str:
        # PyG compares this text to spot a stale pre_transform, so it must change with any setting.
        changed = {name: value for name, value in self.settings().items() if value != self._defaults[name]}
        return f"{type(self).__name__}({', '.join(f'{name}={_shown(value)}' for name, value in changed.items())})"


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_shown(item)}" for key, item in value.items()) + "}"
    return fingerprint(value) if callable(value) and not isinstance(value, Lifting) else repr(value)


def fingerprint(function: Callable) -> str:
    """Name a callable in a way that is the same in every process and changes with its code and constants."""
    parts: object = function
    if inspect.isfunction(function):
        code = function.__code__
        used = inspect.getclosurevars(function)
        values = [*code.co_consts, *(function.__defaults__ or ()), *used.nonlocals.values(), *used.globals.values()]
        parts = (code.co_code, code.co_names, [v for v in values if isinstance(v, Real | str | np.ndarray)])
    return f"<{getattr(function, '__name__', type(function).__name__)} {joblib.hash(parts)[:8]}>"


def _pool_features(incidence_matrix: torch.Tensor, x: torch.Tensor, mean: bool) -> torch.Tensor:
    nodes, hyperedges = incidence_matrix.indices()
    x = x.to_dense() if x.is_floating_point() else x.to_dense().float()
    sizes = torch.bincount(hyperedges, minlength=incidence_matrix.shape[1])
    members = nodes[torch.argsort(hyperedges, stable=True)]
    table = x.reshape(len(x), -1)
    pooled = torch.nn.functional.embedding_bag(members, table, sizes.cumsum(0) - sizes, mode="sum")
    return (pooled / sizes[:, None] if mean else pooled).reshape(len(sizes), *x.shape[1:])
