"""Files of the kinds that are easily read as the wrong graph."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import topo_conformal as tc

NODES = "id,kind\n" + "".join(f"{node},{'pq'[node % 2]}\n" for node in range(10))


@pytest.fixture
def read(tmp_path):
    """Write each text to a file that is named after its role, and read them."""

    def read(**arguments):
        for role in {"edges", "nodes", "incidences", "hyperedges"} & set(arguments):
            if isinstance(arguments[role], str):
                (tmp_path / role).write_text(arguments[role], "utf-8")
                arguments[role] = tmp_path / role
        return tc.read_graph(**arguments)

    return read


def edges_of(data):
    return {"-".join(sorted(data.node_ids[end] for end in ends)) for ends in data.edge_index.T}


def hyperedges_of(data):
    return [{data.node_ids[node] for node in np.flatnonzero(c)} for c in tc.data.incidence(data).toarray().T]


@pytest.mark.parametrize("nodes", [{}, {"nodes": NODES}], ids=["alone", "with nodes"])
@pytest.mark.parametrize(
    "text",
    [
        "edge_id,from,to\n1,5,7\n2,7,3\n3,3,8\n",
        "Target,Type,Source\n7,Directed,5\n3,Directed,7\n8,Directed,3\n",
        "index,a,b\n0,5,7\n1,7,3\n2,3,8\n",
        ",0,1\n0,5,7\n1,7,3\n2,3,8\n",
        '"V1" "V2"\n"1" 5 7\n"2" 7 3\n"3" 3 8\n',
        '"src"\t"dst"\n"1"\t5\t7\n"2"\t7\t3\n"3"\t3\t8\n',
        "# Roads, as surveyed in May\n# FromNodeId ToNodeId\n5 7\n7 3\n3 8\n",
        "5 7\n7 3\n# the rest came later\n3 8\n#\n#end\n",
        "5,7\n7,3\n#4,2\n3,8\n% checked, twice\n",
        "#source,target\n5,7\n7,3\n3,8\n",
        "from,to\n5,7\nFrom,To\n7,3\n\ufefffrom,to\n3,8\n",
        "left,right\n5,7\nleft,right\n7,3\n3,8\n",
        "from,to\n5,7.0\n7,3.0\n3,8.0\n",
        "5.000000000000000000e+00 7.000000000000000000e+00\n7.000e+00 3.000e+00\n3.000e+00 8.000e+00\n",
        "5 7 {}\n7 3 {'colour': 'red', 'lanes': 2}\n3 8 {}\n",
        "```csv\nfrom,to\n5E+00,7\n7E+00,3\n3E+00,8\n```\n",
        "5 7 0.5\n7 3 1.5\n3 8 2\n",
    ],
)
def test_edges_are_found_wherever_they_are(read, text, nodes):
    assert edges_of(read(edges=text, **nodes)) == {"5-7", "3-7", "3-8"}


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("edges", "0,1,1\n1,0,0\n1,0,0\n", "matrix"),
        ("edges", ",a,b,c\na,0,2,3\nb,2,0,4\nc,3,4,0\n", "holds ids too"),
        ("edges", "0 1 2 3 4\n1 2 3 4 0\n", "5 columns"),
        ("edges", "0.31 0.72\n0.15 0.98\n", "fractions"),
        ("edges", "1,ann,bob\n2,cy,di\n", "number the rows.*--ends|--header"),
        ("edges", "no,left,right\n1,5,7\n2,7,3\n", "holds ids too.*--ends"),
        ("edges", "from,to,source,target\n1,5,7,2\n2,7,3,1\n", "holds ids too"),
        ("edges", "from,to\n1,5,7\n2,7,3\n", "more cells than the header"),
        ("edges", "0,1\n5,7\n7,3\n", "header that pandas gives.*--header no"),
        ("edges", "ann,bob\ncy,di\n", "data or the header.*--header"),
        ("edges", "5,7\nfrom,to\n7,5\n", "header below the first edges"),
        ("edges", "from,to\n5,7\n7.0,3\n", r"'7\.0'.*--numeric-ids"),
        ("edges", "ann bob\nbob cy\n#seen twice\n", "data or a comment"),
        ("edges", "%%MatrixMarket matrix coordinate pattern general\n9 9 1\n5 7\n", "Matrix Market"),
        ("incidences", "node,club,choir\n0,1,0\n1,1,1\n2,0,1\n", "matrix"),
        ("incidences", "1,0\n1,1\n0,1\n", "matrix"),
        ("incidences", "4,5,6\n7,8,9\n", "--hyperedges"),
        ("incidences", "0,1,2\n2,7,9\n", "--hyperedges"),
        ("edges", "from,to\n5,7\nNA,3\n", "row 3 has 'NA' in place of an id"),
        ("edges", "from,to\n5,7\n\uff15,3\n", "It has '5'"),
        ("incidences", "4 5\n5 6 7\n8 9 4 6\n", "--hyperedges"),
    ],
)
def test_what_is_not_plainly_a_list_of_pairs_is_refused(read, role, text, message):
    with pytest.raises(ValueError, match=message):
        read(**{role: text})


def test_options_settle_what_the_cells_leave_open(read):
    assert edges_of(read(edges="0,1\n5,7\n", header=False)) == {"0-1", "5-7"}
    assert edges_of(read(edges="0,1\n5,7\n", header=True)) == {"5-7"}
    assert edges_of(read(edges="0,1\n5,7\n1,0\n")) == {"0-1", "5-7"}
    assert edges_of(read(edges="no,left,right\n1,5,7\n2,7,3\n", ends=["left", "right"])) == {"5-7", "3-7"}
    assert edges_of(read(edges="a,b\n05,7\n,3.0\n", fill_down=True, numeric_ids=True)) == {"5-7", "3-5"}
    assert edges_of(read(edges="#a #b\n#b c\n")) == {"#a-#b", "#b-c"}


@pytest.mark.parametrize("header", ["hyperedge,node", "group_id,member", "club,node_id", "edge,person"])
def test_the_node_and_the_hyperedge_are_found_by_name(read, header):
    data = read(incidences=f"{header}\n0,4\n0,5\n1,5\n1,6\n1,7\n", nodes=NODES)
    assert hyperedges_of(data) == [{"4", "5"}, {"5", "6", "7"}]


@pytest.mark.parametrize("separator", [",", " ", "\t", ", "])
def test_one_hyperedge_a_line(read, separator):
    text = "# trips\n4,5\n\n5,6,7,9\n8\n".replace(",", separator)
    for nodes in ({}, {"nodes": NODES}):
        assert hyperedges_of(read(hyperedges=text, **nodes)) == [{"4", "5"}, {"5", "6", "7", "9"}, {"8"}]


def test_directions_are_kept_on_request(read):
    data = read(edges="from,to,weight\nb,a,2\nb,c,3\nc,b,4\n", directed=True)
    assert (data.edge_index.tolist(), data.edge_weight.tolist()) == ([[1, 1, 2], [0, 2, 1]], [2, 3, 4])


def test_nodes_that_only_the_edges_name(read):
    files = {"edges": "from,to\na,b\nb,c\n", "nodes": "id,age,kind\na,1,p\nb,3,q\n", "target": "kind"}
    with pytest.raises(ValueError, match=r"row 3: the id 'c'.*--unknown-nodes add"):
        read(**files)
    assert edges_of(read(**files, unknown_nodes="drop")) == {"a-b"}
    added = read(**files, unknown_nodes="add")
    assert (edges_of(added), added.x.tolist(), added.y.tolist()) == (
        {"a-b", "b-c"},
        [[1, 0], [3, 0], [2, 1]],
        [0, 1, -1],
    )
    with pytest.raises(ValueError, match="It has 'a'"):
        read(**files | {"edges": "from,to\nA,b\n"}, unknown_nodes="add")


def test_identical_rows_count_once_and_comments_are_no_nodes(read):
    data = read(edges="from,to\na,b\na,b\n", nodes="id,age\na,1\n# seen, later\nb,3\nid,age\na,1\n")
    assert (data.node_ids, data.x.tolist(), data.num_edges) == (["a", "b"], [[1], [3]], 2)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [("5,0.5\n7,0.25\n", "not with a header"), ("rank,id\n5,7\n7,5\n", "'id' could hold the ids too")],
)
def test_a_node_table_whose_ids_are_in_doubt_is_refused(read, nodes, message):
    with pytest.raises(ValueError, match=message):
        read(edges="5 7\n", nodes=nodes)


def feature(read, cells):
    nodes = "id\tf\n" + "".join(f"{node}\t{cell}\n" for node, cell in enumerate(cells))
    return read(edges="0 1\n", nodes=nodes).x.tolist()


@pytest.mark.parametrize("gap", [".", r"\N"])
def test_the_gaps_of_stata_and_sql(read, gap):
    assert feature(read, ["1.5", gap, "3.5", gap]) == [[1.5, 0], [2.5, 1], [3.5, 0], [2.5, 1]]
    assert read(edges="0 1\n", nodes=f"id,kind\n0,p\n1,{gap}\n", target="kind").y.tolist() == [0, -1]


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-03", "1970-02-13"],
        ["1970-01-03T01:00:00+01:00", "1970-02-13T00:00:00Z"],
        ["03/01/1970", "13/02/1970"],
        ["1/3/1970 00:00", "2/13/1970 00:00"],
        ["03.01.1970", "13.02.1970"],
        ["Jan 3, 1970", "Feb 13, 1970"],
    ],
)
def test_dates_count_days(read, cells):
    assert feature(read, cells) == [[2], [43]]


def test_dates_that_could_have_the_month_first_are_refused(read):
    with pytest.raises(ValueError, match="day or its month first"):
        feature(read, ["03/01/1970", "04/02/1970"])


@pytest.mark.parametrize("form", ["xlsx", "parquet", "frame"])
def test_typed_cells_are_not_parsed_again(read, tmp_path, form):
    days = [datetime.datetime(1970, 1, day) for day in (2, 5)]
    nodes = pd.DataFrame({"id": [1.0, 2.0], "dose": [2.625, 7.875], "note": ["3,5", "4,25"], "seen": days})
    if form != "frame":
        (nodes.to_excel if form == "xlsx" else nodes.to_parquet)(tmp_path / f"nodes.{form}", index=False)
    data = read(edges="1 2\n", nodes=nodes if form == "frame" else tmp_path / f"nodes.{form}")
    assert (data.node_ids, data.x.tolist()) == (["1", "2"], [[2.625, 3.5, 1], [7.875, 4.25, 4]])


def test_a_column_of_typed_and_written_numbers(read):
    nodes = pd.DataFrame({"id": [1, 2, 3], "dose": [2.625, "3,5", "NA"]})
    assert read(edges="1 2\n", nodes=nodes).x[:2, 0].tolist() == [2.625, 3.5]


def test_lists_are_embeddings_and_bytes_are_left_out(read, tmp_path, caplog):
    nodes = pd.DataFrame({"id": [1, 2], "vector": [[1.0, 2.0], [3.0, 4.0]], "shape": [b"\xfe\x00"] * 2, "age": [5, 6]})
    nodes.to_parquet(tmp_path / "nodes.parquet")
    files = {"edges": "1 2\n", "nodes": tmp_path / "nodes.parquet"}
    assert read(**files).x.tolist() == [[1, 2, 5], [3, 4, 6]]
    assert "'shape'" in caplog.text
    assert read(**files, ignore=["vector", "shape"]).feature_names == ["age"]


def test_each_file_may_have_its_own_encoding_and_be_packed(tmp_path):
    files = {"edges": tmp_path / "edges.csv.gz", "nodes": tmp_path / "nodes.txt"}
    pd.DataFrame({"from": ["Zoë"], "to": ["René"]}).to_csv(files["edges"], index=False)
    files["nodes"].write_text("id\tage\nRené\t1\nZoë\t2\n", "utf-16")
    with pytest.raises(ValueError, match=r"--encoding nodes\.txt=cp1252 or nodes\.txt=utf-16"):
        tc.read_graph(**files)
    for key in ("nodes", "nodes.txt"):
        assert edges_of(tc.read_graph(**files, encoding={key: "utf-16"})) == {"René-Zoë"}
    files["edges"].write_bytes(files["edges"].read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"edges\.csv\.gz cannot be read"):
        tc.read_graph(edges=files["edges"])


def test_several_node_tables_are_joined_by_id(read):
    edges = pd.DataFrame({"from": ["b"], "to": ["a"]})
    ages = pd.DataFrame({"age": [1, 2]}, ["a", "b"])
    kinds = pd.DataFrame({"name": ["c", "a"], "kind": ["p", "q"]})
    data = read(edges=edges, nodes=[ages, kinds], target="kind")
    assert (data.node_ids, data.x[:, 0].tolist(), data.y.tolist()) == (["a", "b", "c"], [1, 2, 1.5], [1, -1, 0])
    for other, message in [(ages, "repeats the column 'age'"), (kinds.assign(name=["x", "y"]), "none of the ids")]:
        with pytest.raises(ValueError, match=message):
            read(edges=edges, nodes=[ages, other])


def test_what_is_written_reads_back_against_the_same_node_table(read, tmp_path):
    ids = ["@handle", "-x", "=1+1", "+44 20", "-5", "'@quoted", "#tag", "NA"]
    nodes = pd.DataFrame({"id": ids})
    lifted = tc.HypergraphKernelLifting(k=3)(read(edges=pd.DataFrame({"from": ids[1:], "to": ids[:-1]}), nodes=nodes))
    tc.io.write_incidences(lifted, tmp_path / "lifted.csv")
    assert hyperedges_of(read(incidences=tmp_path / "lifted.csv", nodes=nodes)) == hyperedges_of(lifted)


def graphml(tmp_path, keys, body, **options):
    """`keys` maps a name to its type, and perhaps its domain and default."""
    declared = ""
    for name, (kind, domain, default) in {
        name: (*words.split(), "node", "")[:3] for name, words in keys.items()
    }.items():
        default = f"<default>{default}</default>" if default not in ("", "node") else ""
        declared += f'<key id="{name}" for="{domain}" attr.name="{name}" attr.type="{kind}">{default}</key>'
    text = f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{declared}<graph>{body}</graph></graphml>'
    (tmp_path / "graph.graphml").write_text(text)
    return tc.read_graph(tmp_path / "graph.graphml", **options)


def node(name, /, **cells):
    return f'<node id="{name}">' + "".join(f'<data key="{k}">{cell}</data>' for k, cell in cells.items()) + "</node>"


@pytest.mark.parametrize(
    "drawn", [["r", "g", "b", "x", "y", "size"], ["NODE_FILL_COLOR", "SUID", "selected"], ["color"]]
)
def test_a_drawing_gives_no_features(tmp_path, caplog, drawn):
    keys = dict.fromkeys(["income", *drawn], "double")
    body = node("a", **dict.fromkeys(keys, 1)) + node("b", **dict.fromkeys(keys, 2))
    assert graphml(tmp_path, keys, body).feature_names == ["income"]
    assert "--drawing" in caplog.text
    assert graphml(tmp_path, keys, body, drawing=True).feature_names == list(keys)


def test_igraphs_names_are_the_ids(tmp_path):
    body = node("n0", name=310) + node("n1", name=42) + '<edge source="n1" target="n0"/>'
    data = graphml(tmp_path, {"name": "double"}, body)
    assert (data.node_ids, edges_of(data), data.x) == (["310", "42"], {"310-42"}, None)


def test_defaults_nested_graphs_and_vectors_in_graphml(tmp_path, caplog):
    inner = '<node id="box"><graph>' + node("b", weight=2) + '<edge source="b" target="a"/></graph></node>'
    data = graphml(tmp_path, {"weight": "double all 7", "place": "vector_double"}, node("a", place="1, 2") + inner)
    assert (data.node_ids, data.x.tolist(), data.edge_weight.tolist()) == (["a", "box", "b"], [[7], [7], [2]], [7, 7])
    assert "'place'" in caplog.text


SPARSE = {"x_data": [1.0, 2.0], "x_indices": [1, 0], "x_indptr": [0, 1, 2], "x_shape": [2, 2], "edge_index": [[0], [1]]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_indices": [2, 1]}, "x_indices runs from 1 to 2"),
        ({"x_indices": [0, 10**9]}, "x_indices runs"),
        ({"x_indices": [0, -1]}, "x_indices runs"),
        ({"x_indptr": [0, 2, 1]}, "x_indptr must rise"),
        ({"x_indptr": [0, 1, 1]}, "x_indptr must rise"),
        ({"x_indptr": [0, 2]}, "index pointer"),
        ({"edge_index": [[1], [2]]}, "edge_index runs from 1 to 2"),
        ({"edge_index": [[0.5], [1]]}, "whole numbers"),
        ({"edge_index": [[0, 1]]}, r"shape \[2, pairs\]"),
        ({"hyperedge_index": [[0], [2**31 - 1]]}, "GiB"),
        ({"num_nodes": 3}, "2 rows for 3 nodes"),
    ],
)
def test_an_archive_is_checked_before_it_is_used(tmp_path, change, message):
    np.savez(tmp_path / "graph.npz", **SPARSE)
    assert tc.read_graph(tmp_path / "graph.npz").x.tolist() == [[0, 1], [2, 0]]
    np.savez(tmp_path / "graph.npz", **SPARSE | change)
    with pytest.raises(ValueError, match=f"graph.npz is not a valid graph.*{message}"):
        tc.read_graph(tmp_path / "graph.npz")


@pytest.mark.parametrize("directed", [False, True])
def test_edges_come_out_alike_with_and_without_weights(read, directed):
    edges = pd.DataFrame(np.random.default_rng(0).integers(0, 12, (80, 2)), columns=["from", "to"])
    weighted = read(edges=edges.assign(weight=1), directed=directed)
    assert read(edges=edges, directed=directed).edge_index.equal(weighted.edge_index)


@pytest.mark.parametrize(
    "text",
    [
        "| from | to |\n|:---|---|\n| 5 | 7 |\n| 7 | 3 |\n",
        "from,to\n----,---\n5,7\n7,3\n",
        " from | to\n------+----\n    5 |  7\n    7 |  3\n",
        "5\t7\t{}\n7\t3\t{'lanes': 2}\n",
        "5,7,{'lanes': 1, 'toll': 0}\n7,3,{}\n",
    ],
)
def test_ruled_lines_and_attributes_are_no_nodes(read, text):
    assert edges_of(read(edges=text)) == {"5-7", "3-7"}


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("edges", "a,b\n5,7 # new\n7,3\n3,8\n", "'7 # new' in place of an id"),
        ("edges", "from,to\n5,7\n7,3\nTotal,2\n", "'Total' in place of an id"),
        ("edges", "day,a,b\n2020-01-01,ann,bob\n2020-01-02,cy,di\n", "share no id.*--ends"),
        ("edges", "ann bob cy\nbob di\n", "differ in length"),
        ("incidences", "hyperedge,nodes\n1,ann;bob\n2,bob;cy\n", "several nodes in a cell"),
        ("hyperedges", "e1: 5 7\ne2: 7 3\n", "Remove brackets and names"),
        ("hyperedges", "# none yet\n", "is empty"),
    ],
)
def test_what_would_become_a_false_node_is_refused(read, role, text, message):
    with pytest.raises(ValueError, match=message):
        read(**{role: text})


def test_an_id_that_equals_the_row_number_is_no_feature(read):
    assert read(edges="1 2\n", nodes='"","id","age"\n"1",1,30\n"2",2,40\n').x.tolist() == [[30], [40]]


def test_a_later_table_must_have_the_models_columns(read, caplog):
    first = read(edges="1 2\n", nodes="id,2,member\n1,5,true\n2,6,true\n")
    with pytest.raises(ValueError, match="no column '2'"):
        read(edges="1 2\n", nodes="id,age,size,member\n1,5,7,true\n2,6,8,true\n", like=first)
    read(edges="1 2\n", nodes="id,2,member\n1,5,1\n2,6,1\n", like=first)
    assert "none of the model's categories" in caplog.text
    with pytest.raises(TypeError, match=r"tc\.load"):
        read(edges="1 2\n", like="model.npz")


@pytest.mark.parametrize(
    "cells",
    [
        ["03jan1970", "13feb1970"],
        ["1/3/1970 12:00:00 AM", "2/13/1970 12:00:00 AM"],
        ["1970-01-03 00:00:00 UTC", "1970-02-13 00:00:00 UTC"],
    ],
)
def test_the_dates_of_stata_and_sql(read, cells):
    assert feature(read, [*cells, "NaT"]) == [[2, 0], [43, 0], [22.5, 1]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pd.array([[1, 2], [3, 4]], pd.ArrowDtype(pa.list_(pa.int8()))), [[5, 1, 2], [6, 3, 4]]),
        (pd.array([b"\xfe", b"\xfe"], pd.ArrowDtype(pa.binary())), [[5], [6]]),
        (list(torch.eye(2)), [[5, 1, 0], [6, 0, 1]]),
        ([datetime.date(1970, 1, 2), datetime.date(9999, 12, 31)], [[5, 1], [6, 2932896]]),
    ],
)
def test_columns_of_arrow_types_tensors_and_far_dates(read, cells, expected):
    assert read(edges="1 2\n", nodes=pd.DataFrame({"id": [1, 2], "age": [5, 6], "c": cells})).x.tolist() == expected


def test_frames_as_pandas_leaves_them(read):
    grouped = pd.DataFrame({"id": [1, 1, 2], "age": [2, 4, 6]}).groupby("id").agg(["mean", "max"])
    assert read(edges="1 2\n", nodes=grouped).x.tolist() == [[3, 4], [6, 6]]
    stacked = pd.concat([pd.DataFrame({"name": [name], "age": [age]}) for name, age in [(1, 5), (2, 6)]])
    data = read(edges=pd.DataFrame({"a": [], "b": []}), nodes=stacked)
    assert (data.node_ids, data.x.tolist(), data.num_edges) == (["1", "2"], [[5], [6]], 0)


def test_what_is_no_table_gets_a_message(read, tmp_path):
    for arguments, message in [
        ({"edges": np.eye(2)}, "not ndarray"),
        ({"edges": "1 2\n", "nodes": pd.DataFrame()}, "no rows"),
        ({"edges": "1 2\n", "encoding": "ansi-1"}, "unknown encoding"),
        ({"edges": tmp_path}, "is a folder"),
        ({"edges": tmp_path / "edges.dta"}, "Save the table as"),
        ({"hyperedges": pd.DataFrame({"a": [1]})}, "as incidences"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            read(**arguments)


def test_graph_tools_numbers_and_undirected_edges_in_graphml(tmp_path):
    body = node("a", mass=(1.5).hex()) + node("b", mass=2) + node("c", mass=3)
    body += '<edge source="a" target="b" directed="false"/><edge source="b" target="c"/>'
    data = graphml(tmp_path, {"mass": "double"}, body, directed=True)
    assert (data.x.tolist(), data.edge_index.tolist()) == ([[1.5], [2], [3]], [[0, 1, 1], [1, 0, 2]])


def test_plain_decimals_equal_those_read_the_long_way(read):
    cells = ["-1.25", "", "007", "3e-2", "2.500"]
    expected = pytest.approx([-1.25, 1.265, 7, 0.03, 2.5])
    assert [row[0] for row in feature(read, cells)] == expected
    assert [row[0] for row in feature(read, [cell or "NA" for cell in cells])] == expected


def test_row_labels_are_no_ends(read):
    edges = pd.DataFrame({"user": [1, 2], "item": [7, 8]}, ["first", "second"])
    with pytest.raises(ValueError, match="only label the rows"):
        read(edges=edges)
    assert edges_of(read(edges=edges, ends=["user", "item"])) == {"1-7", "2-8"}


@pytest.mark.parametrize("cell", ["7", '"7"'], ids=["bare", "quoted"])
def test_bare_and_quoted_files_give_the_same_ids_and_row_numbers(read, cell):
    assert edges_of(read(edges=f"from,to\r\nNA,{cell}\r\n\r\n007,b")) == {"7-NA", "007-b"}
    with pytest.raises(ValueError, match="row 4: column 'to' is empty"):
        read(edges=f"from,to\n5,{cell}\n\n3,\n")


def test_a_later_table_with_longer_lists_is_refused(read):
    first = read(edges="1 2\n", nodes=pd.DataFrame({"id": [1, 2], "vector": [[1.0, 2.0], [3.0, 4.0]]}))
    with pytest.raises(ValueError, match="'vector' had 2 entries"):
        read(edges="1 2\n", nodes=pd.DataFrame({"id": [1, 2], "vector": [[1.0, 2, 3], [3.0, 4, 5]]}), like=first)
