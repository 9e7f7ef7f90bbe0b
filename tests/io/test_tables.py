import csv
import io

import numpy as np
import pandas as pd
import pytest
import torch

import topo_conformal as tc
from tests.support import SHARED, needs_shared

NODES = "id,age,city,topic\n007,1.5,Oslo,b\nNA,,Rome,a\n=1+1,-20.25,Oslo,\nZoë,1000.5,Rome,b\n"
EDGES = "from,to,weight\nZoë,007,0.5\nNA,007,2\n=1+1,NA,1.25\n"


def written(text, separator=",", cell=str, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, **options).writerows(map(cell, row) for row in csv.reader(io.StringIO(text)))
    return out.getvalue()


def comma(cell):
    return cell.replace(".", ",")


def reversed_header(text):
    header, *rows = text.splitlines()
    return "\n".join([" " + header.upper().replace(",", " , "), *rows])


FORMS = {
    "semicolons": lambda text: written(text, ";", comma),
    "semicolons with dots": lambda text: written(text, ";"),
    "quoted decimal commas": lambda text: written(text, ",", comma),
    "tabs": lambda text: written(text, "\t"),
    "all quoted": lambda text: written(text, quoting=csv.QUOTE_ALL),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: "My export of 2024\n\n" + text,
    "padded title": lambda text: "My export;;;\n" + written(text, ";", comma),
    "header case and spaces": reversed_header,
    "spaces in cells": lambda text: text.replace(",", " , "),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "decomposed accents": lambda text: text.replace("ë,1", "e\u0308,1"),
    "a title with a comma": lambda text: "Customers, March\n" + text,
    "thousands": lambda text: text.replace("1000.5", '"1,000.5"'),
    "gap as NA": lambda text: text.replace("NA,,", "NA,NA,"),
}


@pytest.fixture
def read(tmp_path):
    def read(nodes=NODES, edges=EDGES, target="topic", **options):
        for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else (text or "").encode())
        return tc.read_graph(
            edges=tmp_path / "edges.csv", nodes=nodes and tmp_path / "nodes.csv", target=target, **options
        )

    return read


def assert_is_the_sample(data):
    assert data.node_ids == ["007", "NA", "=1+1", "Zoë"]
    assert data.x.tolist() == [[1.5, 0, 1, 0], [1.5, 1, 0, 1], [-20.25, 0, 1, 0], [1000.5, 0, 0, 1]]
    assert (data.class_names, data.y.tolist()) == (["a", "b"], [1, 0, -1, 1])
    assert tc.data.adjacency(data).toarray().tolist() == [
        [0, 2, 0, 0.5],
        [2, 0, 1.25, 0],
        [0, 1.25, 0, 0],
        [0.5, 0, 0, 0],
    ]


def test_a_clean_file_and_the_lines_about_it(read, caplog):
    assert_is_the_sample(read())
    assert "'city' is text, and is encoded as 2 categories" in caplog.text
    assert "'age' has 1 empty cell(s), which are filled with its median, 1.5" in caplog.text


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(read, form):
    assert_is_the_sample(read(FORMS[form](NODES), FORMS[form](EDGES)))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_other_table_formats(tmp_path, suffix):
    paths = {"nodes": tmp_path / f"nodes{suffix}", "edges": tmp_path / f"edges{suffix}"}
    for path, text in zip(paths.values(), (NODES, EDGES), strict=True):
        frame = pd.read_csv(io.StringIO(text.replace("=", " =")), keep_default_na=False, na_values=[""])
        (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    assert_is_the_sample(tc.read_graph(**paths, target="topic"))


@pytest.mark.parametrize(
    "edges",
    [
        "1 2\n2 10\n",
        "# a graph, with a comment\n# from to\n1\t2\n2\t10\n",
        "a,b\n10,2\n2,1",
        "Export, 2024\n\na,b\n" + "10,2\n2,1\n" * 20,
    ],
)
def test_edges_alone_with_or_without_a_header(read, edges):
    data = read(None, edges, None)
    assert (data.node_ids, data.edge_index.tolist()) == (["1", "2", "10"], [[0, 1, 1, 2], [1, 0, 2, 1]])


@pytest.mark.parametrize(
    ("cells", "options", "names", "y"),
    [
        (["2.0", "", "10.0", "2.0"], {}, ["2", "10"], [0, -1, 1, 0]),
        (["-1", "1", "1", "-1"], {}, ["-1", "1"], [0, 1, 1, 0]),
        (["0", "NA", "1", "1"], {}, ["0", "1"], [0, -1, 1, 1]),
        (["EU", "NA", "", "EU"], {"missing": ""}, ["EU", "NA"], [0, 1, -1, 0]),
        (["EU", "NA", "AS", "EU"], {"missing": "NA"}, ["AS", "EU"], [1, -1, 0, 1]),
        (["1", "2.5", "", "-1"], {}, None, [1, 2.5, np.nan, -1]),
        (["1", "2", "", "-1"], {"task": "regression"}, None, [1, 2, np.nan, -1]),
        (['"1,234"', "7", "", "8"], {"task": "regression", "decimal": "."}, None, [1234, 7, np.nan, 8]),
    ],
)
def test_targets(read, cells, options, names, y):
    data = read("id,topic\n" + "".join(f"{node},{cell}\n" for node, cell in enumerate(cells)), "0,1\n", **options)
    assert getattr(data, "class_names", None) == names
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"edges": EDGES + "\nZoë,Bob,1\n"}, r"edges.csv, row 6: the id 'Bob' is not in .*nodes.csv"),
        ({"edges": EDGES + "7,NA,1\n"}, r"row 5: the id '7'.*It has '007'.*leading zeros"),
        ({"edges": EDGES + ",NA,1\n"}, r"row 5: column 'from' is empty"),
        ({"edges": EDGES + "007,NA,-1\n"}, r"row 5: the weight"),
        ({"edges": "\n"}, r"edges.csv is empty"),
        ({"nodes": NODES + "NA,1,Oslo,a\n"}, r"nodes.csv, row 6: the id 'NA' in column 'id' is in row 3 too"),
        ({"nodes": NODES + "x,1,Oslo,a,more\n"}, r"row 6 has more cells"),
        ({"nodes": NODES + "x,1O,Oslo,a\n"}, r"row 6: '1O' is not a number.*'age'"),
        ({"nodes": NODES + 'x,"2,5",Oslo,a\n'}, r"row 6: '2,5' is not a number"),
        ({"nodes": NODES.replace("city", "age")}, r"row 1: the header names 'age' twice"),
        ({"nodes": NODES.replace("Oslo,\n", "Oslo,NA\n")}, r"row 4: 'NA'.*--missing=NA"),
        ({"nodes": 'id,topic\n1,"1,234"\n2,7\n', "edges": "1,2"}, r"row 2: '1,234'.*--decimal"),
        ({"nodes": NODES.encode("cp1252")}, r"not UTF-8.*--encoding"),
        ({"nodes": NODES.encode("utf-16")}, r"not UTF-8.*--encoding"),
        ({"nodes": NODES + "Total,981.75,,\n"}, r"row 6: 'Total' looks like a total"),
        ({"nodes": NODES.replace("1.5", "5%")}, r"row 4.*mixes percentages"),
        ({"nodes": NODES.replace(",b", ",Cat").replace(",a", ",cat")}, r"row 3: the classes 'cat' and 'Cat'"),
        ({"nodes": ",id,topic\n0,1,a\n1,0,b\n", "edges": "0,1"}, r"without a name.*--id id"),
        ({"edges": 'a,b,note\nNA,007,"big\nNA,Zoë,\nNA,007,"big\n'}, r"a quote opens in row 2"),
        ({"target": "label"}, r"nodes.csv has no column 'label'.*'topic'"),
    ],
)
def test_a_message_names_the_file_the_row_and_the_cause(read, files, message):
    with pytest.raises(ValueError, match=message):
        read(**files)


@pytest.mark.parametrize(
    ("edges", "ids"),
    [
        (",source,target\n0,5,6\n1,6,7\n", ["5", "6", "7"]),
        ("5,6,\n6,7,1\n6,7,1\n", ["5", "6", "7"]),
        ("% sym unweighted\n5 6\n6 7\n", ["5", "6", "7"]),
        ("from;to\nA, b;C, d\nC, d;E, f\n", ["A, b", "C, d", "E, f"]),
        ("Report,2024\nsource,target\na,b\nb,c\n", ["a", "b", "c"]),
    ],
)
def test_no_edge_is_lost_or_invented(read, edges, ids):
    data = read(None, edges, None)
    assert (data.node_ids, data.edge_index.tolist()) == (ids, [[0, 1, 1, 2], [1, 0, 2, 1]])


def test_row_numbers_are_no_feature_and_timestamps_stay_apart(read):
    data = read(",id,time,topic\n0,1,1700000001,a\n1,0,1700000002,b\n", "0,1", id="id")
    assert (data.node_ids, data.x.tolist()) == (["1", "0"], [[-0.5], [0.5]])


def test_a_workbooks_sheets(tmp_path):
    book = tmp_path / "book.xlsx"
    with pd.ExcelWriter(book) as sheets:
        pd.DataFrame({"id": ["a", "b", "c"]}).to_excel(sheets, sheet_name="Nodes", index=False)
        pd.DataFrame({"from": ["a"], "to": ["c"]}).to_excel(sheets, sheet_name="2024", index=False)
    with pytest.raises(ValueError, match=r"sheets Nodes, 2024. Name the one with the edges"):
        tc.read_graph(edges=book, nodes=book)
    assert tc.read_graph(edges=f"{book}#2024", nodes=book).edge_index.tolist() == [[0, 2], [2, 0]]


def test_a_later_table_may_rename_its_target_but_not_lose_it(read):
    assert read(NODES.replace("topic", "label"), target="label", like=read()).y.tolist() == [1, 0, -1, 1]
    with pytest.raises(ValueError, match="no column 'label'"):
        read(target="label", like=read())


def test_a_later_table_is_encoded_as_the_first(read):
    later = read("ID,topic,city,age\nnew,Z,Bern,\n" + "".join(f"{n},b,rome,9\n" for n in read().node_ids), like=read())
    assert later.x[:2].tolist() == [[1.5, 1, 0, 0], [9, 0, 0, 1]]
    assert (later.class_names, later.y[:2].tolist()) == (["a", "b", "Z"], [2, 1])


def test_a_file_past_the_limit_is_refused_before_it_is_read(read, monkeypatch):
    monkeypatch.setattr("topo_conformal.checks._installed_memory", lambda: 1000)
    with pytest.raises(MemoryError, match=r"Reading .*edges.csv would need"):
        read()


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame(
        {"id": ["=1+1", "-5", "@a", "007"], "set": [["+x", "b"], [], ["a|b", "c"], [-1]], "lower": -1.5}
    )
    tc.io.write_table(table, tmp_path / "out.csv")
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[1:] == [
        ["'=1+1", "'+x|b", "-1.5"],
        ["-5", "", "-1.5"],
        ["'@a", '"a|b"|c', "-1.5"],
        ["007", "-1", "-1.5"],
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(UnicodeError):
        tc.io.write_table(pd.DataFrame({"id": ["a", "\ud800"]}, dtype=object), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@needs_shared
def test_real_raw_files():
    raw = SHARED / "data/raw"
    files = {"edges": raw / "twitch_ptbr/musae_PTBR_edges.csv", "nodes": raw / "twitch_ptbr/musae_PTBR_target.csv"}
    with pytest.raises(ValueError, match="pass --id new_id"):
        tc.read_graph(**files, target="views")
    data = tc.read_graph(**files, target="views", id="new_id")
    assert (data.num_nodes, data.num_edges, data.y.dtype) == (1912, 2 * 31299, torch.float64)
    with pytest.raises(ValueError, match=r"adjacency.txt is not plainly.*--ends 2 4"):
        tc.read_graph(edges=raw / "us_county/adjacency.txt", nodes=raw / "us_county/income.csv", encoding="cp1252")
