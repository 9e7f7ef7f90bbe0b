import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import scatter

import topo_conformal as tc
from tests.support import QUICK, problem


def arrows():
    rng = np.random.default_rng(0)
    ends = np.unique(rng.integers(600, size=(2, 2400)), axis=1)
    return Data(x=torch.tensor(rng.normal(size=(600, 3))), edge_index=torch.tensor(ends[:, ends[0] != ends[1]]))


def test_the_stack_learns_whether_more_edges_come_in_than_go_out(tmp_path):
    data = arrows()
    outs, ins = (ends.bincount(minlength=600) for ends in data.edge_index)
    data.y = (ins > outs).long()
    train, val, _, test = tc.split_nodes(data)
    tc.ConformalNodeClassifier(**QUICK).fit(data, train, val).save(tmp_path / "model")
    assert (tc.load(tmp_path / "model").predict(test, data=data) == data.y[test]).float().mean() > 0.95


def test_the_stack_for_values_tells_incoming_neighbours_from_outgoing_ones():
    data = arrows()
    sources, targets = data.edge_index
    incoming, outgoing = (
        scatter(data.x[of, 0], to, dim_size=600, reduce="mean") for to, of in ((targets, sources), (sources, targets))
    )
    data.y = incoming - outgoing  # which the mean over all neighbours knows nothing of
    train, val, _, test = tc.split_nodes(data)
    model = tc.ConformalNodeRegressor(**QUICK).fit(data, train, val)
    assert (model.predict(test) - data.y[test]).std() < 0.3 * data.y.std()


def test_an_undirected_graph_gets_no_such_sources():
    data, kind, (train, val, _, _) = problem(nodes=100)
    assert "incoming" not in kind(**QUICK).fit(data, train, val).choices_["sources"]
