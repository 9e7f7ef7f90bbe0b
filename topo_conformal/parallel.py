"""Compiled functions, and the threads that run them.

Plain threads over functions that release the GIL survive a fork, as in a `DataLoader` with workers,
where numba's own OpenMP pool aborts the process.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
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


class _Crew:
    """The workers of one `map_threads`. They share its threads, so the last to finish gets those of the others."""

    def __init__(self, threads: int, items: int) -> None:
        self.threads = threads
        self.unfinished = items
        self.lock = threading.Lock()

    def finish_one(self) -> None:
        with self.lock:
            self.unfinished -= 1

    def share(self) -> int:
        return max(1, self.threads // self.unfinished)


class _ThisThread(threading.local):
    in_fixed_order = False
    crew: _Crew | None = None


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


def in_worker() -> bool:
    """Tell whether `map_threads` started this thread."""
    return _this_thread.crew is not None


def _free_threads() -> int:
    """Return how many threads this one may keep busy without taking a core from another worker."""
    crew = _this_thread.crew
    return thread_count() if crew is None else crew.share()


@contextmanager
def all_threads() -> Iterator[None]:
    """Give torch its threads back inside `fixed_order`, for operations that never share one sum between threads.

    A worker of `map_threads` gets only its share of them.
    """
    threads = _free_threads()
    # OpenMP's own setting belongs to this thread alone, and is much cheaper to change than torch's.
    libraries = _libraries("openmp").lib_controllers if _this_thread.in_fixed_order and threads > 1 else []
    before = [library.get_num_threads() for library in libraries]
    for library in libraries:
        library.set_num_threads(threads)
    try:
        yield
    finally:
        for library, count in zip(libraries, before, strict=True):
            library.set_num_threads(count)


def map_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    watch: Callable[[Iterable[Result]], Iterable[Result]] = iter,
) -> list[Result]:
    """Apply `function` to the items, in order, on as many threads as torch is set to use.

    A call inside a worker uses only that worker's share of the threads. The results pass through `watch` in the
    calling thread as they arrive, which is the place for a progress bar.
    """
    crew = _Crew(_free_threads(), len(items))
    workers = min(len(items), crew.threads)
    if workers <= 1:
        return list(watch(map(function, items)))
    if _this_thread.in_fixed_order:
        function = fixed_order()(function)

    def work(item: Item) -> Result:
        _this_thread.crew = crew
        try:
            return function(item)
        finally:
            crew.finish_one()

    pool = ThreadPoolExecutor(workers)
    try:
        return list(watch(pool.map(work, items)))
    finally:
        pool.shutdown(cancel_futures=True)  # after an error or Ctrl-C, start no further item
