import numpy as np
import pytest

from topo_conformal.conformal.changes import Changes
from topo_conformal.conformal.conditional import ConditionalCalibration


def bases(rng, kind, count):
    first, second = (np.eye(size)[rng.integers(size, size=count)] for size in (3, 2))
    return {
        "split": np.ones((count, 1)),
        "groups": first,
        "overlapping": np.hstack([first, second]),
        "columns": np.column_stack([np.ones(count), rng.normal(size=(count, 2))]),
        "rows of zeros": first[:, :2] * rng.integers(1, 3, size=(count, 1)),
    }[kind]


@pytest.mark.parametrize("kind", ["split", "groups", "overlapping", "columns", "rows of zeros"])
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("randomize", [False, True])
def test_thresholds_after_changes_are_those_of_a_new_calibration(kind, ties, randomize):
    for seed, n in enumerate([12, 40, 150, 400]):
        rng = np.random.default_rng(seed)

        def draw(count, rng=rng):
            return rng.integers(5, size=count).astype(float) if ties else np.exp(3 * rng.normal(size=count))

        basis, tests = np.split(bases(rng, kind, n + 40), [n])
        scores = draw(n)
        points = [rng.choice(n, rng.choice([0, 1, 3, n // 3, n]), replace=False) for _ in tests]
        new = [draw(len(part)) for part in points]
        changes = Changes(np.cumsum([0, *map(len, points)]), np.concatenate(points), np.concatenate(new))
        u = rng.uniform(size=40) if randomize else np.ones(40)
        found = ConditionalCalibration(scores, basis, 0.17).thresholds_after(tests, changes, u)
        for test, row in enumerate(tests):
            changed = scores.copy()
            changed[points[test]] = new[test]
            (expected,) = ConditionalCalibration(changed, basis, 0.17).thresholds(row[None], u[test])
            assert found[test] == pytest.approx(expected, rel=1e-7, abs=1e-7)
