"""The basis that conditions add up to: groups of nodes, groups of classes, and free columns."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

_MOST_NAMED = 20  # of the groups in a union


@dataclass(frozen=True)
class Groups:
    """A partition. `codes` numbers the group of each node or, if `of_labels`, of each class.

    In an `open_ended` one, the code -1 stands for any group that calibration has not seen.
    """

    condition: str
    codes: np.ndarray
    names: list[str]
    of_labels: bool = False
    ordered: bool = False
    open_ended: bool = False

    @property
    def count(self) -> int:
        return len(self.names) + self.open_ended

    def of(self, nodes: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
        return self.codes[labels if self.of_labels else nodes]

    def merged(self, expected: np.ndarray, least: float) -> "Groups":
        """Merge the smallest group with the next smallest, or its smaller neighbour, until all expect `least`."""
        parts: list[list[int]] = [[group] for group in range(len(self.names))]
        sizes = list(expected)
        if not self.ordered:  # with thousands of tiny groups, start from their union
            tiny = np.flatnonzero(expected < least / 8)
            parts = [[int(group)] for group in np.flatnonzero(expected >= least / 8)]
            parts += [tiny.tolist()] if len(tiny) else []
            sizes = [expected[part].sum() for part in parts]
        while len(parts) > 1 and min(sizes) < least:
            small = int(np.argmin(sizes))
            others = [i for i in range(len(parts)) if i != small and (not self.ordered or abs(i - small) == 1)]
            first, second = sorted((small, min(others, key=sizes.__getitem__)))
            parts[first], sizes[first] = parts[first] + parts.pop(second), sizes[first] + sizes.pop(second)
        new_codes, names = np.empty(len(self.names), np.int64), []
        for code, part in enumerate(parts):
            new_codes[part] = code
            members = [self.names[group] for group in sorted(part)]
            rest = [f"{len(members) - _MOST_NAMED:,} more"] if len(members) > _MOST_NAMED else []
            names.append(" or ".join(members[:_MOST_NAMED] + rest))
        return replace(self, codes=new_codes[self.codes], names=names)


@dataclass(frozen=True)
class Columns:
    """Basis functions [nodes, functions] that are not a partition."""

    condition: str
    values: np.ndarray


def categories(condition: str, values: np.ndarray) -> Groups:
    codes, names = pd.factorize(values, sort=True, use_na_sentinel=False)
    return Groups(condition, codes, [str(name) for name in names])


def _three_digits(value: float) -> str:
    """Round to three digits, and write 82900 where the format would give 8.29e+04."""
    return f"{float(f'{value:.3g}'):.12g}"


def quartiles(condition: str, values: np.ndarray, pool: np.ndarray) -> Groups:
    """Bin at the pool's quartiles. A tie goes to the lower bin, so equal values are never parted."""
    seen = values[pool] if pool.any() else values
    edges = np.unique(np.quantile(seen, [0.25, 0.5, 0.75], method="lower"))
    shown = [_three_digits(edge) if values.dtype.kind == "f" else str(edge) for edge in edges[edges < seen.max()]]
    names = [f"≤ {shown[0]}", *(f"({a}, {b}]" for a, b in pairwise(shown)), f"> {shown[-1]}"] if shown else ["all"]
    return Groups(condition, np.searchsorted(edges[: len(shown)], values), names, ordered=True)


@dataclass(frozen=True)
class Basis:
    """The constant, and whatever the conditions add."""

    parts: list[Groups | Columns]

    def rows(self, nodes: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
        # Beside the constant, a partition needs no column for its first group.
        widths = [p.count - 1 if isinstance(p, Groups) else p.values.shape[1] for p in self.parts]
        rows, start = np.zeros((len(nodes), 1 + sum(widths))), 1
        for part, width in zip(self.parts, widths, strict=True):
            if isinstance(part, Groups):
                codes = part.of(nodes, labels) % part.count
                rows[np.arange(len(nodes)), np.where(codes > 0, start + codes - 1, 0)] = 1
            else:
                rows[:, start : start + width] = part.values[nodes]
            start += width
        rows[:, 0] = 1
        return rows

    @property
    def reads_labels(self) -> bool:
        return any(isinstance(part, Groups) and part.of_labels for part in self.parts)

    def members(self, nodes: np.ndarray, labels: np.ndarray | None) -> dict[tuple[str, str], np.ndarray]:
        """Return the mask over `nodes` of every group whose coverage is guaranteed."""
        masks = {("all", "nodes"): np.ones(len(nodes), bool)}
        for part in self.parts:
            if isinstance(part, Groups):
                codes = part.of(nodes, labels)
                masks |= {(part.condition, name): codes == code for code, name in enumerate(part.names)}
            else:
                indicators = np.flatnonzero(np.isin(part.values, (0, 1)).all(axis=0))
                masks |= {(part.condition, f"column {j}"): part.values[nodes, j] == 1 for j in indicators}
        return masks
