"""The data sets of a study, each with its name and the name of its target."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from torch_geometric.data import Data

from ..checks import check_choice
from ..data import as_data
from ..data.hosts import Graph, topobench
from ..io import read_graph
from ..targets import Target, target_of
from .naming import Several, titled

Source: TypeAlias = "Graph | str | PathLike"


@dataclass(frozen=True)
class Dataset:
    name: str
    data: Data
    target: Target
    target_name: str
    file: str | PathLike | None


@contextmanager
def about(name: str, several: bool) -> Iterator[None]:
    """Say in an error which data set it is about, if there are several."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if not several:
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Data set {name!r}: {error}") from error


def _title(source: Source) -> str:
    if isinstance(source, str | PathLike):
        return Path(source).stem
    name = getattr(source, "name", None)  # PyG's data sets and NetworkX's graphs have one
    return name if isinstance(name, str) and name else "data"


def _dataset(name: str, source: Source, target_name: str | None) -> Dataset:
    file = source if isinstance(source, str | PathLike) else None
    data = as_data(source) if file is None else read_graph(file)
    column = data.encoding.target if "encoding" in data else None
    return Dataset(name, data, target_of(data.y), str(target_name or column or "y"), file)


def datasets_of(sources: Several[Source], target_name: str | Mapping[str, str] | None) -> dict[str, Dataset]:
    """Return one graph, a list of graphs or a mapping of them by name. Files and named data sets are read."""
    by_name = titled([sources] if topobench.is_item(sources) else sources, _title)
    if not by_name:
        raise ValueError("There is no data set to evaluate on. Pass a graph, or a list of graphs.")
    target_names = target_name if isinstance(target_name, Mapping) else dict.fromkeys(by_name, target_name)
    for name in target_names:
        check_choice("data set in target_name", name, by_name)
    datasets = {}
    for name, source in by_name.items():
        with about(name, len(by_name) > 1):
            datasets[name] = _dataset(name, source, target_names.get(name))
    return datasets
