"""Hyperedges whose members have weights, and which know their centre and their scale."""

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import Data

from ..checks import as_array, check_finite
from .attributes import EDGE_SCALE, SCALE_KEYS
from .graph import incidence
from .hosts import as_data
from .matrices import as_scipy, without_diagonal

_REMEDY = "If the hyperedges have changed, lift the graph again."


def _on_memberships(data: Data, key: str, members: sp.csr_array) -> sp.csr_array:
    """Return the matrix `data[key]`, which must have no entry outside the incidence `members`."""
    matrix = as_scipy(data[key])
    if matrix.shape != members.shape:
        raise ValueError(
            f"{key} has the shape {list(matrix.shape)}, but the incidence has {list(members.shape)}. {_REMEDY}"
        )
    check_finite(key, matrix.sum(axis=1), "Give every member a finite number.")
    matrix.eliminate_zeros()
    if (matrix * members).nnz < matrix.nnz:
        raise ValueError(f"{key} has an entry for a node that is no member of the hyperedge. {_REMEDY}")
    return matrix.sorted_indices()


def weighted_incidence(data: Data) -> sp.csr_array:
    """Return `incidence` with each member's weight from `membership_weights`, or with ones if there are none."""
    data = as_data(data)
    members = incidence(data)
    if "membership_weights" not in data:
        return members
    weights = _on_memberships(data, "membership_weights", members)
    if lacking := members.nnz - np.count_nonzero(weights.data > 0):
        raise ValueError(f"membership_weights is zero or negative for {lacking} member(s), and must be positive.")
    return weights


def has_scales(data: Data) -> bool:
    """Tell whether the hyperedges have weights, centres and scales, as `MultiscaleKernelLifting` gives them."""
    data = as_data(data)
    return all(key in data for key in SCALE_KEYS)


def scale_names(data: Data) -> list[str]:
    """Return the names of the scales. A batch holds them once for each graph."""
    if not has_scales(data):
        raise ValueError("The data has no scales. Lift it first: tc.MultiscaleKernelLifting()(data).")
    names = as_data(data).scale_names
    if all(isinstance(name, str) for name in names):
        return list(names)
    if other := [own for own in names if own != names[0]]:
        raise ValueError(f"The graphs of the batch have different scales, {names[0]} and {other[0]}. Lift them alike.")
    return list(names[0])


def hyperedge_scales(data: Data) -> np.ndarray:
    """Return the scale of each hyperedge, as a position in `scale_names`."""
    data = as_data(data)
    names = scale_names(data)
    scales = as_array(data.hyperedge_scale, None)
    count = data.membership_weights.shape[1]
    if scales.shape != (count,) or not np.isin(scales, np.arange(len(names))).all():
        raise ValueError(
            f"hyperedge_scale must hold a number from 0 to {len(names) - 1} for each of {count} hyperedges. {_REMEDY}"
        )
    return scales.astype(np.int64)


def centres(data: Data) -> sp.csr_array:
    """Return [nodes, hyperedges] with a one at the centre of each hyperedge, and at both ends of an edge."""
    return _on_memberships(as_data(data), "hyperedge_centres", incidence(data))


def scale_links(data: Data) -> dict[str, sp.csr_array]:
    """Return [nodes, nodes] for each scale: row i has the weights of the other members of the hyperedges centred at i.

    The diagonal is zero, and the scale `"edges"` gives `adjacency`. A scale without hyperedges gives an empty matrix.
    """
    data = as_data(data)
    names = scale_names(data)
    weights = weighted_incidence(data)
    owners = centres(data)
    scales = hyperedge_scales(data)
    links = {}
    for number, name in enumerate(names):
        columns = np.flatnonzero(scales == number)
        links[name] = without_diagonal(owners[:, columns] @ weights[:, columns].T)
    return links


def kernel_links(data: Data) -> dict[str, sp.csr_array]:
    """Return `scale_links` without the edges, or nothing if the data has no scales."""
    links = scale_links(data) if has_scales(data) else {}
    return {name: members for name, members in links.items() if name != EDGE_SCALE}
