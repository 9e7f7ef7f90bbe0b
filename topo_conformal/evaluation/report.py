"""The HTML report: one file, with no script and nothing to fetch."""

import base64
import io
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from torch_geometric.data import Data

from .. import plots
from .run import Measurement, Outcome
from .summary import LEGEND, readable


def _figure(caption: str, draw: Callable[[Any], Any], height: float = 3.8) -> str:
    figure, image = Figure((5.6, height), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(image, format="png", dpi=130)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
    return (
        f'<figure><img src="data:image/png;base64,{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
    )


def _coverage_caption(draws: int) -> str:
    if draws == 1:
        return "Coverage by group in one draw. The grey band is what chance allows."
    return (
        f"Coverage by group, pooled over {draws:,} draws. The grey band is what chance allows in that mean: to its "
        "left, a method covers too little of the group on this graph."
    )


def _section(title: str, results: Mapping[str, Measurement], data: Data, alpha: float, draws: int) -> str:
    names = list(results)
    first = results[names[0]]
    last = results[names[-1]]
    shown = "conditional" if "conditional" in results else names[0]
    groups, regions = (
        {name: getattr(result, part) for name, result in results.items()} for part in ("groups", "regions")
    )
    other = last.predictive if len(names) > 1 else None
    figures = [
        _figure(
            _coverage_caption(draws),
            lambda ax: plots.coverage_plot(groups, alpha, ax=ax, draws=draws),
            max(3.8, 1.2 + 0.2 * len(first.groups)),
        ),
        _figure("Sizes on the test nodes of one draw.", lambda ax: plots.size_plot(regions, ax)),
        _figure(
            "The model's own probabilities, before any conformal step. Calibrated ones lie on the diagonal.",
            lambda ax: plots.calibration_plot(first.predictive, first.y, other, names=(names[0], names[-1]), ax=ax),
        ),
        _figure(
            f"Where the model is unsure: each node's size under the method '{shown}'.",
            lambda ax: plots.node_plot(data, results[shown].node_sizes, "size", ax),
        ),
    ]
    return f"<h2>{escape(title)}</h2><section>{''.join(figures)}</section>"


def report(table: pd.DataFrame, first_split: Mapping[tuple, Outcome], data: Data, alpha: float, draws: int) -> str:
    sections = [
        _section(
            backbone if lifting == "none" else f"{backbone}, lifting: {lifting}",
            outcome.measurements,
            data,
            alpha,
            draws,
        )
        for (backbone, lifting), outcome in first_split.items()
        if outcome.measurements
    ]
    failures = [
        f"<p class=error>{escape(f'{row.backbone}, {row.method}: {row.error}')}</p>"
        for row in table.itertuples()
        if row.error
    ]
    return Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
        nodes=f"{data.num_nodes:,}",
        level=f"{100 * (1 - alpha):g}%",
        table=readable(table).to_html(index=False, border=0) + "".join(failures),
        legend=escape(LEGEND),
        sections="\n".join(sections),
    )
