"""From the user's graph to what the models read: scaled features, hyperedges, and only the labels of `fit`."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..data import (
    HypergraphData,
    as_data,
    degrees,
    feature_matrix,
    has_hyperedges,
    incidence,
    neighbour_mean,
)
from ..data.features import Matrix
from ..data.masks import only_split
from ..data.matrices import as_scipy, membership_tensor
from ..data.nodes import label_vector, nodes_in
from ..lifting import HypergraphKernelLifting
from ..nn.graph import row_means, scaled
from ..randomness import generator, uniform


def snapshot(data: Any, classes: bool) -> Data:
    """Copy all but the features, which may be large, so that the user's later changes do not reach the model."""
    data = copy.copy(as_data(data))
    for key, value in data.to_dict().items():
        if key not in ("x", "x_0") and isinstance(value, torch.Tensor | np.ndarray | list):
            data[key] = value.clone() if isinstance(value, torch.Tensor) else value.copy()
    if data.y is not None and not classes:  # among integers, -1 would mean unlabelled
        data.y = torch.from_numpy(label_vector(data.y).astype(np.float64))
    return data


def nodes_to_fit(data: Data, train: Any, val: Any, trained: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the training and the validation nodes, sorted."""
    if train is None and "train_mask" in data:
        train = only_split(data, "train_mask")
        val = only_split(data, "val_mask") if val is None and "val_mask" in data else val
    first, second = (nodes_in(data, [] if part is None else part, distinct=True) for part in (train, val))
    if len(shared := np.intersect1d(first, second)):
        raise ValueError(f"Node {shared[0]} is in both train and val. Keep them apart, as tc.split_nodes does.")
    if not trained and not len(first):
        raise ValueError("There are no training nodes. Pass them: fit(data, train, val), as from tc.split_nodes(data).")
    if not trained and val is None:
        second, first = np.split(generator(seed, "validation").permutation(first), [len(first) // 5])
    return np.sort(first), np.sort(second)


def structural_features(data: Data, seed: int) -> np.ndarray:
    """Log degree, its means over one and two hops, and 32 random signals smoothed until they mark places."""
    mean, degree, nodes = neighbour_mean(data), np.log1p(degrees(data)), np.arange(data.num_nodes)
    places = np.column_stack([uniform(seed, f"signal {column}", nodes) - 0.5 for column in range(32)])
    for _ in range(8):
        places = (places + 3 * (mean @ places)) / 4
    return np.column_stack(
        [degree, mean @ degree, mean @ (mean @ degree), places / np.linalg.norm(places, axis=1)[:, None]]
    )


@dataclass(frozen=True)
class FeatureScaling:
    """Dense columns are standardised. Sparse ones stay sparse: their non-zeros get a mean square of 1.

    A bag of words whose rows were divided by their sums is made binary again.
    """

    shift: np.ndarray | None
    scale: np.ndarray
    binary: bool

    @classmethod
    def of(cls, x: Matrix) -> "FeatureScaling":
        if not isinstance(x, np.ndarray) and x.shape[1] <= 1024 and (x != 0).sum(axis=0).max() > 0.9 * x.shape[0]:
            x = x.toarray()  # a table of measurements with many categories beside them, not a bag of words
        if isinstance(x, np.ndarray):
            spread = x.std(axis=0)
            two_valued = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
            spread = np.where(
                two_valued, np.ptp(x, axis=0) / 2, spread
            )  # or a rare category would look like an outlier
            return cls(x.mean(axis=0), np.where(spread > 1e-12 * np.abs(x).max(axis=0), spread, 1), False)
        binary = bool((x.data == np.repeat(x.max(axis=1).toarray(), np.diff(x.indptr))).all())
        squares = (x * x).sum(axis=0) / np.maximum((x != 0).sum(axis=0), 1)
        return cls(None, np.sqrt(np.where((squares > 0) & (not binary), squares, 1)), binary)

    def __call__(self, x: Matrix) -> torch.Tensor:
        if x.shape[1] != len(self.scale):
            raise ValueError(f"The data has {x.shape[1]} features, but the model was fitted on {len(self.scale)}.")
        if self.shift is not None:
            return torch.from_numpy(
                ((x if isinstance(x, np.ndarray) else x.toarray()) - self.shift) / self.scale
            ).float()
        coo = scaled(sp.csr_array(x != 0 if self.binary else x), columns=1 / self.scale).tocoo()
        index = torch.from_numpy(np.array([coo.row, coo.col], dtype=np.int64))
        return torch.sparse_coo_tensor(
            index, torch.from_numpy(coo.data).float(), coo.shape, check_invariants=False
        ).coalesce()


def _copies_of_features(data: Data) -> list[str]:
    """Return those of `x_0` and `x_hyperedges` that only repeat `x`, or pool it as a lifting does."""
    if data.x is None:
        return []
    x, keys = as_scipy(data.x.reshape(len(data.x), -1) if data.x.dim() != 2 else data.x), []
    forms = {"x_0": [x]}
    if "x_hyperedges" in data and has_hyperedges(data):
        members = incidence(data).T
        forms["x_hyperedges"] = [members @ x, row_means(members) @ x]
    for key in forms.keys() & data.keys():
        given = as_scipy(data[key].reshape(len(data[key]), -1) if data[key].dim() != 2 else data[key])
        if any(form.shape == given.shape and abs(form - given).sum() <= 1e-4 * abs(form).sum() for form in forms[key]):
            keys.append(key)
    return keys


@dataclass
class Preparation:
    """All that `fit` decided about the data, so that a graph that has grown is treated alike."""

    train: np.ndarray
    val: np.ndarray
    labels: np.ndarray  # of train, then val, in the user's units
    lifting: HypergraphKernelLifting | None
    seed: int
    rescale: bool  # False for a user's trained module
    dense: bool  # True for any user's module
    structural: bool
    features: FeatureScaling | None = None

    @property
    def target_scaling(self) -> tuple[float, float]:
        if not self.rescale or self.labels.dtype.kind == "i":
            return 0.0, 1.0
        return float(self.labels.mean()), float(self.labels.std() or abs(self.labels[0]) or 1)

    def _labelled(self, data: Data, labels: np.ndarray) -> Data:
        y = np.full(data.num_nodes, -1 if labels.dtype.kind == "i" else np.nan, labels.dtype)
        y[np.concatenate([self.train, self.val])] = labels
        data.y = torch.from_numpy(y)
        return data

    def structure(self, data: Data) -> Data:
        """Return a shallow copy, lifted, whose masks and labels are those of `fit`."""
        result = HypergraphData()
        result.update({**data.to_dict(), "num_nodes": data.num_nodes})
        del result.stopping_mask
        for key, nodes in (("train_mask", self.train), ("val_mask", self.val)):
            result[key] = torch.from_numpy(np.isin(np.arange(data.num_nodes), nodes))
        self._labelled(result, self.labels)
        if self.lifting is not None:  # only now, so that it sees no label but those of fit
            lifted = self.lifting.lift_topology(copy.copy(result))
            del result.x_hyperedges, result.hyperedge_index
            result.update({**lifted, "x_0": getattr(data, "x_0", lifted.get("x_0"))})
        return result

    def inputs(self, structure: Data) -> Data:
        """Return `structure` with scaled features and targets. The first call fixes the features' scaling."""
        result = copy.copy(structure)
        if self.rescale:
            x = structural_features(structure, self.seed) if self.structural else feature_matrix(structure)
            self.features = self.features or FeatureScaling.of(x)
            result.x = self.features(x).to_dense() if self.dense else self.features(x)
            for key in _copies_of_features(structure) if self.dense else ():  # they are in the old units
                result[key] = result.x if key == "x_0" else membership_tensor(incidence(structure).T) @ result.x
        elif structure.x is not None:
            feature_matrix(structure)  # only to refuse NaN
        shift, scale = self.target_scaling
        return self._labelled(result, self.labels if self.labels.dtype.kind == "i" else (self.labels - shift) / scale)
