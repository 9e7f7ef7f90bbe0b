from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import topo_conformal as tc
from topo_conformal.cli import main

QUICK = "--backbones sgc --no-default-model --splits 1 --draws 2 --out out.csv"
BOTH = "--edges a.csv --nodes a_nodes.csv --target topic --edges b.csv --nodes b_nodes.csv --target rent"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, target, task, nodes in (("a", "topic", "classification", 200), ("b", "rent", "regression", 240)):
        data = tc.datasets.synthetic(nodes, task=task)
        table = pd.DataFrame(data.x.numpy()).add_prefix("f").assign(region=["north", "south"] * (nodes // 2))
        table.assign(**{target: data.y.numpy()}).to_csv(f"{name}_nodes.csv", index_label="id")
        pd.DataFrame(data.edge_index.T.numpy(), columns=["from", "to"]).to_csv(f"{name}.csv", index=False)
        np.savez(f"{name}.npz", x=data.x, edge_index=data.edge_index, **{target: data.y})

    def run(options, status=0):
        code = main(["evaluate", *options.split()])
        printed = "".join(capsys.readouterr())
        assert code == status, printed
        return printed

    return run


def test_several_tables_alphas_and_a_column_as_the_condition_give_what_the_function_gives(run):
    printed = run(f"{BOTH} --alpha 0.1 0.2 --conditions region --methods conditional {QUICK} --out out.tex")
    graphs = {
        name: tc.read_graph(edges=f"{name}.csv", nodes=f"{name}_nodes.csv", target=target, keep="region")
        for name, target in (("a", "topic"), ("b", "rent"))
    }
    options = {"default_model": False, "splits": 1, "draws": 2, "cache": False}
    table = tc.evaluate(graphs, "sgc", methods="conditional", alpha=[0.1, 0.2], conditions=["region"], **options)
    assert Path("out.tex").read_text("utf-8") == tc.evaluation.to_latex(table)
    assert len(pd.read_csv("out.csv")) == 4
    assert "b.csv: 240 nodes, predicting rent" in printed
    assert "90%, 80%. Size is the mean interval length, in units of rent" in printed


def test_graph_files_name_their_targets_and_figures_are_saved(run, monkeypatch):
    monkeypatch.setattr("topo_conformal.evaluation.figures.Picture.rendered", lambda _, suffix: suffix.encode())
    run(f"a.npz b.npz --target topic --target rent --methods split {QUICK} --figures saved --figure-format svg")
    assert pd.read_csv("out.csv")[["dataset", "target"]].to_numpy().tolist() == [["a", "topic"], ["b", "rent"]]
    assert Path("saved/b_comparison.svg").read_text() == "svg"
    run(f"b.npz b.npz --target rent --target-name EUR --target-name USD --methods split {QUICK}")
    assert pd.read_csv("out.csv")[["dataset", "target"]].to_numpy().tolist() == [["b 1", "EUR"], ["b 2", "USD"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{BOTH} --target third", "--target has 3 values for 2 data set(s)"),
        (f"{BOTH} --nodes a_nodes.csv", "--nodes has 3 values for 2 data set(s)"),
        (f"{BOTH} --out b_nodes.csv", "would be overwritten"),
        (f"{BOTH} --conditions label", "Data set 'b': The condition 'label' is for classification"),
        (f"{BOTH} --conditions topic", "cannot read the target"),
        (f"a.npz {BOTH}", "Give one of"),
        ("--nodes a_nodes.csv", "Give one of"),
        ("synthetic a.npz", "Data set 'a': There are no labels"),
        ("--figure-format svg", "Name it with --figures"),
    ],
)
def test_bad_input_gives_one_message(run, options, message):
    assert message in run(options, status=1)
