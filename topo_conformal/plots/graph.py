"""Pictures of graphs: values on the nodes, a kernel, and hyperedges."""

from typing import Protocol

import networkx as nx
import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Polygon
from scipy.spatial import ConvexHull
from torch_geometric.data import Data

from ..checks import AnyArray, as_array
from ..data import as_data, incidence, links
from ..data.cache import per_structure
from ..data.hosts import Graph
from .axes import axes, literal, plain_ticks

MOST_NODES = 450


class KernelLifting(Protocol):
    """A lifting that can show its kernel, as `HypergraphKernelLifting` does."""

    def similarity(self, data: Graph, node: int) -> AnyArray: ...


@per_structure
def _layout(data: Data, centre: int | None) -> tuple[np.ndarray, np.ndarray, sp.csr_array]:
    """Return the nodes to draw, their positions and their edges. Of a large graph, those nearest to `centre`."""
    weights = links(data)
    nodes = np.arange(data.num_nodes)
    if len(nodes) > MOST_NODES:
        start = np.diff(weights.indptr).argmax() if centre is None else centre
        nodes = sp.csgraph.breadth_first_order(weights, start, return_predecessors=False)[:MOST_NODES]
    edges = weights[nodes][:, nodes]
    graph = nx.from_scipy_sparse_array((edges > 0).astype(float))
    graph.add_weighted_edges_from((-1, node, 0.1) for node in range(len(nodes)))  # a weak pull keeps loose parts near
    return nodes, np.array(list(nx.spring_layout(graph, iterations=100, seed=0).values()))[:-1], edges


def _skeleton(data: Data, ax: Axes, centre: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    if getattr(data, "pos", None) is not None and data.pos.dim() == 2 and data.pos.shape[1] == 2:
        nodes = np.arange(data.num_nodes)
        positions = as_array(data.pos)
        edges = links(data)
    else:
        nodes, positions, edges = _layout(data, centre)
    ends = positions[np.column_stack(sp.triu(edges).nonzero())]
    ax.add_collection(LineCollection(list(ends), colors="0.7", linewidths=0.8 if len(nodes) < 100 else 0.3, zorder=1))
    ax.set_axis_off()
    ax.set_aspect("equal")
    if len(nodes) < data.num_nodes:
        ax.text(
            0.5,
            -0.02,
            f"{len(nodes)} of {data.num_nodes:,} nodes",
            transform=ax.transAxes,
            ha="center",
            va="top",
            color="0.4",
        )
    return nodes, positions


def _colour(ax: Axes, positions: np.ndarray, values: np.ndarray, label: str) -> None:
    dots = ax.scatter(
        positions[:, 0], positions[:, 1], c=values, s=np.clip(4000 / len(values), 8, 80), cmap="viridis_r", zorder=2
    )
    ax.figure.colorbar(dots, ax=ax, label=literal(label), shrink=0.7, format=plain_ticks())


def node_plot(data: Graph, values: AnyArray, label: str = "", ax: Axes | None = None) -> Axes:
    """Draw the graph with its nodes coloured by `values`, such as set sizes. `data.pos` is used if present."""
    ax = axes(ax, 5.5, 4.5)
    nodes, positions = _skeleton(as_data(data), ax)
    _colour(ax, positions, as_array(values)[nodes], label)
    return ax


def kernel_plot(data: Graph, lifting: KernelLifting, node: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the graph coloured by each node's similarity to `node`, which is ringed, under a lifting's kernel."""
    data = as_data(data)
    ax = axes(ax, 5.5, 4.5)
    nodes, positions = _skeleton(data, ax, node)
    _colour(ax, positions, as_array(lifting.similarity(data, node))[nodes], f"similarity to node {node}")
    ax.plot(*positions[nodes == node].T, "o", markersize=15, fillstyle="none", color="crimson", zorder=3)
    return ax


def hyperedge_plot(hypergraph: Graph, most: int = 8, ax: Axes | None = None) -> Axes:
    """Draw up to `most` hyperedges as shaded shapes, choosing those that overlap least. Members take their colour."""
    data = as_data(hypergraph)
    ax = axes(ax, 5.0, 4.5)
    nodes, positions = _skeleton(data, ax)
    size = np.clip(40 / len(nodes) ** 0.5, 2, 5.5)
    ax.plot(*positions.T, "o", markersize=size, color="0.6", zorder=2)
    members = incidence(data)[nodes].T.tocsr()
    uncovered = np.ones(len(nodes))
    central = 1 - 1e-3 * np.linalg.norm(positions - positions.mean(axis=0), axis=1) / (np.ptp(positions) or 1)
    angles = np.linspace(0, 2 * np.pi, 24)
    ring = 0.025 * (np.ptp(positions) or 1) * np.column_stack([np.cos(angles), np.sin(angles)])
    for number in range(most):
        gains = members @ (uncovered * central)
        if not gains.any():
            break
        inside = members[[gains.argmax()]].indices
        cloud = (positions[inside, None] + ring).reshape(-1, 2)
        uncovered[inside] = 0
        ax.add_patch(Polygon(cloud[ConvexHull(cloud).vertices], color=f"C{number}", alpha=0.2, zorder=0))
        ax.plot(*positions[inside].T, "o", markersize=size, color=f"C{number}", zorder=3)
    return ax
