"""Results that are derived from a graph's tensors, kept for as long as those are."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import Data

from .attributes import MEMBERSHIP_KEYS

Prepared = TypeVar("Prepared")

EDGE_KEYS = ("edge_index", "edge_weight")
HYPEREDGE_KEYS = ("incidence_hyperedges", "hyperedge_index", *MEMBERSHIP_KEYS, "hyperedge_scale")

_prepared = WeakIdKeyDictionary()


def remembered(sources: list[Tensor | None], key: Hashable, make: Callable[[], Prepared]) -> Prepared:
    """Return `make()`, reusing the result for as long as the `sources` live and are not written to."""
    tensors = [source for source in sources if source is not None]
    tracked = all(isinstance(tensor, Tensor) and not tensor.is_inference() for tensor in tensors)
    if not tensors or not tracked or torch.is_inference_mode_enabled():
        return make()
    stamp = [(id(tensor), tensor._version) for tensor in tensors]
    entries = _prepared.setdefault(tensors[0], {})
    entry = entries.get(key)  # another thread may replace it at any time
    if entry is None or entry[0] != stamp:
        entry = entries[key] = (stamp, make(), tensors[1:])  # holding the others keeps their ids from being reused
    return entry[1]


def per_structure(function: Callable[..., Prepared]) -> Callable[..., Prepared]:
    """Remember a function of a graph's edges and hyperedges. Callers must not write to its result."""

    @wraps(function)
    def cached(data: Data, *arguments: Hashable) -> Prepared:
        sources = [getattr(data, key, None) for key in (*HYPEREDGE_KEYS, *EDGE_KEYS)]
        return remembered(sources, (function, data.num_nodes, *arguments), lambda: function(data, *arguments))

    return cached
