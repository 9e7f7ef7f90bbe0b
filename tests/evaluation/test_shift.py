import networkx as nx
import numpy as np
import torch
from scipy import stats
from torch_geometric.data import Data

from topo_conformal.evaluation.shift import labelling_differences

NODES = 400


def ring(reach):
    edges = np.array(nx.circulant_graph(NODES, range(1, reach + 1)).edges).T
    return Data(edge_index=torch.from_numpy(edges), num_nodes=NODES)


def test_random_labels_raise_no_more_false_alarms_than_the_level():
    """With uneven edge weights no shares tie, and ties would hide a test that is too eager."""
    data, rng, draws, level = ring(4), np.random.default_rng(0), 600, 0.1
    data.edge_weight = torch.from_numpy(rng.uniform(1, 2, data.num_edges))
    alarms = sum(len(labelling_differences(data, rng.random(NODES) < 0.4, level)) > 0 for _ in range(draws))
    # Of the two tests that share the level, that of the degree never fires on a ring.
    assert 0 < alarms <= stats.binom.ppf(0.999, draws, level / 2)


def test_a_region_is_found_from_the_links_alone():
    found = labelling_differences(ring(2), np.arange(NODES) < 160)
    assert found.trait.tolist() == ["share of labelled neighbours"]
    assert found.labelled_mean[0] > 0.9 > 0.1 > found.unlabelled_mean[0]


def test_a_feature_is_found_without_links():
    x = torch.from_numpy(np.random.default_rng(0).normal(size=(NODES, 3)))
    assert labelling_differences(Data(x=x), x[:, 1].numpy() > 0).trait.tolist() == ["feature 1"]
