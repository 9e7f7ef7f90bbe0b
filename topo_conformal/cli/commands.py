"""What each command does and prints."""

import textwrap
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

from torch_geometric.data import Data

import topo_conformal as tc

from ..estimators import ConformalNodeEstimator
from ..io.table_files import file_and_sheet
from ..io.writing import check_output
from .arguments import FILES, LIFTING, READING
from .datasets import each_dataset
from .liftings import lifting_of

Result = TypeVar("Result")


def _given(options: Namespace, *names: str) -> dict[str, object]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _with(function: Callable[..., Result], keywords: Mapping[str, object]) -> Callable[..., Result]:
    """Bind keywords from the command line. The function checks their values, and has the defaults of the others."""
    return partial(function, **keywords)


def _inputs(options: Namespace) -> list[str]:
    files = [*(getattr(options, name) for name in FILES), *(options.nodes or [])]
    return [str(file_and_sheet(file)[0]) for file in files if file is not None]


def _read(options: Namespace, keep: Sequence[str] = (), like: ConformalNodeEstimator | None = None) -> Data:
    encodings = dict(text.rpartition("=")[::2] for text in options.encoding or [])
    read_graph = _with(tc.read_graph, _given(options, *READING))
    return read_graph(options.graph, encoding=encodings, keep=keep, like=like)


def _say(text: str) -> None:
    print(textwrap.fill(text, 100, break_on_hyphens=False))


def _labelled_graph(options: Namespace, keep: Sequence[str] = (), like: ConformalNodeEstimator | None = None) -> Data:
    data = _read(options, keep, like)
    if data.y is None and like is None:
        raise ValueError("There are no labels. Name the node table's column to predict with --target.")
    return data


def _condition_columns(options: Namespace) -> list[str]:
    from ..layer.conditions import CONDITIONS

    named = [name for name in options.conditions or [] if name not in ("auto", *CONDITIONS)]
    return [name.removeprefix("column:") for name in named if not name.startswith("builtin:")]


def _datasets(options: Namespace) -> tuple[dict[str, Data], dict[str, str]]:
    """Read the data sets of `evaluate`. Also return the names of those targets that the data does not name."""
    from ..evaluation.datasets import about

    graphs, target_names = {}, {}
    by_name = each_dataset(options)
    for name, own in by_name.items():
        with about(name, len(by_name) > 1):
            graphs[name] = _labelled_graph(own, _condition_columns(options))
        if own.target_name or (own.target and "encoding" not in graphs[name]):
            target_names[name] = own.target_name or own.target
    return graphs, target_names


def evaluate(options: Namespace) -> None:
    from ..evaluation.outputs import SUFFIXES
    from ..evaluation.summary import LEGEND, levels, readable, size_label

    files = {name: _inputs(own) for name, own in each_dataset(options).items()}
    for out in options.out or []:
        check_output(out, SUFFIXES, chain(*files.values()))
    if options.figure_format and not options.figures:
        raise ValueError("--figure-format needs a folder to save the figures in. Name it with --figures.")
    settings = _given(options, "backbones", "methods", "default_model", "alpha", "conditions", "allow_empty")
    settings |= _given(options, "splits", "draws", "n_jobs", "scheduler", "cache", "device")
    settings |= _given(options, "out", "figures", "figure_format")
    liftings = options.liftings and [lifting_of(lifting, options.seed) for lifting in options.liftings]
    graphs, names = _datasets(options)
    table = _with(tc.evaluate, settings)(graphs, liftings=liftings, target_name=names, random_state=options.seed)
    for name, rows in table.groupby("dataset", sort=False):
        print(f"{files[name][0]}: {graphs[name].num_nodes:,} nodes, predicting {rows.target.iloc[0]}.")
        print(f"Coverage asked for: {levels(rows)}. Size is the mean {size_label(rows)}.", end="\n\n")
        print(readable(rows).to_string(index=False), end="\n\n")
    _say(LEGEND)
    if table.error.any():
        raise ValueError(
            f"{(table.error != '').sum()} of {len(table)} rows failed, as the warnings say. The others stand."
        )


def _say_statement(statement: str) -> None:
    for line in statement.splitlines():
        if line.startswith(" "):  # a list's entry, which wrapping would make hard to read
            print(line)
        else:
            _say(line)


def _check_outputs(options: Namespace) -> None:
    taken = [*_inputs(options), options.model]
    if isinstance(options.random_labels, str):
        taken.append(options.random_labels)
    for file, suffixes in ((options.out, [".csv"]), (options.save, []), (options.sample, [".csv"])):
        if file is not None:
            check_output(file, suffixes, taken)
            taken.append(file)


def _columns_to_read(options: Namespace, saved: ConformalNodeEstimator | None) -> list[str]:
    """Return the columns that are conditions, or are carried into the output."""
    columns = _condition_columns(options)
    if saved is not None and "encoding" in saved.state_.data:
        columns += saved.state_.data.encoding.options["keep"]
    return list(dict.fromkeys([*columns, *(options.keep or [])]))


def predict(options: Namespace) -> None:
    from ..prediction import prediction

    _check_outputs(options)
    if options.sample_size is not None and options.sample is None:
        raise ValueError("--sample-size needs a file to write the sample to. Name it with --sample.")
    settings = _given(options, "alpha", "allow_empty", "conditions", "device", "backbone", "posterior")
    settings |= _given(options, "propagate", "repair", "random_labels", "refit", "sample_size")
    if options.lifting is not None:
        if options.lifting.is_imported and options.save:
            raise ValueError(
                "A model file holds no code, so --model could not open a model with an imported lifting. Leave out "
                "--save, or save and load the model in Python."
            )
        settings["lifting"] = lifting_of(options.lifting, options.seed)
    saved = _with(tc.load, _given(options, "device"))(options.model) if options.model else None
    if saved is None:
        settings["random_state"] = options.seed
    data = _labelled_graph(options, _columns_to_read(options, saved), saved)
    result = _with(prediction, settings)(data, saved, options.keep or [])
    model, table = result.model, result.table
    if options.save:
        model.save(options.save)
    tc.io.write_table(table, options.out)
    if options.sample:
        tc.io.write_table(result.sample, options.sample)

    _say_statement(result.claim.statement)
    print(f"Fitted on {len(model.used_):,} labelled nodes and calibrated on {len(model.calibration_[0]):,}.")
    size = (
        f"set size {table.set_size.mean():.2f}"
        if "set" in table
        else f"interval length {(table.upper - table.lower).fillna(0).mean():.4g}"
    )
    print(f"Wrote {len(table):,} unlabelled nodes to {options.out}: mean {size}.")
    if empty := int((table.set_size == 0 if "set" in table else table.lower.isna()).sum()):
        print(f"{empty:,} of them are empty, and count among the misses that are allowed.")
    if options.sample:
        print(f"Wrote a random sample of {len(result.sample):,} of them to {options.sample}, for you to label.")


def lift(options: Namespace) -> None:
    if options.out:
        check_output(options.out, [".json", ".hif", ".csv"], _inputs(options))
    lifting = tc.lifting.build("kernel", options.seed, feature_lifting=None, **_given(options, *LIFTING))
    lifted = lifting(_read(options))
    if options.out and options.out.lower().endswith(".csv"):
        tc.io.write_incidences(lifted, options.out)
    elif options.out:
        tc.io.write_hif(lifted, options.out, {"lifting": lifting.settings()})
    print(tc.lifting.summarise(lifted))
