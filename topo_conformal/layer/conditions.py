"""Conditions by name. All are fixed before calibration, and none can read a calibration label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse as sp
from scipy import special
from torch_geometric.data import Data

from ..checks import as_array, check_choice, check_finite
from ..data import degrees, has_hyperedges, incidence, links, neighbour_mean
from ..data.cache import per_structure
from ..data.nodes import label_vector
from ..predictive import ClassPredictive, ValuePredictive
from ..randomness import generator
from .basis import Basis, Columns, Groups, categories, quartiles

_EIGENVECTORS = 8


@dataclass(frozen=True)
class Setting:
    """What a condition may know. `data.y` holds only the labels that the model was fitted on."""

    data: Data
    predictive: ClassPredictive | ValuePredictive
    pool: np.ndarray
    calibration_size: int
    alpha: float
    temperature: float
    seed: int

    def classes(self, condition: str) -> ClassPredictive:
        if not isinstance(self.predictive, ClassPredictive):
            raise ValueError(f"The condition {condition!r} is for classes. For values, use 'degree' or 'width'.")
        return self.predictive

    def class_names(self, condition: str) -> list[str]:
        names = [str(name) for name in getattr(self.data, "class_names", [])]
        return names + [str(label) for label in range(len(names), self.classes(condition).classes)]

    def well_filled(self, groups: Groups) -> Groups:
        """Merge groups until each expects 2/α calibration nodes."""
        if not groups.of_labels:
            shares = np.bincount(groups.codes[self.pool], minlength=len(groups.names)).astype(float)
        elif self.data.y is not None and (known := label_vector(self.data.y) >= 0).any():
            shares = np.bincount(label_vector(self.data.y)[known].astype(int), minlength=len(groups.names)).astype(
                float
            )
        else:
            shares = self.classes(groups.condition).probabilities(np.flatnonzero(self.pool)).sum(axis=0)
        return groups.merged(shares / max(shares.sum(), 1) * self.calibration_size, 2 / self.alpha)


def _label(setting: Setting) -> Groups:
    names = setting.class_names("label")
    return Groups("label", np.arange(len(names)), names, of_labels=True)


def _predicted(setting: Setting) -> Groups:
    names = np.array(setting.class_names("predicted"), dtype=object)
    return categories("predicted", names[setting.classes("predicted").probabilities().argmax(axis=1)])


def _softmax(setting: Setting) -> Columns:
    logs = np.log(np.maximum(setting.classes("softmax").probabilities(), 1e-300))
    return Columns("softmax", special.softmax(logs / setting.temperature, axis=1)[:, 1:])  # the constant has the first


def _agreement(setting: Setting) -> Groups:
    mean, predictive = neighbour_mean(setting.data), setting.predictive
    if isinstance(predictive, ValuePredictive):
        return quartiles("agreement", np.abs(predictive.centre - mean @ predictive.centre), setting.pool)
    predicted = predictive.probabilities().argmax(axis=1)
    shares = (mean @ (predicted[:, None] == np.arange(predictive.classes)))[np.arange(len(predicted)), predicted]
    names = ["under half", "half or more", "all"]
    return Groups("agreement", np.searchsorted([0.5, 1], shares + 1e-9), names, ordered=True)


def _width(setting: Setting) -> Groups:
    width = getattr(setting.predictive, "width", None)
    if width is None:
        raise ValueError("The condition 'width' needs a Normal or a pair of quantiles as the predictive.")
    return quartiles("width", width, setting.pool)


@per_structure
def _communities(data: Data, seed: int) -> np.ndarray:
    codes = np.empty(data.num_nodes, np.int64)
    for code, members in enumerate(
        nx.community.louvain_communities(nx.from_scipy_sparse_array(links(data)), seed=seed)
    ):
        codes[list(members)] = code
    return codes


@per_structure
def _eigenvectors(data: Data, seed: int) -> np.ndarray:
    """Return the leading eigenvectors that the heat and Matérn kernels share, on the largest component.

    Every other component would add an eigenvector that only tells its own few nodes apart.
    """
    weights = links(data)
    components = sp.csgraph.connected_components(weights)[1]
    main = np.flatnonzero(components == np.bincount(components).argmax())
    vectors = np.zeros((data.num_nodes, min(_EIGENVECTORS, len(main) - 1)))
    if vectors.size:
        root = sp.diags_array(weights.sum(axis=1)[main] ** -0.5)
        step = root @ weights[main][:, main] @ root
        start = generator(seed, "eigenvectors").random(len(main))
        vectors[main] = sp.linalg.eigsh(step, vectors.shape[1], which="LA", v0=start, tol=1e-4)[1]
    return vectors


_NAMED: dict[str, Callable[[Setting], Groups | Columns]] = {
    "label": _label,
    "softmax": _softmax,
    "predicted": _predicted,
    "degree": lambda s: quartiles("degree", degrees(s.data), s.pool),
    "agreement": _agreement,
    "community": lambda s: s.well_filled(categories("community", _communities(s.data, s.seed))),
    "hyperdegree": lambda s: quartiles("hyperdegree", np.diff(incidence(s.data).indptr), s.pool),
    "kernel": lambda s: Columns("kernel", _eigenvectors(s.data, s.seed)),
    "width": _width,
}
CONDITIONS = tuple(_NAMED)


def _from_values(name: str, values: Any, n: int) -> Groups | Columns:
    values = as_array(values, None)
    if values.ndim not in (1, 2) or len(values) != n:
        raise ValueError(
            f"The condition {name!r} must have one value or one row for each of {n} nodes, got {list(values.shape)}."
        )
    if values.size == n and values.dtype.kind != "f":
        return categories(name, values.ravel())
    check_finite(f"the condition {name!r}", as_array(values), "Fill them in, or make them a group of their own.")
    return Columns(name, values.astype(np.float64).reshape(n, -1))


def is_users_name(name: str, data: Data) -> bool:
    """Tell whether the graph has a node attribute of this name, or was read from a table with such a column."""
    columns = data.encoding.columns if "encoding" in data else []
    return name in data or name in (column.name.casefold() for column in columns)


def condition_named(condition: str, data: Data) -> tuple[str, bool]:
    """Return a condition's name without its prefix, and whether it is built in."""
    if condition.startswith("builtin:"):
        return check_choice("condition", condition.removeprefix("builtin:"), _NAMED), True
    name = condition.removeprefix("column:")
    if name == "y":
        raise ValueError("A condition cannot read the labels, data.y. For coverage given the true class, use 'label'.")
    if name != condition:
        return check_choice("node attribute", name, data.keys()), False
    check_choice("condition or node attribute", name, [*_NAMED, *data.keys()])
    if name in _NAMED and is_users_name(name, data):
        raise ValueError(
            f"{name!r} is a built-in condition, and also a column or attribute of the nodes. Say which you mean: "
            f"'builtin:{name}' or 'column:{name}'."
        )
    return name, name in _NAMED


def resolve(condition: Any, place: int, setting: Setting) -> Groups | Columns:
    data = setting.data
    if callable(condition):
        name = getattr(condition, "__name__", "<lambda>").replace("<lambda>", f"function {place}")
        return _from_values(name, condition(data, setting.predictive.for_users()), data.num_nodes)
    if not isinstance(condition, str):
        return _from_values(f"array {place}", condition, data.num_nodes)
    name, built_in = condition_named(condition, data)
    return _NAMED[name](setting) if built_in else _from_values(name, data[name], data.num_nodes)


def automatic_names(setting: Setting) -> list[str]:
    linked = setting.data.edge_index is not None or has_hyperedges(setting.data)
    if isinstance(setting.predictive, ClassPredictive):
        return ["label", "degree", "agreement"] if linked else ["label"]
    return ["degree"] * linked + ["width"] * (setting.predictive.width is not None)


def build_basis(conditions: Any, setting: Setting) -> Basis:
    """Return the basis of one condition or a list of them. `"auto"` keeps only groups that are large enough."""
    parts: list[Any] = []
    listed = conditions if isinstance(conditions, Sequence) and not isinstance(conditions, str) else [conditions]
    for place, condition in enumerate([] if conditions is None else listed):
        if isinstance(condition, str) and condition == "auto":
            wanted: list[Any] = [_NAMED[name](setting) for name in automatic_names(setting)]
            parts += [groups for groups in map(setting.well_filled, wanted) if len(groups.names) > 1]
        else:
            parts.append(resolve(condition, place, setting))
    return Basis(parts)
