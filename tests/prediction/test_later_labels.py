"""Labels that come after the model."""

import numpy as np
import pandas as pd
import pytest
import torch

import topo_conformal as tc
from topo_conformal.conformal import CalibrationWarning
from topo_conformal.data.nodes import without_labels
from topo_conformal.prediction import prediction

GRAPH = tc.datasets.synthetic(1500)
ORDER = np.random.default_rng(0).permutation(1500)
FIRST = ORDER[:600]


def labelled(*parts):
    return without_labels(GRAPH, keep=np.concatenate(parts))


def calibrating(result):
    return set(result.model.calibration_[0])


def reopened(result, folder):
    result.model.save(folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def first():
    return prediction(labelled(FIRST), backbone="gcn")


@pytest.fixture(scope="module")
def flagged(first):
    return first.table.id[first.table.prediction == 1].to_numpy()


def test_labelling_the_flagged_nodes_changes_no_set_and_ends_the_guarantee(first, flagged):
    with pytest.warns(CalibrationWarning, match=f"{len(flagged)} nodes were labelled after"):
        table = tc.predict(labelled(FIRST, flagged), model=first.model)
    pd.testing.assert_frame_equal(table, first.table[~first.table.id.isin(flagged)].reset_index(drop=True))
    assert (first.claim.kind, table.attrs["claim"]) == ("guarantee", "none")
    assert "Guarantee:" not in table.attrs["statement"]


def test_flagged_nodes_that_are_passed_off_as_random_are_found_out(first, flagged):
    assert prediction(labelled(FIRST, flagged), first.model, random_labels=True).claim.kind == "estimate"


def test_later_labels_that_are_declared_random_join_the_calibration(first):
    result = prediction(labelled(ORDER[:800]), first.model, random_labels=True)
    assert calibrating(result) == calibrating(first) | set(ORDER[600:800])
    assert result.claim.kind == "guarantee"


def test_refit_trains_on_later_labels_and_keeps_the_calibration_nodes(first, flagged, tmp_path):
    before = first.model.predict_proba()
    result = prediction(labelled(flagged), reopened(first, tmp_path), refit=True)  # the file has the first labels
    assert calibrating(result) == calibrating(first)
    assert set(result.model.used_) == set(first.model.used_) | set(flagged)
    assert prediction(labelled(FIRST, flagged), reopened(result, tmp_path)).claim.kind == "none"
    assert prediction(labelled(flagged), first.model, refit=True).table.equals(result.table)
    assert first.model.predict_proba().equal(before)


@pytest.mark.parametrize("refit", [False, True])
def test_a_fresh_sample_calibrates_alone_until_more_nodes_are_reviewed(first, flagged, refit, tmp_path):
    second = prediction(labelled(FIRST, flagged), first.model, sample_size=250)
    sample = second.sample.id.to_numpy()
    data = labelled(FIRST, flagged, sample)
    third = prediction(data, first.model, random_labels=sample, refit=refit)
    assert calibrating(third) == set(sample)
    assert third.claim.kind == "guarantee"

    file = reopened(third, tmp_path)
    assert prediction(data, file).claim == third.claim
    reviewed = third.table.id[:20].to_numpy()
    fourth = prediction(labelled(FIRST, flagged, sample, reviewed), file, random_labels=sample)
    assert calibrating(fourth) == set(sample)
    assert fourth.claim.kind == "none"


def test_a_saved_model_remembers_which_labels_were_not_random(first, flagged, tmp_path):
    second = prediction(labelled(FIRST, flagged), first.model)
    sample = second.sample.id.to_numpy()
    third = prediction(labelled(FIRST, flagged, sample), reopened(second, tmp_path), random_labels=True)
    assert calibrating(third) == set(sample)


def test_the_sample_follows_the_seed_and_not_the_predictions(first):
    again, other = (prediction(labelled(FIRST), first.model, random_state=seed).sample for seed in (0, 1))
    assert list(again) == ["id"]
    assert again.equals(first.sample)
    # Two independent samples of 200 in 900 share a hypergeometric number of nodes: 44.4, with a deviation of 5.2.
    assert abs(other.id.isin(again.id).sum() - 44.4) < 3.3 * 5.2


def test_a_second_sample_is_not_the_rest_of_the_first(first):
    second = prediction(labelled(FIRST, first.sample.id[::2]), first.model, sample_size=100)
    # 100 of the 800 nodes that are left were in the first sample: 12.5 are expected, with a deviation of 3.1.
    assert second.sample.id.isin(first.sample.id).sum() < 12.5 + 3.3 * 3.1


def test_a_sample_calibrates_a_new_model_too(first, flagged):
    sample = prediction(labelled(FIRST, flagged), first.model).sample.id.to_numpy()
    result = prediction(labelled(FIRST, flagged, sample), random_labels=sample, backbone="gcn")
    assert calibrating(result) == set(sample)
    assert result.claim.kind == "guarantee"


def test_samples_that_cannot_calibrate_are_refused(first):
    for sample, message in (
        (ORDER[600:700], "has no label"),
        (ORDER[600:605], "needs 9"),
        (first.model.used_[:50], "was trained on 50 nodes"),
    ):
        with pytest.raises(ValueError, match=message):
            prediction(labelled(ORDER[:650]), first.model, random_labels=sample)


def test_a_model_that_was_never_calibrated_needs_the_declaration():
    model = tc.ConformalNodeClassifier(backbone="gcn").fit(GRAPH, ORDER[:300])
    with pytest.raises(ValueError, match="--random-labels"):
        prediction(labelled(FIRST), model)
    assert calibrating(prediction(labelled(FIRST), model, random_labels=True)) == set(ORDER[300:600])


def test_the_users_weights_get_no_guarantee(first):
    assert prediction(labelled(FIRST), first.model, weights="inverse_degree").claim.kind == "estimate"


def test_old_calibration_nodes_give_new_nodes_no_guarantee():
    model = prediction(labelled(FIRST).subgraph(torch.arange(1400)), backbone="gcn", conditions=[]).model
    with pytest.warns(CalibrationWarning, match="not quite exchangeable"):
        claim = prediction(labelled(FIRST[FIRST < 1400]), model).claim
    assert claim.kind == "estimate"
    assert "others came later" in claim.statement
