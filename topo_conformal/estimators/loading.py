"""Opening a saved estimator."""

from os import PathLike
from typing import Any

import torch

from .. import storage
from ..checks import check_device
from .base import ConformalNodeEstimator


def load(path: str | PathLike, *, device: torch.device | str = "cpu", **own: object) -> Any:
    """Open a file that an estimator's `save` wrote. The model gives the same sets as before.

    Args:
        path: The file.
        device: Where its networks go.
        **own: The estimator's arguments that held your own code, such as `backbone=MyNet()` or
            `conditions=[my_function]`. A module gets its saved weights, in a copy.
    """
    check_device(device)
    model = storage.read(path, own, device)
    with storage.refusing_damage(path):
        if not isinstance(model, ConformalNodeEstimator):
            raise TypeError("it holds no estimator")
        model.device = device
        model.restore(refit_posterior="posterior" in own)
    return model
