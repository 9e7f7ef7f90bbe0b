"""Labels that are not a random sample."""

import copy

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse.csgraph import dijkstra
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import QUICK
from topo_conformal.conformal import CalibrationWarning
from topo_conformal.conformal.weighted import weighted_thresholds
from topo_conformal.data.nodes import without_labels
from topo_conformal.prediction import prediction
from topo_conformal.prediction.blocks import held_out_in_blocks
from topo_conformal.prediction.ratio import effective_size, tamed

OPTIONS = {"backbone": "mlp", "nonconformity": "absolute", **QUICK}


def tilted(nodes=3000):
    """Return a graph in which noisy nodes are labelled less often, and all its true values."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=nodes)
    y = rng.normal(size=nodes) * np.exp(3 * x)
    edges = torch.from_numpy(rng.integers(nodes, size=(2, 3 * nodes)))
    data = Data(x=torch.from_numpy(x[:, None]).float(), y=torch.from_numpy(y), edge_index=edges)
    data.side = torch.arange(nodes) % 2
    return without_labels(data, keep=np.flatnonzero(rng.random(nodes) > 0.1 + 0.8 * x)), y


def covered(table, y):
    return (table.lower <= y[table.id]) & (y[table.id] <= table.upper)


def deviation(model, tests):
    """Return the standard deviation of one draw's coverage, for weighted calibration nodes."""
    return np.sqrt(0.09 / effective_size(model.weights[model.calibration_[0]]) + 0.09 / tests)


def test_the_repair_restores_the_coverage_that_a_shift_takes():
    data, y = tilted()
    plain, repaired = (prediction(data, repair=repair, conditions=[], **OPTIONS) for repair in (False, True))
    margin = 3 * deviation(repaired.model, len(repaired.table))
    assert covered(plain.table, y).mean() < 0.9 - margin
    assert abs(covered(repaired.table, y).mean() - 0.9) < margin
    assert np.isfinite(repaired.table.upper).all()
    assert (plain.claim.kind, repaired.claim.kind) == ("none", "estimate")


def test_the_function_warns_with_the_statement_that_it_returns():
    with pytest.warns(CalibrationWarning) as caught:
        table = tc.predict(tilted()[0], **OPTIONS)
    statement = table.attrs["statement"]
    assert [str(warning.message) for warning in caught] == [statement]
    assert table.attrs["claim"] == "estimate"
    assert statement.startswith("Finding: ")
    assert "automatic groups are not used" in statement
    assert "Guarantee:" not in statement


def test_named_conditions_are_kept_and_covered():
    data, y = tilted()
    result = prediction(data, conditions=["auto", "side"], **OPTIONS)
    assert set(result.model.groups_.condition) == {"all", "side"}
    assert "automatic groups are not used" in result.claim.statement
    assert "  side: 0 (" in result.claim.statement
    margin = 3 * np.sqrt(2) * deviation(result.model, len(result.table))  # each side has half of the nodes
    assert (abs(covered(result.table, y).groupby(result.table.id % 2).mean() - 0.9) < margin).all()


def test_a_random_sample_removes_the_weights_and_brings_the_automatic_groups_back():
    data, y = tilted()
    first = prediction(data, conditions=["auto", "side"], **OPTIONS)
    sample = first.sample.id.tolist()
    data.y[sample] = torch.from_numpy(y[sample])
    second = prediction(data, first.model, random_labels=sample)
    assert (second.claim.kind, second.model.weights) == ("guarantee", None)
    assert set(second.model.groups_.condition) == {"all", "degree", "side"}


def test_the_users_own_weights_are_kept():
    data, _ = tilted()
    result = prediction(data, weights="inverse_degree", **OPTIONS)
    assert result.model.weights == "inverse_degree"
    assert "weights that you gave" in result.claim.statement


def test_random_labels_get_the_plain_split_and_the_guarantee():
    data = tc.datasets.synthetic(600, task="regression")
    data = without_labels(data, keep=np.random.default_rng(0).permutation(600)[:450])
    result = prediction(data, **OPTIONS)
    train, cal = tc.split_nodes(data, (300, 150))
    by_hand = tc.ConformalNodeRegressor(**OPTIONS).fit(data, train).calibrate(cal)
    assert result.model.predict_interval().equal(by_hand.predict_interval())
    assert result.claim.kind == "guarantee"


def test_the_split_reads_no_label_and_the_weights_no_calibration_label():
    data, _ = tilted()
    first = prediction(data, **OPTIONS).model
    other = copy.copy(data)
    other.y = data.y.clone()
    other.y[first.calibration_[0]] *= -3
    np.testing.assert_array_equal(prediction(other, **OPTIONS).model.weights, first.weights)
    other.y = data.y**2
    np.testing.assert_array_equal(prediction(other, **OPTIONS).model.calibration_[0], first.calibration_[0])


def test_a_saved_repair_stays_an_estimate_in_any_order_of_the_nodes(tmp_path):
    data, _ = tilted()
    data.node_ids = [f"n{node}" for node in range(data.num_nodes)]
    first = prediction(data, **OPTIONS)
    first.model.save(tmp_path / "model")
    last = data.num_nodes - 1
    turned = Data(x=data.x.flip(0), y=data.y.flip(0), edge_index=last - data.edge_index, node_ids=data.node_ids[::-1])
    again = prediction(turned, tmp_path / "model")
    assert again.claim == first.claim
    pd.testing.assert_frame_equal(again.table[::-1].reset_index(drop=True), first.table, rtol=2e-3)


def test_blocks_lie_about_as_far_from_the_training_labels_as_the_unlabelled_nodes():
    edges = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(30, 30)).edges).T
    data = Data(edge_index=torch.from_numpy(edges), num_nodes=900)
    labelled = np.arange(900) < 600
    held = held_out_in_blocks(data, labelled, 200, seed=0)
    assert len(np.unique(held)) == 200
    assert labelled[held].all()
    training = np.setdiff1d(np.arange(600), held)
    hops = dijkstra(tc.data.links(data), indices=training, min_only=True)
    # At random, only 1 in 3⁴ of the held nodes would lack a training neighbour. Of the unlabelled, 9 in 10 do.
    assert np.mean(hops[held] > 1) > 0.5


@pytest.mark.parametrize("count", [9, 20, 40, 500])
@pytest.mark.parametrize("spread", [0.1, 3, 1000])
def test_tamed_weights_keep_every_threshold_finite(count, spread):
    rng = np.random.default_rng(0)
    weights = tamed(spread * rng.normal(size=2000), np.arange(count), alpha=0.1)
    assert np.isfinite(weighted_thresholds(rng.random(count), weights[:count], weights, 0.1)).all()
    assert effective_size(weights[:count]) >= count / 4


def test_a_mild_ratio_is_left_as_it_is():
    log_ratio = np.linspace(0.5, 0, 500)
    np.testing.assert_allclose(tamed(log_ratio, np.arange(400), alpha=0.1), np.exp(log_ratio - 0.5))


def test_a_node_unlike_every_calibration_node_gets_a_higher_threshold():
    scores, log_ratio = np.arange(1.0, 1001), np.r_[np.zeros(1001), 8.0]
    weights = tamed(log_ratio, np.arange(1000), alpha=0.1)
    assert weighted_thresholds(scores, weights[:1000], weights[1000:], 0.1).tolist() == [901, pytest.approx(945, abs=1)]


@pytest.mark.parametrize("count", [3, 8])
def test_many_named_groups_keep_finite_intervals(count):
    data = tc.datasets.synthetic(1200, task="regression")
    data.y[tc.data.degrees(data) < 4] = np.nan
    data.state = torch.arange(1200) % count
    result = prediction(data, conditions=["auto", "state"], **OPTIONS)
    assert result.claim.kind == "estimate"
    assert result.model.groups_.calibration_nodes.min() > 10
    assert np.isfinite(result.table.upper).all()


def test_named_classes_do_not_fill_the_sets():
    data = tc.datasets.synthetic(1500)
    data.y[tc.data.degrees(data) < 4] = -1
    result = prediction(data, conditions=["label"], backbone="gcn", **QUICK)
    assert result.claim.kind == "estimate"
    assert result.table.set_size.min() == 1
