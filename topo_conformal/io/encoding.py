"""From a node table's columns to features and labels, in a way that can be repeated on a longer table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
import torch

from ..checks import MOST_CLASSES, check_memory
from .numbers import GAPS, Numbers
from .options import Options
from .tables import Table, located, log, plain

TASKS = ("classification", "regression")
_MOST_CATEGORIES = 32
_ATTRIBUTES = r"x|y|x_0|encoding|node_ids|num_\w+s|\w+_names|\w+_mask|(hyper)?edge_(index|weight|attr)|\w+_hyperedges"
_DRAWING = r"(node.|fill.?|border.?|label.?)*(colou?r|fill|shape|label)|pos|position|timeset|suid|selected|shared.name"


@dataclass(frozen=True)
class Column:
    """A feature: numbers, whose gaps get `fill` and perhaps a column that marks them, or `categories` of text.

    Numbers that vary little for their size, as timestamps do, lose an `offset`, or float32 would round them together.
    """

    name: str
    fill: float = 0.0
    marks_gaps: bool = False
    offset: float = 0.0
    categories: list[str] | None = None

    @classmethod
    def of(cls, name: str, numbers: Numbers) -> "Column | None":
        if (values := numbers.read(name)) is not None:
            if not (gaps := np.isnan(values)).all():
                middle = float(np.median(values[~gaps]))
                varies_little = abs(middle) > 1000 * values[~gaps].std() > 0
                return cls(name, middle, bool(gaps.any()), middle if varies_little else 0.0)
            log.warning(f"Column {name!r} is empty, and is left out.")
            return None
        counts = numbers.table.text(name).str.lower().value_counts().sort_index().drop("", errors="ignore")
        common = sorted(counts[counts > 1].sort_values(ascending=False, kind="stable").index[:_MOST_CATEGORIES])
        if not common:
            log.warning(f"Column {name!r} is text that never repeats, and is left out.")
            return None
        rarer = len(counts) - len(common)
        rest = f"; {rarer:,} rarer ones count as 'other'" if rarer else ""
        log.warning(f"Column {name!r} is text, and is encoded as {len(common)} categories{rest}.")
        return cls(name, categories=common)

    @property
    def names(self) -> list[str]:
        if self.categories is not None:
            return [f"{self.name}={category}" for category in self.categories]
        return [self.name, f"{self.name} is empty"] if self.marks_gaps else [self.name]

    def encode(self, numbers: Numbers) -> np.ndarray:
        name = numbers.table.column(self.name, "a feature")
        if self.categories is not None:
            cells = numbers.table.text(name).str.lower()
            codes = pd.Index(self.categories).get_indexer(cells)
            if (codes < 0).all() and (cells != "").any():
                log.warning(f"Column {name!r} has none of the model's categories, such as {self.categories[0]!r}.")
            return codes[:, None] == np.arange(len(self.categories))
        values = numbers.required(name)
        if (gaps := np.isnan(values)).any():
            log.warning(
                f"Column {name!r} has {gaps.sum():,} empty cell(s), which are filled with its median, {self.fill:g}."
            )
        filled = np.where(gaps, self.fill, values) - self.offset
        return np.column_stack([filled, gaps] if self.marks_gaps else [filled])


def _guess_task(numbers: Numbers, name: str) -> str:
    values = numbers.read(name) if numbers.table.text(name).str.contains(r"\d").any() else None
    if values is None or not len(values := values[~np.isnan(values)]):
        return "classification"
    distinct = len(np.unique(values))
    if (values % 1 == 0).all():
        if distinct <= max(20, min(len(values) / 10, 100)):
            return "classification"
        log.warning(
            f"Column {name!r} has {distinct:,} different whole numbers, and is taken as values. For classes, pass "
            "--task classification."
        )
    return "regression"


def _class_cells(table: Table, name: str, missing: Sequence[str] | None) -> pd.Series:
    """Return the class names, with "" for none. 3.0 is 3, as a column with gaps is often saved."""
    cells = table.text(name).str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)
    if missing is not None:
        return cells
    gaps = cells.str.lower().isin(GAPS)
    if cells[~gaps].str.fullmatch(r"-?\d*").all():
        cells, gaps = cells.mask(gaps, ""), (cells == "-1") & (cells == "0").any()
    if gaps.any():
        raise ValueError(
            f"{table.at(cells[gaps].index[0])}: {cells[gaps].iloc[0]!r} in column {name!r} could be a class or a "
            f"missing label. Pass --missing={cells[gaps].iloc[0]} if it means unlabelled, or --missing= if it is a "
            "class."
        )
    return cells


@dataclass(frozen=True)
class Encoding:
    """How a node table was read. `class_names` is `None` for values; `options` are those of `read_graph`."""

    columns: list[Column]
    target: str | None
    class_names: list[str] | None
    options: Options

    @classmethod
    def of(cls, tables: list[Table], options: Options) -> "Encoding":
        target = task = None
        if options["target"]:
            table, target = located(tables, options["target"], "the target")
            task = options["task"] or _guess_task(Numbers(_blanked(table, target, options), options["decimal"]), target)
        if target in [located(tables, name, "--keep or a condition")[1] for name in options["keep"]]:
            raise ValueError(
                f"A condition cannot read the target, {target!r}. For coverage of each class, use 'label'."
            )
        left_out = {target, *(column for name in options["ignore"] for column in _parts_of(tables, name))}
        columns = []
        for table in tables:
            numbers = Numbers(table, options["decimal"])
            drawn = [] if options["drawing"] else [name for name in _drawing(table) if name not in left_out]
            if drawn:
                log.warning(
                    f"{', '.join(map(repr, drawn))} of {table.source} describe a drawing, which may show the target, "
                    "and are left out. To use them as features, pass --drawing."
                )
            columns += [Column.of(name, numbers) for name in table.cells if name not in left_out and name not in drawn]
        return cls([column for column in columns if column], target, [] if task == "classification" else None, options)

    def continued(self, given: Options) -> "Encoding":
        """Return the encoding for a later table, with the options `given` for it."""
        task = "regression" if self.class_names is None else "classification"
        if given["task"] not in (None, task):
            raise ValueError(f"The model is for {task}. Leave out --task.")
        if needed := [column.name for column in self.columns if column.name in given["ignore"]]:
            raise ValueError(f"The model reads column {needed[0]!r}, so it cannot be ignored.")
        inherited = {key: value for key, value in self.options.items() if given.get(key) in (None, [])}
        options = cast(Options, {**given, **inherited, "target": given["target"], "header": given["header"]})
        return replace(self, target=given["target"] or self.target, options=options)

    def _labels(self, tables: list[Table], nodes: int) -> tuple[np.ndarray, "Encoding"]:
        if not self.options["target"] and not any(table.find(self.target) for table in tables):
            log.warning(f"No node table has the column {self.target!r}, so there are no labels.")
            return np.full(nodes, np.nan if self.class_names is None else -1), self
        table, name = located(tables, self.target, "the target")
        table = _blanked(table, name, self.options)
        if self.class_names is None:
            return Numbers(table, self.options["decimal"]).required(name), self
        cells = _class_cells(table, name, self.options["missing"])
        new = set(cells.unique()) - {"", *self.class_names}
        names = self.class_names + sorted(new, key=lambda text: (len(text) if text.isdecimal() else 0, text))
        keys = {text: unicodedata.normalize("NFKC", text).casefold().rstrip(".") for text in names}
        spellings = {keys[text]: text for text in reversed(names) if len(text) > 1}
        if twins := [text for text in names if spellings.get(keys[text], text) != text]:
            raise ValueError(
                f"{table.at(cells[cells == twins[0]].index[0])}: the classes {twins[0]!r} and "
                f"{spellings[keys[twins[0]]]!r} look like one class. Spell them alike, or rename one."
            )
        if len(names) > MOST_CLASSES:
            raise ValueError(
                f"Column {name!r} of {table.source} has {len(names):,} classes, and the limit is {MOST_CLASSES:,}. Is "
                "it the right --target?"
            )
        return pd.Index(names).get_indexer(cells).astype(np.int64), replace(self, class_names=names)

    def _features(self, tables: list[Table]) -> np.ndarray:
        numbers = {id(table): Numbers(table, self.options["decimal"]) for table in tables}
        parts = []
        for column in self.columns:
            table, _ = located(tables, column.name, "a feature of the model", by_place=False)
            parts.append(column.encode(numbers[id(table)]))
        return np.hstack(parts, dtype=np.float32)

    def _check_lists(self, tables: list[Table]) -> None:
        """Refuse a column of lists that are longer than before, whose entries would then mean something else."""
        known = {column.name for column in self.columns}
        for name in known:
            stem, _, place = name.rpartition(".")
            following = f"{stem}.{int(place) + 1}" if place.isdecimal() else name
            if following not in known and any(stem in table.left_out and following in table.cells for table in tables):
                raise ValueError(
                    f"The lists in column {stem!r} had {int(place) + 1} entries before, and now have more."
                )

    def encode(self, tables: list[Table], nodes: int) -> dict[str, object]:
        """Return the attributes of a `Data`: `x`, `y`, their names, the kept columns, and this encoding."""
        names = [name for column in self.columns for name in column.names]
        check_memory("The features", 12 * len(names) * nodes, "Leave columns out with --ignore.")
        self._check_lists(tables)
        fields: dict[str, object] = {"encoding": self}
        for name in self.options["keep"]:
            if re.fullmatch(_ATTRIBUTES, str(name)):
                raise ValueError(f"A graph has its own use for the name {name!r}. Rename the column to keep it.")
            table, column_name = located(tables, name, "--keep or a condition")
            fields[str(name)] = table.text(column_name).tolist()
        if names:
            fields |= {"x": torch.from_numpy(self._features(tables)), "feature_names": names}
        if self.target:
            y, encoding = self._labels(tables, nodes)
            fields |= {"y": torch.from_numpy(y), "encoding": encoding, "class_names": encoding.class_names}
        return fields


def _blanked(table: Table, name: str, options: Options) -> Table:
    """Empty the cells of one column that the user has named as `missing`."""
    cells = table.cells[name].mask(table.text(name).isin(options["missing"] or []))
    return replace(table, cells=table.cells.assign(**{name: cells}))


def _parts_of(tables: list[Table], name: str) -> list[str]:
    """Return the column of this name, or those that a column of lists has become. It may have been left out."""
    parts = [
        column for table in tables for column in table.cells if re.fullmatch(rf"{re.escape(str(name))}\.\d+", column)
    ]
    if parts or any(name in table.left_out and name not in table.cells for table in tables):
        return parts
    return [located(tables, name, "--ignore")[1]]


def _drawing(table: Table) -> list[str]:
    """Return the columns that Gephi, yEd or Cytoscape add to describe a drawing, in GraphML or their own tables."""
    names = {plain(name) for name in table.cells}
    if not (table.source.lower().endswith((".graphml", ".xml")) or names & {"timeset", "shared name"}):
        return []
    colour = {"r", "g", "b"} if {"r", "g", "b"} <= names else set()
    layout = {"x", "y", "z", "size", "width", "height"} if {"x", "y"} <= names or colour else set()
    return [name for name in table.cells if plain(name) in colour | layout or re.fullmatch(_DRAWING, plain(name))]
