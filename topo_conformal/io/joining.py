"""Node and edge tables, joined by their ids."""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .headers import has_row_numbers, with_header, without_comments, without_title
from .options import Options
from .tables import ID_NAME, TEXT, Table, log

_NO_ID = r"na|nan|n/a|null|none|inf|total|#[\w/]+[!?]?|\d+\s+[#%].*"  # the last is an id with a comment
_FLOAT = r"-?\d+\.0+|-?\d(?:\.\d+)?[eE]\+\d\d"


def _whole_numbers(ids: pd.Series) -> pd.Series:
    """Write 007, 7.0 and 7.00e+00 as 7. Other ids stay as they are."""
    spelt = ids[ids.str.fullmatch(rf"0\d+|{_FLOAT}")].unique()
    whole = {text: str(int(Decimal(text))) for text in spelt if Decimal(text) == Decimal(text).to_integral()}
    return ids.map(whole).astype(TEXT).fillna(ids) if whole else ids


def _spelling(ids: pd.Series) -> pd.Series:
    return _whole_numbers(ids.str.normalize("NFKC").astype(TEXT)).str.lower()


def _id_column(table: Table, name: str | None) -> str:
    if name:
        return table.column(name, "the ids")
    first, numbered = table.cells.columns[0], has_row_numbers(table)
    if (table.text(first) == "").any() or not table.cells[first].is_unique:
        return table.find("id") or first
    if re.search(ID_NAME, first):
        return first
    for other in table.cells.columns[1:]:
        named = bool(re.search(ID_NAME, other))
        if named and numbered and table.text(other).equals(table.text(first)):
            return other
        if (named or numbered) and table.cells[other].is_unique and not table.text(other).equals(table.text(first)):
            same_ids = table.text(other).isin(table.text(first)).all()
            if same_ids or (named and numbered):
                what = "a column without a name, which may only count the rows" if numbered else f"column {first!r}"
                raise ValueError(
                    f"{table.source} starts with {what}, and {other!r} could hold the ids too. Name the id column: "
                    f"--id {other}, or --id 1 for the first."
                )
    return first


def node_ids(table: Table, options: Options, is_first: bool) -> tuple[pd.Index, Table]:
    """Return the ids, which must be present and distinct, and the rest of the table. Identical rows count once."""
    if not table.has_header:
        table = with_header(without_title(without_comments(table)))
        names = list(table.cells)
        if re.fullmatch(rf"\d+|{_FLOAT}", names[0]) and names != [str(place) for place in range(len(names))]:
            raise ValueError(f"{table.source} starts with {names[0]}, not with a header. Add a row of column names.")
    column = _id_column(table, options["id"] if is_first or table.find(options["id"]) else None)
    ids = _whole_numbers(table.text(column)) if options["numeric_ids"] else table.text(column)
    rest = table.cells.iloc[:, 1:] if has_row_numbers(table) else table.cells
    rest = rest.drop(columns=column, errors="ignore")
    if (ids == "").any():
        raise ValueError(
            f"{table.at((ids == '').idxmax())} has no id in column {column!r}. Give it one, or name the id column "
            "with --id."
        )
    if not ids.is_unique:
        fresh = ~pd.concat([ids, rest], axis=1).duplicated()
        log.warning(f"{table.source} repeats {(~fresh).sum():,} whole row(s), which count once.")
        ids, rest = ids[fresh], rest[fresh]
    if (repeats := ids.duplicated()).any():
        first, second = ids[ids == ids[repeats].iloc[0]].index[:2]
        raise ValueError(
            f"{table.at(second)}: the id {ids[first]!r} in column {column!r} is in row {first} too. "
            "Keep one row a node, or name the id column with --id."
        )
    return pd.Index(ids), replace(table, cells=rest)


def end_ids(table: Table, column: str, ids: pd.Index | None, options: Options) -> pd.Series:
    """Return one column of an edge table's ids, without gaps."""
    end = table.text(column)
    if options["fill_down"]:
        end = end.mask(end == "").ffill().fillna("")
    if (end == "").any():
        raise ValueError(
            f"{table.at((end == '').idxmax())}: column {column!r} is empty, and every row needs both ends of its edge. "
            "If a blank means 'as above', pass --fill-down."
        )
    are_floats = end.iloc[:1].str.fullmatch(_FLOAT).all() and end.str.fullmatch(_FLOAT).all()
    if options["numeric_ids"] or (are_floats and (ids is None or not end.isin(ids).any())):
        return _whole_numbers(end)  # NumPy and pandas often write whole numbers as floats
    return end


def ids_among(cells: pd.Series) -> pd.Index:
    """Return the ids that occur, in an order that does not depend on the rows': by length, then as text."""
    ids = pd.Index(cells.unique()).sort_values()
    return ids[np.argsort(ids.str.len(), kind="stable")]


def refuse_other_spellings(new: pd.Series, ids: pd.Index, table: Table, of: str) -> None:
    """Refuse an id that `ids` lack but have in another spelling, which would split one node in two."""
    if not len(new):
        return
    keys = pd.Series(ids, _spelling(ids.to_series()))
    alike = _spelling(new).map(keys[~keys.index.duplicated()])
    if alike.notna().any():
        place = alike.notna().to_numpy().argmax()
        raise ValueError(
            f"{table.at(new.index[place])}: the id {new.iloc[place]!r} is not in {of}. It has {alike.iloc[place]!r}. "
            "Ids are text: write them alike, leading zeros included, or pass --numeric-ids if they are numbers."
        )


def check_unlisted_ids(ids: pd.Index, cells: pd.Series, table: Table) -> None:
    """Refuse a number that is written in two ways, or a gap among numbers, where no node table would show it."""
    plain = np.asarray(ids.str.fullmatch("-?[0-9]+"), bool)
    if plain.all() or not plain.any():
        return
    odd = cells[places_of(cells, ids[plain]) < 0].drop_duplicates()
    refuse_other_spellings(odd[_spelling(odd).str.isdecimal()], ids[plain], table, "the other rows")
    if odd.str.lower().str.fullmatch(_NO_ID).all():
        raise ValueError(f"{table.at(odd.index[0])} has {odd.iloc[0]!r} in place of an id. Correct or delete the row.")


def joined_nodes(tables: list[Table], options: Options) -> tuple[pd.Index, list[tuple[pd.Index, Table]]]:
    """Return the ids of all node tables together, and each table with its own."""
    parts = [node_ids(table, options, is_first=not place) for place, table in enumerate(tables)]
    ids, first = parts[0]
    seen = set(first.cells)
    for own, table in parts[1:]:
        new = pd.Series(own, table.cells.index)[ids.get_indexer(own) < 0]
        refuse_other_spellings(new, ids, table, first.source)
        if len(new) == len(own):
            raise ValueError(f"{table.source} has none of the ids of {first.source}. Put its id column first.")
        if repeated := seen & set(table.cells):
            raise ValueError(f"{table.source} repeats the column {min(repeated)!r} of another table. Rename one.")
        if len(new):
            log.warning(f"{table.source} adds {len(new):,} node(s), whose cells in the tables before it are empty.")
        ids, seen = ids.append(pd.Index(new)), seen | set(table.cells)
    return ids, parts


def with_a_row_for_each(ids: pd.Index, own: pd.Index, table: Table) -> Table:
    """Return the table in the order of `ids`. A node that it lacks gets an empty row, with a negative number."""
    places = own.get_indexer(ids)
    rows = np.where(places >= 0, np.append(table.cells.index, 0)[places], -1 - np.arange(len(ids)))
    return replace(table, cells=table.cells.reindex(rows))


def places_of(end: pd.Series, ids: pd.Index) -> np.ndarray:
    """Return the place of each cell among the ids, or -1."""
    places = pc.index_in(pa.array(end), pa.array(ids.astype(TEXT)))
    return places.fill_null(-1).to_numpy().astype(np.int64)


def unknown_ids(
    end: pd.Series, places: np.ndarray, ids: pd.Index, edges: Table, nodes: Table, options: Options
) -> pd.Series:
    """Return the cells of `end` that have no place among the ids, if the user has said what to do with them."""
    unknown = end[places < 0]
    if not len(unknown):
        return unknown
    refuse_other_spellings(unknown, ids, edges, nodes.source)
    hint = "Add the node there, or pass --unknown-nodes add or --unknown-nodes drop."
    sample = end.iloc[:1000]
    column = next(
        (name for name in nodes.cells if nodes.cells[name].is_unique and sample.isin(nodes.text(name)).all()), None
    )
    if column is not None:
        hint = f"Column {column!r} has these ids: pass --id {column}."
    elif len(unknown) == len(end):
        hint = "No id of this column is: name the right columns with --ends and --id."
    if not options["unknown_nodes"] or column is not None or len(unknown) == len(end) > 100:
        raise ValueError(
            f"{edges.at(unknown.index[0])}: the id {unknown.iloc[0]!r} is not in {nodes.source} "
            f"({len(unknown):,} such row(s)). {hint}"
        )
    return unknown


def refuse_total_row(ids: pd.Index, nodes: Table, ends: list[pd.Series]) -> None:
    totals = ids[ids.str.lower().str.rstrip("s:").isin(["total", "grand total", "sum"])]
    if len(totals) and totals[-1] == ids[-1] and not any((end == ids[-1]).any() for end in ends):
        raise ValueError(
            f"{nodes.at(nodes.cells.index[-1])}: {ids[-1]!r} looks like a total, not a node. Delete the row."
        )
