"""Graphs and hypergraphs as PyG `Data`, their matrices, and selections of their nodes."""

from .export import to_toponetx
from .features import feature_matrix
from .graph import adjacency, degrees, has_hyperedges, incidence, is_lifted, is_native_hypergraph, links, neighbour_mean
from .hosts import as_data
from .hosts.networkx import from_networkx
from .hosts.toponetx import from_toponetx
from .hypergraph import HypergraphData, drop_hyperedges, from_incidence
from .nodes import is_labelled, labels_of, node_indices, split_nodes
from .scales import has_scales, scale_links, weighted_incidence

__all__ = [
    "HypergraphData",
    "adjacency",
    "as_data",
    "degrees",
    "drop_hyperedges",
    "feature_matrix",
    "from_incidence",
    "from_networkx",
    "from_toponetx",
    "has_hyperedges",
    "has_scales",
    "incidence",
    "is_labelled",
    "is_lifted",
    "is_native_hypergraph",
    "labels_of",
    "links",
    "neighbour_mean",
    "node_indices",
    "scale_links",
    "split_nodes",
    "to_toponetx",
    "weighted_incidence",
]
