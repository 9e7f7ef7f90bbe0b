"""Finished runs on disk, under a name that changes with the data, the settings and the code."""

import inspect
import logging
import os
import pickle
import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import torch
from torch import nn
from torch_geometric.data import Data

from ..lifting.base import fingerprint
from ..lifting.registry import LIFTING_CLASSES, describe
from .entry import read_entry, write_entry
from .run import Outcome, Run

DEFAULT_FOLDER = "~/.cache/topo_conformal/runs"
MOST_BYTES = 2**30
# The user may name any folder, so only files with these names are ever deleted.
_ENTRY = re.compile(r"topo-conformal-run-[0-9a-f]{32}\.npz")
_PICKLED_ENTRY = re.compile(r"[0-9a-f]{32}\.joblib")  # as release 0.1.0 wrote them

log = logging.getLogger("topo_conformal")


def _source(kind: type) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(kind)
    return kind.__qualname__


def _described(value: Any, own: list[Any]) -> Any:
    """Return a form that hashes alike in every process. The user's own code is added to `own`."""
    if type(value) in LIFTING_CLASSES:  # a subclass is the user's own code
        return [describe(value), _described(value.settings(), own)]
    if isinstance(value, Mapping):
        return {key: _described(item, own) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_described(item, own) for item in value]
    if isinstance(value, torch.Tensor):
        coo = None if value.layout == torch.strided else value.to_sparse_coo().coalesce()
        return value.numpy(force=True) if coo is None else _described([coo.indices(), coo.values(), coo.shape], own)
    if callable(value) or (hasattr(value, "fit") and not type(value).__module__.startswith("topo_conformal")):
        own.append(value)
    if isinstance(value, nn.Module):
        state = {name: None if nn.parameter.is_lazy(item) else item for name, item in value.state_dict().items()}
        return [
            repr(value),
            getattr(value, "trained", None),
            [_source(type(part)) for part in value.modules()],
            _described(state, own),
        ]
    return [fingerprint(value), _source(type(value))] if callable(value) else value


def _writable(where: str | os.PathLike) -> Path:
    """Make the folder and try it out: permissions do not tell of a read-only or full disk."""
    folder = Path(where).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    os.listdir(folder)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"0")
    return folder


def _named_folder(where: str | os.PathLike) -> Path:
    try:
        return _writable(where)
    except (OSError, RuntimeError) as error:  # pathlib raises the latter for a home that it cannot find
        raise ValueError(
            f"The cache folder {where} cannot be used ({error}). Name a folder that you can write to, or turn the "
            "cache off with cache=False or --no-cache."
        ) from error


def _default_folder() -> Path | None:
    try:
        Path.home().stat()  # a missing home is not ours to create
        folder = _writable(DEFAULT_FOLDER)
    except (OSError, RuntimeError) as error:
        log.warning("The cache folder %s cannot be used (%s), so no run is kept.", DEFAULT_FOLDER, error)
        return None
    for path in _files(folder, _PICKLED_ENTRY):
        with suppress(OSError):
            path.unlink()
    return folder


def _files(folder: Path, names: re.Pattern[str]) -> list[Path]:
    return [path for path in folder.iterdir() if names.fullmatch(path.name) and path.is_file()]


def _mark_used(path: Path) -> None:
    now = time.time_ns()  # finer than the file system's own clock
    with suppress(OSError):  # in a shared folder, the entry may be another user's
        os.utime(path, ns=(now, now))


def _trim(folder: Path) -> None:
    """Delete the entries that were used least recently, until the others fit into `MOST_BYTES`."""
    entries = []
    for path in _files(folder, _ENTRY):
        with suppress(FileNotFoundError):  # another study may be trimming too
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if size <= MOST_BYTES:  # an entry that can never fit must not push out the others
            total += size
        if max(size, total) > MOST_BYTES:
            with suppress(OSError):
                path.unlink()


@dataclass(frozen=True)
class Cache:
    """No hash sees all that a user's code depends on, so such runs are kept only in a folder that the user `named`."""

    folder: Path | None
    named: bool
    contexts: Mapping[str, str]  # a hash of the code and the data, by the data set's name

    @classmethod
    def of(cls, where: bool | str | os.PathLike, graphs: Mapping[str, Data]) -> "Cache":
        if not where:
            return cls(None, False, {})
        folder = _default_folder() if where is True else _named_folder(where)
        code = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
        contexts = {
            name: joblib.hash([code, str(torch.__version__), _described(data.to_dict(), [])])
            for name, data in graphs.items()
        }
        return cls(folder, where is not True, contexts)

    def _path(self, dataset: str, run: Run, alpha: float) -> Path | None:
        """Each α has an entry of its own, which studies with other lists of α share."""
        if self.folder is None:
            return None
        own: list[object] = []
        try:
            key = joblib.hash([self.contexts[dataset], _described({**vars(run), "alphas": alpha}, own)])
        except (pickle.PicklingError, AttributeError, TypeError):  # as for TopoBench's classes, which it loads by path
            return None
        if own and not self.named:
            return None
        return self.folder / f"topo-conformal-run-{key}.npz"

    def get(self, dataset: str, run: Run, alpha: float) -> Outcome | None:
        path = self._path(dataset, run, alpha)
        if path is None or not path.is_file():
            return None
        try:
            outcome = read_entry(path, run.methods)
        except Exception as error:  # damage shows as any error of zipfile, zlib, NumPy or json
            log.warning("The cached run %s cannot be read (%s), so it is computed again.", path, error)
            return None
        _mark_used(path)
        return outcome

    def put(self, dataset: str, run: Run, alpha: float, outcome: Outcome) -> None:
        path = self._path(dataset, run, alpha)
        if path is None or outcome.errors:
            return
        try:
            if path.is_symlink():  # writing would replace the file that it points to
                path.unlink()
            write_entry(path, outcome)
            _mark_used(path)
            _trim(path.parent)
        except (OSError, ValueError) as error:  # a disk that has filled up must not cost the study its results
            log.warning("A run could not be kept in %s (%s).", path.parent, error)
