"""Files that release 0.1.0 saved must give the answers that it gave, which `format_1/record.py` wrote down.

Only the public interface is used here, so that this file can stay as it is when the classes behind it change.
"""

import gzip
import json
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data
from torch_geometric.utils import subgraph

import topo_conformal as tc
from tests.support import OwnNet

RELEASED = Path(__file__).with_name("format_1")

# Each file's graph, and how many of its first nodes the file holds. The whole of it is the grown graph.
FILES = {
    "classes": ("small", 45),
    "values": ("small", 45),
    "laplace": ("small", 45),
    "ensemble": ("small", 45),
    "gp_cfgnn": ("small", 45),
    "words_class_stack": ("words", 80),
    "words_value_stack": ("words", 80),
    "words_gcn": ("words", 80),
    "hypergraph_class_stack": ("hypergraph", 80),
    "hypergraph_value_stack": ("hypergraph", 80),
    "hypergraph_mean": ("hypergraph", 80),
    "tables_cheap_stack": ("tables", 80),
    "networkx_cheap_stack": ("networkx", 80),
    "lifted_kron": ("dense", 80),
    "cfgnn_classes": ("dense", 80),
    "cfgnn_quantiles": ("dense", 80),
    "dropout": ("dense", 80),
    "uncalibrated": ("dense", 80),
    "calibrated_after_growth": ("dense", 86),
    "own_module": ("dense", 80),
    "own_trained_module": ("dense", 80),
    "draws_array_condition": ("dense", 80),
}
CANNOT_GROW = "draws_array_condition"  # both hold one entry a node
CALIBRATION = np.arange(40, 75)

# Sums of float32 terms, taken in another order, differ by about one part in a million.
ROUNDING = 1e-5
# Rounding can also send a node down the other branch of a tree. That moves a few nodes by one tree's share.
FLIPPED_NODES, FLIP = 0.1, 0.05


@cache
def recorded():
    return json.loads(gzip.decompress((RELEASED / "expected.json.gz").read_bytes()))


def stored_array(name):
    with np.load(RELEASED / "graphs.npz") as arrays:
        return torch.from_numpy(arrays[name])


def graph(kind, nodes=None):
    """Return the first `nodes` nodes of a stored graph, without labels; by default, all."""
    x = stored_array({"small": "small_x", "words": "words"}.get(kind, "x"))[:nodes]
    if kind == "hypergraph":
        members = stored_array("incidence")[:nodes]
        return tc.data.from_incidence(members[:, members.any(dim=0)], x=x)
    edges = stored_array("small_edges" if kind == "small" else "edges")
    edges = subgraph(torch.arange(len(x)), edges)[0]
    if kind != "networkx":
        return Data(x=x, edge_index=edges)
    network = nx.Graph()
    network.add_nodes_from(f"n{node}" for node in range(len(x)))
    network.add_weighted_edges_from((f"n{u}", f"n{v}", 1 + (u + v) % 3) for u, v in edges.T.tolist())
    return network


def read_tables(state, **options):
    return tc.read_graph(edges=RELEASED / f"{state}_edges.csv", nodes=RELEASED / f"{state}_nodes.csv", **options)


def data_for(name, model, state):
    """Return the argument `data`: none, the file's own graph built again, or the grown graph."""
    kind, nodes = FILES[name]
    if state == "stored":
        return None
    if kind == "tables":
        return read_tables("grown" if state == "grown" else "stored", like=model)
    return graph(kind, None if state == "grown" else nodes)


def opened(name):
    own = {"own_module": OwnNet(2), "own_trained_module": tc.nn.wrap(OwnNet(3), trained=True)}
    model = tc.load(RELEASED / f"{name}.npz", **({"backbone": own[name]} if name in own else {}))
    if name == "uncalibrated":
        model.calibrate(CALIBRATION, stored_array("values")[CALIBRATION])
    return model


def description(model):
    classes = model.classes_.tolist() if hasattr(model, "classes_") else None
    return {"classes": classes, "choices": model.choices_, "groups": model.groups_.to_dict("list")}


def answers(model, data):
    """Return what the model says of every node, at its own α and at 0.5."""
    distribution, table = model.predict_distribution(data=data), model.predict_table(data=data)
    said = {"predict": model.predict(data=data), **{f"table {column}": table[column] for column in table}}
    if hasattr(model, "classes_"):
        said["predict_proba"], said["probs"] = model.predict_proba(data=data), distribution.probs
        said["set"], said["set at 0.5"] = model.predict_set(data=data), model.predict_set(alpha=0.5, data=data)
    else:
        said["mean"], said["stddev"] = distribution.mean, distribution.stddev
        said["interval"] = model.predict_interval(data=data)
        said["interval at 0.5"] = model.predict_interval(alpha=0.5, data=data)
    return {key: value.tolist() for key, value in said.items()}


def table_contents(data):
    contents = {key: list(data[key]) for key in ("node_ids", "feature_names", "class_names")}
    return {**contents, "x": data.x.tolist(), "y": data.y.tolist(), "edges": sorted(data.edge_index.T.tolist())}


def nodes_that_differ(actual, expected, tolerance):
    """Return the share of nodes that differ: numbers by `tolerance` times the largest (or 1), anything else at all."""
    assert len(actual) == len(expected)
    first = np.ravel(expected[0])
    if first.size and first.dtype.kind == "f":
        assert np.shape(actual) == np.shape(expected)
        largest = np.abs(np.ma.masked_invalid(expected)).max()
        close = np.isclose(actual, expected, rtol=0, atol=tolerance * max(largest, 1), equal_nan=True)
        return 1 - close.reshape(len(close), -1).all(axis=1).mean()
    return np.mean([one != other for one, other in zip(actual, expected, strict=True)])


def with_predictions(released):
    """The one change since: every set and interval now holds the prediction."""
    now, predictions = dict(released), released["predict"]
    for key in now.keys() & {"set", "set at 0.5"}:
        now[key] = [
            [inside or label == top for label, inside in enumerate(row)]
            for row, top in zip(now[key], predictions, strict=True)
        ]
    if "set" in now:
        pairs = zip(now["table prediction"], now["table set"], strict=True)
        now["table set"] = [names if top in names else [top, *names] for top, names in pairs]
        now["table set_size"] = [len(names) for names in now["table set"]]
        return now
    for key in ("interval", "interval at 0.5"):
        lower, upper = np.transpose(now[key])
        now[key] = np.column_stack([np.fmin(lower, predictions), np.fmax(upper, predictions)]).tolist()
    now["table lower"], now["table upper"] = np.transpose(now["interval"]).tolist()
    return now


def assert_same_answers(actual, expected, trees):
    """Allow rounding alone or, if a few nodes show that one of the `trees` has flipped, what follows from that."""
    assert actual.keys() == expected.keys()
    forecasts = [key for key in ("probs", "mean", "stddev") if key in expected]
    moved = max(nodes_that_differ(actual[key], expected[key], ROUNDING) for key in forecasts)
    assert moved <= (FLIPPED_NODES if trees else 0), f"the distribution differs at {moved:.0%} of the nodes"
    # A calibration node that has moved can move a threshold, and with it the sets or intervals of a whole group.
    tolerance, allowed = (FLIP, FLIPPED_NODES) if moved else (ROUNDING, 0)
    for key in expected:
        share = nodes_that_differ(actual[key], expected[key], tolerance)
        assert share <= (0 if key in forecasts else allowed), f"{key} differs at {share:.0%} of the nodes"


def test_every_file_is_listed():
    assert {path.stem for path in RELEASED.glob("*.npz")} - {"graphs"} == set(FILES) == set(recorded()["models"])


@pytest.mark.parametrize("name", FILES)
def test_classes_choices_and_groups_are_as_released(name):
    assert description(opened(name)) == recorded()["models"][name]["description"]


@pytest.mark.filterwarnings("ignore:Of the calibration and test nodes, some were in the training graph")
@pytest.mark.parametrize("state", ["stored", "built again", "grown"])
@pytest.mark.parametrize("name", FILES)
def test_answers_are_as_released(name, state):
    model, expected = opened(name), recorded()["models"][name]
    data = data_for(name, model, state)
    if (name, state) == (CANNOT_GROW, "grown"):
        with pytest.raises(ValueError, match="nodes"):
            model.predict_set(data=data)
        return
    trees = expected["description"]["choices"]["backbone"] == "stack"
    assert_same_answers(answers(model, data), with_predictions(expected[state]), trees)


def test_a_model_saved_before_calibrate_gives_no_intervals():
    with pytest.raises(NotFittedError, match="calibrate"):
        tc.load(RELEASED / "uncalibrated.npz").predict_interval()


def test_a_longer_table_is_read_as_released():
    assert table_contents(read_tables("grown", like=opened("tables_cheap_stack"))) == recorded()["longer table"]
