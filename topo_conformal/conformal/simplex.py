"""A dual simplex with bound flipping, for many right-hand sides of one quantile regression.

    maximise Σ η_i S_i   subject to   Σ η_i q_i = -v,   (τ - 1) · size_i ≤ η_i ≤ τ · size_i

The rows q_i have length 1, so a point's residual is its distance from the fitted plane β, in β's own space.
Points are sorted by that distance: while β has moved less far than a point lies, the point cannot have changed
sides, and is not looked at. The caller perturbs S so that no two residuals tie. Every pivot then strictly
lowers the dual objective, so no basis comes twice.
"""

from typing import NamedTuple

import numpy as np

from ..parallel import compiled, inner, vectorised

OPTIMAL, INFEASIBLE, FAILED = 0, 1, 2
_PIVOT = 1e-9  # a row this close to perpendicular to the direction is perpendicular
_FEASIBLE = 1e-11


class Vertex(NamedTuple):
    """A basic solution. The first d points are its basis; the rest follow by rising |residual|."""

    rows: np.ndarray  # [n, d]
    columns: np.ndarray  # the same, transposed, for pricing
    sizes: np.ndarray
    residuals: np.ndarray
    sides: np.ndarray  # +1 where η is at its upper bound, -1 at its lower, 0 in the basis
    inverse: np.ndarray  # row j is the move of β that raises the fit at basic point j by 1 and holds the others
    pull: np.ndarray  # Σ η_i q_i outside the basis
    tau: float
    spare: int = 0  # points right after the basis that may lie at any distance


class Walk(NamedTuple):
    """The state of one solve. Of the arrays over points, only the part in reach is in use."""

    basis: np.ndarray
    inverse: np.ndarray
    residuals: np.ndarray
    sides: np.ndarray
    slopes: np.ndarray
    ratios: np.ndarray
    shift: np.ndarray  # β less the vertex's
    direction: np.ndarray
    demand: np.ndarray  # what the basic η must supply
    eta: np.ndarray


@compiled
def new_walk(vertex: Vertex) -> Walk:
    n, d = vertex.rows.shape
    points = np.empty((4, n))
    small = np.empty((4, d))
    basis = np.empty(d, np.int64)
    inverse = np.empty((d, d))
    return Walk(basis, inverse, points[0], points[1], points[2], points[3], small[0], small[1], small[2], small[3])


@inner
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@inner
def add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@inner
def _price(out: np.ndarray, columns: np.ndarray, move: np.ndarray, lo: int, hi: int) -> None:
    """out[i] = q_i · move, for i from lo to hi, four coordinates to a pass."""
    part = out[lo:hi]
    d = len(move)
    part[:] = 0.0
    for k in range(0, d - 3, 4):
        a = columns[k, lo:hi]
        b = columns[k + 1, lo:hi]
        c = columns[k + 2, lo:hi]
        e = columns[k + 3, lo:hi]
        by_a, by_b, by_c, by_e = move[k], move[k + 1], move[k + 2], move[k + 3]
        for i in range(len(part)):
            part[i] += by_a * a[i] + by_b * b[i] + by_c * c[i] + by_e * e[i]
    for k in range(d - d % 4, d):
        add(part, move[k], columns[k, lo:hi])


@inner
def bound(tau: float, size: float, side: float) -> float:
    return size * (tau if side > 0 else tau - 1)


@inner
def _most_violated(vertex: Vertex, walk: Walk) -> tuple[int, float]:
    """Return the basic η that lies farthest outside its bounds, by steepest edge, and by how much, signed."""
    leaving = -1
    excess = 0.0
    steepest = 0.0
    for j, point in enumerate(walk.basis):
        size = vertex.sizes[point]
        eta = dot(walk.inverse[j], walk.demand)
        walk.eta[j] = eta
        outside = eta - min(max(eta, (vertex.tau - 1) * size), vertex.tau * size)
        if abs(outside) > _FEASIBLE * size:
            steepness = outside**2 / dot(walk.inverse[j], walk.inverse[j])
            if steepness > steepest:
                leaving = j
                excess = outside
                steepest = steepness
    return leaving, excess


@inner
def _find_crossings(vertex: Vertex, walk: Walk, lo: int, hi: int) -> None:
    """For points lo to hi, find how far β can go along the direction before each changes sides."""
    _price(walk.slopes, vertex.columns, walk.direction, lo, hi)
    ratios = walk.ratios[lo:hi]
    slopes = walk.slopes[lo:hi]
    residuals = walk.residuals[lo:hi]
    sides = walk.sides[lo:hi]
    for i in range(len(ratios)):
        ratio = max(residuals[i] / slopes[i], 0.0)
        ratios[i] = ratio if slopes[i] * sides[i] > _PIVOT else np.inf


@inner
def _bring_in_reach(vertex: Vertex, walk: Walk, lo: int, hi: int) -> None:
    _price(walk.residuals, vertex.columns, walk.shift, lo, hi)
    for i in range(lo, hi):
        walk.residuals[i] = vertex.residuals[i] - walk.residuals[i]
        walk.sides[i] = vertex.sides[i]


@inner
def _long_step(vertex: Vertex, walk: Walk, descent: float, reach: int) -> tuple[int, int]:
    """Pass points, flipping their η, while the dual objective falls. Return the one that stops it, or -1."""
    n = len(vertex.sizes)
    ratios = walk.ratios
    _find_crossings(vertex, walk, 0, reach)
    moved = dot(walk.shift, walk.shift)
    along = dot(walk.shift, walk.direction)
    while True:
        point = -1
        step = np.inf
        for i in range(reach):
            if ratios[i] < step:
                point = i
                step = ratios[i]
        if reach < n and (point < 0 or moved + step * (2 * along + step) >= vertex.residuals[reach] ** 2):
            wider = min(n, reach + max(16, reach // 64 * 16))
            _bring_in_reach(vertex, walk, reach, wider)
            _find_crossings(vertex, walk, reach, wider)
            reach = wider
            continue
        if point < 0:
            return -1, reach
        relief = abs(walk.slopes[point]) * vertex.sizes[point]
        if relief >= descent * (1 - _PIVOT) - _FEASIBLE * relief:
            return point, reach
        descent -= relief
        add(walk.demand, walk.sides[point] * vertex.sizes[point], vertex.rows[point])
        walk.sides[point] = -walk.sides[point]
        ratios[point] = np.inf


@inner
def _exchange(vertex: Vertex, walk: Walk, leaving: int, entering: int, side: float) -> None:
    old = walk.basis[leaving]
    row = vertex.rows[entering]
    add(walk.demand, bound(vertex.tau, vertex.sizes[entering], walk.sides[entering]), row)
    add(walk.demand, -bound(vertex.tau, vertex.sizes[old], side), vertex.rows[old])
    walk.basis[leaving] = entering
    walk.sides[entering] = 0.0
    walk.sides[old] = side
    _eliminate(walk.inverse, leaving, row)


@inner
def _eliminate(inverse: np.ndarray, place: int, row: np.ndarray) -> None:
    """One step of Gauss-Jordan: update the inverse for `row` standing at `place` in the basis."""
    pivot_row = inverse[place]
    scale = 1 / dot(pivot_row, row)
    for k in range(len(row)):
        pivot_row[k] *= scale
    for j in range(len(row)):
        if j != place:
            add(inverse[j], -dot(inverse[j], row), pivot_row)


@inner
def _is_certified(vertex: Vertex, walk: Walk, reach: int) -> bool:
    """Check optimality against the rows themselves, in case rounding has spoilt the updated inverse."""
    allowed = 1e-7 * np.sqrt(dot(walk.shift, walk.shift))
    for i in range(reach):
        wrong = -walk.residuals[i] * walk.sides[i] if walk.sides[i] else abs(walk.residuals[i])
        if not wrong <= allowed + 1e-12 * abs(vertex.residuals[i]):
            return False
    total = 0.0
    for j, point in enumerate(walk.basis):
        add(walk.demand, -walk.eta[j], vertex.rows[point])
        total += vertex.sizes[point]
    return np.sqrt(dot(walk.demand, walk.demand)) <= 1e-8 * total


@inner
def solve(vertex: Vertex, walk: Walk, v: np.ndarray, careful: bool) -> tuple[int, int]:
    """Walk from `vertex` to the optimum for `v`. Return the outcome, and how many points came in reach.

    A `careful` walk refines the inverse of its basis after every pivot.
    """
    n, d = vertex.rows.shape
    for j in range(d):
        walk.basis[j] = j
        walk.shift[j] = 0.0
        walk.demand[j] = -v[j] - vertex.pull[j]
        for k in range(d):
            walk.inverse[j, k] = vertex.inverse[j, k]
    reach = min(n, (d + vertex.spare) // 16 * 16 + 32)
    _bring_in_reach(vertex, walk, 0, reach)
    for _ in range(1000 + 20 * n):
        leaving, excess = _most_violated(vertex, walk)
        if leaving < 0:
            return OPTIMAL if _is_certified(vertex, walk, reach) else FAILED, reach
        length = np.sqrt(dot(walk.inverse[leaving], walk.inverse[leaving]))
        walk.direction[:] = 0.0
        add(walk.direction, -np.sign(excess) / length, walk.inverse[leaving])
        entering, reach = _long_step(vertex, walk, abs(excess) / length, reach)
        if entering < 0:
            return INFEASIBLE, reach
        add(walk.shift, walk.ratios[entering], walk.direction)
        add(walk.residuals[:reach], -walk.ratios[entering], walk.slopes)
        _exchange(vertex, walk, leaving, entering, np.sign(excess))
        if careful:
            _refine_inverse(vertex, walk)
    return FAILED, reach


@inner
def _refine_inverse(vertex: Vertex, walk: Walk) -> None:
    """Eliminate each basic row from the inverse once more, which removes what rounding has left of it."""
    for j, point in enumerate(walk.basis):
        _eliminate(walk.inverse, j, vertex.rows[point])


@inner
def shift_at(
    vertex: Vertex, walk: Walk, v: np.ndarray, row: np.ndarray, u: float, nudges: np.ndarray, slack: np.ndarray
) -> float:
    """Return φ · (β - the vertex's β) at v = u φ for the test row φ: ±∞ if infeasible, NaN if not certified.

    The perturbation `nudges` is taken out of the result again, and each basic point's `slack` rounds it up.
    """
    v[:] = 0.0
    add(v, u, row)
    outcome = FAILED
    for careful in range(2):
        if outcome == FAILED:
            outcome = solve(vertex, walk, v, careful == 1)[0]
    if outcome != OPTIMAL:
        return np.inf * u if outcome == INFEASIBLE else np.nan
    result = dot(row, walk.shift)
    for j, point in enumerate(walk.basis):
        weight = dot(walk.inverse[j], row)
        result += weight * (walk.residuals[point] - nudges[point]) + abs(weight) * slack[point]
    return result


@vectorised
def shifts(vertex: Vertex, tests: np.ndarray, u: np.ndarray, nudges: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Return `shift_at` for each test row."""
    walk = new_walk(vertex)
    v = np.empty(tests.shape[1])
    result = np.empty(len(tests))
    for test, row in enumerate(tests):
        result[test] = shift_at(vertex, walk, v, row, u[test], nudges, slack)
    return result
