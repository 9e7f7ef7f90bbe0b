"""What the default model gains when the calibration labels are propagated, and what that costs."""

import time

import numpy as np
import torch
from torch.distributions import Categorical

import topo_conformal as tc

from .common import geometric_mean, graph, header, hub_graph, row, seconds
from .set_sizes import ALPHA, CLASSES, DEFAULT, VALUES, default_fits, of_default, ratio


def _sizes(title, names):
    columns = ("default", "not propagated", "ratio", "no conditions", "not propagated", "ratio")
    header(f"Propagated labels: {title}", "graph", *columns, "ms to predict", "not propagated")
    ratios = []
    for name in names:
        cells = []
        for on, off, least in zip(of_default(name), of_default(name, False), (1, 1 - ALPHA), strict=True):
            cells += [f"{on[0]:.3f}", f"{off[0]:.3f}", ratio(name, on[0], off[0], least)]
        ratios.append(cells[2::3])
        model, y, pool, _ = default_fits(name)[0]
        cal, test, _ = np.split(pool, min(1000, len(pool) // 2) + np.array([0, 2000]))
        for propagate in ("auto", False):
            model.set_params(propagate=propagate, **DEFAULT).calibrate(cal, y[cal])
            cells.append(1000 * seconds(lambda: model.predict_region(test), budget=0.2))
        row(name, *cells)
    default, marginal = map(geometric_mean, np.transpose(ratios))
    row("geometric mean", "", "", default, "", "", marginal, "", "")


def classes():
    _sizes("classes", CLASSES)


def values():
    _sizes("values", VALUES)


def few_labels():
    header("predict with few labels, over 20 random choices of them", "graph", "labels", "size", "coverage")
    for name, count in (("cora_ml", 150), ("county_income", 60)):
        data, results = graph(name), []
        for seed in range(20):
            labelled = np.random.RandomState(seed).permutation(data.num_nodes)[:count]
            table = tc.predict(tc.data.nodes.without_labels(data, keep=labelled), random_state=seed)
            truth = data.y.numpy()[table.id]
            if name in CLASSES:
                results.append([table.set_size.mean(), np.mean([*map(list.__contains__, table.set, truth)])])
            else:
                results.append(
                    [(table.upper - table.lower).mean(), np.mean((table.lower <= truth) & (truth <= table.upper))]
                )
        row(name, count, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))


def million():
    n = 1_000_000
    data = hub_graph(n)
    forecast = Categorical(logits=2 * torch.randn(n, 10, generator=torch.Generator().manual_seed(0)))
    y = np.random.default_rng(0).multinomial(1, forecast.probs.double().numpy() * (1 - 1e-6)).argmax(axis=1)
    header(
        "Sets for a million nodes and ten classes, with default conditions",
        "calibration nodes",
        "seconds",
        "not propagated",
    )
    for count in (10_000, 100_000):
        times = []
        for propagate in (tc.Propagation({"edges": 3.0}, 0.3), False):
            start = time.perf_counter()
            tc.ConformalLayer(propagate=propagate).calibrate(data, forecast, range(count), y[:count]).predict_set()
            times.append(time.perf_counter() - start)
        row(f"{count:,}", *times)


PARTS = (classes, values, few_labels, million)
