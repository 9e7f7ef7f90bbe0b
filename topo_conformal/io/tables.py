"""A table whose rows know their numbers in the file. Its cells are text, unless the file gave them a type."""

import datetime
import logging
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype, is_list_like

TEXT = "string[pyarrow]"
ID_NAME = r"(?i)(\b|_)(id|node)$"
UNNAMED_FIRST = "column 1"
_NUMBER_TYPES = (int, float, np.integer, np.floating, Decimal)
log = logging.getLogger("topo_conformal")


def plain(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _tidy(column: pd.Series) -> pd.Series:
    """Return cells as text, with "" for a gap, no spaces around, and one spelling of each accented letter."""
    text = column.astype(TEXT).fillna("").str.strip()
    if column.dtype.kind == "f":  # whole numbers turn into floats in a column with gaps
        return text.str.removesuffix(".0")
    if pc.any(pc.invert(pc.string_is_ascii(pa.array(text)))).as_py():
        text = text.str.normalize("NFC").astype(TEXT).str.lstrip("\ufeff")
    gaps = (text == ".") | (text == r"\N")  # as Stata and SQL dumps write them
    return text.mask(gaps, "") if gaps.any() else text


def as_text(column: pd.Series) -> pd.Series:
    """Return a column of a `Table` as text. One that is text has been tidied already."""
    return column.fillna("") if column.dtype == TEXT else _tidy(column)


def as_days(dates: pd.Series) -> np.ndarray:
    """Count in the dates' own unit, since nanoseconds reach only from 1677 to 2262."""
    return (dates.dt.tz_localize(None).to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def _typed_number(cell: object) -> float:
    if isinstance(cell, datetime.date) and cell is not pd.NaT:
        return pd.Timestamp(cell).timestamp() / 86400
    if isinstance(cell, _NUMBER_TYPES) and not isinstance(cell, bool):
        return float(cell)
    return np.nan


def typed_numbers(column: pd.Series) -> np.ndarray:
    """Return the cells that the file stored as numbers or as dates, which count days, with NaN for the rest."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
    if column.dtype.kind == "M":
        return as_days(pd.to_datetime(column, utc=True))
    if column.dtype != object:
        return np.full(len(column), np.nan)
    return np.array([_typed_number(cell) for cell in column], float)


def _simple_columns(source: str, name: Hashable, column: pd.Series) -> Iterator[tuple[Hashable, pd.Series]]:
    """Yield a column as it is or, if it holds lists of numbers, a column for each of their entries."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pa.array(column).to_pandas(integer_object_nulls=True).set_axis(column.index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    filled = column.dropna() if column.dtype == object else column
    if column.dtype.kind in "iufmM":
        yield name, column
    elif column.dtype != object or infer_dtype(filled) in ("string", "boolean", "empty"):
        yield name, _tidy(column)
    elif not any(isinstance(cell, bytes) or is_list_like(cell) for cell in filled):
        yield name, column
    else:
        try:
            entries = pd.DataFrame(np.stack(list(filled)).astype(float, casting="same_kind"), filled.index)
        except (TypeError, ValueError):
            log.warning(f"Column {name!r} of {source} holds neither text nor equally many numbers, and is left out.")
        else:
            yield from entries.reindex(column.index).add_prefix(f"{name}.").items()


@dataclass(frozen=True)
class Table:
    """The index of `cells` holds each row's number in the file. `separator` is that of a text file."""

    source: str
    cells: pd.DataFrame
    has_header: bool = True
    separator: str = ""
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: object, frame: pd.DataFrame, has_header: bool = True, separator: str = "") -> "Table":
        """Number the rows from 1, tidy the cells, and drop blank rows and blank columns without a name."""
        if frame.columns.has_duplicates:
            raise ValueError(f"{source} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
        frame = frame.set_axis(np.arange(len(frame)) + 1)
        parts = (part for name, column in frame.items() for part in _simple_columns(str(source), name, column))
        cells = pd.DataFrame(dict(parts), frame.index)
        filled = (cells.notna() & cells.ne("").fillna(True)).to_numpy(bool)
        left_out = tuple(str(name) for name in frame if name not in cells)
        cells = cells.loc[filled.any(axis=1), filled.any(axis=0) | has_header]
        return cls(str(source), cells, has_header, separator, left_out)

    def text(self, name: Hashable) -> pd.Series:
        return as_text(self.cells[name])

    def top(self, rows: int = 200) -> pd.DataFrame:
        """Return the first rows as text."""
        return pd.DataFrame({name: as_text(column) for name, column in self.cells.iloc[:rows].items()})

    def rows(self, kept: pd.Series | np.ndarray | slice) -> "Table":
        return replace(self, cells=self.cells[kept])

    def at(self, row: Hashable) -> str:
        return f"{self.source}, row {row}"

    def find(self, name: object) -> str | None:
        """Return the column of this name, whatever its letter case and spaces."""
        if name in self.cells.columns:
            return str(name)
        return next((column for column in self.cells if plain(column) == plain(name)), None)

    def column(self, name: object, what: str) -> str:
        return located([self], name, what)[1]


def located(tables: Sequence[Table], name: object, what: str, by_place: bool = True) -> tuple[Table, str]:
    """Return the column of this name, and its table; failing that, the column at this place, counted from 1."""
    for table in tables:
        if (found := table.find(name)) is not None:
            return table, found
    columns = [(table, column) for table in tables for column in table.cells]
    if by_place and str(name).isdecimal() and 1 <= int(str(name)) <= len(columns):
        return columns[int(str(name)) - 1]
    shown = ", ".join(repr(column) for _, column in columns[:20]) + (", ..." if len(columns) > 20 else "")
    sources = " or ".join(table.source for table in tables)
    raise ValueError(f"{sources} has no column {name!r} for {what}. Its header row has: {shown}.")
