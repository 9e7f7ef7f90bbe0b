"""`read_graph`: any of the supported files as a PyG `Data`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch_geometric.data import Data

from .. import datasets
from ..checks import check_choice
from ..data import is_labelled
from .assembly import assembled
from .encoding import TASKS
from .graphml import read_graphml
from .hif import read_hif
from .joining import joined_nodes
from .npz import read_npz
from .options import Options
from .table_files import File, Source, existing, read_hyperedges, read_table
from .tables import log

_FOR_ARRAYS = ("target", "task", "keep", "directed")


def _with_target(data: Data, source: File, target: str | None, task: str | None) -> Data:
    """Apply `target` and `task` to a graph that came as arrays."""
    if target not in (None, "y"):
        data.y = data[check_choice(f"array of {source}", target, data.keys())]
        del data[target], data.class_names  # a second copy of the labels could not be hidden
    if data.y is not None and task is not None:
        known = torch.from_numpy(is_labelled(data.y) | (task == "regression" and not data.y.is_floating_point()))
        if task == "classification" and (data.y.flatten()[known] % 1 != 0).any():
            raise ValueError(f"The labels in {source} have fractions, so they are not classes. Leave out --task.")
        data.y = data.y.flatten().double() if task == "regression" else data.y.flatten().where(known, -1).long()
    return data


def _listed(value: object) -> list:
    return list(value) if isinstance(value, Sequence | pd.Index) and not isinstance(value, str) else [value]


def _encoding_of(source: Source, role: str, encoding: str | Mapping[str, str]) -> str:
    if isinstance(encoding, str):
        return encoding
    names = [] if isinstance(source, pd.DataFrame) else [str(source), Path(source).name]
    return next((encoding[name] for name in (*names, role, "") if name in encoding), "utf-8-sig")


def read_graph(
    graph: File | None = None,
    *,
    edges: Source | None = None,
    nodes: Source | Sequence[Source] | None = None,
    incidences: Source | None = None,
    hyperedges: File | None = None,
    target: str | None = None,
    task: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    ends: Sequence[str | int] | None = None,
    header: bool | None = None,
    weight: str | None = None,
    directed: bool = False,
    unknown_nodes: str | None = None,
    numeric_ids: bool = False,
    fill_down: bool = False,
    drawing: bool = False,
    missing: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str | Mapping[str, str] = "utf-8-sig",
    like: Any = None,
) -> Data:
    """Read a graph or a hypergraph. Ids stay text, in `node_ids`, and classes keep their `class_names`.

    What was encoded, filled or left out is logged, a line each. Messages name these keywords as the commands
    do: `--id` is `id=`.

    Args:
        graph: A `.npz`, GraphML or HIF (`.json`) file, or one of `tc.datasets.NAMES`.
        edges: In its place, a table with a row an edge: a DataFrame, CSV, TSV, Parquet or xlsx (`book.xlsx#Sheet`).
        nodes: A table with a header and a row a node, or a list of tables that are joined by id. Every column but
            the id and the target is a feature.
        incidences: In place of `edges`, a table with a row for each (node, hyperedge).
        hyperedges: In place of `edges`, a text file in which each line lists the nodes of one hyperedge.
        target: The column to predict. An empty cell is an unlabelled node.
        task: `"classification"` or `"regression"`. By default, fractions or many different numbers mean regression.
        id: The node table's id column; by default, its first.
        ignore: Columns that are not features.
        keep: Columns to keep as text attributes too, for use as `conditions` and in the output of `tc.predict`.
        ends: The edge table's two id columns, by name or by place from 1; by default, found by their names.
        header: Whether the edge table's first row is a header, where its cells leave that open.
        weight: The edge table's column of weights; by default, one named `weight`.
        directed: Keep each edge's direction, from the first end to the second.
        unknown_nodes: `"add"` or `"drop"` the nodes that edges name and the node table lacks. By default, refuse them.
        numeric_ids: Ids are whole numbers, so `01001` and `1001.0` are `1001`.
        fill_down: An empty end of an edge means the same as in the row above.
        drawing: Use the colours, positions and sizes of Gephi, yEd or Cytoscape as features.
        missing: Other entries of the target that mean unlabelled, such as `["NA"]`.
        decimal: `"."` or `","`, where the numbers leave it open.
        encoding: The text files' encoding, or a mapping from a file's name or role, such as `"nodes"`, to its own.
            The key `""` stands for all other files.
        like: A graph that was read before, or a model fitted on one. Columns are read and encoded as they were then.
    """
    sources = {"graph": graph, "edges": edges, "incidences": incidences, "hyperedges": hyperedges}
    given = [(role, source) for role, source in sources.items() if source is not None]
    if len(given) != 1 or isinstance(graph, pd.DataFrame):
        raise ValueError("Give one of: a graph file or data set, --edges (with --nodes), --incidences or --hyperedges.")
    for what, value, choices in (
        ("task", task, TASKS),
        ("decimal mark", decimal, (".", ",")),
        ("treatment of unknown nodes", unknown_nodes, ("add", "drop")),
    ):
        if value is not None:
            check_choice(what, value, choices)
    if ends is not None and len(_listed(ends)) != 2:
        raise ValueError(f"ends names the two columns that hold an edge's ids, got {ends!r}.")
    options = Options(
        target=None if target is None else str(target),
        task=task,
        id=None if id is None else str(id),
        ignore=_listed(ignore),
        keep=_listed(keep),
        ends=None if ends is None else list(ends),
        header=header,
        weight=weight,
        missing=None if missing is None else _listed(missing),
        decimal=decimal,
        directed=directed or None,
        unknown_nodes=unknown_nodes,
        numeric_ids=numeric_ids or None,
        fill_down=fill_down or None,
        drawing=drawing or None,
    )
    if isinstance(like, str | PathLike):
        raise TypeError(f"like takes a model or a graph, not a file's name. Pass like=tc.load({str(like)!r}).")
    before = like.state_.data if hasattr(like, "state_") else like
    earlier = before.encoding.continued(options) if hasattr(before, "encoding") else None
    options = earlier.options if earlier else options
    suffix = Path(graph or "").suffix.lower()
    if graph is not None and (suffix == ".npz" or (not suffix and not Path(graph).is_file())):
        unused = [key for key, value in options.items() if value and key not in _FOR_ARRAYS]
        if nodes is not None or unused:
            raise ValueError(f"{graph} holds arrays, not tables, so --{[*unused, 'nodes'][0]} does not apply.")
        return _with_target(read_npz(existing(graph)) if suffix else datasets.load(str(graph)), graph, target, task)
    listed = [] if nodes is None else _listed(nodes)
    role, source = given[0]
    for table in (source, *listed):
        if not isinstance(table, str | PathLike | pd.DataFrame):
            raise TypeError(
                f"A table is a file's name or a DataFrame, not {type(table).__name__}. Use pd.DataFrame(table)."
            )
    if isinstance(hyperedges, pd.DataFrame):
        raise TypeError("hyperedges is a text file. Pass a DataFrame of (node, hyperedge) as incidences.")
    text_encoding = _encoding_of(source, role, encoding)
    if graph is None:
        links = read_hyperedges(hyperedges, text_encoding) if hyperedges else read_table(source, role, text_encoding)
    tables = [read_table(table, "nodes", _encoding_of(table, "nodes", encoding)) for table in listed]
    if graph is None:
        return assembled(tables, links, role != "edges", options, earlier)
    if suffix in (".graphml", ".xml"):
        known = joined_nodes(tables, options)[0] if tables else getattr(before, "node_ids", [])
        own, links = read_graphml(existing(graph), known, bool(options["directed"]))
    elif suffix in (".json", ".hif"):
        own, links = read_hif(existing(graph), text_encoding)
    else:
        raise ValueError(f"{graph} is not a .npz, .graphml or HIF .json file. Pass a table of edges as --edges.")
    if tables and own.cells.shape[1] > 1:
        log.warning(f"The node attributes in {graph} are not used, since --nodes takes their place.")
    return assembled(tables or [own], links, suffix in (".json", ".hif"), options, earlier)
