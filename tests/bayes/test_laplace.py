import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.exceptions import NotFittedError
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import graph_data
from topo_conformal.bayes import Laplace
from topo_conformal.randomness import seeded_torch
from topo_conformal.targets.heads import class_logits

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:There is a performance drop")
TRAIN = np.arange(14)


@pytest.fixture(autouse=True)
def seeded():
    with seeded_torch(0, "test"):
        yield


def small(classes, n=20):
    data = tc.HypergraphKernelLifting(k=4)(graph_data(nx.barabasi_albert_graph(n, 2, seed=0)))
    data.x, data.y = data.x.double(), torch.arange(n) % classes if classes else data.x[:, 0].double().sin()
    return data


def linear_problem(n=60):
    x = torch.randn(n, 3).double()
    return Data(x=x, y=x @ torch.tensor([1.0, -2, 0.5]).double() + 0.3 * torch.randn(n)), nn.Linear(3, 1).double()


def test_a_linear_model_is_exact_bayesian_regression():
    data, net = linear_problem()
    phi, y = np.column_stack([data.x, np.ones(60)]), data.y.numpy()

    def evidence(precision, noise):
        return stats.multivariate_normal(cov=phi @ phi.T / precision + noise**2 * np.eye(60)).logpdf(y)

    for options in ({"prior_precision": 2.0, "noise": 0.5, "refit": True}, {}, {"noise": 0.5}):
        fitted = Laplace(**options).fit(net, data, None)
        precision, noise = fitted.prior_precision_, fitted.noise_
        covariance = np.linalg.inv(phi.T @ phi / noise**2 + precision * np.eye(4))
        np.testing.assert_allclose(fitted.predict(data).mean, phi @ covariance @ phi.T @ y / noise**2)
        np.testing.assert_allclose(fitted.predict(data).variance, np.diag(phi @ covariance @ phi.T) + noise**2)
        assert fitted.log_marginal_likelihood_ == pytest.approx(evidence(precision, noise))
    best = Laplace().fit(net, data, None)
    for a, b in ((1.02, 1), (0.98, 1), (1, 1.02), (1, 0.98)):
        assert evidence(a * best.prior_precision_, b * best.noise_) < best.log_marginal_likelihood_


def by_autograd(net, data, parameters, diagonal, precision=2.0, noise=0.7):
    out = net.eval()(data)
    rows = [
        torch.autograd.grad(value, parameters, retain_graph=True, materialize_grads=True) for value in out.flatten()
    ]
    jacobian = torch.stack([torch.cat([g.flatten() for g in row]) for row in rows]).unflatten(0, out.shape)
    out = out.detach()
    p = class_logits(out).softmax(1)[:, -out.shape[1] :]
    inner = (
        torch.ones(len(out), 1, 1).double() / noise**2
        if data.y.is_floating_point()
        else p.diag_embed() - p[:, None] * p[..., None]
    )
    hessian = torch.einsum("nap,nab,nbq->pq", jacobian[TRAIN], inner[TRAIN], jacobian[TRAIN])
    covariance = ((hessian.diag().diag() if diagonal else hessian) + precision * torch.eye(len(hessian))).inverse()
    variance = torch.einsum("nap,pq,naq->na", jacobian, covariance, jacobian)
    if data.y.is_floating_point():
        return variance[:, 0] + noise**2
    return class_logits(out / (1 + np.pi / 8 * variance).sqrt()).softmax(1)


def summary(predictive):
    return predictive.probs if hasattr(predictive, "probs") else predictive.variance


@pytest.mark.parametrize("structure", ["full", "diag"])
@pytest.mark.parametrize("weights", ["last_layer", "all", ["layers.0.bias"]], ids=str)
@pytest.mark.parametrize(("classes", "outputs"), [(0, 1), (2, 1), (3, 3)])
@pytest.mark.parametrize("name", ["gcn", "unigcn"])
def test_equals_an_autograd_jacobian(name, classes, outputs, weights, structure):
    data, net = small(classes), tc.nn.build(name, 3, 4, outputs).double()
    chosen = (
        net.parameters()
        if weights == "all"
        else net.head.parameters()
        if weights == "last_layer"
        else [net.layers[0].bias]
    )
    ours = Laplace(weights, structure, prior_precision=2.0, noise=0.7).fit(net, data, TRAIN).predict(data)
    torch.testing.assert_close(summary(ours), by_autograd(net, data, list(chosen), structure == "diag"))


@pytest.mark.parametrize("name", tc.nn.BACKBONES)
def test_every_backbone(name):
    data, net = small(3), tc.nn.build(name, 3, 4, 3)
    data.x = data.x.float()
    for weights in ("last_layer", "all", [0, 5, 6]):
        assert Laplace(weights, "diag").fit(net, data, TRAIN[:6]).predict(data, [1, 19]).probs.isfinite().all()


class OnNodes(nn.Module):
    """The network with node indices as its inputs, for laplace-torch."""

    def __init__(self, net, data):
        super().__init__()
        self.net, self.data = net, [data]

    def forward(self, nodes):
        return self.net(self.data[0]).index_select(0, nodes.flatten())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("weights", "structure"), [("all", "full"), ("all", "diag"), ("last_layer", "full"), ("last_layer", "kron")]
)
@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", ["gcn", "unigcn"])
def test_equals_laplace_torch(name, classes, weights, structure):
    laplace = pytest.importorskip("laplace")
    data, net = small(classes), tc.nn.build(name, 3, 4, classes or 1).double().eval()
    if structure == "kron":  # theirs gives a bias a block of its own
        net.head.bias = None
    last = weights == "last_layer"
    model, inputs = (
        (nn.Sequential(net.head), net.embed(data).detach()) if last else (OnNodes(net, data), torch.arange(20))
    )
    options = {"backend": laplace.curvature.CurvlinopsGGN if structure == "kron" else laplace.curvature.GGNInterface}
    theirs = laplace.Laplace(
        model,
        "classification" if classes else "regression",
        "all",
        structure,
        prior_precision=2.0,
        sigma_noise=1 if classes else 0.7,
        **options,
    )
    targets = data.y[TRAIN] if classes else data.y[TRAIN, None]
    theirs.fit(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs[TRAIN], targets), batch_size=14))
    ours = Laplace(weights, structure, prior_precision=2.0, noise=0.7).fit(net, data, TRAIN)
    expected = theirs(inputs) if classes else theirs(inputs)[1].flatten() + 0.49
    torch.testing.assert_close(summary(ours.predict(data)), expected, atol=1e-6, rtol=1e-6)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood().item(), rel=1e-6)


@pytest.mark.parametrize("outputs", [1, 3])
def test_empirical_bayes_moves_the_mode_with_the_prior(outputs):
    data, _ = linear_problem(300)
    data.y = torch.bucketize(data.y + 2 * torch.randn(300), torch.tensor([0.0, 1.5][: max(outputs - 1, 1)]))
    net = nn.Linear(3, outputs).double()
    fitted = Laplace().fit(net, data, None)
    mode = (torch.cat([net.weight, net.bias[:, None]], 1) + fitted.shift_.view(outputs, 4)).detach().requires_grad_()
    loss = 300 * tc.nn.Classes(outputs).loss(data.x @ mode[:, :3].T + mode[:, 3], data.y)
    (loss + fitted.prior_precision_ / 2 * mode.square().sum()).backward()
    assert mode.grad.abs().max() < 1e-3
    for factor in (0.5, 2):
        other = Laplace(prior_precision=factor * fitted.prior_precision_, refit=True).fit(net, data, None)
        assert other.log_marginal_likelihood_ < fitted.log_marginal_likelihood_


class EndsInAConvolution(nn.Module):
    def __init__(self, last):
        super().__init__()
        self.first, self.second, self.last = pyg.GCNConv(3, 4), pyg.GCNConv(4, 3), last

    def forward(self, x, edge_index):
        return self.last(self.second(self.first(x, edge_index).relu(), edge_index))


@pytest.mark.parametrize("last", [nn.Identity(), nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_users_module_with_any_final_activation(last):
    data, module = small(3), EndsInAConvolution(last).double()
    ours = Laplace(prior_precision=2.0).fit(module, data, TRAIN).predict(data)
    module.last = nn.Identity()
    torch.testing.assert_close(ours.probs, by_autograd(tc.nn.wrap(module), data, [module.second.lin.weight], False))


def test_draws_have_the_posteriors_covariance():
    # One observation at (1, 1) and λ = 1 give the precision [[2, 1], [1, 2]]; the other two nodes read the weights.
    data = Data(x=torch.tensor([[1.0, 1], [1, 0], [0, 1]]), y=torch.zeros(3))
    draws = Laplace(prior_precision=1, noise=1, samples=40_000).fit(nn.Linear(2, 1, bias=False), data, [0]).sample(data)
    np.testing.assert_allclose(draws.outputs[:, 1:].T.cov(), np.array([[2, -1], [-1, 2]]) / 3, atol=0.02)


@pytest.mark.parametrize("structure", ["full", "kron", "diag"])
def test_the_links_agree_for_a_binary_label(structure):
    data, net = small(2), tc.nn.build("gcn", 3, 4, 1).double()
    probit, mc = (
        Laplace(structure=structure, prior_precision=0.3, link=link, samples=5000).fit(net, data, TRAIN)
        for link in ("probit", "mc")
    )
    torch.testing.assert_close(probit.predict(data).probs, mc.predict(data).probs, atol=0.015, rtol=0)


def test_the_noise_is_in_the_predictive_variance():
    data = Data(x=torch.ones(1, 1), y=torch.zeros(1))
    assert Laplace(prior_precision=1, noise=2).fit(nn.Linear(1, 1, bias=False), data, [0]).predict(
        data
    ).variance == pytest.approx(4.8)


@pytest.mark.parametrize("classes", [False, True])
def test_equal_columns_of_a_large_scale(classes):
    x = 1e4 * torch.randn(50, 1).repeat(1, 2)
    data = Data(x=x, y=(x[:, 0] + 5e3 * torch.randn(50) > 0).long() if classes else x[:, 0] + torch.randn(50))
    for precision in (None, 1e-9):
        result = summary(Laplace(prior_precision=precision).fit(nn.Linear(2, 1 + classes), data, None).predict(data))
        assert (result.isfinite() & (result >= 0)).all()


def test_errors_name_the_way_out():
    with pytest.raises(ValueError, match=r"GiB.*structure='diag'"):
        Laplace("all").fit(tc.nn.build("gcn", 3, 700, 3).double(), small(3), TRAIN)
    with pytest.raises(NotFittedError, match="Call fit"):
        Laplace().predict(small(3))
    with pytest.raises(ValueError, match="not linear"):
        Laplace().fit(nn.Sequential(nn.Linear(3, 1), nn.Tanh()).double(), small(0), TRAIN)
