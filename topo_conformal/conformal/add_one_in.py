"""Full conformal prediction from posterior draws, by add-one-in importance sampling (Fong and Holmes, 2021).

Reweighting the draws by a candidate label's likelihood gives the posterior that has seen that label too. The
candidate stays if its predictive density under that posterior is not among the lowest of all n + 1 labels'.
"""

import math
import warnings
from typing import NamedTuple

import torch
from torch import Tensor

from ..parallel import spans
from .split import CalibrationWarning, conformal_rank, warn_of_too_few

_ENTRIES = 2**20  # of draws × candidates at a time
_GRID = 41
_FEWEST_DRAWS = 2  # under this effective sample size, one draw decides and the candidate has not been added in
_LOG_UNDERFLOW = -650.0  # float64 starts to lose digits at e^-708

_FOR_CLASSES = "Take more draws, or give the posterior a tighter prior."
_FOR_VALUES = (
    "The usual cause is a noise or a prior that does not fit the labels' unit: use tc.bayes.linear_draws, which "
    "needs no unit, or set both from other labels than these. If they do fit, take more draws."
)


class AddOneIn(NamedTuple):
    """Sets [m, classes] or intervals [m, 2], and each node's effective sample size [m].

    That is the smallest over its labels, or at its interval's two ends. Under about 100, take more draws.
    """

    regions: Tensor
    effective_sample_size: Tensor


class _Labels:
    """The known labels' log-likelihoods [draws, n], against which candidates are ranked."""

    def __init__(self, logs: Tensor, rank: int) -> None:
        self.rank = rank
        self.peaks = logs.amax(dim=0)
        self.relative_logs = logs - self.peaks
        self.relative = self.relative_logs.exp()
        # However the draws are weighted, `rank` labels have at least this log-density.
        self.floor = logs.amin(dim=0).sort(descending=True).values[rank - 1]

    def judge(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Given [draws, ...] log-likelihoods, return which candidates stay, and their effective sample sizes."""
        flat = candidates.flatten(1)
        peaks = flat.amax(dim=0)
        log_weights = flat - peaks
        weights = log_weights.exp()
        squares = weights.square().sum(dim=0)
        # Both sides are [candidates, n] log-densities, less the label's peak and the weights' common normaliser.
        own = (peaks + squares.log())[:, None] - self.peaks
        theirs = (weights.T @ self.relative).log_()
        # The product underflows where the two peak at different draws. That matters only if `own` is as small.
        rows, labels = torch.where((theirs < _LOG_UNDERFLOW) & (own < _LOG_UNDERFLOW) & (peaks >= self.floor)[:, None])
        for span in spans(len(rows), 1 + _ENTRIES // len(flat)):
            terms = log_weights[:, rows[span]] + self.relative_logs[:, labels[span]]
            theirs[rows[span], labels[span]] = terms.logsumexp(dim=0)
        better = (theirs > own + 1e-12).sum(dim=1)
        stays = (better < self.rank) & (peaks >= self.floor - 1e-12)
        sizes = weights.sum(dim=0).square() / squares
        return stays.view(candidates.shape[1:]), sizes.view(candidates.shape[1:])


def _trusted(parts: list[tuple[Tensor, Tensor]], everything: Tensor, draws: int, remedy: str) -> AddOneIn:
    """Join the parts, and give no answer that rests on one draw."""
    regions = torch.cat([regions for regions, _ in parts])
    sizes = torch.cat([sizes.amin(dim=1) for _, sizes in parts])
    unsupported = sizes < _FEWEST_DRAWS
    count = int(unsupported.sum())
    cause = (
        f"For {count} of {len(sizes)} nodes, one of the {draws} draws takes nearly all the weight (the effective "
        f"sample size is under {_FEWEST_DRAWS})"
    )
    if count > len(sizes) / 2:
        raise ValueError(f"{cause}, so add-one-in cannot answer. {remedy}")
    if count:  # a few outlying nodes should not cost the others their answers
        warnings.warn(f"{cause}, so no label is ruled out for them. {remedy}", CalibrationWarning, stacklevel=4)
        regions[unsupported] = everything
    return AddOneIn(regions, sizes)


def _nothing_ruled_out(everything: Tensor, draws: int, nodes: int) -> AddOneIn:
    """With too few labels every candidate stays, whatever the weights."""
    return AddOneIn(everything.repeat(nodes, 1), torch.full((nodes,), draws, dtype=torch.float64))


def add_one_in_sets(known: Tensor, candidates: Tensor, alpha: float) -> AddOneIn:
    """`known` is the log-likelihood of each label, [draws, n]; `candidates` is [draws, m, classes]."""
    warn_of_too_few(known.shape[1], alpha)
    draws, m, classes = candidates.shape
    everything = torch.ones(classes, dtype=torch.bool)
    rank = conformal_rank(known.shape[1], alpha)
    if rank > known.shape[1]:
        return _nothing_ruled_out(everything, draws, m)
    labels = _Labels(known, rank)
    parts = [labels.judge(candidates[:, span]) for span in spans(m, 1 + _ENTRIES // (draws * classes))]
    return _trusted(parts, everything, draws, _FOR_CLASSES)


def _grid(floor: Tensor, means: Tensor, noise: Tensor) -> Tensor:
    """Return [m, _GRID] values that are dense around the prediction, and whose first and last cannot stay."""
    centre = means.mean(dim=0)
    spread = (means.var(dim=0, correction=0) + noise.square().mean(dim=0)).sqrt()
    # Further than this from a draw's mean, its log-likelihood is under the floor. So the labels set the scale.
    heights = -(noise * math.sqrt(2 * math.pi)).log() - floor
    radii = noise * (2 * heights.clamp(min=0)).sqrt()
    reach = ((means - centre).abs() + radii).amax(dim=0) + spread
    steps = torch.linspace(-1, 1, _GRID, dtype=means.dtype) * (reach / spread).asinh()[:, None]
    return centre[:, None] + spread[:, None] * steps.sinh()


def _intervals(labels: _Labels, means: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Bracket the outermost values that stay, then bisect."""
    normaliser = (noise * math.sqrt(2 * math.pi)).log()[..., None]

    def judge(y: Tensor) -> tuple[Tensor, Tensor]:
        return labels.judge(((y - means[..., None]) / noise[..., None]).square_().mul_(-0.5).sub_(normaliser))

    grid = _grid(labels.floor, means, noise)
    stays, grid_sizes = judge(grid)
    first = stays.byte().argmax(dim=1)
    last = _GRID - 1 - stays.flip(1).byte().argmax(dim=1)
    ends = torch.stack([first, last], dim=1)
    inside = grid.gather(1, ends)
    outside = grid.gather(1, (ends + torch.tensor([-1, 1])).clamp(0, _GRID - 1))
    for _ in range(12):
        middle = (inside + outside) / 2
        kept, sizes = judge(middle)
        inside = middle.where(kept, inside)
        outside = outside.where(kept, middle)
    # An empty interval has no ends, so its sample size is that at the prediction.
    found = stays.any(dim=1, keepdim=True)
    return outside.where(found, math.nan), sizes.where(found, grid_sizes[:, _GRID // 2, None])


def add_one_in_intervals(known: Tensor, means: Tensor, noise: Tensor, alpha: float) -> AddOneIn:
    """`known` is as for sets; `means` and `noise` are [draws, m]. An interval is the hull of the values that stay."""
    warn_of_too_few(known.shape[1], alpha)
    draws, m = means.shape
    everything = torch.tensor([-math.inf, math.inf], dtype=means.dtype)
    rank = conformal_rank(known.shape[1], alpha)
    if rank > known.shape[1]:
        return _nothing_ruled_out(everything, draws, m)
    labels = _Labels(known, rank)
    parts = [_intervals(labels, means[:, span], noise[:, span]) for span in spans(m, 1 + _ENTRIES // (draws * _GRID))]
    return _trusted(parts, everything, draws, _FOR_VALUES)
