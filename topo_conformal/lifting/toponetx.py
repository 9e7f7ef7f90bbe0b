"""The liftings as functions from NetworkX to TopoNetX, in the style of TopoNetX's own `graph_to_*`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch_geometric.data import Data

from ..data.export import with_nodes
from ..data.hosts.networkx import edge_tensors
from .base import Lifting
from .multiscale import MultiscaleKernelLifting
from .transform import HypergraphKernelLifting

if TYPE_CHECKING:
    import networkx as nx
    import toponetx as tnx


def _lifted(graph: "nx.Graph", lifting: Lifting, features: str | None, weight: str | None) -> "tnx.ColoredHyperGraph":
    data = Data(num_nodes=len(graph), **edge_tensors(graph, weight))
    if features is not None:
        lacking = [node for node, attributes in graph.nodes.items() if features not in attributes]
        if lacking:
            raise ValueError(f"Node {lacking[0]!r} has no attribute {features!r}. Name the right one with features=.")
        data.x = torch.from_numpy(np.array([np.ravel(x) for _, x in graph.nodes(data=features)], dtype=float))
    return with_nodes(lifting(data), list(graph), list(graph.nodes.values()))


def graph_to_kernel_hypergraph(
    graph: "nx.Graph", *, features: str = "x", weight: str | None = "weight", **options: Any
) -> "tnx.ColoredHyperGraph":
    """Lift a NetworkX graph to a TopoNetX hypergraph that keeps its node labels and their attributes.

    Args:
        graph: The graph. Its nodes may have any hashable labels.
        features: The node attribute that a feature kernel reads.
        weight: The edge attribute that holds weights, or `None` to ignore them.
        **options: The arguments of `HypergraphKernelLifting`.
    """
    options.setdefault("feature_lifting", None)
    lifting = HypergraphKernelLifting(**options)
    return _lifted(graph, lifting, None if lifting.feat_kernel == "identity" else features, weight)


def graph_to_multiscale_hypergraph(
    graph: "nx.Graph", *, features: str = "x", weight: str | None = "weight", **options: Any
) -> "tnx.ColoredHyperGraph":
    """Lift a NetworkX graph to a TopoNetX hypergraph with a rank for each scale, starting with the edges at rank 1.

    The nodes keep their labels and attributes. `hypergraph.complex["scale_names"]` names the ranks. Each cell has the
    attributes `membership_weights`, which maps its members to their weights, and `centres`.

    Args:
        graph: The graph. Its nodes may have any hashable labels.
        features: The node attribute that feature kernels read. If no node has `"x"`, the default scales do without.
        weight: The edge attribute that holds weights, or `None` to ignore them.
        **options: The arguments of `MultiscaleKernelLifting`.
    """
    options.setdefault("feature_lifting", None)
    lifting = MultiscaleKernelLifting(**options)
    if lifting.scales is None:
        reads_features = features != "x" or any("x" in attributes for attributes in graph.nodes.values())
    else:
        reads_features = any(kernel.feat_kernel != "identity" for kernel in lifting.kernels.values())
    return _lifted(graph, lifting, features if reads_features else None, weight)
