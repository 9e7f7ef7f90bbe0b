"""The Hypergraph Interchange Format (Coll et al., 2025)."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ..checks import check_memory
from ..data import as_data
from ..data.hosts import Graph
from .tables import Table, log
from .writing import incidence_table, whole_file

_ID, _NUMBER = "a string or an integer", "a number"
_Fields: TypeAlias = Mapping[str, str | tuple[str, ...]]  # for each field, its kind or its choices
_COMMON = {"weight": _NUMBER, "attrs": "an object"}
# For the file and each of its lists: the fields that it must have, and those that it may have.
_FIELDS: dict[str, tuple[_Fields, _Fields]] = {
    "the top level": (
        {"incidences": "a list"},
        {
            "network-type": ("undirected", "directed", "asc"),
            "metadata": "an object",
            "nodes": "a list",
            "edges": "a list",
        },
    ),
    "incidences": ({"edge": _ID, "node": _ID}, {**_COMMON, "direction": ("head", "tail")}),
    "nodes": ({"node": _ID}, _COMMON),
    "edges": ({"edge": _ID}, _COMMON),
}
_TYPES = {_ID: (str, int), _NUMBER: (int, float), "an object": (dict,), "a list": (list,)}


def _fault(record: object, required: _Fields, optional: _Fields) -> str | None:
    if not isinstance(record, dict):
        return "is not an object"
    for key, value in record.items():
        if (wanted := required.get(key) or optional.get(key)) is None:
            return f"has the unknown field {key!r}"
        if wanted == _ID and isinstance(value, float) and value.is_integer():
            record[key] = int(value)  # JSON Schema counts 1.0 as an integer
        elif isinstance(wanted, tuple) and value not in wanted:
            return f"has {key!r}: {json.dumps(value)[:40]}, which must be {' or '.join(wanted)}"
        elif isinstance(wanted, str) and type(value) not in _TYPES[wanted]:
            return f"has {key!r}: {json.dumps(value)[:40]}, which must be {wanted}"
    return next((f"lacks the field {key!r}" for key in required if key not in record), None)


def _validated(path: Path, encoding: str) -> dict[str, Any]:
    check_memory(f"Reading {path}", 20 * path.stat().st_size, "Save the hypergraph as .npz.")
    try:
        document = json.loads(path.read_text(encoding))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from None
    for part, fields in _FIELDS.items():
        for place, record in enumerate([document] if part == "the top level" else document.get(part, [])):
            if fault := _fault(record, *fields):
                raise ValueError(
                    f"{path} is not valid HIF: {part if record is document else f'{part}[{place}]'} {fault}."
                )
    return document


def read_hif(path: Path, encoding: str) -> tuple[Table, Table]:
    """Return the nodes, and the incidences as (node, hyperedge)."""
    document = _validated(path, encoding)
    nodes: dict[str | int, dict[str, object]] = {}
    for record in document.get("nodes", []):
        nodes[record["node"]] = {**nodes.get(record["node"], {}), **record.get("attrs", {})}
    pairs = [(str(record["node"]), json.dumps(record["edge"])) for record in document["incidences"]]
    nodes |= {record["node"]: {} for record in document["incidences"] if record["node"] not in nodes}
    given = {key for part in ("incidences", "nodes", "edges") for record in document.get(part, []) for key in record}
    if given & {"weight", "direction"} or any("attrs" in record for record in document.get("edges", [])):
        log.warning(f"The weights, directions and hyperedge attributes in {path} are not used.")
    attributes = pd.json_normalize(list(nodes.values())).reindex(range(len(nodes)))
    attributes.insert(0, "node id", [str(node) for node in nodes])
    return Table.of(path, attributes), Table.of(path, pd.DataFrame(pairs, columns=["node", "edge"]))


def write_hif(hypergraph: Graph, path: str | PathLike, metadata: Mapping[str, object] | None = None) -> None:
    """Write a hypergraph's nodes, by their ids, and its incidences. Features and labels are not written."""
    data = as_data(hypergraph)
    ids = [node if type(node) in (str, int) else str(node) for node in getattr(data, "node_ids", range(data.num_nodes))]
    document = {
        "network-type": "undirected",
        "metadata": dict(metadata or {}),
        "nodes": [{"node": node} for node in ids],
        "incidences": [
            {"edge": edge, "node": node} for node, edge in incidence_table(data, ids).itertuples(index=False)
        ],
    }
    with whole_file(path) as partial:
        partial.write_text(json.dumps(document), "utf-8")
