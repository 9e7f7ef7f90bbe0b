"""Where a table begins: comments, titles, the header, and a column of row numbers."""

from collections import Counter
from dataclasses import replace

import numpy as np

from .tables import UNNAMED_FIRST, Table, log


def without_comments(table: Table) -> Table:
    """Drop the rows that start with `# `, `% ` or Markdown's fence, lone cells such as `#end`, and ruled lines."""
    if table.has_header:
        return table
    first = table.text(table.cells.columns[0])
    marked = table.rows(first.str.startswith(("#", "%", "```", "---", ":--", "+--"))).top(len(first))
    if not marked.size:
        return table
    starts = marked.iloc[:, 0]
    alone = ((marked != "").sum(axis=1) == 1) & (marked.shape[1] > 1)
    ruled = marked.apply(lambda column: column.str.fullmatch("[-+:]*")).all(axis=1)
    comments = (alone & starts.str.startswith(("#", "%"))) | ruled
    comments |= starts.str.match("[#%]( |$)|```" if table.separator == " " else "[#%] |```")
    cells = table.cells.drop(index=marked.index[comments.to_numpy(bool)])
    if not len(cells):
        raise ValueError(f"{table.source} holds only comments.")
    return Table(table.source, cells.loc[:, (cells != "").any()], False, table.separator)


def from_row(table: Table, start: int) -> Table:
    for row, cells in table.top(start).iterrows():
        log.warning(f"{table.at(row)} ({', '.join(cells[cells != ''])}) is skipped as a title.")
    return table.rows(slice(start, None))


def without_title(table: Table) -> Table:
    """Drop leading rows that are narrower than the table and do not look like its data."""
    rows = table.top().to_numpy(object)
    widths = rows.shape[1] - (rows != "")[:, ::-1].argmax(axis=1)
    usual = Counter(widths[widths >= min(2, widths.max())]).most_common(1)[0][0]
    # Where the last column is mostly empty, only the header has the full width.
    words = [width for width, row in zip(widths, rows[:6], strict=False) if all(c and not c[0].isdigit() for c in row)]
    for start, ends in enumerate(rows[:20, :2]):
        is_data = all(ends) and (all(map(str.isdecimal, ends)) or np.isin(ends, rows[start + 1 :, :2]).any())
        if is_data or widths[start] >= max([usual, *words]):
            return from_row(table, start)
    return table


def with_header(table: Table) -> Table:
    """Take the first row as the columns' names, and drop its repeats, as in files that were joined."""
    row, given = table.cells.index[0], table.top(1).iloc[0].tolist()
    names = [" ".join(name.split()) or f"column {place + 1}" for place, name in enumerate(given)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{table.at(row)}: the header names {repeated[0]!r} twice. Give each column its own name.")
    table = replace(table, cells=table.cells.set_axis(names, axis=1), has_header=True)
    is_header = (table.text(names[0]).str.lower() == given[0].lower()).to_numpy(bool, copy=True)
    alike = table.rows(is_header).top(len(is_header)).map(str.lower).to_numpy(object)
    is_header[is_header] = (alike == alike[0]).all(axis=1)
    cells = table.cells[~is_header]
    filled = (cells != "").to_numpy(bool)
    last_named = max((place for place, name in enumerate(given) if name), default=0)
    too_long = filled[:, last_named + 1 :].any(axis=1)
    if too_long.any():
        raise ValueError(
            f"{table.at(cells.index[too_long][0])} has more cells than the header in row {row}. Name every "
            "column, and quote cells that hold the separator."
        )
    return replace(table, cells=cells.loc[:, filled.any(axis=0) | np.array(given, bool)].infer_objects())


def has_row_numbers(table: Table) -> bool:
    """Tell whether the first column is one that pandas and R add: of distinct whole numbers, without a real name."""
    name = table.cells.columns[0]
    if name not in (UNNAMED_FIRST, "Unnamed: 0", "index", "level_0", "...1", "#"):
        return False
    return table.cells[name].is_unique and bool(table.text(name).str.isdecimal().all())
