"""Argument checks whose messages name the cause and the way out."""

import difflib
import math
from collections.abc import Iterable
from functools import cache
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np
import psutil
import torch
from numpy.typing import ArrayLike, DTypeLike

MOST_CLASSES = 1000

# What `as_array` reads: a number, a list, an array, a column of a table, or a tensor on any device.
AnyArray: TypeAlias = ArrayLike | torch.Tensor


class CalibrationWarning(UserWarning):
    """The guarantee holds only trivially, or rests on an assumption that looks doubtful."""


def as_array(values: AnyArray, dtype: DTypeLike | None = np.float64) -> np.ndarray:
    """Return a tensor on any device, or anything array-like, as a NumPy array. It may share memory."""
    if isinstance(values, torch.Tensor):
        values = (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.asarray(values, dtype=dtype)


def check_alpha(alpha: object) -> float:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise ValueError(
            f"alpha is the share of misses allowed and must lie strictly between 0 and 1, got {alpha!r}. "
            "For 90% coverage, pass alpha=0.1."
        )
    # A float32 0.7 means 0.7, not 0.699999988.
    return float(str(alpha)) if isinstance(alpha, np.floating) else float(alpha)


def check_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number, got {value!r}.")
    return float(value)


def check_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def check_choice(what: str, name: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if isinstance(name, str) and name in choices:
        return name
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def check_device(device: str | torch.device | None) -> None:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(
            f"The device {device!r} cannot be used ({str(error)[:80]}). Use 'cpu', or 'cuda' if there is one."
        ) from None


def check_finite(what: str, values: np.ndarray, remedy: str, *, allow_infinite: bool = False) -> None:
    bad = np.isnan(values) if allow_infinite else ~np.isfinite(values)
    if bad.any():
        kind = "NaN" if allow_infinite else "NaN or infinite"
        row = np.argwhere(np.atleast_1d(bad))[0][0]
        raise ValueError(f"Found {bad.sum()} {kind} value(s) in {what}, the first in row {row}. {remedy}")


class TooLargeError(ValueError, MemoryError):
    """A request that was refused because it cannot fit in memory."""


@cache
def _installed_memory() -> int:
    return psutil.virtual_memory().total


def check_memory(what: str, size: float, remedy: str) -> None:
    """Refuse a job of `size` bytes that would take more than three quarters of the machine's memory."""
    if size > 0.75 * _installed_memory():
        raise TooLargeError(
            f"{what} would need about {size / 2**30:,.0f} GiB of memory, and this machine has "
            f"{_installed_memory() / 2**30:,.0f} GiB. {remedy}"
        )
