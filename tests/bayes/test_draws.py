import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn
from torch.distributions import Bernoulli, Categorical, Normal
from torch_geometric.data import Data

import topo_conformal as tc
from topo_conformal import bayes
from topo_conformal.conformal import CalibrationWarning
from topo_conformal.metrics import covered
from topo_conformal.randomness import seeded_torch

LABELLED, TEST = np.arange(40), np.arange(40, 70)


def regression(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(70, 3))
    return Data(x=torch.tensor(x), y=torch.tensor(x @ [1, -1, 0.5] + 0.7 * rng.standard_t(4, 70)))


def conjugate(data, samples):
    posterior = bayes.Laplace(prior_precision=1, noise=1, refit=True, samples=samples)
    return posterior.fit(nn.Linear(3, 1, bias=False).double(), data, LABELLED)


def test_add_one_in_agrees_with_exact_full_conformal():
    data = regression(0)
    intervals, sizes = conjugate(data, 20_000).sample(data).add_one_in(data, LABELLED, TEST[:5])
    grid = np.linspace(-9, 9, 3001)
    for node, interval in zip(TEST, intervals, strict=False):
        x = data.x[[*LABELLED, node]].numpy()
        y = np.column_stack([np.tile(data.y[:40], (len(grid), 1)), grid])
        hat = x @ np.linalg.inv(x.T @ x + np.eye(3)) @ x.T
        density = stats.norm.pdf(y, y @ hat, np.sqrt(1 + np.diag(hat)))
        kept = grid[(density <= density[:, -1:]).mean(axis=1) > 0.1]
        np.testing.assert_allclose(interval, kept[[0, -1]], atol=0.03)
    assert ((sizes > 5000) & (sizes < 20_000)).all()


@pytest.mark.parametrize("classes", [False, True])
def test_add_one_in_covers_with_40_labels(classes):
    rates = []
    for seed in range(80):
        data = regression(seed)
        if classes:
            data.y = torch.bucketize(data.y, torch.tensor([-1.0, 1]))
            posterior = bayes.Laplace(prior_precision=1, refit=True, samples=500)
            posterior.fit(nn.Linear(3, 3).double(), data, LABELLED)
        else:
            posterior = conjugate(data, 500)
        rates.append(covered(posterior.sample(data).add_one_in(data, LABELLED, TEST).regions, data.y[TEST]).mean())
    assert np.mean(rates) == pytest.approx(37 / 41, abs=3.5 * stats.sem(rates))


def test_add_one_in_with_too_few_labels():
    data = regression(0)
    with pytest.warns(CalibrationWarning, match="needs 99"):
        assert conjugate(data, 50).sample(data).add_one_in(data, LABELLED, TEST, alpha=0.01).regions.isinf().all()


@pytest.mark.filterwarnings("ignore")
def test_draws_from_pyro_nuts():
    pyro = pytest.importorskip("pyro")
    data, normal = regression(0), pyro.distributions.Normal

    def model():
        weights = pyro.sample("weights", normal(torch.zeros(3).double(), 1).to_event(1))
        pyro.sample("y", normal(data.x[LABELLED] @ weights, 1).to_event(1), obs=data.y[LABELLED])

    sampler = pyro.infer.MCMC(pyro.infer.NUTS(model), 500, 100, disable_progbar=True)
    with seeded_torch(0, "NUTS"):
        sampler.run()
    draws, exact = bayes.Draws(sampler.get_samples()["weights"] @ data.x.T, noise=1.0), conjugate(data, 5000)
    torch.testing.assert_close(draws.predict().mean, exact.predict(data).mean, atol=0.08, rtol=0)
    torch.testing.assert_close(draws.predict().stddev, exact.predict(data).stddev, atol=0.05, rtol=0)
    ours, theirs = (source.add_one_in(data, LABELLED, TEST).regions for source in (draws, exact.sample(data)))
    assert (ours - theirs).abs().mean() < 0.06


@pytest.mark.parametrize("posterior", [bayes.Ensemble(3, training={"epochs": 20}), bayes.MCDropout(10)], ids=repr)
def test_resampled_networks_differ_and_leave_the_given_one_alone(posterior):
    data = tc.datasets.synthetic(200, task="regression")
    net = tc.nn.build("gcn", 12, 8, 2).eval()
    before = net(data)
    draws = posterior.fit(net, data, range(100), range(100, 150)).sample(data)
    assert (draws.outputs.std(dim=0) > 0).float().mean() > 0.95
    assert (draws.predict().variance > draws.outputs.var(dim=0, correction=0)).all()
    assert torch.equal(net(data), before)
    assert torch.equal(posterior.predict(data).mean, draws.predict().mean)


def test_dropout_needs_dropout():
    with pytest.raises(ValueError, match="no dropout"):
        bayes.MCDropout().fit(nn.Linear(3, 1).double(), regression(0), LABELLED)


def test_sigma_scaling():
    assert bayes.sigma_scaling(Normal(torch.zeros(1), torch.ones(1)), [4.0]) == 4
    normal = Normal(torch.zeros(1), torch.tensor([2.0]))
    assert bayes.sigma_scaling(normal, [6.0]) == 3
    assert bayes.sharpness_regression(bayes.rescale_stddev(normal, 3)) == 36


def test_empirical_frequencies():
    table = bayes.empirical_frequency_regression(Normal(torch.zeros(4), 1), [-1, 0, 0.5, 2], bins=4)
    assert table.observed.tolist() == [0, 0.25, 0.5, 0.75, 1]
    predictive, y = Bernoulli(torch.tensor([0, 0.25, 0.9, 1])), [0, 1, 1, 1]
    table = bayes.empirical_frequency_binary_classification(predictive, y, bins=4)
    assert table["count"].tolist() == [2, 0, 0, 2]
    np.testing.assert_array_equal(table.observed, [0.5, np.nan, np.nan, 1])
    np.testing.assert_allclose(bayes.sharpness_classification(predictive, y), [1, 2.15 / 3], rtol=1e-6)
    three = Categorical(torch.tensor([[0.8, 0.1, 0.1], [0.7, 0.2, 0.1]]))
    assert bayes.empirical_frequency_binary_classification(three, [0, 2], 2, positive=0).observed[1] == 0.5


def test_recalibration_mends_a_planted_fault():
    rng = np.random.default_rng(0)
    logits = torch.tensor(rng.normal(size=(5000, 4)))
    y = (logits + torch.tensor(rng.gumbel(size=(5000, 4)))).argmax(1)
    assert bayes.temperature_scaling(Categorical(logits=3 * logits), y) == pytest.approx(3, rel=0.07)
    normal, skewed = Normal(torch.zeros(5000), 1), rng.exponential(size=(2, 5000))
    mended = bayes.IsotonicRecalibration().fit(normal, skewed[0])
    assert stats.kstest(mended.cdf(normal, skewed[1]), "uniform").statistic < 0.03
    assert mended.quantile(normal, 0.5)[0] == pytest.approx(np.log(2), abs=0.05)
