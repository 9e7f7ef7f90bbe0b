"""The one sparse product that every backbone uses, and the layers that accept sparse features."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol, overload

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..parallel import all_threads
from ..randomness import thread_generator


@dataclass(frozen=True)
class _Rows:
    starts: Tensor
    columns: Tensor
    values: Tensor


@dataclass(frozen=True)
class SparseMatrix:
    """A constant matrix, held by rows and by columns so that the backward pass transposes nothing."""

    by_row: _Rows
    by_column: _Rows
    transposed_order: Tensor

    @classmethod
    def of(cls, matrix: sp.sparray, like: Tensor) -> "SparseMatrix":
        """Convert a SciPy matrix to the type and device of `like`."""
        matrix = sp.csr_array(matrix)
        places = sp.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape).tocsc()
        order = torch.as_tensor(places.data, device=like.device)
        values = torch.as_tensor(matrix.data, dtype=like.dtype, device=like.device)

        def rows(of: sp.sparray, values: Tensor) -> _Rows:
            starts, columns = (torch.as_tensor(a, device=like.device).int() for a in (of.indptr, of.indices))
            return _Rows(starts, columns, values)

        return cls(rows(matrix, values), rows(places, values[order]), order)

    def with_values(self, values: Tensor) -> "SparseMatrix":
        transposed = replace(self.by_column, values=values.index_select(0, self.transposed_order))
        return SparseMatrix(replace(self.by_row, values=values), transposed, self.transposed_order)

    def weighted(self, values: Tensor, x: Tensor) -> Tensor:
        """Return the product with `values` as the entries, and with a gradient for them too."""
        with suppress(RuntimeError):  # as in `__matmul__`
            return _WeightedProduct.apply(values, x, self)
        rows = torch.repeat_interleave(self.by_row.starts.diff().long())
        return x.new_zeros(len(self.by_row.starts) - 1, x.shape[1]).index_add(
            0, rows, values[:, None] * x[self.by_row.columns.long()]
        )

    def __matmul__(self, x: Tensor) -> Tensor:
        # torch.func refuses the quicker form before running it, which is the only public sign that it is at work.
        # Any other error comes again from the second form.
        with suppress(RuntimeError):
            return _Product.apply(x, self.by_row, self.by_column)
        return _TransformableProduct.apply(x, self.by_row, self.by_column)


@all_threads()  # each row is added up by one thread
def _multiply(matrix: _Rows, x: Tensor) -> Tensor:
    # A weighted bag of embeddings is a CSR product, and the fastest one that torch has.
    return functional.embedding_bag(
        matrix.columns,
        x.detach().contiguous(),
        matrix.starts,
        mode="sum",
        per_sample_weights=matrix.values,
        include_last_offset=True,
    )


class _Context(Protocol):
    """What a product's forward pass leaves for its derivatives."""

    matrices: tuple[_Rows, _Rows]
    matrix: SparseMatrix
    saved_tensors: tuple[Tensor, ...]

    def save_for_backward(self, *tensors: Tensor) -> None: ...


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: _Context, x: Tensor, matrix: _Rows, transposed: _Rows) -> Tensor:
        context.matrices = (transposed, matrix)
        return _multiply(matrix, x)

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _Product.apply(gradient, *context.matrices), None, None


class _WeightedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: _Context, values: Tensor, x: Tensor, pattern: SparseMatrix) -> Tensor:
        context.matrix = pattern.with_values(values.detach().contiguous())
        context.save_for_backward(x)
        return _multiply(context.matrix.by_row, x)

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, Tensor, None]:  # type: ignore[override]
        rows = context.matrix.by_row
        (x,) = context.saved_tensors
        targets = torch.repeat_interleave(rows.starts.diff())
        of_values = []
        for these, those in zip(targets.split(2**15), rows.columns.split(2**15), strict=True):  # to stay in the cache
            of_values.append((gradient.index_select(0, these) * x.index_select(0, those)).sum(dim=1))
        return torch.cat(of_values), _multiply(context.matrix.by_column, gradient), None


class _TransformableProduct(torch.autograd.Function):
    """The same product in the form that `torch.func` needs for Jacobians, which costs more per call."""

    @staticmethod
    def forward(x: Tensor, matrix: _Rows, transposed: _Rows) -> Tensor:
        return _multiply(matrix, x)

    @staticmethod
    def setup_context(context: _Context, inputs: tuple[Tensor, _Rows, _Rows], output: Tensor) -> None:
        context.matrices = inputs[1:]

    @staticmethod
    def backward(context: _Context, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _TransformableProduct.apply(gradient, *context.matrices[::-1]), None, None

    @staticmethod
    def jvp(context: _Context, tangent: Tensor, *_: None) -> Tensor:  # type: ignore[override]
        return _TransformableProduct.apply(tangent, *context.matrices)

    @staticmethod
    def vmap(info: object, dimensions: tuple, x: Tensor, *matrices: _Rows) -> tuple[Tensor, int]:  # type: ignore[override]
        x = x.movedim(dimensions[0], 1)  # a batch is just more columns
        return _TransformableProduct.apply(x.flatten(1), *matrices).unflatten(1, x.shape[1:]), 1


Features = Tensor | SparseMatrix


def linear(x: Features, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if isinstance(x, Tensor):
        return functional.linear(x, weight, bias)
    return x @ weight.T if bias is None else x @ weight.T + bias


class Linear(nn.Linear):
    """`nn.Linear` for dense or sparse features, with Glorot's initial weights."""

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, input: Features) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropout(nn.Dropout):
    """`nn.Dropout` for dense or sparse features. It draws 16 bits a decision where torch draws 64."""

    @overload
    def forward(self, input: Tensor) -> Tensor: ...

    @overload
    def forward(self, input: SparseMatrix) -> SparseMatrix: ...

    def forward(self, input: Features) -> Features:
        if not self.training or self.p == 0:
            return input
        if isinstance(input, SparseMatrix):
            return input.with_values(self.forward(input.by_row.values))
        words = torch.empty(input.numel() // 4 + 1, dtype=torch.int64, device=input.device)
        words.random_(-(2**63), None, generator=thread_generator())
        with all_threads():  # each entry is worked out alone
            draws = words.view(torch.int16)[: input.numel()].view(input.shape).to(input.dtype)
            return input * draws.ge_(round(self.p * 2**16) - 2**15).mul_(1 / (1 - self.p))

    def of_input(self, x: Features) -> Features:
        """Drop words from a bag of words. Other features stay: without one measurement, a node is another node."""
        return self(x) if isinstance(x, SparseMatrix) else x
