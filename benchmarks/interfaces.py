"""Every public feature through each of its interfaces, on a graph and on one ten times as large."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from torch.distributions import Categorical
from torch_geometric.transforms import GDC
from torch_geometric.utils import from_networkx

import topo_conformal as tc

from .common import header, hub_graph, in_new_process, row, seconds
from .lifting import unseen

SIZES = (3000, 30_000)
FIXED = {"training": {"epochs": 50}}  # so that early stopping does not blur how time grows


def command(line):
    subprocess.run([sys.executable, "-m", "topo_conformal", *line.split()], check=True, capture_output=True)


def _lifting(data, folder):
    lifting, graph = tc.HypergraphKernelLifting(k=8), nx.from_scipy_sparse_array(tc.data.adjacency(data))
    top = {"sparsification_kwargs": {"method": "topk", "k": 8, "dim": 0}, "normalization_out": None}
    peer = GDC(diffusion_kwargs={"method": "heat", "t": 1}, **top)  # dense, so only on the small graph
    diffuse = data.num_nodes < 5000 and (lambda: peer(data))
    yield "lifting", "transform", lambda: lifting(unseen(data)), "PyG's GDC", diffuse
    yield "lifting, Matérn", "transform", lambda: tc.HypergraphKernelLifting("matern", k=8)(unseen(data))
    yield "lifting, heat × RBF", "transform", lambda: tc.HypergraphKernelLifting(feat_kernel="rbf", k=8)(unseen(data))
    yield "lifting", "function", lambda: tc.graph_to_kernel_hypergraph(graph, k=8)
    yield "lifting", "command", lambda: command(f"lift --edges {folder}/edges.csv --out {folder}/out.json")
    yield "from NetworkX", "function", lambda: tc.data.from_networkx(graph), "PyG", lambda: from_networkx(graph)


def _layer(data, net, train, val, cal, test):
    predictive = Categorical(logits=net(data).detach())

    def sets(**options):
        return lambda: tc.ConformalLayer(**options).calibrate(data.clone(), predictive, cal).predict_set(test)

    for conditions in ([], "auto", "softmax", "kernel", "community"):
        yield f"conditions={conditions}", "layer", sets(conditions=conditions)
    for score in ("daps", "snaps"):
        yield score, "layer", sets(nonconformity=score, conditions=[])
    yield "neighbourhood weights", "layer", sets(weights="neighbourhood")
    yield "Laplace", "function", lambda: tc.bayes.Laplace().fit(net, data, train).predict(data)
    yield "graph GP", "function", lambda: tc.bayes.GraphGP().fit(net, data, train, val).predict(data)
    regions = sets()()
    yield "worst slab", "function", lambda: tc.metrics.worst_slab_coverage(regions, data.y[test], data.x[test])


def _whole_way(data, folder, train, val, cal, test):
    values = tc.datasets.synthetic(data.num_nodes, task="regression")

    def fitted(graph, **options):
        kind = tc.ConformalNodeRegressor if graph is values else tc.ConformalNodeClassifier
        return kind(**FIXED, **options).fit(graph, train, val).calibrate(cal)

    for name in ("gcn", "gat", "unigcn", "auto"):
        yield f"classes, {name}", "estimator", lambda: fitted(data, backbone=name).predict_table(test)
    yield "values, auto", "estimator", lambda: fitted(values).predict_table(test)
    yield "CF-GNN", "estimator", lambda: fitted(data, backbone="gcn", correction="cfgnn").predict_table(test)
    model, files = fitted(data, backbone="gcn"), {name: folder / f"{name}.csv" for name in ("edges", "nodes")}
    yield "save and load", "estimator", lambda: (model.save(folder / "model"), tc.load(folder / "model"))
    yield "read tables", "function", lambda: tc.read_graph(**files, target="y")
    tables = f"--edges {files['edges']} --nodes {files['nodes']} --target y"
    yield "predict, gcn", "command", lambda: command(f"predict {tables} --backbone gcn --out {folder}/out.csv")
    yield (
        "evaluate, one split",
        "function",
        lambda: tc.evaluate(data, splits=1, default_model=False, cache=False, **FIXED),
    )
    yield (
        "evaluate, one split",
        "command",
        lambda: command(f"evaluate {tables} --splits 1 --no-default-model --no-cache"),
    )


def _cases(n, folder):
    data = tc.datasets.synthetic(n, random_state=1)
    parts, net = tc.split_nodes(data), tc.nn.build("gcn", 12, 64, 5)
    tc.nn.train(net, data, *parts[:2], epochs=50)
    pd.DataFrame(data.edge_index.T.numpy(), columns=["from", "to"]).to_csv(folder / "edges.csv", index=False)
    y = pd.Series(data.y.numpy()).mask(np.isin(np.arange(n), parts[3]))
    pd.DataFrame(data.x.numpy()).add_prefix("x").assign(y=y).to_csv(folder / "nodes.csv", index_label="id")
    yield from _lifting(data, folder)
    yield from _layer(data, net, *parts)
    yield from _whole_way(data, folder, *parts)


def features():
    header("Seconds", "feature", "interface", *(f"{n:,} nodes" for n in SIZES), "growth", "peer, on the smaller")
    tc.HypergraphKernelLifting(k=8, way="local")(tc.datasets.synthetic(500))  # compile what only the larger graph uses
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for small, large in zip(_cases(SIZES[0], Path(first)), _cases(SIZES[1], Path(second)), strict=True):
            small[2]()  # compile
            times = [seconds(case[2], 0.3) for case in (small, large)]
            peer = f"{small[3]}: {seconds(small[4], 0.3) / times[0]:.0f}× ours" if len(small) > 3 else ""
            row(*small[:2], *times, f"{times[1] / times[0]:.1f}×", peer)


def _read(path, ours):
    read = (lambda: tc.read_graph(edges=path)) if ours else (lambda: nx.read_edgelist(path, delimiter=",", data=False))
    assert tc.read_graph  # imported before the clock starts
    start = time.perf_counter()
    read()
    return time.perf_counter() - start


def edge_lists():
    header(
        "Reading an edge list with text ids",
        "edges",
        "file, MB",
        "seconds",
        "peak GiB",
        "NetworkX, seconds",
        "peak GiB",
    )
    with tempfile.TemporaryDirectory() as folder:
        for edges in (1_000_000, 10_000_000):
            path = Path(folder) / "edges.csv"
            np.savetxt(path, hub_graph(edges // 5).edge_index.T.numpy(), "n%d,n%d", header="from,to", comments="")
            row(
                f"{edges:,}",
                path.stat().st_size / 1e6,
                *in_new_process(_read, path, True),
                *in_new_process(_read, path, False),
            )


def start_up():
    def python(code):
        return seconds(lambda: subprocess.run([sys.executable, "-c", code], check=True), 15)

    header("Start-up", "what", "seconds")
    row("topo-conformal --help", seconds(lambda: command("--help")))
    row("import topo_conformal", python("import topo_conformal"))
    others = "torch_geometric, numba, pandas, clevercsv, pyarrow.parquet, scipy.stats, sklearn.ensemble, networkx"
    row("the estimators' dependencies", python(f"import {others}"))
    row("the estimators with them", python("from topo_conformal import ConformalNodeClassifier"))
    row(
        "topo-conformal evaluate --no-default-model", seconds(lambda: command("evaluate --no-default-model --no-cache"))
    )


PARTS = (features, edge_lists, start_up)
