import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import topo_conformal as tc
from tests.support import QUICK, OwnNet, problem, regions

RELEASED = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"backbone": "unigcnii", "posterior": tc.bayes.Laplace(structure="kron"), "randomize": True},
        {"backbone": "gat", "posterior": "ensemble", "conditions": [np.arange(120) % 2]},
        {"backbone": "sgc", "posterior": "gp"},
        {"backbone": "topomodelx:hnhn", "correction": "cfgnn"},
    ],
    ids=lambda options: options.get("backbone", "auto"),
)
def test_a_saved_model_is_whole(task, options, tmp_path):
    data, kind, (train, val, cal, test) = problem(task, 120)
    model = kind(alpha=0.3, **options, **QUICK).fit(data, train, val).calibrate(cal)
    model.save(tmp_path / "model")
    loaded, changed = tc.load(tmp_path / "model"), data.clone()
    changed.x[:, 0] = data.x[:, 0].roll(1)
    np.testing.assert_array_equal(regions(loaded, test), regions(model, test))
    np.testing.assert_array_equal(regions(loaded, test, data=changed), regions(model, test, data=changed))
    assert not tc.data.is_labelled(loaded.state_.data.y)[test].any()
    with pytest.raises(ValueError, match="training or validation node"):
        loaded.calibrate(train)


def test_a_new_process_gives_identical_sets_and_compiles_nothing(tmp_path):
    data, kind, (train, val, cal, _) = problem()
    model = kind(backbone="unigcn", **QUICK).fit(data, train, val).calibrate(cal)
    sets = model.predict_set(data=data).tolist()
    model.save(tmp_path / "model")
    script = """
import sys, numba.core.event, topo_conformal as tc
with numba.core.event.install_recorder("numba:run_pass") as compiled:
    print(tc.load(sys.argv[1]).predict_set(data=tc.datasets.synthetic(300)).tolist(), len(compiled.buffer))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True) == f"{sets} 0\n"


def test_a_regressors_hidden_integer_labels_stay_unknown(tmp_path):
    data, _, (train, val, cal, _) = problem()
    tc.ConformalNodeRegressor(backbone="gcn", **QUICK).fit(data, train, val).save(tmp_path / "model")
    with pytest.raises(ValueError, match="has no label"):
        tc.load(tmp_path / "model").calibrate(cal)


class OwnPosterior:
    def fit(self, net, data, train, val=None):
        self.net = net
        return self

    def predict(self, data):
        return torch.distributions.Categorical(logits=self.net(data).detach() / 2)


def test_the_users_own_code_is_passed_again(tmp_path):
    data, kind, (train, val, cal, test) = problem()
    own = {
        "conditions": [lambda data, predictive: data.x[:, 0] > 0],
        "lifting": tc.HypergraphKernelLifting(k=4, feat_kernel=lambda x: (x @ x.T).abs()),
        "posterior": OwnPosterior(),
    }
    model = kind(backbone=OwnNet(5), **own, **QUICK).fit(data, train, val).calibrate(cal)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"tc.load\(path, backbone=..., conditions=..., lifting=..., posterior=...\)"):
        tc.load(tmp_path / "model")
    with pytest.raises(ValueError, match="weights do not fit"):
        tc.load(tmp_path / "model", backbone=OwnNet(4), **own)
    loaded = tc.load(tmp_path / "model", backbone=OwnNet(5), **own)
    assert torch.equal(loaded.predict_set(test, data=data), model.predict_set(test))


def rewritten(path, change, **arrays):
    stored = dict(np.load(RELEASED / "laplace.npz"))
    text = change(stored["topo_conformal"].tobytes().decode())
    np.savez(path, **{**stored, **arrays, "topo_conformal": np.frombuffer(text.encode(), np.uint8)})
    return path


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "model.npz"
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        tc.load(rewritten(path, lambda text: text.replace('"format": 1', '"format": 3')))
    with pytest.raises(ValueError, match="damaged"):
        tc.load(rewritten(path, lambda text: text.replace('"Laplace"', '"Popen"')))
    with pytest.raises(ValueError, match="not an archive of plain arrays"):
        tc.load(rewritten(path, str, array_0=np.array([print])))
    for length in (0, 10, 3000):
        path.write_bytes((RELEASED / "laplace.npz").read_bytes()[:length])
        with pytest.raises(ValueError, match="cut short"):
            tc.load(path)
    np.savez(path, x=np.ones(3))
    with pytest.raises(ValueError, match="not a saved model"):
        tc.load(path)


def test_a_target_that_came_under_another_name_is_hidden_too(tmp_path):
    data, _, (train, val, cal, test) = problem("regression")
    np.savez(tmp_path / "graph.npz", x=data.x, edge_index=data.edge_index, price=data.y)
    read = tc.read_graph(tmp_path / "graph.npz", target="price")
    tc.ConformalNodeRegressor(backbone="gcn", **QUICK).fit(read, train, val).calibrate(cal).save(tmp_path / "model")
    stored = np.concatenate([array.ravel() for array in np.load(tmp_path / "model").values()])
    assert np.isin(data.y[cal], stored).all()
    assert not np.isin(data.y[test], stored).any()
