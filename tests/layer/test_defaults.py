"""What the default answers look like, beyond their coverage."""

import numpy as np
import pytest
import torch
from scipy import optimize
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import SHARED, assert_groups_are_covered, left_out_in_turn, needs_shared
from topo_conformal.conformal import CalibrationWarning, conditional_thresholds, odds

GRAPH = tc.datasets.synthetic(1200)
CAL, TEST = np.arange(600), np.arange(600, 1200)
PREDICTIVE = Categorical(logits=1.3 * GRAPH.x[:, :5].double() + GRAPH.y.bincount().log())  # Bayes' rule on the features


@pytest.mark.parametrize("options", [{}, {"conditions": []}, {"nonconformity": "aps"}, {"weights": "inverse_degree"}])
def test_a_set_is_the_exact_one_with_the_prediction_added(options):
    default, exact = (
        tc.ConformalLayer(0.5, **options, allow_empty=allowed).calibrate(GRAPH, PREDICTIVE, CAL).predict_set(TEST)
        for allowed in (False, True)
    )
    assert (~exact.any(dim=1)).sum() > 10
    assert torch.equal(default, exact | torch.eye(5, dtype=bool)[PREDICTIVE.logits[TEST].argmax(dim=1)])


@pytest.mark.parametrize("score", ["signed", "density"])
def test_an_interval_is_stretched_to_the_prediction(score):
    data = tc.datasets.synthetic(1200, task="regression")
    normal = Normal(data.y - 1 + 0.1 * data.x[:, 0], (1.5 * data.x[:, 1]).exp())
    default, exact = (
        tc.ConformalLayer(0.5, score, [], allow_empty=allowed).calibrate(data, normal, CAL).predict_interval(TEST)
        for allowed in (False, True)
    )
    holds = tc.metrics.covered(exact, normal.mean[TEST])
    assert not holds.all()
    assert tc.metrics.covered(default, normal.mean[TEST]).all()
    assert torch.equal(default[holds], exact[holds])


def test_the_calibrator_and_evaluate_give_no_empty_sets():
    calibrator = tc.Calibrator(0.5).update(Categorical(logits=PREDICTIVE.logits[CAL]), GRAPH.y[CAL])
    assert calibrator.predict_set(PREDICTIVE).any(dim=1).all()
    study = {
        "methods": ["split"],
        "default_model": False,
        "alpha": 0.5,
        "splits": 1,
        "draws": 2,
        "training": {"epochs": 30},
    }
    default, exact = (
        tc.evaluate(GRAPH, ["mlp"], **study, **options)["size"][0] for options in ({}, {"allow_empty": True})
    )
    assert exact < 0.9 < 1 <= default


@needs_shared
def test_the_odds_give_smaller_sets_than_their_log_under_overlapping_groups():
    data = tc.read_graph(SHARED / "data/graphs/cora_ml.npz")
    train, val, cal, test = tc.split_nodes(data, (0.2, 0.1, 0.35, 0.35))
    model = tc.ConformalNodeClassifier(backbone="gcn", alpha=0.05).fit(data, train, val)
    sizes = [
        tc.metrics.mean_size(model.set_params(nonconformity=score).calibrate(cal).predict_set(test))
        for score in ("auto", "log_odds")
    ]
    assert sizes[0] < sizes[1]


def test_the_odds_keep_their_order_from_sure_to_impossible():
    logits = torch.linspace(-45, 45, 500).double()
    scores = odds(torch.stack([logits, 0 * logits], dim=1).softmax(dim=1))[:, 0]
    assert (np.diff(scores) < 0).all()
    assert odds([[1.0, 0.0]]).max() < 1e8


def test_the_solver_keeps_its_precision_on_odds_of_every_magnitude():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=(120, 3))
    basis = np.column_stack([np.ones(120), groups])
    logits = rng.normal(size=120) * (2 + 6 * groups[:, 0])
    scores = odds(torch.tensor(np.column_stack([logits, 0 * logits])).softmax(dim=1))[:, 0]
    assert scores.max() / scores.min() > 1e10
    for row in np.unique(basis, axis=0):  # the dual programme, with the test point's multiplier at its upper bound
        found = optimize.linprog(-scores, A_eq=basis.T, b_eq=-(0.83 - 1e-4) * row, bounds=(-0.17, 0.83))
        expected = -found.eqlin.marginals @ row
        assert conditional_thresholds(scores, basis, row[None], 0.17)[0] == pytest.approx(expected, rel=1e-6, abs=1e-6)


def states():
    """Two large states, and eight that are too small for a threshold of their own."""
    names = np.array(
        ["NY"] * 120 + ["TX"] * 100 + [f"S{number}" for number in range(8) for _ in range(3 + number // 2)]
    )
    y = torch.tensor(np.random.default_rng(0).normal(size=len(names)) * np.where(names == "NY", 3, 1))
    return Data(y=y, state=names.tolist(), num_nodes=len(names))


def test_the_users_small_groups_are_pooled_and_named():
    data = states()
    pool, layer = np.arange(data.num_nodes), tc.ConformalLayer(conditions="state", allow_empty=True)
    union = " or ".join(f"S{number}" for number in range(8))
    with pytest.warns(
        CalibrationWarning, match=f"'state' expect fewer than 20.*Only each union is guaranteed: {union}"
    ):
        hits = left_out_in_turn(
            lambda others, node: layer.calibrate(data, 0 * data.y, others).predict_interval(node), data.y, pool
        )
    assert sorted(layer.groups_.group) == ["NY", union, "TX", "nodes"]
    assert layer.predict_interval().isfinite().all()
    assert_groups_are_covered(hits, layer.group_masks(pool).values(), 0.1, 3)


def test_groups_that_are_left_too_small_are_reported_with_their_own_counts():
    data = states()
    layer = tc.ConformalLayer(conditions="state", pool_groups=False).calibrate(data, 0 * data.y, None)
    message = (
        r"8 groups have too few calibration nodes \(for example, state 'S0' has 3, state 'S1' has 3, state 'S2' has 4\)"
    )
    with pytest.warns(CalibrationWarning, match=message):
        assert layer.predict_interval()[220:].isinf().all()
