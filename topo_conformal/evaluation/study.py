"""`evaluate`: data sets × α × backbones × liftings × methods, over repeated splits."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_alpha, check_count
from ..data import split_nodes
from ..estimators.choice import BackboneChoice, LiftingChoices
from ..layer.conditions import Conditions
from ..randomness import stream
from .cache import Cache
from .datasets import Source, about, datasets_of
from .execution import outcomes_of
from .grid import Methods, check_layer, check_options, methods_of, models_of
from .naming import Several
from .outputs import Outputs
from .run import Key, Run
from .table import table_of


def _alphas(alpha: float | Sequence[float]) -> tuple[float, ...]:
    given = list(alpha) if isinstance(alpha, Sequence | np.ndarray) and not isinstance(alpha, str) else [alpha]
    if not given:
        raise ValueError("alpha is an empty list. For 90% coverage, pass alpha=0.1.")
    return tuple(dict.fromkeys(map(check_alpha, given)))


def evaluate(
    data: Several[Source],
    backbones: Several[BackboneChoice] | None = None,
    liftings: Several[LiftingChoices] = None,
    methods: Sequence[str] | Methods = ("split", "conditional", "bayes"),
    *,
    alpha: float | Sequence[float] = 0.1,
    conditions: Conditions = "auto",
    default_model: bool = True,
    splits: int = 3,
    draws: int = 100,
    sizes: tuple[float, float] = (0.4, 0.1),
    target_name: str | Mapping[str, str] | None = None,
    out: str | PathLike | Sequence[str | PathLike] | None = None,
    figures: str | PathLike | None = None,
    figure_format: str = "pdf",
    n_jobs: int = 1,
    scheduler: str | None = None,
    cache: bool | str | PathLike = True,
    random_state: int = 0,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Compare models and conformal methods. Each model is trained once a split, for all of its methods.

    Args:
        data: A labelled graph or hypergraph, a list of them, or a mapping from names to them. A file, or a name from
            `tc.datasets.NAMES`, is read. Integer labels mean classes, and floats mean values.
        backbones: Names or modules, or a mapping from titles to them. By default, one graph and one hypergraph network.
        liftings: The same for anything that the estimators take as `lifting`. A backbone is run on each that changes
            what it reads. By default, it reads the data's own hyperedges, or else lifts as with `lifting="auto"`.
        methods: Some of `"split"`, `"conditional"` and `"bayes"`, or a mapping from titles to the estimator's
            arguments that need no new training, such as `{"aps": {"nonconformity": "aps", "conditions": []}}`.
        alpha: The share of misses allowed, or a list of them. Only a model that learns from α is trained for each:
            quantiles, CF-GNN and the stack for values.
        conditions: What `"conditional"` guarantees, as in `ConformalLayer`, and so does a method of yours that names
            none. Every method is judged on their groups or, if they form none, on those of `"auto"`.
        default_model: Also run the estimator's default, with `"auto"` as its backbone and lifting. Its rows come last.
            It has no method with a posterior, and takes no `backbone_options`, `correction` or `posterior`.
        splits: The number of random splits. All models share them.
        draws: How often the nodes that are left are halved into calibration and test nodes, up to 5,000 each.
        sizes: The shares of training and validation nodes.
        target_name: What to call the target, such as `"rent (EUR)"`, or a mapping from data sets' names to that.
            By default, the column that it was read from, or `"y"`.
        out: A file to write, or a list of them: the table as `.csv`, `.json` or `.tex`, an `.html` report, or the
            figure that compares the models as `.svg`, `.pdf` or `.png`.
        figures: A folder that gets each figure of the report as a file.
        figure_format: Their format: `"pdf"`, `"svg"` or `"png"`.
        n_jobs: The number of processes; -1 for all cores. The results do not depend on it.
        scheduler: The address of a Dask scheduler, to run there.
        cache: A folder for finished runs, from which a study resumes. `True` is `~/.cache/topo_conformal/runs`,
            which keeps no run of your own module or function. Beyond 1 GiB, the least recently used runs are deleted.
        random_state: The seed.
        progress: Show a progress bar on a terminal.
        **options: More of the estimator's arguments, such as `hidden_channels` and `device`. Those that only the
            regressor has go to the data sets with values.

    Returns:
        A row for each `dataset` (with its `target` and `task`), `alpha`, `backbone`, `lifting` and `method`. It holds
        `accuracy` (or `r2`), `coverage`, `worst_group` coverage, mean `size` in the target's units, its paired
        difference `size_change` from the first row of that data set and α, and the `seconds` from training to sets.
        Each has its standard error over the splits (`_se`). A row that failed has its `error`.
    """
    alphas, splits, draws = _alphas(alpha), check_count("splits", splits), check_count("draws", draws)
    datasets, methods = datasets_of(data, target_name), methods_of(methods, conditions)
    check_options(options, methods, [dataset.target for dataset in datasets.values()])
    outputs = Outputs.checked(out, figures, figure_format, [dataset.file for dataset in datasets.values()])
    options["conditions"] = conditions
    runs = {}
    for name, dataset in datasets.items():
        with about(name, len(datasets) > 1):
            split_nodes(dataset.data, (*sizes, 1 - sum(sizes)))  # only to refuse labels or sizes that allow no split
            for changes in ({}, *methods.values()):
                check_layer(dataset, {**options, **changes})
            models = models_of(dataset, backbones, liftings, default_model, options, methods)
        for model in models:
            for split in range(splits):
                run = Run(model.options, model.methods, alphas, sizes, draws, stream(random_state, f"split {split}"))
                runs[Key(name, model.backbone, model.lifting, split)] = run
    if not runs:
        raise ValueError("There is nothing to evaluate. Name a backbone and a method; 'auto' has no 'bayes' method.")
    graphs = {name: dataset.data for name, dataset in datasets.items()}
    outcomes = outcomes_of(runs, graphs, Cache.of(cache, graphs), n_jobs, scheduler, progress)
    table = table_of(datasets, runs, outcomes)
    outputs.write(table, graphs, outcomes, splits, draws)
    return table
