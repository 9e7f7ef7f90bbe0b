"""Graphs and hypergraphs in NumPy's `.npz` archives."""

import zipfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from ..checks import TooLargeError, check_memory
from ..data import from_incidence, incidence

_SPARSE_X = ("x_data", "x_indices", "x_indptr", "x_shape")


def check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_memory(
            f"Unpacking {path}", 2 * sum(part.file_size for part in archive.infolist()), "Use a smaller graph."
        )


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Return an archive's arrays. Pickled objects, which could run code, are refused."""
    try:
        check_unpacked_size(path)
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except TooLargeError:
        raise
    except Exception as error:  # what zipfile and NumPy raise depends on which byte is wrong
        raise ValueError(f"{path} is cut short, damaged, or not an archive of plain arrays ({error}).") from error


def _indices(name: str, array: np.ndarray, limit: float) -> np.ndarray:
    """Return whole numbers from 0 to under `limit` as int64. Compiled code would read outside its arrays otherwise."""
    if array.dtype.kind not in "iuf" or (array.dtype.kind == "f" and (array != np.rint(array)).any()):
        raise ValueError(f"{name} must hold whole numbers")
    if array.size and not 0 <= array.min() <= array.max() < limit:
        raise ValueError(f"{name} runs from {array.min()} to {array.max()}, outside 0 to {limit - 1:.0f}")
    return array.astype(np.int64)


def _sparse_features(arrays: dict[str, np.ndarray]) -> np.ndarray:
    values, columns, starts, shape = (arrays.pop(key) for key in _SPARSE_X)
    height, width = _indices("x_shape", shape, 2**31)
    check_memory("Its features", values.itemsize * float(height) * width, "Keep fewer features.")
    columns, starts = _indices("x_indices", columns, width), _indices("x_indptr", starts, len(values) + 1)
    if (np.diff(starts) < 0).any() or starts[-1] != len(values):
        raise ValueError("x_indptr must rise to the length of x_data")
    return sp.csr_array((values, columns, starts), shape=(height, width)).toarray()


def _checked(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if any(key in arrays for key in _SPARSE_X):
        if lacking := [key for key in _SPARSE_X if key not in arrays]:
            raise ValueError(f"its sparse features lack {lacking[0]}")
        arrays["x"] = _sparse_features(arrays)
    pairs = [key for key in ("edge_index", "hyperedge_index") if key in arrays]
    if not pairs:
        raise ValueError(f"it has neither edge_index nor hyperedge_index, but {', '.join(arrays)}")
    nodes = {}
    for key in pairs:
        if arrays[key].ndim != 2 or len(arrays[key]) != 2:
            raise ValueError(f"{key} must have the shape [2, pairs], not {list(arrays[key].shape)}")
        arrays[key] = _indices(key, arrays[key], 2**31)
        nodes[key] = arrays[key] if key == "edge_index" else arrays[key][0]
        check_memory(
            f"The numbers in its {key}", 32.0 * arrays[key].max(initial=0), "Number them from 0, without gaps."
        )
    counts = [len(arrays[key]) for key in ("x", "y") if key in arrays]
    counts.append(1 + max(named.max(initial=-1) for named in nodes.values()))
    n = _indices("num_nodes", arrays.get("num_nodes", np.array(counts[0])), 2**31).item()
    if len(arrays.get("x", range(n))) != n:
        raise ValueError(f"x has {len(arrays['x'])} rows for {n} nodes")
    for key, named in nodes.items():
        _indices(key, named, n)
    return arrays | {"num_nodes": np.array(n)}


def _field(array: np.ndarray) -> object:
    if array.dtype.kind not in "biuf":
        return array.astype(str).tolist()
    if array.ndim == 0:
        return array.item()
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))


def read_npz(path: Path) -> Data:
    """Read `edge_index` or `hyperedge_index`, features (`x`, or CSR parts), and any other arrays by name."""
    arrays = read_arrays(path)
    try:
        data = Data(**{key: _field(array) for key, array in _checked(arrays).items()})
    except (ValueError, TypeError, IndexError) as error:
        kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
        raise kind(f"{path} is not a valid graph: {str(error).rstrip('.')}. Save it again.") from None
    if "hyperedge_index" not in data:
        return data
    return from_incidence(incidence(data), **{key: value for key, value in data if key != "hyperedge_index"})
