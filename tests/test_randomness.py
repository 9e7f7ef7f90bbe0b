import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

import topo_conformal as tc
from tests.support import problem
from topo_conformal.nn.seeding import runs_side_by_side
from topo_conformal.nn.sparse import Dropout
from topo_conformal.randomness import seeded_thread, seeded_torch


class Slow(nn.Module):
    """It sleeps in each pass, so that threads interleave even on one core."""

    def __init__(self, always_drops=False):
        super().__init__()
        self.linear, self.always_drops = nn.Linear(12, 5), always_drops

    def forward(self, x):
        time.sleep(0.002)
        return self.linear(nn.functional.dropout(x, training=self.training or self.always_drops))


def assert_same_side_by_side(compute):
    before = torch.get_rng_state()
    alone = compute()
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(compute) for _ in range(3)]
    for future in futures:
        assert torch.equal(future.result(), alone)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("backbone", ["gcn", Slow(), Slow(always_drops=True)], ids=["gcn", "own", "always drops"])
@pytest.mark.parametrize("posterior", [None, "ensemble", tc.bayes.MCDropout(4)], ids=str)
def test_fits_side_by_side_are_as_alone(backbone, posterior):
    data, kind, (train, val, _, _) = problem(nodes=100)

    def fitted():
        model = kind(backbone=backbone, posterior=posterior, hidden_channels=8, training={"epochs": 4})
        return model.fit(data, train, val).predict_distribution().probs

    assert_same_side_by_side(fitted)


def test_threads_share_one_dropout_posterior():
    data, net = tc.datasets.synthetic(100), Slow()
    posterior = tc.bayes.MCDropout(10).fit(net, data, range(50))
    flags = []
    net.register_forward_hook(lambda *_: flags.append(net.training))
    assert_same_side_by_side(lambda: posterior.predict(data).probs)
    assert set(flags) == {False}


def test_a_thread_draws_what_the_global_generator_would():
    with seeded_torch(3, "test"):
        expected = Dropout(0.5)(torch.ones(999))
    with seeded_thread(3, "test"):
        assert torch.equal(Dropout(0.5)(torch.ones(999)), expected)
    with seeded_thread(4, "outer"), seeded_torch(3, "test"):
        assert torch.equal(Dropout(0.5)(torch.ones(999)), expected)


@pytest.mark.parametrize("name", tc.nn.BACKBONES)
def test_only_our_own_backbones_run_side_by_side(name):
    net = tc.nn.build(name, 4, 8, 2)
    assert runs_side_by_side(net) == (":" not in name)
    net.dropout = nn.Dropout()
    assert not runs_side_by_side(net)


def test_our_backbones_train_while_another_thread_has_the_global_generator():
    data, net = tc.datasets.synthetic(100), tc.nn.build("gcn", 12, 8, 5)
    with ThreadPoolExecutor(1) as pool, seeded_torch(0, "held"):
        assert pool.submit(tc.nn.train, net, data, range(50), epochs=2).result(timeout=60) > 0


def enter_a_seeded_block():
    with seeded_torch(0, "child"):
        pass


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_does_not_wait_for_a_thread_of_its_parent():
    child = multiprocessing.get_context("fork").Process(target=enter_a_seeded_block, daemon=True)
    with seeded_torch(0, "parent"):
        starter = threading.Thread(target=child.start)
        starter.start()
        starter.join()
    child.join(20)
    assert child.exitcode == 0
