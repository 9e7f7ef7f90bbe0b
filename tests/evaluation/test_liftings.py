"""Any liftings in a study: their rows, their place in the cache, and their names in the command."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch_geometric.transforms as T
from toponetx.transform import graph_to_clique_complex

import topo_conformal as tc
from topo_conformal.cli import main
from topo_conformal.evaluation.run import Run

DATA = tc.datasets.synthetic(200)
TINY = {"methods": "split", "splits": 1, "draws": 2, "default_model": False, "training": {"epochs": 3}}


def models(table):
    return list(zip(table.backbone, table.lifting, strict=True))


def test_each_backbone_gets_a_row_for_each_lifting_that_changes_what_it_reads():
    cliques = partial(graph_to_clique_complex, max_rank=2)
    liftings = [None, "khop", tc.MultiscaleKernelLifting(), cliques, T.TwoHop(), ["khop", "knn"]]
    table = tc.evaluate(DATA, ["gcn", "unigcn"], liftings, cache=False, **TINY)
    assert models(table) == [
        ("gcn", "none"),
        ("gcn", "TwoHop()"),
        ("unigcn", "khop"),
        ("unigcn", "MultiscaleKernelLifting()"),
        ("unigcn", "graph_to_clique_complex(max_rank=2)"),
        ("unigcn", "best of khop / knn"),
    ]
    assert table["size"][:5].nunique() == 5
    alone = tc.evaluate(DATA, "unigcn", ["khop", "knn"], cache=False, **TINY)
    assert table["size"][5] in alone["size"].tolist()


def test_a_lifting_that_fails_leaves_the_others_standing():
    with pytest.warns(RuntimeWarning, match="it has 201 nodes"):
        table = tc.evaluate(DATA, "unigcn", [T.VirtualNode(), "knn"], cache=False, **TINY)
    assert table.error.astype(bool).tolist() == [True, False]


def test_the_cache_tells_liftings_apart_and_keeps_none_that_it_cannot(monkeypatch):
    started, call = [], Run.__call__
    monkeypatch.setattr(Run, "__call__", lambda run, data: started.append(run) or call(run, data))

    def is_run(lifting):
        started.clear()
        tc.evaluate(DATA, "unigcn", [lifting], **TINY)
        return bool(started)

    class Own(tc.HypergraphKernelLifting):
        pass

    multiscale = tc.MultiscaleKernelLifting()
    assert [is_run(multiscale), is_run(tc.MultiscaleKernelLifting())] == [True, False]
    multiscale.kernels["heat"].set_params(k=5)
    assert is_run(multiscale)
    assert [is_run(tc.HypergraphKernelLifting(k=4)), is_run(Own(k=4)), is_run(Own(k=4))] == [True, True, True]


def test_the_command_takes_names_keywords_and_imports(tmp_path):
    liftings = (
        "knn khop,k=2 t=2 toponetx.transform.graph_to_clique_complex,max_rank=2 torch_geometric.transforms.TwoHop"
    )
    np.savez(tmp_path / "graph.npz", x=DATA.x, edge_index=DATA.edge_index, y=DATA.y)
    options = f"--backbones sgc unigcn --liftings {liftings} --methods split --splits 1 --draws 2 --no-default-model"
    assert main(["evaluate", str(tmp_path / "graph.npz"), *options.split(), "--out", str(tmp_path / "out.csv")]) == 0
    assert pd.read_csv(tmp_path / "out.csv").lifting.tolist() == [
        *("none", "TwoHop()"),
        *("knn", "KHopLifting(k=2)", "k=8, t=2", "graph_to_clique_complex(max_rank=2)"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("evaluate --liftings k-hop", "Did you mean 'khop'"),
        ("evaluate --liftings knn,t=2", "Unknown keyword 't'"),
        ("evaluate --liftings none,k=2", "takes no keywords"),
        ("evaluate --liftings nowhere.lift", "cannot be imported"),
        ("evaluate --liftings toponetx.transform", "is a module"),
        ("predict --lifting torch_geometric.transforms.TwoHop --out a.csv --save a.npz", "Leave out --save"),
    ],
)
def test_a_wrong_lifting_in_a_command_gives_one_message(options, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(options.split()) == 1
    assert message in capsys.readouterr().err
