"""What each command does and prints."""

import textwrap
from argparse import Namespace
from typing import Any

import topo_conformal as tc

from ..io.table_files import file_and_sheet
from ..io.writing import check_output
from .arguments import FILES, LIFTING, READING


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _inputs(options: Namespace) -> list[str]:
    return [str(file_and_sheet(file)[0]) for file in (*_given(options, *FILES).values(), *(options.nodes or []))]


def _read(options: Namespace, **more: Any) -> Any:
    encodings = dict(text.rpartition("=")[::2] for text in options.encoding or [])
    return tc.read_graph(options.graph, **_given(options, *READING), encoding=encodings, **more)


def _lifting(settings: dict[str, Any], seed: int) -> Any:
    """With no rule the commands take k=8, since the library's default, half of all pairs, suits small graphs only."""
    rule = {} if {"k", "fraction", "threshold"} & set(settings) else {"k": 8}
    return tc.HypergraphKernelLifting(**{"random_state": seed, **rule, **settings}) if settings else None


def _say(text: str) -> None:
    print(textwrap.fill(text, 100))


def _labelled_graph(options: Namespace, **more: Any) -> Any:
    data = _read(options, **more)
    if data.y is None and more.get("like") is None:
        raise ValueError("There are no labels. Name the node table's column to predict with --target.")
    return data


def evaluate(options: Namespace) -> None:
    from ..evaluation.study import SUFFIXES
    from ..evaluation.summary import LEGEND, readable

    if options.out:
        check_output(options.out, SUFFIXES, _inputs(options))
    if not _inputs(options):
        options.graph = "synthetic_values" if options.task == "regression" else "synthetic"
    data = _labelled_graph(options)
    print(f"{_inputs(options)[0]}: {data.num_nodes:,} nodes, target coverage {1 - (options.alpha or 0.1):g}\n")
    settings = _given(
        options, "backbones", "methods", "alpha", "splits", "draws", "n_jobs", "scheduler", "cache", "device", "out"
    )
    liftings = options.liftings and [_lifting(lifting, options.seed) for lifting in options.liftings]
    table = tc.evaluate(data, liftings=liftings, random_state=options.seed, **settings)
    print(readable(table).to_string(index=False), end="\n\n")
    _say(LEGEND)
    if table.error.any():
        raise ValueError(
            f"{(table.error != '').sum()} of {len(table)} rows failed, as the warnings say. The others stand."
        )


def _explain(model: Any, found: Any) -> None:
    groups = model.groups_
    _say(
        f"Guarantee: a node's {model.target.promise} with probability at least {100 * (1 - model.alpha):g}%, on "
        "average over the nodes of each of these groups (with its number of calibration nodes):"
    )
    for condition, rows in groups.groupby("condition", sort=False):
        print(f"  {condition}: " + ", ".join(f"{row.group} ({row.calibration_nodes:,})" for row in rows.itertuples()))
    _say("Assumption: the labelled nodes are a random sample of all nodes.")
    if found.empty:
        _say("Check: no difference was found between labelled and unlabelled nodes, which is no proof.")
        return
    _say(
        "WARNING: the labelled nodes differ from the unlabelled ones, so the guarantee may not hold. Label a random "
        "sample of the unlabelled nodes to restore it."
    )
    for row in found.head(5).itertuples():
        print(
            f"  {row.trait}: mean {row.calibration_mean:.3g} labelled, {row.predicted_mean:.3g} unlabelled (p = "
            f"{row.p_value:.1g})"
        )


def predict(options: Namespace) -> None:
    from ..layer.conditions import CONDITIONS
    from ..prediction import prediction

    check_output(options.out, [".csv"], [*_inputs(options), options.model, options.save])
    if options.save:
        check_output(options.save, inputs=[*_inputs(options), options.model])
    named = [name for name in options.conditions or [] if name not in ("auto", *CONDITIONS)]
    columns = [name.removeprefix("column:") for name in named if not name.startswith("builtin:")]
    settings = _given(options, "alpha", "conditions", "device", "backbone", "posterior")
    if options.lifting is not None:
        settings["lifting"] = _lifting(options.lifting, options.seed)
    saved = options.model and tc.load(options.model, **_given(options, "device"))
    if not saved:
        settings["random_state"] = options.seed
    columns += saved.state_.data.encoding.options["keep"] if saved and "encoding" in saved.state_.data else []
    data = _labelled_graph(options, keep=list(dict.fromkeys([*columns, *(options.keep or [])])), like=saved)
    result = prediction(data, saved, options.keep or [], **settings)
    model, table = result.model, result.table
    if options.save:
        model.save(options.save)
    tc.io.write_table(table, options.out)
    print(f"Fitted on {len(model.used_):,} labelled nodes and calibrated on {len(model.calibration_[0]):,}.")
    size = (
        f"set size {table.set_size.mean():.2f}"
        if "set" in table
        else f"interval length {(table.upper - table.lower).fillna(0).mean():.4g}"
    )
    print(f"Wrote {len(table):,} unlabelled nodes to {options.out}: mean {size}.")
    if empty := int((table.set_size == 0 if "set" in table else table.lower.isna()).sum()):
        print(f"{empty:,} of them are empty, and count among the misses that are allowed.")
    _explain(model, result.differences)


def lift(options: Namespace) -> None:
    if options.out:
        check_output(options.out, [".json", ".hif", ".csv"], _inputs(options))
    lifting = _lifting({"feature_lifting": None, **_given(options, *LIFTING)}, options.seed)
    lifted = lifting(_read(options))
    if options.out and options.out.lower().endswith(".csv"):
        tc.io.write_incidences(lifted, options.out)
    elif options.out:
        tc.io.write_hif(lifted, options.out, {"lifting": lifting.settings()})
    print(tc.lifting.summarise(lifted))
