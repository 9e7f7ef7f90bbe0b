"""From the user's graph to what the models read: scaled features, hyperedges, and only the labels of `fit`."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..data import HypergraphData, as_data, feature_matrix, has_hyperedges, incidence
from ..data.features import Matrix
from ..data.hosts import Graph
from ..data.masks import only_split
from ..data.matrices import as_scipy, membership_tensor
from ..data.nodes import Nodes, nodes_in, with_labels
from ..lifting.applying import lifted
from ..lifting.registry import AnyLifting
from ..nn.graph import row_means
from ..parts import saved
from ..randomness import generator
from ..targets import Target, label_vector
from .features import FeatureScaling, StructuralFeatures


def snapshot(graph: Graph, target: Target) -> Data:
    """Copy all but the features, which may be large, so that the user's later changes do not reach the model."""
    data = copy.copy(as_data(graph))
    for key, value in data.to_dict().items():
        if key not in ("x", "x_0") and isinstance(value, torch.Tensor | np.ndarray | list):
            data[key] = value.clone() if isinstance(value, torch.Tensor) else value.copy()
    if data.y is not None:  # as integers, a value of -1 would mean unlabelled
        labels = label_vector(data.y)
        data.y = torch.from_numpy(labels.astype(np.promote_types(labels.dtype, target.dtype)))
    return data


def nodes_to_fit(data: Data, train: Nodes, val: Nodes, trained: bool, seed: int) -> tuple[np.ndarray, np.ndarray]:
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


def _as_matrix(features: torch.Tensor) -> sp.csr_array:
    return as_scipy(features if features.dim() == 2 else features.reshape(len(features), -1))


def _copies_of_features(data: Data) -> list[str]:
    """Return those of `x_0` and `x_hyperedges` that only repeat `x`, or pool it as a lifting does."""
    if data.x is None or not ("x_0" in data or "x_hyperedges" in data):
        return []
    x, keys = _as_matrix(data.x), []
    forms = {"x_0": [x]}
    if "x_hyperedges" in data and has_hyperedges(data):
        members = incidence(data).T
        forms["x_hyperedges"] = [members @ x, row_means(members) @ x]
    for key in forms.keys() & data.keys():
        given = _as_matrix(data[key])
        if any(form.shape == given.shape and abs(form - given).sum() <= 1e-4 * abs(form).sum() for form in forms[key]):
            keys.append(key)
    return keys


@saved("preparation", "train", "val", "labels", "target", "lifting", "dense", "structural", "features", "seed")
@dataclass(frozen=True)
class Preparation:
    """All that `fit` decided about the data, so that a graph that has grown is treated alike."""

    train: np.ndarray
    val: np.ndarray
    labels: np.ndarray  # of train, then val, in the user's units
    target: Target
    lifting: AnyLifting | None
    dense: bool  # a user's module gets dense features
    seed: int  # of a lifting that draws random numbers
    structural: StructuralFeatures | None = None  # for a graph without features
    features: FeatureScaling | None = None  # None leaves them as they are, for a module that came trained

    @property
    def nodes(self) -> np.ndarray:
        return np.concatenate([self.train, self.val])

    def structure(self, data: Data) -> Data:
        """Return a shallow copy, lifted, whose masks and labels are those of `fit`."""
        result = HypergraphData().update({**data.to_dict(), "num_nodes": data.num_nodes})
        del result.stopping_mask
        for key, nodes in (("train_mask", self.train), ("val_mask", self.val)):
            result[key] = torch.from_numpy(np.isin(np.arange(data.num_nodes), nodes))
        result = with_labels(result, self.nodes, self.labels)
        # It is lifted only now, so that the lifting sees no label but those of fit.
        return result if self.lifting is None else lifted(self.lifting, result, self.seed)

    def fitted_to(self, data: Data, trained: bool) -> tuple["Preparation", Data, Data]:
        """Return a copy that has decided how to treat the features, the data's structure, and the models' inputs."""
        structure = self.structure(data)
        has_features = structure.x is not None and structure.x.numel() > 0
        fitted = replace(self, structural=None if has_features else StructuralFeatures(self.seed))
        if trained:
            return fitted, structure, fitted.inputs(structure)
        x = fitted.raw_features(structure)
        fitted = replace(fitted, features=FeatureScaling.of(x))
        return fitted, structure, fitted.inputs(structure, x)

    def raw_features(self, structure: Data) -> Matrix:
        return self.structural(structure) if self.structural else feature_matrix(structure)

    def inputs(self, structure: Data, x: Matrix | None = None) -> Data:
        """Return `structure` with scaled features and targets. `x` are its raw features, if they are at hand."""
        result = with_labels(structure, self.nodes, self.target.encoded(self.labels))
        if self.features is None:
            if structure.x is not None:
                feature_matrix(structure)  # only to refuse NaN
            return result
        scaled = self.features(self.raw_features(structure) if x is None else x)
        result.x = scaled.to_dense() if self.dense else scaled
        for key in _copies_of_features(structure) if self.dense else ():  # they are in the old units
            result[key] = result.x if key == "x_0" else membership_tensor(incidence(structure).T) @ result.x
        return result
