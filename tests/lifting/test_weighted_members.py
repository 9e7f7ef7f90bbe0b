import networkx as nx
import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

import topo_conformal as tc
from tests.lifting import oracle
from tests.support import graph_data

MATERN = {"graph_kernel": "matern", "nu": 1.5, "kappa": 2}


def hubs(n):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(n, 2, seed=1), nx.empty_graph(5))
    return graph_data(graph, weighted=True, features=4)


def stored(matrix):
    places = np.zeros(matrix.shape, bool)
    places[matrix.tocoo().coords] = True
    return places


@pytest.mark.parametrize("rule", [{"fraction": 0.03}, {"k": 7}, {"threshold": 0.02}], ids=str)
@pytest.mark.parametrize("features", [None, "prod", "sum"])
@pytest.mark.parametrize("way", ["series", "dense"])
@pytest.mark.parametrize("n", [40, 290])  # the larger graph is renumbered inside
def test_the_exact_ways_give_the_oracles_values(n, way, features, rule):
    data = hubs(n)
    kernel, options = oracle.graph_kernel(data, **MATERN), {}
    if features:
        cosines = cosine_similarity(data.x.double())
        kernel = kernel * cosines if features == "prod" else kernel + cosines
        options = {"feat_kernel": "cosine", "C": features}
    found = tc.HypergraphKernelLifting(way=way, **MATERN, **options, **rule).weighted_members(data)
    members = oracle.members(kernel, **rule)
    factor = 1 if "threshold" in rule else kernel.max() / found.max()
    np.testing.assert_array_equal(stored(found), members)
    np.testing.assert_allclose(factor * found.toarray(), kernel * members, atol=1e-10)


@pytest.mark.parametrize("options", [{"t": 2, "k": 7}, {**MATERN, "threshold": 0.02}], ids=str)
def test_the_local_way_gives_values_from_below(options):
    data = hubs(290)
    kernel = oracle.graph_kernel(data, **({"t": 2} if "k" in options else MATERN))
    found = tc.HypergraphKernelLifting(way="local", **options).weighted_members(data).tocoo()
    ratios = found.data / kernel[found.coords]
    assert ratios.max() < 1 + 1e-9
    assert ratios.mean() > 0.95


def test_a_row_belongs_to_its_centre_and_a_zero_member_is_stored():
    one_sided = np.random.default_rng(0).integers(-3, 3, (45, 45)).astype(float)
    found = tc.HypergraphKernelLifting(lambda _: one_sided, threshold=-1).weighted_members(hubs(40))
    np.testing.assert_array_equal(stored(found), one_sided >= -1)
    np.testing.assert_array_equal(found.toarray(), one_sided * (one_sided >= -1))
