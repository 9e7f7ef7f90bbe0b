import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import softmax
from torch_geometric.data import Data

from topo_conformal import bayes
from topo_conformal.metrics import covered

LABELLED, TEST = np.arange(40), np.arange(40, 60)


def regression(seed, scale=1.0, shift=0.0, features=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(60, features))
    y = x[:, :3] @ [1, -1, 0.5] + 0.7 * rng.standard_t(4, 60)
    return Data(x=torch.tensor(x), y=torch.tensor(scale * y + shift))


def intervals(data):
    return bayes.linear_draws(data, LABELLED, 500).add_one_in(data, LABELLED, TEST).regions


@pytest.mark.parametrize("features", [3, 50])
def test_the_draws_agree_with_the_dense_posterior(features):
    data = regression(0, features=features)
    design = np.column_stack([np.ones(60), stats.zscore(data.x.numpy())])
    x, y = design[LABELLED], data.y[LABELLED].numpy()
    logs, means, variances = [], [], []
    for ridge in features * np.logspace(-4, 2, 49):
        precision = x.T @ x + np.diag([0] + [ridge] * features)
        mode = np.linalg.solve(precision, x.T @ y)
        error = y @ (y - x @ mode)
        logs.append((features * np.log(ridge) - np.linalg.slogdet(precision)[1] - 39 * np.log(error)) / 2)
        means.append(design @ mode)
        variances.append(error / 37 * (1 + np.diag(design @ np.linalg.solve(precision, design.T))))
    mean = softmax(logs) @ means
    variance = softmax(logs) @ (np.array(variances) + (means - mean) ** 2)
    predictive = bayes.linear_draws(data, LABELLED, 40_000).predict()
    np.testing.assert_allclose(predictive.mean, mean, atol=0.03)
    np.testing.assert_allclose(predictive.variance, variance, rtol=0.04)


@pytest.mark.parametrize(("scale", "shift"), [(1e4, 5e4), (1e-9, 0), (1, 1e8), (1e30, 0)])
def test_the_intervals_follow_the_unit(scale, shift):
    data = regression(0, scale, shift)
    data.x = data.x * torch.tensor([1e6, 1, 1e-6]) + 3
    torch.testing.assert_close((intervals(data) - shift) / scale, intervals(regression(0)), atol=1e-3, rtol=0)


def test_add_one_in_covers_in_raw_units():
    graphs = [regression(seed, 1e4, 5e4) for seed in range(150)]
    rates = [covered(intervals(data), data.y[TEST]).mean() for data in graphs]
    assert np.mean(rates) == pytest.approx(37 / 41, abs=3 * stats.sem(rates))


def test_other_labels_and_constant_features_change_nothing():
    data = regression(0)
    expected = intervals(data)
    data.y[TEST] = np.nan
    data.x = torch.column_stack([data.x, torch.full((60,), 0.1)])
    torch.testing.assert_close(intervals(data), expected)


def test_equal_labels_are_refused():
    with pytest.raises(ValueError, match="do not differ"):
        bayes.linear_draws(regression(0, scale=0), LABELLED)
