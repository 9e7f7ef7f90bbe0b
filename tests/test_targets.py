from dataclasses import dataclass

import numpy as np
import pytest
import torch

from tests.support import assert_split_coverage_is_exact, problem
from topo_conformal.estimators import ConformalNodeRegressor
from topo_conformal.targets import Classification, Regression, target_of
from topo_conformal.targets.outliers import tame_range
from topo_conformal.targets.support import Support, natural_support
from topo_conformal.targets.transforms import Log, Logit, Root


def test_integers_are_classes_and_floats_are_values():
    assert [type(target_of(np.zeros(2, kind))) for kind in (bool, np.int32, np.float16)] == [
        Classification,
        Classification,
        Regression,
    ]


def test_a_kind_of_target_is_one_class():
    @dataclass(frozen=True)
    class Losses(Regression):
        """Models learn the opposite of each label."""

        name = "losses"

        def encoded(self, labels):
            return -super().encoded(labels)

        def decoded(self, predictive):
            return super().decoded(type(predictive)(-predictive.centre, predictive.stddev))

    class Estimator(ConformalNodeRegressor):
        target = Losses()

    data, _, (train, val, _, test) = problem("regression")
    model = Estimator(backbone="graphsage").fit(data, train, val)
    assert torch.corrcoef(torch.stack([model.predict(test), data.y[test]]))[0, 1] > 0.5
    assert_split_coverage_is_exact(model, data.y, test)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.linspace(15.5, 90, 50), Support(0)),
        (np.linspace(0.2, 0.7, 50), Support(0, 1)),
        (np.arange(-20.0, 30), Support(whole=True)),
        (np.linspace(-9, -1, 50), Support(upper=0)),
        (np.arange(10.0), Support()),
        (np.append(np.linspace(0, 1, 50), 999999), Support(0, 1)),
        (np.append(np.arange(50.0), -999.5), Support(0, whole=True)),
    ],
)
def test_limits_are_natural_ones_and_survive_a_wild_label(labels, expected):
    assert natural_support(labels) == expected


@pytest.mark.parametrize("transform", [Log(-1.0), Root(0.3), Logit(-0.1, 1.1)], ids=lambda each: each.name)
def test_a_map_increases_and_has_its_inverse(transform):
    y = np.linspace(0, 1, 21)
    assert (np.diff(transform(y)) > 0).all()
    np.testing.assert_allclose(transform.inverse(transform(y)), y, atol=1e-14)


@pytest.mark.parametrize("wild", [999999.0, -999999.0])
@pytest.mark.parametrize("transform", ["auto", "log"])
def test_a_wild_label_changes_neither_the_map_nor_the_unit(wild, transform):
    clean = np.random.default_rng(0).lognormal(0, 1.2, 500)
    spoilt = np.append(clean, wild)
    first, second = (Regression().shaped(y, transform, "auto").learnt(y, [], True) for y in (clean, spoilt))
    assert (second.transform, second.support) == (first.transform, first.support) == (Log(0), Support(0))
    assert (first.tame, second.tame) == (None, (clean.min(), clean.max()))
    assert second.scale == pytest.approx(first.scale, rel=0.02)


@pytest.mark.parametrize("labels", [np.zeros(80), np.full(80, 2.5), np.arange(80.0) % 2, 1.0 * (np.arange(80) == 3)])
def test_labels_with_one_or_two_values_get_no_map(labels):
    target = Regression().shaped(labels, "auto", "auto").learnt(labels, [], True)
    assert (target.transform.name, target.tame) == (None, None)
    assert np.isfinite(target.encoded(labels)).all()


def test_a_far_cluster_is_not_wild():
    values = np.append(np.linspace(0, 1, 990), np.full(10, 1000))
    assert tame_range(values, gap=1) == (0, 1000)
