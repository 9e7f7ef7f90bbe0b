"""The layer with propagation, against an oracle that scores all n + 1 nodes anew for each candidate."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import special
from scipy.optimize import linprog
from torch.distributions import Categorical, Normal

import topo_conformal as tc
from tests.support import graph_data, left_out_in_turn
from topo_conformal.conformal import class_scores
from topo_conformal.propagation import closeness

pytestmark = pytest.mark.filterwarnings("ignore::topo_conformal.conformal.CalibrationWarning")

ALPHA = 0.2
NODES = 60


def ring(seed):
    return graph_data(nx.connected_watts_strogatz_graph(NODES, 4, 0.2, seed=seed), seed=seed)


def dense_kernel(data, propagation):
    edges = tc.data.adjacency(data).toarray()
    return propagation.weights["edges"] * edges / np.sqrt(np.outer(edges.sum(axis=1), edges.sum(axis=1)))


def corrections(kernel, propagation, nodes, messages):
    among = kernel[np.ix_(nodes, nodes)]
    return among @ messages @ propagation.effects / (1 + propagation.damping * among.sum(axis=1, keepdims=True))


def last_is_admitted(scores, basis, slack=0.0):
    """Gibbs, Cherian and Candès: the last point is in the set unless its dual variable is at its upper bound."""
    scores = np.append(scores[:-1], scores[-1] - slack)
    result = linprog(-scores, A_eq=basis.T, b_eq=np.zeros(basis.shape[1]), bounds=(-ALPHA, 1 - ALPHA))
    return result.x[-1] < 1 - ALPHA - 1e-7


def basis_of(conditions, groups, nodes, y):
    columns = [np.ones((len(nodes), 1))]
    columns += [np.eye(3)[y] if isinstance(c, str) else np.eye(2)[groups[nodes]] for c in conditions]
    return np.hstack(columns)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("kinds", [[], ["label"], ["group"], ["label", "group"]])
@pytest.mark.parametrize("score", ["lac", "odds", "aps"])
def test_sets_equal_the_oracles(score, kinds, ties):
    seed = len(kinds) + 3 * len(score) + ties
    rng, data = np.random.default_rng(seed), ring(seed)
    logits = rng.integers(2, size=(NODES, 3)).astype(float) if ties else rng.normal(size=(NODES, 3))
    y, groups = rng.integers(3, size=NODES), rng.integers(2, size=NODES)
    effects = np.eye(3) if ties else np.eye(3) + rng.normal(size=(3, 3)) / 2
    propagation = tc.Propagation({"edges": 3.0}, 0.3, effects)
    conditions = [groups if kind == "group" else kind for kind in kinds]
    options = {"randomize": False} if score == "aps" else {}
    layer = tc.ConformalLayer(
        ALPHA, score, conditions, score_options=options, allow_empty=True, pool_groups=False, propagate=propagation
    )
    cal, test = np.arange(44), np.arange(44, NODES)
    sets = layer.calibrate(data, Categorical(logits=torch.tensor(logits)), cal, y[cal]).predict_set(test).numpy()
    kernel, p = dense_kernel(data, propagation), special.softmax(logits, axis=1)
    for row, node in enumerate(test):
        for label in range(3):
            nodes, labels = np.append(cal, node), np.append(y[cal], label)
            moved = logits[nodes] + corrections(kernel, propagation, nodes, np.eye(3)[labels] - p[nodes])
            scores = getattr(class_scores, score)(special.softmax(moved, axis=1))[np.arange(45), labels]
            assert sets[row, label] == last_is_admitted(scores, basis_of(conditions, groups, nodes, labels), 1e-6)
            if not kinds:
                assert layer.p_values([node])[0, label] == pytest.approx(np.mean(scores >= scores[-1] - 1e-9))


@pytest.mark.parametrize("overlapping", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_intervals_are_the_hull_of_the_oracles_values(seed, overlapping):
    rng, data = np.random.default_rng(seed), ring(seed)
    mean, stddev = rng.normal(size=NODES), rng.uniform(0.5, 2, NODES)
    y = mean + stddev * rng.normal(size=NODES)
    groups = rng.integers(2, size=(2, NODES))[: 2 * overlapping]
    basis = np.column_stack([np.ones(NODES), *groups])
    propagation = tc.Propagation({"edges": 2.0}, 0.5, np.array([[1, 0], [0, 0.3], [0, -0.2]]), unit=0.9)
    layer = tc.ConformalLayer(ALPHA, "normalized", list(groups), allow_empty=True, propagate=propagation)
    cal, test = np.arange(54), np.arange(54, NODES)
    layer.calibrate(data, Normal(torch.tensor(mean), torch.tensor(stddev)), cal, y[cal])
    kernel = dense_kernel(data, propagation)

    def is_admitted(node, value):
        nodes, labels = np.append(cal, node), np.append(y[cal], value)
        z = (np.round((labels - mean[nodes]) / stddev[nodes] / 0.9 / 0.6) * 0.6).clip(-2.4, 2.4)
        shift, stretch = corrections(kernel, propagation, nodes, np.column_stack([z, abs(z) - 0.8, z * 0 + 1])).T
        scores = abs(labels - mean[nodes] - 0.9 * stddev[nodes] * shift) / stddev[nodes] / np.exp(stretch)
        return last_is_admitted(scores, basis[nodes])

    for node, (lower, upper) in zip(test, layer.predict_interval(test).numpy(), strict=True):
        assert is_admitted(node, lower + 1e-5)
        assert is_admitted(node, upper - 1e-5)
        beyond = 1e-5 + np.linspace(0, 2 * stddev[node], 12)
        assert not any(is_admitted(node, value) for value in [*(lower - beyond), *(upper + beyond)])


def homophilous(seed):
    """A ring in four arcs of one class each, and a forecast that hardly knows the classes."""
    rng = np.random.default_rng(seed)
    data = tc.data.as_data(nx.circulant_graph(40, [1, 2]))
    y = np.where(rng.random(40) < 0.9, np.arange(40) // 10, rng.integers(4, size=40))
    return data, y, Categorical(logits=torch.tensor(rng.normal(size=(40, 4)) + 0.5 * np.eye(4)[y]))


STRONG = tc.Propagation({"edges": 6.0}, 0.3)


def hits_of(layer, data, forecast, y, pool):
    def region(others, node):
        layer.calibrate(data, forecast, others, y[others])
        return layer.predict_set(node) if isinstance(forecast, Categorical) else layer.predict_interval(node)

    return np.asarray(left_out_in_turn(region, y, pool))


@pytest.mark.parametrize(("size", "covered"), [(20, 16), (31, 25), (40, 32)])
def test_exactly_the_promised_number_of_a_pool_is_covered(size, covered):
    data, y, forecast = homophilous(size)
    pool = np.random.default_rng(0).permutation(40)[:size]
    layer = tc.ConformalLayer(ALPHA, conditions=[], allow_empty=True, propagate=STRONG)
    assert hits_of(layer, data, forecast, y, pool).sum() == covered


@pytest.mark.parametrize("score", ["absolute", "normalized", "signed", "cqr", "density"])
def test_at_least_the_promised_number_of_values_is_covered(score):
    rng, data = np.random.default_rng(1), homophilous(0)[0]
    y = np.sin(np.arange(40) / 3) + rng.normal(size=40) / 4
    centre, spread = torch.tensor(rng.normal(size=40) / 9), torch.tensor(rng.uniform(0.5, 1, 40))
    forecast = (centre - spread, centre + spread) if score == "cqr" else Normal(centre, spread)
    layer = tc.ConformalLayer(ALPHA, score, [], allow_empty=True, propagate=tc.Propagation({"edges": 2.0}, 0.5))
    assert 32 <= hits_of(layer, data, forecast, y, np.arange(40)).sum() <= 33  # a hull can close a gap


def test_every_group_is_covered_under_overlapping_conditions():
    data, y, forecast = homophilous(5)
    odd = np.arange(40) % 2
    layer = tc.ConformalLayer(ALPHA, conditions=["label", odd], allow_empty=True, pool_groups=False, propagate=STRONG)
    hits = hits_of(layer, data, forecast, y, np.arange(40))
    assert not hits.all()
    for group in (*(y == label for label in range(4)), odd == 0, odd == 1):
        assert hits[group].sum() >= (1 - ALPHA) * group.sum() - 1e-9


def test_scores_that_ignore_the_candidate_would_cover_too_few():
    data, y, forecast = homophilous(2)
    layer = tc.ConformalLayer(ALPHA, conditions=[], allow_empty=True, propagate=STRONG)

    def ignoring(others, node):
        corrected = layer.calibrate(data, forecast, others, y[others]).predict_distribution()
        plain = tc.ConformalLayer(ALPHA, conditions=[], allow_empty=True)
        return plain.calibrate(data, corrected, others, y[others]).predict_set(node)

    assert hits_of(layer, data, forecast, y, np.arange(40)).sum() == 32
    assert left_out_in_turn(ignoring, y, np.arange(40)).sum() < 32


@pytest.mark.parametrize("informative", [True, False])
def test_true_learns_from_the_validation_labels_whether_to_propagate(informative):
    rng = np.random.default_rng(0)
    data = tc.data.as_data(nx.circulant_graph(900, [1, 2, 3]))
    y = np.arange(900) // 30 % 3 if informative else rng.integers(3, size=900)
    forecast = Categorical(logits=torch.tensor(rng.normal(size=(900, 3)) + np.eye(3)[y]))
    val, cal, test = np.split(rng.permutation(900), 3)
    data.y, data.val_mask = torch.tensor(y), torch.tensor(np.isin(np.arange(900), val))
    plain, layer = (tc.ConformalLayer(propagate=flag).calibrate(data, forecast, cal) for flag in (False, True))
    if informative:
        assert layer.predict_set(test).sum() < 0.8 * plain.predict_set(test).sum()
    else:
        assert layer.propagation_ is None
        assert torch.equal(layer.predict_set(test), plain.predict_set(test))


def test_classes_that_attract_one_another_are_learnt():
    rng = np.random.default_rng(0)
    data = tc.data.as_data(nx.cycle_graph(900))
    data.y, data.val_mask = torch.arange(900) % 2, torch.tensor(rng.random(900) < 0.4)
    cal = np.flatnonzero(~data.val_mask)[::2]
    layer = tc.ConformalLayer(propagate=True).calibrate(data, Categorical(logits=torch.zeros(900, 2)), cal)
    effects = layer.propagation_.effects
    assert effects[0, 1] > effects[0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"propagate": True}, "data.val_mask, and there are none"),
        ({"propagate": STRONG, "nonconformity": "daps"}, "under the score 'daps'"),
        ({"propagate": STRONG, "weights": "inverse_degree"}, "with weights"),
        ({"propagate": tc.Propagation({"heat": 1})}, "scale 'heat'"),
        ({"propagate": tc.Propagation({"edges": 1}, effects=np.eye(5))}, "effects must have the shape"),
    ],
)
def test_errors_name_the_cause(options, message):
    data, y, forecast = homophilous(0)
    with pytest.raises(ValueError, match=message):
        tc.ConformalLayer(**options).calibrate(data, forecast, range(30), y[:30])


@pytest.mark.parametrize("classes", [3, 20])
def test_true_fits_no_noise(classes):
    data = tc.data.as_data(nx.circulant_graph(300, [1, 2, 3]))
    for seed in range(6):
        rng = np.random.default_rng(seed)
        logits = 2 * rng.normal(size=(300, classes))
        data.y = torch.tensor((logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
        data.val_mask = torch.tensor(rng.random(300) < 0.4)
        layer = tc.ConformalLayer(conditions=[], propagate=True)
        assert layer.calibrate(data, Categorical(logits=torch.tensor(logits)), ~data.val_mask).propagation_ is None


def test_intervals_scale_with_the_unit():
    data, y = homophilous(0)[0], np.sin(np.arange(40) / 3)
    found = []
    for unit in (1, 1e-15):
        layer = tc.ConformalLayer(ALPHA, conditions=[], propagate=tc.Propagation({"edges": 2.0}, 0.5, unit=unit))
        layer.calibrate(data, torch.zeros(40).double(), range(0, 40, 2), unit * y[::2])
        found.append(layer.predict_interval() / unit)
    torch.testing.assert_close(*found)


def test_calibration_nodes_in_pairs_are_found_out():
    data = tc.data.as_data(nx.circulant_graph(600, [1, 2, 3]))
    for seed in range(20):
        firsts = 2 * np.random.default_rng(seed).choice(300, 15, replace=False)
        cal = np.concatenate([firsts, firsts + 1])
        assert closeness(STRONG.kernel(data), cal, np.setdiff1d(np.arange(600), cal)).clearly_differs


@pytest.mark.parametrize("propagate", [False, True])
def test_a_class_that_only_a_validation_node_has_gets_a_column(propagate):
    data, y, forecast = homophilous(0)
    data.y, data.val_mask = torch.tensor(np.append(y[:-1], 4)), torch.arange(40) >= 30
    assert tc.ConformalLayer(propagate=propagate).calibrate(data, forecast, range(30)).predict_set().shape == (40, 5)
