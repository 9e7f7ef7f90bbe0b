from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import topo_conformal as tc
from topo_conformal.parallel import fixed_order, map_threads, thread_count


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    with threadpool_limits(count):
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def settings():
    return torch.__config__.parallel_info(), {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("classification", {}),
        ("regression", {}),
        ("classification", {"backbone": "gcn", "posterior": "laplace"}),
        ("regression", {"backbone": "unigcnii", "correction": "cfgnn"}),
    ],
)
def test_one_thread_and_two_give_the_same_bits(task, options):
    classes = task == "classification"
    kind = tc.ConformalNodeClassifier if classes else tc.ConformalNodeRegressor
    results = []
    for count in (1, 2):
        data = tc.datasets.synthetic(1500, task=task)
        train, val, cal, _ = tc.split_nodes(data)
        with threads(count):
            model = kind(training={"epochs": 5}, **options).fit(data, train, val).calibrate(cal)
            results.append([model.predict_proba(), model.predict_set()] if classes else model.predict_interval())
    torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)


def test_the_settings_come_back_after_a_fit_and_after_an_error():
    data = tc.datasets.synthetic(200)
    train, val, _, _ = tc.split_nodes(data)
    with threads(3):
        before = settings()
        tc.ConformalNodeClassifier(backbone="gcn", training={"epochs": 2}).fit(data, train, val)
        with pytest.raises(ValueError, match="backbone"):
            tc.ConformalNodeClassifier(backbone="unknown").fit(data, train, val)
        assert settings() == before


def test_threads_started_inside_keep_the_order_and_threads_started_later_get_the_users_count():
    with threads(3):
        with fixed_order():
            assert map_threads(lambda _: (torch.get_num_threads(), thread_count()), range(4)) == [(1, 3)] * 4
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(torch.get_num_threads).result() == 3
