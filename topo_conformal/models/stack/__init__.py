"""The default model: a list of cross-fitted sources, the last of which combines the others."""

from .folds import is_large
from .frame import Source, Stack
from .recipes import RECIPES

__all__ = ["RECIPES", "Source", "Stack", "is_large"]
