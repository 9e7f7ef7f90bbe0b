"""The likelihood's curvature H as a spectrum, in which the prior and the noise act on each value alone."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Curvature:
    """H = Q diag(values) Qᵀ, with `values` shaped [rows, columns] and Q = left ⊗ right; `None` is the identity.

    A full H has one row and only `right`. Eigenvalues stay usable where a Cholesky factor would fail.
    """

    values: Tensor
    left: Tensor | None = None
    right: Tensor | None = None

    @classmethod
    def full(cls, matrix: Tensor) -> "Curvature":
        values, vectors = torch.linalg.eigh(matrix)
        return cls(values.clamp(min=0)[None], None, vectors)

    @classmethod
    def kronecker(cls, left: Tensor, right: Tensor) -> "Curvature":
        first = cls.full(left)
        second = cls.full(right)
        return cls(first.values.T * second.values, first.right, second.right)

    def rotate(self, coordinates: Tensor) -> Tensor:
        """Return Q · coordinates, from [..., rows, columns] to [..., weights]."""
        coordinates = coordinates if self.right is None else coordinates @ self.right.T
        return (coordinates if self.left is None else self.left @ coordinates).flatten(-2)

    def unrotate(self, vectors: Tensor) -> Tensor:
        """Return Qᵀ · vectors, the inverse of `rotate`."""
        vectors = vectors.unflatten(-1, self.values.shape)
        if self.right is not None:  # as one product, not a batch of them
            vectors = (vectors.reshape(-1, len(self.right)) @ self.right).view(vectors.shape)
        return vectors if self.left is None else self.left.T @ vectors


def class_probabilities(outputs: Tensor) -> Tensor:
    """Return p for which the curvature in the outputs is diag(p) - ppᵀ; a single output is a log-odds."""
    return outputs.sigmoid() if outputs.shape[1] == 1 else outputs.softmax(dim=1)


def effective_weights(values: Tensor, prior_precision: float) -> float:
    """MacKay's γ: how many directions the data determine better than the prior does."""
    return float((values / (values + prior_precision)).sum())
