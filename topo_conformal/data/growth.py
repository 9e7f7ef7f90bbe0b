"""A graph that has grown, matched to the earlier one: its nodes, its features and its classes."""

import copy

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..targets import label_vector
from .attributes import SCALE_KEYS, of_nodes
from .graph import adjacency, has_hyperedges, incidence
from .matrices import as_scipy

_SAMPLE = 2000  # of the old nodes and links that are looked for


def _with_earlier_names(grown: Data, before: Data) -> Data:
    """Number the classes and order the features as before. New classes come last."""
    grown = copy.copy(grown)
    if "class_names" in before:
        own = list(getattr(grown, "class_names", before.class_names))
        grown.class_names = [*before.class_names, *(name for name in own if name not in before.class_names)]
        if grown.y is not None and own != grown.class_names[: len(own)]:
            codes = np.array([grown.class_names.index(name) for name in own])
            y = label_vector(grown.y)
            grown.y = torch.from_numpy(np.where(y >= 0, codes[np.where(y >= 0, y, 0).astype(int)], -1))
    if "feature_names" in before and "feature_names" in grown:
        if lost := [name for name in before.feature_names if name not in grown.feature_names]:
            raise ValueError(
                f"The new graph lacks the feature {lost[0]!r}. Read it with tc.read_graph(..., like=model)."
            )
        grown.x = grown.x[:, [grown.feature_names.index(name) for name in before.feature_names]]
        grown.feature_names = before.feature_names
        if "encoding" in before and "encoding" in grown and before.encoding.columns != grown.encoding.columns:
            raise ValueError("The new table was encoded in its own way. Read it with tc.read_graph(..., like=model).")
    return grown


def _order_by_ids(grown: Data, before: Data) -> np.ndarray:
    place = {node: position for position, node in enumerate(_ids(grown))}
    if lost := [node for node in _ids(before) if node not in place]:
        raise ValueError(f"Node {lost[0]!r} is missing from the new graph ({len(lost)} are). It may only gain nodes.")
    first = np.array([place[node] for node in _ids(before)])
    return np.concatenate([first, np.setdiff1d(np.arange(grown.num_nodes), first)])


def _ids(data: Data) -> list:
    return data.node_ids.tolist() if hasattr(data.node_ids, "tolist") else data.node_ids


def _some(count: int) -> np.ndarray:
    return np.arange(0, count, 1 + count // _SAMPLE)


def _feature_rows(data: Data, nodes: np.ndarray) -> sp.csr_array:
    x = data.x if data.x.layout == torch.strided else data.x.to_sparse_coo()
    rows = x.index_select(0, torch.from_numpy(nodes).to(x.device))
    return as_scipy(rows if rows.is_sparse else rows.reshape(len(rows), -1))


def _share_of_other_nodes(grown: Data, before: Data, order: np.ndarray) -> float:
    """Return the share of old nodes at which most features have changed. Zeros, as in a bag of words, do not count."""
    if before.x is None or not before.x.numel():
        return 0.0
    if grown.x is None or grown.num_node_features != before.num_node_features:
        raise ValueError(
            f"The data has {grown.num_node_features} features, but the model was fitted on {before.num_node_features}."
        )
    some = _some(before.num_nodes)
    old, new = _feature_rows(before, some), _feature_rows(grown, order[some])
    sizes = abs(old) + abs(new)
    changed = (abs(old - new) > 1e-4 * sizes).sum(axis=1)
    return float(np.mean(2 * changed > (sizes > 0).sum(axis=1)))


def _share_of_lost_links(grown: Data, before: Data, order: np.ndarray) -> float | None:
    """Return the share of old edges, or of pairs that shared a hyperedge, that the new graph lacks; `None` of none."""
    if before.edge_index is not None:
        heads, tails = adjacency(before).nonzero()
        some = _some(len(heads))
        return float(np.mean(adjacency(grown)[order[heads[some]], order[tails[some]]] == 0)) if len(some) else None
    if not has_hyperedges(before):
        return None
    members = incidence(before).tocsc().tocoo()
    pairs = np.flatnonzero(np.diff(members.col) == 0)
    some, now = pairs[_some(len(pairs))], incidence(grown)[order]
    shared = (now[members.row[some]] * now[members.row[some + 1]]).sum(axis=1)
    return float(np.mean(shared == 0)) if len(some) else None


def _check_it_has_grown(grown: Data, before: Data, order: np.ndarray, by_ids: bool) -> None:
    """Refuse another graph, on whose nodes the old calibration labels would mean nothing.

    Ids such as 0, 1, 2 match by chance too, so even with them most of the old links must still be there. Then the
    features may change, as those that are computed from the graph do.
    """
    changed, lost = _share_of_other_nodes(grown, before, order), _share_of_lost_links(grown, before, order)
    shares = {"of the old nodes have other features": changed} if lost is None or not by_ids else {}
    for fault, share in (shares | {"of the old links are gone": lost or 0}).items():
        if share > (0.5 if by_ids else 0):
            advice = "" if by_ids else "If the nodes are the same, give both graphs node_ids to match them by. "
            raise ValueError(
                f"The new graph is not the old one grown: {100 * share:.3g}% {fault}. {advice}"
                "For another graph, fit and calibrate a model on that graph."
            )


def matched(grown: Data, before: Data) -> np.ndarray:
    """Return the numbers that the earlier nodes have in the grown graph, followed by those of the new nodes.

    Nodes are matched by `node_ids` if both graphs have them, and otherwise by position.
    """
    by_ids = "node_ids" in grown and "node_ids" in before
    if not by_ids and grown.num_nodes < before.num_nodes:
        raise ValueError(
            f"The new graph has {grown.num_nodes} nodes and the old one {before.num_nodes}. It may only gain nodes, "
            "at its end."
        )
    order = _order_by_ids(grown, before) if by_ids else np.arange(grown.num_nodes)
    _check_it_has_grown(grown, before, order, by_ids)
    return order


def _match_weights(grown: Data, before: Data) -> None:
    """Leave the grown graph with weights and scales only if the earlier one had them, since a model relies on that."""
    for key in SCALE_KEYS:
        if key not in before:
            del grown[key]
        elif key not in grown and has_hyperedges(grown):
            raise ValueError(f"The new graph lacks {key}, which the old one has. Lift it as the old one was lifted.")


def aligned(grown: Data, before: Data) -> tuple[Data, np.ndarray]:
    """Return the grown graph in the earlier one's form, with its nodes first, and where each of its nodes went."""
    grown = _with_earlier_names(grown, before)
    if before.edge_index is None and grown.edge_index is not None:  # a model has learnt to do without edges
        del grown.edge_index, grown.edge_weight
    if "incidence_1" not in before:
        del grown.incidence_1
    if has_hyperedges(before):
        _match_weights(grown, before)
    order = matched(grown, before)
    if (np.diff(order) != 1).any():
        grown.update(of_nodes(grown, torch.from_numpy(order)))
    return grown, np.argsort(order)


def arrived_apart(test: np.ndarray, calibration: np.ndarray, old_nodes: int) -> bool:
    """Tell whether only one of the two has old nodes, or only one has new nodes. The old ones are numbered first."""
    kinds = [set(np.unique(nodes < old_nodes)) for nodes in (test, calibration)]
    return len(test) > 0 and kinds[0] != kinds[1]
