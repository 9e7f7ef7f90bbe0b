"""From a table of links and the tables of nodes to a `Data`."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import coalesce, to_undirected

from ..data import from_incidence
from . import joining
from .encoding import Encoding
from .ends import find_ends
from .numbers import Numbers
from .options import Options
from .tables import Table, log


def _weights(table: Table, ends: list[str], hyperedges: bool, options: Options) -> np.ndarray | None:
    """Return the weights: from the column that is asked for, or else from one named `weight`."""
    if hyperedges and (options["weight"] or options["directed"]):
        raise ValueError("A hypergraph's memberships have no weights or directions. Leave out --weight and --directed.")
    name = table.column(options["weight"], "the weights") if options["weight"] else table.find("weight")
    if name in ends:
        raise ValueError(
            f"Column {name!r} of {table.source} would be an end and the weight. Name the ends with --ends."
        )
    if unused := [column for column in table.cells if column not in ends and (hyperedges or column != name)]:
        advice = "" if name or hyperedges else " For edge weights, pass --weight."
        log.warning(f"Not used from {table.source}: {', '.join(map(repr, unused))}.{advice}")
    if name is None or hyperedges:
        return None
    weights = Numbers(table, options["decimal"]).required(name)
    if (bad := ~(weights >= 0)).any():
        raise ValueError(
            f"{table.at(table.cells.index[bad][0])}: the weight in column {name!r} is empty or negative. Give one of 0 "
            "or more."
        )
    return weights


def _distinct_edges(pairs: np.ndarray, nodes: int, directed: bool) -> torch.Tensor:
    """Return what PyG's `coalesce` or `to_undirected` would. With no weights to carry along, a plain sort is faster."""
    sources, targets = pairs
    keys = sources * nodes + targets
    if not directed:
        keys = np.concatenate([keys, targets * nodes + sources])
    keys.sort()
    distinct = torch.from_numpy(keys).unique_consecutive().numpy()
    edge_index = np.empty((2, len(distinct)), np.int64)
    np.divmod(distinct, nodes, edge_index[0], edge_index[1])
    return torch.from_numpy(edge_index)


def assembled(nodes: list[Table], links: Table, hyperedges: bool, options: Options, encoding: Encoding | None) -> Data:
    """Join the tables. `links` has a row for each edge or, with `hyperedges`, for each (node, hyperedge)."""
    if options["target"] and not nodes:
        raise ValueError(f"The target {options['target']!r} is a column of the node table. Pass one with --nodes.")
    known, parts = joining.joined_nodes(nodes, options) if nodes else (None, [])
    links, columns = find_ends(links, known, hyperedges, options)
    ends = [joining.end_ids(links, column, known, options) for column in columns]
    members = ends[:1] if hyperedges else ends
    if known is None:
        cells = pd.concat(members)
        if hyperedges and cells.str.contains("[,;| ]").any() and len(cells) > 1 and ends[1].is_unique:
            raise ValueError(
                f"Column {columns[0]!r} of {links.source} seems to list several nodes in a cell. Give each (node, "
                "hyperedge) its own row, or pass those lists alone as --hyperedges."
            )
        ids = joining.ids_among(cells)
        joining.check_unlisted_ids(ids, cells, links)
        places = joining.places_of(cells, ids).reshape(len(members), -1)
    else:
        joining.refuse_total_row(*parts[0], members)
        places = joining.places_of(pd.concat(members), known).reshape(len(members), -1)
        absent = pd.concat(
            joining.unknown_ids(end, found, known, links, parts[0][1], options)
            for end, found in zip(members, places, strict=True)
        )
        unknown = joining.ids_among(absent)
        adding = options["unknown_nodes"] == "add"
        ids = known.append(unknown) if adding else known
        if adding:
            places[places < 0] = joining.places_of(absent, ids)
        if len(unknown):
            fate = "are added, with empty cells" if adding else "are dropped, with their rows"
            log.warning(f"{len(unknown):,} id(s) of {links.source} are in no node table, and {fate}.")
    tables = [joining.with_a_row_for_each(ids, own, table) for own, table in parts]
    fields = (encoding or Encoding.of(tables, options)).encode(tables, len(ids))
    fields |= {"node_ids": ids.tolist(), "num_nodes": len(ids)}
    kept = (places >= 0).all(axis=0)
    weights = _weights(links, columns, hyperedges, options)
    if hyperedges:
        codes, names = pd.factorize(ends[1][kept])
        joining.check_unlisted_ids(names, ends[1][kept], links)
        matrix = sp.coo_array((np.ones(len(codes)), (places[0, kept], codes)), shape=(len(ids), len(names)))
        return from_incidence(matrix, **fields)
    pairs = places.compress(kept, axis=1)
    if weights is None:
        return Data(**fields, edge_index=_distinct_edges(pairs, len(ids), bool(options["directed"])))
    tidy = coalesce if options["directed"] else to_undirected
    edge_index, edge_weight = tidy(torch.from_numpy(pairs), torch.from_numpy(weights[kept]).float(), len(ids), "max")
    return Data(**fields, edge_index=edge_index, edge_weight=edge_weight)
