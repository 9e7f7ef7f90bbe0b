"""A study's table as people read it. Each function takes the rows of one data set."""

import numpy as np
import pandas as pd

LEGEND = (
    "± is the standard error over splits. The worst group is the least covered of those that the conditions form. "
    "The change in size is from the first row at the same α. The backbone auto is the library's default model."
)
_HEADERS = {"r2": "R²", "worst_group": "worst group", "size_change": "change"}


def is_of_classes(rows: pd.DataFrame) -> bool:
    return rows.task.iloc[0] == "classification"


def quality_column(rows: pd.DataFrame) -> str:
    return "accuracy" if is_of_classes(rows) else "r2"


def header(rows: pd.DataFrame, column: str) -> str:
    if column == "size":
        return "set size" if is_of_classes(rows) else "length"
    return _HEADERS.get(column, column)


def size_label(rows: pd.DataFrame) -> str:
    """Return what a size is, with its unit."""
    target = rows.target.iloc[0]
    return f"set size, in classes of {target}" if is_of_classes(rows) else f"interval length, in units of {target}"


def levels(rows: pd.DataFrame) -> str:
    return ", ".join(f"{100 * (1 - alpha):g}%" for alpha in rows.alpha.unique())


def _size_format(sizes: pd.Series) -> str:
    """Return one format for all the sizes, in which a typical one has four digits and, short of extremes, no power."""
    usable = sizes[np.isfinite(sizes) & (sizes > 0)]
    power = int(np.floor(np.log10(usable.median()))) if len(usable) else 0
    return f",.{max(3 - power, 0)}f" if -7 < power < 12 else ".3e"


def as_text(rows: pd.DataFrame, column: str) -> tuple[list[str], list[str]]:
    """Return a column's means, and their standard errors, as text. Where there is none, the text is empty."""
    if column not in rows:  # every run with this kind of target failed
        return [""] * len(rows), [""] * len(rows)
    spec = ".1f" if column == "seconds" else ".3f"
    if column in ("size", "size_change"):
        spec = ".3f" if is_of_classes(rows) else _size_format(rows["size"])
    sign = "+" if column == "size_change" else ""
    means = ["" if np.isnan(mean) else f"{mean:{sign}{spec}}".replace("inf", "∞") for mean in rows[column]]
    errors = [f"{error:{spec}}" if np.isfinite(error) and column != "seconds" else "" for error in rows[f"{column}_se"]]
    return means, errors


def readable(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows as text, each figure with its standard error."""
    cells = {"α": [f"{alpha:g}" for alpha in rows.alpha]}
    cells |= {name: rows[name].tolist() for name in ("backbone", "lifting", "method")}
    for column in (quality_column(rows), "coverage", "worst_group", "size", "size_change", "seconds"):
        pairs = zip(*as_text(rows, column), strict=True)
        cells[header(rows, column)] = [f"{mean} ±{error}" if error else mean or "-" for mean, error in pairs]
    return pd.DataFrame(cells)
