"""Laplace beside laplace-torch, the posteriors beside one another, and add-one-in beside split conformal."""

import copy
import time
from itertools import product

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_geometric.data import Data

import topo_conformal as tc

from .common import graph, header, in_new_process, row, seconds


class OnNodes(nn.Module):
    """The network with node indices as its inputs, which is how laplace-torch can take a graph."""

    def __init__(self, net, data):
        super().__init__()
        self.net, self.data = net, [data]

    def forward(self, nodes):
        return self.net(self.data[0]).index_select(0, nodes.flatten())


def laplace_torch(model, inputs, y, train, weights, structure, batch, backend):
    import laplace

    values = y.is_floating_point()
    peer = laplace.Laplace(model, "regression" if values else "classification", weights, structure, backend=backend)
    peer.fit(DataLoader(TensorDataset(inputs[train], y[train, None] if values else y[train]), batch_size=batch))
    peer.optimize_prior_precision(pred_type="glm", method="marglik")
    # Ours gives only each output's own variance, so the peer need give no more.
    return [peer(part, diagonal_output=True) for part in inputs.split(batch)]


def laplace_torch_seconds(model, inputs, y, train, weights, structure):
    """The peer's time with the best of its backends and batch sizes."""
    from laplace import curvature  # here, so that no clock runs during the import

    if weights == "last_layer":
        plain = curvature.CurvlinopsGGN if structure == "kron" else curvature.GGNInterface
        settings = product((128, 1024), (plain, curvature.BackPackGGN))
    else:  # BackPACK knows only torch's own layers, and both smaller and larger batches are slower
        settings = [(32, curvature.GGNInterface)]
    times = []
    for batch, backend in settings:
        own = copy.deepcopy(model)  # BackPACK leaves hooks on a model, which would slow whoever came next
        times.append(seconds(lambda: laplace_torch(own, inputs, y, train, weights, structure, batch, backend)))
    return min(times)


def fitted(data, width):
    train, val = tc.split_nodes(data, (0.2, 0.1))
    net = tc.nn.build("gcn", data.num_features, width, 1 if data.y.is_floating_point() else int(data.y.max()) + 1)
    tc.nn.train(net, data, train, val)
    return net, train


def last_layer():
    """Ours also solves for the mode at each λ, as the evidence needs; `refit=False` does only what the peer does."""
    columns = ("ours", "laplace-torch, given embeddings", "ratio", "both given embeddings", "and refit=False")
    header("Last layer: fit, tune, predict all nodes, in ms", "graph", "structure", *columns)
    for name in ("cora", "dblp", "county_income"):
        data = graph(name)
        net, train = fitted(data, 64)
        embedded, head = Data(x=net.embed(data).detach(), y=data.y), nn.Sequential(nn.Identity(), net.head)
        for structure in ("full", "kron", "diag"):
            ours = [
                seconds(lambda: tc.bayes.Laplace(structure=structure, refit=refit).fit(model, on, train).predict(on))
                for model, on, refit in ((net, data, None), (net.head, embedded, None), (net.head, embedded, False))
            ]
            theirs = laplace_torch_seconds(head, embedded.x, data.y, train, "last_layer", structure)
            row(name, structure, 1e3 * ours[0], 1e3 * theirs, *(theirs / time for time in ours))


def all_weights():
    header(
        "All weights of the same GCN: fit, tune, predict all nodes, in s",
        "nodes",
        "features",
        "weights",
        "structure",
        "ours",
        "laplace-torch",
        "ratio",
    )
    wide = graph("cora").subgraph(torch.arange(600))
    for data, structure in ((tc.datasets.synthetic(600), "full"), (tc.datasets.synthetic(600), "diag"), (wide, "diag")):
        net, train = fitted(data, 8)
        ours = seconds(lambda: tc.bayes.Laplace("all", structure).fit(net, data, train).predict(data))
        theirs = laplace_torch_seconds(OnNodes(net, data), torch.arange(600), data.y, train, "all", structure)
        row(600, data.num_features, sum(p.numel() for p in net.parameters()), structure, ours, theirs, theirs / ours)


def laplace_on(n):
    data, start = tc.datasets.synthetic(n), time.perf_counter()
    tc.bayes.Laplace().fit(tc.nn.build("gcn", 12, 64, 5), data, np.arange(n // 10)).predict(data)
    return time.perf_counter() - start


def scale():
    header("Last-layer Laplace at width 64, a tenth of the nodes for training", "nodes", "seconds", "peak GiB")
    for n in (100_000, 1_000_000):
        row(f"{n:,}", *in_new_process(laplace_on, n))


def posteriors():
    names = (None, "laplace", "ensemble", "dropout", "gp")
    header("Size at α = 0.1 (coverage), mean of 30 draws", "graph", "backbone", *names)
    regressions = (
        "anaheim",
        "chicago",
        "county_education",
        "county_election",
        "county_income",
        "county_unemployment",
        "twitch_ptbr",
    )
    for name in ("cora_ml", *regressions):
        data = graph(name)
        classes = not data.y.is_floating_point()
        train, val, pool = tc.split_nodes(data, (0.4, 0.1, 0.5))
        kind = tc.ConformalNodeClassifier if classes else tc.ConformalNodeRegressor
        for backbone in ("graphsage", "unisage"):
            cells = []
            for posterior in names:
                model = kind(backbone=backbone, posterior=posterior, conditions=[]).fit(data, train, val)
                predict, results = model.predict_set if classes else model.predict_interval, []
                for draw in range(30):
                    cal, test = tc.split_nodes(data, (0.5, 0.5), pool, draw)
                    model.calibrate(cal)
                    regions = predict(test)
                    results.append((tc.metrics.mean_size(regions), tc.metrics.coverage(regions, data.y[test]).estimate))
                cells.append("{:.2f} ({:.3f})".format(*np.mean(results, axis=0)))
            row(name, backbone, *cells)


def add_one_in():
    header("40 labels at α = 0.1, linear model, 200 draws", "graph", "method", "coverage", "finite length", "infinite")
    for name in ("county_income", "anaheim"):
        data, results = graph(name), {"add-one-in": [], "split, 20 + 20": []}
        net = nn.Linear(data.num_features, 1)
        for draw in range(200):
            first, second, test = tc.split_nodes(data, (20, 20, 50), random_state=draw)
            posterior = tc.bayes.Laplace(prior_precision=4, noise=0.7, refit=True, samples=2000)
            both = torch.cat([first, second])
            full = posterior.fit(net, data, both).sample(data).add_one_in(data, both, test).regions
            layer = tc.ConformalLayer(conditions=[]).calibrate(
                data, posterior.fit(net, data, first).predict(data), second
            )
            for rows, intervals in zip(results.values(), (full, layer.predict_interval(test)), strict=True):
                lengths = tc.metrics.sizes(intervals)
                infinite = np.isinf(lengths)  # where add-one-in has too few draws to rule anything out
                coverage = tc.metrics.coverage(intervals, data.y[test]).estimate
                rows.append((coverage, lengths[~infinite].mean(), infinite.mean()))
        for method, rows in results.items():
            row(name, method, *np.mean(rows, axis=0))


PARTS = (last_layer, all_weights, scale, posteriors, add_one_in)
