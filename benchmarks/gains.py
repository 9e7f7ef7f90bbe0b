"""What a lifting gains, by the protocol of `set_sizes` and without conditions."""

import time

import numpy as np

import topo_conformal as tc

from .common import geometric_mean, graph, header, row
from .set_sizes import ALPHA, CLASSES, VALUES, default_fits, of_default, ratio, result, with_best_score

LIFTINGS = ("multiscale", "kernel", "khop", "knn")
BACKBONES = ("kernelnet", "unigcn")


def _lifting_seconds(name):
    data, start = graph(name), time.perf_counter()
    tc.MultiscaleKernelLifting(feature_lifting=None)(data)
    return time.perf_counter() - start


def _kernelnet(title, names):
    columns = ("kernelnet", "the better GNN", "ratio", "seconds", "of which lifting", "the GNN's seconds")
    header(f"kernelnet against GCN and GraphSAGE: {title}", "graph", *columns)
    ratios = []
    for name in names:
        ours = with_best_score(name, "kernelnet")[1]
        theirs = min(with_best_score(name, backbone)[1] for backbone in ("gcn", "graphsage"))
        seconds = [result(name, backbone=method.split(",")[0])[2] for _, method in (ours, theirs)]
        lifting = _lifting_seconds(name)
        ratios.append(
            [ratio(name, ours[0], theirs[0], 1 - ALPHA), *(np.array([seconds[0] - lifting, seconds[0]]) / seconds[1])]
        )
        sizes = [f"{ours[0]:.3f} ({ours[1].split(', ')[1]})", "{:.3f} ({})".format(*theirs)]
        row(name, *sizes, ratios[-1][0], seconds[0], lifting, seconds[1])
    size, training, whole = map(geometric_mean, np.transpose(ratios))
    row("geometric mean", "", "", size, f"{whole:.2f} times", f"{training:.2f} times without", "")


def _default(title, names):
    header(f"The default model: {title}", "graph", "lifted", "not lifted", "ratio", "seconds", "seconds, not lifted")
    ratios = []
    for name in names:
        lifted = of_default(name)[1][0]
        seconds = np.mean([seconds for *_, seconds in default_fits(name)])
        plain, _, plain_seconds = result(name, lifting=None)
        ratios.append(ratio(name, lifted, plain, 1 - ALPHA))
        row(name, f"{lifted:.3f}", f"{plain:.3f}", ratios[-1], seconds, plain_seconds)
    row("geometric mean", "", "", geometric_mean(ratios), "", "")


def _liftings(title, names):
    header(f"Four liftings under the same backbones: {title}", "graph", "backbone", *LIFTINGS)
    for backbone in BACKBONES:
        for name in names:
            options = [
                {} if (backbone, lifting) == ("kernelnet", "multiscale") else {"lifting": lifting}
                for lifting in LIFTINGS
            ]
            sizes = [result(name, backbone=backbone, **option)[0] for option in options]
            row(name, backbone, *(f"**{size:.3f}**" if size == min(sizes) else f"{size:.3f}" for size in sizes))


def kernelnet_classes():
    _kernelnet("classes", CLASSES)


def kernelnet_values():
    _kernelnet("values", VALUES)


def default_classes():
    _default("classes", CLASSES)


def default_values():
    _default("values", VALUES)


def liftings_classes():
    _liftings("classes", CLASSES)


def liftings_values():
    _liftings("values", VALUES)


def cora():
    """Accuracy with TopoBench's split: half of the nodes for training, and a quarter each to validate and to test."""
    data = graph("cora")
    header("Accuracy on Cora in %, over ten splits", "model", "mean", "standard error")
    models = {"default": {}, "default, not lifted": {"lifting": None}}
    for title, options in (models | {name: {"backbone": name} for name in ("kernelnet", "gcn")}).items():
        scores = []
        for seed in range(10):
            train, val, test = tc.split_nodes(data, (0.5, 0.25, 0.25), random_state=seed)
            model = tc.ConformalNodeClassifier(random_state=seed, **options).fit(data, train, val)
            scores.append(100 * (model.predict(test) == data.y[test]).double().mean().item())
        row(title, np.mean(scores), round(np.std(scores, ddof=1) / 10**0.5, 1))


PARTS = (kernelnet_classes, kernelnet_values, default_classes, default_values, liftings_classes, liftings_values, cora)
