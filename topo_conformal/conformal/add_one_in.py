"""Full conformal prediction from posterior draws, by add-one-in importance sampling (Fong and Holmes, 2021).

Reweighting the draws by a candidate label's likelihood gives the posterior that has seen that label too. The
candidate stays if its predictive density under that posterior is not among the lowest of all n + 1 labels'.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..parallel import spans
from .split import conformal_rank, warn_of_too_few

_ENTRIES = 2**20  # of draws × candidates at a time
_GRID = 41


class AddOneIn(NamedTuple):
    """Sets [m, classes] or intervals [m, 2], and each node's effective sample size [m].

    That is the smallest over its labels, or at its interval's two ends. Under about 100, take more draws.
    """

    regions: Tensor
    effective_sample_size: Tensor


def _judge(likelihoods: Tensor, candidates: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Given [draws, n] likelihoods and [draws, ...] log-likelihoods, return who stays, and the sample sizes."""
    flat = candidates.flatten(1)
    rank = conformal_rank(likelihoods.shape[1], alpha)
    peak = flat.amax(dim=0)
    weights = (flat - peak).exp_()
    squares = weights.square().sum(dim=0)
    better = (weights.T @ likelihoods > (squares * peak.exp() * (1 + 1e-12))[:, None]).sum(dim=1)
    return (better < rank).view(candidates.shape[1:]), (weights.sum(dim=0) ** 2 / squares).view(candidates.shape[1:])


def _joined(parts: list[tuple[Tensor, Tensor]]) -> AddOneIn:
    return AddOneIn(torch.cat([regions for regions, _ in parts]), torch.cat([sizes.amin(dim=1) for _, sizes in parts]))


def add_one_in_sets(known: Tensor, candidates: Tensor, alpha: float) -> AddOneIn:
    """`known` is the log-likelihood of each label, [draws, n]; `candidates` is [draws, m, classes]."""
    warn_of_too_few(known.shape[1], alpha)
    likelihoods = known.exp()
    draws, m, classes = candidates.shape
    return _joined(
        [_judge(likelihoods, candidates[:, span], alpha) for span in spans(m, 1 + _ENTRIES // (draws * classes))]
    )


def _intervals(likelihoods: Tensor, means: Tensor, noise: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Bracket the outermost values that stay, on a grid that widens towards its ends, then bisect."""
    normaliser = (noise * math.sqrt(2 * math.pi)).log()[..., None]

    def judge(y: Tensor) -> tuple[Tensor, Tensor]:
        return _judge(
            likelihoods, ((y - means[..., None]) / noise[..., None]).square_().mul_(-0.5).sub_(normaliser), alpha
        )

    spread = (means.var(dim=0, correction=0) + noise.square().mean(dim=0)).sqrt()
    grid = means.mean(dim=0)[:, None] + spread[:, None] * torch.linspace(-5, 5, _GRID, dtype=means.dtype).sinh()
    stays = judge(grid)[0]
    ends = torch.stack([stays.byte().argmax(dim=1), _GRID - 1 - stays.flip(1).byte().argmax(dim=1)], dim=1)
    inside = grid.gather(1, ends)
    outside = grid.gather(1, (ends + torch.tensor([-1, 1])).clamp(0, _GRID - 1))
    unbounded = inside == outside
    for _ in range(12):
        middle = (inside + outside) / 2
        kept, sizes = judge(middle)
        inside = middle.where(kept, inside)
        outside = outside.where(kept, middle)
    outside = torch.where(unbounded, torch.tensor([-math.inf, math.inf]), outside)
    return outside.where(stays.any(dim=1, keepdim=True), math.nan), sizes


def add_one_in_intervals(known: Tensor, means: Tensor, noise: Tensor, alpha: float) -> AddOneIn:
    """`known` is as for sets; `means` and `noise` are [draws, m]. An interval is the hull of the values that stay."""
    warn_of_too_few(known.shape[1], alpha)
    likelihoods = known.exp()
    parts = spans(means.shape[1], 1 + _ENTRIES // (len(means) * _GRID))
    return _joined([_intervals(likelihoods, means[:, span], noise[:, span], alpha) for span in parts])
