"""A study's table as LaTeX."""

import re
from string import Template

import numpy as np
import pandas as pd

from .summary import as_text, header, quality_column, size_label

_ESCAPES = str.maketrans(
    {
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_TABLE = Template(r"""\begin{table}
\centering\small
\setlength{\tabcolsep}{4pt}
\caption{$caption}
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{llllrrrr}
\toprule
$headers \\
$lines
\bottomrule
\end{tabular}}
\end{table}
""")
_NAMES = ("backbone", "lifting", "method")


def escaped(text: object) -> str:
    """Return a user's text, on one line, in a form that LaTeX prints as it is."""
    line = " ".join(str(text).split())
    return re.sub(r"-(?=-)", "-{}", line.translate(_ESCAPES))


def _best(rows: pd.DataFrame, column: str, shown: list[str]) -> np.ndarray:
    """Return the mask of the best models for each α and method, with those that tie as they are printed."""
    best, texts = np.zeros(len(rows), bool), np.array(shown)
    if column not in ("size", quality_column(rows)) or column not in rows:
        return best
    losses = rows[column].to_numpy() * (1 if column == "size" else -1)
    stands = (rows.error.fillna("") == "").to_numpy() & ~np.isnan(losses)
    for places in rows.groupby(["alpha", "method"]).indices.values():
        rivals = places[stands[places]]
        if len(rivals) > 1 and np.isfinite(losses[rivals].min()):
            best[rivals] = texts[rivals] == texts[rivals[losses[rivals].argmin()]]
    return best


def _number(text: str) -> str:
    text = text.replace(",", "{,}").replace("∞", r"\infty")
    return re.sub(r"e([+-]\d+)", lambda power: rf"\cdot 10^{{{int(power[1])}}}", text)


def _cells(rows: pd.DataFrame, column: str) -> list[str]:
    means, errors = as_text(rows, column)
    cells = []
    for mean, error, is_best in zip(means, errors, _best(rows, column, means), strict=True):
        number = rf"\mathbf{{{_number(mean)}}}" if is_best else _number(mean)
        spread = rf"\,{{\scriptstyle\pm {_number(error)}}}" if error else ""
        cells.append(f"${number}{spread}$" if mean else "--")
    return cells


def _caption(rows: pd.DataFrame) -> str:
    sentences = [
        f"Data set {escaped(rows.dataset.iloc[0])}, target {escaped(rows.target.iloc[0])}.",
        f"The last column is the mean {escaped(size_label(rows))}.",
    ]
    if rows.coverage_se.notna().any():
        sentences.append(r"$\pm$ is the standard error over splits.")
    if rows.duplicated(["alpha", "method"]).any():
        sentences.append(r"Bold marks the best model for each $\alpha$ and method.")
    if rows.error.fillna("").any():
        sentences.append(r"A row with \dag{} failed on at least one split.")
    return " ".join(sentences)


def _table(rows: pd.DataFrame) -> str:
    columns = (quality_column(rows), "coverage", "worst_group", "size")
    headers = [r"$\alpha$", *_NAMES, *(header(rows, column).replace("²", "$^2$") for column in columns)]
    numbers = zip(*(_cells(rows, column) for column in columns), strict=True)
    lines, before = [], None
    for row, cells, error in zip(rows.itertuples(), numbers, rows.error.fillna(""), strict=True):
        names = [f"{row.alpha:g}", escaped(row.backbone), escaped(row.lifting), escaped(row.method)]
        if before is None or row.alpha != before.alpha:
            lines.append(r"\midrule")
        else:  # what repeats the row above is left blank
            names[0] = ""
            if (row.backbone, row.lifting) == (before.backbone, before.lifting):
                names[1] = names[2] = ""
        if error:
            names[-1] += r"\,\dag"
        lines.append(" & ".join([*names, *cells]) + r" \\")
        before = row
    return _TABLE.substitute(caption=_caption(rows), headers=" & ".join(headers), lines="\n".join(lines))


def to_latex(table: pd.DataFrame) -> str:
    """Return the result of `tc.evaluate`, or some of its rows, as a LaTeX table for each data set.

    It needs the packages `booktabs` and `graphicx`. For each α and method, the smallest size and the highest accuracy
    or R² are bold.
    """
    tables = [_table(rows) for _, rows in table.groupby("dataset", sort=False)]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *tables])
