import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import topo_conformal as tc
from tests.support import SHARED, needs_shared
from topo_conformal.cli import main

TABLES = "--edges edges.csv --nodes nodes.csv --target topic"
PREDICT = f"predict {TABLES} --out out.csv"
GRAPH = tc.datasets.synthetic(600)


def write(labelled, nodes=600, order=slice(None)):
    topics = np.where(labelled, np.array(list("abcde"))[GRAPH.y], "")
    table = pd.DataFrame(GRAPH.x.numpy()).add_prefix("f").assign(region=["north", "south"] * 300, topic=topics)
    table[:nodes][order].rename(index="n{}".format).to_csv("nodes.csv", index_label="id")
    pd.DataFrame(GRAPH.edge_index.T[(GRAPH.edge_index < nodes).all(dim=0)].numpy()).map("n{}".format).to_csv(
        "edges.csv", index=False, header=["from", "to"]
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(np.arange(600) % 3 > 0)

    def run(command, status=0):
        code = main(command.split())
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run


def coverage():
    table = pd.read_csv("out.csv", keep_default_na=False)
    return np.mean(["abcde"[GRAPH.y[int(row.id[1:])]] in row.set.split("|") for row in table.itertuples()])


def assert_coverage_is_plausible(calibration, test):
    """One draw is beta-binomial around 0.9. Up to a dozen groups add a node each."""
    deviation = np.sqrt(0.09 / calibration + 0.09 / test)
    assert -2.5 * deviation < coverage() - 0.9 < 12 / calibration


def test_predict_writes_a_set_for_each_unlabelled_node(run):
    printed = run(f"{PREDICT} --conditions region")
    assert pd.read_csv("out.csv").id.tolist() == [f"n{node}" for node in range(0, 600, 3)]
    assert_coverage_is_plausible(calibration=133, test=200)
    for words in ("at least 90%", "region: north (", "random sample", "no difference was found"):
        assert words in printed


def test_only_allow_empty_gives_empty_sets(run):
    assert "are empty" not in run(f"{PREDICT} --backbone gcn --alpha 0.6 --save model")
    assert pd.read_csv("out.csv").set_size.min() == 1
    assert "are empty" in run(f"{PREDICT} --model model --allow-empty")
    assert pd.read_csv("out.csv").set_size.min() == 0


def test_predict_leads_with_the_finding_and_a_saved_model_repeats_it(run):
    write(tc.data.degrees(GRAPH) > 3)
    printed = run(f"{PREDICT} --backbone gcn --conditions auto --save model")
    assert printed.startswith("Finding: ")
    for words in ("degree: mean", "held out in blocks", "Estimate, not a guarantee"):
        assert words in printed
    assert "Guarantee:" not in printed
    assert run(f"{PREDICT} --model model") == printed
    with pytest.warns(tc.conformal.CalibrationWarning):
        table = tc.predict(tc.read_graph(edges="edges.csv", nodes="nodes.csv", target="topic"), backbone="gcn")
    assert printed.partition("Fitted on")[0].split() == table.attrs["statement"].split()
    assert "There is no guarantee" in run(f"{PREDICT} --backbone gcn --no-repair")


def listed_in(file):
    return np.isin(np.arange(600), pd.read_csv(file).id.str[1:].astype(int))


def test_after_a_review_only_a_fresh_sample_brings_the_guarantee_back(run):
    known = np.random.default_rng(0).random(600) < 0.5
    write(known)
    run(f"{PREDICT} --backbone gcn --save model")
    first = pd.read_csv("out.csv", index_col="id")
    known[first.index[first.prediction == "a"].str[1:].astype(int)] = True
    write(known, order=slice(None, None, -1))
    printed = run(f"{PREDICT} --model model --sample sample.csv --sample-size 100")
    second = pd.read_csv("out.csv", index_col="id")
    assert second.set.equals(first.set[second.index])
    assert "There is no guarantee" in printed
    assert "trained on them" in " ".join(run(f"{PREDICT} --model model --refit").split())

    assert "has no label" in run(f"{PREDICT} --model model --random-labels sample.csv", status=1)
    write(known | listed_in("sample.csv"), order=slice(None, None, -1))
    printed = run(f"{PREDICT} --model model --random-labels sample.csv --refit --conditions --save last")
    assert printed.startswith("Guarantee: ")
    assert tc.load("last").calibration_[0].tolist()[::-1] == np.flatnonzero(listed_in("sample.csv")).tolist()
    assert_coverage_is_plausible(calibration=100, test=len(second) - 100)


def test_a_sample_of_awkward_ids_is_read_back(run):
    for file in ("nodes.csv", "edges.csv"):
        pd.read_csv(file).replace(r"^n(\d+)$", r"=\1,0", regex=True).to_csv(file, index=False)
    run(f"{PREDICT} --backbone mlp --sample sample.csv --sample-size 50 --keep region")
    sample, nodes = pd.read_csv("sample.csv"), pd.read_csv("nodes.csv")
    assert list(sample) == ["id", "region"]
    nodes.loc[nodes.id.isin(sample.id.str[1:]), "topic"] = "a"
    nodes.to_csv("nodes.csv", index=False)
    assert "calibrated on 50" in run(f"{PREDICT} --backbone mlp --random-labels sample.csv")


def test_a_saved_model_scores_a_grown_graph(run):
    write(np.arange(600) < 300, nodes=300 + 1)
    run(f"{PREDICT} --backbone unigcn --save model")
    first = pd.read_csv("out.csv")
    run("predict --model model --edges edges.csv --nodes nodes.csv --out out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), first)
    write(np.arange(600) == 300, order=slice(None, None, -1))
    assert "were in the training graph" in run(f"{PREDICT} --model model")
    assert len(pd.read_csv("out.csv")) == 299
    write(np.arange(600) < 450, order=slice(None, None, -1))
    printed = run(f"{PREDICT} --model model")
    assert "calibrated on 149" in printed
    assert "training graph" not in printed
    assert_coverage_is_plausible(calibration=149, test=150)


@needs_shared
def test_predict_on_a_real_hypergraph(run):
    arrays = dict(np.load(SHARED / "data/hypergraphs/coauthorship_cora.npz"))
    np.savez("partly.npz", **{**arrays, "y": np.where(np.arange(2708) % 2, arrays["y"], -1)})
    run("predict partly.npz --out out.csv --conditions")
    table = pd.read_csv("out.csv", dtype={"set": str}, keep_default_na=False)
    assert abs(np.mean([str(arrays["y"][row.id]) in row.set for row in table.itertuples()]) - 0.9) < 0.05
    assert table.set_size.mean() < 1.4


def test_lift_writes_what_the_transform_makes(run):
    assert "600 nodes" in run("lift --edges edges.csv --nodes nodes.csv --k 5 --t 2 --out out.json")
    expected = tc.data.incidence(tc.HypergraphKernelLifting(k=5, t=2)(GRAPH))
    assert (tc.data.incidence(tc.read_graph("out.json")) != expected).nnz == 0


def test_evaluate_prints_and_writes_the_table(run):
    printed = run(f"evaluate {TABLES} --liftings k=4,t=2 --splits 1 --draws 3 --out out.csv")
    table = pd.read_csv("out.csv")
    assert table.lifting.tolist() == ["none"] * 3 + ["k=4, t=2"] * 3 + ["auto"] * 2
    assert f"{table.worst_group[4]:.3f}" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"predict {TABLES} --out ./nodes.csv", "would be overwritten"),
        (f"{PREDICT} --save edges.csv", "would be overwritten"),
        (f"{PREDICT} --save out.csv", "would be overwritten"),
        (f"predict {TABLES} --out nowhere/out.csv", "does not exist"),
        (f"predict {TABLES} --out out.xlsx", "must end in .csv"),
        (f"{PREDICT} --sample nodes.csv", "would be overwritten"),
        (f"{PREDICT} --sample out.csv", "would be overwritten"),
        (f"{PREDICT} --sample-size 5", "Name it with --sample"),
        (f"{PREDICT} --sample sample.csv --sample-size 0", "at least 1"),
        (f"{PREDICT} --refit", "with --model"),
        (f"{PREDICT} --random-labels", "with --model"),
        (f"{PREDICT} --random-labels edges.csv", "a column named id"),
        (f"{PREDICT} --alpha 5", "between 0 and 1"),
        (f"{PREDICT} --alpha 0.001", "Label more nodes"),
        (f"{PREDICT} --conditions topic", "cannot read"),
        (f"{PREDICT} --model edges.csv", "cut short"),
        (f"{PREDICT} --target region", "Every node has a label"),
        ("predict --edges edges.csv --nodes nodes.csv --out out.csv", "--target"),
        (f"{PREDICT} --device gpu", "cannot be used"),
        ("lift --edges none.csv", "no file none.csv"),
        ("evaluate --backbones gcnn", "Did you mean 'gcn'"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(run, tmp_path, command, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(command, status=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "topo_conformal", "--help"], capture_output=True, text=True
    )
    assert "predict" in result.stdout
    assert "numpy" not in result.stderr


def test_the_function_gives_what_the_command_writes(run):
    run(f"{PREDICT} --backbone gcn --keep region")
    table = tc.predict(
        tc.read_graph(edges="edges.csv", nodes="nodes.csv", target="topic", keep="region"), backbone="gcn"
    )
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert written.region.tolist() == [["north", "south"][node % 2] for node in range(0, 600, 3)]
    assert written.to_dict("list") == table.assign(set=table.set.str.join("|")).to_dict("list")


def test_intervals_are_written_short_and_rounded_outwards(run):
    nodes = pd.read_csv("nodes.csv")
    nodes.assign(f0=(1e6 + nodes.f0).where(nodes.topic.notna())).to_csv("nodes.csv", index=False)
    run("predict --edges edges.csv --nodes nodes.csv --target f0 --backbone mlp --out out.csv --save model")
    written = pd.read_csv("out.csv", dtype=str)
    assert written.lower.str.len().max() <= 11
    exact = tc.load("model").predict_interval(written.id).numpy()
    margins = (written[["lower", "upper"]].astype(float).to_numpy() - exact) * [-1, 1]
    assert 0 <= margins.min() <= margins.max() <= 0.01


def test_a_column_named_like_a_built_in_condition_must_be_told_apart(run):
    pd.read_csv("nodes.csv").rename(columns={"region": "degree"}).to_csv("nodes.csv", index=False)
    assert "'builtin:degree' or 'column:degree'" in run(f"{PREDICT} --conditions degree", status=1)
    assert "degree: north (" in run(f"{PREDICT} --backbone mlp --conditions column:degree")
    assert "degree: ≤ " in run(f"{PREDICT} --backbone mlp --conditions builtin:degree")


@needs_shared
def test_the_raw_county_tables_give_intervals_with_one_command(run):
    shutil.copytree(SHARED / "data/raw/us_county", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    run(
        "predict --edges adjacency.txt --ends 2 4 --fill-down --encoding adjacency.txt=cp1252 --nodes election.csv "
        "income.csv education.csv --numeric-ids --decimal . --unknown-nodes add --target MedianIncome2018 "
        "--keep county --backbone graphsage --out out.csv"
    )
    table = pd.read_csv("out.csv")
    assert 72001 in table.id.tolist()  # Puerto Rico has no incomes
    assert ((table.lower < table.prediction) & (table.prediction < table.upper)).all()
