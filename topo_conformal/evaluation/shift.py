"""Do the calibration nodes look like the nodes that are predicted? The guarantee assumes so."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy import stats
from sklearn.utils.extmath import randomized_svd
from torch_geometric.data import Data

from ..checks import check_alpha
from ..data import degrees, feature_matrix, neighbour_mean
from ..data.nodes import Nodes
from ..estimators import ConformalNodeEstimator

_MOST_FEATURES, _MOST_NODES = 64, 20_000


def _features(data: Data) -> dict[str, np.ndarray]:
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


def differences(model: ConformalNodeEstimator, nodes: Nodes, level: float = 0.01) -> pd.DataFrame:
    """Return the ways in which a model's calibration nodes differ from `nodes` by more than chance.

    Kolmogorov-Smirnov tests compare degree, closeness to the nodes of `fit`, the predictions, and the features,
    with Bonferroni's correction at `level`. An empty result is no proof: labels may differ where nothing else does.
    """
    _, state, rows = model._layer_for(nodes, None)
    data = state.structure
    traits = {
        "degree": degrees(data),
        "share of neighbours with training labels": neighbour_mean(data)
        @ np.isin(np.arange(data.num_nodes), model.used_),
        "prediction": state.predictive.predictions(),
        "uncertainty": state.predictive.uncertainty(),
        **_features(state.data),
    }
    first, second = (part[:: 1 + len(part) // _MOST_NODES] for part in (model.calibration_[0], rows))
    found = pd.DataFrame(
        [
            (
                name,
                values[first].mean(),
                values[second].mean(),
                min(1, len(traits) * stats.ks_2samp(values[first], values[second], method="asymp").pvalue),
            )
            for name, values in traits.items()
            if min(len(first), len(second)) > 1
        ],
        columns=["trait", "calibration_mean", "predicted_mean", "p_value"],
    )
    return found[found.p_value < check_alpha(level)].sort_values("p_value", ignore_index=True)
