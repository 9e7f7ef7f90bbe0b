"""The upgrade from format 1, which stored the attributes of the classes of release 0.1.0 under their names.

It works on JSON and arrays alone. The constants that 0.1.0 kept in its code are frozen here, so that retuning the
library cannot change an old model.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .codec import Arrays, Json

# The classes whose attributes have become keys as they were.
_TAGS = {
    "Heat": "heat kernel",
    "Matern": "Matérn kernel",
    "Kriging": "kriging",
    "HypergraphKernelLifting": "kernel lifting",
    "Column": "column",
    "Encoding": "encoding",
    "Evidence": "posterior's labels",
    "Curvature": "curvature",
    "Draws": "draws",
    "Laplace": "Laplace",
    "Ensemble": "ensemble",
    "MCDropout": "dropout",
    "GraphGP": "graph GP",
    "Classes": "class head",
    "Mean": "mean head",
    "MeanVariance": "mean and variance head",
    "Quantiles": "quantile head",
    "Forest": "forest",
    "Logistic": "logistic regression",
    "FeatureScaling": "feature scaling",
    "Network": "network",
    "CFGNN": "CF-GNN",
}
_ESTIMATORS = {"ConformalNodeClassifier": "node classifier", "ConformalNodeRegressor": "node regressor"}
_CONDITIONS = ("label", "softmax", "predicted", "degree", "agreement", "community", "hyperdegree", "kernel", "width")


def _part(tag: str, **state: Json) -> Json:
    return {"part": [tag, state]}


def _source(tag: str, name: str, needs: list[str], **state: Json) -> Json:
    return _part(tag, name=name, needs=needs, **state)


def _entries(stored: Json) -> dict[str, Json]:
    return dict(stored["dict"])


def _attributes(stored: Json) -> dict[str, Json]:
    return _entries(stored["object"][1])


def _network(recipe: Json, output: str | None, weights: Json) -> Json:
    if recipe is not None:
        given = _entries(recipe)
        defaults: dict[str, float] = {"layers": 1 if given["name"] in ("allset", "allset_transformer") else 2}
        if ":" not in given["name"]:
            defaults["dropout"] = 0.5
        recipe = {"dict": [list(entry) for entry in (defaults | given).items()]}
    return {"network": [recipe, output, ["edge_weight"], weights]}


def _retagged(stored: Json) -> Json:
    """Rewrite the networks and the simple classes, at any depth. The other classes keep their form for now."""
    if isinstance(stored, list):
        return [_retagged(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((kind, contents),) = stored.items()
    if kind == "network":
        return _network(*contents)
    if kind == "object" and contents[0] in _TAGS:
        return _part(_TAGS[contents[0]], **_entries(_retagged(contents[1])))
    return {kind: _retagged(contents)}


def _folds(stored: Json) -> tuple[Json, bool]:
    folds = _attributes(stored)
    return _part("folds", nodes=folds["nodes"], count=3 if folds["cheap"] else 5), folds["cheap"]


def _value_stack(old: dict[str, Json]) -> Json:
    parts = _entries(old["parts"])
    scalings = {
        name: _part("standardisation", mean=pair["tuple"][0], spread=pair["tuple"][1])
        for name, pair in _entries(old["scalings"]).items()
    }
    linear = "ridge + GP" if "ridge + GP" in parts else "ridge"
    words = ["word network"] if "word network" in parts else []
    sources = [
        _source("smoothed features", "features", [], components=old["components"], standardised=scalings["features"])
    ]
    networks = {
        "word network": ([], None),
        "network": (["features"], "plain"),
        "quantile network": (["labels"], "rich"),
    }
    for name, part in parts.items():
        if name == "trees":
            sources.append(_source("label features", "labels", ["features", "ridge", linear, *words], prior=0.1))
        if name == "ridge":
            sources.append(_source("ridge", name, ["features"], coefficients=part))
        elif name.endswith(" + GP"):
            sources.append(_source("residual process", name, [name.removesuffix(" + GP")], kriging=part))
        elif name in networks:
            needs, table = networks[name]
            state = {"nets": part, "quantiles": name != "network", "standardised": table and scalings[table]}
            sources.append(_source("value networks", name, needs, **state, limit=6.0))
        else:
            needs = ["labels", linear] if name == "trees on residuals" else ["labels"]
            sources.append(_source("trees", name, needs, forests=part))
    learnt = {"weights": old["weights"], "forests": old["widths"], "factors": old["factors"], "alpha": old["alpha"]}
    blend = _source("blend", "blend", ["labels", *parts], **learnt, tails=["quantile network"], prior=0.1, power=0.8)
    return _part("stack", folds=_folds(old["folds"])[0], sources=[*sources, blend])


def _regression(shift: float, scale: float) -> Json:
    """Values had no transform and no support, and no label was clipped."""
    support = _part("support", lower=-np.inf, upper=np.inf, whole=False)
    return _part("regression", shift=shift, scale=scale, transform=_part("no transform"), support=support, tame=None)


def _evidence(opinions: list[str], classes: int, lifted: bool, cheap: bool) -> list[Json]:
    """Return the sources of evidence in the order of the old vote's weights."""

    def piece(tag: str, name: str, needs: list[str], credit: str, **state: Json) -> Json:
        return _source(tag, name, needs, credit=credit, floor=0.01, **state)

    pieces = [piece("own opinion", f"own {name}", [name], name) for name in opinions]
    for name in [name for name in opinions if name in ("gcn", "unigcnii", "features", "self-training")]:
        ways = {"neighbours": [name]}
        if lifted:
            ways["hyperedges"] = [name]
        if not cheap:
            ways["similar nodes"] = [name, "similar"]
        for way, needs in ways.items():
            pieces.append(piece("nearby opinion", f"{name}, {way}", needs, way, over_hyperedges=way == "hyperedges"))
        pieces.append(piece("neighbour votes", f"{name} votes", [name], "neighbours", doubt=0.1))
        pieces.append(piece("PageRank", f"{name} by PageRank", [name], "PageRank", damping=0.85, steps=15))
    if not cheap:
        pieces.append(
            piece("similar labels", "similar labels", ["similar"], "similar nodes", classes=classes, prior=0.1)
        )
    return pieces


@dataclass
class _Upgrade:
    """The steps that read or add arrays."""

    arrays: Arrays

    def _array(self, stored: Json) -> np.ndarray:
        return self.arrays[stored.get("array") or stored["tensor"]]

    def _added(self, kind: str, array: np.ndarray) -> Json:
        name = f"upgraded_{len(self.arrays)}"
        self.arrays[name] = array
        return {kind: name}

    def predictive(self, stored: Json) -> Json:
        old = _attributes(stored)
        if old["stddev"] is None:
            logs = special.log_softmax(self._array(old["centre"]), axis=1)
            return _part("class predictive", table=self._added("tensor", logs), in_logs=True)
        ends = old["quantiles"] and {"tuple": [{"array": end["tensor"]} for end in old["quantiles"]["tuple"]]}
        centre, stddev = ({"array": old[key]["tensor"]} for key in ("centre", "stddev"))
        return _part("value predictive", centre=centre, stddev=stddev, quantiles=ends)

    def class_stack(self, old: dict[str, Json], lifted: bool) -> Json:
        (folds, cheap), classes, parts = _folds(old["folds"]), old["classes"], _entries(old["parts"])
        sources = [
            _source("words", "words", [], rarities=old["rarities"]),
            _source("label counts", "counts", [], classes=classes, prior=0.5, most_features=256),
        ]
        if not cheap:
            sources.append(_source("neighbour lists", "neighbour lists", [], rarities=old["link_rarities"]))
            sources.append(_source("similar nodes", "similar", ["words"], k=20, seed=old["seed"]))
        for name, part in parts.items():
            if name in ("gcn", "graphsage", "unigcnii"):
                sources.append(_source("network opinion", name, [], classes=classes, nets=part))
            elif name == "trees":
                sources.append(_source("tree opinion", name, ["counts"], classes=classes, forests=part))
            else:
                table = "neighbour lists" if name == "links" else "words"
                sources.append(_source("linear opinion", name, [table], classes=classes, model=part))
        evidence = _evidence(list(parts), classes, lifted, cheap)
        weights, bias = (self._added("array", part) for part in np.split(self._array(old["weights"]), [-classes]))
        needs = [piece["part"][1]["name"] for piece in evidence]
        vote = _source("vote", "vote", needs, weights=weights, bias=bias, forest=old["forest"], forest_share=0.4)
        return _part("stack", folds=folds, sources=[*sources, *evidence, vote])

    def preparation(self, stored: Json, class_names: list[Json]) -> Json:
        old = _attributes(stored)
        labels = self._array(old["labels"])
        if labels.dtype.kind == "i":
            target = _part("classification", count=int(max(labels.max(initial=1) + 1, len(class_names))))
        elif old["rescale"]:
            target = _regression(float(labels.mean()), float(labels.std() or abs(labels[0]) or 1))
        else:
            target = _regression(0.0, 1.0)
        structural = _part("structural features", seed=old["seed"], signals=32, steps=8) if old["structural"] else None
        features = old["features"] and _part("feature scaling", **old["features"]["part"][1], tame=None)
        kept = {key: old[key] for key in ("train", "val", "labels", "lifting", "dense")}
        return _part("preparation", **kept, features=features, target=target, structural=structural, seed=0)


def _built_in(conditions: Json, graph: dict[str, Json]) -> Json:
    """Keep the meaning of a name that a column has too: the built-in condition won."""
    if isinstance(conditions, list):
        return [_built_in(condition, graph) for condition in conditions]
    if isinstance(conditions, dict) and "tuple" in conditions:
        return _built_in(conditions["tuple"], graph)
    columns = graph["encoding"]["part"][1]["columns"] if "encoding" in graph else []
    names = [*graph, *(column["part"][1]["name"].casefold() for column in columns)]
    return f"builtin:{conditions}" if conditions in _CONDITIONS and conditions in names else conditions


def upgraded(manifest: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    upgrade = _Upgrade(dict(arrays))
    state = _entries(_retagged(manifest["state"])) | {name: {"argument": name} for name in manifest["needs"]}
    view = _attributes(state.pop("view_"))
    graph, structure = (_entries(view[key]["graph"][1]) for key in ("data", "structure"))
    predictive = upgrade.predictive(view.pop("forecast"))
    state["state_"] = _part("graph state", **view, predictive=predictive)
    state["preparation_"] = upgrade.preparation(state["preparation_"], graph.get("class_names", []))
    state["conditions"] = _built_in(state["conditions"], graph)
    state["array_positions_"] = {"dict": [[name, view["position"]] for name in ("conditions", "weights")]}
    if "object" in state["model_"]:
        lifted = "edge_index" in structure and ("incidence_hyperedges" in structure or "hyperedge_index" in structure)
        old, kind = _attributes(state["model_"]), state["model_"]["object"][0]
        state["model_"] = upgrade.class_stack(old, lifted) if kind == "ClassStack" else _value_stack(old)
    # Its sets gain the prediction. All else that was automatic keeps its meaning.
    state |= {"allow_empty": False, "pool_groups": False, "propagate": "auto", "propagation_": None}
    if manifest["kind"] == "ConformalNodeClassifier" and state["nonconformity"] == "auto":
        state["nonconformity"] = "log_odds"
    if manifest["kind"] == "ConformalNodeRegressor":
        state |= {"transform": None, "bounds": None}
    model = _part(_ESTIMATORS[manifest["kind"]], **state)
    return {"format": 2, "version": "0.1.0", "needs": manifest["needs"], "model": model}, upgrade.arrays
