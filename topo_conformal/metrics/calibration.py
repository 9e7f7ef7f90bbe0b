"""Does a predictive distribution mean what it says, and how sharp is it?"""

import numpy as np
import pandas as pd
from scipy import special
from torch.distributions import Bernoulli, Categorical, Normal

from ..checks import AnyArray, as_array, check_count, check_finite


def _labels(y: AnyArray, rows: int) -> np.ndarray:
    y = as_array(y).ravel()
    if len(y) != rows or not rows:
        raise ValueError(f"Got {len(y)} labels for {rows} predictions. Pass the predictive of the labelled nodes only.")
    check_finite("the labels", y, "Use labelled nodes only.")
    return y


def standardised_errors(normal: Normal, y: AnyArray) -> np.ndarray:
    if not isinstance(normal, Normal):
        raise TypeError(f"Expected a torch.distributions.Normal, got {type(normal).__name__}.")
    mean = as_array(normal.mean).ravel()
    return (_labels(y, len(mean)) - mean) / as_array(normal.stddev).ravel()


def class_table(predictive: Categorical | Bernoulli, y: AnyArray) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities [m, classes] and integer labels [m]."""
    if not isinstance(predictive, Categorical | Bernoulli):
        raise TypeError(f"Expected a Categorical or a Bernoulli, got {type(predictive).__name__}.")
    table = as_array(predictive.probs)
    if isinstance(predictive, Bernoulli):
        table = np.column_stack([1 - table.ravel(), table.ravel()])
    y = _labels(y, len(table))
    if not np.isin(y, np.arange(table.shape[1])).all():
        raise ValueError(f"The labels must be classes from 0 to {table.shape[1] - 1}. Use labelled nodes only.")
    return table, y.astype(np.int64)


def empirical_frequency_regression(normal: Normal, y: AnyArray, bins: int = 20) -> pd.DataFrame:
    """For `bins` + 1 levels from 0 to 1 (`predicted`), return the share of y at or under that quantile (`observed`)."""
    errors = np.sort(standardised_errors(normal, y))
    levels = np.linspace(0, 1, check_count("bins", bins) + 1)
    return pd.DataFrame(
        {"predicted": levels, "observed": np.searchsorted(errors, special.ndtri(levels), "right") / len(errors)}
    )


def empirical_frequency_binary_classification(
    predictive: Categorical | Bernoulli, y: AnyArray, bins: int = 10, positive: int | None = None
) -> pd.DataFrame:
    """Return each probability bin's `centre`, `count`, mean probability (`predicted`) and mean label (`observed`).

    The class `positive` is set against the rest; with two classes it is 1. A bin includes its upper edge, the
    first one also 0, and an empty bin has NaN.
    """
    table, y = class_table(predictive, y)
    if positive is None and table.shape[1] != 2:
        raise ValueError(f"There are {table.shape[1]} classes. Name the one to set against the rest, as in positive=0.")
    positive = 1 if positive is None else positive
    edges = np.arange(check_count("bins", bins) + 1) / bins
    places = np.searchsorted(edges[1:-1] + 1e-7, table[:, positive])  # a float32 0.3 lies just above 0.3
    groups = pd.DataFrame({"predicted": table[:, positive], "observed": y == positive}).groupby(places)
    counts = pd.DataFrame({"centre": (edges[:-1] + edges[1:]) / 2, "count": np.bincount(places, minlength=bins)})
    return counts.join(groups.mean())


def sharpness_regression(normal: Normal) -> float:
    """Return the mean predictive variance."""
    return float(as_array(normal.variance).mean())


def sharpness_classification(predictive: Categorical | Bernoulli, y: AnyArray) -> np.ndarray:
    """Return, for each class, the mean probability that its own nodes give it; NaN for a class without nodes."""
    table, y = class_table(predictive, y)
    return pd.Series(table[np.arange(len(y)), y]).groupby(y).mean().reindex(range(table.shape[1])).to_numpy()
