"""A list of liftings, which is chosen from on the validation nodes."""

import math

import numpy as np
import pytest
import torch
from scipy import integrate, stats
from torch.distributions import Categorical, Normal

import topo_conformal as tc
from tests.support import QUICK, problem
from topo_conformal.estimators.trials import validation_loss


def oracle_for(data):
    """Return a lifting that knows every label, and puts it into the features."""
    truth = data.y[:, None].float() if data.y.is_floating_point() else torch.nn.functional.one_hot(data.y).float()

    def oracle(shown):
        return {"x": truth}

    return oracle


def noise(data):
    return {"x": torch.randn(data.num_nodes, 4)}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_best_is_chosen_and_fitted_as_if_it_had_been_named(task, tmp_path):
    data, kind, (train, val, _, _) = problem(task)
    liftings = [noise, oracle_for(data), None]
    model = kind(liftings, "mlp", training={"epochs": 100}).fit(data, train, val)
    losses = model.choices_["lifting_losses"]
    assert model.choices_["lifting"] == "oracle"
    assert list(losses) == ["noise", "oracle", None]
    assert losses["oracle"] < losses[None] < losses["noise"]
    assert torch.equal(
        model.predict(), kind(liftings[1], "mlp", training={"epochs": 100}).fit(data, train, val).predict()
    )
    model.save(tmp_path / "model")
    assert torch.equal(tc.load(tmp_path / "model", lifting=liftings).predict(data=data), model.predict())
    with pytest.raises(ValueError, match="whole list"):
        tc.load(tmp_path / "model", lifting=liftings[1])


def test_no_other_label_is_read():
    data, kind, (train, val, cal, test) = problem(nodes=150)
    model = kind(["khop", "knn"], "unigcn", **QUICK)
    before = model.fit(data, train, val).choices_
    data.y[torch.cat([cal, test])] = -1
    assert model.fit(data, train, val).choices_ == before


@pytest.mark.parametrize("backbone", ["mlp", "auto"])
def test_a_lifting_gains_nothing_by_copying_labels(backbone):
    def copies_labels(data):
        return {"x": torch.nn.functional.one_hot(data.y + 1).float()}

    data, kind, (train, val, _, _) = problem(nodes=200)
    model = kind([copies_labels, None], backbone, training={"epochs": 100}).fit(data, train, val)
    assert model.choices_["lifting"] is None


def test_no_lifting_cannot_win_under_a_backbone_that_needs_hyperedges():
    data, kind, (train, val, _, _) = problem(nodes=120)
    choices = kind([None, "khop", "khop"], "unigcn", **QUICK).fit(data, train, val).choices_
    assert choices["lifting"] == "KHopLifting()"
    assert list(choices["lifting_losses"]) == [None, "KHopLifting()", "KHopLifting() (entry 2)"]
    assert choices["lifting_losses"][None] == math.inf


def test_a_list_needs_entries_and_validation_nodes():
    data, kind, (train, val, _, _) = problem(nodes=120)
    with pytest.raises(ValueError, match="empty list"):
        kind([], "gcn").fit(data, train, val)
    with pytest.raises(ValueError, match="Pass some to fit as val"):
        kind([None, "knn"], "gcn").fit(data, train, [])


def test_the_losses_are_their_definitions():
    below = integrate.quad(lambda z: stats.norm.cdf(z, 1, 2) ** 2, -np.inf, 4)[0]
    above = integrate.quad(lambda z: stats.norm.sf(z, 1, 2) ** 2, 4, np.inf)[0]
    assert validation_loss(Normal(torch.ones(1), torch.full((1,), 2.0)), np.array([4.0])) == pytest.approx(
        below + above
    )
    belief = Categorical(probs=torch.tensor([[0.25, 0.75], [0.5, 0.5]]))
    assert validation_loss(belief, np.array([0, 2])) == pytest.approx(-math.log(0.25 * 1e-6) / 2)
