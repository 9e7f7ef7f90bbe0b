"""One graph, and one hypergraph, in every form that the host libraries give them."""

import networkx as nx
import numpy as np
import toponetx as tnx
import torch
from torch_geometric import transforms
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.data.hypergraph_data import HyperGraphData

import topo_conformal as tc


def attributes(data, node):
    return {"x": data.x[node].numpy(), "y": data.y[node].item()}


def network(data, order, kind=nx.Graph):
    """Return the graph in NetworkX, with its nodes added in this order."""
    graph = kind()
    graph.add_nodes_from((node, attributes(data, node)) for node in order)
    graph.add_edges_from(data.edge_index.T.tolist())
    return graph


def data_set(data):
    held = InMemoryDataset()
    held.data, held.slices = held.collate([data])
    return held


def topobench_item(data):
    return [data[key] for key in sorted(data.keys())], sorted(data.keys())


def graph_forms(data, seed=0):
    """The complexes get their nodes in random order, and sort them."""
    n = data.num_nodes
    shuffled = network(data, np.random.default_rng(seed).permutation(n).tolist())
    boundary = torch.tensor(tnx.SimplicialComplex(shuffled).incidence_matrix(1).toarray()).to_sparse()
    return {
        "NetworkX": network(data, range(n)),
        "directed NetworkX": network(data, range(n), nx.DiGraph),
        "adj_t as CSR": transforms.ToSparseTensor(layout=torch.sparse_csr)(data.clone()),
        "adj_t as COO": transforms.ToSparseTensor(layout=torch.sparse_coo)(data.clone()),
        "batch of one": Batch.from_data_list([data]),
        "data set of one": data_set(data),
        "TopoBench item": topobench_item(data),
        "SimplicialComplex": tnx.SimplicialComplex(shuffled),
        "CellComplex": tnx.CellComplex(shuffled),
        "TopoModelX's names": Data(x_0=data.x, incidence_1=boundary, y=data.y),
    }


def topobench_hypergraph(data):
    """Return the hypergraph with the attributes that TopoBench's loaders set."""
    matrix = data.incidence_hyperedges
    pairs = matrix.indices()
    native = Data(x=data.x, x_0=data.x, edge_index=pairs, y=data.y, n_x=len(data.x), num_hyperedges=matrix.shape[1])
    native.incidence_hyperedges = torch.sparse_coo_tensor(pairs, matrix.values(), matrix.shape, check_invariants=True)
    return native


class OwnHypergraph(tnx.ColoredHyperGraph):
    pass


def colored(data, kind):
    hypergraph = kind()
    for node in range(data.num_nodes):
        hypergraph.add_cell([node], rank=0)
    for members in tc.data.incidence(data).T.toarray():
        hypergraph.add_cell(np.flatnonzero(members).tolist(), rank=1)
    for node in range(data.num_nodes):
        hypergraph.nodes[frozenset([node])].update(attributes(data, node))
    return hypergraph


def hypergraph_forms(data):
    pairs = data.incidence_hyperedges.indices()
    unmarked = topobench_hypergraph(data)
    del unmarked.n_x
    return {
        "hyperedge_index": Data(x=data.x, hyperedge_index=pairs, y=data.y),
        "PyG's HyperGraphData": HyperGraphData(x=data.x, edge_index=pairs, y=data.y),
        "TopoBench": topobench_hypergraph(data),
        "TopoBench item": topobench_item(topobench_hypergraph(data)),
        "pairs beside the incidence": unmarked,
        "ColoredHyperGraph": colored(data, tnx.ColoredHyperGraph),
        "a subclass of it": colored(data, OwnHypergraph),
        "TopoModelX's names": Data(x_0=data.x, incidence_1=data.incidence_hyperedges, y=data.y),
    }


def native_hypergraph(data, hyperedges=60):
    members = tc.data.incidence(tc.HypergraphKernelLifting(k=5)(data))
    return tc.data.from_incidence(members[:, :hyperedges], x=data.x, y=data.y)
