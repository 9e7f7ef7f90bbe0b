import numpy as np
import pandas as pd
import pytest
import torch
from distributed import LocalCluster

import topo_conformal as tc
from tests.support import QUICK, SHARED, OwnNet, needs_shared
from topo_conformal.evaluation.run import Run

SMALL = {"default_model": False, "splits": 2, "draws": 5, **QUICK}


@pytest.fixture
def data():
    return tc.datasets.synthetic(400)


def figures(table):
    return table.drop(columns=["seconds", "seconds_se"])


def test_the_grid_trains_each_model_once_a_split(data, monkeypatch):
    trained, train = [], tc.nn.train
    monkeypatch.setattr(tc.nn, "train", lambda *given, **options: trained.append(train(*given, **options)) or 0)
    liftings = [tc.HypergraphKernelLifting(k=4), tc.HypergraphKernelLifting(k=8, t=2)]
    table = tc.evaluate(data, ["gcn", "hgnn"], liftings, **SMALL)
    assert table.lifting[::3].tolist() == ["none", "k=4", "k=8, t=2"]
    assert table.method.tolist() == ["split", "conditional", "bayes"] * 3
    assert len(trained) == 3 * 2
    np.testing.assert_allclose(table.size_change, table["size"] - table["size"][0], atol=1e-12)
    assert table.size_change_se[0] == 0 < table.size_se[0]


def test_processes_and_a_dask_cluster_give_identical_results(data):
    data = [data, tc.datasets.synthetic(200, task="regression")]
    here = figures(tc.evaluate(data, cache=False, **SMALL))
    pd.testing.assert_frame_equal(figures(tc.evaluate(data, n_jobs=2, cache=False, **SMALL)), here, check_exact=True)
    with LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        there = tc.evaluate(data, scheduler=cluster.scheduler_address, cache=False, **SMALL)
        assert cluster.scheduler.n_tasks >= 4
    pd.testing.assert_frame_equal(figures(there), here, check_exact=True)


def test_a_cluster_with_one_thread_does_the_work(data, monkeypatch):
    here = figures(tc.evaluate(data, "gcn", cache=False, **SMALL))
    # The worker is another process, which this does not reach.
    monkeypatch.setattr(Run, "_measure_all", lambda *_: pytest.fail("A run was made on the client."))
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        there = tc.evaluate(data, "gcn", scheduler=cluster.scheduler_address, cache=False, **SMALL)
    pd.testing.assert_frame_equal(figures(there), here, check_exact=True)


def test_an_interrupted_study_resumes_and_other_data_is_run_anew(data, monkeypatch):
    calls, call = [], Run.__call__

    def interrupted_once(run, data):
        calls.append(run)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return call(run, data)

    monkeypatch.setattr(Run, "__call__", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        tc.evaluate(data, "gcn", **SMALL)
    resumed = tc.evaluate(data.clone(), "gcn", **SMALL)
    assert len(calls) == 3
    pd.testing.assert_frame_equal(figures(resumed), figures(tc.evaluate(data, "gcn", cache=False, **SMALL)))
    data.y[0] += 1
    tc.evaluate(data, "gcn", **SMALL)
    assert len(calls) == 7


def test_one_failing_model_does_not_lose_the_others(data):
    with pytest.warns(RuntimeWarning, match="broken.*failed"):
        table = tc.evaluate(data, {"broken": torch.nn.Linear(3, 5), "own": OwnNet(5)}, methods="split", **SMALL)
    assert table.error.astype(bool).tolist() == table.coverage.isna().tolist() == [True, False]
    with pytest.raises(ValueError, match="Every run failed"):
        tc.evaluate(data, torch.nn.Linear(3, 5), **SMALL)


def test_a_method_that_would_not_take_effect_is_refused(data):
    with pytest.raises(ValueError, match="cannot change 'correction'"):
        tc.evaluate(data, methods={"corrected": {"correction": "cfgnn"}})
    with pytest.raises(ValueError, match="would override weights="):
        tc.evaluate(data, weights="inverse_degree")


@needs_shared
@pytest.mark.parametrize("name", ["cora_ml", "county_election"])
def test_coverage_on_real_graphs(name):
    table = tc.evaluate(tc.read_graph(SHARED / f"data/graphs/{name}.npz"), splits=1, default_model=False).set_index(
        "method"
    )
    # One draw of 750 calibration and 750 test nodes has a deviation of 0.016; of the smallest class, 0.06.
    assert (abs(table.coverage[["split", "bayes"]] - 0.9) < 4 * 0.016 / 100**0.5).all()
    assert (table.worst_group["conditional"] > 0.9 - 3 * 0.06 / 100**0.5).all()
    assert (table.worst_group["split"] < 0.885).all()


def test_the_regressors_own_options_reach_it():
    data = tc.datasets.synthetic(400, task="regression")
    data.y = data.y.exp()
    with pytest.raises(ValueError, match=r"lies outside bounds=\(0, 1\)"):
        tc.evaluate(data, ["graphsage"], methods=["split"], bounds=(0, 1), **SMALL)
    with pytest.raises(ValueError, match="keyword"):
        tc.evaluate(tc.datasets.synthetic(400), bounds=(0, 1))
