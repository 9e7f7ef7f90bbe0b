"""Compiled functions, and the threads that run them.

Plain threads over functions that release the GIL survive a fork, as in a `DataLoader` with workers,
where numba's own OpenMP pool aborts the process.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

import numba
import torch
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable)
Item = TypeVar("Item")
Result = TypeVar("Result")


def _compile(function: Callable, **options: Any) -> Any:
    """Compile on first use, and keep the machine code on disk if there is a place for it."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # numba can write neither beside the source nor in the home folder
        return numba.njit(**options)(function)


def compiled(function: Function) -> Function:
    """Compile a function with numba. It releases the GIL, and divides by zero as NumPy does."""
    return _compile(function)


def vectorised(function: Function) -> Function:
    """Compile a function whose sums may be taken in any order, so that they can use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract"})


def inner(function: Function) -> Function:
    """Compile a part of an inner loop. It must allocate nothing, because its array views get no reference counts."""
    # numba has no public option for this, and without it conditional thresholds take 2.3 to 3.4 times as long.
    return _compile(function, fastmath={"reassoc", "contract"}, _nrt=False)


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into slices of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@cache
def _libraries(kind: str) -> ThreadpoolController:
    """Return the loaded "blas" or "openmp" libraries. Looking for them takes milliseconds, so it is done once."""
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own)

    return ThreadpoolController().select(user_api=kind)


class _UserSettings:
    """The thread settings are shared by a process, so the first block to start notes them for all that overlap it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.blocks = 0
        self.threads = 1
        self.blas_limit = ExitStack()

    def renew_lock(self) -> None:
        self.lock = threading.Lock()

    def suspend(self) -> None:
        with self.lock:
            threads = torch.get_num_threads()  # torch sets a new thread up here, which would undo a limit set earlier
            if self.blocks == 0:
                self.threads = threads
                self.blas_limit.enter_context(_libraries("blas").limit(limits=1))
            self.blocks += 1
            torch.set_num_threads(1)

    def restore(self) -> None:
        with self.lock:
            self.blocks -= 1
            if self.blocks == 0:
                self.blas_limit.close()
            torch.set_num_threads(self.threads)


class _ThisThread(threading.local):
    in_fixed_order = False


_settings = _UserSettings()
_this_thread = _ThisThread()
if hasattr(os, "register_at_fork"):  # a forked process lacks the thread that held the lock
    os.register_at_fork(after_in_child=_settings.renew_lock)


@contextmanager
def fixed_order() -> Iterator[None]:
    """Make the results of a block, or of a decorated function, independent of the number of threads.

    torch and BLAS cut a sum into one piece a thread, so its rounding depends on their number, and training turns the
    last bit into another model. Here they get one thread. Work whose pieces do not depend on the number of threads
    still uses all of them, through `map_threads`, `all_threads` and `thread_count`.
    """
    if _this_thread.in_fixed_order:
        yield
        return
    _settings.suspend()
    _this_thread.in_fixed_order = True
    try:
        yield
    finally:
        _this_thread.in_fixed_order = False
        _settings.restore()


def thread_count() -> int:
    """Return the number of threads that the user has set torch to, also inside `fixed_order`."""
    return _settings.threads if _this_thread.in_fixed_order else torch.get_num_threads()


@contextmanager
def all_threads() -> Iterator[None]:
    """Give torch its threads back inside `fixed_order`, for operations that never share one sum between threads."""
    # OpenMP's own setting belongs to this thread alone, and is much cheaper to change than torch's.
    libraries = _libraries("openmp").lib_controllers if _this_thread.in_fixed_order else []
    before = [library.get_num_threads() for library in libraries]
    for library in libraries:
        library.set_num_threads(_settings.threads)
    try:
        yield
    finally:
        for library, threads in zip(libraries, before, strict=True):
            library.set_num_threads(threads)


def map_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to the items, in order, on as many threads as torch is set to use."""
    threads = min(len(items), thread_count())
    if threads <= 1:
        return [function(item) for item in items]
    if _this_thread.in_fixed_order:
        function = fixed_order()(function)
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
