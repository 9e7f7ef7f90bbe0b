"""Selections of nodes, their labels, and random splits."""

import copy
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch_geometric.data import Data

from ..checks import as_array
from ..randomness import generator
from ..targets import Classification, Labels, Regression, Target, label_vector, target_of
from .hosts import Graph, as_data
from .masks import is_mask

# Indices, a mask or ids; None stands for all nodes.
Nodes: TypeAlias = ArrayLike | torch.Tensor | Sequence[str] | None


def _places_of(names: np.ndarray, ids: Sequence[Hashable] | None) -> np.ndarray:
    if ids is None:
        raise TypeError("Nodes are given as text, but the data has no node_ids. Pass integer indices or a mask.")
    place = {str(node): position for position, node in enumerate(ids)}
    if unknown := [name for name in names.tolist() if name not in place]:
        raise ValueError(f"No node has the id {unknown[0]!r}. The ids look like {', '.join(map(repr, ids[:3]))}.")
    return np.array([place[name] for name in names.tolist()])


def node_indices(nodes: Nodes, n: int, *, distinct: bool = False, ids: Sequence[Hashable] | None = None) -> np.ndarray:
    """Return indices, a mask over `n` nodes, or some of their `ids` as indices, in the order given.

    Text is always an id, and an integer always an index. `None` means all nodes.
    """
    if nodes is None:
        return np.arange(n)
    chosen = np.atleast_1d(as_array(nodes, None))
    if chosen.ndim != 1:
        raise ValueError(f"Nodes must be one list of indices or one mask, got the shape {list(chosen.shape)}.")
    if chosen.size and isinstance(chosen[0], str):
        chosen = _places_of(chosen, ids)
    elif chosen.dtype == bool or (len(chosen) == n and is_mask(chosen)):
        if len(chosen) != n:
            raise ValueError(f"The mask has {len(chosen)} entries for {n} nodes. Give one for each node.")
        return np.flatnonzero(chosen)
    if chosen.size and chosen.dtype.kind not in "iu":
        raise TypeError(f"Nodes must be integer indices, a boolean mask or ids as text, got {chosen.dtype}.")
    chosen = chosen.astype(np.int64)
    if chosen.size and not 0 <= chosen.min() <= chosen.max() < n:
        outside = chosen[(chosen < 0) | (chosen >= n)][0]
        raise IndexError(f"Node {outside} does not exist: the nodes are 0 to {n - 1}.")
    if distinct and chosen.size and (counts := np.bincount(chosen)).max() > 1:
        raise ValueError(
            f"Node {counts.argmax()} is listed {counts.max()} times. List each once, or pass a boolean mask."
        )
    return chosen


def nodes_in(data: Data, nodes: Nodes, *, distinct: bool = False) -> np.ndarray:
    """Return `node_indices` for the nodes of a graph."""
    return node_indices(nodes, data.num_nodes, distinct=distinct, ids=getattr(data, "node_ids", None))


def node_labels(data: Data) -> np.ndarray:
    """Return `data.y` as a vector with a label for each node."""
    labels = label_vector(data.y)
    if len(labels) != data.num_nodes:
        raise ValueError(
            f"data.y has {len(labels)} labels for {data.num_nodes} nodes. Give one label a node, with -1 (classes) "
            "or NaN (values) where it is unknown."
        )
    return labels


def is_labelled(y: Labels) -> np.ndarray:
    """Return the mask of labels that are known: not -1 for classes, not NaN for values."""
    labels = label_vector(y)
    return target_of(labels).is_known(labels)


def known_labels(data: Data, nodes: np.ndarray, target: Target, y: Labels = None) -> np.ndarray:
    """Return the labels of `nodes`, from `y` (in their order) or else `data.y`. All must be known."""
    labels = node_labels(data)[nodes] if y is None else label_vector(y)
    if len(labels) != len(nodes):
        raise ValueError(f"Got {len(labels)} labels for {len(nodes)} nodes. Give one label a node.")
    return target.checked(labels, nodes)


def labels_of(data: Graph, nodes: np.ndarray, *, classes: bool, y: Labels = None) -> np.ndarray:
    """Return the labels of `nodes` as classes or as values, from `y` (in their order) or else `data.y`."""
    return known_labels(as_data(data), nodes, Classification() if classes else Regression(), y)


def with_labels(data: Data, nodes: np.ndarray, labels: np.ndarray) -> Data:
    """Return a shallow copy in which `nodes` have these labels, and no other node has one."""
    shown, hidden = target_of(labels).blank(data.num_nodes), copy.copy(data)
    shown[nodes] = labels
    hidden.y = torch.from_numpy(shown)
    return hidden


def without_labels(data: Data, keep: np.ndarray) -> Data:
    """Return a shallow copy in which only the nodes in `keep` are labelled."""
    if data.y is None:
        return copy.copy(data)
    labels = label_vector(data.y)
    keep = keep[keep < len(labels)]  # a graph that has grown may have kept its shorter labels
    return with_labels(data, keep, labels[keep])


def split_nodes(
    data: Graph, sizes: Sequence[float] = (0.4, 0.1, 0.25, 0.25), among: Nodes = None, random_state: int = 0
) -> tuple[torch.Tensor, ...]:
    """Split the labelled nodes at random into disjoint index tensors, one for each of `sizes`.

    Args:
        data: The graph. Nodes labelled -1 or NaN are left out.
        sizes: Shares that add up to at most 1, or whole counts.
        among: Indices or a mask, to draw only from those nodes.
        random_state: The seed.

    The split is not stratified: one that read the labels would make calibration and test nodes differ.
    """
    data = as_data(data)
    nodes = np.unique(nodes_in(data, among))
    if data.y is not None:
        labels = node_labels(data)
        if isinstance(target_of(labels), Classification) and len(np.unique(labels[labels < 0])) > 1:
            raise ValueError(
                "Integer labels are classes, and a negative one means unlabelled. For values, use data.y.float()."
            )
        nodes = nodes[is_labelled(labels)[nodes]]
    counts = all(isinstance(size, Integral) for size in sizes)
    ends = np.cumsum(sizes) * (1 if counts else len(nodes))
    if not len(sizes) or min(sizes) < 0 or not ends[-1] <= len(nodes) * (1 + 1e-9):
        raise ValueError(
            f"sizes must be shares that add up to at most 1, or counts that add up to at most the {len(nodes)} "
            f"labelled nodes, got {tuple(sizes)}."
        )
    parts = np.split(generator(random_state, "split").permutation(nodes), np.rint(ends).astype(int))[:-1]
    if any(size > 0 and not len(part) for size, part in zip(sizes, parts, strict=True)):
        raise ValueError(f"{len(nodes)} labelled nodes are too few for the sizes {tuple(sizes)}. Label more.")
    return tuple(torch.from_numpy(np.sort(part)) for part in parts)
