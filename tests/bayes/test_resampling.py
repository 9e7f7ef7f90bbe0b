import pytest
import torch
from torch import nn

import topo_conformal as tc
from tests.support import OwnNet

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

TRAINED = 7.0  # no initial weight is near it


def second_member(net):
    """Return the member as it started: a learning rate of 0 keeps it so."""
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.fill_(TRAINED)
    data = tc.HypergraphKernelLifting(k=3)(tc.datasets.synthetic(30))
    ensemble = tc.bayes.Ensemble(2, training={"epochs": 1, "learning_rate": 0.0}).fit(net, data, range(20))
    assert all((parameter == TRAINED).all() for parameter in net.parameters())
    return ensemble.nets_[1]


def inherited(member):
    return [name for name, parameter in member.named_parameters() if (parameter == TRAINED).any()]


@pytest.mark.parametrize(
    ("name", "options"), [*((name, {}) for name in tc.nn.BACKBONES), ("topomodelx:unigin", {"train_eps": True})]
)
def test_members_start_as_a_new_network_does(name, options):
    member = second_member(tc.nn.build(name, 12, 8, 5, **options))
    assert inherited(member) == []
    first, second = (tc.nn.build(name, 12, 8, 5, random_state=seed, **options) for seed in (1, 2))
    for ours, one, other in zip(member.parameters(), first.parameters(), second.parameters(), strict=True):
        is_constant = torch.equal(one, other)
        assert torch.equal(ours, one) == is_constant


class Scaled(OwnNet):
    def __init__(self):
        super().__init__(5)
        self.scale = nn.Parameter(torch.ones(1))

    def forward(self, x, edge_index):
        return self.scale * super().forward(x, edge_index)


class Resettable(Scaled):
    def reset_parameters(self):
        nn.init.ones_(self.scale)
        nn.init.constant_(self.last.bias, 0.25)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(12, 2)

    def forward(self, x):
        return self.attention(x, x, x)[0]


def test_a_parameter_that_nothing_resets_is_refused():
    with pytest.raises(ValueError, match=r"No reset_parameters\(\) sets module\.scale, so"):
        second_member(Scaled())


def test_a_module_has_the_last_word_on_its_initial_weights():
    member = second_member(Resettable()).module
    assert inherited(member) == []
    assert member.scale == 1
    assert (member.last.bias == 0.25).all()


def test_frozen_parameters_are_kept():
    net = Scaled()
    net.scale.requires_grad_(False)
    net.conv.requires_grad_(False)
    assert inherited(second_member(net).module) == ["scale", "conv.bias", "conv.lin.weight"]


def test_the_attention_of_torch_is_reset():
    assert inherited(second_member(Attending())) == []


def test_members_trained_in_workers_are_those_trained_in_turn():
    graph = tc.datasets.synthetic(300)
    net = tc.nn.build("gcn", graph.num_features, 8, 5)
    before, draws = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 4):
            torch.set_num_threads(threads)
            ensemble = tc.bayes.Ensemble(4, training={"epochs": 5}).fit(net, graph, range(100))
            draws.append(ensemble.sample(graph).outputs)
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(draws[1:], [draws[0], draws[0]], rtol=0, atol=0)
