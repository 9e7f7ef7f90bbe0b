"""Which networks can be seeded one thread at a time, and so run side by side."""

from contextlib import AbstractContextManager

from torch import nn
from torch_geometric import nn as pyg

from ..randomness import seeded_thread, seeded_torch
from .backbone import Backbone, device_of

# The parts of our backbones that come from torch and PyG. None draws a random number in our use of it.
_BORROWED = (
    nn.LayerNorm,
    nn.Linear,
    nn.ModuleList,
    nn.ReLU,
    nn.Sequential,
    pyg.GATConv,
    pyg.Linear,
    pyg.MeanAggregation,
    pyg.SGConv,
    pyg.SumAggregation,
)


def _is_known(module: nn.Module) -> bool:
    kind = type(module)
    return kind in _BORROWED or kind.__module__.startswith(f"{__package__}.")


def runs_side_by_side(net: nn.Module) -> bool:
    """Tell whether only our `Dropout` draws in `net`. Any other code may draw from torch's one global generator."""
    if not isinstance(net, Backbone) or device_of(net).type not in ("cpu", "cuda"):
        return False
    return all(_is_known(module) for module in net.modules())


def seeded_passes(net: nn.Module, seed: int, purpose: str) -> AbstractContextManager[None]:
    """Seed the passes through `net` in a block. Threads take turns at it unless `net` runs side by side."""
    seeded = seeded_thread if runs_side_by_side(net) else seeded_torch
    return seeded(seed, purpose, device_of(net))
