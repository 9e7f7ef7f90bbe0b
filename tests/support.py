"""Graphs and shared data for the tests."""

import copy
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

import topo_conformal as tc

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("TOPO_CONFORMAL_SHARED", ROOT.parent / "shared"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the folder shared/ is not beside the checkout")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def graph_data(graph, features=3, weighted=False, seed=0):
    """Return a NetworkX graph as a Data with random features, its nodes in random order."""
    rng = np.random.default_rng(seed)
    n = len(graph)
    ends = rng.permutation(n)[np.array(nx.convert_node_labels_to_integers(graph).edges, dtype=int).reshape(-1, 2).T]
    data = Data(
        x=torch.tensor(rng.normal(size=(n, features))).float(), edge_index=torch.tensor(np.hstack([ends, ends[::-1]]))
    )
    if weighted:
        data.edge_weight = torch.tensor(np.tile(rng.uniform(0.2, 3, ends.shape[1]), 2))
    return data


QUICK = {"training": {"epochs": 20}, "hidden_channels": 8}


def problem(task="classification", nodes=300, seed=0):
    """Return a generated graph, the estimator for its task, and a split."""
    data = tc.datasets.synthetic(nodes, task=task, random_state=seed)
    kind = tc.ConformalNodeClassifier if task == "classification" else tc.ConformalNodeRegressor
    return data, kind, tc.split_nodes(data)


def regions(model, nodes, **options):
    """Return sets or intervals as an array."""
    return model.predict_region(nodes, **options).numpy()


def left_out_in_turn(region_of, y, pool):
    """Tell for each node of the pool whether it is covered when all the others calibrate.

    The guarantee is the mean of these over random orders of the pool, so for one pool it is a count, with no noise.
    """
    answers = [np.asarray(region_of(np.delete(pool, place), pool[[place]])) for place in range(len(pool))]
    return tc.metrics.covered(np.concatenate(answers), y[pool])


def assert_split_coverage_is_exact(model, y, pool):
    """Of 30 nodes whose scores do not tie, exactly ⌈30 · 0.75⌉ are covered."""
    twin = copy.copy(model).set_params(conditions=[], alpha=0.25, allow_empty=True)
    hits = left_out_in_turn(
        lambda others, node: regions(twin.calibrate(others, y[others]), node), y, np.asarray(pool[:30])
    )
    assert hits.sum() == 23


def assert_groups_are_covered(hits, weights, alpha, functions):
    """Under each non-negative function in the basis, the covered weight exceeds its share by at least 0.

    It does so only by the nodes that the fitted plane passes through, and there are as many of those as `functions`.
    """
    for weight in weights:
        excess = (weight * (hits - (1 - alpha))).sum()
        assert -1e-9 <= excess <= functions * weight.max() + 1e-9


class OwnNet(torch.nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.conv, self.last = GCNConv(12, 8), torch.nn.Linear(8, outputs)

    def forward(self, x, edge_index):
        return self.last(self.conv(x, edge_index).relu())
