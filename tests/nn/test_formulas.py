"""Each hypergraph layer against a dense transcription of its paper, and against TopoModelX's layer."""

import math

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.nn.functional import leaky_relu

import topo_conformal as tc
from tests.support import graph_data
from topo_conformal.nn import structure_needed
from topo_conformal.nn.topomodelx import UNWEIGHTED, model_class

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

RANDOM = torch.Generator().manual_seed(0)
PLAIN = torch.cat([torch.rand(10, 6, generator=RANDOM) < 0.4, torch.ones(10, 1)], dim=1)
B = torch.cat([PLAIN, torch.eye(10)], dim=1)  # with a hyperedge for each node alone
X = torch.randn(10, 8, generator=RANDOM)
DATA = tc.data.from_incidence(PLAIN, x=X)
WEIGHTS = PLAIN * (0.1 + 2 * torch.rand(PLAIN.shape, generator=RANDOM))


def one_layer(name):
    net = tc.nn.build(name, 8, 8, 2, layers=1).eval()
    for parameter in net.parameters():  # biases start at zero, which would hide a misplaced one
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=RANDOM)
    return net


@pytest.fixture(params=["unweighted", "weighted"])
def plain(request):
    """The incidence with the members' weights, and the data that has them."""
    if request.param == "unweighted":
        return PLAIN, DATA
    return WEIGHTS, tc.data.from_incidence(PLAIN, x=X, membership_weights=WEIGHTS.to_sparse())


def with_loops(b):
    return torch.cat([b, torch.eye(10)], dim=1)


def member_means(b, x):
    return torch.stack([torch.tensordot(column / column.sum(), x, 1) for column in b.T])


def hgnn(layer, b):
    root = torch.diag(b.sum(1) ** -0.5)
    return root @ b @ torch.diag(1 / b.sum(0)) @ b.T @ root @ layer.linear(X) + layer.bias


def unigcn_step(b, x):
    return torch.diag(b.sum(1) ** -0.5) @ b @ torch.diag(member_means(b, b.sum(1)) ** -0.5) @ member_means(b, x)


def unigat(layer, b):
    x = layer.linear(X).view(10, 4, 2)
    h = member_means(b, x)
    logits = leaky_relu((x * layer.attention[0]).sum(2)[:, None] + (h * layer.attention[1]).sum(2), 0.2)
    attention = (logits + b.log()[..., None]).softmax(dim=1)
    return torch.einsum("ieh,ehc->ihc", attention, h).flatten(1) + layer.bias


def hnhn(layer, b):
    up, down = b.T * b.sum(1) ** -0.5, b * (b > 0).sum(0) ** -1.5
    hyperedges = (up / up.sum(1, keepdim=True) @ layer.linear(X) + layer.hyperedge_bias).relu()
    return down / down.sum(1, keepdim=True) @ layer.back(hyperedges) + layer.bias


def deep_set(block, x, weights):
    return block.decode(weights @ block.encode(x).relu())


def set_transformer(block, x, weights):
    keys, values = block.keys(x).view(-1, 4, 2), block.values(x).view(-1, 4, 2)
    attention = (leaky_relu((keys * block.seed).sum(2), 0.2) + weights.log()[:, None]).softmax(dim=0)
    y = block.first_norm((block.seed + (attention[..., None] * values).sum(0)).flatten())
    return block.second_norm(y + block.mlp(y).relu())


def allset(layer, b, of_set):
    hyperedges = torch.stack([of_set(layer.up, X, column) for column in b.T]).relu()
    return torch.stack([of_set(layer.down, hyperedges, row) for row in b])


FORMULAS = {
    "hgnn": lambda f, b: hgnn(f, with_loops(b)),
    "unigcn": lambda f, b: f.linear(unigcn_step(with_loops(b), X)) + f.bias,
    "unisage": lambda f, b: f.linear(X + member_means(b.T, member_means(b, X))) + f.bias,
    "unigin": lambda f, b: f.linear((1 + f.eps) * X + b @ member_means(b, X)) + f.bias,
    "unigat": lambda f, b: unigat(f, with_loops(b)),
    "hnhn": lambda f, b: hnhn(f, with_loops(b)),
    "allset": lambda f, b: allset(f, with_loops(b), deep_set),
    "allset_transformer": lambda f, b: allset(f, with_loops(b), set_transformer),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_layers_follow_their_papers(name, plain):
    net, (b, data) = one_layer(name), plain
    ours, theirs = net.embed(data), FORMULAS[name](net.layers[0], b)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(out.sin().sum(), list(net.layers.parameters())) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_unigcnii_follows_its_paper(plain):
    net, beta, (b, data) = one_layer("unigcnii"), math.log(1.5), plain
    first = net.first(X).relu()
    mapping = (1 - beta) * torch.eye(8) + beta * net.layers[0].weight
    expected = ((0.9 * unigcn_step(with_loops(b), first) + 0.1 * first) @ mapping.T).relu()
    torch.testing.assert_close(net.embed(data), expected)


def test_edhnn_follows_its_paper(plain):
    net, b, data = one_layer("edhnn"), with_loops(plain[0]), plain[1]
    first = net.first(X).relu()
    messages = (net.rho_node(first)[:, None] + net.rho_hyperedge(b.T @ net.phi(first))).relu()
    expected = net.psi(((b[..., None] * messages).sum(1) + first) / 2).relu()
    torch.testing.assert_close(net.embed(data), expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in tc.nn.BACKBONES if structure_needed(name) == "hypergraph"])
def test_weights_matter_where_they_can_and_tiny_ones_do_no_harm(name):
    def with_weights(weights):
        data.membership_weights = weights.to_sparse()  # on the same incidence, whose matrices are remembered
        return net(data)

    net, data = tc.nn.build(name, 8, 32, 2).eval(), tc.data.from_incidence(PLAIN, x=X)
    unweighted = net(data)
    assert torch.equal(with_weights(PLAIN), unweighted)
    assert torch.equal(with_weights(WEIGHTS), unweighted) == (name in [f"topomodelx:{own}" for own in UNWEIGHTED])
    outputs = with_weights(WEIGHTS * torch.tensor([1e-36] + 6 * [1]))
    outputs.sum().backward()
    assert outputs.isfinite().all()
    assert all(weight.grad is None or weight.grad.isfinite().all() for weight in net.parameters())


def test_unisage_equals_topomodelx():
    net, theirs = one_layer("unisage"), model_class("unisage")(8, 8, e_aggr="mean").layers[0]
    theirs.linear.load_state_dict({"weight": net.layers[0].linear.weight, "bias": net.layers[0].bias / 2})
    torch.testing.assert_close(net.embed(DATA), theirs(X, PLAIN.to_sparse())[0])


def test_set_transformer_equals_topomodelx():
    ours = one_layer("allset_transformer").layers[0].up
    theirs = model_class("allset_transformer")(8, 8).layers[0].vertex2edge.eval()
    for linear in (ours.keys, ours.values, ours.mlp[0], ours.mlp[2]):
        linear.bias.data.zero_()  # theirs have none
    attention = theirs.multihead_att
    attention.Q_weight.data = ours.seed.data[:, None]
    attention.K_weight.data, attention.V_weight.data = (
        f.weight.data.view(4, 2, 8).mT for f in (ours.keys, ours.values)
    )
    theirs.mlp[0].weight, theirs.mlp[3].weight = ours.mlp[0].weight, ours.mlp[2].weight
    theirs.ln0, theirs.ln1 = ours.first_norm, ours.second_norm
    step = tc.nn.hypergraph.AllSetLayer.prepare(DATA, X)
    torch.testing.assert_close(ours(X, step.up), theirs(X, B.T.to_sparse()), atol=1e-5, rtol=1e-5)


def test_unigcnii_equals_topomodelx_on_hyperedges_of_one_size():
    # TopoModelX adds up the members where the paper averages them: the same, up to a factor, at one size.
    ring = torch.eye(10) + torch.eye(10).roll(1, 0) + torch.eye(10).roll(3, 0)
    theirs = model_class("unigcnii")(8, 8).layers[0]
    theirs.alpha = theirs.beta = 0
    up, down = (
        torch.tensor(m.toarray()).float()
        for m in tc.nn.step.unigcn_weights(tc.data.incidence(tc.data.from_incidence(ring)))
    )
    torch.testing.assert_close(3 * down @ up @ X, theirs(X, ring.to_sparse())[0])


def test_hnhn_weights_equal_topomodelx():
    # Its layer lacks the paper's ReLU on the hyperedges, so only the two matrices can agree.
    theirs = model_class("hnhn")(8, 8, B.to_sparse()).layers[0]
    step = tc.nn.hypergraph.HNHNLayer.prepare(DATA, X)
    torch.testing.assert_close(step(X), theirs.incidence_1 @ (theirs.incidence_1_transpose @ X))


def test_gat_equals_pygs_layer_in_outputs_and_gradients():
    data = graph_data(nx.karate_club_graph(), weighted=True)
    net = tc.nn.build("gat", 3, 8, 2, layers=1).double().eval()
    layer, looped = net.layers[0], (tc.data.adjacency(data) + sp.eye_array(34)).tocoo()
    edges = torch.tensor(np.array([looped.col, looped.row])).long(), torch.tensor(np.log(looped.data))
    ours, theirs = net(data), net.head(layer.conv(layer.project(data.x.double()), *edges))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.sin().sum(), net.parameters()) for out in (ours, theirs)))
