"""Model files: a `.npz` archive of plain arrays, with a JSON manifest that refers to them."""

from .archive import FORMAT, read, refusing_damage, write
from .codec import holds_code

__all__ = ["FORMAT", "holds_code", "read", "refusing_damage", "write"]
