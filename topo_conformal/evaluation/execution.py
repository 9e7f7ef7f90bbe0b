"""Getting the outcomes of a study's runs: from the cache, from processes, or from a Dask cluster."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import joblib
from torch_geometric.data import Data

from ..progress import track
from .cache import Cache
from .run import Key, Outcome, Outcomes, Run

Finished: TypeAlias = tuple[Key, dict[float, Outcome]]


def _keyed(key: Key, run: Run, data: Data) -> Finished:
    return key, run(data)


@contextmanager
def _started(
    runs: Mapping[Key, Run], graphs: Mapping[str, Data], n_jobs: int, scheduler: str | None
) -> Iterator[Iterator[Finished]]:
    """Start the runs, and give their keys and outcomes in the order in which they finish."""
    if scheduler is None:
        parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", max_nbytes=None)
        yield parallel(joblib.delayed(_keyed)(key, run, graphs[key.dataset]) for key, run in runs.items())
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
        shared = dict(zip(graphs, client.scatter(list(graphs.values()), hash=False), strict=True))
        futures = [
            client.submit(partial(_keyed, key, run), shared[key.dataset], pure=False) for key, run in runs.items()
        ]
        yield (future.result() for future in as_completed(futures))


def outcomes_of(
    runs: Mapping[Key, Run],
    graphs: Mapping[str, Data],
    cache: Cache,
    n_jobs: int,
    scheduler: str | None,
    progress: bool,
) -> Outcomes:
    """Return the outcomes in the order of `runs`. Only those that the cache lacks are computed."""
    outcomes, missing = {}, {}
    for key, run in runs.items():
        for alpha in run.alphas:
            if outcome := cache.get(key.dataset, run, alpha):
                outcomes[key, alpha] = outcome
        if alphas := tuple(alpha for alpha in run.alphas if (key, alpha) not in outcomes):
            missing[key] = replace(run, alphas=alphas)
    with _started(missing, graphs, n_jobs, scheduler) as finished:
        for key, by_alpha in track(finished, "Evaluating", progress, len(missing)):
            for alpha, outcome in by_alpha.items():
                outcomes[key, alpha] = outcome
                cache.put(key.dataset, runs[key], alpha, outcome)
    return {(key, alpha): outcomes[key, alpha] for key, run in runs.items() for alpha in run.alphas}
