"""Counts, prices, zeros and shares, and single wild values: median interval lengths at alpha = 0.1."""

import numpy as np
import torch
from scipy import special

import topo_conformal as tc
from topo_conformal.data.nodes import without_labels

from .common import graph, header, row

NODES, DRAWS, WILD = 1500, 20, 999999.0
# Each turns a standardised signal into labels.
KINDS = {
    "counts": lambda signal, rng: rng.poisson(np.exp(1 + signal)),
    "log-normal": lambda signal, rng: np.exp(8 + 2 * signal),
    "many zeros": lambda signal, rng: (signal + rng.normal(0, 0.3, len(signal)) > 0) * np.exp(3 + signal),
    "shares": lambda signal, rng: special.expit(2 * signal - 1),
    "shares with 0 and 1": lambda signal, rng: rng.binomial(20, special.expit(2 * signal - 1)) / 20,
}


def generated(kind, seed=0):
    data = tc.datasets.synthetic(NODES, task="regression", random_state=seed)
    signal = ((data.y - data.y.mean()) / data.y.std()).double().numpy()
    data.y = torch.tensor(KINDS[kind](signal, np.random.default_rng(seed)), dtype=torch.float64)
    return data


def split(data, seed=0):
    order = np.random.RandomState(seed).permutation(data.num_nodes)
    return np.split(order, [int(0.5 * data.num_nodes), int(0.6 * data.num_nodes)])


def measured(data, seed=0, **options):
    """Return the model, and the answers and labels of the test nodes of all calibration draws."""
    train, val, pool = split(data, seed)
    kind = tc.ConformalNodeRegressor if data.y.is_floating_point() else tc.ConformalNodeClassifier
    model = kind(random_state=seed, progress=False, **options)
    model.fit(without_labels(data, keep=np.r_[train, val]), train, val)
    rng, answers, labels = np.random.default_rng(seed), [], []
    for _ in range(DRAWS):
        cal, test = np.array_split(rng.permutation(pool), 2)
        answers.append(model.calibrate(cal, data.y[cal]).predict_region(test).numpy())
        labels.append(data.y[test].numpy())
    return model, np.concatenate(answers), np.concatenate(labels)


def median_length(intervals):
    return float(np.median(tc.metrics.sizes(intervals)))


def transforms():
    header(
        "Median length with each transform, all with bounds='auto' but the first; seed 0",
        *("labels", "neither", "no transform", "sqrt", "log", "logit", "auto", "chosen", "ratio to the best"),
        *("coverage", "ends outside the range"),
    )
    for name in ("chameleon_traffic", *KINDS):
        data = generated(name) if name in KINDS else graph(name, "more_graphs")
        upper = 1 if name.startswith("shares") else np.inf
        model, intervals, y = measured(data)
        chosen, length = model.choices_["transform"], median_length(intervals)
        lengths = {chosen: length}
        for transform in {None, "sqrt", "log", "logit" if upper == 1 else "log"} - {chosen}:
            lengths[transform] = median_length(measured(data, transform=transform)[1])
        neither = median_length(measured(data, transform=None, bounds=None)[1])
        by_hand = [lengths.get(transform, "") for transform in (None, "sqrt", "log", "logit")]
        ratio = length / min(neither, *lengths.values())
        outside = int(((intervals < 0) | (intervals > upper)).sum())
        row(name, neither, *by_hand, length, chosen, ratio, tc.metrics.coverage(intervals, y).estimate, outside)


def _size(data, backbone):
    answers = measured(data, backbone=backbone)[1]
    return median_length(answers) if data.y.is_floating_point() else float(tc.metrics.mean_size(answers))


def wild_values():
    header(
        "One 999999 at a training node: median length, or mean set size; seed 0",
        *("task", "backbone", "clean", "wild label", "wild feature"),
    )
    for task, column in (("regression", 5), ("classification", 0)):  # columns that the labels depend on
        data = tc.datasets.synthetic(1000, task=task)
        node, wild_label, wild_feature = split(data)[0][0], data.clone(), data.clone()
        wild_label.y[node] = wild_feature.x[node, column] = WILD
        for backbone in ("auto", "graphsage", "gcn"):
            with_label = _size(wild_label, backbone) if task == "regression" else ""
            row(task, backbone, _size(data, backbone), with_label, _size(wild_feature, backbone))


PARTS = (transforms, wild_values)
