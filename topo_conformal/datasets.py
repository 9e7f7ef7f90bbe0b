"""Named data sets, and a generated graph that needs no download."""

from pathlib import Path

import numpy as np
import torch
from torch_geometric import datasets as pyg
from torch_geometric.data import Data
from torch_geometric.utils import remove_self_loops, to_undirected

from .checks import check_choice, check_count
from .randomness import generator

_PYG = {
    "cora": (pyg.Planetoid, "Cora"),
    "citeseer": (pyg.Planetoid, "CiteSeer"),
    "pubmed": (pyg.Planetoid, "PubMed"),
    "cora_ml": (pyg.CitationFull, "Cora_ML"),
    "dblp": (pyg.CitationFull, "DBLP"),
    "amazon_photo": (pyg.Amazon, "Photo"),
    "amazon_computers": (pyg.Amazon, "Computers"),
    "coauthor_cs": (pyg.Coauthor, "CS"),
    "coauthor_physics": (pyg.Coauthor, "Physics"),
}
NAMES = ("synthetic", "synthetic_values", *_PYG)


def synthetic(nodes: int = 3000, *, task: str = "classification", random_state: int = 0) -> Data:
    """Generate a graph with five communities of uneven size, and heavy-tailed degrees.

    Most edges stay inside a community, and 12 noisy features hint at it. `y` is the community or, for
    `task="regression"`, a value that depends on it and on the features, with more noise where degrees are low.
    """
    rng = generator(random_state, "synthetic graph")
    shares = [0.42, 0.26, 0.16, 0.1, 0.06]
    community = rng.choice(len(shares), check_count("nodes", nodes, least=10), p=shares)
    pull = rng.pareto(2.0, nodes) + 0.3
    heads, tails = rng.choice(nodes, (2, 3 * nodes), p=pull / pull.sum())
    stays = rng.random(len(heads)) < 0.6
    for label in np.unique(community):
        members = np.flatnonzero(community == label)
        inside = stays & (community[heads] == label)
        tails[inside] = rng.choice(members, inside.sum(), p=pull[members] / pull[members].sum())
    edge_index = to_undirected(remove_self_loops(torch.tensor(np.array([heads, tails])))[0], num_nodes=nodes)
    x = rng.normal(size=(nodes, 12)) + 1.3 * np.eye(12)[community]
    data = Data(x=torch.tensor(x, dtype=torch.float32), edge_index=edge_index, y=torch.tensor(community))
    if check_choice("task", task, ("classification", "regression")) == "regression":
        noise = rng.normal(size=nodes) * (0.2 + 2 / (1 + np.bincount(edge_index[0], minlength=nodes)))
        data.y = torch.tensor(community + x[:, 5] + np.sin(2 * x[:, 6]) + noise, dtype=torch.float32)
    return data


def load(name: str, root: str | Path = "~/.cache/topo_conformal") -> Data:
    """Return one of `NAMES`. PyG downloads all but the synthetic ones into `root` on first use."""
    if check_choice("data set", name, NAMES) not in _PYG:
        return synthetic(task="regression" if name == "synthetic_values" else "classification")
    collection, title = _PYG[name]
    return collection(str(Path(root).expanduser()), title)[0]
