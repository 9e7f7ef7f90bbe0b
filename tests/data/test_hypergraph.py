import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.data import Batch, Data
from torch_geometric.loader import RandomNodeLoader

import topo_conformal as tc
from tests.support import graph_data


def numbered(form):
    """Return a hypergraph with two components and two isolated nodes, whose nodes know their numbers."""
    graph = nx.disjoint_union_all([nx.karate_club_graph(), nx.path_graph(4), nx.empty_graph(2)])
    data = tc.HypergraphKernelLifting(feat_kernel="rbf", C="sum", k=4)(graph_data(graph, weighted=True))
    data.number, data.knowledge_area = torch.arange(40), [f"area {node}" for node in range(40)]
    if form == "pairs":
        data.hyperedge_index = data.incidence_hyperedges.indices()
        del data.incidence_hyperedges
    if form == "native":
        del data.edge_index, data.edge_weight
    return data


def assert_is_part_of(part, whole):
    nodes, members = part.number.numpy(), tc.data.incidence(part).toarray()
    expected = tc.data.incidence(whole).toarray()[nodes]
    np.testing.assert_array_equal(members, expected[:, : members.shape[1]])
    assert members.sum() == expected.sum()
    assert torch.equal(part.x, whole.x[nodes])
    assert torch.equal(part.x_0, part.x)
    assert torch.equal(part.x_hyperedges, whole.x_hyperedges)
    assert part.knowledge_area == [f"area {node}" for node in nodes]
    if whole.edge_index is not None:
        assert (tc.data.adjacency(part) != tc.data.adjacency(whole)[nodes][:, nodes]).nnz == 0


@pytest.mark.parametrize("form", ["lifted", "pairs", "native"])
def test_a_subgraph_has_the_incidence_of_its_nodes(form):
    data, order = numbered(form), torch.tensor(np.random.default_rng(0).permutation(40))
    for subset in (order, order[:15], order < 20):
        assert_is_part_of(data.subgraph(subset), data)
    for part in RandomNodeLoader(data, 3, shuffle=True):
        assert_is_part_of(part, data)


@pytest.mark.parametrize("form", ["lifted", "pairs"])
@pytest.mark.parametrize(
    ("transform", "left"), [(transforms.LargestConnectedComponents(), 34), (transforms.RemoveIsolatedNodes(), 38)]
)
def test_transforms_that_drop_nodes_drop_their_memberships(form, transform, left):
    data = numbered(form)
    part = transform(data)
    assert (part.num_nodes, data.num_nodes) == (left, 40)
    assert_is_part_of(part, data)


def test_transforms_that_write_to_the_nodes_still_do():
    split = transforms.RandomNodeSplit(num_val=5, num_test=5, key=None)(numbered("lifted"))
    assert split.train_mask.sum() == 30


def test_attributes_of_hyperedges_stay_when_there_are_as_many_as_nodes():
    data = tc.data.from_incidence(np.triu(np.ones((3, 3))), x=torch.eye(3), x_hyperedges=torch.eye(3))
    data.laplacian_0, data.train_mask = torch.arange(9.0).view(3, 3).to_sparse(), torch.tensor([2])
    turned = data.subgraph(torch.tensor([2, 0, 1]))
    assert torch.equal(turned.x_hyperedges, torch.eye(3))
    assert turned.laplacian_0.to_dense().tolist() == [[8, 6, 7], [2, 0, 1], [5, 3, 4]]
    assert turned.train_mask.tolist() == [True, False, False]


@pytest.mark.parametrize("native", [False, True])
def test_a_batch_comes_apart_into_its_hypergraphs(native):
    graphs = [tc.HypergraphKernelLifting(k=3)(graph_data(nx.cycle_graph(n))) for n in (5, 8, 6)]
    if native:
        graphs = [tc.data.from_incidence(graph.incidence_hyperedges, x=graph.x) for graph in graphs]
    batch = Batch.from_data_list(graphs)
    for back, graph in zip([*batch.to_data_list(), batch[-1]], [*graphs, graphs[-1]], strict=True):
        assert type(back) is tc.HypergraphData
        assert (back.num_nodes, back.num_hyperedges) == (graph.num_nodes, graph.num_hyperedges)
        assert torch.equal(back.incidence_hyperedges.to_dense(), graph.incidence_hyperedges.to_dense())
        assert torch.equal(back.x, graph.x)
        assert native or torch.equal(back.edge_index, graph.edge_index)


def test_matrices_that_cannot_follow_their_nodes_are_refused():
    data = tc.data.as_data(Data(x=torch.eye(3), incidences={"rank_1": torch.ones(3, 1)}))
    with pytest.raises(ValueError, match=r"data\.incidences is a dict"):
        data.subgraph(torch.tensor([2, 0, 1]))


def test_further_edges_and_square_matrices_follow_their_nodes():
    data = tc.data.from_incidence(np.ones((3, 1)), distance=torch.arange(9).view(3, 3))
    data.edge_index_2 = torch.tensor([[0, 1], [1, 2]])
    part = data.subgraph(torch.tensor([2, 1]))
    assert (part.distance.tolist(), part.edge_index_2.tolist()) == ([[8, 7], [5, 4]], [[1], [0]])


def test_a_transform_that_needs_edges_does_not_empty_a_native_hypergraph():
    with pytest.raises(ValueError, match=r"has none.*data\.subgraph"):
        transforms.RemoveIsolatedNodes()(numbered("native"))
