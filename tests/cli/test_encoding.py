import io
import sys
from contextlib import suppress

import pandas as pd
import pytest

import topo_conformal as tc
from topo_conformal.cli import main

NAMES = ["数学", "Łódź", "φυσική", "химия", "café"]


@pytest.fixture
def redirected(tmp_path, monkeypatch):
    """Run a command with both outputs in the code page that Windows gives a file, and return what it wrote."""
    monkeypatch.chdir(tmp_path)
    graph = tc.datasets.synthetic(600)
    topics = [NAMES[label] if node % 6 else "" for node, label in enumerate(graph.y)]
    pd.DataFrame(graph.x.numpy()).add_prefix("f").assign(topic=topics).to_csv("узлы.csv", index_label="id")
    pd.DataFrame(graph.edge_index.T.numpy(), columns=["from", "to"]).to_csv("рёбра.csv", index=False)

    def run(command, encoding="cp1252"):
        file = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
        with monkeypatch.context() as patch, suppress(SystemExit):  # --help exits
            patch.setattr(sys, "stdout", file)
            patch.setattr(sys, "stderr", file)
            main(command.split())
        return file.buffer.getvalue().decode("utf-8")

    return run


TABLES = "--edges рёбра.csv --nodes узлы.csv --target topic"


def test_predict_prints_signs_and_class_names(redirected):
    printed = redirected(f"predict {TABLES} --backbone sgc --alpha 0.2 --conditions degree label --out out.csv")
    assert "error:" not in printed
    for words in ("≤", *NAMES, "Assumption"):
        assert words in printed


def test_evaluate_prints_the_name_of_its_file(redirected):
    printed = redirected(f"evaluate {TABLES} --backbones sgc --liftings none --methods split --splits 1 --draws 2")
    assert "error:" not in printed
    assert "рёбра.csv: 600 nodes" in printed


def test_lift_names_a_missing_file(redirected):
    assert "нет.csv" in redirected("lift --edges нет.csv")


def test_help_in_a_code_page_without_accents(redirected):
    assert "Matérn" in redirected("lift --help", "cp1251")
