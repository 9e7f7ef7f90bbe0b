import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from torch.distributions import Categorical, Normal

import topo_conformal as tc
from topo_conformal.conformal import CalibrationWarning, rules

CLASSES, VALUES = tc.datasets.synthetic(900), tc.datasets.synthetic(900, task="regression")
CAL, TEST = torch.arange(600), torch.arange(600, 900)
SIDES = np.where(CLASSES.x[:, 7] > 0, "north", "south")


def classes(rows):
    return Categorical(logits=2 * CLASSES.x[rows, :5].double())


def values(rows):
    return Normal(1 + VALUES.x[rows, 5], 1 + VALUES.x[rows, 0].abs())


@pytest.mark.parametrize("conditions", [[], ["label"], ["predicted", "softmax"]], ids=str)
def test_rows_get_the_sets_that_the_layer_gives_their_nodes(conditions):
    layer = tc.ConformalLayer(conditions=[*conditions, SIDES]).calibrate(CLASSES, classes(slice(None)), CAL)
    calibrator = tc.Calibrator(conditions=conditions).update(classes(CAL), CLASSES.y[CAL], groups=SIDES[CAL])
    assert torch.equal(calibrator.predict_set(classes(TEST), groups=SIDES[TEST]), layer.predict_set(TEST))
    assert calibrator.groups_.calibration_nodes.tolist() == layer.groups_.calibration_nodes.tolist()


@pytest.mark.parametrize(
    ("data", "model", "options"),
    [
        (CLASSES, classes, {"conditions": "label"}),
        (CLASSES, classes, {"nonconformity": "aps"}),
        (CLASSES, classes, {"conditions": "label", "randomize": True}),
        (VALUES, values, {"nonconformity": "signed"}),
    ],
)
def test_the_size_and_order_of_batches_change_nothing(data, model, options):
    whole, pieces = tc.Calibrator(**options).update(model(CAL), data.y[CAL]), tc.Calibrator(**options)
    for rows in CAL.flip(0).split(77):
        pieces.update(model(rows), data.y[rows])
    method = "predict_set" if data is CLASSES else "predict_interval"
    in_pieces = torch.cat([getattr(pieces, method)(model(rows)) for rows in TEST.split(41)])
    torch.testing.assert_close(in_pieces, getattr(whole, method)(model(TEST)))


def test_a_group_that_calibration_never_saw_gets_every_class():
    calibrator = tc.Calibrator().update(classes(CAL), CLASSES.y[CAL], groups=SIDES[CAL])
    with pytest.warns(CalibrationWarning, match="1 of 2 nodes"):
        sets = calibrator.predict_set(classes(TEST[:2]), groups=["north", "east"])
    assert sets.all(dim=1).tolist() == [False, True]


def test_a_rule_joins_with_one_line(monkeypatch):
    class Largest(rules.Rule):
        @staticmethod
        def serves(request):
            return True

        def thresholds(self, points, alpha):
            return np.full(len(points.ids), self.scores.max())

    monkeypatch.setattr(rules, "RULES", (Largest, *rules.RULES))
    intervals = tc.Calibrator().update(torch.zeros(30), torch.arange(30.0)).predict_interval(torch.zeros(1))
    assert intervals.round().tolist() == [[-29, 29]]


def test_errors_name_the_cause():
    calibrator = tc.Calibrator()
    with pytest.raises(NotFittedError, match="Call update"):
        calibrator.predict_set(classes(TEST))
    with pytest.raises(ValueError, match="3 labels for 600 rows"):
        calibrator.update(classes(CAL), CLASSES.y[:3])
    calibrator.update(classes(CAL), CLASSES.y[CAL])
    with pytest.raises(ValueError, match="differs from the first"):
        calibrator.predict_set(Categorical(logits=CLASSES.x))
    with pytest.raises(ValueError, match="Call predict_set"):
        calibrator.predict_interval(classes(TEST))
    with pytest.raises(ValueError, match="condition without a graph 'degree'"):
        tc.Calibrator(conditions="degree")
