"""The k-hop and kNN liftings against their definitions, and the names and descriptions of liftings."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph

import topo_conformal as tc
from tests.support import graph_data
from topo_conformal.lifting import KHopLifting, KNNLifting, build, describe


def members(lifted):
    return [set(np.flatnonzero(column)) for column in tc.data.incidence(lifted).T.toarray()]


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_k_hop_hyperedge_is_the_ball_around_its_node(k):
    data = graph_data(nx.gnm_random_graph(60, 55, seed=1), weighted=True)
    assert (tc.data.degrees(data) == 0).any()
    balls = [set(k_hop_subgraph(node, k, data.edge_index, num_nodes=60)[0].tolist()) for node in range(60)]
    assert members(KHopLifting(k)(data)) == balls
    one_way = Data(edge_index=data.edge_index[:, :55], num_nodes=60)
    assert members(KHopLifting(k)(one_way)) == balls


@pytest.mark.parametrize("form", ["dense", "sparse", "outlier"])
def test_a_knn_hyperedge_holds_the_nearest_nodes(form):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(900, 3))
    if form == "sparse":
        x = rng.normal(size=(200, 80)) * (rng.random((200, 80)) < 0.2)
    if form == "outlier":  # with the usual γ, its kernel would be zero to every other node
        x[0] = 300
    distances = cdist(x, x)
    found = [
        np.sort(distances[node, list(near)])
        for node, near in enumerate(members(KNNLifting(5)(Data(x=torch.tensor(x)))))
    ]
    np.testing.assert_allclose(found, np.sort(distances)[:, :5], atol=1e-2 if form == "outlier" else 1e-4)


def test_each_of_many_equal_nodes_is_in_its_own_hyperedge():
    hyperedges = members(KNNLifting(3)(Data(x=torch.ones(20, 2))))
    assert [len(near) for near in hyperedges] == [3] * 20
    assert all(node in near for node, near in enumerate(hyperedges))


def test_names_build_their_classes():
    assert [repr(build(name)) for name in tc.lifting.LIFTINGS] == [
        "HypergraphKernelLifting(k=8)",
        "MultiscaleKernelLifting()",
        "KHopLifting()",
        "KNNLifting()",
    ]
    assert repr(build("kernel", 3, fraction=0.1)) == "HypergraphKernelLifting(fraction=0.1, random_state=3)"
    with pytest.raises(ValueError, match="Did you mean 'khop'"):
        build("k-hop")


def test_the_description_holds_the_default_scales():
    lifting = tc.MultiscaleKernelLifting()
    before = describe(lifting)
    lifting.kernels["heat"].set_params(k=5)
    assert describe(lifting) != before
    assert "k=5" in describe(lifting)


def test_a_description_holds_no_address():
    class Plain:
        def __call__(self, data):
            return data

    assert describe(Plain()) == "Plain"
    assert describe(lambda data: data) == "lambda"
    assert describe(partial(nx.power, k=object())) == "power(k=<object object>)"
