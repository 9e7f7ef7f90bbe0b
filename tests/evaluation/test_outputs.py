"""The files of a study, and its table as text."""

import json
from html import escape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import topo_conformal as tc
from topo_conformal.evaluation import to_latex
from topo_conformal.evaluation.summary import readable

NAME, TARGET, MODEL, METHOD, CLASS = "../<b>$d^$", "<i>$t^$", "=<script>$m^$", "_own $x^$", "<u>$c^$"
TINY = {"default_model": False, "draws": 2, "training": {"epochs": 3}, "hidden_channels": 8, "cache": False}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A study in which every name would be markup somewhere, and the folder with all that it wrote."""
    folder, data = tmp_path_factory.mktemp("study"), tc.datasets.synthetic(200)
    data.class_names = [CLASS, "b", "c", "d", "e"]
    table = tc.evaluate(
        {NAME: data},
        {MODEL: "gcn"},
        methods={METHOD: {"conditions": []}, "conditional": {}},
        alpha=0.3,
        splits=2,
        target_name=TARGET,
        out=[folder / f"out.{suffix}" for suffix in ("csv", "json", "html", "tex", "svg", "pdf")],
        figures=folder / "figures",
        figure_format="svg",
        **TINY,
    )
    return table, folder


def texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).iterfind(".//{*}text")]


def test_the_tables(written):
    table, folder = written
    assert pd.read_csv(folder / "out.csv").backbone[0] == f"'{MODEL}"
    assert json.loads((folder / "out.json").read_text())[1]["size"] == pytest.approx(table["size"][1])
    assert (folder / "out.tex").read_text("utf-8") == to_latex(table)


def test_the_report_names_the_target_and_keeps_names_as_text(written):
    page = (written[1] / "out.html").read_text("utf-8")
    assert f"<h2>{escape(NAME)}: predicting {escape(TARGET)}</h2>" in page
    assert [tag for tag in ("<script", "<b>", "<i>", "<u>") if tag in page] == []
    assert page.count('src="data:image/png') == 1 + 4


def test_the_comparison_is_a_vector_figure_that_keeps_names_as_text(written):
    folder = written[1]
    assert {f"{NAME}, α = 0.3", f"mean set size, in classes of {TARGET}", MODEL, METHOD} <= set(
        texts(folder / "out.svg")
    )
    pdf = (folder / "out.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf
    assert b"/Subtype /Image" not in pdf


def test_every_figure_is_saved_inside_its_folder(written):
    folder = written[1] / "figures"
    of_model = [f"b-d_script-m_alpha0.3_{kind}.svg" for kind in ("calibration", "coverage", "nodes", "sizes")]
    assert sorted(path.name for path in folder.iterdir()) == ["b-d_comparison.svg", *of_model]
    assert f"label {CLASS}" in texts(folder / of_model[1])


def test_names_that_differ_only_in_signs_or_case_keep_their_own_files(tmp_path, monkeypatch):
    monkeypatch.setattr("topo_conformal.evaluation.figures.Picture.rendered", lambda *_: b"")
    graphs = dict.fromkeys(["a b", "A/b"], tc.datasets.synthetic(100))
    tc.evaluate(graphs, "mlp", methods="split", splits=1, figures=tmp_path, **TINY)
    assert len(list(tmp_path.glob("*.pdf"))) == 2 * (1 + 4)


def test_lengths_are_in_the_targets_units(tmp_path):
    data = tc.datasets.synthetic(200, task="regression")
    graphs = {"plain": data, "scaled": data.clone().update({"y": data.y * 2**14})}
    table = tc.evaluate(graphs, "mlp", methods="split", splits=1, target_name="rent", out=tmp_path / "r.html", **TINY)
    assert table["size"][1] == pytest.approx(2**14 * table["size"][0], rel=1e-3)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert f"<td>{table['size'][1]:,.0f}</td>" in page
    assert "interval length, in units of rent" in page


def test_infinite_intervals_are_shown_as_such(tmp_path):
    data, out = tc.datasets.synthetic(60, task="regression"), [tmp_path / "r.html", tmp_path / "t.tex"]
    table = tc.evaluate(data, "mlp", methods="split", alpha=0.01, splits=2, out=out, **TINY)
    assert table["size"].tolist() == [np.inf]
    assert "<td>∞</td>" in out[0].read_text("utf-8")
    assert r"$\infty$" in out[1].read_text("utf-8")


def planted(**columns):
    names = {"dataset": "d", "target": "t", "task": "regression", "alpha": 0.1, "lifting": "none", "method": "split"}
    figures = dict.fromkeys(["r2", "coverage", "worst_group", "size", "size_change", "seconds"], 0.5)
    errors = {f"{name}_se": np.nan for name in figures}
    return pd.DataFrame({**names, **figures, **errors, "error": "", **columns})


@pytest.mark.parametrize(
    ("size", "text", "latex"),
    [
        (123456.7, "123,457 ±1,235", r"$123{,}457\,{\scriptstyle\pm 1{,}235}$"),
        (12.34567, "12.35 ±0.12", r"$12.35\,{\scriptstyle\pm 0.12}$"),
        (0.00001234, "0.00001234 ±0.00000012", r"$0.00001234\,{\scriptstyle\pm 0.00000012}$"),
        (2e-20, "2.000e-20 ±2.000e-22", r"$2.000\cdot 10^{-20}\,{\scriptstyle\pm 2.000\cdot 10^{-22}}$"),
    ],
)
def test_a_length_keeps_its_digits_at_any_scale(size, text, latex):
    table = planted(backbone=["a"], size=size, size_se=size / 100)
    assert readable(table)["length"].tolist() == [text]
    assert rf"& {latex} \\" in to_latex(table)


def body(table):
    return [line.removesuffix(r" \\").split(" & ") for line in to_latex(table).splitlines() if line.endswith(r"$ \\")]


def test_bold_marks_the_best_model_of_each_data_set_alpha_and_method():
    table = pd.concat(
        [
            planted(
                backbone=list("abcd"), size=[2, 1, 1.0001, 0.5], r2=[0.9, 0.1, 0.2, 1], error=["", "", "", "failed"]
            ),
            planted(backbone=list("ab"), size=[5, 6], r2=[0.3, 0.4], method="conditional"),
            planted(backbone=["a"], size=0.1, method="alone"),
            planted(backbone=list("ab"), size=[8, 7], r2=[0.3, 0.4], alpha=0.05),
            planted(backbone=list("ab"), size=[30, 40], r2=[0.3, 0.2], dataset="e"),
        ]
    )
    bold = np.array([["mathbf" in cell for cell in line] for line in body(table)])
    assert np.flatnonzero(bold[:, 7]).tolist() == [1, 2, 4, 8, 9]
    assert np.flatnonzero(bold[:, 4]).tolist() == [0, 5, 8, 9]
    assert not bold[:, 5:7].any()
    assert to_latex(table).count(r"\begin{table}") == 2


def test_names_stay_text_in_latex():
    name = "\\input{a_b}\n\n#1 & 5% $x^2$ ~<|>--"
    text = (
        r"\textbackslash{}input\{a\_b\} \#1 \& 5\% \$x\textasciicircum{}2\$ "
        r"\textasciitilde{}\textless{}\textbar{}\textgreater{}-{}-"
    )
    table = planted(dataset=name, target=name, backbone=[name], lifting=name, method=name)
    assert body(table)[0][1:4] == [text] * 3
    assert (
        f"Data set {text}, target {text}. The last column is the mean interval length, in units of {text}."
        in to_latex(table)
    )


@pytest.mark.parametrize(("methods", "curves"), [(["split", "conditional"], 1), (["split", "bayes"], 2)])
def test_methods_that_share_their_probabilities_share_one_calibration_curve(methods, curves, tmp_path, monkeypatch):
    def curve_count(picture, _):
        figure = Figure()
        if picture.name == "calibration":
            picture.draw(figure)
        return str(sum(line.get_marker() != "None" for ax in figure.axes for line in ax.lines))

    monkeypatch.setattr("topo_conformal.evaluation.figures.Picture.rendered", curve_count)
    options = {"splits": 1, "draws": 1, "cache": False, "default_model": False, "training": {"epochs": 3}}
    tc.evaluate(tc.datasets.synthetic(200), "mlp", methods=methods, figures=tmp_path, **options)
    assert int(next(tmp_path.glob("*_calibration.pdf")).read_text()) == curves
