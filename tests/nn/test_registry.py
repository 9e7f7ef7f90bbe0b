import pytest

import topo_conformal as tc
from topo_conformal.nn.registry import defaults_for
from topo_conformal.targets import Classification, Regression


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("gcn", Classification(), {}),
        ("gcn", Regression(), {"dropout": 0.3, "last_activation": True}),
        ("sgc", Regression(), {"dropout": 0.1}),
        ("kernelnet", Classification(), {"scales": 2}),
        ("kernelnet", Regression(), {"dropout": 0.3, "known_values": True, "scales": 2}),
        ("topomodelx:unigcn", Regression(), {}),
    ],
)
def test_defaults_suit_the_problem_and_are_the_callers_to_change(name, target, expected):
    data = tc.HypergraphKernelLifting(k=3)(tc.datasets.synthetic(50))
    defaults_for(name, target, data)["changed"] = 1
    assert defaults_for(name, target, data) == expected


@pytest.mark.parametrize(
    ("name", "given", "recorded"),
    [
        ("gcn", {}, {"layers": 2, "dropout": 0.5}),
        ("allset", {"dropout": 0.2}, {"layers": 1, "dropout": 0.2}),
        ("topomodelx:unigin", {"train_eps": True}, {"layers": 2, "train_eps": True}),
    ],
)
def test_a_recipe_holds_every_option(name, given, recorded):
    sizes = {"in_channels": 4, "hidden_channels": 8, "out_channels": 2}
    assert tc.nn.build(name, **sizes, **given).recipe == {"name": name, **sizes, **recorded}


@pytest.mark.parametrize("name", tc.nn.BACKBONES)
def test_an_entry_says_what_its_network_reads(name):
    assert tc.nn.structure_needed(name) == tc.nn.build(name, 4, 8, 2).needs
