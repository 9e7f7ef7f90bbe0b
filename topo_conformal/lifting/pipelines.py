"""The liftings inside TopoBench and the ICML 2024 challenge's pipeline."""

import runpy
import sys
from collections.abc import MutableMapping
from importlib import import_module
from pathlib import Path

from .multiscale import MultiscaleKernelLifting
from .transform import HypergraphKernelLifting

# Not TopoBench's name for its own class: it caches by config, and would serve that class's output.
NAME = "TopoConformalKernelLifting"
MULTISCALE_NAME = "TopoConformalMultiscaleLifting"
CONFIGS = Path(__file__).with_name("configs")
CONFIG = CONFIGS / "transforms/liftings/graph2hypergraph/topo_conformal_kernel.yaml"
MULTISCALE_CONFIG = CONFIG.with_name("topo_conformal_multiscale.yaml")


def register(transforms: MutableMapping[str, type] | None = None) -> None:
    """Add the liftings to a pipeline's `TRANSFORMS`; by default, to TopoBench's.

    Their names there are `TopoConformalKernelLifting` and `TopoConformalMultiscaleLifting`.
    """
    if transforms is None:
        try:
            transforms = import_module("topobench.transforms").TRANSFORMS
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                f"TopoBench cannot be imported ({error}). Install it as docs/lifting.md describes, or pass "
                "another pipeline's TRANSFORMS."
            ) from error
    transforms[NAME] = HypergraphKernelLifting
    transforms[MULTISCALE_NAME] = MultiscaleKernelLifting


def launch_topobench() -> None:
    """Register the liftings, then run TopoBench on the command line's arguments. It has no plugin hook."""
    register()
    sys.argv[1:1] = ["--config-dir", str(CONFIGS)]
    runpy.run_module("topobench.run", run_name="__main__", alter_sys=True)
