"""One file for a fitted estimator: a `.npz` archive of plain arrays, and a JSON description that refers to them.

Opening it builds only the classes in `_CLASSES`, and runs no code from the file.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from .. import bayes, kernels
from .. import nn as networks
from ..bayes.curvature import Curvature
from ..bayes.posterior import Evidence
from ..checks import check_device
from ..data.nodes import without_labels
from ..io.encoding import Column, Encoding
from ..io.npz import read_arrays
from ..io.writing import whole_file
from ..kernels.kriging import Kriging
from ..lifting import HypergraphKernelLifting
from .base import ConformalNodeEstimator
from .cfgnn import CFGNN
from .class_stack import ClassStack
from .classifier import ConformalNodeClassifier
from .codec import Reader, UnsavableError, Writer
from .forecast import Forecast
from .forest import Forest
from .logistic import Logistic
from .network import Network
from .preparation import FeatureScaling, Preparation
from .regressor import ConformalNodeRegressor
from .stacking import Folds
from .value_stack import ValueStack
from .view import View

FORMAT = 1

_CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(ConformalNodeClassifier, ConformalNodeRegressor, View, Forecast, Preparation, FeatureScaling, Network),
        *(CFGNN, ClassStack, ValueStack, Folds, Forest, Logistic, HypergraphKernelLifting, Encoding, Column),
        *(bayes.Laplace, bayes.Ensemble, bayes.MCDropout, bayes.GraphGP, bayes.Draws, Evidence, Kriging),
        *(kernels.Heat, kernels.Matern, Curvature),
        *(networks.Classes, networks.Mean, networks.MeanVariance, networks.Quantiles),
    )
}


def _is_users_own(argument: Any) -> bool:
    """Tell whether an argument holds code, which the user must pass again."""
    if isinstance(argument, nn.Module):
        return not hasattr(argument, "recipe")
    try:
        Writer(_CLASSES)(argument)
    except UnsavableError:
        return True
    return False


def save(model: ConformalNodeEstimator, path: str | PathLike) -> None:
    own = {name: value for name, value in model.get_params(deep=False).items() if _is_users_own(value)}
    state = {name: value for name, value in vars(model).items() if name not in (*own, "layer_")}
    labelled = np.concatenate([model.used_, state["calibration_"][0] if "calibration_" in state else model.used_])
    state["view_"] = replace(model.view_, data=without_labels(model.view_.data, keep=labelled))
    if "posterior" in own:
        state["model_"] = replace(model.model_, posterior=None)
    write = Writer(_CLASSES, {id(value): name for name, value in own.items()})
    description = {"format": FORMAT, "kind": type(model).__name__, "needs": list(own), "state": write(state)}
    with whole_file(path) as partial, partial.open("wb") as file:
        arrays: dict[str, Any] = {
            "topo_conformal": np.frombuffer(json.dumps(description).encode(), np.uint8),
            **write.arrays,
        }
        np.savez_compressed(file, **arrays)


@contextmanager
def _refusing_damage(path: str | PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # what goes wrong depends on which byte is
        raise ValueError(f"{path} is damaged ({type(error).__name__}: {error}). Save the model again.") from error


def load(path: str | PathLike, *, device: Any = "cpu", **own: Any) -> Any:
    """Open a file that an estimator's `save` wrote. The model gives the same sets as before.

    Args:
        path: The file.
        device: Where its networks go.
        **own: The estimator's arguments that held your own code, such as `backbone=MyNet()` or
            `conditions=[my_function]`. A module gets its saved weights, in a copy.
    """
    check_device(device)
    arrays = read_arrays(Path(path))
    if "topo_conformal" not in arrays:
        raise ValueError(f"{path} is not a saved model. For a graph, use tc.read_graph.")
    with _refusing_damage(path):
        description = json.loads(arrays["topo_conformal"].tobytes())
        is_newer, needs = description["format"] > FORMAT, set(description["needs"])
    if is_newer:
        raise ValueError(
            f"{path} has format {description['format']}, and this version reads up to format {FORMAT}. Upgrade "
            "topo-conformal."
        )
    if set(own) != needs:
        keywords = "".join(f", {name}=..." for name in description["needs"])
        raise ValueError(
            "A model file holds no code, so the model's own functions and modules, and only those, are passed again: "
            f"tc.load(path{keywords})."
        )
    with _refusing_damage(path):
        model = _CLASSES[description["kind"]]()
        vars(model).update(Reader(_CLASSES, own, arrays, device)(description["state"]), **own, device=device)
        if "posterior" in own:
            model.model_ = model.with_posterior(own["posterior"]).model_
        if hasattr(model, "calibration_"):
            model.layer_ = model._calibrated_on(model.view_, *model.calibration_)
    return model
