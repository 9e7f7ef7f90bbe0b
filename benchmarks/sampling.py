"""What `predict` covers, with every default, when the labelled nodes are not a random sample."""

from functools import cache

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import dijkstra

import topo_conformal as tc
from topo_conformal.data.nodes import without_labels

from .common import geometric_mean, graph, header, row
from .set_sizes import CLASSES, VALUES

LABELLED, SEED = 0.4, 0
DEVELOPED_ON = ("cora_ml", "chameleon_filtered", "anaheim", "county_election")


def snowball(data, rng):
    """Five random nodes, then their neighbours, and so on. When that runs dry, five more."""
    links, waves = tc.data.links(data), np.full(data.num_nodes, np.inf)
    while np.isfinite(waves).mean() < LABELLED:
        starts = rng.permutation(np.flatnonzero(np.isinf(waves)))[:5]
        earlier = waves[np.isfinite(waves)].max(initial=-1)
        waves = np.minimum(waves, earlier + 1 + dijkstra(links, indices=starts, unweighted=True, min_only=True))
    return np.lexsort((rng.random(data.num_nodes), waves))


def degree(data, rng):
    """The nodes with the most neighbours first."""
    return np.lexsort((rng.random(data.num_nodes), -tc.data.degrees(data)))


def region(data, rng):
    """One whole Louvain community after another, in random order."""
    communities = nx.community.louvain_communities(nx.from_scipy_sparse_array(tc.data.links(data)), seed=SEED)
    return np.concatenate([rng.permutation(sorted(communities[place])) for place in rng.permutation(len(communities))])


SAMPLINGS = (snowball, degree, region)


def partly_labelled(name, sampling):
    """Return the graph with the labels of the sampling's first nodes, and all the true labels."""
    data = graph(name)
    order = sampling(data, np.random.default_rng(SEED))
    return without_labels(data, keep=order[: int(LABELLED * data.num_nodes)]), data.y.numpy()


@cache
def result(name, sampling, repair):
    """Return the coverage of the unlabelled nodes, the mean finite size, the share of infinite ones, and the claim."""
    data, y = partly_labelled(name, sampling)
    table = tc.predict(data, repair=repair, random_state=SEED)
    truth = y[table.id]
    if name in CLASSES:
        covered = [label in labels for label, labels in zip(truth, table.set, strict=True)]
        sizes = table.set_size
    else:
        covered = (table.lower <= truth) & (truth <= table.upper)
        sizes = (table.upper - table.lower).fillna(0)
    infinite = np.isinf(sizes)
    return float(np.mean(covered)), float(sizes[~infinite].mean()), float(infinite.mean()), table.attrs["claim"]


def _cells(coverage, size, infinite):
    return f"{coverage:.3f}", f"{size:.3f}", f"{infinite:.1%}"


def _summary(names, sampling, repair):
    results = {name: result(name, sampling, repair) for name in names}
    coverage = np.mean([coverage for coverage, *_ in results.values()])
    sizes = [size for _, size, *_ in results.values() if np.isfinite(size)]
    infinite = np.mean([infinite for name, (_, _, infinite, _) in results.items() if name in VALUES])
    return _cells(coverage, geometric_mean(sizes), infinite)


def coverage():
    names = [*CLASSES, *VALUES]
    # The county graphs share their edges, so none of them is held out.
    held_out = [name for name in names if name not in DEVELOPED_ON and not name.startswith("county")]
    for sampling in SAMPLINGS:
        header(
            f"40% labelled by {sampling.__name__}, for a coverage of 0.90. Sizes leave out the infinite intervals",
            *("graph", "claim", "coverage", "size", "infinite", "coverage, no repair", "size", "infinite"),
        )
        for name in names:
            *repaired, claim = result(name, sampling, True)
            *plain, _ = result(name, sampling, False)
            row(name + " (held out)" * (name in held_out), claim, *_cells(*repaired), *_cells(*plain))
        for title, some in (("mean; geometric for sizes", names), ("of the held-out graphs", held_out)):
            row(title, "", *_summary(some, sampling, True), *_summary(some, sampling, False))


PARTS = (coverage,)
