"""Conditional conformal prediction for a finite basis (Gibbs, Cherian and Candès, 2023)."""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..checks import AnyArray, as_array, check_alpha, check_finite
from ..parallel import compiled
from ..randomness import uniform
from .changes import Changes, order_statistics
from .plane import Plane, Span
from .split import CalibrationWarning, checked_scores, conformal_rank, nodes_needed


class _Distinct(NamedTuple):
    """The distinct rows of a table, which is `rows[inverse]`."""

    rows: np.ndarray
    inverse: np.ndarray


# A hash table of our own: thresholds for groups take 2.3 times as long with pd.factorize, 3.9 with np.unique.
@compiled
def _number_rows(bits: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the first of each distinct row, and each row's number among those. Stop after `most` of them."""
    mask = (1 << int(np.log2(most + 1) + 2)) - 1
    table = np.full(mask + 1, -1)
    firsts = np.empty(most, np.int64)
    numbers = np.empty(len(bits), np.int64)
    count = 0
    for row in range(len(bits)):
        key = 0
        for word in bits[row]:
            key = (key ^ word ^ (key >> 29) ^ (word >> 47)) * 0x2545F4914F6CDD1D
        slot = (key >> 24) & mask
        while table[slot] >= 0:
            difference = 0
            for column in range(bits.shape[1]):
                difference |= bits[row, column] ^ bits[firsts[table[slot]], column]
            if difference == 0:
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            if count == most:
                return firsts, numbers[:0]
            table[slot] = count
            firsts[count] = row
            count += 1
        numbers[row] = table[slot]
    return firsts[:count], numbers


def _distinct(rows: np.ndarray, most: int) -> _Distinct | None:
    """Return the distinct rows and each row's number among them, or `None` if there are more than `most`."""
    firsts, numbers = _number_rows(rows.view(np.int64), most)
    return _Distinct(rows[firsts], numbers) if len(numbers) == len(rows) else None


def _checked_basis(what: str, basis: AnyArray) -> np.ndarray:
    basis = as_array(basis)
    if basis.ndim not in (1, 2):
        raise ValueError(f"{what} must be [points, functions], got the shape {list(basis.shape)}.")
    check_finite(what, basis, "Every basis function must be finite at every point.")
    return np.ascontiguousarray(basis[:, None] if basis.ndim == 1 else basis) + 0.0  # -0.0 becomes 0.0


class ConditionalCalibration:
    """Calibration scores [n] and their basis [n, d], ready to give thresholds at one α for any test rows.

    See `conditional_thresholds`. `u`, where a method takes it, holds a number in (0, 1] for each test row:
    uniform for the randomised method, and 1, the default, for the plain one.
    """

    def __init__(self, scores: AnyArray, basis: AnyArray, alpha: float) -> None:
        self.scores = checked_scores(scores).copy()
        self.basis = _checked_basis("the basis", basis)
        if len(self.basis) != len(self.scores):
            raise ValueError(
                f"The basis has {len(self.basis)} rows for {len(self.scores)} scores. Give one row a score."
            )
        self.alpha = check_alpha(alpha)
        self.span = Span(self.basis)
        # With as many distinct rows as dimensions, each is a group with a threshold of its own: Mondrian conformal.
        self.groups: dict[bytes, np.ndarray] = {}  # each group's points, by rising score
        distinct = _distinct(self.basis, self.span.rank)
        if distinct is not None and distinct.rows.any(axis=1).all():
            order = np.lexsort((self.scores, distinct.inverse))
            parts = np.split(order, np.cumsum(np.bincount(distinct.inverse))[:-1])
            self.groups = {row.tobytes(): part for row, part in zip(distinct.rows, parts, strict=False)}

    @cached_property
    def _plane(self) -> Plane:
        check_finite("the scores", self.scores, "With overlapping conditions scores must be finite: clip them.")
        return Plane(self.scores, self.span.coordinates(self.basis), 1 - self.alpha, self.span.condition)

    def _tests(self, test_basis: AnyArray, u: AnyArray) -> tuple[np.ndarray, np.ndarray]:
        tests = _checked_basis("the test basis", test_basis)
        if tests.shape[1] != self.basis.shape[1]:
            raise ValueError(f"The test basis has {tests.shape[1]} columns and the basis {self.basis.shape[1]}.")
        return tests, np.broadcast_to(as_array(u), len(tests))

    def _of_group(self, points: np.ndarray, u: np.ndarray, changes: Changes | None = None) -> np.ndarray:
        n = len(points)
        ranks = np.where(u == 1, conformal_rank(n, self.alpha), np.ceil((n + 1) * (1 - self.alpha) - (1 - u)))
        ranks = ranks.astype(np.int64).clip(0, n + 1)
        ordered = np.concatenate([[-np.inf], self.scores[points], [np.inf]])
        if changes is None:
            return ordered[ranks]
        places = np.zeros(len(self.scores), np.int64)
        places[points] = np.arange(1, n + 1)
        within = changes._replace(points=places[changes.points])
        return order_statistics(ordered, ranks + 1, within.where(within.points > 0))

    def _solve(self, tests: np.ndarray, u: np.ndarray, changes: Changes | None = None) -> np.ndarray:
        unseen = self.span.misses(tests)
        result = np.where(unseen, np.where(u > self.alpha, np.inf, -np.inf), 0.0)
        if self.span.rank and not unseen.all():
            seen = ~unseen if unseen.any() else slice(None)  # a slice copies nothing
            changes = changes.of(np.flatnonzero(~unseen)) if changes and unseen.any() else changes
            result[seen] = self._plane.thresholds(self.span.coordinates(tests[seen]), u[seen] - self.alpha, changes)
        return result

    def _thresholds(self, tests: np.ndarray, u: np.ndarray, distinct: _Distinct | None) -> np.ndarray:
        if distinct is None:
            return self._solve(tests, u)
        rows, numbers = distinct
        if len(rows) < len(tests) and (u == 1).all():
            return self._thresholds(rows, u[: len(rows)], _Distinct(rows, np.arange(len(rows))))[numbers]
        result = np.empty(len(tests))
        known = np.zeros(len(tests), bool)
        for number, row in enumerate(rows if self.groups else []):
            points = self.groups.get(row.tobytes())
            if points is not None:
                members = numbers == number
                result[members] = self._of_group(points, u[members])
                known[members] = True
        result[~known] = self._solve(tests[~known], u[~known])
        return result

    def _repeats(self, tests: np.ndarray) -> _Distinct | None:
        return _distinct(tests, len(tests) if self.groups else 256 + len(tests) // 8)

    def thresholds(self, test_basis: AnyArray, u: AnyArray = 1.0) -> np.ndarray:
        """Return the threshold of each test row, [m]."""
        tests, u = self._tests(test_basis, u)
        return self._thresholds(tests, u, self._repeats(tests))

    def thresholds_after(self, test_basis: AnyArray, changes: Changes, u: AnyArray = 1.0) -> np.ndarray:
        """Return each test row's threshold as it would be if the calibration scores had that row's `changes`."""
        tests, u = self._tests(test_basis, u)
        distinct = self._repeats(tests)
        order = np.arange(len(tests)) if distinct is None else np.argsort(distinct.inverse, kind="stable")
        result = np.empty(len(tests))
        others = [order]
        if self.groups and distinct is not None:
            others = [order[:0]]
            parts = np.split(order, np.cumsum(np.bincount(distinct.inverse))[:-1])
            for row, members in zip(distinct.rows, parts, strict=False):
                if (points := self.groups.get(row.tobytes())) is None:
                    others.append(members)
                else:
                    result[members] = self._of_group(points, u[members], changes.of(members))
        rest = np.concatenate(others)
        result[rest] = self._solve(tests[rest], u[rest], changes.of(rest))
        return result

    def admits(self, test_basis: AnyArray, test_scores: AnyArray, u: AnyArray = 1.0) -> np.ndarray:
        """Return `test_scores <= thresholds(test_basis)`, solving only for the scores that lie near theirs."""
        tests, u = self._tests(test_basis, u)
        test_scores = checked_scores(test_scores)
        distinct = self._repeats(tests)
        if self.groups or not self.span.rank or (distinct is not None and (u == 1).all()):
            return test_scores <= self._thresholds(tests, u, distinct)
        coordinates = self.span.coordinates(tests)
        gaps = test_scores - coordinates @ self._plane.beta
        near = (np.abs(gaps) <= self._plane.margins(coordinates)) | self.span.misses(tests)
        admitted = gaps <= 0
        admitted[near] = test_scores[near] <= self._solve(tests[near], u[near])
        return admitted


def conditional_thresholds(
    scores: AnyArray,
    basis: AnyArray,
    test_basis: AnyArray,
    alpha: float,
    *,
    randomize: bool = False,
    random_state: int = 0,
) -> np.ndarray:
    """Return a threshold for each test row, with coverage under every reweighting that the basis spans.

    For exchangeable points and any f ≥ 0 in the span, E[f · 1{score ≤ threshold}] ≥ (1 - α) E[f]. With
    `randomize` and scores that do not tie, equality holds, for every f in the span. Include a constant column,
    or even marginal coverage can fail.

    An intercept alone gives split conformal, and disjoint groups give Mondrian conformal, exactly. Otherwise a
    threshold is rounded up by its error bound, about 1e-11 of the scores' spread, so tied scores stay inside.
    It is ∞ where calibration holds too few points like the test row.

    Args:
        scores: [n] calibration scores.
        basis: [n, d] basis functions at the calibration points. Its rank may be below d.
        test_basis: [m, d] the same functions at the test points.
        alpha: The share of misses allowed.
        randomize: Use the randomised threshold, with one draw for each row number.
        random_state: The seed of those draws.

    Example:
        >>> groups = np.repeat(np.eye(2), 20, axis=0)
        >>> conditional_thresholds(np.arange(40), groups, np.eye(2), alpha=0.1).tolist()
        [18.0, 38.0]
    """
    u = uniform(random_state, "threshold", np.arange(np.shape(test_basis)[0])) if randomize else 1.0
    result = ConditionalCalibration(scores, basis, alpha).thresholds(test_basis, u)
    infinite = np.isposinf(result)
    if infinite.any():
        warnings.warn(
            f"{infinite.sum()} thresholds are infinite, the first for test row {infinite.argmax()}: at alpha={alpha:g} "
            f"each group needs {nodes_needed(alpha)} calibration points. Use fewer basis functions or raise alpha.",
            CalibrationWarning,
            stacklevel=2,
        )
    return result
