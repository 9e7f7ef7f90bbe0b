"""The regressor's bounds and transforms, and wild labels and features."""

import copy

import numpy as np
import pytest
import torch
from sklearn.base import clone

import topo_conformal as tc
from tests.support import (
    QUICK,
    OwnNet,
    assert_groups_are_covered,
    assert_split_coverage_is_exact,
    left_out_in_turn,
    problem,
    regions,
)
from topo_conformal.checks import CalibrationWarning
from topo_conformal.estimators.features import FeatureScaling

# The labels as a function of a standardised signal, their upper limit, and a label that cannot occur.
KINDS = {
    "prices": (lambda signal: torch.exp(5 + 1.5 * signal), np.inf, 0.0),
    "counts": (lambda signal: torch.exp(5 + 1.5 * signal).round(), np.inf, -0.5),
    "zeros": (lambda signal: (signal > -0.3) * torch.exp(2 * signal), np.inf, -1.0),
    "shares": (lambda signal: (0.5 + 0.35 * signal).clamp(0, 1), 1, 1.2),
}


def labelled(kind):
    data, _, split = problem("regression")
    data.y = KINDS[kind][0](((data.y - data.y.mean()) / data.y.std()).double())
    return data, split


def fitted(kind, **options):
    data, (train, val, cal, test) = labelled(kind)
    model = tc.ConformalNodeRegressor(**{"backbone": "graphsage", **QUICK, **options})
    return model.fit(data, train, val).calibrate(cal), data, test.numpy()


def hits_in_turn(model, y, pool, **options):
    twin = copy.copy(model).set_params(alpha=0.25, **options)
    return left_out_in_turn(lambda others, node: regions(twin.calibrate(others, y[others]), node), y, pool)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("prices", ("log", (0, None), False)),
        ("counts", ("log", (0, None), True)),
        ("zeros", ("log", (0, None), False)),
        ("shares", (None, (0, 1), False)),
    ],
)
def test_answers_keep_to_what_was_learnt(kind, expected):
    model, _, test = fitted(kind)
    assert tuple(model.choices_[key] for key in ("transform", "bounds", "whole_numbers")) == expected
    table = model.predict_table(test)
    numbers = table[["lower", "prediction", "upper"]].to_numpy()
    assert (np.diff(numbers) >= 0).all()
    assert 0 <= numbers.min() <= numbers.max() <= KINDS[kind][1]
    assert (numbers % 1 == 0).all() == (kind == "counts")
    np.testing.assert_array_equal(table.prediction, model.predict(test))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("impossible", [0, 4])
def test_split_coverage_is_exact(kind, impossible):
    model, data, test = fitted(kind)
    data.y[test[:impossible]] = KINDS[kind][2]
    assert_split_coverage_is_exact(model, data.y, test)


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": "auto"},
        {"posterior": "laplace"},
        {"correction": "cfgnn"},
        {"nonconformity": "cqr"},
        {"nonconformity": "absolute", "transform": "sqrt"},
        {"nonconformity": "density", "bounds": None},
        {"nonconformity": lambda _, normal, y: (y - normal.mean).abs() / normal.stddev},
    ],
    ids=["stack", "laplace", "cfgnn", "cqr", "absolute", "density", "own score"],
)
def test_every_model_and_score_is_exact_under_a_transform(options):
    model, data, test = fitted("prices", **options)
    assert model.choices_["transform"] is not None
    data.y[test[:2]] = -3
    assert_split_coverage_is_exact(model, data.y, test)


def test_a_logit_holds_shares_of_0_and_1():
    model, data, test = fitted("shares", transform="logit")
    assert {0, 1} <= set(data.y[test].tolist())
    assert_split_coverage_is_exact(model, data.y, test)


@pytest.mark.filterwarnings("ignore:.*intervals are infinite")
@pytest.mark.parametrize("impossible", [4, 16])
def test_groups_are_covered_with_impossible_labels(impossible):
    model, data, test = fitted("prices")
    pool, numbers = test[:48], np.arange(data.num_nodes)
    data.y[pool[:impossible]] = -1
    groups = [numbers % 2, numbers % 3 == 0]
    hits = hits_in_turn(model, data.y, pool, conditions=groups)
    members = np.array([group[pool] == side for group in groups for side in (0, 1)], float)
    # Impossible labels tie, and ties can only add to the coverage.
    assert_groups_are_covered(hits, members, 0.25, functions=3 if impossible == 4 else len(pool))


def test_weighted_coverage_is_exact_with_impossible_labels():
    model, data, test = fitted("prices")
    pool, weights = test[:40], 1.0 + np.arange(data.num_nodes) % 3
    data.y[pool[:3]] = -1
    hits = hits_in_turn(model, data.y, pool, weights=weights)
    assert_groups_are_covered(hits, [weights[pool]], 0.25, functions=1)


@pytest.mark.parametrize("score", ["auto", "signed"])
def test_many_impossible_labels_give_the_whole_line(score):
    model, data, test = fitted("counts", conditions=[], nonconformity=score)
    model.calibrate(test[:40], data.y[test[:40]] + 0.5 * (torch.arange(40) < 10))
    with pytest.warns(CalibrationWarning, match="bounds=None"):
        assert regions(model, test[40:41]).tolist() == [[-np.inf, np.inf]]


def test_too_few_calibration_nodes_give_the_whole_line():
    model, _, test = fitted("shares")
    with pytest.warns(CalibrationWarning, match="needs 9"):
        assert regions(model.calibrate(test[:5]), test[5:6]).tolist() == [[-np.inf, np.inf]]


@pytest.mark.parametrize("kind", KINDS)
def test_p_values_agree_with_the_intervals(kind):
    model, data, test = fitted(kind, conditions=[])
    for y in (data.y[test], data.y[test].flip(0), torch.full((len(test),), KINDS[kind][2] - 2)):
        is_plausible = model.layer_.p_values(test, y).numpy() > 0.1
        np.testing.assert_array_equal(is_plausible, tc.metrics.covered(regions(model, test), y))


def test_the_default_score_leans_towards_short_intervals():
    model, data, test = fitted("prices", conditions=[])
    even = copy.copy(model).set_params(nonconformity="normalized").calibrate(*model.calibration_)
    assert np.median(np.diff(regions(model, test))) < 0.9 * np.median(np.diff(regions(even, test)))
    assert_split_coverage_is_exact(even, data.y, test)


def test_the_distribution_is_in_the_users_units():
    model, _, test = fitted("prices")
    normal = model.predict_distribution(test)
    torch.testing.assert_close(normal.mean, model.predict(test))
    assert (normal.stddev > 0.1 * normal.mean).all()


def test_the_unit_of_the_labels_does_not_matter():
    model, data, test = fitted("zeros")
    _, (train, val, cal, _) = labelled("zeros")
    data.y = data.y * 2.0**30
    other = clone(model).fit(data, train, val).calibrate(cal)
    np.testing.assert_allclose(regions(other, test) / 2**30, regions(model, test), rtol=1e-3, atol=1e-4)


def test_no_label_of_the_pool_is_read():
    model, data, _ = fitted("counts")
    _, (train, val, cal, test) = labelled("counts")
    data.y[cal] = data.y[test] = -0.5
    other = clone(model).fit(data, train, val)
    assert other.choices_ == model.choices_
    assert torch.equal(other.predict(), model.predict())


def test_signed_labels_are_left_alone():
    data, kind, (train, val, cal, test) = problem("regression")
    auto = kind(backbone="gcn", **QUICK).fit(data, train, val).calibrate(cal)
    neither = clone(auto).set_params(transform=None, bounds=None).fit(data, train, val).calibrate(cal)
    np.testing.assert_array_equal(regions(auto, test), regions(neither, test))


def test_a_trained_module_gets_bounds_but_no_transform():
    module = tc.nn.wrap(OwnNet(1), trained=True)
    model, _, test = fitted("prices", backbone=module)
    assert (model.choices_["transform"], model.choices_["bounds"]) == (None, (0, None))
    assert regions(model, test).min() == 0
    with pytest.raises(ValueError, match="came trained"):
        fitted("prices", backbone=module, transform="log")


def test_a_trained_module_needs_no_labels_for_given_bounds():
    data, (_, _, cal, test) = labelled("zeros")
    model = tc.ConformalNodeRegressor(backbone=tc.nn.wrap(OwnNet(1), trained=True), bounds=(0, None))
    intervals = regions(model.fit(data).calibrate(cal), test)
    assert intervals.min() == 0
    assert np.isfinite(intervals).all()


@pytest.mark.parametrize(
    ("kind", "options"),
    [("counts", {}), ("zeros", {"transform": "sqrt"}), ("shares", {"transform": "logit", "bounds": (0, 1)})],
)
def test_a_saved_model_answers_alike(kind, options, tmp_path):
    model, data, test = fitted(kind, **options)
    model.save(tmp_path / "model.npz")
    loaded = tc.load(tmp_path / "model.npz")
    assert (loaded.choices_, loaded.get_params()) == (model.choices_, model.get_params())
    np.testing.assert_array_equal(regions(loaded, test), regions(model, test))
    np.testing.assert_allclose(regions(loaded, test, data=data), regions(model, test), rtol=1e-5)


def test_evaluate_reports_and_caches_transformed_values(tmp_path):
    data, _ = labelled("counts")
    options = {"backbones": "graphsage", "default_model": False, "splits": 1, "draws": 3, "cache": tmp_path, **QUICK}
    first = tc.evaluate(data, out=tmp_path / "report.html", **options)
    assert not first.error.any()
    assert first.equals(tc.evaluate(data, out=tmp_path / "again.html", **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "logg"}, "Did you mean 'log'"),
        ({"transform": "logit"}, "needs labels from 0 to 1"),
        ({"bounds": (1, 0)}, "lower < upper"),
        ({"bounds": (0, np.nan)}, "lower < upper"),
        ({"bounds": ("0", None)}, "a pair"),
        ({"bounds": "positive"}, "a pair"),
        ({"bounds": 0}, "a pair"),
        ({"bounds": (0, 100)}, r"lies outside bounds=\(0, 100\)"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fitted("prices", **options)


def test_a_log_refuses_negative_labels():
    data, kind, (train, val, _, _) = problem("regression")
    with pytest.raises(ValueError, match="needs labels of at least 0"):
        kind(transform="log").fit(data, train, val)


def test_the_regressor_takes_every_shared_argument():
    shared = tc.ConformalNodeClassifier().get_params()
    assert tc.ConformalNodeRegressor().get_params() == {**shared, "transform": "auto", "bounds": "auto"}
    marks = {name: object() for name in shared}
    assert marks.items() <= tc.ConformalNodeRegressor(**marks).get_params(deep=False).items()


@pytest.mark.parametrize("place", ["label", "feature"])
def test_one_wild_value_adds_at_most_a_tenth(place):
    data, kind, (train, val, cal, test) = problem("regression", nodes=1000)

    def median_length():
        model = kind(backbone="graphsage").fit(data, train, val).calibrate(cal)
        return np.median(np.diff(regions(model, test)))

    clean = median_length()
    (data.y if place == "label" else data.x[:, 5])[train[0]] = 999999
    assert median_length() <= 1.1 * clean


def test_a_wild_feature_of_a_later_node_is_moved_and_a_heavy_tail_is_not():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(0, 1.5, 1000), np.arange(1000) == 7, np.zeros(1000)])
    scaling = FeatureScaling.of(x)
    np.testing.assert_allclose(scaling(x), (x - x.mean(axis=0)) / [x[:, 0].std(), 0.5, 1], rtol=1e-5)
    assert scaling(np.array([[999999.0, 0, 0]]))[0, 0] == scaling(x)[:, 0].max()
