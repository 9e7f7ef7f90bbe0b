"""The options of `evaluate`, parted into those of each data set."""

from argparse import Namespace
from pathlib import Path

from .arguments import FILES


def _one_each(options: Namespace, name: str, count: int) -> list[str | None]:
    """Return an option's value for each data set, from one for all or one for each."""
    values = getattr(options, name) or [None]
    if len(values) not in (1, count):
        raise ValueError(
            f"--{name.replace('_', '-')} has {len(values)} values for {count} data set(s). Give one for all of them, "
            "or one for each."
        )
    return values * count if len(values) == 1 else values


def _sources(options: Namespace) -> tuple[str, list[str]]:
    """Return the option that names the data sets, and its files."""
    roles = [role for role in FILES if getattr(options, role)]
    if len(roles) > 1 or (options.nodes and not roles):
        raise ValueError("Give one of: graph files or data sets, --edges (with --nodes), --incidences or --hyperedges.")
    if not roles:
        return "graph", ["synthetic_values" if options.task == "regression" else "synthetic"]
    return roles[0], getattr(options, roles[0])


def _names(files: list[str], targets: list[str | None]) -> list[str]:
    """Name the data sets by their files, as briefly as tells them apart."""
    stems = [Path(file).stem for file in files]
    with_targets = [f"{stem}, {target}" for stem, target in zip(stems, targets, strict=True)]
    for names in (stems, files, with_targets):
        if len(set(names)) == len(names):
            return names
    return [f"{stem} {place + 1}" for place, stem in enumerate(stems)]


def each_dataset(options: Namespace) -> dict[str, Namespace]:
    """Return the options that a command would have for each data set alone, by the data set's name."""
    role, files = _sources(options)
    targets, target_names = (_one_each(options, name, len(files)) for name in ("target", "target_name"))
    if len(files) > 1 and options.nodes:
        nodes = [[table] for table in _one_each(options, "nodes", len(files))]
    else:  # one data set joins all of its node tables
        nodes = [options.nodes] * len(files)
    parted = {}
    for place, name in enumerate(_names(files, targets)):
        own = {"nodes": nodes[place], "target": targets[place], "target_name": target_names[place]}
        parted[name] = Namespace(**vars(options) | dict.fromkeys(FILES) | {role: files[place]} | own)
    return parted
