import numpy as np
import pytest
import torch
from torch.distributions import Categorical
from torch_geometric import transforms
from torch_geometric.data import Batch
from torch_geometric.utils import index_to_mask

import topo_conformal as tc
from tests import forms
from tests.support import QUICK, OwnNet, problem

FORMS = {
    "indices, as in TopoBench": lambda nodes: nodes.flip(0),
    "uint8": lambda nodes: index_to_mask(nodes, 300).to(torch.uint8),
    "int64": lambda nodes: index_to_mask(nodes, 300).long(),
    "one column": lambda nodes: index_to_mask(nodes, 300)[:, None],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_stored_mask_names_the_same_nodes_in_every_form(form):
    data, kind, (train, val, cal, test) = problem()
    data.train_mask, data.val_mask = form(train), form(val)
    model = kind(backbone="gcn", **QUICK).fit(data)
    assert torch.equal(model.predict_proba(), kind(backbone="gcn", **QUICK).fit(data, train, val).predict_proba())
    trained = kind(backbone=tc.nn.wrap(OwnNet(5), trained=True)).fit(data)
    predictive = model.predict_distribution()
    for calibrate in (trained.calibrate, lambda nodes: tc.ConformalLayer().calibrate(data, predictive, nodes)):
        calibrate(torch.cat([cal, test]))
        for node in (train[-1:], val[-1:]):
            with pytest.raises(ValueError, match=f"Node {node.item()} is"):
                calibrate(torch.cat([cal, node]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64])
def test_zeros_and_ones_for_every_node_are_a_mask(dtype):
    assert tc.data.node_indices(torch.tensor([0, 0, 1, 0, 1], dtype=dtype), 5).tolist() == [2, 4]
    assert tc.data.node_indices(torch.tensor([1, 0], dtype=dtype), 5).tolist() == [1, 0]


def test_indices_follow_their_nodes_through_transforms_and_batches():
    data = problem(nodes=50)[0]
    data.train_mask, data.val_mask = torch.tensor([40, 45, 49]), torch.tensor([41])
    expected = data.x[data.train_mask]
    part = transforms.RemoveIsolatedNodes()(tc.HypergraphKernelLifting(k=3)(data))
    assert part.num_nodes < 50
    assert torch.equal(part.x[part.train_mask], expected[tc.data.degrees(data)[[40, 45, 49]] > 0])
    joined = tc.data.as_data(Batch.from_data_list([data, data]))
    assert joined.train_mask.nonzero().ravel().tolist() == [40, 45, 49, 90, 95, 99]
    indexed = transforms.MaskToIndex(replace=True)(tc.data.as_data(data))
    assert tc.data.as_data(indexed).val_mask.nonzero().tolist() == [[41]]


def test_indices_from_before_nodes_were_removed_are_refused():
    data, kind, (train, _, _, _) = problem()
    data.train_mask = train
    with pytest.raises(ValueError, match="train_mask is neither a mask over the 200 nodes"):
        kind(backbone="gcn").fit(data.subgraph(torch.arange(200)))


class Memory(torch.nn.Module):
    """Right on the nodes that it learnt by heart, and wrong on all others."""

    def __init__(self, y, learnt):
        super().__init__()
        self.logits = torch.eye(5)[torch.where(index_to_mask(learnt, len(y)), y, (y + 1) % 5)]

    def forward(self, x):
        return 3 * self.logits


@pytest.mark.parametrize("form", ["graph", "hypergraph"])
def test_evaluate_judges_a_trained_module_on_no_node_of_topobenchs_masks(form):
    data, _, (train, val, cal, test) = problem()
    data = data if form == "graph" else forms.topobench_hypergraph(forms.native_hypergraph(data))
    data.train_mask, data.val_mask, data.test_mask = train, val, torch.cat([cal, test])
    module = tc.nn.wrap(Memory(data.y, torch.cat([train, val])), trained=True)
    table = tc.evaluate(data, [module], methods=["split"], default_model=False, splits=1, draws=2)
    assert table.accuracy.tolist() == [0]


def with_three_splits():
    data = problem()[0]
    splits = [tc.split_nodes(data, (0.4, 0.2, 0.4), random_state=seed) for seed in range(3)]
    for place, key in enumerate(("train_mask", "val_mask", "test_mask")):
        data[key] = torch.stack([index_to_mask(split[place], 300) for split in splits], dim=1)
    return data


def test_the_layer_takes_the_test_nodes_of_one_of_several_splits():
    data, seen = with_three_splits(), []

    def spy(data, predictive):
        seen.append(data.y)
        return np.zeros(300, int)

    layer, predictive = tc.ConformalLayer(conditions=[spy]), Categorical(logits=data.x[:, :5])
    assert layer.calibrate(data, predictive, data.test_mask[:, 0]).groups_.calibration_nodes[0] == 120
    assert (seen[0][data.test_mask[:, 0]] == -1).all()
    with pytest.raises(ValueError, match=r"is in data\.train_mask"):
        layer.calibrate(data, predictive, data.test_mask[:, 0] | data.val_mask[:, 0])


def test_an_estimator_asks_which_of_several_splits_to_use():
    data = with_three_splits()
    model = tc.ConformalNodeClassifier(backbone=tc.nn.wrap(OwnNet(5), trained=True))
    with pytest.raises(ValueError, match=r"3 splits.*train_mask\[:, 0\]"):
        model.fit(data)
    model.fit(data, data.train_mask[:, 1]).calibrate(data.test_mask[:, 1])
    with pytest.raises(ValueError, match="training or validation node"):
        model.calibrate(data.val_mask[:, 1])
