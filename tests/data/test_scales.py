"""Weights, centres and scales follow the nodes through all that PyG and TopoNetX do to a hypergraph."""

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import RemoveIsolatedNodes

import topo_conformal as tc
from tests.support import graph_data
from topo_conformal.data.attributes import SCALE_KEYS
from topo_conformal.data.cache import per_structure
from topo_conformal.data.growth import aligned

# "pairs" repeats edges, "none" is empty, and "all" has hyperedges that differ only in their weights and centres.
SCALES = {"pairs": {"k": 2}, "none": {"threshold": 5}, "all": {"k": 9}}


def lifted(graph, **options):
    return tc.MultiscaleKernelLifting(**{"scales": SCALES, **options})(graph_data(graph, weighted=True))


def links(data):
    return {name: matrix.toarray() for name, matrix in tc.data.scale_links(data).items()}


def assert_links(data, expected):
    assert list(links(data)) == list(expected)
    np.testing.assert_equal(links(data), expected)


def among(data, nodes):
    return {name: matrix[nodes][:, nodes] for name, matrix in links(data).items()}


def test_a_stored_data_set_batches_and_comes_apart(tmp_path):
    graphs = [lifted(graph) for graph in (nx.cycle_graph(4), nx.empty_graph(2), nx.wheel_graph(7))]
    InMemoryDataset.save(graphs, tmp_path / "graphs.pt")
    stored = InMemoryDataset()
    stored.load(tmp_path / "graphs.pt")
    batch = next(iter(DataLoader(stored, batch_size=3)))
    joined = {name: scipy.linalg.block_diag(*(links(graph)[name] for graph in graphs)) for name in links(graphs[0])}
    assert_links(batch, joined)
    for back, graph in zip(batch.to_data_list(), graphs, strict=True):
        assert back.scale_names == graph.scale_names
        assert_links(back, links(graph))


class DomainData(Data):
    """What TopoBench's loader puts the graphs in: only the name of a sparse matrix decides how it is joined."""

    def __cat_dim__(self, key, value, *args, **kwargs):
        if "incidence" in key:
            return (0, 1)
        return -1 if "index" in key else 0


def test_a_batch_of_topobench_is_read():
    graphs = [lifted(graph) for graph in (nx.cycle_graph(4), nx.empty_graph(2), nx.wheel_graph(7), nx.path_graph(3))]
    theirs = Batch.from_data_list([DomainData(**graph.to_dict()) for graph in graphs])
    assert_links(theirs, links(Batch.from_data_list(graphs)))


@pytest.mark.parametrize(
    "data",
    [
        lambda: lifted(nx.wheel_graph(9)),
        lambda: lifted(nx.cycle_graph(4)),  # as many scales and edges as nodes
        lambda: lifted(nx.cycle_graph(5), scales={"near": {"k": 3}}, edges=False),  # as many hyperedges as nodes
        lambda: lifted(nx.path_graph(3)),  # as many scales as entries of edge_index
    ],
)
def test_a_subgraph_has_the_links_of_its_nodes(data):
    data = data()
    order = np.random.default_rng(0).permutation(data.num_nodes)
    for nodes in (order, order[:-1]):
        part = data.subgraph(torch.tensor(nodes))
        assert_links(part, among(data, nodes))
        assert_links(tc.data.from_toponetx(tc.data.to_toponetx(part)), links(part))


def test_isolated_nodes_can_be_removed():
    data = lifted(nx.disjoint_union(nx.wheel_graph(6), nx.empty_graph(2)))
    assert_links(RemoveIsolatedNodes()(data), among(data, np.flatnonzero(tc.data.degrees(data))))


def test_a_grown_graph_is_put_in_the_earlier_order():
    grown = lifted(nx.wheel_graph(8))
    grown.node_ids = list("abcdefgh")
    before = grown.subgraph(torch.tensor([5, 2, 7, 0, 1]))
    assert_links(aligned(grown, before)[0], among(grown, [5, 2, 7, 0, 1, 3, 4, 6]))
    plain = tc.HypergraphKernelLifting(k=3)
    assert not set(aligned(grown, plain(before))[0].keys()) & set(SCALE_KEYS)
    with pytest.raises(ValueError, match="new graph lacks membership_weights"):
        aligned(plain(grown), before)


def test_in_toponetx_a_scale_is_a_rank():
    data = lifted(nx.wheel_graph(6))
    data.node_ids = ["a", (0, 1), 7, 2.5, "e", "f"]
    del data.x, data.x_0  # TopoNetX's add_cell wipes the attributes of the members
    hypergraph = tc.data.to_toponetx(data)
    assert (hypergraph.ranks, hypergraph.shape) == ([0, 1, 2, 4], (6, 10, 6, 6))
    back = tc.data.as_data(hypergraph)
    assert back.node_ids == data.node_ids
    assert_links(back, links(data))
    np.testing.assert_array_equal(tc.data.adjacency(back).toarray(), links(data)["edges"])
    one_rank = tc.data.from_toponetx(hypergraph, rank=4)
    assert_links(one_rank, {name: matrix * (name == "all") for name, matrix in links(data).items()})
    hypergraph.add_cell(["a", 7], rank=5)
    assert list(links(hypergraph)) == [*data.scale_names, "rank 5"]


def test_weights_without_scales_survive_toponetx():
    weights = np.array([[0.5, 0], [2, 1], [0, 3]])
    data = tc.data.from_incidence(weights, membership_weights=torch.tensor(weights).to_sparse())
    back = tc.data.from_toponetx(tc.data.to_toponetx(data))
    np.testing.assert_array_equal(tc.data.weighted_incidence(back).toarray(), weights)
    assert not tc.data.has_scales(back)


@pytest.mark.parametrize("key", ["membership_weights", "hyperedge_centres", "hyperedge_scale"])
def test_the_cache_notices_each_tensor(key):
    data, remembered = lifted(nx.cycle_graph(5)), per_structure(lambda data: object())
    first = remembered(data)
    assert remembered(data) is first
    data[key] = data[key].clone()
    second = remembered(data)
    data[key].mul_(1)
    assert len({first, second, remembered(data)}) == 3


def test_dropping_the_hyperedges_leaves_the_graph():
    data = lifted(nx.cycle_graph(5))
    tc.data.drop_hyperedges(data)
    assert set(data.keys()) == {"x", "x_0", "edge_index", "edge_weight"}
    with pytest.raises(ValueError, match="has no scales"):
        tc.data.scale_links(data)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("membership_weights", lambda value: value[:, 1:], "has the shape"),
        ("membership_weights", lambda value: -value, "must be positive"),
        ("membership_weights", lambda value: value + 1, "no member"),
        ("membership_weights", lambda value: value / 0, "NaN or infinite"),
        ("hyperedge_centres", lambda value: 1 - value, "no member"),
        ("hyperedge_scale", lambda value: value + 1, "from 0 to 3"),
    ],
)
def test_tensors_that_do_not_fit_the_incidence_are_refused(key, change, message):
    data = lifted(nx.cycle_graph(5))
    data[key] = change(data[key].to_dense())
    with pytest.raises(ValueError, match=message):
        tc.data.scale_links(data)


def test_a_batch_of_different_scales_is_refused():
    batch = Batch.from_data_list([lifted(nx.cycle_graph(5)), lifted(nx.cycle_graph(5), edges=False)])
    with pytest.raises(ValueError, match="different scales"):
        tc.data.scale_links(batch)
