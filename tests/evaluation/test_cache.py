import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topo_conformal as tc
from topo_conformal.evaluation import cache
from topo_conformal.evaluation.run import Run

TINY = {
    "backbones": "gcn",
    "default_model": False,
    "splits": 1,
    "draws": 2,
    "training": {"epochs": 3},
    "hidden_channels": 8,
}


def study(**options):
    table = tc.evaluate(tc.datasets.synthetic(300), methods="split", **TINY, **options)
    return table.drop(columns=["seconds", "seconds_se"])


@pytest.fixture
def runs(monkeypatch):
    made, call = [], Run.__call__

    def counted(run, data):
        made.append(run)
        return call(run, data)

    monkeypatch.setattr(Run, "__call__", counted)
    return made


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_cached_study_gives_the_same_table_and_report(task, tmp_path, runs):
    data = tc.datasets.synthetic(300, task=task)
    fresh = tc.evaluate(data, cache=tmp_path / "runs", out=tmp_path / "fresh.html", **TINY)
    cached = tc.evaluate(data, cache=tmp_path / "runs", out=tmp_path / "cached.html", **TINY)
    assert len(runs) == 1
    pd.testing.assert_frame_equal(cached, fresh, check_exact=True)
    assert (tmp_path / "cached.html").read_bytes() == (tmp_path / "fresh.html").read_bytes()
    [entry] = (tmp_path / "runs").iterdir()
    with np.load(entry, allow_pickle=False) as stored:
        assert {array.dtype.kind for array in stored.values()} <= set("bifU")


def test_only_the_alpha_and_the_data_set_that_are_new_are_run(runs):
    first, second = (tc.datasets.synthetic(300, random_state=seed) for seed in (0, 1))
    tc.evaluate(first, alpha=0.1, **TINY)
    resumed = tc.evaluate({"b": second, "a": first}, alpha=[0.2, 0.1], **TINY)
    assert [run.alphas for run in runs] == [(0.1,), (0.2, 0.1), (0.2,)]
    fresh = tc.evaluate({"b": second, "a": first}, alpha=[0.2, 0.1], cache=False, **TINY)
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), fresh.drop(columns="seconds"), check_exact=True)


class Touch:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("damage", ["empty", "cut", "changed", "pickle", "pickled array", "another run"])
def test_a_damaged_entry_is_computed_again(damage, tmp_path, runs):
    expected = study(cache=tmp_path)
    [entry] = tmp_path.iterdir()
    content, witness = entry.read_bytes(), tmp_path / "unpickled"
    if damage == "pickled array":
        np.savez(entry, header=np.array(Touch(witness)))
    elif damage == "another run":
        study(cache=tmp_path / "other", random_state=1)
        next((tmp_path / "other").iterdir()).replace(entry)
    else:
        contents = {
            "empty": b"",
            "cut": content[:-50],
            "changed": content[:200] + bytes(8) + content[208:],
            "pickle": pickle.dumps(Touch(witness)),
        }
        entry.write_bytes(contents[damage])
    runs.clear()
    for _ in range(2):
        pd.testing.assert_frame_equal(study(cache=tmp_path), expected, check_exact=True)
    assert len(runs) == 1
    assert not witness.exists()


def test_only_the_least_recently_used_entry_is_dropped(tmp_path, monkeypatch, runs):
    study(cache=tmp_path, random_state=0)
    size = next(tmp_path.iterdir()).stat().st_size
    monkeypatch.setattr(cache, "MOST_BYTES", int(2.5 * size))
    others = [tmp_path / name for name in ("graph.npz", "a" * 32 + ".npz", "a" * 32 + ".joblib")]
    for other in others:
        other.write_bytes(bytes(3 * size))
    made = []
    for seed in (1, 0, 2, 0, 2, 1):
        runs.clear()
        study(cache=tmp_path, random_state=seed)
        made.append(len(runs))
    assert made == [1, 0, 1, 0, 0, 1]
    assert all(other.exists() for other in others)
    assert len(list(tmp_path.iterdir())) == len(others) + 2


def test_old_pickles_leave_the_default_folder():
    folder = Path(cache.DEFAULT_FOLDER).expanduser()
    folder.mkdir(parents=True)
    for name in ("a" * 32, "mine"):
        (folder / f"{name}.joblib").touch()
    study()
    assert [path.stem for path in folder.glob("*.joblib")] == ["mine"]


@pytest.mark.parametrize("name", ["file", "file/runs"])
def test_an_unusable_named_folder_is_refused_before_training(name, tmp_path, runs):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"cache folder .*file.* cannot be used"):
        study(cache=tmp_path / name)
    assert runs == []


@pytest.mark.parametrize("home", ["file", "missing"])
def test_an_unusable_default_folder_costs_one_log_line(home, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / home))
    pd.testing.assert_frame_equal(study(), study(cache=False))
    [line] = caplog.messages
    assert "no run is kept" in line
    assert not (tmp_path / "missing").exists()
