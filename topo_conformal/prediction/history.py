"""What a model remembers of how its labels were gathered, so that a later run claims no more than the first."""

from dataclasses import dataclass, field

import numpy as np

from ..estimators import ConformalNodeEstimator


def _no_nodes() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class History:
    """Nodes are numbered as in the model's `state_`. The fields' names are keys in model files.

    Attributes:
        findings: A line for each trait in which the labelled nodes differed from the others.
        blocks: The calibration nodes were held out in blocks.
        weighted: The model's `weights` are a likelihood ratio that `predict` estimated, and not the user's own.
        without_auto: `"auto"` was taken out of the model's conditions for as long as it has those weights.
        sampled: The calibration nodes are a later sample, which the user declared random.
        reviewed: Nodes that left the pool after calibration, by being labelled in a way not known to be random.
        retired: Other labelled nodes that no longer calibrate.
    """

    findings: list[str] = field(default_factory=list)
    blocks: bool = False
    weighted: bool = False
    without_auto: bool = False
    sampled: bool = False
    reviewed: np.ndarray = field(default_factory=_no_nodes)
    retired: np.ndarray = field(default_factory=_no_nodes)

    @classmethod
    def of(cls, model: ConformalNodeEstimator) -> "History":
        return cls(**getattr(model, "history_", {}))

    def store_in(self, model: ConformalNodeEstimator) -> None:
        model.history_ = dict(vars(self))
