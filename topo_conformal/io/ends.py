"""The two columns of a table that hold the ends of an edge, or a node and its hyperedge."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from .headers import from_row, has_row_numbers, with_header, without_comments, without_title
from .options import Options
from .tables import UNNAMED_FIRST, Table, plain

_ENDS = (
    ("source|src|from|origin|sender|citing|tail|u|node1|id1|nodea|vertex1|startnode|startid"),
    ("target|tgt|dst|dest|destination|to|receiver|recipient|cited|head|v|node2|id2|nodeb|vertex2|endnode|endid"),
)
_MEMBERSHIP = ("node|vertex|member", "hyperedge|edge|group")
_NUMBER = r"[+-]?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?"
_MATRIX = "it looks like a matrix"
_WIDEST = 4  # two ends, a weight and a time


def _named(names: Sequence[str], hyperedges: bool) -> list[int] | None:
    """Return the places of the two ends, if each has one of the usual names, and no other column has."""
    keys = [re.sub(r"[\W_]", "", plain(name)) for name in names]
    found = []
    for words in _MEMBERSHIP if hyperedges else _ENDS:
        exact = [place for place, key in enumerate(keys) if re.fullmatch(words, key)]
        loose = rf"(?:node|id)?(?:{words})(?:node|vertex)?(?:id|idx|index|name)?s?"
        found.append(exact or [place for place, key in enumerate(keys) if re.fullmatch(loose, key)])
    if hyperedges and len(keys) == 2 and sum(map(len, found)) == 1:  # the other column must be the other
        (named,) = found[0] + found[1]
        found = [places or [1 - named] for places in found]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else None


def _first_row_is_header(table: Table, columns: list[str], ids: pd.Index | None) -> bool:
    """Decide from what the cells show, and refuse to guess where they show nothing."""
    top = table.top()
    first, rest = top.iloc[0], top.iloc[1:]
    if not first.iloc[0] or not set(columns) <= set(top):
        return True
    ends, below = first[columns], pd.DataFrame({name: table.text(name).iloc[1:] for name in columns})
    if first.tolist() == [str(place) for place in range(len(first))] and table.separator != " " and len(rest):
        if ids is not None and ends.iloc[0] not in ids:
            return True
        if not ((below == ends.tolist()).all(axis=1) | (below == ends.tolist()[::-1]).all(axis=1)).any():
            raise ValueError(
                f"{table.at(top.index[0])} ({', '.join(first)}) could be data, or the header that pandas gives to "
                "columns without names. Pass --header no or --header yes."
            )
    if ends.str.fullmatch(_NUMBER).all() or not len(rest) or first[first != ""].duplicated().any():
        return False
    if ids is not None:
        return not any(end in ids for end in ends)
    others = below[(below != ends.tolist()).any(axis=1)]
    if others.isin(ends.tolist()).any(axis=None):
        return False
    rest = rest[(rest != first).any(axis=1)]
    for pattern in (f"^{_NUMBER}$", r"\d"):
        if any(rest[name].str.contains(pattern).all() and not re.search(pattern, first[name]) for name in top):
            return True
    raise ValueError(
        f"{table.at(top.index[0])} ({', '.join(first)}) could be data or the header. Pass --header no or --header yes."
    )


def _with_names(table: Table, ids: pd.Index | None, hyperedges: bool, options: Options) -> tuple[Table, bool]:
    """Name the columns by the header or, without one, by their places from 1. Also tell whether there was one."""
    table = without_comments(table)
    table = replace(table, cells=table.cells.set_axis([str(n + 1) for n in range(table.cells.shape[1])], axis=1))
    top, asked = table.top(), [plain(end) for end in options["ends"] or [] if not str(end).isdecimal()]
    candidates = [] if options["header"] is False else top.to_numpy(object)[:20]
    for start, row in enumerate(candidates):
        places = _named(row, hyperedges)
        others = top[(top != row).any(axis=1)]
        are_ids = places and (others.isin(row[places]).any(axis=None) or (ids is not None and row[places[0]] in ids))
        if (places and not are_ids) or (asked and set(asked) <= set(map(plain, row))):
            if top.iloc[:start, :2].isin(top.iloc[start:, :2].to_numpy().ravel()).map(bool).all(axis=1).any():
                raise ValueError(f"{table.at(top.index[start])} is a header below the first edges. Move it to the top.")
            return with_header(from_row(table, start)), True
    table, header = without_title(table), options["header"]
    digits = table.top().iloc[:, :2].map(str.isdecimal).to_numpy(bool)
    numbered = digits.all(axis=1)
    start = int(numbered.argmax())
    below_words = 1 < start < 5 and numbered[start:].all() and not digits[start - 1].any()
    if header is None and ids is None and below_words:
        table = from_row(table, start - 1)  # a title can be as wide as the table
    if header is None and hyperedges and table.top(1).iloc[0, :3].str.isdecimal().sum() == 3:
        header = False  # more likely a hyperedge than a header, which the caller then says
    if header is None:
        header = _first_row_is_header(table, [str(end) for end in options["ends"] or table.cells.columns[:2]], ids)
    return (with_header(table) if header else replace(table, has_header=True)), header


def _other_reading(table: Table, weight: str | None, ids: pd.Index | None) -> str | None:
    """Return why the first two columns may not be the ends, if there is a reason."""
    top = table.top(5000)
    ends, rest = top.iloc[:, :2], top.iloc[:, 2:].drop(columns=[weight], errors="ignore")
    numbers = top.astype(object).apply(pd.to_numeric, errors="coerce").astype(float)
    binary = numbers.isin([0, 1]).all()
    if len(top) > 2 and binary.iloc[1:].all() and (top.shape[1] > 2 or binary.iloc[0]):
        return _MATRIX
    if top.shape[1] > _WIDEST:
        return f"it has {top.shape[1]} columns"
    if ends.iloc[:, 1].str.startswith("{").any():
        return "it looks like an adjacency list from NetworkX"
    fractions = (numbers % 1 > 0).any()
    if ids is None and fractions.iloc[:2].any():
        return "its first two columns hold fractions"
    known = pd.Index(ends.to_numpy().ravel()).union([] if ids is None else ids).drop("", errors="ignore")
    rest = rest.loc[:, ~fractions[rest.columns]]
    for name, cells in rest.items():
        if cells.isin(known).any():
            return f"column {name!r} holds ids too"
    if rest.shape[1] and ends.iloc[:, 0].is_unique and numbers.iloc[:, 0].notna().all():
        return "its first column may only number the rows"
    if rest.shape[1] and top.columns[0] == UNNAMED_FIRST:
        return "its first column has no name, and may only label the rows"
    words = numbers[rest.columns].isna().all() & (rest != "").all()
    if ids is None and words.any() and not ends.iloc[:, 0].isin(ends.iloc[:, 1]).any():
        return f"its first two columns share no id, and column {words.idxmax()!r} may hold ids too"
    if table.separator == " " and (rest == "").any(axis=None):
        return "its rows differ in length"
    return None


def _advice(table: Table, ids: pd.Index | None) -> str:
    """Name the two columns that hold the node table's ids, if there are two such."""
    known = pd.Index([] if ids is None else ids, dtype=str).str.lstrip("0")
    found = [
        name
        for name, cells in table.top(1000).items()
        if (cells != "").any() and cells[cells != ""].str.lstrip("0").isin(known).mean() > 0.9
    ]
    return shlex.join(["--ends", *(found if len(found) == 2 else table.cells.columns[:2])])


def _without_marked_rows(table: Table, ends: list[pd.Series], ids: pd.Index | None) -> Table:
    """Drop rows such as `#3 4`. The mark may begin an id too, as it does a hashtag."""
    marked = ends[0].str.startswith(("#", "%"))
    if ids is not None and marked.any():
        marked &= ~ends[0].isin(ids)
    if not marked.any() or marked.all() or ends[1][~marked].str.startswith(("#", "%")).any():
        return table
    if ends[0][~marked].str.fullmatch(_NUMBER).all():
        return table.rows(~marked)
    if table.separator == " ":
        raise ValueError(f"{table.at(marked.idxmax())} could be data or a comment. Put a space after a comment's mark.")
    return table


def find_ends(table: Table, ids: pd.Index | None, hyperedges: bool, options: Options) -> tuple[Table, list[str]]:
    """Return the table below its header, and its two columns of ids. `ids` are those of the node table."""
    had_header = True
    if not table.has_header:
        table, had_header = _with_names(table, ids, hyperedges, options)
    if not options["ends"] and table.cells.shape[1] > 1 and has_row_numbers(table):
        table = replace(table, cells=table.cells.iloc[:, 1:])
    names = list(table.cells)
    if len(names) < 2:
        raise ValueError(
            f"{table.source} has one column of ids, and needs two. Separate them by a comma, semicolon, tab or space."
        )
    if options["ends"]:
        columns = [table.column(name, "an end of the edges") for name in options["ends"]]
    elif places := _named(names, hyperedges):
        columns = [names[place] for place in places]
    else:
        columns = names[:2]
        reason = _other_reading(table, table.find(options["weight"] or "weight"), ids)
        if hyperedges and len(names) > 2 and not had_header:
            reason = reason or "its rows have more than two cells"
        if reason:
            row = "one (node, hyperedge)" if hyperedges else "one edge"
            remedy = f"Name its columns of ids, as in {_advice(table, ids)}. For a hyperedge a line, use --hyperedges."
            if reason == _MATRIX:
                remedy = "Save its non-zero entries as such a table, as pandas' stack() gives them."
            raise ValueError(f"{table.source} is not plainly a table with {row} a row: {reason}. {remedy}")
    return _without_marked_rows(table, [table.text(name) for name in columns], ids), columns
