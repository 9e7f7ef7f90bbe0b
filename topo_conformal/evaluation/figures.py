"""The figures of a study, which its report shows and which can be saved as files."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch_geometric.data import Data

from .. import plots
from ..plots.axes import legend, literal
from ..plots.comparison import model_name
from .naming import unused
from .run import Measurement, Outcomes
from .summary import size_label

# Without a date or random ids, the same study gives the same file.
_METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@dataclass(frozen=True)
class Picture:
    """A figure that is drawn only when it is rendered, so that a large study holds one at a time."""

    name: str
    caption: str
    inches: tuple[float, float]
    draw: Callable[[Figure], object]

    def rendered(self, file_format: str) -> bytes:
        """Return the file. Its text stays text, and a PDF has none of the Type 3 fonts that publishers refuse."""
        file = io.BytesIO()
        with matplotlib.rc_context(
            {"text.usetex": False, "pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "topo_conformal"}
        ):
            figure = Figure(self.inches, layout="constrained")
            self.draw(figure)
            figure.savefig(file, format=file_format, dpi=130, metadata=_METADATA[file_format], bbox_inches="tight")
        return file.getvalue()


def _compare(rows: pd.DataFrame, panels: list[Axes]) -> None:
    labels = {"size": f"mean {size_label(rows)}", "coverage": "coverage", "worst_group": "coverage of the worst group"}
    for ax, (column, label) in zip(panels, labels.items(), strict=True):
        plots.comparison_plot(rows, column, ax).set_xlabel(literal(label), wrap=True)
        ax.legend_ = None  # the figure has one for all panels
    for ax in panels[1:]:
        ax.tick_params(labelleft=False)
    panels[0].set_title(literal(f"{rows.dataset.iloc[0]}, α = {rows.alpha.iloc[0]:g}"), loc="left", fontweight="bold")


def comparison(table: pd.DataFrame) -> Picture:
    """Return the figure that compares the models, with a row of panels for each data set and α."""
    parts = [rows for _, rows in table.groupby(["dataset", "alpha"], sort=False)]
    heights = [0.42 * len(rows.drop_duplicates(["backbone", "lifting"])) for rows in parts]
    longest_name = max(len(model_name(row.backbone, row.lifting)) for row in table.itertuples())

    def draw(figure: Figure) -> None:
        grid = figure.subplots(len(parts), 3, squeeze=False, height_ratios=heights, width_ratios=[1.5, 1, 1])
        for rows, panels in zip(parts, grid, strict=True):
            _compare(rows, list(panels))
        legend(figure, grid[0, 0].containers, parts[0].method.unique(), loc="outside upper right", ncols=5)

    caption = (
        "The models compared, over all splits. A bar reaches one standard error to each side, and the line is the "
        "coverage that was asked for."
    )
    return Picture("comparison", caption, (8.5 + 0.08 * longest_name, 0.3 + sum(heights) + 0.9 * len(parts)), draw)


def _coverage_caption(draws: int) -> str:
    if draws == 1:
        return "Coverage by group in one draw. The grey band is what chance allows."
    return (
        f"Coverage by group, pooled over {draws:,} draws. The grey band is what chance allows in that mean: to its "
        "left, a method covers too little of the group on this graph."
    )


def _of_one_model(results: Mapping[str, Measurement], data: Data, alpha: float, draws: int, size: str) -> list[Picture]:
    names = list(results)
    first, last = results[names[0]], results[names[-1]]
    shown = "conditional" if "conditional" in results else names[0]
    groups = {name: result.groups for name, result in results.items()}
    regions = {name: result.regions for name, result in results.items()}
    # Methods without a posterior of their own share the model's probabilities, and one curve would hide the other.
    other = None if np.array_equal(first.parameters, last.parameters) else last.predictive
    curves = ("model", "") if other is None else (names[0], names[-1])
    inches = (5.6, 3.8)
    return [
        Picture(
            "coverage",
            _coverage_caption(draws),
            (5.6, max(3.8, 1.2 + 0.2 * len(first.groups))),
            lambda figure: plots.coverage_plot(groups, alpha, ax=figure.add_subplot(), draws=draws),
        ),
        Picture(
            "sizes",
            "Sizes on the test nodes of one draw.",
            inches,
            lambda figure: plots.size_plot(regions, figure.add_subplot()).set_xlabel(literal(size)),
        ),
        Picture(
            "calibration",
            "The model's own probabilities, before any conformal step. Calibrated ones lie on the diagonal.",
            inches,
            lambda figure: plots.calibration_plot(
                first.predictive, first.y, other, names=curves, ax=figure.add_subplot()
            ),
        ),
        Picture(
            "nodes",
            f"Where the model is unsure: each node's size under the method '{shown}'.",
            inches,
            lambda figure: plots.node_plot(data, results[shown].node_sizes, size, figure.add_subplot()),
        ),
    ]


def of_models(
    rows: pd.DataFrame, data: Data, outcomes: Outcomes, draws: int
) -> Iterator[tuple[str, float, list[Picture]]]:
    """Yield each model's name, an α, and its figures on the first split, for the rows of one data set."""
    for (key, alpha), outcome in outcomes.items():
        if key.dataset == rows.dataset.iloc[0] and key.split == 0 and outcome.measurements:
            pictures = _of_one_model(outcome.measurements, data, alpha, draws, size_label(rows))
            yield model_name(key.backbone, key.lifting), alpha, pictures


def _plain(name: str) -> str:
    """Return a name that is safe in a path and in LaTeX, and that no file system takes for another by its case."""
    return re.sub(r"\W+", "-", name.lower())[:30].strip("-") or "unnamed"


def by_file_name(table: pd.DataFrame, graphs: Mapping[str, Data], outcomes: Outcomes, draws: int) -> dict[str, Picture]:
    """Return every figure of the report under a name of its own, without a suffix."""
    files: dict[str, Picture] = {}
    for dataset, rows in table.groupby("dataset", sort=False):
        named = [(_plain(dataset), comparison(rows))]
        for model, alpha, pictures in of_models(rows, graphs[dataset], outcomes, draws):
            named += [(f"{_plain(dataset)}_{_plain(model)}_alpha{alpha:g}", picture) for picture in pictures]
        for stem, picture in named:
            files[unused(f"{stem}_{picture.name}", files, "_")] = picture
    return files
