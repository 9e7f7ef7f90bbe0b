"""Running any lifting on a graph, and taking from its result only what a lifting may change."""

import copy
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch_geometric.data import Data

from ..checks import as_array
from ..data import as_data, drop_hyperedges, from_incidence, has_hyperedges
from ..data.attributes import MEMBERSHIP_KEYS, SCALE_KEYS, Fields, of_nodes
from ..data.cache import HYPEREDGE_KEYS
from ..data.matrices import as_scipy, sparse_tensor
from .calling import NUMBERS, call, shown_to
from .registry import AnyLifting, describe

_FIXED = ("y", "train_mask", "val_mask", "test_mask")
_NOT_TAKEN = (*_FIXED, NUMBERS, "num_nodes", "node_ids", "class_names", "pairs_in_edge_index")
_OF_EDGES = ("edge_index", "edge_weight", "edge_attr")
_OF_HYPEREDGES = (*HYPEREDGE_KEYS, *SCALE_KEYS)
_NODES_BY_CELLS = ("incidence_hyperedges", "incidence_1", *MEMBERSHIP_KEYS)
_BEFOREHAND = "A lifting must keep the nodes, their order, labels and masks. Apply this one to the data before fit."


def _same(first: object, second: object) -> bool:
    if first is second:
        return True
    if not (isinstance(first, Tensor) and isinstance(second, Tensor)) or first.shape != second.shape:
        return False
    if first.layout == second.layout == torch.strided:
        return torch.equal(first.cpu(), second.cpu())
    return (as_scipy(first) != as_scipy(second)).nnz == 0


def _places(found: Data, n: int) -> np.ndarray:
    """Return our number of each node of a NetworkX graph or a TopoNetX complex."""
    if strangers := [node for node in found.node_ids if node not in range(n)]:
        raise ValueError(
            f"it has the node {strangers[0]!r:.60}, and the graph's nodes are 0 to {n - 1}. A lifting must keep those. "
            "If it takes a NetworkX graph, annotate its first parameter as nx.Graph."
        )
    numbers = getattr(found, NUMBERS, found.node_ids)
    if any(number is not None and number != node for number, node in zip(numbers, found.node_ids, strict=True)):
        raise ValueError(f"it renumbers the nodes. {_BEFOREHAND}")
    return np.array(found.node_ids, dtype=np.int64)


def _from_host(found: Data, n: int) -> Data:
    """Put the nodes of NetworkX or TopoNetX back in order. Of a complex only the cells count, and it may omit nodes."""
    places = _places(found, n)
    if not has_hyperedges(found):
        return Data().update(of_nodes(found, torch.from_numpy(np.argsort(places))))
    to_ours = sp.csr_array((np.ones(len(places)), (places, np.arange(len(places)))), shape=(n, len(places)))
    cells = {key: found[key] for key in ("num_hyperedges", *SCALE_KEYS) if key in found}
    for key in _NODES_BY_CELLS:
        if key in found:
            cells[key] = sparse_tensor(to_ours @ as_scipy(found[key]), found[key].dtype)
    return Data(num_nodes=n, **cells)


def _as_data(result: object, n: int) -> Data:
    if isinstance(result, Tensor | np.ndarray) or sp.issparse(result):
        return from_incidence(result)
    if isinstance(result, Mapping):
        result = Data().update(dict(result))
    if isinstance(result, Data):
        counted = copy.copy(result)
        if "num_nodes" not in result:  # or it would be guessed from the nodes that are linked
            counted.num_nodes = n
        return as_data(counted)
    if not {kind.__module__.partition(".")[0] for kind in type(result).__mro__} & {"networkx", "toponetx"}:
        raise ValueError(
            f"it is a {type(result).__name__}. Return a PyG Data, a dict of its new attributes, a [nodes, hyperedges] "
            "matrix, a TopoNetX complex or a NetworkX graph."
        )
    return _from_host(as_data(result), n)


def _is_shuffled(new: Tensor | None, old: Tensor | None) -> bool:
    """Tell whether the features have the same values in each column as before, but at other nodes."""
    if new is None or old is None or new.shape != old.shape or _same(new, old):
        return False
    if new.layout != torch.strided or old.layout != torch.strided:
        return False
    return _same(new.sort(dim=0).values, old.sort(dim=0).values)


def _check_nodes(found: Data, shown: Data) -> None:
    n = shown.num_nodes
    rows = [found[key].shape[0] for key in ("x", "x_0", NUMBERS, "incidence_hyperedges") if key in found]
    if other := [count for count in (found.num_nodes, *rows) if count != n]:
        raise ValueError(f"it has {other[0]:,} nodes, and the graph has {n:,}. {_BEFOREHAND}")
    is_renumbered = NUMBERS in found and not _same(found[NUMBERS], shown[NUMBERS])
    if is_renumbered or any(_is_shuffled(getattr(found, key, None), shown.x) for key in ("x", "x_0")):
        raise ValueError(f"it reorders the nodes. {_BEFOREHAND}")
    for key in _FIXED:
        if key not in found:
            continue
        values = as_array(found[key]).ravel()
        if key not in shown or len(values) != n or not np.allclose(values, as_array(shown[key]), equal_nan=True):
            raise ValueError(f"it changes {key}. {_BEFOREHAND}")


def _new_edges(found: Data, shown: Data) -> Fields:
    """Return the edges with their weights. PyG's transforms often keep only `edge_attr` in step with them."""
    edges = {key: found[key] for key in _OF_EDGES if key in found}
    count = found.edge_index.shape[1]
    weights = edges.get("edge_weight")
    if weights is not None and len(weights) == count:
        return edges
    if getattr(found.edge_attr, "shape", None) == (count,) and shown.edge_attr is None:  # as GDC gives its weights
        return edges | {"edge_weight": found.edge_attr}
    if weights is not None and not (weights == 1).all():
        raise ValueError(
            f"it has {count:,} edges and {len(weights):,} weights. Give each edge a weight, or delete edge_weight."
        )
    return {key: value for key, value in edges.items() if key != "edge_weight"}


def _merged(data: Data, found: Data, shown: Data) -> Data:
    changed = {key: value for key, value in found if key not in _NOT_TAKEN and not _same(value, shown.get(key))}
    result = copy.copy(data)
    if changed.keys() & {"incidence_hyperedges", "hyperedge_index"}:
        drop_hyperedges(result)
        del result.pairs_in_edge_index
        changed |= {key: found[key] for key in _OF_HYPEREDGES if key in found}
    if found.edge_index is not None and changed.keys() & set(_OF_EDGES):
        del result.edge_weight, result.edge_attr, result.pairs_in_edge_index
        changed.pop("edge_weight", None)
        changed |= _new_edges(found, shown)
    if "x_0" in data:  # features of the user's own stay, and a mere copy of x follows x
        changed["x_0"] = changed.get("x", data.x_0) if _same(data.x_0, data.x) else data.x_0
    return result.update(changed)


def lifted(lifting: AnyLifting, data: Data, seed: int) -> Data:
    """Return a shallow copy of `data` with the hyperedges, edges and features that the lifting gives.

    Whatever its result leaves out stays as it was. `data.y` must hold no label that is hidden from the lifting.
    """
    shown = shown_to(lifting, data)
    try:
        result = call(lifting, shown, seed)
    except (AttributeError, KeyError) as error:
        if missed := [key for key, _ in data if key not in shown and repr(key) in str(error)]:
            error.add_note(
                f"A lifting is not shown {missed[0]!r}, since any attribute could hold hidden labels. If it holds "
                f"none, set lifting.reads = {missed}."
            )
        raise
    try:
        found = _as_data(result, data.num_nodes)
        _check_nodes(found, shown)
        return _merged(data, found, shown)
    except ValueError as error:
        raise ValueError(f"The result of the lifting {describe(lifting)} cannot be used: {error}") from None
