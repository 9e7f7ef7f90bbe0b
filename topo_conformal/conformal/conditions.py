"""The conditions that need no graph."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..checks import as_array, check_finite
from ..predictive import ClassPredictive, Predictive
from .basis import Columns, Groups, categories


def for_classes(condition: str, predictive: Predictive) -> ClassPredictive:
    if not isinstance(predictive, ClassPredictive):
        raise ValueError(f"The condition {condition!r} is for classes. For values, use 'degree' or 'width'.")
    return predictive


def class_names(condition: str, predictive: Predictive, given: Sequence[object] = ()) -> list[str]:
    """Return a name for each class: the `given` ones, and then numbers."""
    return [*map(str, given), *map(str, range(len(given), for_classes(condition, predictive).classes))]


def by_label(predictive: Predictive, names: Sequence[object] = ()) -> Groups:
    titles = class_names("label", predictive, names)
    return Groups("label", np.arange(len(titles)), titles, of_labels=True)


def predicted_names(predictive: Predictive, names: Sequence[object] = ()) -> np.ndarray:
    return np.array(class_names("predicted", predictive, names), dtype=object)[predictive.predictions()]


def by_softmax(predictive: Predictive, temperature: float) -> Columns:
    logs = np.log(np.maximum(for_classes("softmax", predictive).probabilities(), 1e-300))
    return Columns("softmax", special.softmax(logs / temperature, axis=1)[:, 1:])  # the constant has the first


def by_values(name: str, given: ArrayLike, rows: int) -> Groups | Columns:
    """Integers, booleans and text form groups. Floats are basis functions."""
    values = as_array(given, None)
    if values.ndim not in (1, 2) or len(values) != rows:
        raise ValueError(
            f"The condition {name!r} must have one value or one row for each of {rows} nodes, got {list(values.shape)}."
        )
    if values.size == rows and values.dtype.kind != "f":
        return categories(name, values.ravel())
    check_finite(f"the condition {name!r}", as_array(values), "Fill them in, or make them a group of their own.")
    return Columns(name, values.astype(np.float64).reshape(rows, -1))
