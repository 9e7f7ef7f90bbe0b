"""The liftings that have a name, and the text that describes any lifting."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from torch_geometric.transforms import BaseTransform

from ..checks import check_choice
from .base import Lifting
from .baselines import KHopLifting, KNNLifting
from .multiscale import MultiscaleKernelLifting
from .transform import HypergraphKernelLifting

# It takes a PyG `Data` or a NetworkX graph. What it returns is checked when it has run.
AnyLifting: TypeAlias = Callable[..., object]

LIFTINGS = ("kernel", "multiscale", "khop", "knn")
LIFTING_CLASSES = (HypergraphKernelLifting, MultiscaleKernelLifting, KHopLifting, KNNLifting)

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def build(name: str, random_state: int = 0, **settings: Any) -> Lifting:
    """Return the lifting with this name from `LIFTINGS`. `settings` are keywords of its class.

    Without a rule, `"kernel"` has `k=8`, since the class's own default, half of all pairs, suits small graphs only.

    Example:
        >>> build("kernel", t=2)
        HypergraphKernelLifting(k=8, t=2)
    """
    check_choice("lifting", name, LIFTINGS)
    if name == "khop":
        return KHopLifting(**settings)
    if name == "knn":
        return KNNLifting(random_state=random_state, **settings)
    if name == "multiscale":
        return MultiscaleKernelLifting(random_state=random_state, **settings)
    if not settings.keys() & {"k", "fraction", "threshold"}:
        settings["k"] = 8
    return HypergraphKernelLifting(random_state=random_state, **settings)


def resolve(lifting: object, random_state: int) -> AnyLifting | None:
    """Return the callable that a name stands for, and a callable or `None` as it is."""
    if isinstance(lifting, str):
        return build(lifting, random_state)
    if isinstance(lifting, type) and issubclass(lifting, BaseTransform):
        raise TypeError(f"{lifting.__name__} is a class. Pass an object of it: lifting={lifting.__name__}().")
    if lifting is None or callable(lifting):
        return lifting
    raise TypeError(
        f"A lifting must be 'auto', None, one of {', '.join(map(repr, LIFTINGS))}, or a callable such as a PyG "
        f"transform, got {lifting!r}."
    )


def describe(lifting: AnyLifting) -> str:
    """Return one line that names a lifting, and is the same in every process.

    For the library's own liftings it changes with every setting, the default scales included. A function is described
    by its name, and any other object by its `repr`.

    Example:
        >>> describe(KNNLifting(k=4)), describe(partial(sorted, reverse=True))
        ('KNNLifting(k=4)', 'sorted(reverse=True)')
    """
    if isinstance(lifting, MultiscaleKernelLifting) and lifting.scales is None:
        scales = ", ".join(f"{name}={kernel!r}" for name, kernel in lifting.kernels.items())
        return f"{lifting!r} with {scales}"
    if isinstance(lifting, partial):
        arguments = [*map(repr, lifting.args), *(f"{name}={value!r}" for name, value in lifting.keywords.items())]
        text = f"{describe(lifting.func)}({', '.join(arguments)})"
    elif inspect.isroutine(lifting) or inspect.isclass(lifting):
        text = lifting.__name__.strip("<>")
    elif type(lifting).__repr__ is object.__repr__:
        text = type(lifting).__name__
    else:
        text = repr(lifting)
    return _ADDRESS.sub("", " ".join(text.split()))
