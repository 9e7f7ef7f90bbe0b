"""Short numbers for the table that `predict` writes."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..targets import Regression, Target

_DIGITS = 4


def _shortened(values: np.ndarray, length: np.ndarray, to_whole: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Keep four digits of the interval's length or, where that is finer, of the value itself."""
    size = np.where(np.isfinite(length) & (length > 0), np.minimum(length, abs(values)), abs(values) / 100)
    decimals = _DIGITS - 1 - np.floor(np.log10(np.where(np.isfinite(size) & (size > 0), size, 1)))
    # Only the powers of ten from 1 upwards are exact.
    up, down = 10 ** decimals.clip(0, 300), 10 ** (-decimals).clip(0)
    return to_whole(values * up / down) * down / up


def rounded(table: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Round probabilities and values. An interval's ends go outwards, but not past the target's bounds."""
    if not isinstance(target, Regression):
        return table.round({"probability": _DIGITS})
    if target.support.whole:
        return table
    length, columns = (table.upper - table.lower).to_numpy(), {}
    for name, to_whole in {"prediction": np.rint, "lower": np.floor, "upper": np.ceil}.items():
        values = table[name].to_numpy(np.float64)
        columns[name] = np.where(np.isinf(values), values, target.support.nearest(_shortened(values, length, to_whole)))
    return table.assign(**columns)
