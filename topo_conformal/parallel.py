"""Compiled functions, and the threads that run them.

Plain threads over functions that release the GIL survive a fork, as in a `DataLoader` with workers,
where numba's own OpenMP pool aborts the process.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


def _compiler(**options: Any) -> Callable[[Callable], Callable]:
    """Return a decorator like `numba.njit`, which keeps the machine code on disk if there is a place for it."""

    def compile_lazily(function: Callable) -> Callable:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba can write neither beside the source nor in the home folder
            return numba.njit(**options)(function)

    return compile_lazily


_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
compiled: Any = _compiler(**_OPTIONS)
# For sums whose order does not matter, so that they may use vector instructions.
_LOOSE: dict[str, Any] = {**_OPTIONS, "fastmath": {"reassoc", "contract"}}
vectorised: Any = _compiler(**_LOOSE)
# For the parts of an inner loop. They allocate nothing, so their array views need no reference counts.
_BARE: dict[str, Any] = {**_LOOSE, "_nrt": False}
inner: Any = _compiler(**_BARE)


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into slices of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to the items, in order, on as many threads as torch is set to use."""
    threads = min(len(items), torch.get_num_threads())
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
