"""The masks that hosts store: booleans, zeros and ones, or lists of indices, for one split or for several."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from ..checks import as_array

FITTED_MASKS = ("train_mask", "val_mask", "stopping_mask")  # WikiCS stops its training on the last


def is_mask(values: np.ndarray) -> bool:
    """Tell a mask from indices. More than two zeros and ones cannot be distinct indices."""
    if values.dtype == bool:
        return True
    return (len(values) > 2 or values.dtype == np.uint8) and bool(((values == 0) | (values == 1)).all())


def stored_mask(data: Data, key: str) -> np.ndarray:
    """Return the mask `data[key]` as bool [nodes, splits]. It may date from before the graph grew."""
    values = np.atleast_1d(as_array(data[key], None))
    n = data.num_nodes
    if is_mask(values) and len(values) <= n:
        mask = values.reshape(len(values), -1) != 0 if values.size else np.zeros((0, 1), bool)
        return np.pad(mask, [(0, n - len(mask)), (0, 0)])
    if is_mask(values) or values.ndim > 1 or not np.isin(values, np.arange(n)).all():
        raise ValueError(
            f"data.{key} is neither a mask over the {n} nodes nor a list of their indices. If it dates from "
            "before nodes were removed, set it again or delete it."
        )
    return np.isin(np.arange(n), values)[:, None]


def masks_for_indices(data: Data, fields: dict[str, Any]) -> dict[str, torch.Tensor]:
    """Return a mask for each list of indices, which would go stale when nodes are picked or graphs are joined."""
    masks = {}
    for part in ("train", "val", "test"):
        key = f"{part}_mask" if f"{part}_mask" in fields else f"{part}_index"  # the name that MaskToIndex gives
        if key not in fields or getattr(fields[key], "dtype", None) == torch.bool:
            continue
        indices = np.atleast_1d(as_array(fields[key], None))
        n = fields.get("num_nodes") or data.num_nodes
        if np.shape(fields.get("y", range(n)))[:1] != (n,) or indices.ndim > 1 or indices.dtype.kind not in "iu":
            continue  # with a label for each graph, TopoBench's masks say which part the graph is in
        if key.endswith("mask") and isinstance(data, Batch) and not is_mask(indices):  # joined without offsets
            indices = indices + np.repeat(as_array(data.ptr[:-1], None), np.diff(data._slice_dict[key]))
        if not is_mask(indices) and np.isin(indices, np.arange(n)).all():
            masks[f"{part}_mask"] = torch.from_numpy(np.isin(np.arange(n), indices))
    return masks


def fitted_in_each_split(data: Data) -> np.ndarray:
    """Return bool [nodes, splits]: the nodes that the data's masks set aside for training and validation."""
    fitted = np.zeros((data.num_nodes, 1), bool)
    for key in FITTED_MASKS:
        if key in data:
            fitted = fitted | stored_mask(data, key)
    return fitted


def only_split(data: Data, key: str) -> np.ndarray:
    """Return the mask `data[key]`, which must hold one split."""
    mask = stored_mask(data, key)
    if mask.shape[1] > 1:
        raise ValueError(
            f"data.{key} holds {mask.shape[1]} splits. Name the one to use: "
            "fit(data, data.train_mask[:, 0], data.val_mask[:, 0])."
        )
    return mask[:, 0]


def seen_in_training(data: Data, train: np.ndarray | None = None) -> np.ndarray:
    """Return the mask of the nodes that a module, trained by the data's masks, may have learnt from.

    Of several splits all count, unless one has exactly the training nodes `train`.
    """
    fitted = fitted_in_each_split(data)
    if train is not None and "train_mask" in data:
        given = np.isin(np.arange(data.num_nodes), train)
        same = (stored_mask(data, "train_mask") == given[:, None]).all(axis=0)
        if same.any() and len(same) == fitted.shape[1]:
            fitted = fitted[:, same]
    return np.any(fitted, axis=1)
