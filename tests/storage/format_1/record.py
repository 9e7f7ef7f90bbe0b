"""Save small models with release 0.1.0, and record their answers for `test_released_files.py`.

This is run against the library of commit e2dc91c only, with these tests beside it. It is kept
to show how the files were made; with any later library they would no longer be a record of the release.
The five models on the graph "small" are older than this script, which only reads them.
"""

import gzip
import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import GradientBoostingRegressor
from torch_geometric.utils import to_undirected

import topo_conformal as tc
from tests.estimators import test_released_files as released
from tests.storage.test_released_files import CALIBRATION, FILES, RELEASED, graph, stored_array
from tests.support import OwnNet
from topo_conformal.estimators import CFGNN, forest, stacking

NODES, GROWN = 80, 92
TRAIN, VAL = np.arange(30), np.arange(30, 40)


def write_graphs(rng):
    classes = rng.choice(3, GROWN, p=[0.45, 0.33, 0.22])
    x = rng.normal(size=(GROWN, 12)) + 1.5 * np.eye(12)[classes]
    linked = rng.random((GROWN, GROWN)) < np.where(classes[:, None] == classes, 0.11, 0.025)
    incidence = rng.random((GROWN, 44)) < np.where(classes[:, None] == np.arange(44) % 3, 0.14, 0.02)
    incidence[:NODES, 41:] = False  # these hyperedges come with the new nodes
    small = tc.load(RELEASED / "laplace.npz").view_.data
    new_x = np.column_stack([rng.random((6, 2)), np.eye(3)[rng.choice(3, 6)]])
    new_edges = np.array([np.repeat(np.arange(45, 51), 2), rng.choice(45, 12)])
    np.savez_compressed(
        RELEASED / "graphs.npz",
        classes=classes,
        values=20 + 3 * (classes + x[:, 5] + 0.4 * rng.normal(size=GROWN)),
        x=x.round(2).astype(np.float32),
        words=(rng.random((GROWN, 66)) < np.where(classes[:, None] == np.arange(66) % 3, 0.25, 0.07)).astype("f4"),
        edges=to_undirected(torch.tensor(np.argwhere(np.triu(linked, 1)).T)).numpy(),
        incidence=incidence,
        small_x=np.vstack([small.x, new_x]).astype(np.float32),
        small_edges=np.hstack([small.edge_index, new_edges, new_edges[::-1]]),
    )


def write_tables(rng):
    x, classes = stored_array("x").numpy(), stored_array("classes").numpy()
    ids = np.array([f"p{number}" for number in rng.permutation(GROWN)])
    nodes = pd.DataFrame({"id": ids, "height": x[:, 0], "age": np.where(rng.random(GROWN) < 0.15, np.nan, x[:, 1])})
    nodes["soil"] = np.array(["sand", "clay", "loam"])[x[:, 1:4].argmax(axis=1)]
    nodes["tree"] = np.array(["oak", "ash", "elm"])[classes]
    nodes.loc[75:, "tree"] = ""
    nodes.loc[85, ["height", "age", "soil"]] = [np.nan, np.nan, "peat"]  # a gap and a category that fit never saw
    edges = stored_array("edges").numpy().T
    for state, count in (("stored", NODES), ("grown", GROWN)):
        among = edges[(edges[:, 0] < edges[:, 1]) & (edges[:, 1] < count)]
        nodes[:count].to_csv(RELEASED / f"{state}_nodes.csv", index=False)
        pd.DataFrame(ids[among], columns=["from", "to"]).to_csv(RELEASED / f"{state}_edges.csv", index=False)


def labelled(kind, target):
    if kind == "tables":
        return released.read_tables("stored", target="tree")
    data, y = graph(kind, NODES), stored_array(target)[:NODES]
    if kind == "networkx":
        for node, label in zip(data, y.tolist(), strict=True):
            data.nodes[node]["y"] = label
    else:
        data.y = y
    return data


def save(name, target, **options):
    kind = tc.ConformalNodeClassifier if target == "classes" else tc.ConformalNodeRegressor
    model = kind(alpha=0.2, hidden_channels=4, training={"epochs": 40, "learning_rate": 0.03}, **options)
    model.fit(labelled(FILES[name][0], target), TRAIN, VAL)
    if name == "calibrated_after_growth":
        nodes = np.arange(45, FILES[name][1])
        model.calibrate(nodes, stored_array(target)[nodes], data=graph(*FILES[name]))
    elif name != "uncalibrated":
        model.calibrate(CALIBRATION)
    model.save(RELEASED / f"{name}.npz")


def save_stacks():
    save("words_class_stack", "classes")
    save("words_value_stack", "values")
    save("hypergraph_class_stack", "classes")
    save("hypergraph_value_stack", "values", posterior=None)
    with patch.object(stacking, "_LARGE", 10):
        save("tables_cheap_stack", "classes")
        save("networkx_cheap_stack", "values")


def save_networks(rng):
    save("words_gcn", "classes", backbone="gcn", nonconformity="aps", randomize=True)
    save("hypergraph_mean", "values", backbone="hnhn", nonconformity="absolute")
    lifting = tc.HypergraphKernelLifting("matern", "rbf", k=5, nu=2.0)
    save("lifted_kron", "classes", backbone="unigcnii", lifting=lifting, posterior=tc.bayes.Laplace(structure="kron"))
    save("cfgnn_classes", "classes", backbone="gat", posterior=tc.bayes.Ensemble(2), correction="cfgnn")
    save("cfgnn_quantiles", "values", backbone="graphsage", nonconformity="cqr", correction=CFGNN("gcn"))
    save("dropout", "values", backbone="graphsage", posterior="dropout")
    save("uncalibrated", "values", backbone="graphsage", posterior="laplace")
    save("calibrated_after_growth", "classes", backbone="sgc", posterior="gp")
    save("own_module", "values", backbone=OwnNet(2))
    trained = OwnNet(3)
    tc.nn.train(trained, labelled("dense", "classes"), TRAIN, VAL, epochs=40)
    save("own_trained_module", "classes", backbone=tc.nn.wrap(trained, trained=True))
    draws = tc.bayes.Draws((stored_array("x")[:NODES, :3].numpy() + rng.normal(size=(4, NODES, 3))).round(1))
    save("draws_array_condition", "classes", backbone="mlp", posterior=draws, conditions=[np.arange(NODES) % 2])


def record():
    models = {}
    for name in FILES:
        model = released.opened(name)
        states = ["stored", "built again"] if name == released.CANNOT_GROW else ["stored", "built again", "grown"]
        said = {state: released.answers(model, released.data_for(name, model, state)) for state in states}
        rounded = json.loads(json.dumps(said), parse_float=lambda text: round(float(text), 6))
        models[name] = {"description": released.description(model), **rounded}
    longer = released.read_tables("grown", like=released.opened("tables_cheap_stack"))
    text = json.dumps({"models": models, "longer table": released.table_contents(longer)})
    (RELEASED / "expected.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def main():
    rng, extra_trees = np.random.default_rng(0), forest.ExtraTreesRegressor
    torch.manual_seed(0)
    write_graphs(rng)
    write_tables(rng)
    with (  # a few trees keep the files small
        patch.object(forest, "ExtraTreesRegressor", lambda _, **options: extra_trees(8, **options)),
        patch.object(
            forest,
            "GradientBoostingRegressor",
            lambda **options: GradientBoostingRegressor(**options | {"n_estimators": 10, "learning_rate": 0.2}),
        ),
    ):
        save_stacks()
    save_networks(rng)
    record()


if __name__ == "__main__":
    main()
