"""Posteriors that vary the network itself: deep ensembles and Monte Carlo dropout."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import torch
from sklearn.base import BaseEstimator
from torch import Tensor, nn
from torch.distributions import Categorical, Normal
from torch_geometric.data import Data

from .. import nn as networks
from ..checks import check_count, check_memory
from ..data import as_data
from ..data.hosts import Graph
from ..data.nodes import Nodes
from ..nn.backbone import device_of
from ..nn.seeding import runs_side_by_side, seeded_passes
from ..nn.training import outputs_for, untrained_copy
from ..parallel import fixed_order, map_threads
from ..progress import track
from ..randomness import seeded_torch, stream
from ..targets import Classification, Regression
from .draws import Draws
from .posterior import Evidence, check_fitted, relative_noise


class _Resampled(BaseEstimator):
    random_state: int

    def _outputs(self, data: Data) -> Tensor:
        raise NotImplementedError

    def _network(self, net: nn.Module, data: Data, evidence: Evidence) -> nn.Module:
        with seeded_passes(net, self.random_state, "lazy weights"):  # a user's module is run once here
            return evidence.network(net, data)

    def _finish(self, data: Data, evidence: Evidence) -> Self:
        """For values, measure the noise on the validation nodes, or else on the training nodes."""
        outputs = self._outputs(evidence.visible(data))
        self.noise_ = 1.0
        if isinstance(evidence.target, Regression):
            nodes, y = (evidence.val, evidence.y_val) if len(evidence.val) else (evidence.train, evidence.y_train)
            errors = (y - outputs[:, nodes, 0].mean(dim=0)) / relative_noise(outputs[:, nodes]).mean(dim=0)
            self.noise_ = float(errors.square().mean().sqrt()) or 1e-12
        self.evidence_ = evidence
        return self

    @fixed_order()
    def sample(self, data: Graph) -> Draws:
        """Return the outputs of all nodes, a draw for each member or pass."""
        check_fitted(self)
        outputs = self._outputs(self.evidence_.visible(data))
        if isinstance(self.evidence_.target, Classification):
            return Draws(outputs)
        return Draws(outputs[..., 0], self.noise_ * relative_noise(outputs))

    @fixed_order()
    def predict(self, data: Graph) -> Categorical | Normal:
        """Return the predictive distribution of every node."""
        return self.sample(data).predict()


class Ensemble(_Resampled):
    """A deep ensemble (Lakshminarayanan et al., 2017): the given network, and copies trained from fresh weights.

    The weights are drawn by each submodule's `reset_parameters()`. A module with a trainable parameter that none of
    these sets is refused. Frozen parameters are the same in all members.

    Args:
        members: The number of networks, the given one included.
        training: Options for `tc.nn.train`.
        random_state: The seed of the copies.
    """

    def __init__(self, members: int = 5, *, training: Mapping[str, Any] | None = None, random_state: int = 0) -> None:
        self.members = members
        self.training = training
        self.random_state = random_state

    @fixed_order()
    def fit(self, net: nn.Module, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Train the other members on `train`, stopping early on `val`."""
        data = as_data(data)
        evidence = Evidence.of(data, train, val)
        self.nets_ = [self._network(net, data, evidence)]
        if getattr(net, "trained", False):
            raise ValueError("An ensemble trains copies, but the module is wrapped with trained=True. Use 'laplace'.")
        two = (
            isinstance(evidence.target, Regression) and outputs_for(self.nets_[0], evidence.visible(data)).shape[1] == 2
        )
        head = networks.MeanVariance() if two else None
        options = dict(self.training or {})
        count = check_count("members", self.members, least=2)
        seeds = [stream(self.random_state, f"member {member}") for member in range(1, count)]
        twins = {seed: untrained_copy(self.nets_[0], seed) for seed in seeds}

        def trained(seed: int) -> nn.Module:
            networks.train(twins[seed], data, train, val, head=head, **options | {"random_state": seed})
            return twins[seed]

        watch = partial(track, label="Members", show=options.get("progress", True), total=len(seeds))
        # A worker would not inherit inference mode, and so would miss the error that explains it.
        if runs_side_by_side(self.nets_[0]) and not torch.is_inference_mode_enabled():
            self.nets_ += map_threads(trained, seeds, watch)
        else:
            self.nets_ += watch(map(trained, seeds))
        return self._finish(data, evidence)

    def _outputs(self, data: Data) -> Tensor:
        return torch.stack([outputs_for(net, data).double() for net in self.nets_])


class MCDropout(_Resampled):
    """Monte Carlo dropout (Gal and Ghahramani, 2016): `samples` passes of one network with its dropout left on."""

    def __init__(self, samples: int = 50, *, random_state: int = 0) -> None:
        self.samples = samples
        self.random_state = random_state

    @fixed_order()
    def fit(self, net: nn.Module, data: Graph, train: Nodes, val: Nodes = None) -> Self:
        """Keep the trained network and, for values, measure the noise."""
        data = as_data(data)
        evidence = Evidence.of(data, train, val)
        self.net_ = self._network(net, data, evidence)
        return self._finish(data, evidence)

    def _outputs(self, data: Data) -> Tensor:
        samples = check_count("samples", self.samples, least=2)
        plain = outputs_for(self.net_, data)
        check_memory(f"{samples} passes", 24 * samples * plain.numel(), "Take fewer samples, or use Laplace.")
        device = device_of(self.net_)
        with seeded_torch(self.random_state, "copy", device):  # copying some of PyG's layers draws random numbers
            twin = copy.deepcopy(self.net_)  # other threads may be predicting from the network, with dropout off
        for module in twin.modules():  # functional dropout reads its parent's flag; batch statistics stay fixed
            module.training = not hasattr(module, "running_mean")
        with seeded_passes(twin, self.random_state, "dropout"), torch.no_grad():
            outputs = torch.stack([twin(data).cpu().double() for _ in range(samples)])
        if torch.equal(outputs[0], outputs[1]):
            raise ValueError("The network has no dropout, so all passes agree. Give it some, or use Laplace.")
        return outputs
