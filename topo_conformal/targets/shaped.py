"""A belief about values that have a support, or that a model has learnt on another scale."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch.distributions import Normal

from ..parts import saved
from ..predictive import Rows, ValuePredictive
from .support import Support
from .transforms import Transform


@saved("shaped predictive", "transform", "support")
@dataclass(frozen=True)
class ShapedPredictive(ValuePredictive):
    """`centre`, `stddev` and `quantiles` are on the transform's scale; what a user gets is in the labels' own units."""

    transform: Transform = field(default_factory=Transform)
    support: Support = field(default_factory=Support)

    def predictions(self) -> np.ndarray:
        return self.support.nearest(self.transform.inverse(self.centre))

    def distribution(self, rows: Rows = slice(None)) -> Normal:
        """Under a transform, return the Normal with the same median, and a central 68% that is as long."""
        if self.transform.name is None:
            return super().distribution(rows)
        centre, stddev = self.centre[rows], self.uncertainty()[rows]
        lower, median, upper = self.transform.inverse(np.array([centre - stddev, centre, centre + stddev]))
        spread = np.maximum((upper - lower) / 2, np.finfo(np.float64).tiny)
        return Normal(torch.tensor(median), torch.tensor(spread), validate_args=False)

    def for_score(self, score: object) -> Self:
        kept = ValuePredictive(self.centre, self.stddev, self.quantiles).for_score(score)
        return type(self)(kept.centre, kept.stddev, kept.quantiles, None, self.transform, self.support)
