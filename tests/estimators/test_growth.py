from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import topo_conformal as tc
from tests import forms
from tests.support import QUICK, assert_split_coverage_is_exact, problem, regions


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    "options", [{}, {"backbone": "unigcn", "posterior": "laplace"}, {"backbone": "gcn", "posterior": "gp"}], ids=str
)
def test_a_grown_graph_is_lifted_and_scored_again(task, options):
    grown, kind, _ = problem(task)
    old = grown.subgraph(torch.arange(100))
    model = kind(**options, **QUICK).fit(old, range(60)).calibrate(range(60, 100))
    np.testing.assert_array_equal(regions(model, [70, 5], data=old.clone()), regions(model, [70, 5]))
    with pytest.warns(tc.conformal.CalibrationWarning, match="were in the training graph"):
        assert len(regions(model, range(100, 300), data=grown)) == 200
    model.calibrate(range(100, 200), data=grown)
    assert_split_coverage_is_exact(model, grown.y, np.arange(200, 300))


def test_a_grown_graph_is_matched_by_id():
    data, kind, (train, val, cal, test) = problem()
    data.node_ids, order = [f"n{node}" for node in range(300)], torch.arange(300).roll(17)
    place = order.argsort()
    moved = Data(x=data.x[order], edge_index=place[data.edge_index], node_ids=[f"n{node}" for node in order])
    model = kind(backbone="unigcn", **QUICK).fit(data, train, val).calibrate(cal)
    assert model.predict_table(place[test], data=moved).equals(model.predict_table(test))
    moved.node_ids[0] = "other"
    with pytest.raises(ValueError, match="'n283' is missing"):
        model.predict(data=moved)


def test_classes_features_and_conditions_follow_their_names_and_nodes():
    data, kind, (train, val, cal, _) = problem()
    data.node_ids, data.class_names, data.feature_names = list(range(300)), list("bcdef"), list("ABCDEFGHIJKL")
    model = kind(backbone="gcn", conditions=[np.arange(300) < 100], **QUICK).fit(data, train, val).calibrate(cal)
    table, groups = model.predict_table(), model.groups_
    mirrored = Data(x=data.x.flip(0, 1), edge_index=299 - data.edge_index, y=data.y.flip(0) + 1)
    mirrored.update({"node_ids": data.node_ids[::-1], "feature_names": data.feature_names[::-1]})
    mirrored.class_names = list("abcdef")
    model.set_params(conditions=[np.arange(300) >= 200]).calibrate(299 - cal, data=mirrored)
    assert model.groups_.equals(groups)
    assert model.classes_.tolist() == list("bcdefa")
    assert model.predict_table().set[::-1].tolist() == table.set.tolist()


def test_old_nodes_are_not_exchangeable_with_new_calibration_nodes():
    grown, kind, _ = problem()
    model = kind(backbone="gcn", **QUICK).fit(grown.subgraph(torch.arange(100)), range(60))
    with pytest.warns(tc.conformal.CalibrationWarning, match="not quite exchangeable"):
        model.calibrate(range(100, 300), data=grown).predict_set(range(60, 100))


def with_ids(data):
    data.node_ids = list(range(data.num_nodes))
    return data


@pytest.mark.parametrize("named", [lambda data: data, with_ids], ids=["by position", "by id"])
@pytest.mark.parametrize("form", [lambda data: data, forms.native_hypergraph], ids=["graph", "hypergraph"])
def test_a_graph_that_is_not_the_old_one_grown_is_refused(named, form):
    data, kind, (train, val, cal, _) = problem()
    data, other = form(data), form(problem(seed=1)[0])
    model = kind(backbone="mlp", **QUICK).fit(named(data), train, val).calibrate(cal)
    other_features, other_links = data.clone(), other.clone()
    other_features.x, other_links.x = other.x, data.x
    cases = [(other, "links|features"), (other_links, "links")]
    if named is with_ids:  # the same links on the same ids show that these are the same nodes
        assert len(model.predict_set(data=named(other_features))) == 300
    else:
        cases.append((other_features, "features"))
    for graph, cause in cases:
        for call in (model.predict_set, partial(model.calibrate, cal)):
            with pytest.raises(ValueError, match=f"not the old one grown.*({cause})"):
                call(data=named(graph))


def test_a_node_put_among_the_old_ones_needs_ids_and_with_them_edges_may_go():
    grown, kind, _ = problem()
    old = grown.subgraph(torch.arange(300) != 290)
    with pytest.raises(ValueError, match="give both graphs node_ids"):
        kind(backbone="gcn", **QUICK).fit(old, range(100)).predict(data=grown)
    model = kind(backbone="gcn", **QUICK).fit(with_ids(grown).subgraph(torch.arange(300) != 290), range(100))
    grown.edge_index = grown.edge_index[:, (grown.edge_index != 0).all(dim=0)]
    assert len(model.predict(data=grown)) == 300


AREAS = np.random.default_rng(0).choice(list("abc"), 300)


@pytest.mark.parametrize(
    "options",
    [
        {"conditions": "knowledge_area"},
        {"conditions": ["edge_count"]},
        {"conditions": [AREAS]},
        {"conditions": AREAS},
        {"conditions": [AREAS.tolist()]},
        {"weights": np.where(AREAS == "a", 9.0, 1.0).tolist()},
    ],
    ids=["attribute", "attribute named like one of edges", "array in a list", "array", "list", "weights"],
)
def test_conditions_follow_their_nodes_into_another_order(options, tmp_path):
    data, kind, (train, val, cal, _) = problem("regression")
    data.y = data.y + 20 * torch.tensor(AREAS == "a") * data.x[:, 11].roll(1)
    data.knowledge_area, data.edge_count = AREAS.tolist(), torch.tensor(AREAS == "a").long()
    order = torch.tensor(np.random.default_rng(1).permutation(300))
    shuffled = with_ids(data).subgraph(order)
    model = kind(backbone="gcn", **options, **QUICK).fit(data, train, val).calibrate(cal)
    expected = regions(model, order)
    np.testing.assert_allclose(regions(model, None, data=shuffled), expected, atol=1e-5)
    model.calibrate(order.argsort()[cal], data=shuffled).save(tmp_path / "model")
    np.testing.assert_allclose(regions(tc.load(tmp_path / "model"), None), expected, atol=1e-5)


def test_an_array_that_is_too_short_for_the_grown_graph_is_refused():
    grown, kind, _ = problem()
    model = kind(backbone="gcn", conditions=[AREAS[:200]], **QUICK).fit(grown.subgraph(torch.arange(200)), range(99))
    with pytest.raises(ValueError, match=r"covers 200 nodes.*grown to 300.*attribute"):
        model.calibrate(range(200, 300), data=grown)


@pytest.mark.filterwarnings("ignore::topo_conformal.conformal.CalibrationWarning")
def test_a_class_that_is_new_in_the_grown_graph_has_its_name():
    data, kind, (train, val, cal, _) = problem()
    data.class_names = list("bcdef")
    model = kind(backbone="gcn", conditions="label", **QUICK).fit(data, train, val).calibrate(cal)
    data.class_names, data.y = list("abcdef"), data.y + 1
    assert model.classes_for(data).tolist() == list("bcdefa")
    assert model.predict_set(data=data).shape == model.predict_proba(data=data).shape == (300, 6)
    assert {names[-1] for names in model.predict_table(data=data).set} == {"a"}


def test_nodes_may_be_named_by_their_ids():
    data, kind, parts = problem()
    data.node_ids = [f"{node:05}" for node in range(299, -1, -1)]
    train, val, cal, test = ([data.node_ids[node] for node in part] for part in parts)
    by_id = kind(backbone="gcn", **QUICK).fit(data, train, val).calibrate(cal)
    expected = kind(backbone="gcn", **QUICK).fit(data, *parts[:2]).calibrate(parts[2]).predict_table(parts[3])
    assert by_id.predict_table(test).equals(expected)
    assert by_id.predict_table(test, data=data.subgraph(torch.arange(300).roll(5))).equals(expected)
    with pytest.raises(ValueError, match="No node has the id '7'"):
        by_id.predict(["7"])
