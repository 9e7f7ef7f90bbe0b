"""The exact members of a few nodes, which every approximation is held to."""

import numpy as np

from .rules import ROUNDING, TIE, Members, check_size, sampled_columns, top_of_nodes
from .similarity import Similarity


def cut_offs(members: Members, n: int) -> np.ndarray:
    """Return the least value among each node's members, [n], and ∞ for a node that has none."""
    pairs, values = members
    least = np.full(n, np.inf)
    np.minimum.at(least, pairs[0], values)
    return least


class ExactSample:
    """The exact members of `kernel.sample()`, under the rule `k` or, without it, under a positive threshold.

    Attributes:
        enough: The share of them that an approximation must find.
    """

    def __init__(self, kernel: Similarity, k: int | None, threshold: float, keys: np.ndarray, enough: float) -> None:
        self.enough = enough
        self.n = kernel.n
        self.nodes = kernel.sample()
        if k is None:
            floor = threshold * (1 - ROUNDING)
            block = sampled_columns(kernel, kernel.tolerance_for(floor))
            rows, columns = np.nonzero(block >= floor)
            check_size(len(rows) / len(self.nodes) * self.n, f"{threshold=}")
            self.members = np.array([self.nodes[columns], rows]), block[rows, columns]
        else:
            self.members = top_of_nodes(kernel, np.array_split(self.nodes, 2), k, keys)
        self.cuts = cut_offs(self.members, self.n)

    def share_found(self, members: Members) -> float:
        """Return the share of the exact members that are among `members`."""
        exact, found = (pairs[0].astype(np.int64) * self.n + pairs[1] for pairs, _ in (self.members, members))
        return float(np.isin(exact, found).mean()) if len(exact) else 1.0

    def share_matched(self, members: Members) -> float:
        """As `share_found`, for members whose values are exact. One that ties at the cut-off stands for any other."""
        (exact_above, exact_tied), (above, tied) = self._above_and_tied(self.members), self._above_and_tied(members)
        wanted = exact_above + exact_tied.sum()
        return float((above + np.minimum(tied, exact_tied).sum()) / wanted) if wanted else 1.0

    def _above_and_tied(self, members: Members) -> tuple[int, np.ndarray]:
        """Count the members above the exact cut-offs, and for each node those that tie with its own."""
        (nodes, _), values = members
        above = values > self.cuts[nodes] * (1 + TIE)
        tied = ~above & (values >= self.cuts[nodes] * (1 - TIE))
        return int(above.sum()), np.bincount(nodes[tied], minlength=self.n)
