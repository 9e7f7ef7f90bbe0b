"""Several data sets, α, conditions and liftings, and the default model."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import topo_conformal as tc
from tests.support import OwnNet
from topo_conformal.estimators import ConformalNodeEstimator

TINY = {"splits": 1, "draws": 2, "cache": False, "training": {"epochs": 3}, "hidden_channels": 8}
ALONE = {"default_model": False, **TINY}
CLASSES, VALUES = (tc.datasets.synthetic(300, task=task) for task in ("classification", "regression"))


@pytest.fixture
def fits(monkeypatch):
    """The estimators that were fitted, each with the labels that it was shown."""
    made, fit = [], ConformalNodeEstimator.fit

    def recorded(model, data, train, val):
        assert np.flatnonzero(tc.data.is_labelled(data.y)).tolist() == sorted([*train, *val])
        made.append(model)
        return fit(model, data, train, val)

    monkeypatch.setattr(ConformalNodeEstimator, "fit", recorded)
    return made


def assert_same(table, parts):
    expected = pd.concat(parts, ignore_index=True)[table.columns]
    pd.testing.assert_frame_equal(table.drop(columns="seconds"), expected.drop(columns="seconds"), check_exact=True)


@pytest.mark.parametrize(
    ("data", "backbone", "options", "trained_at"),
    [
        (CLASSES, "gcn", {}, [0.3]),
        (CLASSES, "auto", {}, [0.3]),
        (VALUES, "mlp", {}, [0.3]),
        (CLASSES, "gcn", {"correction": "cfgnn", "methods": "split"}, [0.3, 0.1]),
        (VALUES, "mlp", {"nonconformity": "cqr", "methods": "split"}, [0.3, 0.1]),
        (VALUES, OwnNet(3), {"methods": "split"}, [0.3, 0.1]),
        (VALUES, "auto", {}, [0.3, 0.1]),
    ],
    ids=["classes", "class stack", "values", "CF-GNN", "quantiles", "own quantiles", "value stack"],
)
def test_several_alphas_give_what_each_gives_alone_with_no_needless_training(data, backbone, options, trained_at, fits):
    table = tc.evaluate(data, backbone, alpha=[0.3, 0.1], **options, **ALONE)
    assert [model.alpha for model in fits] == trained_at
    assert_same(table, [tc.evaluate(data, backbone, alpha=alpha, **options, **ALONE) for alpha in (0.3, 0.1)])
    assert table[table.method == "split"]["size"].diff().iloc[1] > 0


def test_several_data_sets_give_what_each_gives_alone():
    graphs = {"values": VALUES, "classes": CLASSES}
    table = tc.evaluate(graphs, methods="split", bounds=(-50, 50), **ALONE)
    assert table.backbone.tolist() == ["graphsage", "unisage", "gcn", "unigcn"]
    values = tc.evaluate({"values": VALUES}, methods="split", bounds=(-50, 50), **ALONE)
    assert_same(table, [values, tc.evaluate({"classes": CLASSES}, methods="split", **ALONE)])


def test_data_sets_and_targets_get_names():
    club = nx.karate_club_graph()
    nx.set_node_attributes(club, {node: node % 2 for node in club}, "y")
    nodes = pd.DataFrame({"id": range(300), "f": VALUES.x[:, 0].numpy(), "rent": VALUES.y.numpy()})
    read = tc.read_graph(
        edges=pd.DataFrame(VALUES.edge_index.T.numpy(), columns=["from", "to"]), nodes=nodes, target="rent"
    )
    graphs = [CLASSES, read, club, "synthetic"]
    table = tc.evaluate(graphs, "mlp", methods="split", target_name={"data": "topic"}, **ALONE)
    assert table.dataset.tolist() == ["data", "data 2", club.name, "synthetic"]
    assert table.target.tolist() == ["topic", "rent", "y", "y"]


def test_the_default_model_comes_last_and_changes_no_other_row(fits):
    options = {"correction": "cfgnn", "backbone_options": {"layers": 1}, "methods": ["split", "conditional"]}
    table = tc.evaluate(CLASSES, "gcn", **options, **TINY)
    assert table.backbone.tolist() == ["gcn", "gcn", "auto", "auto"]
    default = tc.ConformalNodeClassifier().get_params()
    changed = {name for name, value in fits[1].get_params().items() if value != default[name]}
    assert changed == {"training", "hidden_channels", "random_state", "progress"}
    assert_same(table[:2], [tc.evaluate(CLASSES, "gcn", **options, **ALONE)])


@pytest.mark.parametrize("backbones", [[], ["auto"]])
def test_the_default_model_is_run_once_and_without_a_posterior(backbones):
    table = tc.evaluate(CLASSES, backbones, **TINY)
    assert table[["backbone", "lifting", "method"]].to_numpy().tolist() == [
        ["auto", "auto", "split"],
        ["auto", "auto", "conditional"],
    ]


def test_conditions_are_guaranteed_and_every_method_is_judged_on_them():
    data = tc.datasets.synthetic(1200, task="regression")
    data.noisy = torch.arange(1200) % 4 == 0
    data.y += 30 * data.noisy * torch.randn(1200, generator=torch.Generator().manual_seed(0))
    methods, draws = ["split", "conditional"], 20
    table = tc.evaluate(data, "mlp", methods=methods, conditions=["noisy"], **ALONE | {"draws": draws})
    split, conditional = table.worst_group
    # Split conformal spends all its misses on the noisy quarter, which has 75 calibration and test nodes a draw.
    assert split == pytest.approx(1 - 0.1 * 4, abs=0.08)
    assert conditional == pytest.approx(0.9, abs=4 * (0.09 * 2 / 75 / draws) ** 0.5)


@pytest.mark.parametrize("conditions", [[], ["softmax"]])
def test_conditions_without_groups_leave_the_automatic_ones_to_judge_on(conditions):
    table = tc.evaluate(CLASSES, "gcn", methods="split", conditions=conditions, **ALONE)
    assert_same(table, [tc.evaluate(CLASSES, "gcn", methods="split", **ALONE)])


def test_a_method_of_ones_own_takes_the_conditions():
    table = tc.evaluate(CLASSES, "gcn", methods={"conditional": {}}, conditions="degree", **ALONE)
    assert_same(table, [tc.evaluate(CLASSES, "gcn", methods="conditional", conditions="degree", **ALONE)])
    assert table["size"][0] != tc.evaluate(CLASSES, "gcn", methods="conditional", **ALONE)["size"][0]


def test_a_model_that_fails_on_one_data_set_stands_on_the_other():
    with pytest.warns(RuntimeWarning, match="failed on values"):
        table = tc.evaluate({"values": VALUES, "classes": CLASSES}, OwnNet(5), methods="split", **ALONE)
    assert table.error.astype(bool).tolist() == table.size_change.isna().tolist() == [True, False]
    assert r"split\,\dag & -- & -- & -- & -- \\" in tc.evaluation.to_latex(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": []}, "no data set"),
        ({"data": [CLASSES, tc.datasets.synthetic(20).update({"y": None})]}, "'data 2': The data has no labels"),
        ({"alpha": [0.1, 5]}, "between 0 and 1, got 5"),
        ({"alpha": []}, "empty list"),
        ({"conditions": ["degre"]}, "Did you mean 'degree'"),
        ({"conditions": "y"}, "cannot read the labels"),
        ({"data": {"c": CLASSES, "v": VALUES}, "conditions": "label"}, "'v': The condition 'label' is for class"),
        ({"conditions": [np.zeros(7)]}, "7 rows for 300 nodes"),
        ({"methods": {"mine": {"nonconformity": "apps"}}}, "Did you mean 'aps'"),
        ({"liftings": ["kernal"]}, "kernal"),
        ({"sizes": (0.9, 0.3)}, "sizes must be"),
        ({"target_name": {"dta": "topic"}}, "Did you mean 'data'"),
        ({"out": ["a.tex", "a.eps"]}, "must end in"),
        ({"out": ["a.tex", "a.tex"]}, "would be overwritten"),
        ({"figures": "no/folder"}, "does not exist"),
        ({"figures": __file__}, "is a file"),
        ({"figures": "figures", "figure_format": "eps"}, "Unknown figure format"),
        ({"backbones": [], "default_model": False}, "nothing to evaluate"),
    ],
)
def test_bad_input_is_refused_before_any_training(options, message, fits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError), match=message):
        tc.evaluate(**{"data": CLASSES, **options}, **TINY)
    assert fits == []
    assert list(tmp_path.iterdir()) == []
