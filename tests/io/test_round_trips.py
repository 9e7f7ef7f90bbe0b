"""Random graphs, as pandas, NetworkX and NumPy write them, are read as the same graph or refused."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import topo_conformal as tc


def table(graph):
    return nx.to_pandas_edgelist(graph)


def pairs(graph):
    return np.array(graph.edges)


def write_generated(path, lines):
    path.write_text("\n".join(lines) + "\n")


# These say plainly what they are, and must be read.
PLAIN = {
    "to_csv": lambda g, path: table(g).to_csv(path),
    "to_csv without index": lambda g, path: table(g).to_csv(path, index=False),
    "to_csv, reset index": lambda g, path: table(g).sample(frac=1, random_state=0).reset_index().to_csv(path),
    "to_csv, semicolons": lambda g, path: table(g).iloc[:, ::-1].to_csv(path, sep=";", decimal=","),
    "to_csv, tabs": lambda g, path: table(g).to_csv(path, sep="\t", index=False),
    "to_csv.gz": lambda g, path: table(g).to_csv(path),
    "to_parquet.parquet": lambda g, path: table(g).set_index(["source", "target"]).to_parquet(path),
    "to_excel.xlsx": lambda g, path: table(g).to_excel(path),
    "write_edgelist": nx.write_edgelist,
    "write_graphml.graphml": nx.write_graphml,
}
OTHERS = {
    "to_csv without header": lambda g, path: table(g).to_csv(path, header=False),
    "to_csv without either": lambda g, path: table(g).to_csv(path, header=False, index=False),
    "to_csv without names": lambda g, path: pd.DataFrame(pairs(g)).to_csv(path),
    "to_csv without names or index": lambda g, path: pd.DataFrame(pairs(g)).to_csv(path, index=False),
    "to_csv with other names": lambda g, path: pd.DataFrame(pairs(g), columns=["who", "whom"]).to_csv(
        path, index=False
    ),
    "pandas adjacency": lambda g, path: nx.to_pandas_adjacency(g).to_csv(path),
    "pandas adjacency without index": lambda g, path: nx.to_pandas_adjacency(g).to_csv(path, index=False),
    "write_edgelist without data": lambda g, path: nx.write_edgelist(g, path, data=False),
    "write_weighted_edgelist": nx.write_weighted_edgelist,
    "write_adjlist": nx.write_adjlist,
    "write_multiline_adjlist": nx.write_multiline_adjlist,
    "write_gml": nx.write_gml,
    "write_pajek": lambda g, path: write_generated(path, nx.generate_pajek(nx.relabel_nodes(g, str))),
    "savetxt": lambda g, path: np.savetxt(path, pairs(g), "%s" if pairs(g).dtype.kind == "U" else "%.18e"),
    "savetxt, commas": lambda g, path: np.savetxt(path, pairs(g), "%s", ",", header="source,target"),
    "savetxt, edge_index": lambda g, path: np.savetxt(path, pairs(g).T, "%s"),
    "savetxt, adjacency": lambda g, path: np.savetxt(path, nx.to_numpy_array(g)),
}


def random_graph(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(5, 25))
    graph = nx.gnm_random_graph(n, int(rng.integers(4, 2 * n)), seed)
    names = [
        range(n),
        range(1, n + 1),
        rng.permutation(1000),
        [f"n{i}" for i in range(n)],
        "abcdefghijklmnopqrstuvwxyz",
    ]
    graph = nx.relabel_nodes(graph, dict(zip(graph, np.array(list(names[seed % 5])).tolist(), strict=False)))
    for _, _, known in graph.edges(data=True):
        known.update([{}, {"weight": float(rng.random())}, {"weight": int(rng.integers(1, 4))}][seed % 3])
    return graph


@pytest.mark.parametrize("form", PLAIN | OTHERS)
def test_a_written_graph_is_never_read_as_another(form, tmp_path):
    path = tmp_path / f"graph.{form.partition('.')[2] or 'txt'}"
    for seed in range(15):
        graph = random_graph(seed)
        (PLAIN | OTHERS)[form](graph, path)
        nodes = pd.DataFrame({"id": list(graph)}) if seed % 2 else None
        try:
            data = tc.read_graph(**{"graph" if "graphml" in form else "edges": path}, nodes=nodes)
        except ValueError:
            assert form in OTHERS, seed
            continue
        read = {frozenset(data.node_ids[end] for end in ends) for ends in data.edge_index.T}
        assert read == {frozenset(map(str, ends)) for ends in graph.edges}, seed
        if form in PLAIN:
            total = tc.data.adjacency(data).sum() / 2
            assert total == pytest.approx(graph.size("weight"), rel=1e-5), seed
