"""Telling a wild value, such as 999999 for "missing", from the far end of a heavy tail."""

import numpy as np

_FEWEST = 20  # among fewer values, a wide gap is common
_ONE_IN = 200  # a larger cluster of far values is a part of the data


def _highest_tame(ordered: np.ndarray, suspects: int, gap: float) -> float:
    top = ordered[-suspects - 1 :]
    spans = top[:-1] - ordered[suspects]
    is_cut_off = (np.diff(top) > gap * spans) & (spans > 0)
    return float(top[is_cut_off.argmax()] if is_cut_off.any() else top[-1])


def tame_range(values: np.ndarray, gap: float) -> tuple[float, float]:
    """Return the least and the greatest of the values that are not wild.

    Wild values are few, and an empty stretch parts them from the rest that is `gap` times as long as the rest's
    whole range. A heavy tail thins out step by step, so it seldom has such a stretch.

    Example:
        >>> tame_range(np.append(np.arange(50.0), 999999), gap=3)
        (0.0, 49.0)
    """
    ordered = np.sort(values)
    if len(ordered) < _FEWEST:
        return float(ordered[0]), float(ordered[-1])
    # Where most values are one and the same, only the others count, or all of those could be suspects.
    suspects = 1 + int(np.count_nonzero(ordered != ordered[len(ordered) // 2])) // _ONE_IN
    return -_highest_tame(-ordered[::-1], suspects, gap), _highest_tame(ordered, suspects, gap)
