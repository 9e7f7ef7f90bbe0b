"""TopoNetX's complexes and hypergraphs."""

from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import scipy.sparse as sp

from ..attributes import Fields
from ..hypergraph import HypergraphData, from_incidence
from ..matrices import membership_tensor, undirected_edges
from .colored import weights_and_scales
from .networkx import node_attributes

if TYPE_CHECKING:
    import toponetx as tnx

Cell: TypeAlias = Collection[Hashable]


def _cells_by_rank(complex_: "tnx.Complex") -> dict[int, list[Cell]]:
    """Return the cells in the order of the complex's own matrices, which differs from class to class."""
    import toponetx as tnx

    if isinstance(complex_, tnx.CellComplex):
        nodes = [(node,) for node in sorted(complex_.nodes)]
        return {0: nodes, 1: sorted(tuple(sorted(edge)) for edge in complex_.edges), 2: list(complex_.cells)}
    if isinstance(complex_, tnx.CombinatorialComplex):
        return {rank: complex_.skeleton(rank) for rank in complex_.ranks}
    if isinstance(complex_, tnx.ColoredHyperGraph):  # it lists (cell, key), to allow repeats
        return {rank: [cell for cell, _ in complex_.skeleton(rank)] for rank in complex_.ranks}
    if isinstance(complex_, tnx.SimplicialComplex | tnx.PathComplex):
        return {rank: complex_.skeleton(rank) for rank in range(complex_.dim + 1)}
    raise TypeError(f"Expected a TopoNetX complex or hypergraph, got {type(complex_).__name__}.")


def _nodes(complex_: "tnx.Complex", cells: list[Cell]) -> dict[Hashable, Fields]:
    """Return each node's attributes."""
    import toponetx as tnx

    nodes = [next(iter(cell)) for cell in cells]
    if isinstance(complex_, tnx.CellComplex):
        return {node: complex_.nodes[node] for node in nodes}
    if isinstance(complex_, tnx.PathComplex):  # it has attributes on its paths, and on a NetworkX graph inside
        return {node: {**complex_.nodes[node], **complex_[(node,)]} for node in nodes}
    view = complex_.nodes  # a SimplicialComplex builds it anew each time
    return {node: view[frozenset([node])] for node in nodes}


def _edge_weights(complex_: "tnx.Complex", edges: list[Cell]) -> np.ndarray | None:
    """Return the weights of the cells of rank 1, or `None` if those are no edges, as in a hypergraph."""
    import toponetx as tnx

    if isinstance(complex_, tnx.CellComplex):
        attributes = [complex_.edges[edge] for edge in edges]
    elif isinstance(complex_, tnx.SimplicialComplex | tnx.PathComplex):
        attributes = [complex_[edge] for edge in edges]
    elif isinstance(complex_, tnx.CombinatorialComplex) and edges and all(len(edge) == 2 for edge in edges):
        attributes = [complex_.cells[edge] for edge in edges]
    else:
        return None
    return np.array([known.get("weight", 1.0) for known in attributes], dtype=np.float64)


def from_toponetx(complex_: "tnx.Complex", rank: int | None = None) -> HypergraphData:
    """Convert any TopoNetX complex: its cells of `rank`, or of all ranks above 0, become hyperedges.

    The nodes are in the order of the rows of the complex's own matrices, and `node_ids` names them. A complex keeps
    its edges too, in `edge_index`. A `ColoredHyperGraph` has none, unless it has the scale `"edges"`. The weights,
    centres and scales that `to_toponetx` wrote are read back.
    """
    import toponetx as tnx

    by_rank = _cells_by_rank(complex_)
    nodes = _nodes(complex_, by_rank.pop(0, []))
    place = {node: position for position, node in enumerate(nodes)}
    fields = node_attributes(nodes)
    edges = by_rank.get(1, [])
    if (weights := _edge_weights(complex_, edges)) is not None:
        ends = np.array([[place[node] for node in edge] for edge in edges], dtype=np.int64).reshape(-1, 2)
        fields |= undirected_edges(ends.T, weights)
    ranks = [r for r in by_rank if rank in (None, r)]
    cells = [cell for r in ranks for cell in by_rank[r]]
    if isinstance(complex_, tnx.ColoredHyperGraph) and not isinstance(complex_, tnx.CombinatorialComplex):
        fields |= weights_and_scales(complex_, ranks, place)
    members = np.array([place[node] for cell in cells for node in cell], dtype=np.int64)
    starts = np.cumsum([0, *map(len, cells)])
    matrix = sp.csc_array((np.ones(len(members)), members, starts), shape=(len(nodes), len(cells)))
    if rank is None and 0 < len(edges) < len(cells):  # for a module that takes the cells of rank 1 by name
        fields["incidence_1"] = membership_tensor(matrix[:, : len(edges)])
    return from_incidence(matrix, **fields)


def colored_hypergraph(
    matrix: sp.csr_array, ids: Sequence[Hashable], attributes: Sequence[Fields], cells: Sequence[Fields] | None = None
) -> "tnx.ColoredHyperGraph":
    """Build a TopoNetX hypergraph from an incidence matrix and each node's label and attributes.

    `cells` has the attributes of each hyperedge. Its `rank` is among them, unless that is 1.
    """
    import toponetx as tnx

    hypergraph = tnx.ColoredHyperGraph()
    for node in ids:  # first, because rows follow the order of insertion
        hypergraph.add_cell([node], rank=0)
    by_column = matrix.tocsc()
    for column, (start, stop) in enumerate(pairwise(by_column.indptr)):
        if start < stop:
            members = [ids[member] for member in by_column.indices[start:stop]]
            hypergraph.add_cell(members, **(cells[column] if cells else {}))
    for node, known in zip(ids, attributes, strict=True):  # last, because add_cell wipes them
        hypergraph.nodes[frozenset([node])].update(known)
    return hypergraph
