"""The lifting, written the slow and obvious way."""

import numpy as np
import scipy.linalg

from topo_conformal.randomness import uniform


def laplacian(data, kind="normalized"):
    weights = np.zeros((data.num_nodes, data.num_nodes))
    weights[tuple(data.edge_index.numpy())] = 1 if data.edge_weight is None else data.edge_weight.numpy()
    degree = weights.sum(axis=1)
    if kind == "combinatorial":
        return np.diag(degree) - weights
    root = np.sqrt(np.where(degree > 0, degree, 1))
    return np.eye(len(degree)) - weights / np.outer(root, root)


def graph_kernel(data, graph_kernel="heat", t=1, nu=1, kappa=1, laplacian_kind="normalized"):
    matrix = laplacian(data, laplacian_kind)
    if graph_kernel == "heat":
        kernel = scipy.linalg.expm(-t * matrix)
    else:
        values, vectors = np.linalg.eigh(matrix)
        kernel = (vectors * (2 * nu / kappa**2 + values.clip(0)) ** -nu) @ vectors.T
    components = scipy.sparse.csgraph.connected_components(matrix != 0)[1]
    return (kernel + kernel.T) / 2 * (components[:, None] == components)


def members(kernel, fraction=None, threshold=None, k=None):
    if k is None:
        cut = np.quantile(kernel, 1 - fraction) if threshold is None else threshold
        return kernel >= cut - (1e-6 if threshold is None else 0) * abs(cut) if cut else kernel > 0
    keys, chosen = uniform(0, "tie", np.arange(len(kernel))), np.zeros(kernel.shape, bool)
    for node, row in enumerate(kernel):
        cut = np.sort(row)[-min(k, len(row))]
        tied = np.where(np.abs(row - cut) <= 1e-6 * abs(cut), cut, row)
        chosen[node, np.lexsort((keys, -tied))[:k]] = True
    return chosen & (kernel > 0)


def incidence(kernel, **rule):
    chosen = members(kernel, **rule)
    return np.unique(chosen[chosen.sum(axis=1) > 1], axis=0).T
