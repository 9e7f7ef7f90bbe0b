"""Choosing among liftings: each is tried in a fit on the training nodes, and judged on the validation nodes.

The trials never see a validation label. A fit on both would flatter a lifting that reads labels, and a stack, whose
last step learns from every labelled node.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from torch.distributions import Categorical, Normal

from ..checks import as_array
from ..lifting.registry import AnyLifting, describe

_LEAST_PROBABILITY = 1e-6  # so that one node, such as that of a class that training lacks, does not decide


class Chosen(NamedTuple):
    """A lifting, and what `choices_` says of it."""

    lifting: AnyLifting | None
    choices: dict[str, object]

    @classmethod
    def outright(cls, lifting: AnyLifting | None) -> "Chosen":
        return cls(lifting, {"lifting": _title(lifting)})


def _title(lifting: AnyLifting | None) -> str | None:
    return None if lifting is None else describe(lifting)


def validation_loss(belief: Categorical | Normal, labels: np.ndarray) -> float:
    """Return the mean log loss of classes, or the mean continuous ranked probability score of values."""
    if isinstance(belief, Categorical):
        table = as_array(belief.probs)
        table = np.pad(table, [(0, 0), (0, max(labels.max() + 1 - table.shape[1], 0))])
        return float(-np.log(table[np.arange(len(labels)), labels].clip(_LEAST_PROBABILITY)).mean())
    errors = labels - as_array(belief.mean)
    stddev = as_array(belief.stddev).clip(1e-12 * abs(errors))
    z = errors / stddev
    scores = errors * (2 * stats.norm.cdf(z) - 1) + stddev * (2 * stats.norm.pdf(z) - 1 / math.sqrt(math.pi))
    return float(scores.mean())


def best_of(
    liftings: Sequence[AnyLifting | None],
    trial: Callable[[AnyLifting | None], Categorical | Normal | None],
    labels: np.ndarray,
) -> Chosen:
    """Return the lifting with the lowest loss, and the first of several.

    `trial` gives the belief about the validation nodes, whose labels are `labels`, or `None` if it cannot be run.
    """
    if not liftings:
        raise ValueError("lifting is an empty list. Name the liftings to choose from, such as [None, 'kernel', 'knn'].")
    if not len(labels):
        raise ValueError("A list of liftings is chosen from on the validation nodes. Pass some to fit as val.")
    by_title: dict[str | None, AnyLifting | None] = {}
    for place, lifting in enumerate(liftings):
        title = _title(lifting)
        by_title[f"{title} (entry {place})" if title and title in by_title else title] = lifting
    losses = {}
    for title, lifting in by_title.items():
        belief = trial(lifting)
        losses[title] = math.inf if belief is None else validation_loss(belief, labels)
    best = min(losses, key=losses.__getitem__)
    return Chosen(by_title[best], {"lifting": best, "lifting_losses": losses})
