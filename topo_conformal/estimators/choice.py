"""What `"auto"` and `None` mean for the lifting, the backbone, the posterior and the correction."""

from typing import Any

from sklearn.base import clone
from torch import nn
from torch_geometric.data import Data

from ..checks import check_choice
from ..data import has_hyperedges, incidence
from ..lifting import HypergraphKernelLifting
from ..nn import Backbone, Wrapped, structure_needed, wrap
from .cfgnn import CFGNN
from .class_stack import ClassStack
from .network import Job, Network, trained_network
from .stacking import is_large
from .value_stack import ValueStack

_FEWEST_FOR_A_STACK = 30


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def needs_hyperedges(backbone: Any, data: Data) -> bool:
    if isinstance(backbone, str):
        return not is_auto(backbone) and structure_needed(backbone) == "hypergraph"
    if not isinstance(backbone, nn.Module):
        raise TypeError(f"backbone must be 'auto', a name from tc.nn.BACKBONES or a torch module, got {backbone!r}.")
    if isinstance(backbone, Backbone):
        return backbone.needs == "hypergraph"
    return (backbone if isinstance(backbone, Wrapped) else wrap(backbone)).needs_lifting(data)


def choose_lifting(
    lifting: Any, backbone: Any, correction: Any, data: Data, seed: int
) -> HypergraphKernelLifting | None:
    wanted = needs_hyperedges(backbone, data) or needs_hyperedges(getattr(correction, "backbone", "auto"), data)
    if is_auto(lifting):
        if is_auto(backbone):  # the cells of a complex without faces are its edges once more
            wanted = data.edge_index is not None and not is_large(data)
            wanted = wanted and (not has_hyperedges(data) or incidence(data).sum(axis=0).max(initial=0) <= 2)
        else:
            wanted = wanted and not has_hyperedges(data)
        return HypergraphKernelLifting(k=8, random_state=seed) if wanted else None
    if lifting is not None and not isinstance(lifting, HypergraphKernelLifting):
        raise TypeError(f"lifting must be 'auto', None or a HypergraphKernelLifting, got {lifting!r}.")
    return lifting


def fit_model(job: Job, backbone: Any, posterior: Any, score: Any) -> tuple[Any, dict[str, Any]]:
    """Return a model with `predict(data) -> Forecast`, and a description of what was chosen."""
    if (
        is_auto(backbone)
        and (posterior is None or is_auto(posterior))
        and len(job.train) + len(job.val) >= _FEWEST_FOR_A_STACK
    ):
        stack = ClassStack.fit(job) if job.classes else ValueStack.fit(job, process=posterior is not None)
        return stack, {"backbone": "stack", "sources": stack.shares}
    names = [backbone]
    if is_auto(backbone):  # a posterior belongs to one network: the one with the lowest validation loss
        on_graph = job.data.edge_index is not None
        names = ["mlp", *["gcn", "graphsage"] * on_graph, *["unigcnii"] * has_hyperedges(job.data)]
    name, (net, head, _) = min(
        ((name, trained_network(job, name, score)) for name in names), key=lambda pair: pair[1][2]
    )
    posterior = None if is_auto(posterior) else posterior
    chosen = {"backbone": name if isinstance(name, str) else type(getattr(name, "module", name)).__name__}
    return Network.around(net, head, posterior, job), {**chosen, "posterior": posterior and str(posterior)}


def choose_correction(correction: Any, backbone: Any) -> CFGNN | None:
    if correction is None:
        return None
    if is_auto(backbone):
        raise ValueError(
            "CF-GNN corrects one network, and backbone='auto' has a correction of its own. Name a backbone."
        )
    if not isinstance(correction, CFGNN):
        check_choice("correction", correction, ["cfgnn"])
    return clone(correction) if isinstance(correction, CFGNN) else CFGNN()
