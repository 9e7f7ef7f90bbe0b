"""The one door: whatever object a host library makes, `as_data` gives it our form.

In that form `edge_index` holds edges between nodes and nothing else, `x` holds the features, and hyperedges are in
`incidence_hyperedges` or `hyperedge_index`. The host's other attributes stay, for its own modules to read.
"""

from typing import TYPE_CHECKING, TypeAlias

from torch_geometric.data import Data, Dataset, HeteroData

from ..hypergraph import HypergraphData
from ..masks import masks_for_indices
from . import pyg, topobench, topomodelx
from .networkx import from_networkx
from .toponetx import from_toponetx

if TYPE_CHECKING:
    import networkx as nx
    import toponetx as tnx

Graph: TypeAlias = "Data | Dataset | nx.Graph | tnx.Complex | topobench.Item"

# A reader returns the attributes that must change, with None for one that must go.
_READERS = (
    pyg.node_count,
    pyg.hypergraph_pairs,
    topobench.native_hypergraph,
    topobench.stacked_memberships,
    pyg.sparse_edges,
    topomodelx.cells,
    masks_for_indices,
)


def _in_our_form(data: Data) -> Data:
    fields = data.to_dict()
    changed = False
    for read in _READERS:
        if changes := read(data, fields):
            fields = {key: value for key, value in (fields | changes).items() if value is not None}
            changed = True
    has_hyperedges = "incidence_hyperedges" in fields or "hyperedge_index" in fields
    if not changed and not (has_hyperedges and type(data) is Data):
        return data
    return (HypergraphData if has_hyperedges else Data)().update(fields)


def as_data(graph: Graph) -> Data:
    """Return a graph, hypergraph or complex from PyG, NetworkX, TopoNetX or TopoBench as a `Data` in our form.

    The input is never changed. It is returned itself if it has that form already.
    """
    if isinstance(graph, Data):
        return _in_our_form(graph)
    if isinstance(graph, Dataset):
        if len(graph) != 1:
            raise ValueError(f"The data set has {len(graph)} graphs. Pass one of them, as in dataset[0].")
        return as_data(graph[0])
    if topobench.is_item(graph):
        return as_data(topobench.from_item(graph))
    if isinstance(graph, HeteroData):
        raise TypeError("A HeteroData has several kinds of node. Pass one graph, such as data.to_homogeneous().")
    packages = {kind.__module__.partition(".")[0] for kind in type(graph).__mro__}
    if "networkx" in packages:
        return as_data(from_networkx(graph))
    if "toponetx" in packages:
        return as_data(from_toponetx(graph))
    raise TypeError(
        f"Expected a PyG Data, a NetworkX graph or a TopoNetX complex, got {type(graph).__name__}. "
        "For an incidence matrix, use tc.data.from_incidence(matrix, x=..., y=...); for a file, tc.read_graph."
    )
