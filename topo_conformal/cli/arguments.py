"""The commands' arguments. Nothing heavy is imported here."""

from argparse import ArgumentParser, ArgumentTypeError, _SubParsersAction
from typing import NamedTuple, TypedDict

from ..version import __version__

FILES = ("graph", "edges", "incidences", "hyperedges")
READING = (
    *("edges", "nodes", "incidences", "hyperedges", "target", "task", "id", "ignore", "ends", "header", "weight"),
    *("directed", "unknown_nodes", "numeric_ids", "fill_down", "drawing", "missing", "decimal"),
)
LIFTING = ("graph_kernel", "feat_kernel", "C", "k", "fraction", "threshold", "t", "nu", "kappa", "laplacian", "way")


class _Repeatable(TypedDict):
    nargs: str
    action: str


_MANY = _Repeatable(nargs="+", action="extend")


class LiftingArgument(NamedTuple):
    """A lifting as the command line gives it: a built-in name or a path to import, and its keywords."""

    name: str
    settings: dict[str, float | str]

    @property
    def is_imported(self) -> bool:
        return "." in self.name or ":" in self.name


def _value(word: str) -> float | str:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return word


def _lifting(text: str) -> LiftingArgument:
    """Read `khop`, `khop,k=2`, or `k=8,t=2`, which is the kernel lifting."""
    parts = text.replace(" ", "").split(",")
    name = "kernel" if "=" in parts[0] else parts.pop(0)
    pairs = [part.split("=") for part in parts]
    if any(len(pair) != 2 for pair in pairs):
        raise ArgumentTypeError(f"{text!r} must be a name, keywords or both, such as knn, k=8,t=2 or khop,k=2")
    return LiftingArgument(name, {key: _value(word) for key, word in pairs})


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise ArgumentTypeError(f"{text!r} must be yes or no")
    return text == "yes"


def _command(
    commands: "_SubParsersAction[ArgumentParser]", name: str, summary: str, several: bool = False
) -> ArgumentParser:
    """Add a command with the options that read a data set or, with `several`, a list of them."""
    graphs, each = ("*", "append") if several else ("?", "store")
    command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
    add = command.add_argument_group("input").add_argument
    add("graph", nargs=graphs, metavar="GRAPH", help="a .npz, .graphml or HIF .json file, or a data set such as cora")
    add("--edges", action=each, metavar="FILE", help="a table with a row an edge: CSV, TSV, Parquet or xlsx")
    add("--nodes", metavar="FILE", help="tables with a row a node: its id, features and target", **_MANY)
    add("--incidences", action=each, metavar="FILE", help="in place of edges, a table of (node, hyperedge)")
    add(
        "--hyperedges",
        action=each,
        metavar="FILE",
        help="in place of edges, a file with the nodes of one hyperedge a line",
    )
    add("--target", action=each, metavar="COLUMN", help="the column to predict; an empty cell is unlabelled")
    add("--task", choices=["classification", "regression"], help="default: as the target suggests")
    add("--id", metavar="COLUMN", help="the node table's id column (default: the first)")
    add("--ignore", metavar="COLUMN", help="columns that are not features", **_MANY)
    add("--ends", nargs=2, metavar="COLUMN", help="the edge table's id columns, by name or by place from 1")
    add("--header", type=_yes_or_no, metavar="yes|no", help="whether the edge table has one, where that is unclear")
    add("--weight", metavar="COLUMN", help="the edge table's weights (default: a column named weight)")
    add("--directed", action="store_true", help="keep the direction of each edge")
    add("--unknown-nodes", choices=["add", "drop"], help="for nodes that edges name and the node table lacks")
    add("--numeric-ids", action="store_true", help="ids are whole numbers, so 01001 is 1001")
    add("--fill-down", action="store_true", help="an empty end of an edge means the same as in the row above")
    add("--drawing", action="store_true", help="use a drawing's colours, positions and sizes as features")
    add("--missing", metavar="TEXT", help="other entries of the target that mean unlabelled", **_MANY)
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, where the numbers leave it open")
    add("--encoding", action="append", metavar="[FILE=]NAME", help="of all text files, or of one (default: UTF-8)")
    command.add_argument("--seed", type=int, default=0, help="default: 0")
    return command


def parser() -> ArgumentParser:
    main = ArgumentParser("topo-conformal", description="Node predictions with a guarantee, on graphs and hypergraphs.")
    main.add_argument("--version", action="version", version=__version__)
    commands = main.add_subparsers(dest="command", required=True)
    lifting_help = (
        "none, kernel, multiscale, khop, knn or a package.function, with any keywords after commas, as in khop,k=2; "
        "keywords alone, such as k=8,t=2, are those of kernel"
    )
    empty_help = "do not add the prediction to each set or interval, as in papers"

    summary = "compare models and methods; with no input, on a generated graph"
    command = _command(commands, "evaluate", summary, several=True)
    command.epilog = (
        "For several data sets, list several GRAPHs or repeat --edges, --incidences or --hyperedges. Then give "
        "--nodes, --target and --target-name once for all of them, or once for each."
    )
    add = command.add_argument
    add("--backbones", metavar="NAME", help="such as gcn, unigcnii, topomodelx:hnhn or auto", **_MANY)
    add("--liftings", type=_lifting, metavar="LIFTING", help=f"each is {lifting_help}", **_MANY)
    add("--methods", choices=["split", "conditional", "bayes"], help="default: all", **_MANY)
    add("--no-default-model", action="store_false", dest="default_model", help="leave out the default model, auto")
    add("--alpha", type=float, help="one or more shares of misses allowed (default: 0.1)", **_MANY)
    add(
        "--conditions",
        metavar="NAME",
        help="groups to guarantee and judge on: auto (default), label, degree, a column",
        **_MANY,
    )
    add("--allow-empty", action="store_true", default=None, help=empty_help)
    add("--splits", type=int, help="random splits, each with its own training (default: 3)")
    add("--draws", type=int, help="calibration draws a split (default: 100)")
    add("--jobs", type=int, dest="n_jobs", metavar="N", help="processes; -1 for all cores (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--cache", metavar="FOLDER", help="for finished runs (default: ~/.cache/topo_conformal/runs)")
    add("--no-cache", action="store_false", dest="cache", default=None, help="keep and reuse nothing")
    add("--device", help="such as cuda (default: cpu)")
    add("--target-name", action="append", metavar="TEXT", help="what to call the target, such as 'rent (EUR)'")
    add(
        "--out",
        action="append",
        metavar="FILE",
        help="write the table (.csv, .json, .tex), a report (.html) or the comparison (.svg, .pdf, .png); repeatable",
    )
    add("--figures", metavar="FOLDER", help="save each figure of the report there")
    add("--figure-format", choices=["pdf", "svg", "png"], help="of --figures (default: pdf)")

    add = _command(commands, "predict", "write a set or an interval for each unlabelled node").add_argument
    add("--out", metavar="FILE", required=True, help="the .csv to write")
    add("--alpha", type=float, help="the share of misses allowed (default: 0.1)")
    add(
        "--conditions",
        nargs="*",
        metavar="NAME",
        help="groups to guarantee: auto (default), label, degree, a column, or no name for none",
    )
    add("--allow-empty", action="store_true", default=None, help=empty_help)
    add(
        "--no-propagate",
        action="store_false",
        dest="propagate",
        default=None,
        help="let no calibration label correct nearby nodes",
    )
    add("--keep", metavar="COLUMN", help="columns of the node table to carry into the output", **_MANY)
    add("--backbone", metavar="NAME", help="default: auto, a stack of models")
    add("--lifting", type=_lifting, metavar="LIFTING", help=lifting_help)
    add("--posterior", choices=["laplace", "ensemble", "dropout", "gp"])
    add("--device", help="such as cuda (default: cpu)")
    add("--save", metavar="FILE", help="also save the model")
    add("--model", metavar="FILE", help="use a saved model on its graph, which may have grown")
    add("--no-repair", action="store_false", dest="repair", help="use no blocks or weights if labels are not random")
    add("--refit", action="store_true", help="train the --model again, with the labels that came after it")
    add("--sample", metavar="FILE", help="also write a .csv with a random sample of the unlabelled nodes, to label")
    add("--sample-size", type=int, metavar="N", help="its number of nodes (default: 200)")
    add(
        "--random-labels",
        nargs="?",
        const=True,
        metavar="FILE",
        help="calibrate on this --sample, now labelled; without a file, all labels after the --model are random",
    )

    command = _command(commands, "lift", "turn a graph into a hypergraph")
    add = command.add_argument
    add("--out", metavar="FILE", help="HIF (.json) or a table of incidences (.csv); without it, only the summary")
    add("--graph-kernel", choices=["heat", "matern", "identity"], help="default: heat")
    add("--feat-kernel", choices=["identity", "rbf", "cosine", "linear"], help="default: identity, which is none")
    add("--C", choices=["prod", "sum"], help="how the two kernels combine (default: prod)")
    add("--t", type=float, help="the heat kernel's time (default: 1)")
    add("--nu", type=float, help="the Matérn kernel's smoothness (default: 1)")
    add("--kappa", type=float, help="the Matérn kernel's length scale (default: 1)")
    add("--laplacian", choices=["normalized", "combinatorial"], help="default: normalized")
    add(
        "--way",
        choices=["auto", "dense", "series", "local", "rough"],
        help="dense and series are exact (default: auto)",
    )
    add = command.add_mutually_exclusive_group().add_argument
    add("--k", type=int, help="members a hyperedge (default: 8)")
    add("--fraction", type=float, help="keep this share of all pairs")
    add("--threshold", type=float, help="keep the pairs that are at least this similar")
    return main
