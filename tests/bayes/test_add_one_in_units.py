import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Data

from topo_conformal import bayes
from topo_conformal.conformal import CalibrationWarning
from topo_conformal.conformal.add_one_in import add_one_in_sets

LABELLED, TEST = np.arange(40), np.arange(40, 50)


def regression(scale=1.0, shift=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 3))
    y = x @ [1, -1, 0.5] + 0.7 * rng.standard_t(4, 50)
    return Data(x=torch.tensor(x), y=torch.tensor(scale * y + shift))


def fixed_unit_draws(data):
    posterior = bayes.Laplace(prior_precision=1, noise=1.5, refit=True, samples=300)
    return posterior.fit(nn.Linear(3, 1).double(), data, LABELLED).sample(data)


@pytest.mark.parametrize("lowered", [0, 5000])
@pytest.mark.parametrize("spread", [1, 3000])
def test_sets_agree_with_logsumexp_where_likelihoods_underflow(lowered, spread):
    generator = torch.Generator().manual_seed(0)
    # Each draw comes three times, so that no effective sample size is too small.
    logs = (-lowered - spread * torch.rand(6, 140, generator=generator, dtype=torch.float64)).repeat(3, 1)
    known = logs[:, :40]
    candidates = logs[:, 40:] - spread / 2
    theirs = (candidates[:, :, None] + known[:, None]).logsumexp(dim=0)
    expected = (theirs > (2 * candidates).logsumexp(dim=0)[:, None]).sum(dim=1) < 21
    candidates = candidates.view(18, 50, 2)
    assert torch.equal(add_one_in_sets(known, candidates, 0.5).regions.flatten(), expected)


def test_the_search_reaches_labels_far_beyond_the_noise():
    data = regression(1e4)
    draws = bayes.Draws(torch.zeros(5, 50), noise=1.5)  # a prior that allows one model: split conformal
    radius = data.y[LABELLED].abs().sort().values[36].item()
    np.testing.assert_allclose(draws.add_one_in(data, LABELLED, TEST).regions, [[-radius, radius]] * 10, rtol=1e-3)


def test_a_noise_too_small_for_the_unit_is_refused():
    data = regression(1e4, 5e4)
    with pytest.raises(ValueError, match=r"10 of 10 nodes.*effective sample size.*linear_draws"):
        fixed_unit_draws(data).add_one_in(data, LABELLED, TEST)


def test_a_noise_too_large_for_the_unit_is_named():
    data = regression(1e-4)
    with pytest.warns(CalibrationWarning, match="The noise is 1.5 and the labels vary by only"):
        fixed_unit_draws(data).add_one_in(data, LABELLED, TEST)


def test_one_draw_of_classes_is_refused():
    data = Data(x=torch.ones(50, 1), y=torch.arange(50) % 2)
    with pytest.raises(ValueError, match="Take more draws"):
        bayes.Draws(torch.zeros(1, 50, 2)).add_one_in(data, LABELLED, TEST)


def test_an_outlying_node_gets_everything_and_the_others_their_answers():
    data = regression()
    expected = fixed_unit_draws(data).add_one_in(data, LABELLED, TEST).regions
    data.x[TEST[0]] *= 1e5
    with pytest.warns(CalibrationWarning, match="1 of 10 nodes"):
        intervals = fixed_unit_draws(data).add_one_in(data, LABELLED, TEST).regions
    assert intervals[0].tolist() == [-np.inf, np.inf]
    torch.testing.assert_close(intervals[1:], expected[1:], atol=1e-4, rtol=0)
