import networkx as nx
import numpy as np
import pytest
import toponetx as tnx
import torch
import yaml
from scipy.spatial.distance import cdist
from sklearn.base import clone
from torch_geometric.data import Data

import topo_conformal as tc
from tests.lifting import oracle
from tests.support import QUICK, graph_data, problem, regions
from topo_conformal.data.attributes import SCALE_KEYS
from topo_conformal.lifting import multiscale, pipelines
from topo_conformal.storage import schema  # noqa: F401 (importing it registers the lifting)
from topo_conformal.storage.codec import Reader, Writer

Lifting = tc.MultiscaleKernelLifting
Single = tc.HypergraphKernelLifting


@pytest.fixture
def data():
    graph = nx.disjoint_union_all([nx.les_miserables_graph(), nx.path_graph(2), nx.empty_graph(1)])
    return graph_data(graph, weighted=True)


def links(lifted):
    return {name: matrix.toarray() for name, matrix in tc.data.scale_links(lifted).items()}


def expected_links(kernel, **rule):
    others = kernel.clip(0) * oracle.members(kernel, **rule) * (1 - np.eye(len(kernel)))
    return others / others.max(axis=1, keepdims=True).clip(1e-300)


def assert_links(lifted, expected):
    assert list(links(lifted)) == list(expected)
    for name, matrix in links(lifted).items():
        np.testing.assert_allclose(matrix, expected[name], rtol=1e-5, err_msg=name)


def test_the_output_is_the_edges_and_each_kernels_hyperedges(data):
    before = data.clone()
    scales = {"near": Single(k=4), "far": {"graph_kernel": "matern", "kappa": 3, "threshold": 0.1}}
    lifted = Lifting(scales)(data)
    added = {"x_0", "incidence_hyperedges", "num_hyperedges", "x_hyperedges", *SCALE_KEYS}
    assert set(lifted.keys()) - set(before.keys()) == added
    assert set(data.keys()) == set(before.keys())
    adjacency = tc.data.adjacency(data).toarray()
    near = expected_links(oracle.graph_kernel(data), k=4)
    far = expected_links(oracle.graph_kernel(data, "matern", kappa=3), threshold=0.1)
    assert_links(lifted, {"edges": adjacency, "near": near, "far": far})
    np.testing.assert_array_equal(links(lifted)["edges"], adjacency)
    weights, centres = lifted.membership_weights.to_dense(), lifted.hyperedge_centres.to_dense()
    is_edge = lifted.hyperedge_scale == 0
    assert torch.equal(lifted.incidence_hyperedges.to_dense(), (weights > 0).float())
    assert torch.equal(centres.sum(0), 1.0 + is_edge)
    assert torch.equal((weights * centres)[:, ~is_edge], centres[:, ~is_edge].double())
    counts = [data.num_edges // 2, near.any(axis=1).sum(), far.any(axis=1).sum()]
    assert (lifted.hyperedge_scale.bincount().tolist(), lifted.num_hyperedges) == (counts, sum(counts))
    torch.testing.assert_close(lifted.x_hyperedges, (weights > 0).float().T @ data.x)


@pytest.mark.parametrize("features", ["none", "table", "words", "sparse words"])
def test_the_default_scales_make_features_comparable(data, features):
    rng = np.random.default_rng(0)
    heat = oracle.graph_kernel(data, t=multiscale.DEFAULT_SCALES["heat"]["t"])
    kernels = {"heat": heat}
    if features == "none":
        data.num_nodes, data.x = 80, None
    elif features == "table":
        x = rng.normal(size=(80, 3)) * [1, 1000, 0.01] + 7
        data.x = torch.tensor(np.column_stack([x, np.full(80, 0.1)]))
        kernels["features"] = np.exp(-cdist(x / x.std(axis=0), x / x.std(axis=0), "sqeuclidean") / 3)
    else:
        x = rng.poisson(np.linspace(0.02, 0.5, 70), size=(80, 70))
        data.x = torch.tensor(x).to_sparse() if features == "sparse words" else torch.tensor(x)
        tf_idf = x * (1 + np.log(81 / (1 + (x > 0).sum(axis=0))))
        kernels["features"] = (1 - cdist(tf_idf, tf_idf, "cosine")) * (x @ x.T > 0)
    lifted = Lifting(edges=False)(data)
    assert lifted.x is data.x
    assert_links(
        lifted,
        {name: expected_links(kernel, k=multiscale.DEFAULT_SCALES[name]["k"]) for name, kernel in kernels.items()},
    )


def test_a_users_scale_reads_raw_features_and_keeps_only_positive_similarities(data):
    data.x = data.x.double() * torch.tensor([1, 30, 0.1])
    scale = {"graph_kernel": "identity", "feat_kernel": "linear", "fraction": 0.8}
    kernel = (data.x @ data.x.T).numpy()
    assert_links(Lifting({"dot": scale}, edges=False)(data), {"dot": expected_links(kernel, fraction=0.8)})


def test_a_tiny_weight_stays_positive():
    data = Data(x=torch.tensor([[0.0], [1.0], [15.0]]))
    scale = {"graph_kernel": "identity", "feat_kernel": "rbf", "gamma": 1, "k": 3}
    assert tc.data.weighted_incidence(Lifting({"rbf": scale}, edges=False)(data)).nnz == 9


def test_renumbering_nodes_only_renumbers_the_links(data):
    order = np.random.default_rng(1).permutation(80)
    renumbered = Lifting()(data.subgraph(torch.tensor(order)))
    assert_links(renumbered, {name: matrix[order][:, order] for name, matrix in links(Lifting()(data)).items()})


@pytest.mark.parametrize("nodes", [1, 3])
def test_empty_scales_keep_their_names(nodes):
    lifted = Lifting()(Data(edge_index=torch.zeros(2, 0, dtype=torch.long), x=torch.eye(nodes)))
    assert list(links(lifted)) == ["edges", *multiscale.DEFAULT_SCALES]
    assert not links(lifted)["edges"].any()
    assert not links(lifted)["heat"].any()


def test_another_lifting_drops_the_scales(data):
    again = Single(k=3)(Lifting()(data))
    assert set(again.keys()) == set(Single(k=3)(data).keys())
    assert not tc.data.has_scales(again)


def test_settings_and_the_repr():
    def with_gamma(gamma):
        return Lifting({"a": {"feat_kernel": lambda x: torch.exp(-gamma * torch.cdist(x, x))}})

    liftings = [Lifting(), Lifting({}), Lifting(edges=False), Lifting(random_state=1), Lifting(feature_lifting=None)]
    liftings += [Lifting({"a": {"k": 3}}), Lifting({"b": {"k": 3}}), Lifting({"a": Single(k=4)})]
    liftings += [Lifting({"a": Single(k=5)}), with_gamma(1), with_gamma(2)]
    assert len({repr(lifting) for lifting in liftings}) == len(liftings)
    assert repr(with_gamma(1)) == repr(with_gamma(1))
    assert all(repr(Lifting(**lifting.get_params())) == repr(lifting) for lifting in liftings)
    first = Lifting({"a": {"k": 3}, "b": Single(k=3)})
    second = clone(first).set_params(random_state=5)
    assert [kernel.random_state for lifting in (first, second) for kernel in lifting.kernels.values()] == [0, 0, 5, 0]


def test_a_stored_lifting_outlives_the_defaults(data, monkeypatch):
    expected, write = links(Lifting()(data)), Writer()
    stored = write([Lifting(), Lifting({"a": {"k": 3}, "b": Single(k=4)}), Lifting()(data)])
    monkeypatch.setattr(multiscale, "DEFAULT_SCALES", {"other": {"k": 2}})
    default, given, lifted = Reader({}, write.arrays, "cpu")(stored)
    assert_links(default(data), expected)
    assert_links(lifted, expected)
    assert given(data).scale_names == ["edges", "a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": {}}, "Did you mean 'scales'"),
        ({"scales": [Single()]}, "scales must map names"),
        ({"scales": {"k": 3}}, "The scale 'k' must be"),
        ({"scales": {1: {}}}, "must be text"),
        ({"scales": {"edges": {}}}, "kept for the graph's own edges"),
        ({"scales": {"near": {"k": 1}}}, "In the scale 'near': k must be"),
        ({"scales": {}, "edges": False}, "no hyperedges"),
        ({"edges": "no"}, "True or False"),
        ({"feature_lifting": "sum"}, "Unknown feature_lifting"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Lifting(**options)


def test_the_pipelines_config(data):
    transforms, config = {}, yaml.safe_load(pipelines.MULTISCALE_CONFIG.read_text())
    tc.lifting.register(transforms)
    assert repr(transforms[config["transform_name"]](**config)) == "MultiscaleKernelLifting()"
    config |= yaml.safe_load("scales: {near: {t: 2, k: 8}}")
    assert_links(Lifting(**config)(data), links(Lifting({"near": Single(t=2, k=8)})(data)))


def test_in_toponetx_each_scale_is_a_rank_with_weights_and_centres():
    graph = nx.les_miserables_graph()
    assert tc.graph_to_multiscale_hypergraph(graph).complex["scale_names"] == ["edges", "heat"]
    for row, node in zip(np.random.default_rng(0).normal(size=(77, 2)).astype(np.float32), graph, strict=True):
        graph.nodes[node].update(x=row, initial=node[0])
    hypergraph, expected = tc.graph_to_multiscale_hypergraph(graph), links(Lifting()(graph))
    assert isinstance(hypergraph, tnx.ColoredHyperGraph)
    assert hypergraph.shape == (77, 254, 77, 77)
    assert hypergraph.nodes[frozenset(["Valjean"])]["initial"] == "V"
    edge = hypergraph.cells[frozenset(["Valjean", "Cosette"]), 0]
    assert edge["membership_weights"] == {
        "Valjean": 31,
        "Cosette": 31,
    }
    assert_links(hypergraph, expected)
    for rank, name in enumerate(hypergraph.complex["scale_names"], start=1):
        ours = tc.data.from_toponetx(hypergraph, rank=rank)
        np.testing.assert_array_equal(hypergraph.incidence_matrix(0, rank).todense(), tc.data.incidence(ours).toarray())
        np.testing.assert_allclose(links(ours)[name], expected[name], rtol=1e-5)


@pytest.mark.parametrize("options", [{"features": "position"}, {"scales": {"alike": {"feat_kernel": "rbf"}}}])
def test_features_that_the_nodes_lack_are_named(options):
    with pytest.raises(ValueError, match="Node 0 has no attribute"):
        tc.graph_to_multiscale_hypergraph(nx.path_graph(4), **options)


def test_the_summary_has_each_scale(data):
    summary = tc.lifting.summarise(Lifting({"near": {"k": 3}, "none": {"threshold": 2}})(data))
    assert {name: len(scale.sizes) for name, scale in summary.scales.items()} == {"edges": 255, "near": 79, "none": 0}
    assert [len(scale.uncovered) for scale in summary.scales.values()] == [1, 1, 80]
    assert "scale 'edges': 255 hyperedges, 510 memberships" in str(summary)


def test_a_model_of_lifted_data_is_saved_with_the_weights(tmp_path):
    data, kind, (train, val, cal, test) = problem(nodes=120)
    lifted = Lifting()(data)
    model = kind(backbone="hgnn", alpha=0.3, **QUICK).fit(lifted, train, val).calibrate(cal)
    model.save(tmp_path / "model")
    loaded = tc.load(tmp_path / "model")
    np.testing.assert_array_equal(regions(loaded, test), regions(model, test))
    assert torch.equal(loaded.predict_proba(data=lifted), model.predict_proba())
