"""Randomness that is keyed by a seed and a purpose, and leaves the global generators as they were."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral

import numpy as np
import torch


class _ThisThread(threading.local):
    generator: torch.Generator | None = None


_this_thread = _ThisThread()
_torch_lock = threading.RLock()


def _renew_lock() -> None:
    """A forked process lacks the thread that held the lock, and would wait for it for ever."""
    global _torch_lock
    _torch_lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_renew_lock)


def stream(seed: int, purpose: str) -> int:
    """Return the 63-bit key of one use of randomness. Different purposes are independent."""
    if not isinstance(seed, Integral):
        raise TypeError(f"random_state must be a whole number, such as 0, got {seed!r}.")
    return int.from_bytes(hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()) >> 1


def uniform(seed: int, purpose: str, nodes: np.ndarray) -> np.ndarray:
    """Return one number in (0, 1) for each node, whichever other nodes are asked for (SplitMix64)."""
    z = np.asarray(nodes).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(stream(seed, purpose))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return (((z ^ (z >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


def generator(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng(stream(seed, purpose))


def thread_generator() -> torch.Generator | None:
    """Return the generator of the `seeded_thread` block that this thread is in. `None` stands for torch's own."""
    return _this_thread.generator


@contextmanager
def _drawing_from(source: torch.Generator | None) -> Iterator[None]:
    before = _this_thread.generator
    _this_thread.generator = source
    try:
        yield
    finally:
        _this_thread.generator = before


def seeded_thread(seed: int, purpose: str, device: torch.device | str = "cpu") -> AbstractContextManager[None]:
    """Give code that draws from `thread_generator()` the numbers that `seeded_torch` would, without taking turns."""
    return _drawing_from(torch.Generator(device).manual_seed(stream(seed, purpose)))


@contextmanager
def seeded_torch(seed: int, purpose: str, device: torch.device | str = "cpu") -> Iterator[None]:
    """Seed torch inside the block and put its state back afterwards; `nn.Module`s take no generator.

    All threads share torch's generator, so they take turns at these blocks. A block may hold another, but must not
    wait for a thread that enters one.
    """
    gpus = [torch.device(device)] if torch.device(device).type == "cuda" else []
    with _torch_lock, torch.random.fork_rng(devices=gpus), _drawing_from(None):
        torch.default_generator.manual_seed(stream(seed, purpose))
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(stream(seed, purpose))
        yield
