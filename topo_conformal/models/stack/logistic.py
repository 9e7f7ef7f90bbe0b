"""Logistic regression on features and their means over a few hops, for all folds at once."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ...data.features import Matrix
from ...nn.sparse import SparseMatrix
from ...parts import saved


def _operator(matrix: Matrix) -> SparseMatrix | Tensor:
    return SparseMatrix.of(matrix, torch.zeros(0).float()) if sp.issparse(matrix) else torch.from_numpy(matrix).float()


@saved("logistic regression", "weights", "bias")
@dataclass(frozen=True)
class Logistic:
    """softmax(Σ_h meanʰ X W_h + b). `weights` is [hops + 1, features, folds · classes], `bias` [folds, classes]."""

    weights: Tensor
    bias: Tensor

    def _logits(self, x: SparseMatrix | Tensor, mean: SparseMatrix | Tensor) -> Tensor:
        logits = x @ self.weights[-1]
        for weights in self.weights.unbind()[-2::-1]:  # Horner's rule
            logits = x @ weights + mean @ logits
        return logits.unflatten(1, self.bias.shape) + self.bias

    @classmethod
    def fit(cls, x: Matrix, mean: sp.csr_array, hops: int, targets: np.ndarray, ridge: float) -> "Logistic":
        """`targets` [folds, nodes, classes] are counts: they may be fractions, and a row of zeros is ignored."""
        counts = torch.from_numpy(targets).float().transpose(0, 1).contiguous()
        operators = (_operator(x), _operator(mean))
        weights = counts.new_zeros(hops + 1, x.shape[1], counts[0].numel(), requires_grad=True)
        model = cls(weights, counts.new_zeros(counts.shape[1:], requires_grad=True))
        optimiser = torch.optim.LBFGS(
            [model.weights, model.bias], max_iter=60, history_size=8, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            penalty = ridge * weights.square().sum() + 0.01 * model.bias.square().sum()
            total = penalty / 2 - (model._logits(*operators).log_softmax(dim=2) * counts).sum()
            total.backward()
            return total.detach()

        optimiser.step(loss)
        return cls(model.weights.detach(), model.bias.detach())

    def __call__(self, x: Matrix, mean: sp.csr_array) -> np.ndarray:
        """Return the probabilities [folds, nodes, classes]."""
        return self._logits(_operator(x), _operator(mean)).softmax(dim=2).transpose(0, 1).numpy()
