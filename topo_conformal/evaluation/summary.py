"""A study's table as people read it."""

import pandas as pd

LEGEND = (
    "± is the standard error over splits. The worst group is the least covered of those that the conditional "
    "method guarantees. Size is the mean set size or interval length; its change is from the first row."
)


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table as text, each figure with its standard error."""

    def cell(row: pd.Series, name: str) -> str:
        digits = ".3g" if name.startswith("size") and not 0.1 < row["size"] < 1000 else ".3f"
        value, error = row[name], row[f"{name}_se"]
        if pd.isna(value) or name == "seconds":
            return "-" if pd.isna(value) else f"{value:.1f}"
        text = f"{value:+{digits}}" if name == "size_change" else f"{value:{digits}}"
        return f"{text} ±{error:{digits}}" if pd.notna(error) else text

    figures = [name.removesuffix("_se") for name in table if name.endswith("_se")]
    cells = {name.replace("_", " "): table.apply(cell, axis=1, name=name) for name in figures}
    return table[["backbone", "lifting", "method"]].assign(**cells)
