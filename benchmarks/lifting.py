"""Kernel lifting beside the dense recipe: matrix exponential or power, quantile, unique."""

import copy
import time

import networkx as nx
import numpy as np
import scipy.linalg
import torch
from torch_geometric.data import Data
from torch_geometric.utils import get_laplacian

import topo_conformal as tc
from topo_conformal.kernels import FeatureKernel, GraphKernel, Heat, Laplacian

from .common import graph, header, hub_graph, in_new_process, row, seconds

KERNELS = {"heat": {"t": 2}, "matern": {"nu": 2, "kappa": 2}}  # the dense recipe fails for a fractional nu
PRODUCT = {"feat_kernel": "rbf", "k": 8}


def unseen(data):
    """The graph with a copy of its edges, so that ours, like the peer, has remembered nothing about it."""
    fresh = copy.copy(data)
    fresh.edge_index = data.edge_index.clone()
    return fresh


def dense_kernel(data, name):
    index, weight = get_laplacian(data.edge_index, normalization="sym", num_nodes=data.num_nodes)
    laplacian = torch.sparse_coo_tensor(index, weight, check_invariants=False).to_dense()
    if name == "heat":
        return torch.linalg.matrix_exp(-2 * laplacian)
    return torch.tensor(scipy.linalg.fractional_matrix_power(torch.eye(len(laplacian)) + laplacian, -2))


def dense_selection(kernel, fraction):
    members = (kernel >= torch.quantile(kernel, 1 - fraction)).float()
    return torch.unique(members[members.sum(dim=1) > 1], dim=0).T.to_sparse_coo()


def speed():
    fractions = (0.005, 0.02, 0.1, 0.5)
    header("Lifting: ms for ours (times faster)", "graph", "kernel", "dense recipe at 0.02, ms", *fractions)
    for name in ("chicago", "cora", "cora_ml", "county_income"):
        data = graph(name)
        for kernel, options in KERNELS.items():
            matrix, first = dense_kernel(data, kernel), seconds(lambda: dense_kernel(data, kernel))
            theirs, cells = {}, []
            for fraction in fractions:
                lifting = tc.HypergraphKernelLifting(kernel, fraction=fraction, **options)
                lifting.lift_topology(data)
                ours = seconds(lambda: lifting.lift_topology(unseen(data)), 0.3)
                theirs[fraction] = first + seconds(lambda: dense_selection(matrix, fraction), 0.3)
                cells.append(f"{1e3 * ours:.0f} ({theirs[fraction] / ours:.0f}×)")
            row(name, kernel, 1e3 * theirs[0.02], *cells)


def small_graphs():
    graphs = []
    for seed in range(1000):
        ends = torch.tensor(list(nx.connected_watts_strogatz_graph(20 + seed % 21, 4, 0.3, seed=seed).edges)).T
        graphs.append(Data(x=torch.ones(20 + seed % 21, 8), edge_index=torch.cat([ends, ends.flip(0)], dim=1)))
    header(
        "Lifting 1,000 graphs of 20 to 40 nodes",
        "kernel",
        "fraction",
        "dense recipe, ms",
        "ours, ms",
        "ratio",
        "whole transform, ms",
    )
    for kernel, options in KERNELS.items():
        for fraction in (0.1, 0.5):
            lifting = tc.HypergraphKernelLifting(kernel, fraction=fraction, **options)
            theirs = seconds(lambda: [dense_selection(dense_kernel(data, kernel), fraction) for data in graphs])
            ours = seconds(lambda: [lifting.lift_topology(unseen(data)) for data in graphs])
            row(
                kernel,
                fraction,
                1e3 * theirs,
                1e3 * ours,
                theirs / ours,
                1e3 * seconds(lambda: [lifting(unseen(data)) for data in graphs]),
            )


def lift_once(make_graph, source, options):
    data = make_graph(source)
    start = time.perf_counter()
    lifted = tc.HypergraphKernelLifting(**options)(data)
    elapsed = time.perf_counter() - start
    return elapsed, lifted.incidence_hyperedges.indices().numpy() if "k" in options else None


def recall(data, index, k, graph_kernel="heat", feat_kernel="identity", t=1, way="auto"):
    """For 96 random nodes, the share of the exact k nearest that one hyperedge holds; a tie counts as exact."""
    heat = GraphKernel(Heat(t), Laplacian.of(data)) if graph_kernel == "heat" else None
    features = None if feat_kernel == "identity" else FeatureKernel(feat_kernel, tc.data.feature_matrix(data))
    matrix = scipy.sparse.csr_array((np.ones(index.shape[1]), index))
    found = wanted = 0
    for nodes in np.random.default_rng(1).choice(data.num_nodes, (3, 32), replace=False):
        block = (heat.columns(nodes, 1e-13) if heat else 1) * (features.columns(nodes) if features else 1)
        for column in block.T:
            cut = max(np.partition(column, -k)[-k] * (1 - 1e-6), 1e-300)
            exact = np.flatnonzero(column >= cut)
            if len(exact) > 1:
                found, wanted = found + matrix[exact].sum(axis=0).max(), wanted + min(k, len(exact))
    return found / wanted


def scale():
    header("Lifting large graphs", "graph", "rule", "seconds", "peak GiB", "exact members found")
    for name in ("pubmed_nofeat", "github_nofeat", "deezer_hu"):
        (elapsed, _), peak = in_new_process(lift_once, graph, name, {"fraction": 0.001})
        row(name, "fraction=0.001", elapsed, peak, "exact way")
    for n in (100_000, 1_000_000):
        (elapsed, index), peak = in_new_process(lift_once, hub_graph, n, {"k": 16})
        row(f"{n:,} nodes, with hubs", "k=16", elapsed, peak, f"{recall(hub_graph(n), index, 16):.1%}")


def _growth():
    header("Lifting ten times the nodes", "kernel", "3,000 nodes, s", "30,000, s", "growth", "exact members found")
    small, large = tc.datasets.synthetic(3000), tc.datasets.synthetic(30_000)
    for name, options in {
        "heat × RBF, k=8": PRODUCT,
        "RBF, k=20": {"graph_kernel": "identity", "feat_kernel": "rbf", "k": 20},
        "heat, t=6, k=32": {"t": 6, "k": 32},
        "heat, t=6, k=32, way='rough'": {"t": 6, "k": 32, "way": "rough"},
    }.items():
        lifting = tc.HypergraphKernelLifting(**options)
        index = lifting(large).incidence_hyperedges.indices().numpy()
        before, after = seconds(lambda: lifting(unseen(small))), seconds(lambda: lifting(unseen(large)))
        row(name, before, after, after / before, f"{recall(large, index, **options):.1%}")


def _million():
    header("Lifting a million nodes", "kernel", "seconds", "peak GiB", "exact members found")
    (elapsed, index), peak = in_new_process(lift_once, tc.datasets.synthetic, 1_000_000, PRODUCT)
    row("heat × RBF, k=8", elapsed, peak, f"{recall(tc.datasets.synthetic(1_000_000), index, **PRODUCT):.1%}")


def _wide_kernels():
    ways = ("auto", "dense", "series")
    header("Lifting 3,000 nodes with a very wide kernel and k=8, in seconds", "kernel", *ways)
    data = tc.datasets.synthetic(3000)
    for name, options in {"heat, t=1e4": {"t": 1e4}, "Matérn, κ=100": {"graph_kernel": "matern", "kappa": 100}}.items():
        liftings = [tc.HypergraphKernelLifting(k=8, way=way, **options) for way in ways]
        row(name, *(seconds(lambda: lifting(unseen(data))) for lifting in liftings))


def costly_kernels():
    _growth()
    _million()
    _wide_kernels()


PARTS = (speed, small_graphs, scale, costly_kernels)
