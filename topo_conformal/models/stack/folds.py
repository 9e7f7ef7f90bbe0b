"""Cross-fitting: every labelled node gets the prediction of a model that did not learn from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import nn
from torch_geometric.data import Data

from ...nn import Head
from ...nn.training import outputs_for
from ...parallel import map_threads
from ...parts import saved
from ...randomness import generator, stream
from ..problem import Problem

LARGE = 50_000  # nodes


def is_large(data: Data) -> bool:
    return data.num_nodes > LARGE or data.num_edges > 40 * LARGE


@saved("folds", "nodes", "count")
@dataclass(frozen=True)
class Folds:
    """The training and validation nodes together, in random order, and the number of folds that they are dealt to."""

    nodes: np.ndarray
    count: int

    @classmethod
    def of(cls, problem: Problem, count: int) -> "Folds":
        return cls(generator(problem.seed, "folds").permutation(np.concatenate([problem.train, problem.val])), count)

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's nodes to learn from, and those that it holds out."""
        for fold in range(self.count):
            held_out = slice(fold, None, self.count)
            yield np.delete(self.nodes, held_out), self.nodes[held_out]

    def merge(self, predictions: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Give a labelled node the prediction of the fold that held it out, and any other node the mean of all."""
        merged = np.mean(predictions, axis=0)
        for prediction, (_, held_out) in zip(predictions, self, strict=True):
            merged[held_out] = prediction[held_out]
        return merged

    def networks(
        self, problem: Problem, name: str, head: Head, epochs: int, layers: int | None = None
    ) -> list[nn.Module]:
        """Train one network a fold, each stopping early on the nodes that it holds out."""
        parts = [
            replace(problem, train=train, val=val, seed=stream(problem.seed, f"fold {fold}"))
            for fold, (train, val) in enumerate(self)
        ]
        return map_threads(lambda part: part.trained(name, head, layers, patience=30, epochs=epochs)[0], parts)


def outputs_of(nets: Sequence[nn.Module], data: Data) -> list[np.ndarray]:
    return [outputs_for(net, data).double().numpy() for net in nets]
