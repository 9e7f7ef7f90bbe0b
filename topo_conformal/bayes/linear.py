"""Bayesian linear regression with nothing to tune, so that add-one-in can spend every label on it."""

import numpy as np
import torch
from scipy.special import softmax
from torch_geometric.data import Data

from ..checks import as_array, check_count, check_finite, check_memory
from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes, known_labels, nodes_in
from ..parallel import fixed_order
from ..randomness import generator
from ..targets import Regression
from .draws import Draws

_NOISE_TO_SIGNAL = np.logspace(-4, 2, 49)  # the prior's ratios of variances, all equally likely


def _standardised_features(data: Data) -> np.ndarray:
    """Standardise over all nodes, which favours no labelled node over an unlabelled one."""
    if data.x is None:
        raise ValueError("A linear model needs node features. Set data.x to [nodes, features].")
    x = as_array(data.x.to_dense()).reshape(data.num_nodes, -1)
    check_finite("the features", x, "Fill them in without reading the labels.")
    x = x[:, np.ptp(x, axis=0) > 0]
    return (x - x.mean(axis=0)) / x.std(axis=0)


@fixed_order()
def linear_draws(data: Graph, labelled: Nodes, samples: int = 2000, random_state: int = 0) -> Draws:
    """Return exact posterior draws of y = b + xᵀw + σε, given the values of `labelled`.

    The prior is flat in b and in log σ, and w ~ N(0, σ²/λ) on standardised features, with log λ uniform on a wide
    grid. It reads no label and has no unit: shift or stretch the labels, and the draws shift or stretch with them.
    `Draws.add_one_in` therefore keeps its guarantee, which a σ or λ tuned on the same labels would break.

    Args:
        data: A graph with features `x`. Its edges are not read; to use them, add smoothed features to `x`.
        labelled: The nodes whose labels the posterior is given.
        samples: The number of draws.
        random_state: Their seed.

    Example:
        >>> x = torch.arange(30.0)
        >>> data = Data(x=x[:, None], y=50_000 + 1000 * x + 100 * x.sin())
        >>> draws = linear_draws(data, range(29))
        >>> round(draws.predict().mean[29].item(), -3)
        79000.0
    """
    data = as_data(data)
    samples = check_count("samples", samples)
    labelled = nodes_in(data, labelled, distinct=True)
    y = as_array(known_labels(data, labelled, Regression()))
    if len(np.unique(y)) < 2:
        raise ValueError("The labels do not differ, so they tell nothing of the noise. Label more nodes.")
    check_memory(f"{samples:,} draws for {data.num_nodes:,} nodes", 16 * samples * data.num_nodes, "Take fewer draws.")
    x = _standardised_features(data)
    x -= x[labelled].mean(axis=0)  # which makes b and w independent given σ
    centred = y - y.mean()
    left, singular, right = np.linalg.svd(x[labelled], full_matrices=False)
    along = centred @ left
    unexplained = np.square(centred - left @ along).sum()

    # With b, w and σ integrated out, each λ has the evidence ∏ shrinkage^½ · error^-(n - 1)/2.
    ridges = max(x.shape[1], 1) * _NOISE_TO_SIGNAL[:, None]
    shrinkage = ridges / (singular**2 + ridges)
    errors = unexplained + shrinkage @ along**2
    log_evidence = (np.log(shrinkage).sum(axis=1) - (len(y) - 1) * np.log(errors)) / 2

    rng = generator(random_state, "linear draws")
    chosen = rng.choice(len(ridges), samples, p=softmax(log_evidence))
    ridge = ridges[chosen]
    noise = np.sqrt(errors[chosen] / rng.chisquare(len(y) - 1, samples))[:, None]
    # Draw w from the prior, then narrow it in the directions that the labelled nodes span.
    prior = noise / np.sqrt(ridge) * rng.standard_normal((samples, x.shape[1]))
    narrowing = (np.sqrt(shrinkage[chosen]) - 1) * (prior @ right.T)
    mode = singular * along / (singular**2 + ridge)
    weights = prior + (mode + narrowing) @ right
    intercept = y.mean() + noise / np.sqrt(len(y)) * rng.standard_normal((samples, 1))
    return Draws(torch.from_numpy(intercept + weights @ x.T), noise[:, 0])
