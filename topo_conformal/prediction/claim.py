"""What may be said of the coverage, in the words that the function and the command share."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..automatic import is_auto
from ..data.growth import arrived_apart
from ..estimators import ConformalNodeEstimator
from .history import History
from .ratio import effective_size

_LIMIT = "It can be far too high where the unlabelled nodes are unlike every labelled one."
_WAY_OUT = (
    "For a guarantee, draw a random sample of the unlabelled nodes with --sample FILE, label it, and run again with "
    "--random-labels FILE."
)

_ARRIVAL = (
    "Finding: of the calibration and the unlabelled nodes, some were in the training graph and others came later."
)


@dataclass(frozen=True)
class Claim:
    """`statement` has a paragraph a line. The lines of a list are indented."""

    kind: Literal["guarantee", "estimate", "none"]
    statement: str


def _promise(model: ConformalNodeEstimator, how_near: str) -> str:
    return f"a node's {model.target.promise} with probability {how_near} {100 * (1 - model.alpha):g}%"


def _groups(model: ConformalNodeEstimator) -> list[str]:
    return [
        f"  {condition}: " + ", ".join(f"{row.group} ({row.calibration_nodes:,})" for row in rows.itertuples())
        for condition, rows in model.groups_.groupby("condition", sort=False)
    ]


def _guarantee(model: ConformalNodeEstimator, history: History) -> list[str]:
    assumption = "the labelled nodes are a random sample of all nodes."
    if history.sampled:
        assumption = "the calibration nodes are a random sample of the rest, and no other node was labelled since."
    return [
        f"Guarantee: {_promise(model, 'at least')}, on average over the nodes of each of these groups (with its "
        "number of calibration nodes):",
        *_groups(model),
        f"Assumption: {assumption}",
        "Check: no difference was found between labelled and unlabelled nodes, which is no proof.",
    ]


def _differences(history: History) -> list[str]:
    if not history.findings:
        return []
    return ["Finding: the labelled nodes differ from the unlabelled ones.", *(f"  {line}" for line in history.findings)]


def _propagation(model: ConformalNodeEstimator, history: History) -> list[str]:
    if history.findings and is_auto(model.propagate) and model.propagation_ and not model.layer_.propagation_:
        return ["The calibration labels are not propagated to the nodes near them, since that needs random labels."]
    return []


def _reviews(model: ConformalNodeEstimator, history: History) -> list[str]:
    if not len(history.reviewed):
        return []
    learnt = np.isin(history.reviewed, model.used_).all()
    use = "The model was trained on them." if learnt else "To train on them, pass --refit."
    return [
        f"Finding: {len(history.reviewed):,} nodes were labelled after the model was calibrated. They do not "
        f"calibrate it, since they were not declared random with --random-labels. {use}",
        "What was said of the original pool holds only with these nodes in it. The nodes that are left may be "
        "covered less often.",
    ]


def _estimate(model: ConformalNodeEstimator, history: History) -> list[str]:
    repair = "The calibration nodes have the weights that you gave."
    if history.weighted:
        cal = model.calibration_[0]
        weights = np.asarray(model.weights)[np.argsort(model.state_.position)[cal]]
        repair = (
            f"Repair: the {len(cal):,} calibration nodes were {'held out in blocks and ' if history.blocks else ''}"
            f"weighted to resemble the unlabelled nodes. They are worth {effective_size(weights):,.0f} unweighted ones."
        )
    if history.without_auto or is_auto(model.conditions):
        repair += " The automatic groups are not used with weights."
    return [repair, *_about(model)]


def _about(model: ConformalNodeEstimator) -> list[str]:
    estimate = f"Estimate, not a guarantee: {_promise(model, 'about')}, on average over the unlabelled nodes"
    if len(model.groups_) == 1:
        return [f"{estimate}."]
    return [f"{estimate} of each of these groups (with its number of calibration nodes):", *_groups(model)]


def claim_for(model: ConformalNodeEstimator, history: History, unlabelled: np.ndarray) -> Claim:
    """Say what holds for the unlabelled nodes. A finding comes first."""
    found = [*_differences(history), *_propagation(model, history), *_reviews(model, history)]
    if not found:
        if model.weights is not None:  # only the user knows whether they are the true likelihood ratio
            return Claim("estimate", "\n".join(_estimate(model, history)))
        if arrived_apart(model.state_.position[unlabelled], model.calibration_[0], model.n_nodes_in_):
            return Claim("estimate", "\n".join([_ARRIVAL, *_about(model), _WAY_OUT]))
        return Claim("guarantee", "\n".join(_guarantee(model, history)))
    if history.findings and model.weights is not None:
        return Claim("estimate", "\n".join([*found, *_estimate(model, history), _LIMIT, _WAY_OUT]))
    return Claim("none", "\n".join([*found, "There is no guarantee for the unlabelled nodes.", _WAY_OUT]))
