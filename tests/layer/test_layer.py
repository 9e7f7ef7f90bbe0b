import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.exceptions import NotFittedError
from torch.distributions import Bernoulli, Categorical, Normal
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import assert_groups_are_covered, left_out_in_turn
from topo_conformal.conformal import CalibrationWarning, split_threshold
from topo_conformal.layer import CLASS_SCORES, CONDITIONS, VALUE_SCORES
from topo_conformal.metrics import covered

N = 900
CAL, TEST = np.arange(400), np.arange(400, N)
quiet = pytest.mark.filterwarnings("ignore::topo_conformal.conformal.CalibrationWarning")


@pytest.fixture(scope="module")
def classes():
    data = tc.HypergraphKernelLifting(k=4)(tc.datasets.synthetic(N))
    data.region = ["north" if value > 0 else "south" for value in data.x[:, 7]]
    return data, Categorical(logits=2 * data.x[:, :5])


@pytest.fixture(scope="module")
def values():
    data = tc.datasets.synthetic(N, task="regression")
    return data, Normal(1 + data.x[:, 5], 1 + data.x[:, 0].abs())


def predictive_for(score, normal):
    return (normal.mean - normal.stddev, normal.mean + normal.stddev) if score == "cqr" else normal


def predict(layer, predictive, *arguments):
    return (layer.predict_set if isinstance(predictive, Categorical) else layer.predict_interval)(*arguments)


@pytest.mark.parametrize("score", [*CLASS_SCORES, *(f"{name} of values" for name in VALUE_SCORES)])
def test_every_score_covers_exactly_and_nests(score, classes, values):
    data, predictive = values if "values" in score else classes
    score = score.split()[0]
    predictive = predictive_for(score, predictive)
    layer = tc.ConformalLayer(0.1, score, [], allow_empty=True).calibrate(data, predictive, np.arange(199))
    # On the calibration nodes themselves, the count is known: 180 of 199, or 190 in each of two tails.
    assert covered(predict(layer, predictive, np.arange(199)), data.y[:199]).sum() == (
        181 if score == "signed" else 180
    )
    wide, narrow = predict(layer, predictive, TEST, [0.05, 0.3])
    assert (tc.metrics.sizes(wide) >= tc.metrics.sizes(narrow)).all()
    torch.testing.assert_close(predict(layer, predictive, TEST[[9, 2]], 0.3), narrow[[9, 2]], equal_nan=True)


def guaranteed_coverage(data, predictive, draws=40, **options):
    """Return the mean and standard error of each group's coverage over random calibration sets."""
    rng, rates = np.random.default_rng(0), {}
    for draw in range(draws):
        cal, test = np.array_split(rng.permutation(N), 2)
        layer = tc.ConformalLayer(**options, random_state=draw if options.get("randomize") else 0).calibrate(
            data, predictive, cal
        )
        hits = covered(predict(layer, predictive, test), data.y[test])
        for name, mask in layer.group_masks(test, data.y[test]).items():
            rates.setdefault(name, []).append(hits[mask].mean())
    return {name: (np.mean(rate), stats.sem(rate)) for name, rate in rates.items()}


@quiet
@pytest.mark.parametrize("condition", ["auto", "region", *(c for c in CONDITIONS if c != "width")])
def test_every_condition_covers_its_groups_and_no_more_than_it_must(classes, condition):
    data, pool = classes[0], np.arange(250)
    # A model that is too sure of some classes, of hubs and of the north, so that one threshold suits no condition.
    sureness = 1 + (data.x[:, 7:8] > 0) + torch.tensor(tc.data.degrees(data) > 4)[:, None]
    predictive = Categorical(logits=sureness * data.x[:, :5].double() - 0.4 * torch.arange(5))

    def hits_under(conditions):
        layer = tc.ConformalLayer(0.3, conditions=conditions, allow_empty=True)
        return layer, left_out_in_turn(
            lambda others, node: layer.calibrate(data, predictive, others).predict_set(node), data.y, pool
        )

    layer, hits = hits_under(condition)
    basis = layer._state.rows.basis.rows(pool, data.y[pool].numpy()).T
    weights = [
        *layer.group_masks(pool, data.y[pool]).values(),
        *(f - f.min() for f in basis),
        *(f.max() - f for f in basis),
    ]
    assert_groups_are_covered(hits, weights, 0.3, len(basis))
    assert hits.sum() < 230
    with pytest.raises(AssertionError):
        assert_groups_are_covered(hits_under([])[1], weights, 0.3, len(basis))


def test_split_conformal_fails_a_class_there(classes):
    sets = (
        tc.ConformalLayer(conditions=[])
        .calibrate(classes[0], Categorical(logits=classes[1].logits - torch.arange(5)), CAL)
        .predict_set(TEST)
    )
    assert tc.metrics.coverage_by_class(sets, classes[0].y[TEST]).high.min() < 0.8


@quiet
@pytest.mark.parametrize("task", ["classes", "values"])
def test_randomised_coverage_is_exact_even_with_tied_scores(task, classes, values):
    data, predictive = (classes[0], Categorical(logits=classes[1].logits.round())) if task == "classes" else values
    rates = guaranteed_coverage(data, predictive, 120, randomize=True, allow_empty=True)
    assert len(rates) > 8
    assert all(abs(mean - 0.9) < 4 * error for mean, error in rates.values())


def test_one_partition_is_mondrian_conformal(classes):
    data, predictive = classes
    scores = 1 - predictive.logits.double().softmax(1).numpy()
    thresholds = [split_threshold(scores[CAL][data.y[CAL] == label, label], 0.1) for label in range(5)]
    layer = tc.ConformalLayer(0.1, "lac", ["label"], allow_empty=True).calibrate(data, predictive, CAL)
    np.testing.assert_array_equal(layer.predict_set(TEST), scores[TEST] <= thresholds)
    assert layer.groups_.calibration_nodes.tolist() == [400, *data.y[CAL].bincount().tolist()]


def test_auto_merges_groups_that_are_too_small(classes):
    groups = tc.ConformalLayer().calibrate(*classes, range(100)).groups_
    assert "3 or 4" in groups[groups.condition == "label"].group.tolist()


def test_names_arrays_and_callables_are_twins(classes, values):
    data, predictive = classes
    forms = ["region", np.array(data.region), lambda data, _: data.x[:, 7] > 0, (data.x[:, 7:8] > 0).float()]
    sets = [tc.ConformalLayer(0.1, "lac", [form]).calibrate(*classes, CAL).predict_set(TEST) for form in forms]
    sets.append(
        tc.ConformalLayer(0.1, lambda _, p: -p.logits, "region").calibrate(data, predictive, CAL).predict_set(TEST)
    )
    assert all(torch.equal(sets[0], other) for other in sets)
    scores = ("normalized", lambda _, p, y: ((y - p.mean) / p.stddev) ** 2)
    torch.testing.assert_close(
        *(tc.ConformalLayer(0.1, s, "degree").calibrate(*values, CAL).predict_interval(TEST) for s in scores)
    )


def test_no_function_sees_a_calibration_label(classes):
    data, seen = classes[0].clone(), []
    data.train_mask = torch.arange(N) >= 800
    tc.ConformalLayer(
        0.1, lambda d, p: seen.append(d.y) or -p.logits, [lambda d, _: seen.append(d.y) or d.x[:, 0]]
    ).calibrate(data, classes[1], CAL)
    assert [(y >= 0).nonzero().min() for y in seen] == [800, 800]


def test_calibrating_again_leaves_no_stale_state(classes):
    layer = tc.ConformalLayer().calibrate(*classes, TEST)
    layer.predict_set(CAL)
    assert torch.equal(
        layer.calibrate(*classes, CAL).predict_set(TEST), tc.ConformalLayer().calibrate(*classes, CAL).predict_set(TEST)
    )


def test_equal_values_form_one_group():
    ring = tc.data.from_networkx(nx.cycle_graph(30))
    layer = tc.ConformalLayer(conditions="degree").calibrate(ring, torch.zeros(30), range(20), torch.arange(20.0))
    assert layer.groups_.group.tolist() == ["nodes", "all"]


def test_a_class_absent_from_calibration_is_in_every_set():
    data = Data(y=torch.tensor([0, 2] * 15), num_nodes=30, class_names=["Art", "Theory", "Maths"])
    predictive = Categorical(torch.tensor([[0.9, 0, 0.1], [0.1, 0, 0.9]] * 15))
    with pytest.warns(CalibrationWarning, match="Class 'Theory' has 0 calibration nodes and alpha=0.1 needs 9"):
        sets = tc.ConformalLayer(conditions="label").calibrate(data, predictive, range(28)).predict_set([28])
    assert sets.tolist() == [[True, True, False]]


def test_too_few_nodes_give_everything_and_say_so(classes, values):
    with pytest.warns(CalibrationWarning, match="has 18 calibration nodes and alpha=0.05 needs 19"):
        assert tc.ConformalLayer(0.05).calibrate(*classes, range(18)).predict_set(TEST).all()
    with pytest.warns(CalibrationWarning, match="needs 19, so its intervals are infinite"):
        intervals = tc.ConformalLayer(0.1, "signed").calibrate(*values, range(18)).predict_interval([20])
    assert intervals.tolist() == [[-np.inf, np.inf]]


def test_float32_does_not_saturate_and_zero_stays_zero():
    data = Data(y=torch.zeros(30, dtype=int), num_nodes=30)
    plain = tc.ConformalLayer(0.1, "aps", score_options={"randomize": False})
    plain.calibrate(data, Categorical(logits=torch.tensor([[20.0, 0, -1]] * 30)), range(29))
    assert len(set(plain._state.rows.score.table(np.array([0]))[0])) == 3
    sure = Categorical(torch.tensor([[1.0, 0, 0]] * 30))
    assert sure.logits.isfinite().all()
    assert not tc.ConformalLayer(0.1, "aps").calibrate(data, sure, range(29)).predict_set()[:, 1:].any()


def test_crossed_quantiles_give_an_empty_interval():
    lower, upper = torch.tensor([0.0] * 9 + [2]), torch.tensor([0.0] * 9 + [1])
    layer = tc.ConformalLayer(allow_empty=True).calibrate(
        Data(y=torch.full((10,), 0.2), num_nodes=10), (lower, upper), range(9)
    )
    assert layer.predict_interval([9]).isnan().all()
    assert tc.metrics.mean_size(layer.predict_interval([9])) == 0


def test_an_isolated_node_keeps_its_score():
    data = Data(edge_index=torch.tensor([[0], [1]]), y=torch.tensor([0, 1, 0]), num_nodes=3)
    predictive = Bernoulli(torch.tensor([0.2, 0.6, 0.9]))
    layer = tc.ConformalLayer(0.5, "daps", [], score_options={"base": "lac"}).calibrate(data, predictive, [0])
    np.testing.assert_allclose(layer._state.rows.score.table(np.arange(3))[:, 0], [0.4, 0.4, 0.9], rtol=1e-6)


def test_probabilities_given_as_logits_are_detected(classes):
    with pytest.warns(CalibrationWarning, match="softmax would be applied twice"):
        tc.ConformalLayer().calibrate(classes[0], Categorical(logits=classes[1].probs), CAL)


def test_weights_restore_coverage_under_a_known_shift():
    rng = np.random.default_rng(0)
    x = torch.tensor(np.concatenate([rng.normal(size=8000), rng.normal(size=4000) + 1]))
    data = Data(y=x.exp() * torch.tensor(rng.normal(size=12000)), ratio=x.exp(), num_nodes=12000)
    test = range(8000, 12000)
    plain, weighted = (
        tc.metrics.coverage(
            tc.ConformalLayer(weights=w).calibrate(data, 0 * x, range(8000)).predict_interval(test), data.y[8000:]
        ).estimate
        for w in (None, "ratio")
    )
    assert plain < 0.75
    assert weighted == pytest.approx(0.9, abs=0.03)


def test_neighbourhoods_calibrate_on_nearby_nodes():
    data = tc.data.from_networkx(nx.path_graph(41))
    data.y = torch.arange(41.0)
    layer = tc.ConformalLayer(0.25, weights="neighbourhood", hops=3).calibrate(data, torch.zeros(41), range(0, 41, 2))
    assert layer.predict_interval([11, 31])[:, 1].tolist() == pytest.approx([14, 34])
    with pytest.warns(CalibrationWarning, match="such as node 0"):
        assert layer.predict_interval([0]).isinf().all()


def test_p_values_agree_with_the_sets(classes, values):
    layer = tc.ConformalLayer(0.1, "aps", [], allow_empty=True).calibrate(*classes, CAL)
    assert torch.equal(layer.p_values(TEST) > 0.1, layer.predict_set(TEST))
    layer, y = tc.ConformalLayer(0.1, "signed", []).calibrate(*values, CAL), values[0].y[TEST]
    np.testing.assert_array_equal(layer.p_values(TEST, y) > 0.1, covered(layer.predict_interval(TEST), y))


def test_scoring_again_keeps_coverage_on_a_growing_graph_where_stale_scores_drift():
    whole, fresh, stale = tc.datasets.synthetic(N, task="regression"), [], []

    def model(data):  # a sum over neighbours, which grows with the graph
        return torch.tensor(tc.data.adjacency(data) @ np.ones(data.num_nodes)) / 2

    for seed in range(30):
        order = torch.randperm(N, generator=torch.Generator().manual_seed(seed))
        early = whole.subgraph(order[:150])
        layer = tc.ConformalLayer(conditions=[]).calibrate(early, model(early), range(150))
        reach = (layer.predict_interval([0])[0, 1] - model(early)[0]).item()
        for size in range(N - 20, N + 1):
            grown = whole.subgraph(order[:size])
            intervals = layer.predict_interval([size - 1], data=grown, predictive=model(grown))
            fresh.append(covered(intervals, grown.y[-1:])[0])
            stale.append(abs(grown.y[-1] - model(grown)[-1]) <= reach)
    assert np.mean(fresh) == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / 630 + 0.09 / 4500))
    assert np.mean(stale) < 0.85


def test_errors_name_the_cause_and_the_way_out(classes):
    data, predictive = classes[0].clone(), classes[1]
    with pytest.raises(NotFittedError, match="Call calibrate"):
        tc.ConformalLayer().predict_set([0])
    with pytest.raises(ValueError, match=r"Categorical\(logits"):
        tc.ConformalLayer().calibrate(data, predictive.logits, CAL)
    with pytest.raises(ValueError, match="NaN"):
        tc.ConformalLayer().calibrate(data, Categorical(logits=predictive.logits * np.nan, validate_args=False), CAL)
    with pytest.raises(ValueError, match="use 'label'"):
        tc.ConformalLayer(conditions=["y"]).calibrate(data, predictive, CAL)
    with pytest.raises(ValueError, match="Call predict_set"):
        tc.ConformalLayer().calibrate(data, predictive, CAL).predict_interval(TEST)
    data.val_mask = torch.arange(N) == 7
    with pytest.raises(ValueError, match=r"Node 7 is in data\.train_mask.*unseen=True"):
        tc.ConformalLayer().calibrate(data, predictive, CAL)
    assert tc.ConformalLayer().calibrate(data, predictive, CAL, unseen=True).predict_set([]).shape == (0, 5)


def test_the_layer_matches_a_grown_graph_as_the_estimators_do(classes):
    data, predictive = classes[0].clone(), classes[1]
    data.node_ids, order = list(range(N)), torch.arange(N).roll(7)
    layer = tc.ConformalLayer(conditions=[np.array(data.region)]).calibrate(data, predictive, CAL)
    moved = layer.predict_set(data=data.subgraph(order), predictive=Categorical(logits=predictive.logits[order]))
    assert torch.equal(moved, layer.predict_set(order))
    with pytest.raises(ValueError, match="not the old one grown"):
        layer.predict_set(data=tc.datasets.synthetic(N, random_state=1), predictive=predictive)
