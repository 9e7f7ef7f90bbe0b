import copy

import pytest
import torch

from tests.support import problem
from topo_conformal.models import CFGNN, NetworkSettings, Problem
from topo_conformal.models.network import POSTERIORS
from topo_conformal.predictive import ClassPredictive
from topo_conformal.targets import Classification

INTEGERS = [torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
PARTS = [{"posterior": name} for name in POSTERIORS] + [{"correction": "cfgnn"}]


@pytest.fixture(autouse=True)
def _short_corrections(monkeypatch):
    from topo_conformal.nn.optimisation import optimise

    def briefly(*arguments, **options):
        return optimise(*arguments, epochs=3, **options)

    monkeypatch.setattr("topo_conformal.models.cfgnn.optimise", briefly)


def with_labels(data, y):
    data = copy.copy(data)
    data.y = y
    return data


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_cfgnn_takes_any_integer_labels(dtype):
    data, _, (train, val, _, _) = problem(nodes=100)
    predictive, settings = ClassPredictive.of_logits(data.x[:, :2]), NetworkSettings(8, {}, {}, "cpu", False)

    def corrected(y):
        task = Problem(with_labels(data, y), train.numpy(), val.numpy(), Classification(2), 0.1, 0, settings)
        return CFGNN().fit(task, predictive, False).correct(data, predictive).table

    y = data.y % 2
    assert torch.equal(corrected(y.to(dtype)), corrected(y))


@pytest.mark.parametrize("part", PARTS, ids=str)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_type_of_the_labels_changes_nothing(task, part):
    data, kind, (train, val, cal, test) = problem(task, nodes=100)

    def predicted(y):
        model = kind(backbone="gcn", conditions=[], hidden_channels=4, training={"epochs": 2}, **part)
        model.fit(with_labels(data, y), train, val).calibrate(cal)
        if task == "regression":
            return model.predict_interval(test)
        return torch.cat([model.predict_distribution(test).probs, model.predict_set(test)])

    y = (data.x[:, 0] > 0).long()  # every type holds 0 and 1 exactly
    expected = predicted(y)
    for dtype in (*INTEGERS, torch.float16, torch.bfloat16, torch.float32):
        assert torch.equal(predicted(y.to(dtype)), expected), dtype
