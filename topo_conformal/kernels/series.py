"""The series way: a polynomial in a sparse matrix, on a block of columns at a time."""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from ..data.graph import Rows
from ..parallel import compiled

WIDTH = 32  # columns in a block: one row of it fills four to eight vector registers


@intrinsic
def _combine_rows_intrinsic(
    _: TypingContext,
    target: types.Array,
    row: types.Integer,
    keep: types.Float,
    gain: types.Float,
    source: types.Array,
    picks: types.Array,
    weights: types.Array,
    lo: types.Integer,
    hi: types.Integer,
) -> tuple[Signature, Callable]:
    """target[row] = keep · target[row] + gain · Σ weights[e] · source[picks[e]], for e from lo to hi.

    LLVM's vectors keep the sum in registers: with plain loops, lifting 2,700 nodes takes 4.4 times as long.
    """

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
    ) -> None:
        vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), WIDTH)
        fused = ["contract"]
        target, row, keep, gain, source, picks, weights, lo, hi = (
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row_of(block: ir.Value, index: ir.Value) -> ir.Value:
            return builder.gep(builder.bitcast(block, vector.as_pointer()), [index])

        def times(number: ir.Value, values: ir.Value) -> ir.Value:
            first = builder.insert_element(vector(ir.Undefined), number, ir.IntType(32)(0))
            spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
            return builder.fmul(spread, values, flags=fused)

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, hi, start=lo) as loop:
            picked = builder.load(row_of(source, builder.load(builder.gep(picks, [loop.index]))), align=4)
            term = times(builder.load(builder.gep(weights, [loop.index])), picked)
            builder.store(builder.fadd(builder.load(total), term, flags=fused), total)
        kept = times(keep, builder.load(row_of(target, row), align=4))
        updated = builder.fadd(kept, times(gain, builder.load(total)), flags=fused)
        builder.store(updated, row_of(target, row), align=4)

    return types.void(target, row, target.dtype, target.dtype, source, picks, weights, lo, hi), generate


# Callers pass arrays and numbers where the definition has their types, which a type checker cannot know.
_combine_rows: Callable[..., None] = _combine_rows_intrinsic


@compiled
def _zero_block(step: Rows) -> np.ndarray:
    """Return zeros of [nodes, WIDTH], in the precision of `step`, whose rows start on cache lines."""
    n = len(step.starts) - 1
    memory = np.zeros(n * WIDTH + 16, step.values.dtype)
    skip = -np.int64(memory.ctypes.data) % 64 // memory.itemsize
    return memory[skip : skip + n * WIDTH].reshape(n, WIDTH)


@compiled
def _first_rows_needed(step: Rows, top: int, steps: int) -> np.ndarray:
    """Return, for each number of steps left, the first row that can still affect the rows from `top` on."""
    needed = np.empty(steps, np.int64)
    unseen = len(step.starts) - 1
    for left in range(steps):
        needed[left] = top
        for row in range(top, unseen):
            if step.starts[row] < step.starts[row + 1]:
                top = min(top, step.columns[step.starts[row]])
        unseen = needed[left]
    return needed


@compiled
def _block(step: Rows, coefficients: np.ndarray, chebyshev: bool, nodes: np.ndarray, top: int) -> np.ndarray:
    """Clenshaw's recurrence, or Horner's for powers, on the rows that the nodes have reached so far."""
    starts, columns, weights = step
    current = _zero_block(step)
    previous = _zero_block(step)
    first = nodes.min()
    last = nodes.max() + 1
    seen_first = seen_last = first
    needed = _first_rows_needed(step, top, len(coefficients))
    for degree in range(len(coefficients) - 1, -1, -1):
        keep = -1.0 if chebyshev else 0.0
        gain = 2.0 if chebyshev and degree > 0 else 1.0
        for row in range(max(first, needed[degree]), last):
            _combine_rows(previous, row, keep, gain, current, columns, weights, starts[row], starts[row + 1])
        for column, node in enumerate(nodes):
            previous[node, column] += coefficients[degree]
        current, previous = previous, current
        newly_reached = ((first, seen_first), (seen_last, last))
        seen_first, seen_last = first, last
        for lo, hi in newly_reached:
            for row in range(lo, hi):
                if starts[row] < starts[row + 1]:
                    first = min(first, columns[starts[row]])
                    last = max(last, columns[starts[row + 1] - 1] + 1)
    return current


@compiled
def polynomial_columns(
    step: Rows, coefficients: np.ndarray, chebyshev: bool, nodes: np.ndarray, top: int
) -> np.ndarray:
    """Return the columns `nodes` of a polynomial in `step`, whose rows list their columns in order.

    They have the precision of `step`. Rows before `top` are left unfinished.
    """
    if len(nodes) == WIDTH:
        return _block(step, coefficients, chebyshev, nodes, top)
    result = np.empty((len(step.starts) - 1, len(nodes)), step.values.dtype)
    for start in range(0, len(nodes), WIDTH):
        block = _block(step, coefficients, chebyshev, nodes[start : start + WIDTH], top)
        for row in range(len(result)):
            for column in range(min(WIDTH, len(nodes) - start)):
                result[row, start + column] = block[row, column]
    return result


@compiled
def chebyshev_times(step: Rows, coefficients: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Return a Chebyshev series in `step`, times a block of [n, WIDTH]."""
    starts, columns, weights = step
    current = _zero_block(step)
    previous = _zero_block(step)
    for degree in range(len(coefficients) - 1, -1, -1):
        gain = 2.0 if degree else 1.0
        coefficient = coefficients[degree]
        for row in range(len(block)):
            _combine_rows(previous, row, -1.0, gain, current, columns, weights, starts[row], starts[row + 1])
            for column in range(WIDTH):
                previous[row, column] += coefficient * block[row, column]
        current, previous = previous, current
    return current
