"""`predict`: a row for each unlabelled node."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TypeAlias

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from ..checks import as_array, check_choice, check_count
from ..conformal import CalibrationWarning
from ..data import as_data
from ..data.attributes import node_axes
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..estimators import estimator_for, load
from ..estimators.base import LAYER_PARAMETERS, ConformalNodeEstimator
from ..estimators.propagating import ClusteredLabelsWarning
from ..io.writing import check_output, write_table
from ..targets import target_of
from .claim import Claim, claim_for
from .history import History
from .later import recalibrate
from .repair import checked, remove_weights
from .rounding import rounded
from .sample import SAMPLE_SIZE, drawn, sample_nodes
from .splitting import fit_to_labelled

File: TypeAlias = str | PathLike


@dataclass(frozen=True)
class Prediction:
    """The `table` for the unlabelled nodes, the calibrated `model`, its `claim`, and a random `sample` to label."""

    table: pd.DataFrame
    model: ConformalNodeEstimator
    claim: Claim
    sample: pd.DataFrame


def _kept_columns(data: Data, keep: Sequence[str] | None) -> dict[str, np.ndarray]:
    if keep is None:
        keep = data.encoding.options["keep"] if "encoding" in data else []
    names = [keep] if isinstance(keep, str) else list(map(str, keep))
    of_nodes = [key for key, _ in data if node_axes(data, key) == (0,)]
    return {name: as_array(data[check_choice("node attribute", name, of_nodes)], None) for name in names}


def _reused(model: ConformalNodeEstimator | File, options: Mapping[str, object]) -> ConformalNodeEstimator:
    """Return a copy of a fitted model, with these options."""
    if fixed := set(options) - {*LAYER_PARAMETERS, "device"}:
        raise ValueError(f"{min(fixed)} is fixed in a fitted model. Leave it out, or fit anew without the model.")
    if not isinstance(model, ConformalNodeEstimator):
        return _reused(load(model, device=str(options.get("device", "cpu"))), options)
    twin = copy.copy(model)
    remove_weights(twin)
    return twin.set_params(**options)


def _calibrated(
    graph: Data,
    model: ConformalNodeEstimator | File | None,
    repair: bool,
    random_labels: bool | Nodes | File,
    refit: bool,
    options: Mapping[str, object],
) -> tuple[ConformalNodeEstimator, np.ndarray, History]:
    """Return a model that is calibrated and checked, the unlabelled nodes, and what is known of the labels."""
    declared = None if random_labels is None or isinstance(random_labels, bool) else sample_nodes(graph, random_labels)
    if model is not None:
        estimator = _reused(model, options)
        unlabelled, history = recalibrate(
            estimator, graph, random_labels is True if declared is None else declared, refit
        )
    elif refit or random_labels is True:
        option = "--refit" if refit else "--random-labels without a sample"
        raise ValueError(f"{option} is for labels that came after a model was fitted. Pass that model with --model.")
    else:
        estimator = estimator_for(target_of(graph.y))().set_params(**options)
        unlabelled, history = fit_to_labelled(estimator, graph, declared, repair)
    return estimator, unlabelled, checked(estimator, unlabelled, history, repair)


def prediction(
    data: Graph,
    model: ConformalNodeEstimator | File | None = None,
    keep: Sequence[str] | None = None,
    *,
    repair: bool = True,
    random_labels: bool | Nodes | File = False,
    refit: bool = False,
    sample_size: int = SAMPLE_SIZE,
    **options: object,
) -> Prediction:
    """Do the work of `predict`, and return all that came of it."""
    graph = as_data(data)
    kept = _kept_columns(graph, keep)
    check_count("sample_size", sample_size)
    with warnings.catch_warnings(action="ignore", category=ClusteredLabelsWarning):  # the claim says so
        estimator, unlabelled, history = _calibrated(graph, model, repair, random_labels, refit, options)
    history.store_in(estimator)
    claim = claim_for(estimator, history, unlabelled)

    table = rounded(estimator.predict_table(unlabelled), estimator.preparation_.target)
    for place, (name, column) in enumerate(kept.items(), 1):
        table.insert(place, f"{name} (given)" if name in table else name, column[unlabelled].tolist())
    places = drawn(estimator.state_.position[unlabelled], sample_size, estimator.random_state)
    sample = table.iloc[places, : 1 + len(kept)]  # without the predictions, which could sway whoever labels it
    table.attrs = {"claim": claim.kind, "statement": claim.statement}
    return Prediction(table, estimator, claim, sample)


def predict(
    data: Graph,
    *,
    model: ConformalNodeEstimator | File | None = None,
    save: File | None = None,
    keep: Sequence[str] | None = None,
    repair: bool = True,
    random_labels: bool | Nodes | File = False,
    refit: bool = False,
    sample: File | None = None,
    sample_size: int = SAMPLE_SIZE,
    **options: object,
) -> pd.DataFrame:
    """Return a row for each unlabelled node, as the command `topo-conformal predict` writes it.

    A third of the labelled nodes calibrate, or half if they are many, and the rest are learnt from. The guarantee
    assumes that the labelled nodes are a random sample of all. Where they do not look like one, the calibration nodes
    are held out in blocks and weighted, and the coverage is an estimate.

    `table.attrs["claim"]` is `"guarantee"`, `"estimate"` or `"none"`, and `table.attrs["statement"]` says it in words.
    If it is no guarantee, a `CalibrationWarning` says the same.

    Args:
        data: A partly labelled graph or hypergraph, such as `tc.read_graph` gives.
        model: A fitted estimator or its file, to use on its own graph, which may have grown. Later labels of its old
            nodes do not calibrate, and end the guarantee for the rest, unless they are `random_labels`.
        save: Also save the model to this file.
        keep: Node attributes to carry into the table; by default, the columns that `tc.read_graph` was told to keep.
        repair: Use blocks and weights where the labelled nodes differ from the others.
        random_labels: A labelled random sample of the nodes that were left, which then calibrates alone: the file
            that `sample` wrote, or the nodes. With a `model`, `True` declares all later labels random.
        refit: Train the `model` again, with the later labels and the same calibration nodes.
        sample: Also write a random sample of the unlabelled nodes to this CSV file, for you to label.
        sample_size: Its number of nodes.
        **options: The estimator's arguments, such as `alpha` and `conditions`.

    Example:
        >>> import topo_conformal as tc
        >>> data = tc.datasets.synthetic(600)
        >>> data.y[::3] = -1
        >>> table = tc.predict(data, alpha=0.1, backbone="gcn")
        >>> list(table), table.attrs["claim"]
        (['id', 'prediction', 'probability', 'set', 'set_size'], 'guarantee')
    """
    if sample is not None:
        check_output(sample, [".csv"], [file for file in (model, save, random_labels) if isinstance(file, File)])
    result = prediction(
        data, model, keep, repair=repair, random_labels=random_labels, refit=refit, sample_size=sample_size, **options
    )
    if save is not None:
        result.model.save(save)
    if sample is not None:
        write_table(result.sample, sample)
    if result.claim.kind != "guarantee":
        warnings.warn(result.claim.statement, CalibrationWarning, stacklevel=2)
    return result.table
