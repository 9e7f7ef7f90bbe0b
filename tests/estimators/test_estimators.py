import copy
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data

import topo_conformal as tc
from tests.support import (
    QUICK,
    OwnNet,
    assert_groups_are_covered,
    assert_split_coverage_is_exact,
    left_out_in_turn,
    needs_cuda,
    problem,
    regions,
)

TASKS = ["classification", "regression"]
MODELS = [
    {},
    {"backbone": "unigcn", "posterior": "laplace"},
    {"backbone": "graphsage", "posterior": "gp"},
    {"backbone": "gcn", "posterior": "ensemble"},
    {"posterior": "dropout"},
    {"backbone": "gcn", "correction": "cfgnn"},
    {"backbone": "unisage", "correction": "cfgnn"},
]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_fit_reads_no_calibration_or_test_label(task, options):
    data, kind, (train, val, cal, test) = problem(task, 160)
    other, pool = data.clone(), torch.cat([cal, test])
    other.y[pool] = data.y[pool] + 7
    before = torch.get_rng_state(), data.clone()
    first, second = (kind(**options, **QUICK).fit(d, train, val).calibrate(cal, data.y[cal]) for d in (data, other))
    assert torch.equal(first.predict(), second.predict())
    np.testing.assert_array_equal(regions(first, test), regions(second, test))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert sorted(data.keys()) == sorted(before[1].keys())
    assert all(torch.equal(data[key], value) for key, value in before[1])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", [{"backbone": "gcn"}, {"backbone": "unigcn", "posterior": "laplace"}], ids=str)
def test_coverage_is_that_of_the_conformal_rank(task, options):
    data, kind, (train, val, cal, test) = problem(task, 1200)
    model, pool = (
        kind(conditions=[], allow_empty=True, **options, **QUICK).fit(data, train, val),
        torch.cat([cal, test]).numpy(),
    )
    rng, draws, shares = np.random.default_rng(0), 300, []
    for _ in range(draws):
        cal, test = np.split(rng.permutation(pool), [19])
        shares.append(tc.metrics.coverage(regions(model.calibrate(cal), test), data.y[test]).estimate)
    # Coverage is Beta(18, 2) in each draw, with a deviation of 0.066; a rank off by one moves the mean by 0.05.
    assert abs(np.mean(shares) - 18 / 20) < 4 * 0.067 / draws**0.5


@pytest.mark.parametrize("task", TASKS)
def test_the_default_stack_covers_each_of_its_groups_and_no_more_than_it_must(task):
    data, kind, (train, val, cal, test) = problem(task, 500)
    model, pool = kind(alpha=0.25, allow_empty=True, **QUICK).fit(data, train, val), torch.cat([cal, test]).numpy()
    assert_split_coverage_is_exact(model, data.y, pool)
    hits = left_out_in_turn(lambda others, node: regions(model.calibrate(others), node), data.y, pool)
    groups = model.layer_.group_masks(pool, data.y[pool])
    assert len(groups) > 8
    assert_groups_are_covered(hits, groups.values(), 0.25, len(groups) - model.groups_.condition.nunique() + 1)


@pytest.mark.parametrize("task", TASKS)
def test_the_stack_beats_a_gcn_where_the_graph_is_noise(task):
    data, kind, (train, val, cal, test) = problem(task, 900)
    data.edge_index = torch.randperm(900, generator=torch.Generator().manual_seed(0))[data.edge_index]
    data.x[:, 0] = data.y + 0.4 * data.x[:, 11]
    stack, gcn = (kind(backbone=name, conditions=[], training={"epochs": 60}) for name in ("auto", "gcn"))
    sizes = [tc.metrics.mean_size(regions(m.fit(data, train, val).calibrate(cal), test)) for m in (stack, gcn)]
    assert sizes[0] < 0.7 * sizes[1]
    assert stack.choices_["sources"].get("gcn", 0) < 0.15


def test_the_stack_for_values_reads_a_bag_of_words_whole():
    data, kind, (train, val, _, test) = problem("regression", 600)
    data.x = (torch.rand(600, 100, generator=torch.Generator().manual_seed(0)) < 0.1).float()
    data.y = data.x @ torch.arange(100.0).sin()  # no few directions of the features hold this
    model = kind(training={"epochs": 100}, hidden_channels=16).fit(data, train, val)
    assert (model.predict(test) - data.y[test]).std() < 0.6 * data.y.std()


def test_the_stack_learns_that_neighbours_differ():
    rng = np.random.default_rng(0)
    y, ends = rng.integers(3, size=600), rng.integers(600, size=(2, 9000))
    ends = ends[:, y[ends[0]] != y[ends[1]]]
    data = Data(x=torch.tensor(rng.normal(size=(600, 4))), edge_index=torch.tensor(ends), y=torch.tensor(y))
    train, val, _, test = tc.split_nodes(data)
    assert (
        tc.ConformalNodeClassifier(**QUICK).fit(data, train, val).predict(test) == data.y[test]
    ).float().mean() > 0.9


@pytest.mark.parametrize("task", TASKS)
def test_a_large_graph_gets_fewer_parts(task, monkeypatch):
    monkeypatch.setattr("topo_conformal.models.stack.folds.LARGE", 100)
    data, kind, (train, val, cal, test) = problem(task, 400)
    model = kind(**QUICK).fit(data, train, val).calibrate(cal)
    assert model.choices_["lifting"] is None
    assert not {"links", "boosting"} & set(model.choices_["sources"])
    assert_split_coverage_is_exact(model, data.y, test)


@pytest.mark.parametrize("options", [{"backbone": "graphsage"}, {"backbone": "mlp", "posterior": "laplace"}], ids=str)
def test_answers_are_in_the_users_units(options):
    data, kind, (train, val, cal, test) = problem("regression")
    large = Data(x=data.x.double() * 1e5 + 3e5, edge_index=data.edge_index, y=data.y.double() * 1e5 - 7e6)
    plain, scaled = (regions(kind(**options, **QUICK).fit(d, train, val).calibrate(cal), test) for d in (data, large))
    np.testing.assert_allclose((scaled + 7e6) / 1e5, plain, atol=1e-2)


def test_intervals_widen_where_the_data_are_noisy():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 6, 800))
    y = np.sin(x) + rng.normal(size=800) * (0.05 + 0.1 * x)
    data = Data(x=torch.tensor(x)[:, None], edge_index=torch.zeros(2, 0, dtype=torch.long), y=torch.tensor(y))
    train, val, cal, _ = tc.split_nodes(data)
    model = tc.ConformalNodeRegressor(backbone="mlp", posterior="laplace", conditions=[]).fit(data, train, val)
    lengths = tc.metrics.sizes(model.calibrate(cal).predict_interval())
    assert lengths[-150:].mean() > 2.5 * lengths[:150].mean()
    assert np.abs(model.predict().numpy() - np.sin(x)).mean() < 0.15


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("form", ["no features", "hypergraph", "bag of words", "no edges"])
def test_auto_takes_any_form_of_data(task, form):
    data, kind, (train, val, cal, test) = problem(task, 160)
    if form == "no features":
        data = Data(edge_index=data.edge_index, y=data.y, num_nodes=160)
    elif form == "hypergraph":
        data = tc.data.from_incidence(
            tc.data.incidence(tc.HypergraphKernelLifting(k=4)(data))[:, :40], x=data.x, y=data.y
        )
    elif form == "bag of words":
        data.x = (data.x[:, :, None] > torch.linspace(0.8, 2.5, 8)).flatten(1).float().to_sparse()
    else:
        data.edge_index = data.edge_index[:, :0]
    model = kind(conditions=[], **QUICK).fit(data, train, val).calibrate(cal)
    assert_split_coverage_is_exact(model, data.y, test)
    assert np.isfinite(tc.metrics.mean_size(regions(model, test)))


def test_a_trained_module_is_used_as_it_is_and_another_is_trained_as_a_copy():
    data, kind, (train, val, cal, _) = problem()
    net = OwnNet(5)
    weights = copy.deepcopy(net.state_dict())
    model = kind(backbone=tc.nn.wrap(net, trained=True)).fit(data).calibrate(cal)
    assert torch.allclose(model.predict_proba().float(), net(data.x, data.edge_index).softmax(dim=1), atol=1e-6)
    trained = kind(backbone=net).fit(data, train, val)
    assert (trained.predict(cal) == data.y[cal]).float().mean() > 0.5
    assert all(torch.equal(value, net.state_dict()[name]) for name, value in weights.items())


@pytest.mark.parametrize("backbone", [name for name in tc.nn.BACKBONES if ":" not in name])
def test_every_posterior_fits_every_backbone(backbone):
    data, kind, (train, val, _, _) = problem(nodes=60)
    plain = kind(backbone=backbone, hidden_channels=8, training={"epochs": 2}).fit(data, train, val)
    for posterior in ("laplace", "ensemble", "dropout", "gp"):
        probabilities = plain.with_posterior(posterior).predict_proba()
        assert probabilities.isfinite().all()
        assert not torch.equal(probabilities, plain.predict_proba())


def test_a_posterior_added_later_equals_one_named_before():
    data, kind, (train, val, _, _) = problem()
    plain = kind(backbone="gcn", **QUICK).fit(data, train, val)
    named = clone(plain).set_params(posterior="laplace").fit(data, train, val)
    assert torch.equal(plain.with_posterior("laplace").predict_proba(), named.predict_proba())
    assert not torch.equal(plain.predict_proba(), named.predict_proba())


def test_the_table_has_ids_and_class_names():
    data, kind, (train, val, cal, _) = problem()
    data.node_ids, data.class_names = [f"{node:03}" for node in range(300)], list("abcde")
    model = kind(backbone="gcn", **QUICK).fit(data, train, val).calibrate(cal)
    table = model.predict_table([9, 7])
    assert table.id.tolist() == ["009", "007"]
    assert sorted(table.set[1]) == model.classes_[model.predict_set([7])[0].numpy()].tolist()
    assert table.prediction[1] == "abcde"[model.predict([7])]


@pytest.mark.parametrize(
    "options", [{"nonconformity": "aps"}, {"nonconformity": "daps"}, {"weights": "inverse_degree"}, {}], ids=str
)
def test_a_calibrated_model_pickles_and_keeps_to_its_own_copy_of_the_graph(options):
    data, kind, (train, val, cal, test) = problem()
    model = kind(backbone="unigcn", **options, **QUICK).fit(data, train, val).calibrate(cal)
    sets = model.predict_set(test)
    data.edge_index[1] = 0
    assert torch.equal(pickle.loads(pickle.dumps(model)).predict_set(test), sets)
    assert torch.equal(model.calibrate(cal).predict_set(test), sets)


def test_the_stack_works_when_torch_defaults_to_float64():
    data, kind, (train, val, _, test) = problem()
    torch.set_default_dtype(torch.float64)
    try:
        assert (kind(**QUICK).fit(data, train, val).predict(test) == data.y[test]).float().mean() > 0.5
    finally:
        torch.set_default_dtype(torch.float32)


def test_errors_name_the_cause_and_the_way_out():
    data, kind, (train, val, cal, test) = problem()
    model = kind(backbone="gcn", **QUICK)
    with pytest.raises(NotFittedError, match=r"Call fit"):
        model.calibrate(cal)
    with pytest.raises(NotFittedError, match=r"not calibrated. Call calibrate"):
        model.fit(data, train, val).predict_set(test)
    with pytest.raises(ValueError, match=r"training or validation node.*split_nodes"):
        model.calibrate(torch.cat([cal, val[:1]]))
    with pytest.raises(NotFittedError, match="not calibrated"):
        model.calibrate(cal).fit(data, train, val).predict_set(test)
    with pytest.raises(NotFittedError, match="not calibrated"):
        model.calibrate(cal).set_params(alpha=0.5).predict_set(test)
    with pytest.raises(ValueError, match="Did you mean 'label'"):
        kind(conditions="labl").fit(data, train, val)
    with pytest.raises(ValueError, match=r"between 0 and 1.*alpha=0.1"):
        kind(alpha=90).fit(data, train, val)
    with pytest.raises(ValueError, match="'unigcnii'"):
        model.fit(tc.data.from_incidence(np.eye(300), x=data.x, y=data.y), train, val)
    data.x[3, 1] = torch.nan
    with pytest.raises(ValueError, match=r"NaN.*row 3.*Fill"):
        model.fit(data, train, val)


@needs_cuda
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", MODELS, ids=str)
def test_on_cuda(task, options, tmp_path):
    data, kind, (train, val, cal, test) = problem(task)
    model = kind(device="cuda", **options, **QUICK).fit(data.clone().cuda(), train, val).calibrate(cal)
    assert_split_coverage_is_exact(model, data.y, test)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(regions(tc.load(tmp_path / "model"), test), regions(model, test))


def test_a_lifting_sees_only_the_labels_of_fit():
    seen = []

    class Prying(tc.HypergraphKernelLifting):
        def lift_topology(self, data):
            seen.append(np.flatnonzero(tc.data.is_labelled(data.y)).tolist())
            return super().lift_topology(data)

    data, kind, (train, val, _, _) = problem()
    kind(Prying(k=4), "unigcn", **QUICK).fit(data, train, val).predict(data=data)
    assert seen == [sorted([*train.tolist(), *val.tolist()])] * 2


def test_set_params_reaches_into_the_lifting_and_leaves_a_fitted_model_alone():
    data, kind, (train, val, _, _) = problem()
    model = kind(tc.HypergraphKernelLifting(fraction=0.01), "unigcn", **QUICK).fit(data, train, val)
    before = model.predict_proba(data=data)
    assert torch.equal(model.set_params(lifting__k=3).predict_proba(data=data), before)
    assert clone(model).fit(data, train, val).choices_["lifting"] == "HypergraphKernelLifting(k=3)"
    with pytest.raises(ValueError, match=r"lifting is 'auto'.*HypergraphKernelLifting\(k=3\)"):
        kind().set_params(lifting__k=3)
