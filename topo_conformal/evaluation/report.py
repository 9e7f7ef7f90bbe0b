"""The HTML report: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template

import pandas as pd
from torch_geometric.data import Data

from . import figures
from .run import Outcomes
from .summary import LEGEND, levels, readable, size_label


def _figure(picture: figures.Picture) -> str:
    source, caption = base64.b64encode(picture.rendered("png")).decode(), escape(picture.caption)
    return (
        f'<figure><img src="data:image/png;base64,{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
    )


def _dataset(rows: pd.DataFrame, data: Data, outcomes: Outcomes, draws: int) -> str:
    name, target = escape(rows.dataset.iloc[0]), escape(rows.target.iloc[0])
    parts = [
        f"<h2>{name}: predicting {target}</h2>",
        f"<p>{data.num_nodes:,} nodes, with a coverage of {levels(rows)} asked for. Size is the mean "
        f"{escape(size_label(rows))}.</p>",
        f'<div class="table">{readable(rows).to_html(index=False, border=0)}</div>',
    ]
    for row in rows[rows.error != ""].itertuples():
        failure = f"{row.backbone} (lifting: {row.lifting}), {row.method}, α = {row.alpha:g}: {row.error}"
        parts.append(f'<p class="error">{escape(failure)}</p>')
    parts.append(_figure(figures.comparison(rows)))
    for model, alpha, pictures in figures.of_models(rows, data, outcomes, draws):
        parts.append(f"<h3>{escape(model)}, at α = {alpha:g}</h3><section>{''.join(map(_figure, pictures))}</section>")
    return "\n".join(parts)


def report(table: pd.DataFrame, graphs: Mapping[str, Data], outcomes: Outcomes, splits: int, draws: int) -> str:
    sections = [_dataset(rows, graphs[name], outcomes, draws) for name, rows in table.groupby("dataset", sort=False)]
    return Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
        splits=f"{splits:,}", draws=f"{draws:,}", legend=escape(LEGEND), sections="\n".join(sections)
    )
