import copy

import numpy as np
import pytest
import torch

import topo_conformal as tc
from tests.support import regions
from topo_conformal.nn.scale_means import scale_means

QUICK = {"backbone": "kernelnet", "training": {"epochs": 15}, "hidden_channels": 8, "conditions": []}


def dense_means(data):
    means = []
    for links in tc.data.scale_links(data).values():
        links = torch.tensor(links.toarray())
        means.append(links / links.sum(dim=1, keepdim=True).clamp(min=1e-300))
    return means


@pytest.fixture(scope="module")
def lifted():
    data = tc.datasets.synthetic(120, task="regression")
    data.edge_index = data.edge_index[:, (data.edge_index != 7).all(dim=0)]  # node 7 is alone at two scales
    data.x = data.x.double()
    return tc.MultiscaleKernelLifting()(data)


def test_the_gated_form_follows_its_formula(lifted):
    net = tc.nn.build("kernelnet", lifted.num_features, 8, 3).double().eval()
    net.gates.data = torch.arange(8.0).sin().view(2, 4).double()
    x = net.first(torch.cat([lifted.x, *(mean @ lifted.x for mean in dense_means(lifted))], dim=1)).relu()
    for own, *weights in net.gates.softmax(dim=1):
        means = [mean + (1 - mean.sum(dim=1)).diag() for mean in dense_means(lifted)]
        x = own * x + sum(weight * mean @ x for weight, mean in zip(weights, means, strict=True))
    torch.testing.assert_close(net(lifted), net.head(x))


def test_hyperedges_without_centres_give_the_mean_of_the_other_members():
    rng = np.random.default_rng(0)
    members = (rng.random((12, 6)) < 0.3) * rng.uniform(0.1, 2, (12, 6))
    members[0] = 0
    members[:, 0] = np.arange(12) == 1
    data = tc.data.from_incidence(members > 0)
    data.membership_weights = torch.tensor(members).to_sparse()
    links = members / members.sum(axis=0) @ members.T * (1 - np.eye(12))
    totals = links.sum(axis=1, keepdims=True)
    (mean,) = scale_means(data, torch.zeros(0).double()).values()
    np.testing.assert_allclose(mean @ torch.eye(12).double(), links / np.maximum(totals, 1e-300), atol=1e-12)
    np.testing.assert_array_equal(mean.alone, totals == 0)


@pytest.mark.parametrize("lifting", [tc.MultiscaleKernelLifting(), tc.HypergraphKernelLifting(k=5)])
def test_a_known_value_reaches_other_nodes_and_never_its_own(lifted, lifting):
    data = lifting(lifted)
    net = tc.nn.build("kernelnet", data.num_features, 16, 1, layers=3, known_values=True).double().eval()
    nodes = torch.arange(60)
    net.remember(nodes, data.y[nodes])
    before = net(data)
    for node in (0, 11, 59):
        net.remember(nodes, data.y[nodes] + 5 * (nodes == node))
        moves = (net(data) - before).abs()
        assert moves[node] < 1e-12
        assert moves.max() > 1e-3


def test_a_trained_network_reads_no_label_from_the_data(lifted):
    net = tc.nn.build("kernelnet", lifted.num_features, 8, 1, known_values=True)
    tc.nn.train(net, lifted, range(50), range(50, 70), epochs=3)
    other = copy.copy(lifted)
    other.y = -lifted.y
    assert torch.equal(net(other), net(lifted))
    torch.testing.assert_close(net.known, lifted.y[:70].float())


def test_the_scale_that_holds_the_signal_has_the_most_influence():
    data = tc.datasets.synthetic(400, task="regression")
    data.x = torch.randn(400, 3, generator=torch.Generator().manual_seed(0))
    data.y = torch.tensor(tc.data.neighbour_mean(data) @ data.x[:, 0].numpy())
    model = tc.ConformalNodeRegressor(backbone="kernelnet").fit(data, range(200), range(200, 300))
    shares = model.choices_["scales"]
    assert next(iter(shares)) == "edges"
    assert shares["edges"] > 0.5
    assert sum(shares.values()) == pytest.approx(1, abs=0.002)
    assert model.choices_["lifting"].startswith("MultiscaleKernelLifting")


@pytest.mark.parametrize("posterior", [None, "laplace", "ensemble", "dropout", "gp"])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_each_posterior_survives_saving_and_reads_no_hidden_label(task, posterior, tmp_path):
    data = tc.datasets.synthetic(150, task=task)
    train, val, cal, test = tc.split_nodes(data)
    kind = tc.ConformalNodeRegressor if task == "regression" else tc.ConformalNodeClassifier
    model = kind(posterior=posterior, **QUICK).fit(data, train, val).calibrate(cal)
    shuffled = copy.copy(data)
    hidden = torch.cat([cal, test])
    shuffled.y = data.y.index_put((hidden,), data.y[hidden.flip(0)])
    twin = kind(posterior=posterior, **QUICK).fit(shuffled, train, val).calibrate(cal, data.y[cal])
    np.testing.assert_array_equal(regions(twin, test), regions(model, test))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(tc.load(tmp_path / "model").predict_region(test, data=data), regions(model, test))


def test_errors_name_the_way_out(lifted):
    with pytest.raises(ValueError, match="Build it with scales=3"):
        tc.nn.build("kernelnet", lifted.num_features, 8, 1, scales=2)(lifted)
    net = tc.nn.build("kernelnet", lifted.num_features, 8, 5, known_values=True)
    with pytest.raises(ValueError, match="these labels are classes"):
        tc.nn.train(net, tc.MultiscaleKernelLifting()(tc.datasets.synthetic(60)), range(30))
    net.remember(torch.arange(200), torch.ones(200))
    with pytest.raises(ValueError, match="only on the graph that it was trained on"):
        net(lifted)


def test_training_replaces_the_known_values_also_inside_another_module(lifted):
    net = tc.nn.build("kernelnet", lifted.num_features, 8, 1, known_values=True)
    net.remember(torch.arange(200), torch.ones(200))
    tc.nn.train(tc.nn.wrap(net), lifted, range(50), epochs=1)
    torch.testing.assert_close(net.known, lifted.y[:50].float())


@pytest.mark.parametrize("kind", [tc.ConformalNodeClassifier, tc.ConformalNodeRegressor])
def test_the_default_model_gives_each_network_the_options_that_it_has(kind):
    data = tc.datasets.synthetic(100, task=kind.target.name)
    model = kind(backbone_options={"residual": True, "layers": 1}, training={"epochs": 2}).fit(data, range(60))
    recipes = {net.recipe["name"]: net.recipe for part in model.model_.sources for net in getattr(part, "nets", [])}
    assert {name for name, recipe in recipes.items() if "residual" not in recipe} == {"kernelnet"}
    with pytest.raises(TypeError, match="residuals"):
        model.set_params(backbone_options={"residuals": True}).fit(data, range(60))


def test_a_member_too_faint_for_float32_counts_as_none():
    data = tc.data.from_incidence(np.ones((2, 1)))
    data.membership_weights = torch.tensor([[1], [1e-17]], dtype=torch.float64).to_sparse()
    (mean,) = scale_means(data, torch.zeros(0)).values()
    assert (mean @ torch.tensor([[2.0], [3.0]])).tolist() == [[0], [2]]
    assert mean.alone.tolist() == [[1], [0]]
