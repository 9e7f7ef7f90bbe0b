"""Scikit-learn's trees as plain arrays, which can be saved without pickle."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from ...parallel import compiled, map_threads, spans, thread_count
from ...parts import saved

_ROWS_PER_TREE = 6000  # more would cost time and memory for little gain


@compiled
def _add_leaves(
    roots: np.ndarray, branches: np.ndarray, cuts: np.ndarray, values: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    for root in roots:
        for row in range(len(x)):
            node = root
            while branches[node, 0] >= 0:
                node = root + branches[node, int(x[row, branches[node, 2]] > cuts[node])]
            for column in range(values.shape[1]):
                out[row, column] += values[node, column]


@saved("forest", "roots", "branches", "cuts", "values")
@dataclass(frozen=True)
class Forest:
    """A sum of trees. A row of `branches` holds a node's left child, right child and feature."""

    roots: np.ndarray
    branches: np.ndarray
    cuts: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, estimators: Iterable[DecisionTreeRegressor], weight: float) -> "Forest":
        trees = [estimator.tree_ for estimator in estimators]
        branches = [np.column_stack([tree.children_left, tree.children_right, tree.feature]) for tree in trees]
        return cls(
            np.cumsum([0] + [tree.node_count for tree in trees[:-1]]),
            np.concatenate(branches).astype(np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            weight * np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float32),
        )

    @classmethod
    def extra(cls, x: np.ndarray, y: np.ndarray, seed: int, leaf: int, trees: int = 100) -> "Forest":
        """Fit extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) to rows in random order."""
        rows = min(_ROWS_PER_TREE, 16 * _ROWS_PER_TREE // y[0].size)
        model = ExtraTreesRegressor(trees, min_samples_leaf=leaf, max_features=min(x.shape[1] // 2 + 1, 48))
        model.set_params(random_state=seed % 2**32, n_jobs=thread_count())
        if len(x) > rows:
            model.set_params(bootstrap=True, max_samples=rows)
        return cls.of(model.fit(x[: 10 * rows], y[: 10 * rows]).estimators_, 1 / trees)

    @classmethod
    def boosted(cls, x: np.ndarray, y: np.ndarray, seed: int) -> "Forest":
        """Fit gradient boosting (Friedman, 2001)."""
        shape = {"max_depth": 4, "min_samples_leaf": 5, "max_features": 0.2, "subsample": min(0.7, 2000 / len(x))}
        model = GradientBoostingRegressor(
            n_estimators=200, learning_rate=0.04, init="zero", random_state=seed % 2**32, **shape
        )
        return cls.of(model.fit(x, y).estimators_[:, 0], model.learning_rate)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return [rows, outputs]."""
        x, out = np.ascontiguousarray(x, np.float32), np.zeros((len(x), self.values.shape[1]))
        map_threads(
            lambda rows: _add_leaves(self.roots, self.branches, self.cuts, self.values, x[rows], out[rows]),
            spans(len(x), 2048),
        )
        return out
