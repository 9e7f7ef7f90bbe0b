"""The tags and keys of format 2. A change here needs an upgrade, or files that users have saved stop opening."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import topo_conformal as tc
from tests.support import QUICK, problem, regions
from topo_conformal import parts
from topo_conformal.estimators import load  # noqa: F401 (importing it registers every part)
from topo_conformal.models.stack.folds import Folds
from topo_conformal.nn.backbone import Layered


def schema():
    networks = {
        name: [list(weight.shape) for weight in tc.nn.build(name, 3, 8, 2).state_dict().values()]
        for name in tc.nn.BACKBONES
        if ":" not in name
    }
    return {"parts": {tag: sorted(part.attributes) for tag, part in parts.BY_TAG.items()}, "networks": networks}


def test_the_schema_is_as_pinned():
    assert schema() == json.loads(Path(__file__).with_name("schema.json").read_text("utf-8"))


@pytest.fixture
def saved(tmp_path):
    data, kind, (train, val, cal, _) = problem(nodes=120)
    model = kind(alpha=0.3, **QUICK).fit(data, train, val).calibrate(cal)
    model.save(tmp_path / "model")
    return model, data, tmp_path / "model"


def test_renaming_a_class_and_its_attributes_breaks_no_file(saved, monkeypatch):
    model, data, path = saved

    class Partition:
        __iter__, merge = Folds.__iter__, Folds.merge
        nodes = property(lambda self: self.labelled)
        count = property(lambda self: self.parts)

    monkeypatch.setitem(parts.BY_TAG, "folds", parts.Part("folds", Partition, {"nodes": "labelled", "count": "parts"}))
    state, loading = Layered.state_dict, Layered.load_state_dict

    def load_renamed(net, weights):
        return loading(net, {name.removeprefix("renamed."): weight for name, weight in weights.items()})

    monkeypatch.setattr(Layered, "state_dict", lambda net: state(net, prefix="renamed."))
    monkeypatch.setattr(Layered, "load_state_dict", load_renamed)
    loaded = tc.load(path)
    assert isinstance(loaded.model_.folds, Partition)
    assert torch.equal(loaded.predict_proba(data=data), model.predict_proba(data=data))


def test_no_class_name_is_in_a_file(saved):
    manifest = np.load(saved[2])["topo_conformal"].tobytes().decode()
    assert json.loads(manifest)["version"] == tc.__version__
    internal = [part.kind.__name__ for tag, part in parts.BY_TAG.items() if tag != part.kind.__name__]
    assert [name for name in internal if f'"{name}"' in manifest] == []


def test_a_file_with_any_byte_wrong_is_named_or_whole(saved):
    model, _, path = saved
    original, rng = path.read_bytes(), np.random.default_rng(0)
    for place in [*rng.integers(len(original), size=15), *range(0, 40, 2), *range(-120, 0, 3)]:
        damaged = bytearray(original)
        damaged[place] ^= 0x5A
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(regions(tc.load(path), None), regions(model, None))
        except ValueError as error:
            if str(path) not in str(error):
                raise


@pytest.mark.parametrize(
    ("old", "new"),
    [('"format": 2', '"format": null'), ('"needs"', '"nee'), ('"damping"', '"ramping"'), ('"vote"', '"veto"')],
)
def test_a_manifest_that_is_wrong_gives_one_message(saved, old, new):
    arrays = dict(np.load(saved[2]))
    arrays["topo_conformal"] = np.frombuffer(
        arrays["topo_conformal"].tobytes().replace(old.encode(), new.encode()), np.uint8
    )
    np.savez(saved[2].with_suffix(".npz"), **arrays)
    with pytest.raises(ValueError, match=r"model\.npz is damaged"):
        tc.load(saved[2].with_suffix(".npz"))
