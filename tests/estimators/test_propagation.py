import copy
from functools import cache

import numpy as np
import pytest
import torch

import topo_conformal as tc
from tests.support import QUICK, assert_split_coverage_is_exact, problem, regions
from topo_conformal.conformal import CalibrationWarning
from topo_conformal.prediction import prediction
from topo_conformal.propagation import closeness

TASKS = pytest.mark.parametrize("task", ["classification", "regression"])


@cache
def _fitted(task):
    data, kind, _ = problem(task, 900)
    train, val, cal, test = tc.split_nodes(data, (0.08, 0.02, 0.5, 0.4))
    return data, kind(**QUICK).fit(data, train, val), cal, test


def fitted(task):
    data, model, cal, test = _fitted(task)
    return data, copy.copy(model), cal, test


@TASKS
def test_the_default_model_gains_from_the_calibration_labels(task):
    data, model, cal, test = fitted(task)
    before = model.predict_distribution(test)
    after = model.calibrate(cal).predict_distribution(test)
    assert after.log_prob(data.y[test]).mean() > before.log_prob(data.y[test]).mean() + 0.01
    assert torch.equal(model.predict_distribution(test, propagate=False).entropy(), before.entropy())
    plain = copy.copy(model).set_params(propagate=False).calibrate(cal)
    assert torch.equal(model.predict(test, propagate=False), plain.predict(test))
    assert tc.metrics.mean_size(regions(model, test)) < tc.metrics.mean_size(regions(plain, test))


@TASKS
def test_predictions_tables_and_sets_agree(task):
    _, model, cal, test = fitted(task)
    predictions = model.calibrate(cal).predict(test)
    assert not torch.equal(predictions, model.predict(test, propagate=False))
    assert tc.metrics.covered(regions(model, test), predictions).all()
    table = model.predict_table(test)
    if task == "classification":
        assert table.prediction.tolist() == model.classes_[predictions].tolist()
        np.testing.assert_array_equal(table.probability, model.predict_proba(test).max(dim=1).values)
    else:
        np.testing.assert_array_equal(table.prediction, predictions)


@TASKS
def test_coverage_is_exact_among_neighbours(task):
    data, model, cal, _ = fitted(task)
    links = tc.data.adjacency(data)
    closest = np.argsort(-(links @ links @ links)[[int(cal[0])]].toarray()[0][cal], kind="stable")
    assert_split_coverage_is_exact(model.set_params(propagate=True), data.y, cal[closest[:30]])


@TASKS
def test_no_label_of_the_pool_shapes_the_propagation(task):
    data, model, cal, test = fitted(task)
    other, pool = copy.copy(data), torch.cat([cal, test])
    other.y = data.y.index_put((pool,), data.y[pool.flip(0)])
    twin = type(model)(**QUICK).fit(other, model.preparation_.train, model.preparation_.val)
    assert twin.propagation_.weights == model.propagation_.weights
    np.testing.assert_array_equal(twin.propagation_.effects, model.propagation_.effects)


@TASKS
def test_it_survives_saving_and_follows_a_graph_that_is_given_again(task, tmp_path):
    data, model, cal, test = fitted(task)
    model.calibrate(cal).save(tmp_path / "model")
    loaded = tc.load(tmp_path / "model")
    np.testing.assert_array_equal(regions(loaded, test), regions(model, test))
    np.testing.assert_allclose(regions(loaded, test, data=data), regions(model, test))
    torch.testing.assert_close(loaded.predict(test, data=data), model.predict(test))


def test_new_nodes_of_a_grown_graph_are_covered_exactly():
    grown = tc.datasets.synthetic(500)
    model = tc.ConformalNodeClassifier(**QUICK, propagate=True).fit(grown.subgraph(torch.arange(250)), range(125))
    assert model.calibrate(range(250, 500), data=grown).layer_.propagation_
    assert_split_coverage_is_exact(model, grown.y, np.arange(250, 280))


def test_a_native_hypergraph_passes_labels_on_through_its_hyperedges():
    graph = tc.datasets.synthetic(600)
    data = tc.data.from_incidence(tc.data.incidence(tc.HypergraphKernelLifting(k=4)(graph)), x=graph.x, y=graph.y)
    train, val, cal, test = tc.split_nodes(data, (0.08, 0.02, 0.5, 0.4))
    model = tc.ConformalNodeClassifier(**QUICK).fit(data, train, val).calibrate(cal)
    with_them, without = (
        model.predict_distribution(test, propagate=flag).log_prob(data.y[test]) for flag in (True, False)
    )
    assert with_them.mean() > without.mean()


def test_a_named_backbone_propagates_only_when_asked():
    data, kind, _ = problem(nodes=900)
    train, val, cal, test = tc.split_nodes(data, (0.1, 0.3, 0.3, 0.3))
    model = kind(backbone="mlp", conditions=[]).fit(data, train, val)
    assert model.calibrate(cal).layer_.propagation_ is None
    plain = model.predict_set(test).sum()
    assert model.set_params(propagate=True).calibrate(cal).predict_set(test).sum() < 0.95 * plain


@pytest.mark.parametrize("options", [{"nonconformity": "daps"}, {"weights": "inverse_degree"}])
def test_auto_holds_back_where_true_is_refused(options):
    _, model, cal, _ = fitted("classification")
    assert model.set_params(**options).calibrate(cal).layer_.propagation_ is None
    with pytest.raises(ValueError, match="cannot be propagated"):
        model.set_params(propagate=True).calibrate(cal)


def test_auto_turns_off_for_clustered_calibration_nodes_and_says_so():
    data, model, cal, test = fitted("classification")
    pool = torch.cat([cal, test])
    clustered, rest = pool[data.y[pool] < 2], pool[data.y[pool] >= 2]
    with pytest.warns(CalibrationWarning, match="not propagated"):
        model.set_params(conditions=[]).calibrate(clustered)
    assert model.layer_.propagation_ is None
    assert "weight on other calibration nodes" in tc.evaluation.differences(model, rest).trait.tolist()


@pytest.mark.parametrize("count", [10, 40, 400])
def test_auto_stays_on_for_random_calibration_nodes(count):
    _, model, cal, test = fitted("classification")
    kernel, rng = model.propagation_.kernel(model.state_.structure), np.random.default_rng(0)
    draws = (np.split(rng.permutation(torch.cat([cal, test]).numpy()), [count]) for _ in range(300))
    assert not any(closeness(kernel, *parts).clearly_differs for parts in draws)


def test_predict_says_when_it_does_not_propagate():
    data = tc.datasets.synthetic(700)
    data.y[tc.data.degrees(data) < 5] = -1
    with pytest.warns(CalibrationWarning, match="not propagated to the nodes near them"):
        tc.predict(data, **QUICK)
    with pytest.raises(ValueError, match="propagation needs random labels"):
        tc.predict(data, backbone="gcn", propagate=True, **QUICK)


@pytest.mark.parametrize(
    ("labels", "options", "calibrating"),
    [
        (240, {}, 80),
        (252, {}, 126),
        (252, {"propagate": False}, 84),
        (252, {"backbone": "gcn"}, 84),
        (252, {"nonconformity": "daps"}, 84),
        (252, {"backbone": "gcn", "propagate": True}, 126),
    ],
)
def test_predict_calibrates_on_half_where_labels_are_many_and_propagated(labels, options, calibrating):
    data = tc.datasets.synthetic(400)
    data.y[np.random.default_rng(0).permutation(400)[labels:]] = -1
    assert len(prediction(data, alpha=0.2, **QUICK, **options).model.calibration_[0]) == calibrating
