"""Writing and reading the one file. Reading builds only registered parts, and runs no code from the file."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from ..io.npz import read_arrays
from ..io.writing import whole_file
from ..version import __version__
from . import from_format_1, schema  # noqa: F401 (the schema registers its parts)
from .codec import Arrays, Json, Reader, Writer, WrongModuleError, holds_code

FORMAT = 2
_MANIFEST = "topo_conformal"
# For each earlier format, a pure function that gives the manifest and the arrays of the next.
_UPGRADES: dict[int, Callable[[Json, Arrays], tuple[Json, Arrays]]] = {1: from_format_1.upgraded}


def write(path: str | PathLike, model: object, own: Mapping[str, object]) -> None:
    """`own` holds the arguments that are the user's code. The file only refers to them."""
    names: dict[int, str | tuple[str, int]] = {id(value): name for name, value in own.items()}
    for name, value in own.items():
        if isinstance(value, list | tuple):  # a model may keep one entry, as it does the lifting that it chose
            names = {id(entry): (name, place) for place, entry in enumerate(value) if holds_code(entry)} | names
    writer = Writer(names)
    manifest = {"format": FORMAT, "version": __version__, "needs": list(own), "model": writer(model)}
    arrays: dict = {_MANIFEST: np.frombuffer(json.dumps(manifest).encode(), np.uint8), **writer.arrays}
    with whole_file(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **arrays)


@contextmanager
def refusing_damage(path: str | PathLike) -> Iterator[None]:
    try:
        yield
    except WrongModuleError:
        raise
    except Exception as error:  # what goes wrong depends on which byte is
        raise ValueError(f"{path} is damaged ({type(error).__name__}: {error}). Save the model again.") from error


def read(path: str | PathLike, own: Mapping[str, object], device: torch.device | str) -> object:
    arrays = read_arrays(Path(path))
    if _MANIFEST not in arrays:
        raise ValueError(f"{path} is not a saved model. For a graph, use tc.read_graph.")
    with refusing_damage(path):
        manifest = json.loads(arrays.pop(_MANIFEST).tobytes())
        written_in, needs = int(manifest["format"]), list(manifest["needs"])
    if written_in > FORMAT:
        raise ValueError(
            f"{path} has format {written_in}, and this version reads up to format {FORMAT}. Upgrade topo-conformal."
        )
    if set(own) != set(needs):
        keywords = "".join(f", {name}=..." for name in needs)
        raise ValueError(
            "A model file holds no code, so the model's own functions and modules, and only those, are passed again: "
            f"tc.load(path{keywords})."
        )
    with refusing_damage(path):
        for earlier in range(written_in, FORMAT):
            manifest, arrays = _UPGRADES[earlier](manifest, arrays)
        return Reader(own, arrays, device)(manifest["model"])
