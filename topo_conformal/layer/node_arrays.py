"""Conditions and weights that were given as arrays over the nodes, which must follow their nodes."""

from typing import Any

import numpy as np

from ..checks import as_array


def _is_array(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _items(value: Any) -> list[Any]:
    """Return the conditions in a list of them. A list of numbers is one array of weights."""
    several = isinstance(value, list | tuple) and not all(isinstance(item, int | float) for item in value)
    return list(value) if several else [value]


def node_count(value: Any) -> int | None:
    """Return the length of the first array in a condition, a list of conditions, or weights."""
    return next((len(item) for item in _items(value) if _is_array(item) and len(item)), None)


def in_order(value: Any, position: np.ndarray, nodes: int) -> Any:
    """Put each array's entry i at `position[i]`, for a graph of `nodes` nodes. Names and functions stay."""
    count = node_count(value)
    if count is None:
        return value
    if count == len(position) < nodes:
        raise ValueError(
            f"An array of conditions or weights covers {count} nodes, and the graph has grown to {nodes}. Make it an "
            "attribute of each graph and pass its name, or set a longer one with set_params."
        )
    order = np.argsort(position)
    items = [
        as_array(item, None)[order] if _is_array(item) and len(item) == len(order) else item for item in _items(value)
    ]
    return items[0] if _items(value)[0] is value else items
