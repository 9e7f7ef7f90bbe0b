"""The files that a study writes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
from torch_geometric.data import Data

from ..checks import check_choice
from ..io.writing import check_output, whole_file, write_table
from .latex import to_latex
from .run import Outcomes

FIGURE_FORMATS = ("pdf", "svg", "png")
SUFFIXES = (".csv", ".json", ".html", ".tex", *(f".{name}" for name in FIGURE_FORMATS))


def _check_folder(folder: Path) -> None:
    if not folder.exists():
        check_output(folder)
    elif not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder for the figures.")
    elif not os.access(folder, os.W_OK):
        raise PermissionError(f"The folder {folder} is not writable.")


def _write(path: Path, content: str | bytes) -> None:
    with whole_file(path) as unfinished:
        unfinished.write_bytes(content.encode() if isinstance(content, str) else content)


@dataclass(frozen=True)
class Outputs:
    """`files` are written as their suffixes say, and `folder` gets every figure of the report."""

    files: list[Path]
    folder: Path | None
    figure_format: str

    @classmethod
    def checked(
        cls,
        out: str | PathLike | Sequence[str | PathLike] | None,
        folder: str | PathLike | None,
        figure_format: str,
        inputs: Iterable[str | PathLike | None],
    ) -> "Outputs":
        """Refuse now what could not be written after the study, or would overwrite one of the `inputs`."""
        files = [Path(out)] if isinstance(out, str | PathLike) else [Path(file) for file in out or []]
        for place, file in enumerate(files):
            check_output(file, SUFFIXES, [*inputs, folder, *files[:place]])
        if folder is not None:
            _check_folder(Path(folder))
        figure_format = check_choice("figure format", figure_format, FIGURE_FORMATS)
        return cls(files, None if folder is None else Path(folder), figure_format)

    def write(
        self, table: pd.DataFrame, graphs: Mapping[str, Data], outcomes: Outcomes, splits: int, draws: int
    ) -> None:
        """Write the tables first, so that they stand even if a figure fails."""
        drawn = []
        for file in self.files:
            suffix = file.suffix.lower()
            if suffix == ".csv":
                write_table(table, file)
            elif suffix == ".json":
                _write(file, table.to_json(orient="records", indent=2, double_precision=15))
            elif suffix == ".tex":
                _write(file, to_latex(table))
            else:
                drawn.append(file)
        if not drawn and self.folder is None:
            return
        from . import figures, report  # matplotlib takes a while to import

        for file in drawn:
            if file.suffix.lower() == ".html":
                _write(file, report.report(table, graphs, outcomes, splits, draws))
            else:
                _write(file, figures.comparison(table).rendered(file.suffix.lower()[1:]))
        if self.folder is not None:
            self.folder.mkdir(exist_ok=True)
            for stem, picture in figures.by_file_name(table, graphs, outcomes, draws).items():
                _write(self.folder / f"{stem}.{self.figure_format}", picture.rendered(self.figure_format))
