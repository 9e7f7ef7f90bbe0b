"""Comparisons of models and methods over repeated splits, and their report."""

from .latex import to_latex
from .shift import differences
from .study import evaluate

__all__ = ["differences", "evaluate", "to_latex"]
