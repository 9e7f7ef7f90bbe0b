"""What `"auto"` and `None` mean for the lifting, the backbone, the posterior and the correction."""

from collections.abc import Sequence
from typing import TypeAlias

from sklearn.base import clone
from torch import nn
from torch_geometric.data import Data

from ..automatic import is_auto
from ..bayes import Posterior
from ..checks import check_choice
from ..data import has_hyperedges, has_scales, incidence
from ..lifting.registry import AnyLifting, resolve
from ..models import CFGNN, Model, Network, Problem
from ..models.stack import RECIPES, is_large
from ..nn import Backbone, Wrapped, structure_needed, wrap
from ..nn.kernelnet import KernelNet
from ..predictive import Predictive

LiftingChoice: TypeAlias = AnyLifting | str | None
LiftingChoices: TypeAlias = LiftingChoice | Sequence[LiftingChoice]
BackboneChoice: TypeAlias = nn.Module | str
PosteriorChoice: TypeAlias = Posterior | str | None
CorrectionChoice: TypeAlias = CFGNN | str | None

_FEWEST_FOR_A_STACK = 30


def needs_hyperedges(backbone: BackboneChoice, data: Data) -> bool:
    if isinstance(backbone, str):
        return not is_auto(backbone) and structure_needed(backbone) == "hypergraph"
    if not isinstance(backbone, nn.Module):
        raise TypeError(f"backbone must be 'auto', a name from tc.nn.BACKBONES or a torch module, got {backbone!r}.")
    if isinstance(backbone, Backbone):
        return backbone.needs == "hypergraph"
    return (backbone if isinstance(backbone, Wrapped) else wrap(backbone)).needs_lifting(data)


def choose_lifting(
    lifting: LiftingChoices, backbone: BackboneChoice, correction: CFGNN | None, data: Data, seed: int
) -> AnyLifting | None:
    wanted = needs_hyperedges(backbone, data) or (
        correction is not None and needs_hyperedges(correction.backbone, data)
    )
    if not is_auto(lifting):
        return resolve(lifting, seed)
    if is_auto(backbone):
        # The cells of a complex without faces are only its edges once more.
        is_graph = not has_hyperedges(data) or incidence(data).sum(axis=0).max(initial=0) <= 2
        return resolve("multiscale", seed) if data.edge_index is not None and is_graph and not is_large(data) else None
    if not wanted or has_hyperedges(data):
        return None
    return resolve("multiscale" if backbone == "kernelnet" or isinstance(backbone, KernelNet) else "kernel", seed)


def _candidates(data: Data) -> list[str]:
    names = ["mlp"]
    if data.edge_index is not None:
        names += ["gcn", "graphsage"]
    if has_hyperedges(data):
        names.append("kernelnet" if has_scales(data) else "unigcnii")
    return names


def fit_model(
    problem: Problem, backbone: BackboneChoice, posterior: PosteriorChoice, score: object
) -> tuple[Model, Predictive, dict[str, object]]:
    """Return the fitted model, its predictive, and a description of what was chosen."""
    can_stack = len(problem.train) + len(problem.val) >= _FEWEST_FOR_A_STACK and problem.target.name in RECIPES
    if is_auto(backbone) and (posterior is None or is_auto(posterior)) and can_stack:
        stack = RECIPES[problem.target.name](problem, posterior is not None)
        predictive = stack.fit(problem)
        return stack, predictive, {"backbone": "stack", "sources": stack.shares}
    # A posterior belongs to one network: the one with the lowest validation loss.
    backbones: list[BackboneChoice] = [*_candidates(problem.data)] if is_auto(backbone) else [backbone]
    fits = [Network.fit(problem, candidate, score) for candidate in backbones]
    best = min(range(len(fits)), key=lambda place: fits[place][1])
    posterior = None if is_auto(posterior) else posterior
    network, predictive = fits[best][0].finished(problem, posterior)
    chosen = backbones[best]
    name = chosen if isinstance(chosen, str) else type(getattr(chosen, "module", chosen)).__name__
    choices: dict[str, object] = {"backbone": name, "posterior": posterior and str(posterior)}
    if isinstance(network.net, KernelNet):
        choices["scales"] = network.net.influence(problem.data)
    return network, predictive, choices


def choose_correction(correction: CorrectionChoice, backbone: BackboneChoice) -> CFGNN | None:
    if correction is None:
        return None
    if is_auto(backbone):
        raise ValueError(
            "CF-GNN corrects one network, and backbone='auto' has a correction of its own. Name a backbone."
        )
    if isinstance(correction, CFGNN):
        return clone(correction)
    check_choice("correction", correction, ["cfgnn"])
    return CFGNN()
