from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy import special
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import QUICK, problem, regions
from topo_conformal.models.stack import RECIPES, recipes
from topo_conformal.models.stack.evidence import Evidence
from topo_conformal.models.stack.folds import Folds
from topo_conformal.models.stack.forest import Forest
from topo_conformal.models.stack.frame import Graph
from topo_conformal.models.stack.logistic import Logistic
from topo_conformal.models.stack.regressors import Regressor
from topo_conformal.models.stack.vote import Vote
from topo_conformal.parts import BY_KIND, BY_TAG, saved
from topo_conformal.predictive import ValuePredictive


def test_a_forest_of_arrays_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x, y, new = rng.normal(size=(200, 5)).round(1), rng.normal(size=(200, 3)), rng.normal(size=(3000, 5))
    model = ExtraTreesRegressor(10, min_samples_leaf=2, random_state=0).fit(x, y)
    np.testing.assert_allclose(Forest.of(model.estimators_, 0.1)(new), model.predict(new), atol=1e-6)


def test_logistic_regression_over_hops_is_that_on_the_smoothed_features():
    rng = np.random.default_rng(0)
    x, y, mean = rng.normal(size=(90, 4)), rng.integers(3, size=90), sp.csr_array(rng.dirichlet([0.05] * 90, 90))
    seen = rng.random((2, 90)) < 0.7
    ours = Logistic.fit(x, mean, 2, np.eye(3)[y] * seen[:, :, None], ridge=1.0)(x, mean)
    table = np.hstack([x, mean @ x, mean @ (mean @ x)])
    for fold, rows in enumerate(seen):
        np.testing.assert_allclose(
            ours[fold], LogisticRegression().fit(table[rows], y[rows]).predict_proba(table), atol=5e-3
        )


def test_a_labelled_node_gets_the_prediction_of_the_fold_that_did_not_see_it():
    folds = Folds(np.array([7, 2, 9, 0, 4, 5, 11]), count=5)
    merged = folds.merge([np.isin(np.arange(12), train).astype(float) + 1 for train, _ in folds])
    np.testing.assert_array_equal(merged, np.ones(12))


def test_two_hops_never_return_a_nodes_own_value():
    data = problem(nodes=40)[0]
    data.edge_weight = torch.full((data.num_edges,), 0.75)
    links = tc.data.adjacency(data)
    walks = (links @ links).toarray()
    np.fill_diagonal(walks, 0)
    np.testing.assert_allclose(Graph(data, None).two_hops_away(np.eye(40)), walks, atol=1e-12)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_cfgnn_shrinks_the_sets_of_a_model_that_ignores_the_graph(task):
    data, kind, _ = problem(task, 2000)
    data.y = problem(nodes=2000)[0].y.to(data.y.dtype)  # the community, which neighbours share
    train, val, cal, test = tc.split_nodes(data, (0.2, 0.3, 0.25, 0.25))
    models = (kind(backbone="mlp", correction=choice, conditions=[]) for choice in (None, "cfgnn"))
    before, after = (tc.metrics.mean_size(regions(m.fit(data, train, val).calibrate(cal), test)) for m in models)
    assert after < 0.97 * before


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_fit_hands_back_what_predict_would_give(task):
    data, kind, (train, val, _, _) = problem(task, 160)
    model = kind(**QUICK).fit(data, train, val)
    first, again = model.predict_distribution(), model.predict_distribution(data=data)
    torch.testing.assert_close(again.entropy(), first.entropy())
    assert torch.equal(model.predict(data=data), model.predict())


def test_a_source_joins_a_stack_with_one_class_and_one_line(monkeypatch, tmp_path):
    @saved("a test's source", "slope")
    @dataclass
    class Parity(Regressor):
        slope: float = 0.0

        def learn(self, problem, graph):
            nodes = graph.folds.nodes
            self.slope = np.polyfit(nodes % 2, graph.y[nodes], 1)

        def predict(self, graph):
            return ValuePredictive(np.polyval(self.slope, np.arange(len(graph.y)) % 2))

    def with_parity(problem, process):
        stack = recipes.for_values(problem, process)
        stack.sources.insert(0, Parity("parity"))
        stack.sources[-1].needs.append("parity")
        return stack

    try:
        monkeypatch.setitem(RECIPES, "regression", with_parity)
        data, kind, (train, val, _, _) = problem("regression", 160)
        data.y = (torch.arange(160) % 2).float()
        kind(**QUICK).fit(data, train, val).save(tmp_path / "model")
        loaded = tc.load(tmp_path / "model")
        assert next(iter(loaded.choices_["sources"])) == "parity"
        assert (loaded.predict(data=data) - data.y).abs().max() < 0.5
    finally:
        del BY_TAG["a test's source"], BY_KIND[Parity]


def test_a_vote_on_few_nodes_of_each_class_still_knows_how_common_each_is():
    rng = np.random.default_rng(0)
    y = (rng.random(40_000) < 0.02).astype(int)
    signal = rng.normal(size=40_000) + 2 * y
    view = np.column_stack([0 * signal, signal]).astype(np.float32)
    graph = Graph(Data(y=torch.tensor(y), num_nodes=len(y)), Folds(np.arange(len(y)), 3))
    vote = Vote("vote", forest_share=0)
    probabilities = vote.fit(None, graph, Evidence("signal", view, 0 * view)).probabilities()[:, 1]
    # Bayes' rule gives the log-odds 2 · signal - 2 + log(0.02 / 0.98).
    assert np.abs(probabilities - special.expit(2 * signal - 2 + np.log(0.02 / 0.98))).mean() < 0.003
