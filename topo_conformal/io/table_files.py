"""Text files, Parquet, xlsx and DataFrames as `Table`s."""

import csv
import lzma
import re
import string
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import clevercsv
import networkx as nx
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from ..checks import TooLargeError, check_memory
from .npz import check_unpacked_size
from .tables import ID_NAME, TEXT, UNNAMED_FIRST, Table

File: TypeAlias = str | PathLike
Source: TypeAlias = File | pd.DataFrame

_BYTES_PER_BYTE = 30  # memory that reading takes, for the worst case of very short cells
_PLAIN_BYTES = (string.ascii_letters + string.digits + "._+-,;|\t\r\n").encode()
_REMEDY = "Split the graph, or save it as .npz."
_DAMAGE = (csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError, tarfile.TarError, pa.ArrowException, EOFError)


def file_and_sheet(source: File) -> tuple[Path, str]:
    """Split `book.xlsx#Sheet`."""
    path, *sheet = re.split(r"(?i)(?<=\.xlsx)#", str(source), maxsplit=1)
    return Path(path), "".join(sheet)


def existing(path: File) -> Path:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    return Path(path)


@contextmanager
def _reading(path: Path, encoding: str) -> Iterator[None]:
    """Refuse a file that is too large, and name the file in whatever goes wrong."""
    check_memory(f"Reading {path}", _BYTES_PER_BYTE * existing(path).stat().st_size, _REMEDY)
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.upper().removesuffix('-SIG')} text. Save it as 'CSV UTF-8', or name its "
            f"encoding, as in --encoding {path.name}=cp1252 or {path.name}=utf-16."
        ) from None
    except TooLargeError:
        raise
    except (*_DAMAGE, ValueError, LookupError, TypeError, OSError) as error:
        reason = str(error).split("C error: ")[-1].strip()
        reason = re.sub(r"Expected \d+ fields in line (\d+).*", r"row \1 has more cells than those above it", reason)
        raise ValueError(f"{path} cannot be read as a table: {reason}.") from None


def _read_csv(path: Path, encoding: str, separator: str, width: int, **options: int | None) -> pd.DataFrame:
    """Read every cell as text. How large a packed file is shows only as it is read."""
    pieces, size = [], 0
    as_they_are = {"dtype": TEXT, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True, **options}
    for piece in pd.read_csv(
        path, sep=separator, header=None, names=range(width), encoding=encoding, chunksize=2**19, **as_they_are
    ):
        pieces.append(piece)
        size += piece.memory_usage().sum()
        check_memory(f"Reading {path}", 5 * size, _REMEDY)
    return pd.concat(pieces)


def _read_plain(path: Path, separator: str, width: int) -> pd.DataFrame | None:
    """Read equally long rows of bare words and numbers, which Arrow does faster. Return `None` for other files."""
    content = path.read_bytes()
    if content.translate(None, _PLAIN_BYTES):
        return None
    names = [str(place) for place in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:  # a row of another length
        return None
    columns = table.combine_chunks().columns
    return pd.DataFrame({place: pd.arrays.ArrowStringArray(column) for place, column in enumerate(columns)})


def _lines(path: Path, encoding: str, most: int | None = None) -> pd.Series:
    """Return the lines that are not blank, by their numbers from 0."""
    # UTF-16 that is read as UTF-8 has a NUL in every other byte, and so falls apart at this separator.
    parts = _read_csv(path, encoding, "\0", 2, quoting=csv.QUOTE_NONE, nrows=most)
    if not isinstance(parts.index, pd.RangeIndex) or (parts[1] != "").any():
        raise UnicodeError
    return parts[0][parts[0].str.strip(",;\t ") != ""]


def _uncommented(lines: pd.Series) -> pd.Series:
    return lines[~lines.str.match("[#%](?: |$)")]


def _separator(lines: list[str]) -> str:
    """Let CleverCSV choose among the marks that most lines have: the header, too, has the true one."""
    counts = {mark: sum(mark in line for line in lines) for mark in ",;\t|"}
    most = max(counts.values())
    marks = [mark for mark, count in counts.items() if count == most] if 2 * most > len(lines) else [*counts, " "]
    body = "".join(line.rstrip() + "\n" for line in lines[-max(len(lines) * 2 // 3, 3) :])  # below any title
    dialect = clevercsv.Detector().detect(body[: 2**14], delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _check_quotes(frame: pd.DataFrame, separator: str, width: int) -> None:
    whole_row = rf"\n([^\n{separator}]*[{separator}]){{{max(width - 1, 1)}}}[^\n{separator}]*\n"
    for _, column in frame.items():
        broken = column.str.contains("\n", regex=False)
        if broken.any() and (swallowed := column[broken].str.count(whole_row) > 0).any():
            raise ValueError(f"a quote opens in row {swallowed.idxmax() + 1}, and takes in the rows after it")


def _unescaped(column: pd.Series) -> pd.Series:
    """Take off the apostrophe that `write_table` puts before text that a spreadsheet would run."""
    if not column.str.startswith("'").any():
        return column
    return column.str.replace(r"^'('*[=+@-])", r"\1", regex=True)


def _read_delimited(path: Path, encoding: str) -> Table:
    first_lines = _lines(path, encoding, 500)
    sample = _uncommented(first_lines)
    lines = sample.tolist()
    if lines and lines[0].startswith("%%MatrixMarket"):
        raise ValueError("it is a Matrix Market file. Read it with scipy.io.mmread, and save its rows and columns")
    as_networkx = [re.fullmatch(r"[^\s,]+([\s,])[^\s,]+\1\{.*\}", line) for line in lines]
    if lines and as_networkx[0] and all(as_networkx):
        graph = nx.parse_edgelist(_uncommented(_lines(path, encoding)), None, as_networkx[0][1], nx.MultiDiGraph)
        return Table.of(path, nx.to_pandas_edgelist(graph))
    separator = _separator(lines)
    widths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    width = max(widths, default=1)
    room = max([width, *(line.count(separator) + 1 for line in first_lines.drop(sample.index))]) + 1  # for comments
    frame = _read_plain(path, separator, width) if set(widths) == {width} else None
    if frame is None:
        frame = _read_csv(path, encoding, separator, room) if lines else pd.DataFrame()
    if not isinstance(frame.index, pd.RangeIndex):  # pandas makes an index of the cells that have no name
        raise ValueError("row 1 has more cells than the rows below it")
    _check_quotes(frame, separator, width)
    # R quotes its header and its row names, and gives the column of row names no cell in the header.
    if widths and set(widths[1:]) == {widths[0] + 1} and all(line.startswith('"') for line in lines):
        frame.loc[sample.index[0]] = frame.loc[sample.index[0]].shift(fill_value="")
    return Table.of(path, frame.apply(_unescaped), False, separator)


def _read_sheet(path: Path, sheet: str, role: str) -> pd.DataFrame:
    """Read the sheet that is named, or the only one with cells, or the one whose name is its `role`."""
    check_unpacked_size(path)
    sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    filled = [name for name, frame in sheets.items() if frame.size] or list(sheets)[:1]
    named = [name for name in filled if name.strip().casefold() == (sheet or role).casefold()]
    if not named and (sheet or len(filled) > 1):
        raise ValueError(
            f"it has the sheets {', '.join(filled)}. Name the one with the {role}, as in '{path}#{filled[0]}'"
        )
    return sheets[(named or filled)[0]]


def _of_frame(source: str, frame: pd.DataFrame, role: str) -> Table:
    """An index becomes a column, unless it has no name and only numbers the rows."""
    if not len(frame) and role == "nodes":
        raise ValueError(f"{source} has no rows.")
    frame = frame.set_axis(frame.columns.to_flat_index().map(str), axis=1)
    index = frame.index
    if index.names != [None]:
        return Table.of(source, frame.reset_index(drop=set(index.names) <= set(frame)).rename(columns=str))
    only_numbers_rows = (index.dtype.kind in "iu" or index.empty) and frame.shape[1] > 0
    if only_numbers_rows and role == "nodes" and not re.search(ID_NAME, frame.columns[0]):
        only_numbers_rows = index.equals(pd.RangeIndex(len(frame))) or index.has_duplicates
    return Table.of(source, frame.rename_axis(UNNAMED_FIRST).reset_index(drop=only_numbers_rows))


def read_table(source: Source, role: str, encoding: str) -> Table:
    """Read the table of `role`: nodes, edges or incidences. In a text file or a sheet, the header is still a row."""
    if isinstance(source, pd.DataFrame):
        return _of_frame(f"the DataFrame of {role}", source, role)
    path, sheet = file_and_sheet(source)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".dta", ".sav", ".rds", ".feather", ".pkl"):
        raise ValueError(f"{path}: {suffix} files are not read. Save the table as .csv, .xlsx or .parquet.")
    if path.is_dir():
        raise ValueError(
            f"{path} is a folder. Save the table as one file, as in pd.read_parquet(folder).to_parquet(file)."
        )
    with _reading(path, encoding):
        if suffix in (".parquet", ".pq"):
            shape = parquet.read_metadata(path)
            check_memory(f"Reading {path}", 100 * shape.num_rows * shape.num_columns, _REMEDY)
            frame = parquet.read_table(path).to_pandas(integer_object_nulls=True)
            return _of_frame(str(path), frame, role)
        table = (
            Table.of(source, _read_sheet(path, sheet, role), False)
            if suffix == ".xlsx"
            else _read_delimited(path, encoding)
        )
    if not table.cells.size:
        raise ValueError(f"{source} is empty.")
    return table


def read_hyperedges(source: File, encoding: str) -> Table:
    """Read a file with one hyperedge a line as a table of (node, hyperedge)."""
    with _reading(Path(source), encoding):
        lines = _uncommented(_lines(Path(source), encoding))
        if not len(lines):
            raise ValueError("it is empty")
        if lines.str.match(r"[\[{(]|[^\s,;]+ ?:\s").any():
            raise ValueError("a line must hold only the ids of a hyperedge's nodes. Remove brackets and names")
        separator = next((mark for mark in ",;\t|" if lines.str.contains(mark, regex=False).any()), " ")
        members = pd.Series(csv.reader(lines, delimiter=separator, skipinitialspace=True), lines.index + 1).explode()
    members = members[members.str.strip() != ""]
    cells = pd.DataFrame({"node": members.str.strip().str.normalize("NFC"), "hyperedge": members.index}, dtype=TEXT)
    return Table(str(source), cells)
