import json

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import cosine_similarity, linear_kernel, rbf_kernel
from torch_geometric.data import Data

import topo_conformal as tc
from tests.lifting import oracle
from tests.support import SHARED, graph_data, needs_cuda
from topo_conformal.kernels import GraphKernel, Heat, Laplacian, Matern

TOPOBENCH_OUTPUTS = sorted(SHARED.glob("cases/lifting/*.npz"))
GRAPHS = {
    "ties": nx.hypercube_graph(5),
    "torus": nx.grid_2d_graph(17, 18, periodic=True),
    "pieces": nx.disjoint_union_all([nx.petersen_graph(), nx.path_graph(4), nx.empty_graph(3), nx.star_graph(9)]),
    "hubs": nx.disjoint_union(nx.barabasi_albert_graph(290, 2, seed=1), nx.empty_graph(5)),
}
KERNELS = [
    {"t": 0.01},
    {"t": 2},
    {"t": 50},
    {"graph_kernel": "matern", "nu": 1.5, "kappa": 2},
    {"graph_kernel": "matern", "nu": 0.3, "kappa": 20},
]


def lift(data, **options):
    return tc.HypergraphKernelLifting(**options)(data).incidence_hyperedges.to_dense().cpu().numpy()


@pytest.mark.skipif(
    not TOPOBENCH_OUTPUTS,
    reason="TopoBench's recorded outputs are not in shared/cases/lifting (test_dense_recipe.py checks its formulas)",
)
@pytest.mark.parametrize("way", ["auto", "callable"])
@pytest.mark.parametrize("path", TOPOBENCH_OUTPUTS, ids=[path.stem for path in TOPOBENCH_OUTPUTS])
def test_matches_topobench(path, way):
    case = np.load(path)
    options = json.loads(str(case["params"]))
    if "gamma" in options:
        options["feat_kernel"] = "rbf" if way == "auto" else lambda x: rbf_kernel(x, gamma=options["gamma"])
    data = Data(**{key: torch.tensor(case[key]) for key in ("x", "edge_index", "edge_weight") if key in case})
    lifted = tc.HypergraphKernelLifting(**options)(data)
    assert lifted.num_hyperedges == case["num_hyperedges"]
    np.testing.assert_array_equal(lifted.incidence_hyperedges.indices(), case["incidence"])


@pytest.mark.parametrize("kind", ["normalized", "combinatorial"])
@pytest.mark.parametrize("options", KERNELS, ids=str)
@pytest.mark.parametrize("name", GRAPHS)
def test_every_way_equals_the_oracle(name, options, kind):
    data = graph_data(GRAPHS[name], weighted=name == "hubs")
    kernel = oracle.graph_kernel(data, laplacian_kind=kind, **options)
    spectral = Heat(options["t"]) if "t" in options else Matern(options["nu"], options["kappa"])
    for device, tolerance in ((None, 1e-13), (None, 1e-18), (torch.device("cpu"), 1e-13)):
        if tolerance < 1e-14 and kind == "combinatorial" and options.get("kappa") == 20:
            continue  # a million terms
        columns = GraphKernel(spectral, Laplacian.of(data, kind), device).columns(np.arange(20), tolerance)
        np.testing.assert_allclose(columns, kernel[:, :20] / spectral.peak, atol=1e-10, rtol=0)
    for rule in ({"fraction": 0.02}, {"fraction": 0.11}, {"k": 5}, {"threshold": 0.0123 * kernel.max()}):
        expected = oracle.incidence(kernel, **rule)
        for way in ("series", "dense"):
            np.testing.assert_array_equal(lift(data, way=way, laplacian=kind, **options, **rule), expected)


@pytest.mark.parametrize("options", KERNELS, ids=str)
@pytest.mark.parametrize("name", GRAPHS)
def test_the_local_way_finds_the_exact_members(name, options):
    data = graph_data(GRAPHS[name], weighted=True)
    kernel = oracle.graph_kernel(data, **options)
    for rule in ({"k": 6}, {"threshold": 0.9 * np.sort(kernel)[:, -3].mean()}):
        exact, local = oracle.incidence(kernel, **rule), lift(data, way="local", **options, **rule)
        assert (exact.T @ local).max(axis=1).sum() >= 0.98 * exact.sum()
        assert local.sum(axis=0).max() <= exact.sum(axis=0).max()


def test_the_local_way_refuses_a_kernel_that_it_cannot_follow(monkeypatch):
    monkeypatch.setattr("topo_conformal.lifting.local_rules._PRECISIONS", [0.5])
    with pytest.raises(ValueError, match="way='series'"):
        lift(graph_data(GRAPHS["hubs"], weighted=True), way="local", k=6, **KERNELS[-1])


@pytest.mark.parametrize("n", [60, 300])
@pytest.mark.parametrize("way", ["series", "dense"])
def test_entries_far_below_rounding_error_keep_their_order(n, way):
    # On a cycle, similarity falls with distance, and here the cut-off is under 1e-40.
    data = tc.data.from_networkx(nx.cycle_graph(n))
    for rule in ({"k": 31}, {"fraction": 30.5 / n}):
        lifted = lift(data, t=0.01, way=way, **rule)
        windows = {frozenset((i + np.arange(31)) % n) for i in range(n)}
        assert {frozenset(np.flatnonzero(column)) for column in lifted.T} == windows


@pytest.mark.parametrize("rule", [{"fraction": 0.03}, {"fraction": 0.8}, {"k": 7}, {"threshold": 0.05}], ids=str)
@pytest.mark.parametrize("combination", ["prod", "sum", "identity", "callable"])
@pytest.mark.parametrize("name", ["rbf", "cosine", "linear"])
@pytest.mark.parametrize("sparse", [False, True])
def test_feature_kernels(sparse, name, combination, rule):
    data = graph_data(GRAPHS["hubs"], features=80 if sparse else 4)
    if sparse:
        data.x = data.x * (data.x > 1.5)
    function = {"rbf": lambda x: rbf_kernel(x, gamma=0.1), "cosine": cosine_similarity, "linear": linear_kernel}
    features, graph = function[name](data.x.double().numpy()), oracle.graph_kernel(data, t=2)
    kernel, options = {
        "prod": (graph * features, {}),
        "sum": (graph + features, {"C": "sum"}),
        "identity": (features, {"graph_kernel": "identity"}),
        "callable": (3 * graph - features, {"C": lambda a, b: 3 * a - b}),
    }[combination]
    lifted = lift(data, t=2, feat_kernel=name, gamma=0.1, **options, **rule)
    np.testing.assert_array_equal(lifted, oracle.incidence(kernel, **rule))


def test_callables_may_return_tensors_or_one_sided_arrays():
    data = graph_data(GRAPHS["hubs"])
    heat = lift(data, graph_kernel=lambda laplacian: torch.linalg.matrix_exp(-2 * laplacian), fraction=0.05)
    np.testing.assert_array_equal(heat, lift(data, t=2, fraction=0.05))
    one_sided = np.random.default_rng(0).random((data.num_nodes,) * 2)
    lifted = lift(data, graph_kernel=lambda _: one_sided, fraction=0.05)
    np.testing.assert_array_equal(lifted, oracle.incidence(one_sided, fraction=0.05))


@pytest.mark.parametrize("copies", [5, 100])
def test_a_zero_cut_off_gives_the_components(copies):
    lifted = lift(graph_data(nx.disjoint_union_all([nx.path_graph(4)] * copies)))
    assert lifted.sum(axis=0).tolist() == [4] * copies


def test_an_isolated_node_keeps_its_row():
    lifted = lift(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=3))
    assert lifted.tolist() == [[1], [1], [0]]


@pytest.mark.parametrize("way", ["series", "dense", "local"])
def test_k_above_n_takes_all_nodes(way):
    assert lift(graph_data(nx.cycle_graph(52)), k=128, t=8, way=way).tolist() == [[1]] * 52


def test_ties_go_by_seed_and_not_by_position():
    star = tc.data.from_networkx(nx.star_graph(200))
    favourites = [lift(star, k=4, random_state=seed)[1:].sum(axis=1).argmax() for seed in range(8)]
    assert len(set(favourites)) > 5


def test_a_matern_kernel_that_underflows_still_ranks():
    data = graph_data(GRAPHS["hubs"], weighted=True)
    assert Matern(400, 2).peak == 0
    values, vectors = np.linalg.eigh(oracle.laplacian(data))
    kernel = ((vectors * (1 + values / 200) ** -400) @ vectors.T).round(13)
    np.testing.assert_array_equal(
        lift(data, graph_kernel="matern", nu=400, kappa=2, k=5), oracle.incidence(kernel, k=5)
    )


def test_more_than_4096_nodes():
    lifted = tc.HypergraphKernelLifting(fraction=2.9 / 5000)(graph_data(nx.cycle_graph(5000)))
    assert tc.lifting.summarise(lifted).sizes.tolist() == [3] * 5000


@needs_cuda
def test_cuda_gives_the_same_hyperedges():
    data = graph_data(GRAPHS["hubs"])
    lifted = tc.HypergraphKernelLifting(k=6, feat_kernel="rbf")(data.clone().cuda())
    assert lifted.incidence_hyperedges.is_cuda
    assert lifted.x_hyperedges.is_cuda
    np.testing.assert_array_equal(lifted.incidence_hyperedges.to_dense().cpu(), lift(data, k=6, feat_kernel="rbf"))
