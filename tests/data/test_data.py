import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import toponetx as tnx
import torch
from torch_geometric.data import Data

import topo_conformal as tc
from topo_conformal.randomness import uniform

MATRIX = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 0]])


def test_split_draws_disjoint_labelled_nodes():
    data = Data(y=torch.arange(120) % 6 - 1, num_nodes=120)
    parts = tc.split_nodes(data)
    assert [len(part) for part in parts] == [40, 10, 25, 25]
    assert torch.equal(torch.cat(parts).sort().values, (data.y >= 0).nonzero().ravel())
    assert not torch.equal(parts[0], tc.split_nodes(data, random_state=1)[0])
    first, second = tc.split_nodes(data, (5, 10), among=torch.arange(120) >= 60)
    assert (len(first), len(second)) == (5, 10)
    assert min(first.min(), second.min()) >= 60
    with pytest.raises(ValueError, match="at most 1"):
        tc.split_nodes(data, (0.8, 0.3))


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ([0, 9], IndexError, "Node 9"),
        ([-1], IndexError, "Node -1"),
        ([True], ValueError, "mask"),
        ([0.5], TypeError, "integer"),
        ([1, 1], ValueError, "2 times"),
    ],
)
def test_bad_selections(nodes, error, message):
    with pytest.raises(error, match=message):
        tc.data.node_indices(nodes, 5, distinct=True)


def test_every_form_of_a_hypergraph_gives_one_incidence():
    pairs = torch.tensor(MATRIX).nonzero().T
    forms = [
        *(tc.data.from_incidence(m) for m in (MATRIX, sp.coo_matrix(-MATRIX), torch.tensor(MATRIX).to_sparse())),
        Data(hyperedge_index=pairs.repeat(1, 2), num_nodes=5),
        tc.data.as_data(tc.data.to_toponetx(tc.data.from_incidence(MATRIX))),
    ]
    for data in forms:
        assert sorted(tc.data.incidence(data).T.toarray().tolist()) == sorted(MATRIX.T.tolist())


def test_toponetx_round_trip_keeps_features_and_labels():
    data = tc.data.from_incidence(MATRIX, x=torch.rand(5, 2), y=torch.tensor([0, 1, -1, 1, 0]), node_ids=list("abcde"))
    back = tc.data.from_toponetx(tc.data.to_toponetx(data))
    assert torch.equal(back.x, data.x)
    assert torch.equal(back.y, data.y)
    assert back.node_ids == data.node_ids


def test_other_complexes_give_their_cells():
    combinatorial = tnx.CombinatorialComplex()
    combinatorial.add_cell([0, 1, 2], rank=2)
    for complex_ in (tnx.SimplicialComplex([[0, 1, 2]]), tnx.CellComplex([[0, 1, 2]]), combinatorial):
        assert tc.data.incidence(tc.data.from_toponetx(complex_, rank=2)).toarray().tolist() == [[1]] * 3


def test_networkx_labels_may_be_names_with_gaps():
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": "dog", "c": "cat"}, "y")
    data = tc.data.as_data(graph)
    assert (data.y.tolist(), data.class_names) == ([1, -1, 0], ["cat", "dog"])


def test_neighbours_in_a_hypergraph_share_a_hyperedge():
    data = tc.data.from_incidence(MATRIX)
    means = tc.data.neighbour_mean(data) @ np.array([1.0, 2, 4, 8, 16])
    np.testing.assert_allclose(means, [3, (2.5 + 4) / 2, (1.5 + 2) / 2, 8, 16])
    assert tc.data.degrees(data).tolist() == [1, 2, 2, 1, 0]


def test_noise_is_keyed_by_node_and_purpose():
    nodes = np.arange(20_000)
    first = uniform(0, "a", nodes)
    np.testing.assert_array_equal(first[[7, 3]], uniform(0, "a", np.array([7, 3])))
    assert np.abs(np.sort(first) - nodes / 20_000).max() < 0.015
    for other in (uniform(0, "b", nodes), uniform(1, "a", nodes), np.roll(first, 1)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.03
