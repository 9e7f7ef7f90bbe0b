"""What a study compares on one data set: its models and their methods, checked before any training."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..automatic import is_auto
from ..checks import check_choice, check_device
from ..data import is_native_hypergraph
from ..estimators import estimator_for
from ..estimators.base import LAYER_PARAMETERS
from ..estimators.choice import BackboneChoice, LiftingChoices
from ..layer import ConformalLayer
from ..layer.conditions import Conditions, condition_named, listed
from ..layer.node_arrays import node_count
from ..targets import Classification, Target
from .datasets import Dataset
from .liftings import entry_of, liftings_for, title_of
from .naming import Several, titled, unused

Arguments: TypeAlias = Mapping[str, Any]  # of an estimator
Methods: TypeAlias = Mapping[str, Arguments]

_OF_A_NAMED_NETWORK = ("backbone_options", "correction", "posterior")
_TASK_OF_CONDITION = {
    "label": "classification",
    "predicted": "classification",
    "softmax": "classification",
    "width": "regression",
}

log = logging.getLogger("topo_conformal")


class Model(NamedTuple):
    """The titles of a model's rows, the arguments that it is trained with, and the methods that it can have."""

    backbone: str
    lifting: str
    options: Arguments
    methods: Methods


def methods_of(methods: Sequence[str] | Methods, conditions: Conditions) -> Methods:
    """Return what each method changes in a trained estimator."""
    if isinstance(methods, Mapping):
        return methods
    built_in: Methods = {
        "split": {"conditions": []},
        "conditional": {"conditions": conditions},
        "bayes": {"conditions": [], "posterior": "laplace"},
    }
    names = [methods] if isinstance(methods, str) else methods
    return {name: built_in[check_choice("method", name, built_in)] for name in names}


def _keywords(target: Target) -> set[str]:
    return set(estimator_for(target)().get_params()) - {"backbone", "lifting"}


def check_options(options: Arguments, methods: Methods, targets: Iterable[Target]) -> None:
    """Refuse an option that no data set's estimator takes, and one that would have no effect."""
    keywords = sorted(set().union(*map(_keywords, targets)))
    for name in options:
        check_choice("keyword", name, keywords)
    check_device(options.get("device"))
    changeable = {*LAYER_PARAMETERS, "posterior"} - {"alpha", "random_state"}
    for title, changes in methods.items():
        if fixed := set(changes) - changeable:
            raise ValueError(
                f"The method {title!r} cannot change {fixed.pop()!r} after training. It can change: "
                f"{', '.join(sorted(changeable))}."
            )
        overridden = {*changes, "weights"} if is_auto(changes.get("conditions")) else set(changes)
        if clash := set(options) & overridden:
            raise ValueError(
                f"The method {title!r} would override {clash.pop()}=. Give methods of your own, as in "
                f"methods={{'mine': {{...}}}}."
            )


def check_layer(dataset: Dataset, arguments: Arguments) -> None:
    """Refuse a score or a condition that this data set cannot have."""
    data, task = dataset.data, dataset.target.name
    options = {name: value for name, value in arguments.items() if name in LAYER_PARAMETERS}
    if is_auto(options.get("propagate")):  # it holds back by itself where it cannot apply
        del options["propagate"]
    layer = ConformalLayer(**options)
    layer.check_names(data, dataset.target)
    for condition in listed(layer.conditions):
        if isinstance(condition, str) and not is_auto(condition):
            name, built_in = condition_named(condition, data)
            if built_in and _TASK_OF_CONDITION.get(name, task) != task:
                raise ValueError(
                    f"The condition {name!r} is for {_TASK_OF_CONDITION[name]}, and the labels are for {task}. Leave "
                    "it out; 'auto' suits both."
                )
        elif (count := node_count([condition])) not in (None, data.num_nodes):
            raise ValueError(
                f"An array of conditions has {count} rows for {data.num_nodes} nodes. Make it an attribute of each "
                "graph, and pass its name."
            )


def _backbone_title(backbone: BackboneChoice) -> str:
    return backbone if isinstance(backbone, str) else type(getattr(backbone, "module", backbone)).__name__


def _default_backbones(dataset: Dataset) -> list[str]:
    """Return a graph and a hypergraph network; for values, those that keep a node's own features apart."""
    plain, lifted = ("gcn", "unigcn") if isinstance(dataset.target, Classification) else ("graphsage", "unisage")
    return ["mlp" if is_native_hypergraph(dataset.data) else plain, lifted]


def _model(backbone: str, lifting: str, options: Arguments, methods: Methods) -> Model:
    if is_auto(options["backbone"]):  # a stack is not one network, so it has no posterior
        methods = {name: changes for name, changes in methods.items() if "posterior" not in changes}
    return Model(backbone, lifting, options, methods)


def models_of(
    dataset: Dataset,
    backbones: Several[BackboneChoice] | None,
    liftings: Several[LiftingChoices],
    default_model: bool,
    options: Arguments,
    methods: Methods,
) -> list[Model]:
    """Return each backbone on each lifting that it can read, and last the default model."""
    data, keywords = dataset.data, _keywords(dataset.target)
    options = {name: value for name, value in options.items() if name in keywords}
    backbones = _default_backbones(dataset) if backbones is None else backbones
    by_backbone: dict[str, BackboneChoice] = titled(backbones, _backbone_title)
    entries = None
    if liftings is not None:
        by_lifting: dict[str, LiftingChoices] = titled(liftings, title_of)
        entries = {title: entry_of(lifting, data) for title, lifting in by_lifting.items()}
    models = [
        _model(name, title, {**options, "backbone": backbone, "lifting": lifting}, methods)
        for name, backbone in by_backbone.items()
        for title, lifting in liftings_for(backbone, entries, data).items()
    ]
    is_asked = any(entry.lifting is not None for entry in (entries or {}).values())
    if is_asked and all(model.options["lifting"] is None for model in models):
        log.warning("No backbone reads hyperedges, so the liftings are not used. Add one such as 'unigcn' or 'auto'.")
    is_there = any(is_auto(model.options["backbone"]) and is_auto(model.options["lifting"]) for model in models)
    if default_model and not is_there:
        shared = {name: value for name, value in options.items() if name not in _OF_A_NAMED_NETWORK}
        taken = [model.backbone for model in models if model.lifting == "auto"]
        models.append(_model(unused("auto", taken), "auto", {**shared, "backbone": "auto", "lifting": "auto"}, methods))
    return [model for model in models if model.methods]
