"""Conformal prediction beside MAPIE and TorchCP."""

import sys
import time
from unittest.mock import MagicMock

import numpy as np
import torch
from scipy.optimize import linprog
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyRegressor
from torch.distributions import Categorical

import topo_conformal as tc

from .common import graph, header, row, seconds

TESTS = 20_000


def by_linprog(scores, basis, test):
    result = linprog(-scores, A_eq=basis.T, b_eq=-0.9 * test, bounds=(-0.1, 0.9))
    return np.inf if result.status == 2 else -test @ result.eqlin.marginals


def conditional():
    from mapie.conditional_conformal_prediction import ConditionalSplitConformalRegressor

    header(
        "Conditional thresholds: µs a test point, calibration included",
        "n",
        "d",
        "ours",
        "MAPIE",
        "ratio",
        "of 100, differ",
        "linprog agrees with ours",
    )
    rng = np.random.default_rng(0)
    for n in (500, 2000, 10_000):
        for d in (5, 15, 40):
            # Continuous columns, so that no two test rows are equal: our worst case.
            basis = np.column_stack([np.ones(n + TESTS), rng.random((n + TESTS, d - 1))])
            scores = np.abs(rng.normal(size=n)) * (1 + basis[:n, 1])
            thresholds = tc.conformal.conditional_thresholds(scores, basis[:n], basis[n:], 0.1)
            ours = seconds(lambda: tc.conformal.conditional_thresholds(scores, basis[:n], basis[n:], 0.1)) / TESTS
            zero = DummyRegressor(strategy="constant", constant=0).fit(basis[:2], [0, 0])
            peer, start = ConditionalSplitConformalRegressor(lambda x: x, zero), time.perf_counter()
            peer.conformalize(basis[:n], scores).predict_interval(basis[n : n + 1])
            calibration, start = time.perf_counter() - start, time.perf_counter()
            upper = peer.predict_interval(basis[n : n + 100])[1][:, 1, 0]  # its time is linear in test points
            theirs = (time.perf_counter() - start) / 100 + calibration / TESTS
            differ = np.flatnonzero(~np.isclose(upper, thresholds[:100]))
            right = [np.isclose(thresholds[i], by_linprog(scores, basis[:n], basis[n + i])) for i in differ[:3]]
            row(n, d, 1e6 * ours, 1e6 * theirs, theirs / ours, len(differ), f"{sum(right)} of {len(right)}")


class Softmax(ClassifierMixin, BaseEstimator):
    """A fitted scikit-learn classifier whose input is the logits."""

    def fit(self, logits, y=None):
        self.classes_ = np.arange(logits.shape[1])
        return self

    def predict_proba(self, logits):
        return torch.from_numpy(logits).softmax(1).numpy()

    def predict(self, logits):
        return logits.argmax(1)


def problem(n):
    data, generator = tc.datasets.synthetic(n), torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(n, 10, generator=generator)
    data.y = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    return data, logits, *tc.split_nodes(data, (0.5, 0.5))


def split():
    for module in ("torchsort", "torchvision", "torchvision.models", "transformers"):  # imported, but unused here
        sys.modules.setdefault(module, MagicMock())
    from mapie.classification import SplitConformalClassifier
    from torchcp.classification import predictor, score
    from torchcp.graph.score import DAPS

    header(
        "Split conformal from logits to sets, in ms",
        "nodes",
        "score",
        "ours",
        "TorchCP",
        "MAPIE",
        "ratio to the faster",
        "ratio, given the Categorical",
    )
    for n in (3000, 1_000_000):
        data, logits, cal, test = problem(n)

        def torchcp(name):
            if name == "daps":
                scores = DAPS(data, score.APS())(logits)
                return scores[test] <= predictor.SplitPredictor(score.APS())._calculate_conformal_value(
                    scores[cal, data.y[cal]], 0.1
                )
            peer = predictor.SplitPredictor(score.LAC() if name == "lac" else score.APS())
            peer.calculate_threshold(logits[cal], data.y[cal], 0.1)
            return peer.predict_with_logits(logits[test])

        def mapie(name):
            peer = SplitConformalClassifier(Softmax().fit(logits), conformity_score=name)
            return peer.conformalize(logits[cal].numpy(), data.y[cal].numpy()).predict_set(logits[test].numpy())

        def layer(name, ready=None):  # on a copy of the edges for DAPS, so that nothing about the graph is remembered
            fresh = data.clone() if name == "daps" else data
            predictive = ready or Categorical(logits=logits, validate_args=False)
            return tc.ConformalLayer(0.1, name, []).calibrate(fresh, predictive, cal).predict_set(test)

        for name in ("lac", "aps", "daps"):
            layer(name)
            ours, first = seconds(lambda: layer(name)), seconds(lambda: torchcp(name))
            ready = Categorical(logits=logits)
            given = seconds(lambda: layer(name, ready))
            second = np.inf if name == "daps" else seconds(lambda: mapie(name))
            row(
                f"{n:,}",
                name,
                1e3 * ours,
                1e3 * first,
                "none" if name == "daps" else 1e3 * second,
                min(first, second) / ours,
                min(first, second) / given,
            )


def million():
    data, logits, _, _ = problem(1_000_000)
    header("Conditional sets for a million nodes, ten classes", "conditions", "calibration nodes", "seconds")
    for conditions, size in (("auto", 10_000), ("auto", 250_000), (["label", "degree", "softmax"], 10_000)):
        layer = tc.ConformalLayer(conditions=conditions)
        elapsed = seconds(
            lambda: layer.calibrate(data.clone(), Categorical(logits=logits), np.arange(size)).predict_set()
        )
        row(conditions, f"{size:,}", elapsed)


def groups():
    header("Coverage over 100 draws at α = 0.1", "graph", "conditions", "overall", "bound", "worst group", "size")
    for name, backbone in [
        *((name, "gcn") for name in ("cora_ml", "dblp", "amazon_photo", "tolokers", "county_income")),
        ("cora_ml", "unigcn"),
    ]:
        data = graph(name)
        classes = not data.y.is_floating_point()
        train, val, pool = tc.split_nodes(data, (0.2, 0.1, 0.7))
        kind = tc.ConformalNodeClassifier if classes else tc.ConformalNodeRegressor
        # The upper bound on coverage is for the exact method, which may leave the prediction out.
        model = kind(backbone=backbone, posterior=None if classes else "laplace", allow_empty=True)
        model.fit(data, train, val)
        tables, size = {"[]": [], "auto": []}, min(1000, len(pool) // 2)
        for draw in range(100):
            cal, test = tc.split_nodes(data, (size, len(pool) - size), pool, draw)
            masks = model.set_params(conditions="auto").calibrate(cal).layer_.group_masks(test, data.y[test])
            d = 1 + len(model.groups_) - model.groups_.condition.nunique()
            for label, conditions in (("auto", "auto"), ("[]", [])):
                model.set_params(conditions=conditions).calibrate(cal)
                regions = model.predict_set(test) if classes else model.predict_interval(test)
                tables[label].append(tc.metrics.coverage_by_group(regions, data.y[test], masks))
        for label, parts in tables.items():
            pooled = sum(t.coverage * t.nodes for t in parts) / sum(t.nodes for t in parts)
            bound = 0.9 + (d if label == "auto" else 1) / (size + 1)
            title = name if backbone == "gcn" else f"{name}, lifted"
            row(title, label, pooled.iloc[0], bound, pooled.min(), np.mean([t["size"].iloc[0] for t in parts]))


PARTS = (conditional, split, million, groups)
