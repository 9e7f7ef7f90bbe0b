"""`predict`: a row for each unlabelled node."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from ..checks import as_array, check_choice
from ..conformal import CalibrationWarning
from ..data import as_data
from ..data.attributes import node_axes
from ..estimators import load
from ..estimators.base import LAYER_PARAMETERS, ConformalNodeEstimator
from ..evaluation import differences
from .splitting import fit_to_labelled, recalibrate


@dataclass(frozen=True)
class Prediction:
    """The `table` for the unlabelled nodes, the calibrated `model`, and how its nodes differ from those."""

    table: pd.DataFrame
    model: ConformalNodeEstimator
    differences: pd.DataFrame


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Keep four decimals of a probability, and four digits of an interval's length. Its ends are rounded outwards."""
    if "probability" in table:
        return table.round({"probability": 4})
    length = (table.upper - table.lower).to_numpy()
    size = np.where(np.isfinite(length) & (length > 0), length, np.abs(table.prediction) / 100)
    scale = 10 ** (3 - np.floor(np.log10(np.where(size > 0, size, 1))))
    ways = {"prediction": np.rint, "lower": np.floor, "upper": np.ceil}
    return table.assign(**{name: to_whole(table[name] * scale) / scale for name, to_whole in ways.items()})


def _kept_columns(data: Data, keep: Sequence[str] | None) -> dict[str, np.ndarray]:
    if keep is None:
        keep = data.encoding.options["keep"] if "encoding" in data else []
    names = [keep] if isinstance(keep, str) else list(map(str, keep))
    of_nodes = [key for key, _ in data if node_axes(data, key) == (0,)]
    return {name: as_array(data[check_choice("node attribute", name, of_nodes)], None) for name in names}


def prediction(
    data: object,
    model: ConformalNodeEstimator | str | PathLike | None = None,
    keep: Sequence[str] | None = None,
    **options: Any,
) -> Prediction:
    """Do the work of `predict`, and return all that came of it."""
    graph = as_data(data)
    kept = _kept_columns(graph, keep)
    if model is None:
        estimator, unlabelled = fit_to_labelled(graph, **options)
    else:
        if fixed := set(options) - {*LAYER_PARAMETERS, "device"}:
            raise ValueError(f"{min(fixed)} is fixed in a fitted model. Leave it out, or fit anew without the model.")
        fitted = (
            model if isinstance(model, ConformalNodeEstimator) else load(model, device=options.get("device", "cpu"))
        )
        estimator = copy.copy(fitted).set_params(**options)
        unlabelled = recalibrate(estimator, graph)
    table = _rounded(estimator.predict_table(unlabelled))
    for place, (name, column) in enumerate(kept.items(), 1):
        table.insert(place, f"{name} (given)" if name in table else name, column[unlabelled].tolist())
    return Prediction(table, estimator, differences(estimator, unlabelled))


def predict(
    data: object,
    *,
    model: ConformalNodeEstimator | str | PathLike | None = None,
    save: str | PathLike | None = None,
    keep: Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Return a row for each unlabelled node, as the command `topo-conformal predict` writes it.

    A third of the labelled nodes calibrate, and the rest are learnt from. The guarantee assumes that the labelled
    nodes are a random sample of all. A warning says when they do not look like one.

    Args:
        data: A partly labelled graph or hypergraph, such as `tc.read_graph` gives.
        model: A fitted estimator or its file, to use on its own graph, which may have grown. Nothing is trained.
        save: Also save the model to this file.
        keep: Node attributes to carry into the table; by default, the columns that `tc.read_graph` was told to keep.
        **options: The estimator's arguments, such as `alpha` and `conditions`.

    Example:
        >>> import topo_conformal as tc
        >>> data = tc.datasets.synthetic(600)
        >>> data.y[::3] = -1
        >>> list(tc.predict(data, alpha=0.1, backbone="gcn"))
        ['id', 'prediction', 'probability', 'set', 'set_size']
    """
    result = prediction(data, model, keep, **options)
    if save is not None:
        result.model.save(save)
    if len(result.differences):
        warnings.warn(
            f"The labelled nodes differ from the unlabelled ones in {', '.join(result.differences.trait[:3])}, so the "
            "guarantee may not hold. Label a random sample of the unlabelled nodes to restore it.",
            CalibrationWarning,
            stacklevel=2,
        )
    return result.table
