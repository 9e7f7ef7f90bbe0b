"""Do the labelled nodes look like the nodes that are predicted? The guarantee assumes so."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import stats
from sklearn.utils.extmath import randomized_svd
from torch_geometric.data import Data

from ..checks import check_alpha
from ..data import degrees, feature_matrix, neighbour_mean
from ..data.graph import has_links
from ..data.nodes import Nodes
from ..estimators import ConformalNodeEstimator
from ..propagation import closeness
from ..randomness import generator

Traits: TypeAlias = dict[str, np.ndarray]  # a number for each node, by name

_MOST_FEATURES, _MOST_NODES = 64, 20_000


def feature_traits(data: Data) -> Traits:
    """Return the features by name or, if they are many or sparse, their eight leading directions."""
    if data.x is None or not data.x.numel():
        return {}
    x = feature_matrix(data)
    if sp.issparse(x) or x.shape[1] > _MOST_FEATURES:
        return {
            f"feature direction {place + 1}": column
            for place, column in enumerate(randomized_svd(x, 8, random_state=0)[0].T)
        }
    return dict(
        zip(getattr(data, "feature_names", [f"feature {place}" for place in range(x.shape[1])]), x.T, strict=True)
    )


def thinned(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // _MOST_NODES]


def _compared(samples: dict[str, tuple[np.ndarray, np.ndarray]], level: float, columns: list[str]) -> pd.DataFrame:
    """Return the traits whose two samples differ, by Kolmogorov-Smirnov tests with Bonferroni's correction."""
    rows = []
    for name, (first, second) in samples.items():
        if min(len(first), len(second)) > 1:
            p_value = stats.ks_2samp(thinned(first), thinned(second), method="asymp").pvalue
            rows.append((name, first.mean(), second.mean(), min(1, len(samples) * p_value)))
    found = pd.DataFrame(rows, columns=["trait", *columns, "p_value"])
    return found[found.p_value < check_alpha(level)].sort_values("p_value", ignore_index=True)


def _labelled_neighbours(data: Data, labelled: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of labelled neighbours, for some labelled and some unlabelled nodes.

    Two linked nodes each count the other, which would give the test too many false alarms. So one random half of
    the nodes is counted, and the other half is compared.
    """
    counted = generator(seed, "half").random(data.num_nodes) < 0.5
    mean = neighbour_mean(data)
    known, total = mean @ (counted & labelled), mean @ counted
    compared = ~counted & (total > 1e-9)
    share = known[compared] / total[compared]
    return share[labelled[compared]], share[~labelled[compared]]


def labelling_differences(data: Data, labelled: np.ndarray, level: float = 0.01, seed: int = 0) -> pd.DataFrame:
    """Return the ways in which the nodes of the mask `labelled` differ from the others by more than chance.

    It compares degree, the share of labelled neighbours, and the features. It needs no model and reads no label, so
    it may decide how the labelled nodes are split. If they are a random sample, it finds something with a
    probability of at most about `level`.
    """
    traits = feature_traits(data)
    samples = {name: (values[labelled], values[~labelled]) for name, values in traits.items()}
    if has_links(data):
        degree = degrees(data)
        samples[_unused("degree", traits)] = (degree[labelled], degree[~labelled])
        samples["share of labelled neighbours"] = _labelled_neighbours(data, labelled, seed)
    return _compared(samples, level, ["labelled_mean", "unlabelled_mean"])


def _unused(name: str, features: Traits) -> str:
    return f"{name} (built in)" if name in features else name


def differences(model: ConformalNodeEstimator, nodes: Nodes, level: float = 0.01) -> pd.DataFrame:
    """Return the ways in which a model's calibration nodes differ from `nodes` by more than chance.

    Kolmogorov-Smirnov tests compare degree, closeness to the nodes of `fit`, the predictions, and the features,
    with Bonferroni's correction at `level`. For a model that can propagate labels, the weight that its kernel gives to
    other calibration nodes is compared too. An empty result is no proof: labels may differ where nothing else does.
    """
    _, state, rows = model._layer_for(nodes, None)
    data, traits = state.for_layer(), feature_traits(state.data)
    own = {"prediction": state.predictive.predictions(), "uncertainty": state.predictive.uncertainty()}
    if has_links(data):
        used = np.isin(np.arange(data.num_nodes), model.used_)
        own |= {"degree": degrees(data), "share of neighbours with training labels": neighbour_mean(data) @ used}
    traits |= {_unused(name, traits): values for name, values in own.items()}
    samples = {name: (values[model.calibration_[0]], values[rows]) for name, values in traits.items()}
    found = _compared(samples, level, ["calibration_mean", "predicted_mean"])
    if propagation := model.layer_.propagation_ or model.propagation_:
        near = closeness(propagation.kernel(data), model.calibration_[0], np.setdiff1d(rows, model.calibration_[0]))
        if near.clearly_differs:
            found.loc[len(found)] = ["weight on other calibration nodes", *near]
    return found.sort_values("p_value", ignore_index=True)
