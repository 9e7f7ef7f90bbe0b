"""From one vector of calibration scores to the thresholds of test nodes: split, weighted or conditional."""

import warnings

import numpy as np

from ..conformal import CalibrationWarning, ConditionalCalibration, nodes_needed, weighted_thresholds
from ..conformal.split import checked_scores, conformal_rank, order_statistic
from ..parallel import spans
from ..randomness import uniform
from .basis import Basis
from .weights import Weights


def _title(condition: str, name: str) -> str:
    return {"all": "The graph", "label": f"Class {name!r}"}.get(condition, f"The group {condition} {name!r}")


class Thresholds:
    """`seed` is given for the randomised method, in which noise also breaks the ties among scores."""

    def __init__(
        self,
        scores: np.ndarray,
        nodes: np.ndarray,
        labels: np.ndarray | None,
        basis: Basis,
        weights: Weights | None,
        seed: int | None,
    ) -> None:
        self.scores, self.nodes, self.labels = checked_scores(scores), nodes, labels
        self.basis, self.weights, self.seed = basis, weights, seed
        self.solved: dict[float, ConditionalCalibration] = {}

    @property
    def is_split(self) -> bool:
        return not self.basis.parts and self.weights is None and self.seed is None

    def _jitter(self, nodes: np.ndarray) -> np.ndarray | float:
        if self.seed is None:
            return 0.0
        finite = self.scores[np.isfinite(self.scores)]
        return 1e-6 * (np.abs(finite - np.median(finite)).mean() or 1) * uniform(self.seed, "tie", nodes)

    def _draws(self, nodes: np.ndarray) -> np.ndarray | float:
        return 1.0 if self.seed is None else uniform(self.seed, "threshold", nodes)

    def _calibration(self, alpha: float) -> ConditionalCalibration:
        if alpha not in self.solved:
            rows = self.basis.rows(self.nodes, self.labels)
            self.solved[alpha] = ConditionalCalibration(self.scores + self._jitter(self.nodes), rows, alpha)
        return self.solved[alpha]

    def split(self, alpha: float) -> float:
        return order_statistic(self.scores, conformal_rank(len(self.scores), alpha))

    def at(self, nodes: np.ndarray, alpha: float) -> np.ndarray:
        """Return the threshold of each node, where the basis reads no label."""
        if self.is_split:
            return np.full(len(nodes), self.split(alpha))
        pieces = [
            self._piece(nodes[span], alpha) for span in spans(len(nodes), 2**16 if self.weights is None else 2**11)
        ]
        result = np.concatenate([[], *pieces])
        if (infinite := np.isposinf(result)).any() and not self.short_groups(alpha):
            warnings.warn(
                f"{infinite.sum()} of {len(nodes)} nodes, such as node {nodes[infinite][0]}, have fewer than the "
                f"{nodes_needed(alpha)} calibration nodes like them that alpha={alpha:g} needs, so they get every "
                "label or an infinite interval. Label more nodes, raise alpha, or use fewer conditions.",
                CalibrationWarning,
                stacklevel=5,
            )
        return result

    def _piece(self, nodes: np.ndarray, alpha: float) -> np.ndarray:
        if self.weights is not None:
            return weighted_thresholds(self.scores, *self.weights(nodes), alpha)
        return self._calibration(alpha).thresholds(self.basis.rows(nodes, None), self._draws(nodes)) - self._jitter(
            nodes
        )

    def admit(self, nodes: np.ndarray, scores: np.ndarray, alpha: float) -> np.ndarray:
        """Tell which of the scores [nodes, classes] lie at or under their thresholds."""
        if not self.basis.reads_labels:
            return scores <= self.at(nodes, alpha)[:, None]
        admitted, classes = np.empty(scores.shape, bool), scores.shape[1]
        for span in spans(len(nodes), 1 + 2**17 // classes):
            repeated = np.repeat(nodes[span], classes)
            labels = np.tile(np.arange(classes), len(nodes[span]))
            candidates = scores[span].ravel() + self._jitter(repeated)
            rows = self.basis.rows(repeated, labels)
            admitted[span] = (
                self._calibration(alpha).admits(rows, candidates, self._draws(repeated)).reshape(-1, classes)
            )
        return admitted

    def counts(self) -> dict[tuple[str, str], int]:
        """Return the number of calibration nodes in each guaranteed group."""
        return {group: int(mask.sum()) for group, mask in self.basis.members(self.nodes, self.labels).items()}

    def short_groups(self, alpha: float) -> dict[tuple[str, str], int]:
        needed = nodes_needed(alpha)
        if len(self.nodes) < needed:
            return {("all", "nodes"): len(self.nodes)}
        return {group: count for group, count in self.counts().items() if count < needed} if self.basis.parts else {}

    def warn_of_short_groups(self, alpha: float, tails: int) -> None:
        if short := self.short_groups(alpha / tails):
            titles = [f"{_title(*group)} has {count}" for group, count in list(short.items())[:3]]
            more = f", as have {len(short) - 3} more groups," if len(short) > 3 else ""
            effect = "its intervals are infinite" if self.labels is None else "its sets rule nothing out"
            if all(condition == "label" for condition, _ in short):
                effect = "it is in every set"
            warnings.warn(
                f"{' calibration nodes. '.join(titles)} calibration nodes{more} and alpha={alpha:g} needs "
                f"{nodes_needed(alpha / tails)}, so {effect}. Label more nodes or raise alpha.",
                CalibrationWarning,
                stacklevel=4,
            )
