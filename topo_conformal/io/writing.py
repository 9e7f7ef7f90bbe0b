"""Files that are written whole or not at all, and tables that are safe to open in a spreadsheet."""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pandas as pd
from torch_geometric.data import Data

from ..data import as_data, incidence
from ..data.hosts import Graph

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def check_output(
    path: str | PathLike, suffixes: Sequence[str] = (), inputs: Iterable[str | PathLike | None] = ()
) -> None:
    """Refuse a path that cannot be written, has another format's suffix, or is one of the `inputs`."""
    path = Path(path)
    for other in map(Path, filter(None, inputs)):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise ValueError(
                f"{path} is also an input or another output, and would be overwritten. Choose another name."
            )
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise ValueError(
            f"{path} is a folder." if path.is_dir() else f"The folder of {path} does not exist. Create it first."
        )
    if not os.access(path.resolve().parent, os.W_OK):
        raise PermissionError(f"The folder of {path} is not writable.")


@contextmanager
def whole_file(path: str | PathLike) -> Iterator[Path]:
    """Yield a temporary path, whose file takes the place of `path` only if the block ends without an error."""
    check_output(path)
    path = Path(path).resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "|".join(
            json.dumps(name, ensure_ascii=False) if {"|", '"'} & set(name) else name for name in map(str, value)
        )
    # Text that has such an apostrophe already gets one more, so that reading can always take one off.
    runs = isinstance(value, str) and re.match(r"[ ']*[=+@\t\r\n-]", value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if runs else value


def write_table(table: pd.DataFrame, path: str | PathLike) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run gets a leading apostrophe; a set is joined by `|`."""
    safe = (
        table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_cell))
        if len(table)
        else table
    )
    with whole_file(path) as partial:
        safe.rename(columns=_cell).to_csv(partial, index=False, lineterminator="\n", float_format="%.15g")


def incidence_table(data: Data, ids: Sequence[str | int]) -> pd.DataFrame:
    members = incidence(data).tocsc().tocoo()
    return pd.DataFrame({"node": pd.Series(ids, dtype=object).to_numpy()[members.row], "hyperedge": members.col})


def write_incidences(hypergraph: Graph, path: str | PathLike) -> None:
    """Write a CSV row for each membership: the node's id, and the hyperedge's number."""
    data = as_data(hypergraph)
    write_table(incidence_table(data, getattr(data, "node_ids", range(data.num_nodes))), path)
