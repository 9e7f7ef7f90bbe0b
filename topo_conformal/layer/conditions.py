"""Conditions by name. All are fixed before calibration, and none can read a calibration label."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import networkx as nx
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from torch_geometric.data import Data

from ..automatic import is_auto
from ..checks import CalibrationWarning, check_choice
from ..conformal.basis import Basis, Columns, Groups, categories, quartiles
from ..conformal.conditions import by_label, by_softmax, by_values, for_classes, predicted_names
from ..data import degrees, incidence, links, neighbour_mean
from ..data.cache import per_structure
from ..data.graph import has_links
from ..predictive import ClassPredictive, Predictive, UsersForm, ValuePredictive
from ..randomness import generator
from ..targets import label_vector, target_for

Condition: TypeAlias = str | ArrayLike | Callable[[Data, UsersForm], ArrayLike]
Conditions: TypeAlias = Condition | Sequence[Condition] | None

_EIGENVECTORS = 8


@dataclass(frozen=True)
class Context:
    """What a condition may know. `data.y` holds only the labels that the model was fitted on.

    `pool` is the mask of the other nodes, from which calibration and test nodes are drawn.
    """

    data: Data
    predictive: Predictive
    pool: np.ndarray
    calibration_size: int
    alpha: float
    temperature: float
    seed: int

    @property
    def class_names(self) -> Sequence[object]:
        return getattr(self.data, "class_names", [])

    def _sizes(self, groups: Groups) -> np.ndarray:
        """Return numbers in proportion to the groups' shares of the pool."""
        if not groups.of_labels:
            return np.bincount(groups.codes[self.pool], minlength=len(groups.names))
        labels = np.zeros(0) if self.data.y is None else label_vector(self.data.y)
        if (labels >= 0).any():
            return np.bincount(labels[labels >= 0].astype(int), minlength=len(groups.names))
        return for_classes(groups.condition, self.predictive).probabilities(np.flatnonzero(self.pool)).sum(axis=0)

    def pooled(self, groups: Groups) -> Groups:
        """Merge groups until each expects 2/α calibration nodes."""
        sizes = self._sizes(groups)
        return groups.merged(sizes / max(sizes.sum(), 1) * self.calibration_size, 2 / self.alpha)


def _agreement(context: Context) -> Groups:
    mean, predicted = neighbour_mean(context.data), context.predictive.predictions()
    if not isinstance(context.predictive, ClassPredictive):
        return quartiles("agreement", np.abs(predicted - mean @ predicted), context.pool)
    votes = mean @ (predicted[:, None] == np.arange(context.predictive.classes))
    shares = votes[np.arange(len(predicted)), predicted]
    names = ["under half", "half or more", "all"]
    return Groups("agreement", np.searchsorted([0.5, 1], shares + 1e-9), names, ordered=True)


def _widths(predictive: Predictive) -> np.ndarray | None:
    return predictive.width if isinstance(predictive, ValuePredictive) else None


def _width(context: Context) -> Groups:
    if (widths := _widths(context.predictive)) is None:
        raise ValueError("The condition 'width' needs a Normal or a pair of quantiles as the predictive.")
    return quartiles("width", widths, context.pool)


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


_NAMED: dict[str, Callable[[Context], Groups | Columns]] = {
    "label": lambda c: by_label(c.predictive, c.class_names),
    "softmax": lambda c: by_softmax(c.predictive, c.temperature),
    "predicted": lambda c: categories("predicted", predicted_names(c.predictive, c.class_names)),
    "degree": lambda c: quartiles("degree", degrees(c.data), c.pool),
    "agreement": _agreement,
    "community": lambda c: c.pooled(categories("community", _communities(c.data, c.seed))),
    "hyperdegree": lambda c: quartiles("hyperdegree", np.diff(incidence(c.data).indptr), c.pool),
    "kernel": lambda c: Columns("kernel", _eigenvectors(c.data, c.seed)),
    "width": _width,
}
CONDITIONS = tuple(_NAMED)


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


def _pooled_aloud(groups: Groups, context: Context) -> Groups:
    pooled = context.pooled(groups)
    if unions := [name for name in pooled.names if name not in groups.names]:
        warnings.warn(
            f"Some groups of {groups.condition!r} expect fewer than {2 / context.alpha:.0f} calibration nodes, and are "
            f"pooled. Only each union is guaranteed: {'; '.join(unions)}. To part them, label more nodes.",
            CalibrationWarning,
            stacklevel=6,
        )
    return pooled


def _resolved(condition: Condition, place: int, context: Context, pool_groups: bool) -> Groups | Columns:
    data = context.data
    if callable(condition):
        name = getattr(condition, "__name__", "<lambda>").replace("<lambda>", f"function {place}")
        values = condition(data, context.predictive.for_users())
    elif not isinstance(condition, str):
        name, values = f"array {place}", condition
    else:
        name, built_in = condition_named(condition, data)
        if built_in:
            return _NAMED[name](context)
        values = data[name]
    part = by_values(name, values, data.num_nodes)
    return _pooled_aloud(part, context) if pool_groups and isinstance(part, Groups) else part


def _automatic(context: Context) -> list[Groups]:
    """Return the target's conditions, as far as the data and the predictive allow, in groups that are large enough."""
    lacking = set()
    if not has_links(context.data):
        lacking |= {"degree", "agreement"}
    if _widths(context.predictive) is None:
        lacking.add("width")
    parts = [_NAMED[name](context) for name in target_for(context.predictive).conditions if name not in lacking]
    pooled = [context.pooled(part) for part in parts if isinstance(part, Groups)]
    return [groups for groups in pooled if len(groups.names) > 1]


def listed(conditions: Conditions) -> list[Condition]:
    if conditions is None:
        return []
    return list(conditions) if isinstance(conditions, Sequence) and not isinstance(conditions, str) else [conditions]


def build_basis(conditions: Conditions, context: Context, pool_groups: bool) -> Basis:
    """Return the basis of one condition or a list of them."""
    parts: list[Groups | Columns] = []
    for place, condition in enumerate(listed(conditions)):
        parts += _automatic(context) if is_auto(condition) else [_resolved(condition, place, context, pool_groups)]
    return Basis(parts)
