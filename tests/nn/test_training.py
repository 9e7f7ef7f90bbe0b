import random

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg

import topo_conformal as tc
from tests.support import SHARED, needs_shared
from topo_conformal.randomness import seeded_torch

OUR_BACKBONES = [name for name in tc.nn.BACKBONES if ":" not in name]


@pytest.fixture(scope="module")
def data():
    return tc.HypergraphKernelLifting(k=4)(tc.datasets.synthetic(300))


def trained(data, seed):
    net = tc.nn.build("unigcn", data.num_features, 8, 5, random_state=seed)
    tc.nn.train(net, data, range(100), range(100, 150), epochs=15, random_state=seed)
    return net(data)


def test_a_seed_fixes_the_model_and_global_state_is_left_alone(data):
    before = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    assert torch.equal(trained(data, 0), trained(data, 0))
    assert not torch.equal(trained(data, 0), trained(data, 1))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert random.getstate() == before[1]
    assert np.array_equal(np.random.get_state()[1], before[2])  # noqa: NPY002


def test_early_stopping_returns_the_best_weights(data):
    net = tc.nn.build("mlp", data.num_features, 64, 5, dropout=0)
    passes = []
    net.register_forward_hook(lambda *_: passes.append(1))
    best = tc.nn.train(net, data, range(20), range(100, 200), patience=10)
    assert len(passes) < 300
    assert best == pytest.approx(nn.functional.cross_entropy(net(data)[100:200], data.y[100:200]).item())


def test_heads_learn_what_they_name():
    x = torch.linspace(0, 1, 2000)[:, None]
    noise = (0.2 + x[:, 0]) * torch.randn(2000, generator=torch.Generator().manual_seed(0))
    data = tc.HypergraphData(x=x, y=2 * x[:, 0] + noise)
    fitted = []
    for head in (tc.nn.Mean(), tc.nn.MeanVariance(), tc.nn.Quantiles(0.2)):
        net = tc.nn.build("mlp", 1, 8, head.channels, dropout=0)
        tc.nn.train(net, data, None, head=head, epochs=200)
        fitted.append(head.predictive(net(data).detach()))
    mean, normal, (lower, upper) = fitted
    assert (mean - 2 * x[:, 0]).abs().max() < 0.2
    assert (normal.stddev - 0.2 - x[:, 0]).abs().mean() < 0.08
    assert ((lower <= data.y) & (data.y <= upper)).float().mean() == pytest.approx(0.8, abs=0.03)


def _with_decay(data, decay):
    net = tc.nn.build("mlp", data.num_features, 64, 2, dropout=0)
    return tc.nn.train(net, data, range(300), range(300, 600), weight_decay=decay, epochs=200)


def test_the_weight_decay_rises_where_a_network_can_learn_noise_by_heart():
    x = torch.randn(600, 200, generator=torch.Generator().manual_seed(0))
    data = tc.HypergraphData(x=x, y=(x[:, :3].sum(dim=1) > 0).long())
    assert _with_decay(data, "auto") < 0.8 * _with_decay(data, 5e-4)


def test_the_weight_decay_falls_where_it_holds_a_network_back():
    x = torch.randn(600, 2, generator=torch.Generator().manual_seed(0)) / 100
    data = tc.HypergraphData(x=x, y=(x[:, 0] > 0).long())
    assert _with_decay(data, "auto") < 0.8 * _with_decay(data, 5e-4)


def test_without_validation_nodes_the_weight_decay_stays_as_it_starts(data):
    nets = [tc.nn.build("gcn", data.num_features, 8, 5) for _ in range(2)]
    for net, decay in zip(nets, ("auto", 5e-4), strict=True):
        tc.nn.train(net, data, range(100), epochs=20, weight_decay=decay)
    assert torch.equal(nets[0](data), nets[1](data))


@pytest.mark.parametrize("decay", ["none", -1, float("nan")])
def test_a_bad_weight_decay_is_named(data, decay):
    with pytest.raises(ValueError, match="weight_decay"):
        tc.nn.train(tc.nn.build("mlp", data.num_features, 8, 5), data, range(100), weight_decay=decay)


@needs_shared
def test_gcn_reaches_80_percent_on_cora():
    cora = tc.read_graph(SHARED / "data/graphs/cora.npz")
    net = tc.nn.build("gcn", 1433, 64, 7)
    tc.nn.train(net, cora, cora.train_mask, cora.val_mask)
    assert (net(cora).argmax(1) == cora.y)[cora.test_mask].float().mean() >= 0.8


class Theirs(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.conv = pyg.HypergraphConv(features, 5)

    def forward(self, x, hyperedge_index, scale=1.0):
        return self.conv(x, hyperedge_index) * scale, "something else"


def test_wrap_takes_any_signature(data):
    module = Theirs(data.num_features)
    index = data.incidence_hyperedges.indices()
    for inputs in (
        None,
        ("x_0", "hyperedge_index"),
        {"hyperedge_index": "hyperedge_index", "x": "x"},
        lambda d: (d.x, index),
    ):
        torch.testing.assert_close(tc.nn.wrap(module, inputs)(data), module(data.x, index)[0])
    assert tc.nn.wrap(module).needs == "hypergraph"
    assert tc.nn.wrap(pyg.GCN(data.num_features, 4, 2), trained=True)(data).shape == (300, 4)
    with pytest.raises(ValueError, match="'colour', which the data lacks"):
        tc.nn.wrap(module, ("x", "colour"))(data)


@pytest.mark.parametrize(
    ("last", "outputs", "kind"),
    [
        (nn.Identity(), 5, "raw"),
        (nn.Softmax(1), 5, "softmax"),
        (nn.LogSoftmax(1), 5, "log_softmax"),
        (nn.Sigmoid(), 1, "sigmoid"),
    ],
)
def test_a_final_activation_is_not_applied_twice(data, last, outputs, kind):
    linear, head = nn.Linear(data.num_features, outputs), tc.nn.Classes(outputs)
    net = tc.nn.wrap(nn.Sequential(linear, last)).for_task(data, classes=True)
    assert net.output == kind
    torch.testing.assert_close(
        head.predictive(net(data)).probs, head.predictive(linear(data.x)).probs, atol=1e-5, rtol=0
    )


def test_probabilities_are_told_by_their_sums_and_small_logits_are_left_alone(data):
    def kind(function):
        return tc.nn.wrap(nn.Identity(), lambda d: (function(d.x),)).for_task(data, classes=True).output

    assert kind(lambda x: x.exp() / x.exp().sum(1, keepdim=True)) == "softmax"
    assert kind(lambda x: x[:, :1].sigmoid() / 2) == "raw"
    assert kind(lambda x: x[:, :1].sigmoid().squeeze()) == "sigmoid"


@pytest.mark.parametrize("name", OUR_BACKBONES)
@pytest.mark.parametrize(("layers", "width"), [(1, 16), (2, 8), (3, 16)])
def test_the_shortcut_of_training_has_the_outputs_and_gradients_of_forward(data, name, layers, width):
    check_shortcut(tc.nn.build(name, data.num_features, width, 5, layers=layers).double(), data)


@pytest.mark.parametrize("name", ["gcn", "graphsage", "unigat"])
@pytest.mark.parametrize("option", ["residual", "norm", "last_activation"])
def test_the_shortcut_of_training_keeps_each_option(data, name, option):
    check_shortcut(tc.nn.build(name, data.num_features, 16, 5, **{option: True}).double(), data)


def check_shortcut(net, data):
    with seeded_torch(0, "biases"), torch.no_grad():
        for parameter in net.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    results = []
    for way in (net, net.training_outputs):
        with seeded_torch(0, "dropout"):
            outputs = way(data)
        results.append([outputs, *torch.autograd.grad(outputs.square().mean(), list(net.parameters()))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("name", OUR_BACKBONES)
def test_training_gives_the_same_bits_on_any_number_of_threads(name):
    graph = tc.HypergraphKernelLifting(k=4)(tc.datasets.synthetic(2501))
    before, states = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 4):
            torch.set_num_threads(threads)
            net = tc.nn.build(name, graph.num_features, 64, 5)
            tc.nn.train(net, graph, range(1000), epochs=2)
            states.append(net.state_dict())
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(states[1:], [states[0], states[0]], rtol=0, atol=0)
