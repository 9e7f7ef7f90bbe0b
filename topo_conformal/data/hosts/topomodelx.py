"""The names that TopoModelX's models read, and TopoBench's complexes have: `x_0`, `incidence_1` and so on."""

from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np
import scipy.sparse as sp
from torch import Tensor
from torch_geometric.data import Data

from ..attributes import Fields
from ..cache import remembered
from ..matrices import membership_tensor, memberships, undirected_edges


def _of_rank(fields: Fields, name: str, collection: str, rank: int) -> Tensor | None:
    """Return `incidence_1`, say, or else `incidences["rank_1"]`, as SCCN has it."""
    by_rank = fields.get(collection)
    return fields.get(f"{name}_{rank}", by_rank.get(f"rank_{rank}") if isinstance(by_rank, Mapping) else None)


def _structure(first: sp.csr_array, higher: list[Tensor], n: int) -> Fields:
    """Return the cells of all ranks as hyperedges, and those of rank 1 as edges too if each joins two nodes."""
    if first.shape[0] != n:
        raise ValueError(f"incidence_1 has {first.shape[0]} rows for {n} nodes. It must be [nodes, hyperedges].")
    by_rank = [first]
    for boundary in takewhile(lambda matrix: matrix.shape[0] == by_rank[-1].shape[1], higher):
        by_rank.append(by_rank[-1] @ memberships(boundary))
    structure: Fields = {"incidence_hyperedges": membership_tensor(sp.hstack(by_rank))}
    if (first.sum(axis=0) == 2).all():
        ends = first.tocsc().indices.reshape(-1, 2).T
        structure["edge_index"] = undirected_edges(ends, np.ones(ends.shape[1]))["edge_index"]
    return structure


def cells(data: Data, fields: Fields) -> Fields:
    """Take the features from `x_0` and the hyperedges from the incidences, where our names for them are missing."""
    changes: Fields = {}
    x = _of_rank(fields, "x", "features", 0)
    if "x" not in fields and x is not None:
        changes["x"] = x
    if "incidence_hyperedges" in fields or "hyperedge_index" in fields:
        return changes
    given = (_of_rank(fields, "incidence", "incidences", 1), fields.get("incidence"), fields.get("incidence_1_t"))
    first = next((matrix for matrix in given if matrix is not None), None)
    if first is None or np.ndim(first) != 2:
        return changes
    higher: list[Tensor] = []
    for rank in count(2):
        boundary = _of_rank(fields, "incidence", "incidences", rank)
        if boundary is None:
            break
        higher.append(boundary)
    n = fields["num_nodes"] if "num_nodes" in fields else len((fields | changes)["x"])

    def read() -> Fields:
        matrix = memberships(first)
        return _structure(sp.csr_array(matrix.T) if first is given[2] else matrix, higher, n)

    structure = remembered([first, *higher], ("cells", n), read)
    return changes | {key: value for key, value in structure.items() if key not in fields}
