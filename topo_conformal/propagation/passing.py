"""Passing the calibration labels on to the nodes near them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from torch_geometric.data import Data

from ..checks import check_choice, check_positive
from ..data import links
from ..data.attributes import EDGE_SCALE
from ..data.cache import per_structure
from ..data.scales import kernel_links
from ..nn.graph import row_means, scaled
from ..parts import saved
from ..predictive import Predictive
from .messages import messages_for

_LEAST_WEIGHT = 1 / 128  # that is worth a message. It also keeps a hub or a huge hyperedge from making many


@per_structure
def scale_kernels(data: Data) -> dict[str, sp.csr_array]:
    """Return [nodes, nodes] for the edges and each further scale: how much the row's node listens to the column's."""
    edges = links(data)
    totals = edges.sum(axis=1)
    roots = np.where(totals > 0, totals, 1) ** -0.5
    kernels = {EDGE_SCALE: scaled(edges, roots, roots)}
    kernels |= {name: row_means(members) for name, members in kernel_links(data).items()}
    return {name: kernel * (kernel >= _LEAST_WEIGHT) for name, kernel in kernels.items()}


@saved("propagation", "weights", "damping", "effects", "unit")
@dataclass(frozen=True, eq=False)
class Propagation:
    """How a label corrects the forecasts near it. It must be fixed without the calibration labels.

    With the kernel K = Σ weight × the kernel of that scale, and the message m_k of each other labelled node, node j
    gets the correction Σ K_jk m_k · effects / (1 + damping Σ K_jk).

    Args:
        weights: For `"edges"` and any scale of a multiscale lifting, a number of at least 0.
        damping: At least 0. The more, the less a further label adds.
        effects: For classes, [classes, classes]: how much a label of the row's class raises the column's logit. For
            values, [3, 2]. By default, a class raises itself, and a residual shifts the forecast.
        unit: For values, the typical residual, in the forecast's standard deviations if it has any.

    Example:
        >>> Propagation({"edges": 3.0}, damping=0.3)
        Propagation(weights={'edges': 3.0}, damping=0.3, unit=1.0)
    """

    weights: Mapping[str, float]
    damping: float = 0.0
    effects: np.ndarray | None = field(default=None, repr=False)
    unit: float = 1.0

    def __post_init__(self) -> None:
        if not all(0 <= number < np.inf for number in (*self.weights.values(), self.damping)):
            raise ValueError(f"The weights and the damping must be finite and at least 0, got {self!r}.")
        if self.effects is not None and not (np.ndim(self.effects) == 2 and np.isfinite(self.effects).all()):
            raise ValueError("effects must be a matrix of finite numbers, or None.")
        check_positive("unit", self.unit)

    def kernel(self, data: Data) -> sp.csr_array:
        kernels = scale_kernels(data)
        total = sp.csr_array((data.num_nodes, data.num_nodes))
        for name, weight in self.weights.items():
            total = total + weight * kernels[check_choice("scale", name, kernels)]
        return total


class Passing:
    """The forecast after the calibration `nodes` have passed on their labels `y`, and what one more label would do."""

    def __init__(
        self, propagation: Propagation, data: Data, forecast: Predictive, nodes: np.ndarray, y: np.ndarray
    ) -> None:
        self.messages = messages_for(forecast, propagation.unit)
        self.nodes = nodes
        self.damping = propagation.damping
        self.effects = self.messages.plain_effects()[0]
        if propagation.effects is not None:
            rows, columns = np.shape(propagation.effects)
            if rows > self.effects.shape[0] or columns > self.effects.shape[1]:
                raise ValueError(f"effects must have the shape {list(self.effects.shape)}, got {[rows, columns]}.")
            self.effects[:rows, :columns] = propagation.effects  # calibration may have brought new classes
        kernel = propagation.kernel(data)
        self._listeners = sp.csr_array(kernel[nodes].T)  # for each node, the calibration nodes that would hear it
        heard = kernel[:, nodes]
        self._sums = heard @ (self.messages.of(nodes, self.messages.level_of(nodes, y)) @ self.effects)
        self.mass = heard.sum(axis=1)

    def _corrected(self, nodes: np.ndarray, sums: np.ndarray, mass: np.ndarray) -> Predictive:
        return self.messages.corrected(nodes, sums / (1 + self.damping * mass)[:, None])

    @cached_property
    def predictive(self) -> Predictive:
        """Each node's forecast, corrected by the calibration labels but its own."""
        return self._corrected(np.arange(len(self.mass)), self._sums, self.mass)

    def listener_counts(self, tests: np.ndarray) -> np.ndarray:
        return self._listeners.indptr[tests + 1] - self._listeners.indptr[tests]

    def with_candidates(self, tests: np.ndarray, levels: np.ndarray) -> tuple[sp.csr_array, Predictive]:
        """Return [tests, calibration nodes] of who hears each test node, and the new forecast for each entry."""
        listeners = self._listeners[tests]
        nodes = self.nodes[listeners.indices]
        sent = np.repeat(self.messages.of(tests, levels) @ self.effects, np.diff(listeners.indptr), axis=0)
        sums = self._sums[nodes] + listeners.data[:, None] * sent
        return listeners, self._corrected(nodes, sums, self.mass[nodes] + listeners.data)
