"""A random sample of the unlabelled nodes: drawing it, and reading it back once it has been labelled."""

from os import PathLike

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from ..conformal import nodes_needed
from ..data.nodes import Nodes, nodes_in
from ..randomness import uniform

SAMPLE_SIZE = 200  # at alpha=0.1, the coverage that so many calibration nodes give varies by 0.02


def drawn(nodes: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the places in `nodes` of a random sample of them. Its order is random, so each start is a sample too.

    The noise changes with the number of nodes. Otherwise a second sample would be the unlabelled rest of the first.
    """
    return np.argsort(uniform(seed, f"sample of {len(nodes)}", nodes))[:size]


def _ids_in(path: str | PathLike) -> pd.Series:
    try:
        ids = pd.read_csv(path, usecols=["id"], dtype=str, keep_default_na=False, encoding="utf-8-sig").id
    except ValueError:
        raise ValueError(f"{path} must be UTF-8 CSV with a column named id, as --sample writes it.") from None
    # Writing puts an apostrophe before text that a spreadsheet would run.
    return ids.str.replace(r"^'([ ']*[=+@\t\r\n-])", r"\1", regex=True)


def sample_nodes(data: Data, sample: Nodes | str | PathLike) -> np.ndarray:
    """Return the numbers of nodes that are given as indices, a mask, ids, or a file of ids."""
    if not isinstance(sample, str | PathLike):
        return nodes_in(data, sample, distinct=True)
    ids = _ids_in(sample)
    if "node_ids" in data:
        return nodes_in(data, ids.tolist(), distinct=True)
    if not ids.str.isdecimal().all():
        raise ValueError(
            f"The graph's nodes have no ids, so {sample} must list their numbers, as --sample writes them."
        )
    return nodes_in(data, ids.astype(int).to_numpy(), distinct=True)


def check_sample(data: Data, sample: np.ndarray, labelled: np.ndarray, alpha: float) -> None:
    """Refuse a sample that is labelled only in part, or too small to calibrate alone."""
    lacking = sample[~labelled[sample]]
    if len(lacking):
        first = data.node_ids[lacking[0]] if "node_ids" in data else lacking[0]
        raise ValueError(
            f"Node {first} of the random sample has no label ({len(lacking)} such nodes), and the nodes that were "
            "easy to label are no random sample. Label them all, or cut rows from the end of the sample's file."
        )
    if len(sample) < nodes_needed(alpha):
        raise ValueError(
            f"The random sample has {len(sample)} nodes, and alpha={alpha:g} needs {nodes_needed(alpha)} to "
            "calibrate on it alone. Label a larger sample or raise --alpha."
        )
