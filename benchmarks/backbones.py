"""Backbones beside PyG and TopoModelX, and their accuracy."""

import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric.nn import GCNConv, HypergraphConv
from torch_geometric.utils import to_torch_csr_tensor

import topo_conformal as tc
from topo_conformal.nn.topomodelx import CLASSES, model_class

from .common import geometric_mean, graph, header, row, seconds


def step_seconds(forward):
    forward().sum().backward()
    return seconds(lambda: forward().sum().backward())


def topomodelx_seconds(name, x, incidence, head):
    options = {"allset": {"mlp_activation": nn.ReLU}, "hnhn": {"incidence_1": incidence}}.get(name, {})
    peer = model_class(name)(64, 64, n_layers=2, **options)
    # HNHN at its best: the incidence is bound once, and not passed again.
    return step_seconds(lambda: head(peer(x, None if name == "hnhn" else incidence)[0]))


def speed():
    header("Forward and backward, two layers of width 64", "nodes", "ours", "peer", "ours, ms", "peer, ms", "ratio")
    for n in (2700, 8000):
        generator = torch.Generator().manual_seed(0)
        members = torch.cat([torch.arange(n)[:, None], torch.randint(n, (n, 15), generator=generator)], dim=1)
        index = torch.stack([members.ravel(), torch.arange(n).repeat_interleave(16)])
        data = tc.data.from_incidence(torch.sparse_coo_tensor(index, torch.ones(16 * n)), x=torch.randn(n, 64))
        x, b, ratios = data.x, data.incidence_hyperedges, []
        for name in [name for name in CLASSES if name in tc.nn.BACKBONES]:
            # TopoModelX's UniGCN has no dropout; its other models do.
            net = tc.nn.build(name, 64, 64, 7, layers=2, dropout=0 if name == "unigcn" else 0.2)
            head = nn.Linear(64, 7)
            ours = step_seconds(lambda: net(data))
            # The peer gets the faster sparse layout. A dense one is slower, and AllSetTransformer takes only COO.
            layouts = [b] if name == "allset_transformer" else [b, b.to_sparse_csr()]
            theirs = min(topomodelx_seconds(name, x, incidence, head) for incidence in layouts)
            ratios.append(theirs / ours)
            row(n, name, "TopoModelX", 1e3 * ours, 1e3 * theirs, theirs / ours)
            if name == "unigcn":
                first, second = HypergraphConv(64, 64), HypergraphConv(64, 64)
                theirs = step_seconds(lambda: head(second(first(x, b.indices()).relu(), b.indices())))
                row(n, name, "PyG HypergraphConv", 1e3 * ours, 1e3 * theirs, theirs / ours)
        row(n, "geometric mean", "TopoModelX", "", "", geometric_mean(ratios))


def pyg_gcn(data, width, sparse_adjacency):
    """A PyG training loop at its best: sparse features, two cached convolutions, and one evaluation an epoch."""
    first, second = GCNConv(1433, width, cached=True), GCNConv(width, 7, cached=True)
    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], 0.01, weight_decay=5e-4)
    x = data.x.to_sparse_csr()
    edges = to_torch_csr_tensor(data.edge_index, size=data.num_nodes) if sparse_adjacency else data.edge_index

    def forward(training):
        # Dropout on the stored entries alone, as ours does it. On the dense matrix it takes most of the epoch.
        values = functional.dropout(x.values(), 0.5, training)
        dropped = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        hidden = first(dropped, edges).relu()
        return second(functional.dropout(hidden, 0.5, training), edges)

    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(forward(True)[data.train_mask], data.y[data.train_mask]).backward()
        optimiser.step()
        with torch.no_grad():
            forward(False)


def training():
    cora = graph("cora")
    header("200 epochs of a GCN on Cora", "width", "ours, s", "PyG, s", "ratio")
    for width in (16, 64):
        net, fresh = tc.nn.build("gcn", 1433, width, 7), cora.clone
        ours = seconds(lambda: tc.nn.train(net, fresh(), cora.train_mask, cora.val_mask, epochs=200, patience=200), 3)
        theirs = min(seconds(lambda: pyg_gcn(cora, width, sparse), 3) for sparse in (False, True))
        row(width, ours, theirs, theirs / ours)


def accuracy():
    cora = tc.HypergraphKernelLifting(k=8)(graph("cora"))
    natives = [graph(name, "hypergraphs") for name in ("coauthorship_cora", "cocitation_citeseer")]
    header(
        "Accuracy in %, mean of five seeds", "backbone", "Cora", "seconds", "co-authorship Cora", "co-citation Citeseer"
    )
    for name in [name for name in tc.nn.BACKBONES if ":" not in name]:
        cells = []
        for data in [cora] if tc.nn.structure_needed(name) == "graph" else [cora, *natives]:
            scores, start = [], time.perf_counter()
            for seed in range(5):
                public = data is cora and (cora.train_mask, cora.val_mask, cora.test_mask)
                train, val, test = public or tc.split_nodes(data, (0.5, 0.25, 0.25), random_state=seed)
                net = tc.nn.build(name, data.num_features, 64, int(data.y.max()) + 1, random_state=seed)
                tc.nn.train(net, data, train, val, random_state=seed)
                scores.append((net(data).argmax(1) == data.y)[test].float().mean().item())
            cells += [100 * np.mean(scores), (time.perf_counter() - start) / 5][: 1 + (data is cora)]
        row(name, *cells, *[""] * (4 - len(cells)))


PARTS = (speed, training, accuracy)
