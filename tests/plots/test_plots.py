import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from torch.distributions import Normal

import topo_conformal as tc
from tests.support import graph_data
from topo_conformal.evaluation import figures


@pytest.fixture(autouse=True)
def _drawn_and_closed():
    yield
    plt.gcf().canvas.draw()
    plt.close("all")


def test_the_coverage_plot_shows_each_group_and_a_band_that_narrows():
    hits = np.arange(1020) % 4 > 0
    table = tc.metrics.coverage_by_group(np.column_stack([hits, ~hits]), np.zeros(1020), ["$a^$"] * 20 + ["b"] * 1000)
    ax = tc.plots.coverage_plot(table, 0.1)
    assert ax.lines[1].get_xdata().tolist() == [0.75, 0.75]
    assert ax.patches[0].get_width() > 4 * ax.patches[1].get_width()


def band(nodes, draws):
    ax = tc.plots.coverage_plot(pd.DataFrame({"coverage": [0.9], "nodes": [nodes]}), 0.1, draws=draws)
    (bar,) = ax.patches
    return bar.get_x(), bar.get_x() + bar.get_width()


def pooled_coverage(rng, pool, group, draws):
    """Halve one pool of scores again and again, and calibrate and test on the first `group` of them."""
    scores = rng.random(pool)
    order = rng.permuted(np.tile(np.arange(pool), (draws, 1)), axis=1)
    cal, test = np.split(order, 2, axis=1)
    used = cal < group
    ranks = -(-9 * (used.sum(axis=1) + 1) // 10)
    thresholds = np.sort(np.where(used, scores[cal], np.inf), axis=1)[np.arange(draws), ranks - 1]
    return (scores[test] <= thresholds[:, None])[test < group].mean()


@pytest.mark.parametrize(("group", "draws"), [(40, 100), (120, 10), (300, 30)])
def test_a_valid_mean_over_draws_seldom_falls_under_its_band(group, draws):
    rng, runs = np.random.default_rng(0), 400
    rates = np.array([pooled_coverage(rng, 600, group, draws) for _ in range(runs)])
    low, high = band(group / 2, draws)
    most = stats.binom.ppf(0.999, runs, 0.025)
    assert (rates < low).sum() <= most
    assert (rates > high).sum() <= most
    # Nor is the band much wider than it must be, given that the rank's rounding lifts small groups.
    assert 0.9 - low < 3.3 * rates.std()


def test_a_class_at_081_is_chance_in_one_draw_and_not_in_a_hundred():
    assert band(70, 1)[0] < 0.81
    assert band(70, 100)[0] == pytest.approx(0.9 - 1.96 * np.sqrt(0.09 * 2 / 70 / 100), abs=0.001)
    with pytest.raises(ValueError, match="draws must be"):
        band(70, 0)


def test_the_report_draws_the_band_of_its_draws(monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(figures.plots, "coverage_plot", lambda *_, ax, draws: drawn.append(draws))
    options = {"splits": 1, "cache": False, "training": {"epochs": 2}, "out": tmp_path / "report.html"}
    tc.evaluate(
        tc.datasets.synthetic(200), backbones=["gcn"], methods=["split"], draws=7, default_model=False, **options
    )
    assert drawn == [7]
    assert "pooled over 7 draws" in options["out"].read_text("utf-8")


def test_the_size_plot_shows_shares():
    ax = tc.plots.size_plot(np.array([[True, True], [True, False], [True, False], [False, False]]))
    assert [bar.get_height() for bar in ax.patches] == [0.25, 0.5, 0.25]


def test_the_calibration_plot_shows_before_and_after():
    y, normal = np.random.default_rng(0).normal(size=2000) * 3, Normal(torch.zeros(2000), 1)
    for after in (tc.bayes.rescale_stddev(normal, 3), tc.bayes.IsotonicRecalibration().fit(normal, y)):
        gaps = [np.ptp(line.get_xydata(), axis=1).max() for line in tc.plots.calibration_plot(normal, y, after).lines]
        assert gaps[1] > 0.15 > 0.04 > gaps[2]


def test_the_pictures_of_a_graph():
    data, lifting = graph_data(nx.karate_club_graph()), tc.HypergraphKernelLifting(k=5)
    np.testing.assert_allclose(
        tc.plots.kernel_plot(data, lifting, 3).collections[1].get_array(), lifting.similarity(data, 3)
    )
    assert len(tc.plots.hyperedge_plot(lifting(data), most=4).patches) == 4
    assert len(tc.plots.node_plot(tc.datasets.synthetic(600), np.ones(600)).collections[1].get_array()) == 450


def test_a_legend_shows_any_name():
    names, sets = ("_own", "$x^$"), np.eye(2, dtype=bool)
    table, normal = pd.DataFrame({"coverage": [0.9], "nodes": [50]}), Normal(torch.zeros(2), 1)
    for ax in (
        tc.plots.coverage_plot(dict.fromkeys(names, table), 0.1),
        tc.plots.size_plot(dict.fromkeys(names, sets)),
        tc.plots.calibration_plot(normal, [0.0, 1.0], normal, names=names),
    ):
        ax.figure.canvas.draw()
        assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["_own", r"\$x^\$"]


def test_long_intervals_are_shown_in_their_own_units():
    ax = tc.plots.size_plot(np.array([[0, 2e6], [0, 4e6]]))
    ax.figure.canvas.draw()
    assert "3000000" in [label.get_text() for label in ax.get_xticklabels()]


STUDY = pd.DataFrame(
    {
        "dataset": "d",
        "alpha": 0.2,
        "backbone": ["$b^$", "$b^$", "a", "auto"],
        "lifting": ["k=4", "k=4", "none", "auto"],
        "method": ["split", "bayes", "split", "split"],
        "size": [3.0, 2.0, np.inf, 1.0],
        "size_se": [0.5, 0.25, np.nan, 0.125],
        "coverage": 0.85,
        "coverage_se": np.nan,
    }
)


def test_the_comparison_puts_each_result_in_its_models_row():
    ax = tc.plots.comparison_plot(STUDY)
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$b^\$, k=4", "a", "auto (default)"]
    split, bayes = ([bar for bar in bars[2][0].get_segments() if len(bar)] for bars in ax.containers)
    np.testing.assert_allclose(split, [[[2.5, -0.15], [3.5, -0.15]], [[0.875, 1.85], [1.125, 1.85]]])
    np.testing.assert_allclose(bayes, [[[1.75, 0.15], [2.25, 0.15]]])
    assert [(text.get_text(), round(text.get_position()[1])) for text in ax.texts] == [("∞", 1)]
    assert tc.plots.comparison_plot(STUDY, "coverage").lines[0].get_xdata() == [0.8, 0.8]


def test_the_comparison_refuses_rows_that_do_not_compare():
    with pytest.raises(ValueError, match="one data set at one alpha"):
        tc.plots.comparison_plot(STUDY.assign(alpha=[0.1, 0.1, 0.2, 0.2]))
    with pytest.raises(ValueError, match="Did you mean 'size'"):
        tc.plots.comparison_plot(STUDY, "sizes")
