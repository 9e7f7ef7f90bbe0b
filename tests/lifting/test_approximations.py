import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity, linear_kernel, rbf_kernel
from torch_geometric.data import Data

import topo_conformal as tc
from tests.lifting import oracle
from tests.support import graph_data
from topo_conformal.kernels import GraphKernel, Heat, Laplacian
from topo_conformal.lifting import ApproximationWarning, local_rules, ways
from topo_conformal.lifting.sample import ExactSample

N = 600
FEATURE_KERNELS = {"rbf": lambda x: rbf_kernel(x, gamma=0.1), "cosine": cosine_similarity, "linear": linear_kernel}
ALONE = {"graph_kernel": "identity", "feat_kernel": "rbf", "k": 8}
PRODUCT = {"feat_kernel": "rbf", "t": 2, "k": 8}


def example(words=False, n=N):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(n - 5, 2, seed=1), nx.empty_graph(5))
    data = graph_data(graph, weighted=True, features=5)
    if words:  # a few common words, many rare ones, and some nodes without any
        rng = np.random.default_rng(0)
        data.x = torch.tensor(rng.random((n, 200)) * (rng.random((n, 200)) < 1 / np.arange(2, 202)))
    return data


def members(data, **options):
    return tc.HypergraphKernelLifting(**options).weighted_members(data)


def share_found(found, kernel, **rule):
    """The share of the oracle's members that were found, where a member that ties with one stands for it."""
    exact = oracle.members(kernel, **rule)
    cuts = np.where(exact, kernel, np.inf).min(axis=1, keepdims=True)
    assert (found.toarray() != 0).sum(axis=1).max() <= exact.sum(axis=1).max()
    return ((found.toarray() != 0) & (kernel >= cuts * (1 - 1e-6))).sum() / exact.sum()


@pytest.fixture
def large(monkeypatch):
    """Make "auto" treat every graph as a large one, and list the approximations that gave a result."""
    used = []

    def noting(name, function):
        def noted(*arguments, **options):
            result = function(*arguments, **options)
            if result is not None:
                used.append(name)
            return result

        return noted

    monkeypatch.setattr(ways, "_EXACT_NODES", 0)
    monkeypatch.setattr(ways, "_EXACT_WORK", 0)
    for name in ("by_pushing", "by_short_series", "by_searching"):
        monkeypatch.setattr(ways, name, noting(name, getattr(ways, name)))
    return used


@pytest.mark.parametrize("rule", [{"k": 8}, {"threshold": 0.01}], ids=str)
@pytest.mark.parametrize("name", FEATURE_KERNELS)
@pytest.mark.parametrize("words", [False, True])
def test_a_pushed_product_finds_the_exact_members_with_values_from_below(words, name, rule):
    data = example(words)
    kernel = oracle.graph_kernel(data, t=2) * FEATURE_KERNELS[name](data.x.double().numpy())
    found = members(data, t=2, feat_kernel=name, gamma=0.1, way="local", **rule)
    assert share_found(found, kernel, **rule) >= 0.97
    ratios = found.tocoo().data / kernel[found.tocoo().coords]
    assert ratios.max() < 1 + 1e-6
    assert ratios.mean() > 0.9


@pytest.mark.parametrize("name", FEATURE_KERNELS)
@pytest.mark.parametrize("words", [False, True])
def test_the_search_finds_the_exact_members_with_exact_values(words, name):
    data = example(words)
    kernel = FEATURE_KERNELS[name](data.x.double().numpy())
    found = members(data, graph_kernel="identity", feat_kernel=name, gamma=0.1, k=8, way="local")
    assert share_found(found, kernel, k=8) >= 0.97
    np.testing.assert_allclose(found.tocoo().data, kernel[found.tocoo().coords], atol=1e-12)


@pytest.mark.parametrize("name", ["identity", "cosine"])
def test_a_short_series_stands_in_for_a_costly_push(large, name):
    data = example()
    kernel = oracle.graph_kernel(data, t=5) * (cosine_similarity(data.x.double()) if name == "cosine" else 1)
    found = members(data, t=5, feat_kernel=name, k=32)
    assert large == ["by_short_series"]
    assert share_found(found, kernel, k=32) >= 0.99
    np.testing.assert_allclose(found.tocoo().data, kernel[found.tocoo().coords], atol=1e-3)


@pytest.mark.parametrize(("t", "tolerance"), [(1, 3e-6), (6, 1e-3), (6, 1e-5), (1000, 1e-4)])
def test_a_series_in_single_precision_keeps_its_tolerance(t, tolerance):
    data = example()
    columns = GraphKernel(Heat(t), Laplacian.of(data)).columns(np.arange(40), tolerance)
    assert columns.dtype == np.float32
    np.testing.assert_allclose(columns, oracle.graph_kernel(data, t=t)[:, :40], atol=tolerance, rtol=0)


def test_the_rough_way_is_content_with_fewer_members(large, monkeypatch):
    monkeypatch.setattr(ways, "_MOVE", 1e-9)
    data = example()
    kernel = oracle.graph_kernel(data, t=6)
    rough, usual = (share_found(members(data, t=6, k=32, way=way), kernel, k=32) for way in ("rough", "auto"))
    assert large == ["by_pushing"] * 2
    assert 0.88 < rough < 0.97 < usual


def test_members_beyond_the_short_series_reach_are_exact(large, monkeypatch):
    monkeypatch.setattr(ways, "_MOVE", 1e9)
    data = graph_data(nx.disjoint_union(nx.barabasi_albert_graph(N, 4, seed=1), nx.path_graph(20)), weighted=True)
    found, exact = members(data, k=16), members(data, k=16, way="series")
    assert large == ["by_short_series"]
    components = Laplacian.of(data).components
    path = np.flatnonzero(np.bincount(components)[components] == 20)
    np.testing.assert_allclose(found[path].toarray(), exact[path].toarray(), rtol=1e-6)


def test_a_very_wide_kernel_stops_the_push_early(large, monkeypatch):
    spent, push_all = [], local_rules._members

    def counted(*arguments):
        found, left = push_all(*arguments)
        spent.append((arguments[-2] - left) / arguments[-2])
        return found, left

    monkeypatch.setattr(local_rules, "_members", counted)
    members(example(), t=2000, k=8)
    assert "by_pushing" not in large
    assert len(spent) == 1
    assert spent[0] < 1.1  # of its budget


@pytest.mark.parametrize("options", [ALONE, PRODUCT], ids=str)
def test_an_approximation_that_fails_its_sample_gives_way_to_the_exact_members(large, monkeypatch, options):
    monkeypatch.setattr(ways, "_search_work", lambda *_: 10 * N**2)
    monkeypatch.setattr(ExactSample, "share_found", lambda *_: 0.9)
    monkeypatch.setattr("topo_conformal.kernels.search._TREES", 1)
    monkeypatch.setattr("topo_conformal.kernels.search._BEAMS", ())
    data = example()
    assert (members(data, **options) != members(data, way="series", **options)).nnz == 0
    assert large == (["by_searching"] if options is ALONE else [])


def test_a_search_that_falls_short_on_a_large_graph_states_its_share(large, monkeypatch):
    monkeypatch.setattr(ways, "_search_work", lambda *_: 1)
    monkeypatch.setattr("topo_conformal.kernels.search._BEAMS", ())
    data = Data(x=torch.from_numpy(np.random.default_rng(0).normal(size=(N, 60))))
    with pytest.warns(ApproximationWarning, match="way='series'") as caught:
        found = members(data, graph_kernel="identity", feat_kernel="cosine", k=8)
    stated = int(str(caught[0].message).split("%")[0].split()[-1]) / 100
    assert stated == pytest.approx(share_found(found, cosine_similarity(data.x), k=8), abs=0.07)  # 3 standard errors
    assert np.diff(found.indptr).tolist() == [8] * N


@pytest.mark.parametrize("options", [{"way": "series"}, {"way": "dense"}, {"C": "sum"}], ids=str)
def test_the_exact_ways_and_sums_never_approximate(large, options):
    members(example(), **PRODUCT, **options)
    assert not large


@pytest.mark.parametrize("options", [ALONE, PRODUCT, {"t": 100, "k": 8}], ids=str)
@pytest.mark.parametrize("lifted_limit", ["_EXACT_WORK", "_EXACT_NODES"])
def test_a_small_graph_is_exact_and_so_is_a_quick_one(monkeypatch, lifted_limit, options):
    monkeypatch.setattr(ways, lifted_limit, 0)
    monkeypatch.setattr(ways, "_search_work", lambda *_: 1)
    monkeypatch.delattr(ways, "ExactSample")
    members(example(), **options)


@pytest.mark.parametrize("options", [{"t": 1e5}, {"graph_kernel": "matern", "kappa": 1000}], ids=str)
def test_a_very_long_series_gives_way_to_one_eigendecomposition(monkeypatch, options):
    monkeypatch.delattr("topo_conformal.kernels.graph.polynomial_columns")
    data = example()
    assert (members(data, k=8, **options) != members(data, k=8, way="dense", **options)).nnz == 0


@pytest.mark.parametrize("options", [ALONE | {"way": "local"}, PRODUCT | {"way": "local"}, PRODUCT], ids=str)
@pytest.mark.parametrize("words", [False, True])
def test_threads_change_nothing(large, monkeypatch, words, options):
    monkeypatch.setattr("topo_conformal.kernels.search._SHARE", 50)
    data, before, results = example(words), torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(members(data, **options))
    finally:
        torch.set_num_threads(before)
    assert (results[0] != results[1]).nnz == 0


@pytest.mark.parametrize("options", [ALONE, PRODUCT], ids=str)
@pytest.mark.parametrize("width", [3, 100])
def test_ties_between_equal_rows_go_by_seed(width, options):
    data = tc.data.from_networkx(nx.star_graph(299))
    data.x = torch.eye(width)[torch.arange(300) % (width // 10 + 1)]
    found = [members(data, way="local", gamma=1, random_state=seed, **options) for seed in range(6)]
    assert len({(matrix[:, 1:] != 0).sum(axis=0).argmax() for matrix in found}) > 3


@pytest.mark.parametrize("graph_kernel", ["heat", "identity"])
@pytest.mark.parametrize("name", FEATURE_KERNELS)
@pytest.mark.parametrize("scale", [0, 1])
@pytest.mark.parametrize("n", [1, 7])
def test_tiny_graphs_and_zero_features(n, scale, name, graph_kernel):
    data = Data(x=scale * torch.arange(1.0, 2 * n + 1).reshape(n, 2), edge_index=torch.arange(n).repeat(2, 1))
    data.edge_index[1] = data.edge_index[1].roll(1)
    options = {"graph_kernel": graph_kernel, "feat_kernel": name, "k": 20}
    found, exact = members(data, way="local", **options), members(data, **options)
    np.testing.assert_allclose(found.toarray(), exact.toarray(), rtol=0.02, atol=1e-12)
