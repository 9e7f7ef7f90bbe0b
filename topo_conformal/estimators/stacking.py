"""Cross-fitting: every labelled node gets the prediction of a model that did not learn from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from torch import nn
from torch_geometric.data import Data

from .. import nn as networks
from ..nn.training import outputs_for
from ..randomness import generator, stream
from .network import Job

_LARGE = 50_000


def is_large(data: Data) -> bool:
    return data.num_nodes > _LARGE or data.num_edges > 40 * _LARGE


@dataclass(frozen=True)
class Folds:
    """The training and validation nodes together, in random order. A `cheap` stack has fewer folds and parts."""

    nodes: np.ndarray
    cheap: bool

    @classmethod
    def of(cls, job: Job) -> "Folds":
        nodes = generator(job.seed, "folds").permutation(np.concatenate([job.train, job.val]))
        return cls(nodes, is_large(job.data) or job.data.num_nodes * job.classes > 10 * _LARGE)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's nodes to learn from, and those that it holds out."""
        count = 3 if self.cheap else 5
        for fold in range(count):
            held_out = slice(fold, None, count)
            yield np.delete(self.nodes, held_out), self.nodes[held_out]

    def merge(self, predictions: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Give a labelled node the prediction of the fold that held it out, and any other node the mean of all."""
        merged = np.mean(predictions, axis=0)
        for prediction, (_, held_out) in zip(predictions, self, strict=True):
            merged[held_out] = prediction[held_out]
        return merged

    def networks(self, job: Job, name: str, head: networks.Head, **options: float) -> list[nn.Module]:
        """Train one network a fold, each stopping early on the nodes that it holds out."""
        nets = []
        for fold, (train, val) in enumerate(self):
            part = replace(job, train=train, val=val, seed=stream(job.seed, f"fold {fold}"))
            nets.append(part.build(name, head.channels, **options))
            part.fit(nets[-1], head, patience=30, epochs=100 if self.cheap else 300)
        return nets


def outputs_of(nets: Sequence[nn.Module], data: Data) -> list[np.ndarray]:
    return [outputs_for(net, data).double().numpy() for net in nets]


def other_nodes_two_hops_away(links: sp.csr_array, table: np.ndarray) -> np.ndarray:
    """Add up the rows of `table` over all walks of two steps that do not end where they began."""
    return links @ (links @ table) - links.power(2).sum(axis=1)[:, None] * table


def shares_of(names: Sequence[str], weights: np.ndarray) -> dict[str, float]:
    """Return each name's share of the positive weight, largest first."""
    totals = pd.Series(weights).groupby(np.array(names)).sum().clip(lower=0)
    return (totals / (totals.sum() or 1)).sort_values(ascending=False).round(3).to_dict()
