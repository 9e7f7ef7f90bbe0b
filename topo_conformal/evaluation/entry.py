"""A finished run as one `.npz` of plain arrays and JSON, so that reading it runs no code."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..io.writing import whole_file
from .run import Measurement, Outcome

_ARRAYS = ("regions", "y", "parameters", "node_sizes")


def write_entry(path: Path, outcome: Outcome) -> None:
    arrays, methods = {}, {}
    for number, (title, measured) in enumerate(outcome.measurements.items()):
        for name in _ARRAYS:
            arrays[f"{name}_{number}"] = getattr(measured, name)
        methods[repr(title)] = {
            "number": number,
            "figures": {name: float(value) for name, value in measured.figures.items()},
            "groups": measured.groups.to_dict("split"),
        }
    header = json.dumps({"name": path.name, "methods": methods})
    with whole_file(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, header=np.array(header), **arrays)


def read_entry(path: Path, titles: Iterable[str]) -> Outcome:
    """Return the measurements of the methods with these titles, in their order. A damaged file raises."""
    outcome = Outcome()
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        if stored.zip.testzip() is not None:  # NumPy may stop reading short of a member's checksum
            raise ValueError("A checksum is wrong.")
        header = json.loads(stored["header"].item())
        if header["name"] != path.name:
            raise ValueError("It holds another run.")
        for title in titles:
            method = header["methods"][repr(title)]
            arrays = {name: stored[f"{name}_{method['number']}"] for name in _ARRAYS}
            outcome.measurements[title] = Measurement(method["figures"], pd.DataFrame(**method["groups"]), **arrays)
    return outcome
