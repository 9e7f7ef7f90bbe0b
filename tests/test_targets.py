from dataclasses import dataclass

import numpy as np
import torch

from tests.support import assert_split_coverage_is_exact, problem
from topo_conformal.estimators import ConformalNodeRegressor
from topo_conformal.targets import Classification, Regression, target_of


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
