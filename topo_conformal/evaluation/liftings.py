"""The liftings of a study: their titles, and which backbones each of them can make a difference to."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data

from ..automatic import is_auto
from ..data import has_hyperedges, is_labelled
from ..data.nodes import without_labels
from ..estimators.choice import BackboneChoice, LiftingChoices, needs_hyperedges
from ..lifting import HypergraphKernelLifting, Lifting, describe
from ..lifting.applying import lifted
from ..lifting.registry import resolve
from ..randomness import uniform


class Entry(NamedTuple):
    """A lifting, and what it does to one data set."""

    lifting: LiftingChoices
    gives_hyperedges: bool
    changes_graph: bool  # its edges or its features


def title_of(lifting: LiftingChoices) -> str:
    if lifting is None or isinstance(lifting, str):
        return lifting or "none"
    if isinstance(lifting, list | tuple):
        return "best of " + " / ".join(map(title_of, lifting))
    if type(lifting) is HypergraphKernelLifting:
        return repr(lifting).partition("(")[2][:-1]
    if isinstance(lifting, Lifting):  # without the default scales, which would not fit a table
        return repr(lifting)
    return describe(lifting) if callable(lifting) else repr(lifting)


def _half_labelled(data: Data) -> Data:
    """Return the data in the form that a lifting meets it in `fit`."""
    train = is_labelled(data.y) & (uniform(0, "trial lifting", np.arange(data.num_nodes)) < 0.5)
    sample = without_labels(data, keep=np.flatnonzero(train))
    sample.train_mask = torch.from_numpy(train)
    sample.val_mask = torch.zeros_like(sample.train_mask)
    return sample


def entry_of(lifting: LiftingChoices, data: Data) -> Entry:
    """Refuse what is no lifting. One that is not ours is run once, to see what it changes."""
    if isinstance(lifting, list | tuple):
        members = [entry_of(member, data) for member in lifting]
        return Entry(lifting, any(m.gives_hyperedges for m in members), any(m.changes_graph for m in members))
    if is_auto(lifting):
        return Entry(lifting, True, False)
    function = resolve(lifting, 0)
    if function is None or isinstance(function, Lifting):
        return Entry(lifting, function is not None, False)
    try:
        result = lifted(function, _half_labelled(data), 0)
    except Exception:  # its rows will tell the error, and the others must go on
        return Entry(lifting, True, True)
    is_changed = any(getattr(result, key) is not getattr(data, key) for key in ("x", "edge_index", "edge_weight"))
    return Entry(lifting, has_hyperedges(result), is_changed or not has_hyperedges(result))


def liftings_for(
    backbone: BackboneChoice, entries: Mapping[str, Entry] | None, data: Data
) -> Mapping[str, LiftingChoices]:
    """Return the liftings that a backbone is run on, by their titles."""
    reads_hyperedges = needs_hyperedges(backbone, data)
    if entries is None:
        if is_auto(backbone) or (reads_hyperedges and not has_hyperedges(data)):
            return {"auto": "auto"}
        return {"given" if reads_hyperedges else "none": None}
    every = {title: entry.lifting for title, entry in entries.items()}
    if is_auto(backbone) or (reads_hyperedges and has_hyperedges(data)):
        return every
    if reads_hyperedges:  # if none of them gives any, its rows say that it cannot run
        return {title: entry.lifting for title, entry in entries.items() if entry.gives_hyperedges} or every
    return {"none": None} | {title: entry.lifting for title, entry in entries.items() if entry.changes_graph}
