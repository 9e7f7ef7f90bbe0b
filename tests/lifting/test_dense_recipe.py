"""The lifting beside TopoBench's dense recipe, on real graphs that come with NetworkX and scikit-learn.

The recipe is written out here from its formulas and uses nothing of ours, so these tests need no other data.
"""

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale
from torch_geometric.data import Data

import topo_conformal as tc

GAMMA = 0.3


def with_random_features(graph):
    return nx.to_numpy_array(graph), np.random.default_rng(0).normal(size=(len(graph), 4))


def wine_neighbours():
    x = scale(load_wine().data)
    nearest = kneighbors_graph(x, 5).toarray()
    return np.maximum(nearest, nearest.T), x


GRAPHS = {
    "karate": with_random_features(nx.karate_club_graph()),
    "florentine": with_random_features(nx.florentine_families_graph()),
    "miserables": with_random_features(nx.les_miserables_graph()),
    "wine": wine_neighbours(),
}


def heat(laplacian):
    return scipy.linalg.expm(-1.5 * laplacian)


def matern(laplacian):
    nu, kappa = 1.5, 2
    return scipy.linalg.fractional_matrix_power(2 * nu / kappa**2 * np.eye(len(laplacian)) + laplacian, -nu).real


def rbf(x):
    return np.exp(-GAMMA * cdist(x, x, "sqeuclidean"))


# The lifting's arguments, and the kernel that they stand for as a function of the Laplacian and the features.
RBF = {"feat_kernel": "rbf", "gamma": GAMMA}
KERNELS = {
    "heat": ({"t": 1.5}, lambda laplacian, x: heat(laplacian)),
    "matern": ({"graph_kernel": "matern", "nu": 1.5, "kappa": 2}, lambda laplacian, x: matern(laplacian)),
    "features": ({"graph_kernel": "identity", **RBF}, lambda laplacian, x: rbf(x)),
    "product": ({"t": 1.5, "C": "prod", **RBF}, lambda laplacian, x: heat(laplacian) * rbf(x)),
    "sum": ({"t": 1.5, "C": "sum", **RBF}, lambda laplacian, x: heat(laplacian) + rbf(x)),
}


def normalised_laplacian(weights):
    roots = np.sqrt(weights.sum(axis=1))
    return np.eye(len(weights)) - weights / np.outer(roots, roots)


def dense_incidence(kernel, fraction):
    """Keep the entries from the 1 - fraction quantile up, then the distinct rows with two members or more."""
    # Entries that are equal in exact arithmetic, as K_ij and K_ji are, must not be parted by rounding.
    members = kernel >= np.quantile(kernel, 1 - fraction) * (1 - 1e-9)
    return np.unique(members[members.sum(axis=1) > 1], axis=0).T


@pytest.mark.parametrize("fraction", [0.12, 0.25, 0.5])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("graph", GRAPHS)
def test_the_lifting_equals_the_dense_recipe(graph, kernel, fraction):
    weights, x = GRAPHS[graph]
    options, formula = KERNELS[kernel]
    expected = dense_incidence(formula(normalised_laplacian(weights), x), fraction)
    assert expected.shape[1] > 1

    ends = np.array(weights.nonzero())
    data = Data(x=torch.tensor(x), edge_index=torch.tensor(ends), edge_weight=torch.tensor(weights[tuple(ends)]))
    lifted = tc.HypergraphKernelLifting(fraction=fraction, **options)(data)

    np.testing.assert_array_equal(lifted.incidence_hyperedges.to_dense(), expected)
    np.testing.assert_allclose(lifted.x_hyperedges, expected.T @ x, atol=1e-10)
    assert lifted.num_hyperedges == expected.shape[1]
