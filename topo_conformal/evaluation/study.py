"""`evaluate`: backbones × liftings × methods, over repeated splits."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from torch_geometric.data import Data

from ..automatic import is_auto
from ..checks import check_alpha, check_choice, check_count
from ..data import as_data, has_hyperedges, is_native_hypergraph
from ..estimators import estimator_for
from ..estimators.base import LAYER_PARAMETERS
from ..estimators.choice import needs_hyperedges
from ..io.writing import check_output, whole_file, write_table
from ..lifting import HypergraphKernelLifting
from ..progress import track
from ..randomness import stream
from ..targets import Classification, Target, target_of
from .cache import Cache
from .run import Outcome, Run

METHODS: dict[str, dict[str, Any]] = {
    "split": {"conditions": []},
    "conditional": {"conditions": "auto"},
    "bayes": {"conditions": [], "posterior": "laplace"},
}
SUFFIXES = (".csv", ".json", ".html")


def _named(items: Any) -> dict[str, Any]:
    if isinstance(items, Mapping):
        return dict(items)
    named: dict[str, Any] = {}
    for item in items if isinstance(items, list | tuple) else [items]:
        name = (
            item if isinstance(item, str) else "none" if item is None else type(getattr(item, "module", item)).__name__
        )
        if isinstance(item, HypergraphKernelLifting):
            name = repr(item).partition("(")[2][:-1]
        named[f"{name} {len(named) + 1}" if name in named else name] = item
    return named


def _models(data: Data, backbones: Any, liftings: Any) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
    """Yield the names and arguments of each model. A backbone that reads no hyperedges is trained once."""
    if backbones is None:  # for values, the networks that keep a node's own features apart
        plain, lifted = ("gcn", "unigcn") if isinstance(target_of(data.y), Classification) else ("graphsage", "unisage")
        backbones = ["mlp" if is_native_hypergraph(data) else plain, lifted]
    if liftings is None:
        liftings = {"given": None} if has_hyperedges(data) else [HypergraphKernelLifting(k=8)]
    for name, backbone in _named(backbones).items():
        for title, lifting in _named(
            liftings if is_auto(backbone) or needs_hyperedges(backbone, data) else None
        ).items():
            if (
                lifting is not None
                or has_hyperedges(data)
                or not needs_hyperedges(backbone, data)
                or len(_named(liftings)) == 1
            ):
                yield (name, title), {"backbone": backbone, "lifting": lifting}


def _keyed(key: tuple, run: Run, data: Data) -> tuple[tuple, Outcome]:
    return key, run(data)


@contextmanager
def _started(
    runs: Mapping[tuple, Run], data: Data, n_jobs: int, scheduler: str | None
) -> Iterator[Iterator[tuple[tuple, Outcome]]]:
    """Start the runs, and give their keys and outcomes in the order in which they finish."""
    tasks = [partial(_keyed, key, run) for key, run in runs.items()]
    if scheduler is None:
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
        yield parallel(joblib.delayed(task)(data) for task in tasks)
        return
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError('A scheduler needs Dask. In the checkout, run: pip install ".[dask]"') from error
    # Not through joblib, which runs everything on the client if the cluster has a single thread.
    with Client(scheduler, timeout=10) as client:
        try:
            client.submit(int, pure=False).result(timeout=10)  # an adaptive cluster starts a worker only for a task
        except TimeoutError as error:
            if not client.nthreads():  # otherwise the workers are only busy
                raise TimeoutError(f"The Dask cluster at {scheduler} has no worker. Start one.") from error
        [shared] = client.scatter([data], hash=False)
        futures = [client.submit(task, shared, pure=False) for task in tasks]
        yield (future.result() for future in as_completed(futures))


def _check_options(options: Mapping[str, Any], methods: Mapping[str, Mapping[str, Any]], target: Target) -> None:
    changeable = {*LAYER_PARAMETERS, "posterior"} - {"alpha", "random_state"}
    for name in options:
        check_choice("keyword", name, set(estimator_for(target)().get_params()) - {"backbone", "lifting"})
    for title, changes in methods.items():
        if fixed := set(changes) - changeable:
            raise ValueError(
                f"The method {title!r} cannot change {fixed.pop()!r} after training. It can change: "
                f"{', '.join(sorted(changeable))}."
            )
        overridden = {*changes, "weights"} if is_auto(changes.get("conditions")) else set(changes)
        if clash := set(options) & overridden:
            raise ValueError(
                f"The method {title!r} would override {clash.pop()}=. Give methods of your own, as in "
                f"methods={{'mine': {{...}}}}."
            )


def _table(runs: Mapping[tuple, Run], outcomes: Mapping[tuple, Outcome]) -> pd.DataFrame:
    names, rows, errors = ["backbone", "lifting", "method"], {}, {}
    for key, run in runs.items():
        for method in run.methods:
            measured = outcomes[key].measurements.get(method)
            rows[*key[:2], method, key[2]] = measured.figures if measured else {"size": float("nan")}
            if not measured:
                errors[*key[:2], method] = outcomes[key].errors[method]
    figures = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows, names=[*names, "split"]))
    if figures["size"].isna().all():
        raise ValueError(f"Every run failed. The first: {next(iter(errors.values()))}")
    reference = figures["size"].droplevel("split").dropna().index[0]
    sizes = figures["size"].unstack("split")
    figures["size_change"] = (sizes - sizes.loc[reference]).stack(future_stack=True)
    order = [
        name
        for name in ("accuracy", "r2", "coverage", "worst_group", "size", "size_change", "seconds")
        if name in figures
    ]
    groups = figures[order].groupby(names, sort=False)
    table = groups.mean().join(groups.sem().add_suffix("_se"))[[name + end for name in order for end in ("", "_se")]]
    for (backbone, lifting, method), error in errors.items():
        warnings.warn(f"{backbone} (lifting: {lifting}), {method} failed. {error}", RuntimeWarning, stacklevel=3)
    return table.assign(error=[errors.get(key, "") for key in table.index]).reset_index()


def evaluate(
    data: Any,
    backbones: Any = None,
    liftings: Any = None,
    methods: Sequence[str] | Mapping[str, Mapping[str, Any]] = tuple(METHODS),
    *,
    alpha: float = 0.1,
    splits: int = 3,
    draws: int = 100,
    sizes: tuple[float, float] = (0.4, 0.1),
    out: str | PathLike | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
    cache: bool | str | PathLike = True,
    random_state: int = 0,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Compare models and conformal methods. Each model is trained once a split, for all of its methods.

    Args:
        data: A labelled graph or hypergraph. Integer labels mean classes, and floats mean values.
        backbones: Names or modules, or a mapping from titles to them. By default, one graph and one hypergraph network.
        liftings: The same for `HypergraphKernelLifting`s, which the hypergraph backbones and `"auto"` are run on.
            By default, the data's own hyperedges, or else the heat kernel with `k=8`.
        methods: Some of `"split"`, `"conditional"` and `"bayes"`, or a mapping from titles to the estimator's
            arguments that need no new training, such as `{"aps": {"nonconformity": "aps", "conditions": []}}`.
        alpha: The share of misses allowed.
        splits: The number of random splits. All models share them.
        draws: How often the nodes that are left are halved into calibration and test nodes, up to 5,000 each.
        sizes: The shares of training and validation nodes.
        out: Also write a `.csv`, a `.json`, or an `.html` report with figures.
        n_jobs: The number of processes; -1 for all cores. The figures do not depend on it.
        scheduler: The address of a Dask scheduler, to run there.
        cache: A folder for finished runs, from which a study resumes. `True` is `~/.cache/topo_conformal/runs`,
            which keeps no run of your own module or function. Beyond 1 GiB, the least recently used runs are deleted.
        random_state: The seed.
        progress: Show a progress bar on a terminal.
        **options: More of the estimator's arguments, such as `hidden_channels` and `device`.

    Returns:
        A row for each backbone, lifting and method: `accuracy` (or `r2`), `coverage`, `worst_group` coverage, mean
        `size`, its paired difference `size_change` from the first row, and the `seconds` from training to sets.
        Each has its standard error over the splits (`_se`). A row that failed has its `error`.
    """
    data = as_data(data)
    methods = (
        methods
        if isinstance(methods, Mapping)
        else {m: METHODS[check_choice("method", m, METHODS)] for m in _named(methods)}
    )
    _check_options(options, methods, target_of(data.y))
    if out is not None:
        check_output(out, SUFFIXES)
    options["alpha"], runs = check_alpha(alpha), {}
    for names, model in _models(data, backbones, liftings):
        # A stack is not one network, so it has no posterior.
        usable = {
            name: changes
            for name, changes in methods.items()
            if not (is_auto(model["backbone"]) and "posterior" in changes)
        }
        for split in range(check_count("splits", splits)):
            runs[*names, split] = Run(
                {**options, **model}, usable, sizes, check_count("draws", draws), stream(random_state, f"split {split}")
            )
    if not any(run.methods for run in runs.values()):
        raise ValueError("There is nothing to evaluate. Name a backbone and a method; 'auto' has no 'bayes' method.")
    store = Cache.of(cache, data)
    outcomes = {key: outcome for key, run in runs.items() if (outcome := store.get(run))}
    missing = {key: run for key, run in runs.items() if key not in outcomes}
    with _started(missing, data, n_jobs, scheduler) as finished:
        for key, outcome in track(finished, "Evaluating", progress, len(missing)):
            outcomes[key] = outcome
            store.put(runs[key], outcome)
    table = _table(runs, outcomes)
    if out is not None:
        _write(table, {key[:2]: outcomes[key] for key in runs if key[2] == 0}, data, alpha, draws, Path(out))
    return table


def _write(
    table: pd.DataFrame, first_split: Mapping[tuple, Outcome], data: Data, alpha: float, draws: int, path: Path
) -> None:
    if path.suffix.lower() == ".csv":
        return write_table(table, path)
    from .report import report  # matplotlib takes a while to import

    text = (
        table.to_json(orient="records", indent=2)
        if path.suffix.lower() == ".json"
        else report(table, first_split, data, alpha, draws)
    )
    with whole_file(path) as unfinished:
        unfinished.write_text(text, "utf-8")
