"""`read_graph`: any of the supported files as a PyG `Data`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from .. import datasets
from ..checks import check_choice
from ..data import from_incidence, is_labelled
from . import joining
from .encoding import TASKS, Encoding
from .graphml import read_graphml
from .headers import with_edge_header, with_header
from .hif import read_hif
from .npz import read_npz
from .table_files import existing, read_table
from .tables import Table

File = str | PathLike | None
_FOR_ARRAYS = ("target", "task", "keep")


def _with_target(data: Data, source: Any, target: str | None, task: str | None) -> Data:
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


def _joined(
    nodes: Table | None, links: Table, are_hyperedges: bool, options: dict[str, Any], encoding: Encoding | None
) -> Data:
    ids = None
    if nodes is not None:
        ids, nodes = joining.node_ids(with_header(nodes), options["id"])
    elif options["target"]:
        raise ValueError(f"The target {options['target']!r} is a column of the node table. Pass one with --nodes.")
    links = with_edge_header(links, options["ends"], ids)
    ends = joining.ends_of(links, options["ends"], ids)
    if ids is None or nodes is None:
        ids = joining.ids_among(ends[: 2 - are_hyperedges])
        nodes = Table(links.source, pd.DataFrame(index=range(len(ids))))
    places = [joining.positions(end, ids, links, nodes) for end in ends[: 2 - are_hyperedges]]
    joining.refuse_total_row(nodes, ids, places)
    fields = {
        **(encoding or Encoding.of(nodes, options)).encode(nodes),
        "node_ids": ids.tolist(),
        "num_nodes": len(ids),
    }
    if are_hyperedges:
        if options["weight"]:
            raise ValueError("A hypergraph's memberships have no weights here. Leave out --weight.")
        codes, names = pd.factorize(ends[1])
        return from_incidence(
            sp.coo_array((np.ones(len(codes)), (places[0], codes)), shape=(len(ids), len(names))), **fields
        )
    weights = joining.weights_of(links, ends, options)
    edge_index, edge_weight = to_undirected(
        torch.from_numpy(np.array(places, dtype=np.int64)),
        None if weights is None else torch.from_numpy(weights).float(),
        len(ids),
        "max",
    )
    return Data(**fields, edge_index=edge_index, edge_weight=edge_weight)


def read_graph(
    graph: File = None,
    *,
    edges: File = None,
    nodes: File = None,
    incidences: File = None,
    target: str | None = None,
    task: str | None = None,
    id: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    ends: Sequence[str | int] | None = None,
    weight: str | None = None,
    missing: Sequence[str] | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    like: Any = None,
) -> Data:
    """Read a graph or a hypergraph. Ids stay text, in `node_ids`, and classes keep their `class_names`.

    What was encoded, filled or left out is logged, a line each. Messages name these keywords as the commands
    do: `--id` is `id=`.

    Args:
        graph: A `.npz`, GraphML or HIF (`.json`) file, or one of `tc.datasets.NAMES`.
        edges: In its place, a table with a row an edge: CSV, TSV, Parquet or xlsx (`book.xlsx#Sheet`).
        nodes: A table with a header and a row a node. Every column but the id and the target is a feature.
        incidences: In place of `edges`, a table with a row for each (node, hyperedge).
        target: The column to predict. An empty cell is an unlabelled node.
        task: `"classification"` or `"regression"`. By default, fractions or many different numbers mean regression.
        id: The node table's id column; by default, its first.
        ignore: Columns that are not features.
        keep: Columns to keep as text attributes too, for use as `conditions`.
        ends: The edge table's two id columns, by name or by place from 1; by default, its first two.
        weight: The edge table's column of weights; by default, one named `weight`.
        missing: Other entries of the target that mean unlabelled, such as `["NA"]`.
        decimal: `"."` or `","`, where the numbers leave it open.
        encoding: The text files' encoding.
        like: A graph that was read before, or a model fitted on one. Columns are read and encoded as they were then.
    """
    if sum(source is not None for source in (graph, edges, incidences)) != 1:
        raise ValueError("Give one of: a graph file or data set, --edges (with --nodes), or --incidences.")
    for what, value, choices in (("task", task, TASKS), ("decimal mark", decimal, (".", ","))):
        if value is not None:
            check_choice(what, value, choices)
    if ends is not None and len(ends) != 2:
        raise ValueError(f"ends names the two columns that hold an edge's ids, got {ends!r}.")
    options: dict[str, Any] = {"target": target, "task": task, "id": id, "weight": weight, "decimal": decimal}
    for key, names in (("ends", ends), ("ignore", ignore), ("keep", keep), ("missing", missing)):
        options[key] = [names] if isinstance(names, str) else None if names is None else list(names)
    earlier = getattr(like.view_.data if hasattr(like, "view_") else like, "encoding", None)
    if earlier is not None:
        earlier = earlier.continued(options)
        options = earlier.options
    suffix, own_nodes = Path(graph or "").suffix.lower(), None
    if graph is not None and (suffix == ".npz" or (not suffix and not Path(graph).is_file())):
        if unused := [key for key, value in {"nodes": nodes, **options}.items() if value and key not in _FOR_ARRAYS]:
            raise ValueError(f"{graph} holds arrays, not tables, so --{unused[0]} does not apply.")
        return _with_target(read_npz(existing(graph)) if suffix else datasets.load(str(graph)), graph, target, task)
    if graph is None:
        links = read_table(edges or incidences, "edges" if edges else "incidences", encoding)
    elif suffix in (".graphml", ".xml", ".json", ".hif"):
        own_nodes, links = (
            read_graphml(existing(graph)) if suffix in (".graphml", ".xml") else read_hif(existing(graph), encoding)
        )
    else:
        raise ValueError(f"{graph} is not a .npz, .graphml or HIF .json file. Pass a table of edges as --edges.")
    table = own_nodes if nodes is None else read_table(nodes, "nodes", encoding)
    return _joined(table, links, incidences is not None or suffix in (".json", ".hif"), options, earlier)
