"""GraphML, as a table of nodes and a table of edges.

NetworkX's reader drops nested graphs and the defaults of `for="all"`, merges repeated nodes and invents unknown ones.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from ..checks import check_memory
from .tables import Table, log


def _float(text: str) -> float:
    """graph-tool writes its numbers in hexadecimal."""
    return float.fromhex(text) if "0x" in text else float(text)


_TYPES: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("int", "long", "integer", "short"), int),
    **dict.fromkeys(("float", "double"), _float),
    "boolean": lambda text: text.lower() in ("true", "1"),
    "string": str,
}


def _attributes(path: Path, root: Element, elements: list[Element], domain: str) -> pd.DataFrame:
    """Return a row for each element, and a column for each of its keys that holds plain values."""
    keys = {key.get("id"): key for key in root.iterfind("{*}key") if key.get("for", "all") in (domain, "all")}
    given = [{item.get("key"): item.text for item in element.iterfind("{*}data")} for element in elements]
    if undeclared := {name for row in given for name in row} - set(keys):
        raise ValueError(f"the key {min(undeclared, key=str)!r} is not declared for {domain}s")
    columns: dict[str, pd.Series] = {}
    for code, key in keys.items():
        name, parse = key.get("attr.name"), _TYPES.get(key.get("attr.type", "string"))
        texts = [(row.get(code, key.findtext("{*}default")) or "").strip() for row in given]
        if name is None or parse is None:  # such as yEd's drawings and graph-tool's vectors
            log.warning(
                f"The key {name or key.get('yfiles.type', code)!r} of {path} has no plain type, and is left out."
            )
        elif any(texts) or key.get("for") == domain:
            cells = pd.Series([parse(text) if text else None for text in texts], dtype=object)
            columns[name] = cells.where(cells.notna(), columns.get(name))  # NetworkX writes a key for each type
    return pd.DataFrame(columns, range(len(elements)))


def _ids(declared: pd.Index, nodes: pd.DataFrame, known: Collection[str]) -> pd.Series:
    """igraph and Cytoscape number their nodes, and keep the users' ids as `name`."""
    numbered = "SUID" in nodes or declared.tolist() == [f"n{place}" for place in range(len(declared))]
    if (
        numbered
        and "name" in nodes
        and nodes["name"].dropna().nunique() == len(nodes)
        and not declared.isin(known).any()
    ):
        return nodes.pop("name").infer_objects().set_axis(declared)
    return declared.to_series()


def read_graphml(path: Path, known: Collection[str], directed: bool) -> tuple[Table, Table]:
    """`known` are the ids by which the user knows the nodes already. Nested graphs are read as parts of the whole."""
    check_memory(f"Reading {path}", 30 * path.stat().st_size, "Save the graph as two tables.")
    try:
        root = ElementTree.parse(path).getroot()
        if len(root.findall("{*}graph")) != 1 or root.find(".//{*}hyperedge") is not None:
            raise ValueError("it must hold one graph, without hyperedges")
        elements = {domain: root.findall(f".//{{*}}graph/{{*}}{domain}") for domain in ("node", "edge")}
        nodes, edges = (_attributes(path, root, found, domain) for domain, found in elements.items())
        declared = pd.Index([node.attrib["id"] for node in elements["node"]])
        if declared.has_duplicates:
            raise ValueError(f"the node {declared[declared.duplicated()][0]!r} is declared twice")
        ids = _ids(declared, nodes, known)
        ends = {end: pd.Index([edge.attrib[end] for edge in elements["edge"]]) for end in ("source", "target")}
        if len(unknown := ends["source"].append(ends["target"]).difference(declared)):
            raise ValueError(f"an edge names the node {unknown[0]!r}, which is not declared")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is not valid GraphML: {error}.") from None
    if not directed and root.find("{*}graph[@edgedefault='directed']") is not None:
        log.warning(f"The edges of {path} are read without their directions. To keep those, pass --directed.")
    nodes.insert(0, "node id", ids.to_numpy())
    edges = edges.rename(columns={end: f"{end} attribute" for end in ends})
    edges = edges.assign(**{end: ids[names].to_numpy() for end, names in ends.items()})
    if directed:
        default = "false" if root.find("{*}graph[@edgedefault='undirected']") is not None else "true"
        both_ways = np.array([edge.get("directed", default) == "false" for edge in elements["edge"]], bool)
        back = edges[both_ways].rename(columns={"source": "target", "target": "source"})
        edges = pd.concat([edges, back], ignore_index=True)
    weights = [name for name in edges if name.lower() == "weight"]
    edges[weights] = edges[weights].where(edges[weights].notna(), 1)
    keys = tuple(key.get("attr.name", "") for key in root.iterfind("{*}key"))
    return replace(Table.of(path, nodes), left_out=keys), Table.of(path, edges)
