import gc
import weakref

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data

import topo_conformal as tc
from tests.support import graph_data, needs_cuda
from topo_conformal.nn.sparse import Dropout

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
every_backbone = pytest.mark.parametrize("name", tc.nn.BACKBONES)

INCIDENCES = {
    "uncovered": np.array([[1, 0], [0, 0], [1, 1], [0, 1], [1, 1], [0, 0]]),
    "none": np.zeros((6, 0)),
    "everything": np.ones((6, 1)),
    "empty hyperedge": np.array([[1, 0]] * 6),
}


def both(matrix, seed=0, features=5):
    """A graph with isolated nodes that has the given hyperedges too."""
    n = len(matrix)
    graph = graph_data(nx.disjoint_union(nx.path_graph(n - 2), nx.empty_graph(2)), features, weighted=True, seed=seed)
    return tc.data.from_incidence(matrix, **graph.to_dict())


def random_incidence(n, m, seed=0):
    return np.random.default_rng(seed).random((n, m)) < 0.3


@every_backbone
def test_outputs_and_gradients_are_finite(name):
    net = tc.nn.build(name, 5, 8, 3)
    for matrix in INCIDENCES.values():
        net.zero_grad()
        out = net(both(matrix))
        out.square().sum().backward()
        assert out.shape == (6, 3)
        assert out.isfinite().all()
        assert all(p.grad.isfinite().all() for p in net.parameters() if p.grad is not None)


@every_backbone
def test_renumbering_and_batching(name):
    net, matrix = tc.nn.build(name, 5, 8, 3).eval(), random_incidence(9, 5)
    data, other = both(matrix), both(INCIDENCES["uncovered"], seed=1)
    order = torch.randperm(9, generator=torch.Generator().manual_seed(0))
    moved = tc.data.from_incidence(
        matrix[order], x=data.x[order], edge_index=order.argsort()[data.edge_index], edge_weight=data.edge_weight
    )
    close = {"atol": 1e-4, "rtol": 1e-4}
    torch.testing.assert_close(net(moved), net(data)[order], **close)
    torch.testing.assert_close(net(Batch.from_data_list([other, data])), torch.cat([net(other), net(data)]), **close)


@pytest.mark.parametrize("name", [name for name in tc.nn.BACKBONES if ":" not in name])
def test_sparse_features_give_the_dense_gradients(name):
    data = both(random_incidence(9, 5), features=70)
    data.x = data.x * (data.x > 1)
    net, results = tc.nn.build(name, 70, 8, 3).double().eval(), []
    for x in (data.x, data.x.to_sparse(), data.x.clone().requires_grad_()):  # the last one stays dense
        data.x = x
        results.append(torch.autograd.grad(net(data).square().sum(), list(net.parameters())))
    torch.testing.assert_close(results[0], results[2])
    torch.testing.assert_close(results[1], results[2])


def test_graph_layers_equal_pygs_own_forward():
    data = both(random_incidence(9, 5))
    x, edges, weights = data.x, data.edge_index, data.edge_weight.float()
    gcn, sage, sgc = (tc.nn.build(name, 5, 8, 3, layers=1).eval() for name in ("gcn", "graphsage", "sgc"))
    torch.testing.assert_close(gcn.embed(data), pyg.GCNConv.forward(gcn.layers[0], x, edges, weights))
    torch.testing.assert_close(sgc.embed(data), sgc.conv(x, edges, weights))
    gat = tc.nn.build("gat", 5, 8, 3).eval()
    weighted = gat(data)
    del data.edge_weight
    torch.testing.assert_close(sage.embed(data), pyg.SAGEConv.forward(sage.layers[0], x, edges))
    assert not torch.allclose(gat(data), weighted)


def test_residual_connections_and_normalisation_follow_their_formula():
    data = both(random_incidence(9, 5))
    net = tc.nn.build("gcn", 5, 8, 3, residual=True, norm=True, last_activation=True).eval()

    def convolved(depth, x):
        return pyg.GCNConv.forward(net.layers[depth], x, data.edge_index, data.edge_weight.float())

    first = torch.layer_norm(convolved(0, data.x) + data.x @ net.shortcut.weight.T, [8]).relu()
    torch.testing.assert_close(net.embed(data), torch.layer_norm(convolved(1, first) + first, [8]).relu())


def test_prepared_inputs_follow_changes_and_die_with_the_data():
    data, net = both(random_incidence(9, 5)), tc.nn.build("gcn", 5, 8, 3).eval()
    before = net(data)
    data.edge_weight[:] = 9
    assert not torch.allclose(net(data), before)
    torch.testing.assert_close(net(data), net(data.clone()))
    prepared = weakref.ref(net.structure(data, net.prepare))
    assert prepared() is not None
    del data, before
    gc.collect()
    assert prepared() is None


def test_memory_does_not_grow_with_nodes_times_hyperedges():
    n = 200_000  # a dense incidence would take 160 GB
    data = Data(x=torch.ones(n, 1), hyperedge_index=torch.arange(n).repeat(2, 1))
    for name in tc.nn.BACKBONES:
        if ":" not in name and tc.nn.structure_needed(name) == "hypergraph":
            assert tc.nn.build(name, 1, 4, 2)(data).shape == (n, 2)


def test_dropout_keeps_the_mean():
    dropped = Dropout(0.3)(torch.ones(400_001))
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.007)


def test_errors_name_the_way_out(monkeypatch):
    with pytest.raises(ValueError, match="'unigcnii'"):
        tc.nn.build("gcn", 5, 8, 3)(tc.data.from_incidence(np.ones((6, 1)), x=torch.ones(6, 5)))
    with pytest.raises(ValueError, match="Lift it first"):
        tc.nn.build("unigcn", 3, 8, 3)(graph_data(nx.path_graph(4)))
    with pytest.raises(ValueError, match="Did you mean 'unigcn'"):
        tc.nn.build("UniGCN", 3, 8, 3)
    monkeypatch.setattr("topo_conformal.nn.topomodelx.find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="pip install"):
        tc.nn.build("topomodelx:unigcn", 3, 8, 3)


@needs_cuda
@pytest.mark.parametrize("name", [name for name in tc.nn.BACKBONES if ":" not in name])
def test_cuda_gives_the_cpus_outputs(name):
    data = both(random_incidence(9, 5), features=70)
    data.x = data.x * (data.x > 1)
    on_cpu, on_gpu = (tc.nn.build(name, 70, 8, 3, device=device).eval() for device in ("cpu", "cuda"))
    torch.testing.assert_close(on_gpu(data).cpu(), on_cpu(data), atol=1e-4, rtol=1e-4)
    on_gpu.train()(data.cuda()).sum().backward()
    assert on_gpu.head.weight.grad.isfinite().all()
