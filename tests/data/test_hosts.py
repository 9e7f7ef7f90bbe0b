import networkx as nx
import numpy as np
import pytest
import toponetx as tnx
import torch
from torch.distributions import Categorical
from torch_geometric.data import Data, HeteroData
from torch_geometric.data.hypergraph_data import HyperGraphData

import topo_conformal as tc
from tests import forms
from tests.support import QUICK, problem, regions

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta")


@pytest.mark.parametrize(
    ("task", "kind_of_graph", "backbone", "seed"),
    [
        ("classification", "graph", "gcn", 0),
        ("regression", "graph", "graphsage", 1),
        ("classification", "graph", "auto", 2),
        ("classification", "hypergraph", "unigcnii", 3),
        ("regression", "hypergraph", "unisage", 4),
        ("classification", "hypergraph", "auto", 5),
    ],
)
def test_every_form_gives_the_same_sets_node_for_node(task, kind_of_graph, backbone, seed):
    data, kind, (train, val, cal, _) = problem(task, 160, seed)
    data = data if kind_of_graph == "graph" else forms.native_hypergraph(data)
    others = forms.graph_forms(data, seed) if kind_of_graph == "graph" else forms.hypergraph_forms(data)

    def fitted(form):
        return kind(backbone=backbone, alpha=0.25, **QUICK).fit(form, train, val).calibrate(cal)

    reference = fitted(data)
    expected = regions(reference, None)
    assert "degree" in reference.groups_.condition.tolist()
    assert len(np.unique(expected, axis=0)) > 3
    for name, form in others.items():
        model = fitted(form)
        np.testing.assert_allclose(regions(model, None), expected, atol=1e-5, err_msg=name)
        np.testing.assert_allclose(regions(reference, None, data=form), expected, atol=1e-5, err_msg=name)
        assert model.groups_.equals(reference.groups_), name


def test_functions_and_backbones_read_every_form_too():
    graph = problem(nodes=80)[0]
    hypergraph = forms.native_hypergraph(graph, 30)
    for data, others, name in (
        (graph, forms.graph_forms(graph), "gcn"),
        (hypergraph, forms.hypergraph_forms(hypergraph), "unigcn"),
    ):
        net = tc.nn.build(name, 12, 4, 2).eval()
        for form in others.values():
            np.testing.assert_array_equal(tc.data.degrees(form), tc.data.degrees(data))
            np.testing.assert_allclose(tc.data.links(form).toarray(), tc.data.links(data).toarray())
            torch.testing.assert_close(net(form), net(data))


def complexes():
    cells = [[10, 2, 7], [7, 2, 1], [30, 1, 7]]
    combinatorial = tnx.CombinatorialComplex()
    for cell in cells:
        combinatorial.add_cell(cell, rank=2)
    for edge in tnx.CellComplex(cells).edges:
        combinatorial.add_cell(edge, rank=1)
    paths = tnx.PathComplex(nx.Graph(list(tnx.CellComplex(cells).edges)))
    return [tnx.SimplicialComplex(cells), tnx.CellComplex(cells), paths, combinatorial]


@pytest.mark.parametrize("complex_", complexes(), ids=lambda complex_: type(complex_).__name__)
def test_a_complex_has_the_rows_and_the_edges_of_its_own_matrices(complex_):
    ranks = (0, 1) if isinstance(complex_, tnx.CombinatorialComplex) else (1,)
    rows, _, matrix = complex_.incidence_matrix(*ranks, index=True)
    members = abs(matrix).toarray()
    data = tc.data.from_toponetx(complex_, rank=1)
    assert data.node_ids == [row if isinstance(row, int) else next(iter(row)) for row in rows]
    np.testing.assert_array_equal(tc.data.incidence(data).toarray(), members)
    np.testing.assert_array_equal(tc.data.adjacency(data).toarray(), members @ members.T - np.diag(members.sum(1)))


@pytest.mark.parametrize("kind", [tnx.SimplicialComplex, tnx.CellComplex, tnx.PathComplex])
def test_a_complex_keeps_its_attributes_and_weights(kind):
    graph = nx.Graph([(2, 0, {"weight": 3.0}), (0, 1, {"weight": 0.5})])
    nx.set_node_attributes(graph, {0: 5, 1: 6, 2: 7}, "y")
    data = tc.data.as_data(kind(graph))
    assert data.y.tolist() == [5, 6, 7]
    assert tc.data.adjacency(data).toarray()[0].tolist() == [0, 0.5, 3]


def test_a_graph_whose_hyperedges_are_its_neighbourhoods_keeps_its_edges():
    data = problem(nodes=30)[0]
    data.incidence_hyperedges = torch.tensor(tc.data.adjacency(data).toarray()).to_sparse()
    assert not tc.data.is_native_hypergraph(data)


def test_nodes_without_edges_at_the_end_count():
    ends = torch.tensor([[0, 1], [1, 0]])
    assert tc.data.as_data(Data(edge_index=ends, y=torch.zeros(5))).num_nodes == 5
    square = HyperGraphData(x=torch.ones(3, 1), edge_index=torch.tensor([[0, 1, 1], [0, 1, 2]]))
    assert tc.data.degrees(square).tolist() == [1, 2, 0]


def test_adj_t_keeps_its_weights_and_its_direction():
    adj_t = torch.tensor([[0, 0, 0], [2.0, 0, 0], [0, 0, 0]]).to_sparse()
    data = tc.data.as_data(Data(adj_t=adj_t))
    assert (data.edge_index.tolist(), data.edge_weight.tolist(), data.num_nodes) == ([[0], [1]], [2.0], 3)


def test_what_cannot_be_read_is_refused_with_its_cause():
    data = problem(nodes=30)[0]
    several = forms.data_set(data)
    several.data, several.slices = several.collate([data, data])
    for value, message in [
        (HeteroData(), "several kinds of node"),
        (several, r"2 graphs.*dataset\[0\]"),
        (Data(x=data.x, incidence_1=torch.ones(4, 30)), "4 rows for 30 nodes"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            tc.data.as_data(value)


@pytest.mark.parametrize("count", [29, 31])
def test_labels_that_are_not_one_a_node_are_refused(count):
    data = problem(nodes=30)[0]
    data.y = torch.zeros(count, dtype=torch.long)
    for call in (
        lambda: tc.split_nodes(data),
        lambda: tc.ConformalNodeClassifier(backbone="gcn").fit(data, range(10)),
        lambda: tc.ConformalLayer().calibrate(data, Categorical(logits=data.x), range(10)),
        lambda: tc.evaluate(data, cache=False),
    ):
        with pytest.raises(ValueError, match=f"{count} labels for 30 nodes"):
            call()


def test_changing_the_degrees_that_were_handed_out_changes_no_later_answer():
    data = problem(nodes=50)[0]
    expected = tc.data.degrees(data).tolist()
    tc.data.degrees(data).sort()
    assert tc.data.degrees(data).tolist() == expected
