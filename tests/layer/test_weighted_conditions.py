"""Weights together with conditions: each group is covered under the shift."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import assert_groups_are_covered, left_out_in_turn
from topo_conformal.conformal.weighted import weighted_thresholds

NODES = 120
RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0.2, 2, NODES)
Y = torch.from_numpy(RNG.normal(size=NODES) * WEIGHTS**2)  # heavy nodes are harder, so ignoring weights undercovers
FIRST, SECOND = RNG.integers(2, size=(2, NODES))


def intervals(cal, test, y=Y, weights=WEIGHTS, **options):
    layer = tc.ConformalLayer(0.25, weights=weights, **options)
    return layer.calibrate(Data(y=y, num_nodes=NODES), torch.zeros(NODES), cal).predict_interval(test).numpy()


@pytest.mark.parametrize("zeros", [0, 10])
def test_disjoint_groups_get_their_own_weighted_quantiles(zeros):
    cal, test = np.arange(90), np.arange(90, NODES)
    weights = np.where(np.arange(NODES) < zeros, 0, WEIGHTS)
    upper = intervals(cal, test, weights=weights, conditions=[FIRST])[:, 1]
    for group in (0, 1):
        own, asked = cal[FIRST[cal] == group], FIRST[test] == group
        expected = weighted_thresholds(Y[own].abs(), weights[own], weights[test[asked]], 0.25)
        np.testing.assert_allclose(upper[asked], expected, rtol=1e-6)


def test_overlapping_groups_are_covered_under_the_weights():
    hits = left_out_in_turn(lambda cal, node: intervals(cal, node, conditions=[FIRST, SECOND]), Y, np.arange(NODES))
    groups = [WEIGHTS * (codes == group) for codes in (FIRST, SECOND) for group in (0, 1)]
    assert_groups_are_covered(hits, groups, alpha=0.25, functions=3)


def test_tied_scores_stay_inside():
    upper = intervals(range(90), range(90, NODES), y=torch.full((NODES,), 0.7).double(), conditions=[FIRST])[:, 1]
    assert (upper >= np.float32(0.7)).all()


def test_neighbourhoods_are_refused_with_conditions():
    data = Data(y=Y, edge_index=torch.arange(NODES).view(2, -1), num_nodes=NODES)
    layer = tc.ConformalLayer(0.25, conditions=[FIRST], weights="neighbourhood")
    with pytest.raises(ValueError, match="cannot be combined"):
        layer.calibrate(data, torch.zeros(NODES), range(90)).predict_interval([100])
