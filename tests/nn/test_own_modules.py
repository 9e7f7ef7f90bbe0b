"""A user's own module, fed with the user's own data."""

import copy
from importlib import import_module

import networkx as nx
import numpy as np
import pytest
import toponetx as tnx
import torch
from topomodelx.nn.cell.cwn import CWN
from topomodelx.nn.simplicial.sccn import SCCN
from topomodelx.nn.simplicial.scn2 import SCN2
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.data.hypergraph_data import HyperGraphData

import topo_conformal as tc
from tests import forms
from tests.support import QUICK, needs_cuda, problem
from topo_conformal.nn.topomodelx import CLASSES, model_class

NODES = 120


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def sparse(matrix):
    return torch.tensor(matrix.toarray(), dtype=torch.float32).to_sparse()


def assert_is_used_as_it_is(module, data, logits):
    """The estimator gives the module's probabilities, and the coverage that the conformal rank promises."""
    model = tc.ConformalNodeClassifier(
        backbone=tc.nn.wrap(module, trained=True), conditions=[], alpha=0.2, allow_empty=True
    ).fit(data)
    assert model.choices_["lifting"] is None
    assert logits.std(dim=0).max() > 0
    torch.testing.assert_close(model.predict_proba(), logits.double().softmax(dim=1), rtol=1e-12, atol=1e-300)
    pool = np.arange(20)  # each of these is left out in turn, and ⌈20 · 0.8⌉ must be covered
    covered = [model.calibrate(np.delete(pool, node)).predict_set([node])[0, data.y[node]] for node in pool]
    scores = tc.conformal.odds(logits.double().softmax(dim=1))[pool, data.y[pool]]
    assert sum(covered) == (scores <= np.sort(scores)[15]).sum()


@pytest.mark.parametrize("name", [*CLASSES, "dhgcn"])
def test_a_trained_topomodelx_hypergraph_model_reads_the_datas_own_attributes(name):
    data = problem(nodes=NODES)[0]
    members = np.random.default_rng(0).random((NODES, NODES + 10)) < 0.04
    members[np.arange(NODES + 10) % NODES, np.arange(NODES + 10)] = True
    data.incidence_1 = torch.tensor(members).float().to_sparse()
    data.x_0, data.x_1 = data.x.flip(1) / 3, torch.randn(NODES + 10, 12)
    options = {"hnhn": {"incidence_1": data.incidence_1}, "allset": {"mlp_activation": nn.ReLU}}.get(name, {})
    if name == "dhgcn":
        pytest.importorskip("torch_cluster")
    kind = import_module("topomodelx.nn.hypergraph.dhgcn").DHGCN if name == "dhgcn" else model_class(name)
    module = kind(12, 8, **options).eval()
    arguments = {"dhgcn": ["x_0"], "hmpnn": ["x_0", "x_1", "incidence_1"]}.get(name, ["x_0", "incidence_1"])
    if name == "dhgcn":  # it draws new hyperedges at every call, so only the same draws give the same outputs
        module.layers[0].get_dynamic_topology = lambda x: data.incidence_1
    with torch.no_grad():
        outputs = copy.deepcopy(module)(*(data[key] for key in arguments))
    assert_is_used_as_it_is(module, data, outputs if name == "hypersage" else outputs[0])


def own_complex(kind):
    data = problem(nodes=NODES)[0]
    graph = forms.network(data, np.random.default_rng(0).permutation(NODES).tolist())
    complex_ = kind(graph)
    for clique in (clique for clique in nx.enumerate_all_cliques(graph) if len(clique) == 3):
        complex_.add_simplex(clique) if kind is tnx.SimplicialComplex else complex_.add_cell(clique, rank=2)
    return complex_, [data.x[:, :6], *(torch.randn(count, 6) for count in complex_.shape[1:])], data.y


def test_scn2_on_a_simplicial_complex():
    complex_, x, y = own_complex(tnx.SimplicialComplex)
    laplacians = [sparse(complex_.hodge_laplacian_matrix(rank)) for rank in range(3)]
    fields = {f"{name}_{rank}": part[rank] for name, part in (("x", x), ("laplacian", laplacians)) for rank in range(3)}
    module = SCN2(6, 6, 6).eval()
    logits = module(*x, *laplacians)[0].detach()
    assert_is_used_as_it_is(module, Data(y=y, **fields), logits)
    assert_is_used_as_it_is(module, tc.data.from_toponetx(complex_).update(fields), logits)


def test_sccn_on_a_simplicial_complex():
    complex_, x, y = own_complex(tnx.SimplicialComplex)
    fields = {
        "features": {f"rank_{rank}": x[rank] for rank in range(3)},
        "incidences": {f"rank_{rank}": sparse(complex_.incidence_matrix(rank)) for rank in (1, 2)},
        "adjacencies": {f"rank_{rank}": sparse(complex_.hodge_laplacian_matrix(rank)) for rank in range(3)},
    }
    module, data = SCCN(6, 2).eval(), Data(y=y, **fields)
    assert_is_used_as_it_is(module, data, module(**fields)["rank_0"].detach())
    assert (tc.data.adjacency(data) != tc.data.adjacency(complex_)).nnz == 0
    assert (tc.data.incidence(data) != tc.data.incidence(complex_)).nnz == 0


def test_cwn_on_a_cell_complex():
    complex_, x, y = own_complex(tnx.CellComplex)
    fields = {
        **{f"x_{rank}": x[rank] for rank in range(3)},
        "adjacency_0": sparse(complex_.adjacency_matrix(1)),
        "incidence_2": sparse(complex_.incidence_matrix(2)),
        "incidence_1_t": sparse(complex_.incidence_matrix(1).T),
    }
    module = CWN(6, 6, 6, 8, 2).eval()
    assert_is_used_as_it_is(module, Data(y=y, **fields), module(**fields)[0].detach())


class Spy(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(12, 5)

    def forward(self, x, x_0, x_1, incidence_1):
        Spy.seen = x, x_0, x_1, incidence_1
        return self.linear(x)


def test_a_module_that_is_trained_here_gets_the_datas_own_attributes_too():
    data, kind, (train, val, _, _) = problem(nodes=NODES)
    lifted = tc.HypergraphKernelLifting(k=3)(data)
    data.x_0, data.incidence_1 = data.x + 1, lifted.incidence_hyperedges * 0.5
    data.x_hyperedges = torch.ones(lifted.num_hyperedges, 2)
    data.x_1 = torch.ones(lifted.num_hyperedges, 3)
    kind(backbone=Spy(), **QUICK).fit(data, train, val)
    assert all(
        map(torch.equal, (t.to_dense() for t in Spy.seen[1:]), (data.x_0, data.x_1, data.incidence_1.to_dense()))
    )
    kind(backbone=Spy(), **QUICK).fit(lifted, train, val)  # a lifting's copies of x are scaled with it
    x, x_0, x_1, members = Spy.seen
    assert torch.equal(x_0, x)
    torch.testing.assert_close(x_1, members.T @ x)


def test_an_optional_input_is_passed_if_the_data_has_it():
    data = problem(nodes=NODES)[0]
    data.edge_attr = torch.randn(data.num_edges, 3)
    module = pyg.GAT(12, 8, 2, 5, edge_dim=3).eval()
    assert_is_used_as_it_is(module, data, module(data.x, data.edge_index, edge_attr=data.edge_attr).detach())


class OnPairs(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.HypergraphConv(12, 5)

    def forward(self, data):
        return self.conv(data.x, data.edge_index)


def test_a_module_finds_the_pairs_where_its_host_keeps_them():
    native = forms.native_hypergraph(problem(nodes=NODES)[0], 100)
    data, module = HyperGraphData(x=native.x, edge_index=native.incidence_hyperedges.indices(), y=native.y), OnPairs()
    assert_is_used_as_it_is(module, data, module(data).detach())
    assert torch.equal(tc.nn.wrap(module.conv, ("x", "edge_index"))(data), module(data))


def test_pygs_gcn_takes_a_networkx_graph():
    data, kind, (train, val, _, _) = problem(nodes=NODES)
    module = pyg.GCN(12, 8, 2, 5)
    first, second = (
        kind(backbone=module, **QUICK).fit(d, train, val) for d in (data, forms.network(data, range(NODES)))
    )
    torch.testing.assert_close(first.predict_proba(), second.predict_proba(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("layer", [pyg.GCNConv, pyg.SGConv])
def test_a_layers_cache_does_not_answer_for_a_grown_graph(layer):
    grown = problem(nodes=NODES)[0]
    old, module = grown.subgraph(torch.arange(60)), layer(12, 5, cached=True)
    expected = copy.deepcopy(module)(grown.x, grown.edge_index).double().softmax(dim=1)
    module(old.x, old.edge_index)
    model = tc.ConformalNodeClassifier(backbone=tc.nn.wrap(module, trained=True)).fit(old)
    torch.testing.assert_close(model.predict_proba(data=grown), expected)


class Whole(Spy):
    def forward(self, data):
        Spy.seen = data.x, data.y, data.edge_index
        return self.linear(data.x)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_cuda)])
def test_every_input_is_on_the_modules_device(device):
    data = problem(nodes=NODES)[0]
    for net in (
        tc.nn.wrap(Whole()),
        tc.nn.wrap(Spy(), lambda data: (data.x, data.x + data.y[:, None], torch.ones(1), data.edge_index)),
    ):
        net.to(device)(data)
        assert {tensor.device.type for tensor in Spy.seen} == {device}
    assert data.x.is_cpu


@needs_cuda
def test_a_trained_module_on_cuda_gets_derived_inputs_there():
    data = tc.HypergraphKernelLifting(k=3, feature_lifting=None)(problem(nodes=NODES)[0]).cuda()
    data.hyperedge_index = data.pop("incidence_hyperedges").indices()
    tc.ConformalNodeClassifier(backbone=tc.nn.wrap(Spy().cuda(), trained=True)).fit(data)
    assert all(tensor.is_cuda for tensor in Spy.seen)


def test_incidence_1_of_a_complex_holds_its_cells_of_rank_1():
    complex_, module = own_complex(tnx.SimplicialComplex)[0], model_class("unigcn")(12, 5).eval()
    logits = module(tc.data.as_data(complex_).x, sparse(complex_.incidence_matrix(1, signed=False)))[0]
    torch.testing.assert_close(tc.nn.wrap(module, trained=True)(complex_), logits)


def test_a_module_that_takes_the_whole_data_finds_a_liftings_features_scaled():
    data, kind, (train, val, _, _) = problem(nodes=NODES)
    net = tc.nn.wrap(Spy(), lambda data: (data.x, data.x_0, data.x_hyperedges, data.incidence_hyperedges))
    kind(backbone=net, **QUICK).fit(tc.HypergraphKernelLifting(k=3)(data), train, val)
    x, x_0, x_1, members = Spy.seen
    torch.testing.assert_close((x_0, x_1), (x, members.T @ x))


def test_pygs_layers_get_the_attributes_that_they_were_built_for():
    data = problem(nodes=NODES)[0]
    data.edge_attr, plain = torch.randn(data.num_edges, 3), pyg.GAT(12, 8, 2, 5, v2=True).eval()
    assert torch.equal(tc.nn.wrap(plain)(data), plain(data.x, data.edge_index))
    pairs = forms.native_hypergraph(data, 50).incidence_hyperedges.indices()
    data, conv = HyperGraphData(data.x, pairs, torch.randn(50, 12)), pyg.HypergraphConv(12, 5, use_attention=True)
    assert torch.equal(tc.nn.wrap(conv)(data), conv(data.x, pairs, hyperedge_attr=data.edge_attr))


def test_a_module_gets_the_membership_weights_in_its_precision_or_else_ones():
    class Pool(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(12, 2).double()

        def forward(self, x, membership_weights):
            return self.linear(membership_weights @ (membership_weights.T @ x))

    graph, net = tc.datasets.synthetic(NODES), tc.nn.wrap(Pool())
    assert net.needs_lifting(graph)
    for lifting in (tc.MultiscaleKernelLifting(), tc.HypergraphKernelLifting(k=4)):
        data = lifting(graph)
        weights = torch.tensor(tc.data.weighted_incidence(data).toarray())
        torch.testing.assert_close(net.raw(data), net.module(data.x.double(), weights))
