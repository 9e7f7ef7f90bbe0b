"""Set sizes and interval lengths at alpha = 0.05, by CF-GNN's protocol, with the pool's labels hidden from `fit`."""

import time
from functools import cache

import numpy as np
import torch

import topo_conformal as tc
from topo_conformal.data.nodes import without_labels
from topo_conformal.layer import CLASS_SCORES

from .common import geometric_mean, graph, header, in_new_process, row

ALPHA, SEEDS = 0.05, (0, 1, 2)
CLASSES = ("cora_ml", "citeseer_full", "chameleon_filtered", "dblp", "amazon_photo", "coauthor_cs")
COUNTIES = ("county_education", "county_election", "county_income", "county_unemployment")
VALUES = ("anaheim", "chicago", *COUNTIES, "twitch_ptbr")
HELD_OUT = ("chicago",)  # no default was chosen on it. The county graphs count as one, and so as tuned on
BASELINES = ("gcn", "graphsage", "mlp")
DEFAULT = {"conditions": "auto", "allow_empty": False}
MARGINAL = {"conditions": [], "allow_empty": True}
# CF-GNN by its authors' code, for seed 0, on one core of a 2.6 GHz Xeon: size and seconds.
AUTHORS = {
    "cora_ml": (2.51, 1539),
    "citeseer_full": (2.50, 838),
    "anaheim": (2.09, 187),
    "chicago": (2.12, 470),
    "county_education": (2.94, 96),
    "county_election": (1.02, 79),
    "county_income": (2.59, 90),
    "county_unemployment": (2.69, 84),
}


def fitted(name, seed, **options):
    data, values = graph(name), name in VALUES
    n, order = data.num_nodes, np.random.RandomState(seed).permutation(data.num_nodes)
    train, val, pool = np.split(order, np.cumsum([int((0.5 if values else 0.2) * n), int(0.1 * n)]))
    kind = tc.ConformalNodeRegressor if values else tc.ConformalNodeClassifier
    model, start = kind(alpha=ALPHA, random_state=seed, **options), time.perf_counter()
    model.fit(without_labels(data, keep=np.r_[train, val]), train, val)
    return model, data.y, pool, time.perf_counter() - start


def measured(model, y, pool, draws=50, calibration=1000, test=2000):
    """Return the mean size, the coverage, and that of the worst guaranteed group, over calibration draws."""
    rng, size, sizes = np.random.default_rng(0), min(calibration, len(pool) // 2), []
    hits, seen = np.zeros(len(pool)), np.zeros(len(pool))
    for _ in range(draws):
        cal, rows, _ = np.split(rng.permutation(len(pool)), [size, size + test])
        regions = model.calibrate(pool[cal], y[pool[cal]]).predict_region(pool[rows])
        sizes.append(tc.metrics.mean_size(regions))
        hits[rows] += np.asarray(tc.metrics.covered(regions, y[pool[rows]]))
        seen[rows] += 1
    coverage = [hits[mask].sum() / seen[mask].sum() for mask in model.layer_.group_masks(pool, y[pool]).values()]
    return np.array([np.mean(sizes), coverage[0], min(coverage)])


@cache
def _one_result(name, seed, **options):
    model, y, pool, seconds = fitted(name, seed, **options)
    marginal = measured(model.set_params(**MARGINAL), y, pool)
    return *marginal[:2], seconds


def result(name, seeds=SEEDS, **options):
    """Return the size and the coverage without conditions, and the seconds of `fit`."""
    return np.mean([_one_result(name, seed, **options) for seed in seeds], axis=0)


@cache
def default_fits(name):
    return [fitted(name, seed) for seed in SEEDS]


@cache
def of_default(name, propagate="auto"):
    """Return what `measured` does for the default model: with default conditions, and with none."""
    return [
        np.mean(
            [
                measured(model.set_params(propagate=propagate, **setting), y, pool)
                for model, y, pool, _ in default_fits(name)
            ],
            axis=0,
        )
        for setting in (DEFAULT, MARGINAL)
    ]


def _size(fits, score, setting, draws):
    return np.mean(
        [measured(m.set_params(nonconformity=score, **setting), y, pool, draws)[0] for m, y, pool, _ in fits]
    )


@cache
def with_best_score(name, backbone):
    """Return a backbone's smallest size and its method: with default conditions, and with none.

    Every score gets 4 draws a seed, and the two best get all 50.
    """
    if name in VALUES:
        scores = ("absolute", "normalized", "cqr")
        fits = {
            score: [fitted(name, seed, backbone=backbone, nonconformity=score) for seed in SEEDS] for score in scores
        }
    else:
        scores = [score for score in CLASS_SCORES if score != "hyperedge_diffusion"]
        same_for_all = [fitted(name, seed, backbone=backbone) for seed in SEEDS]
        fits = dict.fromkeys(scores, same_for_all)
    best = []
    for setting in (DEFAULT, MARGINAL):
        first = sorted(scores, key=lambda score: _size(fits[score], score, setting, 4))[:2]
        best.append(min((_size(fits[score], score, setting, 50), f"{backbone}, {score}") for score in first))
    return best


def ratio(name, size, baseline, least):
    """For classes it is that of the excess over the `least` size that a method can have."""
    return size / baseline if name in VALUES else max(size - least, 0.01) / max(baseline - least, 0.01)


def _against_baselines(title, names):
    columns = (
        "default",
        "best baseline",
        "ratio",
        "coverage",
        "worst group",
        "no conditions",
        "best baseline",
        "ratio",
    )
    header(title, "graph", *columns)
    ratios = []
    for name in names:
        ours = of_default(name)
        theirs = [*map(min, zip(*(with_best_score(name, backbone) for backbone in BASELINES), strict=True))]
        ratios.append(
            [ratio(name, a[0], b[0], least) for a, b, least in zip(ours, theirs, (1, 1 - ALPHA), strict=True)]
        )
        cells = [[f"{a[0]:.3f}", "{:.3f} ({})".format(*b), r] for a, b, r in zip(ours, theirs, ratios[-1], strict=True)]
        row(f"{name} (held out)" if name in HELD_OUT else name, *cells[0], *ours[0][1:], *cells[1])
    default, marginal = map(geometric_mean, np.transpose(ratios))
    row("geometric mean", "", "", default, "", "", "", "", marginal)


def classes():
    _against_baselines("Classes: mean set size", CLASSES)


def values():
    _against_baselines("Values: mean interval length", VALUES)


def many_classes():
    data = graph("wordnet", "more_graphs")
    n, order = data.num_nodes, np.random.RandomState(0).permutation(data.num_nodes)
    train, val, pool = np.split(order, np.cumsum([n // 2, n // 4]))
    model = tc.ConformalNodeClassifier().fit(without_labels(data, keep=np.r_[train, val]), train, val)
    header("wordnet's 45 classes at α = 0.1", "conditions", "size", "coverage", "worst group", "groups of classes")
    for title, setting in (("default", DEFAULT), ("none", MARGINAL)):
        figures = measured(model.set_params(**setting), data.y, pool, calibration=n // 20, test=n // 5)
        row(title, *figures, int((model.groups_.condition == "label").sum()))


def cfgnn():
    header(
        "CF-GNN on a GCN, seed 0",
        "graph",
        "authors' size",
        "before",
        "ours",
        "auto",
        "authors' seconds",
        "ours, one core",
    )
    ratios, threads = [], torch.get_num_threads()
    for name, (size, seconds) in AUTHORS.items():
        options = {"backbone": "gcn", "nonconformity": "cqr" if name in VALUES else "auto"}
        torch.set_num_threads(1)
        before, (after, _, ours) = result(name, (0,), **options)[0], result(name, (0,), correction="cfgnn", **options)
        torch.set_num_threads(threads)
        auto = result(name, (0,))[0]
        row(name, size, before, after, auto, seconds, ours)
        ratios.append([before / size, after / size, auto / size, 1.0, ours / seconds])
    row("geometric mean ratio", 1, *map(geometric_mean, np.transpose(ratios)))


def _fit_large(task):
    data = tc.datasets.synthetic(200_000, task=task)
    train, val, cal, test = tc.split_nodes(data)
    model = (tc.ConformalNodeRegressor if task == "regression" else tc.ConformalNodeClassifier)()
    start = time.perf_counter()
    model.fit(data, train, val).calibrate(cal).predict_table(test)
    return time.perf_counter() - start


def large():
    header("Default estimators on 200,000 generated nodes", "task", "seconds", "peak GiB")
    for task in ("classification", "regression"):
        row(task, *in_new_process(_fit_large, task))


PARTS = (classes, values, many_classes, cfgnn, large)
