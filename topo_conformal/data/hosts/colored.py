"""How TopoNetX's `ColoredHyperGraph` holds weights, centres and scales.

Scale s is rank s + 1, and `hypergraph.complex["scale_names"]` names the scales. A cell's attribute
`membership_weights` maps each member to its weight, and `centres` lists its centres.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
import torch

from ..attributes import EDGE_SCALE, Fields
from ..matrices import membership_tensor, sparse_tensor, undirected_edges

if TYPE_CHECKING:
    import toponetx as tnx


def _matrix(columns: Sequence[Mapping[Hashable, float]], place: Mapping[Hashable, int]) -> sp.csc_array:
    """Return [nodes, cells] from the value that each cell gives to some nodes."""
    nodes = np.array([place[node] for column in columns for node in column], dtype=np.int64)
    values = np.array([value for column in columns for value in column.values()], dtype=np.float64)
    return sp.csc_array((values, nodes, np.cumsum([0, *map(len, columns)])), shape=(len(place), len(columns)))


def _edges(weights: sp.csc_array) -> Fields:
    """Return the cells of two members as edges. A subgraph has cells of one, where an edge has lost an end."""
    pairs = weights[:, np.flatnonzero(np.diff(weights.indptr) == 2)]
    return undirected_edges(pairs.indices.reshape(-1, 2).T, pairs.data[::2])


def weights_and_scales(
    hypergraph: "tnx.ColoredHyperGraph", ranks: Sequence[int], place: Mapping[Hashable, int]
) -> Fields:
    """Read the cells of `ranks`, in the order of the skeletons. A member without a weight has the weight 1."""
    weights = []
    centres = []
    scales = []
    weighted = False
    for rank in ranks:
        for cell, key in hypergraph.skeleton(rank):
            # hypergraph.cells[cell, key] would give the cell of the lowest rank that has these members.
            known = hypergraph.cells.hyperedge_dict[rank][cell][key]
            weighted |= "membership_weights" in known
            weights.append({node: known.get("membership_weights", {}).get(node, 1.0) for node in cell})
            centres.append({node: 1.0 for node in known.get("centres", ()) if node in cell})
            scales.append(rank - 1)
    names = list(hypergraph.complex.get("scale_names", ()))
    if not names and not weighted:
        return {}
    matrix = _matrix(weights, place)
    fields: Fields = {"membership_weights": sparse_tensor(matrix, torch.float64)}
    if not names:
        return fields
    names += [f"rank {rank}" for rank in range(len(names) + 1, max(ranks, default=0) + 1)]
    fields["scale_names"] = names
    fields["hyperedge_scale"] = torch.tensor(scales, dtype=torch.int64)
    fields["hyperedge_centres"] = membership_tensor(_matrix(centres, place))
    if EDGE_SCALE in names and names.index(EDGE_SCALE) + 1 in ranks:
        fields |= _edges(matrix[:, np.flatnonzero(np.array(scales) == names.index(EDGE_SCALE))])
    return fields
