import numpy as np
import pandas as pd
import pytest

from topo_conformal.prediction.rounding import rounded
from topo_conformal.targets import Regression
from topo_conformal.targets.support import Support


@pytest.mark.parametrize(
    ("support", "exact", "written"),
    [
        (Support(), [1.23456, 0.12345, 2.34512], [1.235, 0.1234, 2.346]),
        (Support(), [500001.0, 300001.0, 3.0001e8], [500000.0, 300000.0, 3.001e8]),
        (Support(0.99), [43.7123, 0.99, 160470.5], [43.71, 0.99, 160500.0]),
        (Support(0, 0.07), [0.0512345, 0.0, 0.07], [0.05123, 0.0, 0.07]),
        (Support(15, whole=True), [858.0, 15.0, 3219939.0], [858.0, 15.0, 3219939.0]),
        (Support(0), [1.23456789, -np.inf, np.inf], [1.23457, -np.inf, np.inf]),
        (Support(0), [1.23456789, np.nan, np.nan], [1.23457, np.nan, np.nan]),
    ],
)
def test_values_are_short_and_stay_possible(support, exact, written):
    table = pd.DataFrame([exact], columns=["prediction", "lower", "upper"])
    np.testing.assert_array_equal(rounded(table, Regression(support=support)).iloc[0], written)
