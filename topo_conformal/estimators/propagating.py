"""What `propagate` means for an estimator: how a stack passes labels on, and when `"auto"` holds back."""

import warnings
from typing import Literal, TypeAlias

import numpy as np
from torch_geometric.data import Data

from ..checks import CalibrationWarning
from ..data.graph import has_links
from ..data.nodes import with_labels
from ..models import Model
from ..models.stack.frame import Stack
from ..predictive import Predictive
from ..propagation import Propagation, closeness, learnt_from_model
from .preparation import Preparation

PropagationChoice: TypeAlias = Literal["auto"] | bool | Propagation


class ClusteredLabelsWarning(CalibrationWarning):
    """`propagate="auto"` has held back, because the calibration nodes do not look like a random sample."""


def of_stack(model: Model, preparation: Preparation, inputs: Data, forecast: Predictive) -> Propagation | None:
    """Return the propagation that imitates a stack. Its validation labels cannot tell: it has learnt from them."""
    if not isinstance(model, Stack) or not has_links(inputs):
        return None
    target = preparation.target

    def informed(nodes: np.ndarray, labels: np.ndarray) -> Predictive:
        known = target.encoded(np.concatenate([preparation.labels, labels]))
        return target.decoded(model.predict(with_labels(inputs, np.concatenate([preparation.nodes, nodes]), known)))

    pool = np.setdiff1d(np.arange(inputs.num_nodes), preparation.nodes)
    return learnt_from_model(inputs, forecast, pool, informed, preparation.seed)


def if_safe(
    propagation: Propagation | None, data: Data, calibration: np.ndarray, used: np.ndarray
) -> Propagation | bool:
    """Return the propagation if the calibration nodes lie as a random sample of those not `used` would, or False."""
    if propagation is None:
        return False
    others = np.flatnonzero(~np.isin(np.arange(data.num_nodes), np.concatenate([calibration, used])))
    found = closeness(propagation.kernel(data), calibration, others)
    if found.clearly_differs:
        warnings.warn(
            "The calibration labels are not propagated, because the calibration nodes do not lie as a random sample "
            f"would: they give one another a weight of {found.calibration_mean:.2g}, and the other nodes give them "
            f"{found.other_mean:.2g}. If they and the nodes to predict are drawn from one pool, pass propagate=True.",
            ClusteredLabelsWarning,
            stacklevel=5,
        )
        return False
    return propagation
