"""Any callable as a lifting: what it sees, what is taken from it, and what it may not do."""

import copy
from functools import partial

import networkx as nx
import numpy as np
import pytest
import toponetx as tnx
import torch
import torch_geometric.transforms as T
from toponetx.transform import graph_to_clique_complex
from torch_geometric.data import Data
from torch_geometric.data.hypergraph_data import HyperGraphData

import topo_conformal as tc
from tests.support import QUICK, problem, regions


def fitted(lifting, backbone="unigcn", data=None):
    generated, kind, (train, val, cal, _) = problem(nodes=120)
    data = generated if data is None else data
    return kind(lifting, backbone, conditions=[], **QUICK).fit(data, train, val).calibrate(cal)


def hyperedges(data):
    return sorted(tuple(np.flatnonzero(column)) for column in tc.data.incidence(data).T.toarray())


def graph_of(data):
    return nx.from_scipy_sparse_array(tc.data.adjacency(data))


def in_tens(data):
    return torch.nn.functional.one_hot(torch.arange(data.num_nodes) // 10)


def as_pairs(data):
    return HyperGraphData(edge_index=in_tens(data).nonzero().T)


def as_backward_hypergraph(graph: nx.Graph):
    return tnx.ColoredHyperGraph([list(range(start, start + 10)) for start in range(110, -1, -10)])


@pytest.mark.parametrize(
    "lifting",
    [
        in_tens,
        as_pairs,
        as_backward_hypergraph,
        lambda data: {"incidence_hyperedges": in_tens(data).float().to_sparse()},
        lambda data: data.update({"hyperedge_index": in_tens(data).nonzero().T}),
    ],
)
def test_every_form_of_result_gives_the_same_hyperedges_and_keeps_the_edges(lifting):
    data = tc.MultiscaleKernelLifting()(problem(nodes=120)[0])  # whose hyperedges, weights and scales must all go
    structure = fitted(lifting, data=data).state_.structure
    assert hyperedges(structure) == [tuple(range(start, start + 10)) for start in range(0, 120, 10)]
    assert torch.equal(structure.edge_index, data.edge_index)
    assert not {"membership_weights", "scale_names", "x_hyperedges", "n_id"} & set(structure.keys())


@pytest.mark.parametrize(
    "lifting",
    [partial(graph_to_clique_complex, max_rank=2), lambda graph: graph_to_clique_complex(graph, max_rank=2)],
)
def test_a_toponetx_function_gives_its_cells(lifting):
    structure = fitted(lifting).state_.structure
    cliques = [tuple(sorted(nodes)) for nodes in nx.enumerate_all_cliques(graph_of(structure)) if len(nodes) in (2, 3)]
    assert max(map(len, cliques)) == 3
    assert hyperedges(structure) == sorted(cliques)


def test_a_complex_may_leave_nodes_out():
    def triangle(graph: nx.Graph):
        return tnx.CellComplex([[7, 3, 50]])

    assert hyperedges(fitted(triangle).state_.structure) == [(3, 7), (3, 7, 50), (3, 50), (7, 50)]


def test_weights_and_scales_come_back_from_toponetx():
    direct = tc.data.scale_links(fitted("multiscale").state_.structure)
    through = tc.data.scale_links(fitted(tc.graph_to_multiscale_hypergraph).state_.structure)
    assert list(through) == list(direct)
    for name in direct:
        np.testing.assert_allclose(through[name].toarray(), direct[name].toarray(), atol=1e-5)


@pytest.mark.parametrize(
    "transform",
    [T.TwoHop(), T.NormalizeFeatures(), T.Compose([T.LocalDegreeProfile(), T.TwoHop()]), T.ToSparseTensor()],
)
def test_a_transform_of_edges_or_features_acts_on_the_model_as_if_applied_before(transform):
    data = problem(nodes=120)[0]
    model = fitted(transform, "gcn")
    torch.testing.assert_close(model.predict_proba(), fitted(None, "gcn", transform(data.clone())).predict_proba())


def test_groups_stay_those_of_the_users_own_graph():
    data, _, (_, _, cal, _) = problem(nodes=120)
    models = [fitted(lifting, "gcn") for lifting in (None, T.TwoHop(), partial(nx.power, k=2))]
    plain, *denser = (model.set_params(conditions=["degree"], alpha=0.4).calibrate(cal) for model in models)
    for model in denser:
        assert model.state_.structure.num_edges > 2 * data.num_edges
        assert model.groups_.equals(plain.groups_)


def test_the_weights_follow_new_edges():
    data = problem(nodes=120)[0]
    diffusion = T.GDC(sparsification_kwargs={"method": "topk", "k": 4, "dim": 0})
    assert torch.equal(fitted(diffusion, "gcn").state_.structure.edge_weight, diffusion(data).edge_attr)
    data.edge_weight = torch.ones(data.num_edges)
    assert fitted(T.TwoHop(), "gcn", data).state_.structure.edge_weight is None
    data.edge_weight = 2 * data.edge_weight
    with pytest.raises(ValueError, match=r"TwoHop.*Give each edge a weight"):
        fitted(T.TwoHop(), "gcn", data)


def test_features_from_the_lifting_are_used_where_the_data_has_none():
    data = problem(nodes=120)[0]
    del data.x
    assert len(fitted(T.LocalDegreeProfile(), "gcn", data).preparation_.features.scale) == 5


@pytest.mark.parametrize("form", ["data", "networkx"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_nothing_that_a_lifting_is_shown_depends_on_a_hidden_label(form, task):
    seen = []

    def of_data(data):
        seen.append({key: np.asarray(value) for key, value in data})
        return data

    def of_networkx(graph: nx.Graph):
        seen.append([dict(graph.nodes.items()), list(graph.edges.data()), graph.graph])
        return graph

    data, kind, (train, val, cal, test) = problem(task, nodes=120)
    hidden = torch.cat([cal, test])
    for _ in range(2):
        data.y[hidden] = data.y[hidden.roll(1)]
        data.y_0, data.club, data.notes = data.y, data.y.tolist(), {"labels": data.y}
        model = kind(of_data if form == "data" else of_networkx, "gcn", conditions=[], **QUICK)
        model.fit(data, train, val).calibrate(cal, data=data)
    assert len(seen) == 4
    np.testing.assert_equal(seen[2:], seen[:2])


def test_a_lifting_gets_other_attributes_by_naming_them():
    def by_region(data):
        return torch.nn.functional.one_hot(data.region)

    data = problem(nodes=120)[0]
    data.region = torch.arange(120) % 3
    with pytest.raises(AttributeError, match=r"lifting\.reads = "):
        fitted(by_region, data=data)
    by_region.reads = ["region"]
    assert hyperedges(fitted(by_region, data=data).state_.structure)[1] == tuple(range(1, 120, 3))
    with pytest.raises(ValueError, match="reads 'region', which the data lacks"):
        fitted(by_region)


def overwrites_labels(data):
    data.y[data.y < 0] = 0
    return data


def reverses(data):
    return Data(x=data.x.flip(0), edge_index=119 - data.edge_index)


def relabels(graph: nx.Graph):
    return graph_to_clique_complex(nx.relabel_nodes(graph, lambda node: 119 - node))


@pytest.mark.parametrize(
    ("lifting", "message"),
    [
        (overwrites_labels, "overwrites_labels cannot be used: it changes y"),
        (T.RandomNodeSplit(num_val=5, num_test=5), "changes train_mask"),
        (T.VirtualNode(), "it has 121 nodes, and the graph has 120"),
        (lambda data: data.subgraph(torch.arange(100)), "it has 100 nodes"),
        (lambda data: data.subgraph(torch.arange(120).flip(0)), "reorders the nodes"),
        (reverses, "reorders the nodes"),
        (relabels, "renumbers the nodes"),
        (nx.line_graph, r"it has the node \("),
        (lambda data: in_tens(data).T, "it has 12 nodes"),
        (lambda data: None, "it is a NoneType. Return"),
        (T.TwoHop, r"is a class.*TwoHop\(\)"),
        (3, "must be 'auto', None, one of 'kernel'"),
    ],
)
def test_what_is_no_lifting_is_refused(lifting, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(lifting, "gcn")


def test_the_users_data_is_not_changed():
    def in_place(data):
        data.x.mul_(2)
        data.edge_index.fill_(0)
        return data

    def on_rows(graph: nx.Graph):
        graph.nodes[0]["x"][:] = 9
        return graph

    data = problem(nodes=120)[0]
    before = copy.deepcopy(data)
    for lifting in (in_place, on_rows):
        assert torch.equal(fitted(lifting, "gcn", data).state_.data.edge_index, before.edge_index)
    assert data.keys() == before.keys()
    assert torch.equal(data.x, before.x)


def test_a_random_lifting_follows_the_seed():
    model = fitted(lambda data: torch.rand(data.num_nodes, 9) < 0.2)
    torch.rand(1)
    assert torch.equal(model.predict_proba(data=problem(nodes=120)[0]), model.predict_proba())


@pytest.mark.parametrize("lifting", [*tc.lifting.LIFTINGS, graph_to_clique_complex, T.TwoHop(), ["knn", in_tens]])
def test_a_saved_model_lifts_a_grown_graph_again(lifting, tmp_path):
    grown = problem(nodes=140)[0]
    model = fitted(lifting, "gcn" if isinstance(lifting, T.TwoHop) else "unigcn", grown.subgraph(torch.arange(120)))
    model.save(tmp_path / "model")
    own = {} if isinstance(lifting, str) else {"lifting": lifting}
    if own:
        with pytest.raises(ValueError, match=r"tc.load\(path, lifting=...\)"):
            tc.load(tmp_path / "model")
    loaded = tc.load(tmp_path / "model", **own)
    assert loaded.choices_ == model.choices_
    np.testing.assert_array_equal(regions(loaded, None), regions(model, None))
    assert loaded.predict_proba(data=grown).shape == (140, 5)
    assert torch.equal(loaded.predict_proba(data=grown), model.predict_proba(data=grown))
