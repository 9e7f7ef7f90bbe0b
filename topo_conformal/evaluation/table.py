"""From the outcomes of the runs to a study's table of means and standard errors."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from .datasets import Dataset
from .run import Key, Outcomes, Run

_PANEL = ["dataset", "target", "task", "alpha"]  # sizes compare only where these agree
_ROW = [*_PANEL, "backbone", "lifting", "method"]
_FIGURES = ("accuracy", "r2", "coverage", "worst_group", "size", "size_change", "seconds")


def _by_split(datasets: Mapping[str, Dataset], runs: Mapping[Key, Run], outcomes: Outcomes) -> pd.DataFrame:
    rows = []
    for (key, alpha), outcome in outcomes.items():
        dataset = datasets[key.dataset]
        place = {**key._asdict(), "target": dataset.target_name, "task": dataset.target.name, "alpha": alpha}
        for method in runs[key].methods:
            measured = outcome.measurements.get(method)
            figures = measured.figures if measured else {"size": np.nan}
            rows.append({**place, "method": method, **figures, "error": outcome.errors.get(method)})
    return pd.DataFrame(rows)


def _with_size_change(panel: pd.DataFrame) -> pd.DataFrame:
    """Add each size's difference from that of the first row with a size, on the same split."""
    row = panel.groupby(_ROW, sort=False).ngroup()
    reference = panel[row == row[panel["size"].notna()].min()].set_index("split")["size"]
    return panel.assign(size_change=panel["size"] - reference.reindex(panel.split).to_numpy())


def table_of(datasets: Mapping[str, Dataset], runs: Mapping[Key, Run], outcomes: Outcomes) -> pd.DataFrame:
    """Return a row for each data set, α, model and method, and warn of each row that failed."""
    splits = _by_split(datasets, runs, outcomes)
    if splits["size"].isna().all():
        raise ValueError(f"Every run failed. The first: {splits.error[0]}")
    splits = pd.concat(_with_size_change(panel) for _, panel in splits.groupby(_PANEL, sort=False))
    rows = splits.groupby(_ROW, sort=False)
    columns: dict[str, pd.Series] = {}
    for name in _FIGURES:
        if name in splits:
            columns |= {name: rows[name].mean(), f"{name}_se": rows[name].sem()}
    table = pd.DataFrame({**columns, "error": rows.error.first().fillna("")}).reset_index()
    for row in table[table.error != ""].itertuples():
        warnings.warn(
            f"{row.backbone} (lifting: {row.lifting}), {row.method} failed on {row.dataset} at alpha={row.alpha:g}. "
            f"{row.error}",
            RuntimeWarning,
            stacklevel=3,
        )
    return table
