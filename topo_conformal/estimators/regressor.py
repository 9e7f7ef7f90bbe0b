"""The estimator for values."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from ..automatic import is_auto
from ..conformal.calibration import Alphas
from ..conformal.scores import Options
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..layer import ConformalLayer
from ..layer.conditions import Conditions
from ..layer.scores import Nonconformity
from ..layer.weights import Weighting
from ..parts import saved
from ..targets import Regression, Target
from ..targets.support import Bounds
from . import choice
from .base import ConformalNodeEstimator
from .propagating import PropagationChoice
from .state import GraphState


@saved("node regressor", "transform", "bounds")
class ConformalNodeRegressor(ConformalNodeEstimator):
    """Predict each node's value, and an interval that holds the true one with probability 1 - α.

    The guarantee holds overall and in each of `groups_`, if calibration and test nodes are drawn at random from
    the nodes that `fit` did not use. For the other arguments, see `ConformalNodeEstimator`.

    Args:
        transform: The scale that the model learns on: `"log"`, `"sqrt"`, `"logit"` or `None`. `"auto"` takes one if
            the labels of `fit` have a lower limit and are strongly skewed: the mildest that evens them out. Every
            answer is in the labels' own units. Under a transform the prediction is a median, and
            `predict_distribution` gives the Normal with that median whose central 68% is as long as the model's.
        bounds: The least and the greatest possible value, such as `(0, None)`. `"auto"` takes the limits of 0 and 1
            that the labels of `fit` keep to. Predictions and intervals are clipped to them, and are whole numbers if
            those labels are. `None` neither clips nor rounds. Labels that break these rules keep the guarantee: where
            too many do, the interval is the whole line.

    Example:
        >>> import topo_conformal as tc
        >>> data = tc.datasets.synthetic(600, task="regression")
        >>> train, val, cal, test = tc.split_nodes(data)
        >>> model = ConformalNodeRegressor(backbone="graphsage").fit(data, train, val).calibrate(cal)
        >>> model.predict_interval(test).shape
        torch.Size([150, 2])
    """

    target: ClassVar[Regression] = Regression()

    def __init__(
        self,
        lifting: choice.LiftingChoices = "auto",
        backbone: choice.BackboneChoice = "auto",
        posterior: choice.PosteriorChoice = "auto",
        nonconformity: Nonconformity = "auto",
        conditions: Conditions = "auto",
        alpha: float = 0.1,
        random_state: int = 0,
        *,
        correction: choice.CorrectionChoice = None,
        hidden_channels: int = 64,
        backbone_options: Options | None = None,
        training: Options | None = None,
        score_options: Options | None = None,
        temperature: float = 1.0,
        weights: Weighting | None = None,
        hops: int = 2,
        randomize: bool = False,
        allow_empty: bool = False,
        pool_groups: bool = True,
        propagate: PropagationChoice = "auto",
        device: torch.device | str = "cpu",
        progress: bool = True,
        transform: str | None = "auto",
        bounds: Bounds = "auto",
    ) -> None:
        super().__init__(
            lifting=lifting,
            backbone=backbone,
            posterior=posterior,
            nonconformity=nonconformity,
            conditions=conditions,
            alpha=alpha,
            random_state=random_state,
            correction=correction,
            hidden_channels=hidden_channels,
            backbone_options=backbone_options,
            training=training,
            score_options=score_options,
            temperature=temperature,
            weights=weights,
            hops=hops,
            randomize=randomize,
            allow_empty=allow_empty,
            pool_groups=pool_groups,
            propagate=propagate,
            device=device,
            progress=progress,
        )
        self.transform = transform
        self.bounds = bounds

    def _learnt_target(self, data: Data, labels: np.ndarray, trained: bool) -> Target:
        if trained and not (self.transform is None or is_auto(self.transform)):
            raise ValueError(
                f"A module that came trained predicts in the labels' own units, so transform={self.transform!r} cannot "
                "apply. Leave transform out, or let fit train the module."
            )
        shaped = self.target.shaped(labels, None if trained else self.transform, self.bounds)
        return shaped.learnt(labels, [], rescale=not trained)

    def predict_interval(self, nodes: Nodes = None, alpha: Alphas = None, *, data: "Graph | None" = None) -> Tensor:
        """Return [len(nodes), 2] or, for a list of α, [len(alpha), len(nodes), 2]. An empty interval is (NaN, NaN).

        With `data`, a graph that has grown, everything is lifted and scored again there, and `nodes` refer to it.
        """
        layer, _, rows = self._layer_for(nodes, data)
        return layer.predict_interval(rows, alpha)

    def _columns(
        self, layer: ConformalLayer, state: GraphState, rows: np.ndarray, alpha: float | None
    ) -> Mapping[str, ArrayLike]:
        lower, upper = layer.predict_interval(rows, alpha).numpy().T
        return {"prediction": layer.predictive_.predictions()[rows], "lower": lower, "upper": upper}
