"""Which sources make up the default stack for each kind of target. A large graph gets only the cheap ones."""

from collections.abc import Callable, Sequence

from torch_geometric.data import Data

from ...data import has_scales, is_lifted, is_native_hypergraph
from ...data.attributes import EDGE_SCALE
from ...data.graph import is_directed
from ...data.scales import scale_names
from ..problem import Problem
from . import folds
from .blend import Blend
from .class_tables import LabelCounts, NeighbourLists, ScaleLinks, SimilarNodes, Words
from .directions import DirectedLinks, WithDirections
from .evidence import EvidenceSource, NearbyOpinion, NeighbourVotes, OwnOpinion, PageRank, SimilarLabels, TailOpinion
from .folds import Folds, is_large
from .frame import Source, Stack
from .opinions import LinearOpinion, NetworkOpinion, OpinionSource, TreeOpinion
from .regressors import Regressor, ResidualProcess, Ridge, Trees, ValueNetworks
from .value_tables import LabelFeatures, SmoothedFeatures
from .vote import Vote

_FEW_LABELS = 1500  # With more, kernelnet doubles the time of a stack for classes, and its sets are no smaller.


def _directed(table: Source, classes: int = 0) -> list[Source]:
    """Return sources that give the same table under the same name, with columns for the two directions."""
    name, table.name = table.name, f"undirected {table.name}"
    links = [DirectedLinks("incoming", incoming=True), DirectedLinks("outgoing")]
    return [table, *links, WithDirections(name, [table.name, "incoming", "outgoing"], classes)]


def _passed_on(opinion: str, data: Data, scales: Sequence[str], directed: bool, cheap: bool) -> list[EvidenceSource]:
    sources: list[EvidenceSource] = [NearbyOpinion(f"{opinion} of neighbours", [opinion], "neighbours")]
    sources += [NearbyOpinion(f"{opinion} at {scale}", [opinion, scale], scale) for scale in scales]
    if is_lifted(data) and not has_scales(data):
        sources.append(NearbyOpinion(f"{opinion} in hyperedges", [opinion], "hyperedges", over_hyperedges=True))
    if directed:
        sources += [NearbyOpinion(f"{opinion}, {way}", [opinion, way], way) for way in ("incoming", "outgoing")]
    if not cheap:
        sources.append(NearbyOpinion(f"{opinion} of similar nodes", [opinion, "similar"], "similar nodes"))
    sources.append(NeighbourVotes(f"{opinion} votes", [opinion], "neighbours"))
    sources.append(PageRank(f"{opinion} by PageRank", [opinion], "PageRank"))
    return sources


def _tables_and_opinions(problem: Problem, network: str, classes: int, cheap: bool) -> list[Source]:
    data = problem.data
    counts = LabelCounts("counts", classes=classes)
    second: Source = LinearOpinion("smoothed features", ["words"], classes, hops=2, ridge=0.03)
    if has_scales(data) and not cheap and len(problem.train) + len(problem.val) <= _FEW_LABELS:
        second = NetworkOpinion("kernelnet", classes=classes)
    sources: list[Source] = [
        Words("words"),
        *(_directed(counts, classes) if is_directed(data) else [counts]),
        NetworkOpinion(network, classes=classes, epochs=100 if cheap else 300),
        LinearOpinion("features", ["words"], classes),
        second,
        TreeOpinion("trees", ["counts"], classes),
    ]
    if not cheap:
        sources += [
            NeighbourLists("neighbour lists"),
            LinearOpinion("links", ["neighbour lists"], classes, hops=2),
            LinearOpinion("self-training", ["words", network, second.name], classes, ridge=0.1),
        ]
        if network == "gcn" and not data.x.is_sparse:
            sources.append(NetworkOpinion("graphsage", classes=classes))
    return sources


def for_classes(problem: Problem, process: bool) -> Stack:
    data, classes = problem.data, problem.target.head("auto", problem.alpha).channels
    cheap = is_large(data) or data.num_nodes * classes > 10 * folds.LARGE
    network = "unigcnii" if is_native_hypergraph(data) else "gcn"
    sources = _tables_and_opinions(problem, network, classes, cheap)
    scales = [name for name in scale_names(data) if name != EDGE_SCALE] if has_scales(data) else []
    if not cheap and "features" in scales:  # the lifting has already found the similar nodes
        scales.remove("features")
        sources.append(ScaleLinks("similar", scale="features", power=2))
    elif not cheap:
        sources.append(SimilarNodes("similar", ["words"], seed=problem.seed))
    over_scales = [ScaleLinks(f"the scale {name}", scale=name) for name in scales]
    sources += over_scales
    opinions = [source.name for source in sources if isinstance(source, OpinionSource)]
    evidence: list[EvidenceSource] = [OwnOpinion(f"own {name}", [name], name) for name in opinions]
    evidence += [TailOpinion(f"tail of {name}", [name], name) for name in opinions]
    for name in ("kernelnet" if "kernelnet" in opinions else network, "features", "self-training"):
        if name in opinions:
            evidence += _passed_on(name, data, [links.name for links in over_scales], is_directed(data), cheap)
    if not cheap:
        evidence.append(SimilarLabels("similar labels", ["similar"], "similar nodes", classes=classes))
    vote = Vote("vote", [source.name for source in evidence], forest_share=0 if cheap else 0.4)
    return Stack(Folds.of(problem, 3 if cheap else 5), [*sources, *evidence, vote])


def for_values(problem: Problem, process: bool) -> Stack:
    """`process` allows Gaussian processes on residuals."""
    data, cheap = problem.data, is_large(problem.data)
    process = process and not cheap
    is_wide = data.x.is_sparse or data.x.shape[1] > 256
    linear = "ridge + GP" if process else "ridge"
    features = SmoothedFeatures("features", rank=24 if is_wide else None)
    sources: list[Source] = _directed(features) if is_directed(data) else [features]
    if is_wide:  # this one reads the features whole, where the others see a summary
        backbone = "mlp" if is_native_hypergraph(data) else "graphsage"
        sources.append(ValueNetworks("word network", backbone=backbone, epochs=100 if cheap else 300))
    sources.append(Ridge("ridge", ["features"]))
    if process:
        sources.append(ResidualProcess("ridge + GP", ["ridge"]))
    sources += [
        LabelFeatures("labels", ["features", "ridge", linear, *(["word network"] if is_wide else [])]),
        Trees("trees", ["labels"]),
        Trees("trees on residuals", ["labels", linear], leaf=3),
    ]
    network = ValueNetworks("network", ["features"], layers=3)
    if has_scales(data):
        network = ValueNetworks("kernelnet", backbone="kernelnet")
    if not cheap:
        sources += [
            Trees("boosting", ["labels"], boosted=True),
            network,
            ValueNetworks("quantile network", ["labels"], layers=3, quantiles=True),
        ]
    # Through the residuals of its neighbours under kernelnet, a node would get its own label back.
    if process and not has_scales(data):
        sources.append(ResidualProcess("network + GP", ["network"]))
    estimates = [source.name for source in sources if isinstance(source, Regressor)]
    tails = [source.name for source in sources if isinstance(source, ValueNetworks)]
    blend = Blend("blend", ["labels", *estimates], alpha=problem.alpha, tails=tails)
    return Stack(Folds.of(problem, 3 if cheap else 5), [*sources, blend])


RECIPES: dict[str, Callable[[Problem, bool], Stack]] = {"classification": for_classes, "regression": for_values}
