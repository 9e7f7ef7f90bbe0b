"""Numbers as people write them: with either decimal mark, grouped digits, a currency or percent sign; and dates."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .tables import TEXT, Table, as_days, as_text, typed_numbers

GAPS = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat", "-", "?")
_DATES = (
    *(
        f"{first}{mark}{second}{mark}{year}"
        for first, second in (("%d", "%m"), ("%m", "%d"))
        for mark in "/-"
        for year in ("%Y", "%y")
    ),
    *("%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
    "%d%b%Y",
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_NO_CELLS = pd.Series(dtype=TEXT)
_SPACES = " \u00a0\u202f'\u2019"


def _pattern(mark: str) -> str:
    group = f"[{_SPACES}{',' if mark == '.' else '.'}]"
    return rf"[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"


def _bare(cells: pd.Series) -> pd.Series:
    if not cells.str.contains("[\u2212($€£%]").any():
        return cells
    signed = cells.str.replace("\u2212", "-").str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    return signed.str.replace("[ \u00a0]?[$€£%][ \u00a0]?", "", regex=True)


def _plain_decimals(column: pd.Series) -> np.ndarray | None:
    """Read text such as -1.25 quickly. Return `None` for any other, or if each point could group thousands."""
    cells = pa.array(column)
    if not pc.all(pc.match_substring_regex(cells, r"^(-?\d+(\.\d+)?([eE][+-]?\d+)?)?$")).as_py():
        return None
    pointed = cells.filter(pc.match_substring(cells, "."))
    if pc.all(pc.match_substring_regex(pointed, r"^-?[1-9]\d{0,2}\.\d{3}$")).as_py():
        return None
    filled = pc.if_else(pc.equal(cells, ""), None, cells)
    return np.array(filled.cast(pa.float64()))


@dataclass
class Numbers:
    """Reads a table's columns. `decimal` is the user's choice of mark, if any."""

    table: Table
    decimal: str | None

    def _written(self, name: str) -> pd.Series:
        """Return the cells that are text, and no gap."""
        column = self.table.cells[name]
        if column.dtype.kind in "iufmM":
            return _NO_CELLS
        cells = as_text(column[np.isnan(typed_numbers(column))])
        return cells[(cells != "") & ~cells.str.lower().isin(GAPS)]

    def _fits(self, written: pd.Series) -> tuple[pd.Series, dict[str, pd.Series]]:
        """Return the distinct entries, and which of them are numbers under each mark."""
        cells = _bare(written.drop_duplicates())
        return cells, {mark: cells.str.fullmatch(_pattern(mark)) for mark in self.decimal or ".,"}

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        """The marks of the columns that can be read in one way only."""
        fits = (self._fits(self._written(name))[1] for name in self.table.cells)
        possible = ([mark for mark, fit in of_column.items() if fit.all()] for of_column in fits)
        return {marks[0] for marks in possible if len(marks) == 1}

    def _settled_mark(self, name: str, cells: pd.Series) -> str:
        """Choose the mark of a column in which every number, like 1,234, could be read both ways."""
        marked = cells[cells.str.contains("[.,]")]
        if not len(marked):
            return "."
        commas, semicolons = marked.str.contains(",").any(), self.table.separator == ";"
        if commas and semicolons:
            return ","
        if not commas and not semicolons and "," not in self._marks_elsewhere:
            return "."
        if len(self._marks_elsewhere) == 1:
            return min(self._marks_elsewhere)
        raise ValueError(
            f"{self.table.at(marked.index[0])}: {marked.iloc[0]!r} in column {name!r} could be a fraction or "
            "thousands. Name the decimal mark: --decimal . or --decimal ,"
        )

    def _dates(self, name: str, cells: pd.Series) -> np.ndarray | None:
        """Return the days since 1970, if all of these distinct cells are dates."""
        if not all(re.search(r"\d[-/. ,].*[-/. ]\d|\d[A-Za-z]{3}\d{4}", cell) for cell in cells):
            return None
        cells = cells.str.removesuffix(" UTC")
        forms = ["ISO8601"] if cells.str.match(r"\d{4}-").all() else [day + time for day in _DATES for time in _TIMES]
        likely = [form for form in forms if pd.notna(pd.to_datetime(cells.iloc[0], format=form, errors="coerce"))]
        readings = (as_days(pd.to_datetime(cells, format=form, errors="coerce", utc=True)) for form in likely)
        whole = [days for days in readings if not np.isnan(days).any()]
        if any((days != whole[0]).any() for days in whole):
            raise ValueError(
                f"{self.table.at(cells.index[0])}: {cells.iloc[0]!r} in column {name!r} could have its day or its "
                "month first. Write dates as 2024-12-31, or leave the column out with --ignore."
            )
        return whole[0] if whole else None

    def _parsed(self, name: str, written: pd.Series, filled: int, required: bool) -> np.ndarray | None:
        """Return the number in each distinct cell. The column has `filled` cells, typed ones included."""
        distinct = written.drop_duplicates()
        if (days := self._dates(name, distinct)) is not None:
            return days
        cells, fits = self._fits(distinct)
        mark = max(fits, key=lambda mark: fits[mark].sum())
        if len(odd := distinct[~fits[mark]]):
            mostly_words = sum(fit.sum() for fit in fits.values()) < len(cells)
            if not required and written.isin(odd).sum() > 0.25 * filled and mostly_words:
                return None
            raise ValueError(
                f"{self.table.at(odd.index[0])}: {odd.iloc[0]!r} is not a number like the others in column {name!r}. "
                "Correct it, empty the cell, or leave the column out with --ignore."
            )
        percent = distinct.str.contains("%", regex=False)
        if percent.any() and (not percent.all() or len(written) < filled):
            raise ValueError(
                f"{self.table.at(percent.idxmin())}: column {name!r} mixes percentages with plain numbers. Use one "
                "form."
            )
        if len(fits) == 2 and all(fit.all() for fit in fits.values()):
            mark = self._settled_mark(name, cells)
        digits = cells.str.replace(f"[{_SPACES}{',' if mark == '.' else '.'}]", "", regex=True).str.replace(",", ".")
        return digits.astype(float).to_numpy()

    def read(self, name: str, required: bool = False) -> np.ndarray | None:
        """Return a column as floats, with NaN for gaps; or `None` if it is text and numbers are not `required`."""
        column = self.table.cells[name]
        values = _plain_decimals(column) if column.dtype == TEXT and self.decimal != "," else None
        if values is None:
            values = self._mixed(name, required)
        if values is not None and (huge := abs(values) >= 1e38).any():
            row = self.table.cells.index[huge][0]
            raise ValueError(f"{self.table.at(row)}: the number in column {name!r} is above the limit of 1e38.")
        return values

    def _mixed(self, name: str, required: bool) -> np.ndarray | None:
        """Read a column whose cells may be typed, or written in any form."""
        values, written = typed_numbers(self.table.cells[name]).copy(), self._written(name)
        if len(written):
            parsed = self._parsed(name, written, len(written) + int((~np.isnan(values)).sum()), required)
            if parsed is None:
                return None
            values[self.table.cells.index.get_indexer(written.index)] = parsed[pd.factorize(written)[0]]
        return values

    def required(self, name: str) -> np.ndarray:
        return np.asarray(self.read(name, required=True))
