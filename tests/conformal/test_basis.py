import numpy as np
import pytest

from topo_conformal.conformal.basis import quartiles


@pytest.mark.parametrize(("scale", "name"), [(0.01, "≤ 0.0829"), (1e4, "≤ 82900")])
def test_a_quartile_is_named_in_the_values_own_units(scale, name):
    values = scale * np.array([8.2913, 9, 10, 11])
    assert quartiles("width", values, np.ones(4, bool)).names[0] == name
