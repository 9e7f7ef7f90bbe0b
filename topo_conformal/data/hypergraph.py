"""The hypergraph container, which PyG's batches, loaders and transforms treat rightly."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn, Self

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.data.separate import separate
from torch_geometric.data.storage import GlobalStorage

from .attributes import MEMBERSHIP_KEYS, SCALE_KEYS, Indexable, node_axes, of_nodes, taken
from .cache import HYPEREDGE_KEYS
from .matrices import AnyMatrix, membership_tensor


@dataclass(frozen=True)
class _Rows:
    """Lets `rows[nodes]` pick from a sparse tensor or a list, which do not allow that themselves."""

    rows: Indexable
    axes: tuple[int, ...]

    def __getitem__(self, nodes: Tensor) -> Indexable:
        return taken(self.rows, self.axes, nodes)


@dataclass(frozen=True)
class _Pairs:
    """Lets `pairs[nodes]` pick the memberships of some nodes from `hyperedge_index`."""

    graph: Data

    def __getitem__(self, nodes: Tensor) -> Tensor:
        return of_nodes(self.graph, nodes)["hyperedge_index"]


class _Unlinked:
    """Stops a transform that finds no edges, and would therefore drop every node."""

    def __getitem__(self, nodes: Tensor) -> NoReturn:
        raise ValueError(
            "This transform reads edges, and the hypergraph has none. To drop the nodes that are in no hyperedge, "
            "use data.subgraph(tc.data.degrees(data) > 0)."
        )


class _NodeStore(GlobalStorage):
    """The attributes as `RemoveIsolatedNodes` needs them: it takes `value[nodes]` of each node attribute."""

    def is_node_attr(self, key: str) -> bool:
        return key == "hyperedge_index" or bool(node_axes(self._parent(), key))

    def items(self, *keys: str) -> Iterator[tuple[str, object]]:
        for key, value in super().items(*keys):
            if key in HYPEREDGE_KEYS and "edge_index" not in self:
                value = _Unlinked()
            elif key == "hyperedge_index":
                value = _Pairs(Data(hyperedge_index=value, num_nodes=self.num_nodes))
            elif self.is_node_attr(key) and getattr(value, "layout", None) != torch.strided:
                value = _Rows(value, node_axes(self._parent(), key))
            yield key, value


def _graph_of_batch(batch: Batch, number: int) -> "HypergraphData":
    """Stand in for `Batch.get_example`, which cannot take a block out of a sparse tensor."""
    number = range(batch.num_graphs)[number]
    sparse = [key for key, value in batch.to_dict().items() if isinstance(value, Tensor) and value.is_sparse]
    slices = {key: bounds for key, bounds in batch._slice_dict.items() if key not in sparse}
    graph = separate(type(batch).__bases__[-1], batch, number, slices, batch._inc_dict)
    for key in sparse:
        block = batch[key]
        starts, stops = batch._slice_dict[key][number : number + 2]
        for axis, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            block = taken(block, (axis,), torch.arange(start, stop))
        graph[key] = block
    if "num_hyperedges" in graph:  # a batch turns numbers into tensors
        graph.num_hyperedges = int(graph.num_hyperedges)
    return graph


class HypergraphData(Data):
    """A PyG `Data` with `incidence_hyperedges`, a coalesced float32 COO tensor of [nodes, hyperedges].

    In a `DataLoader` the incidences are joined block-diagonally, which a plain `Data` does not do. `subgraph`, and
    the loaders and transforms that pick nodes, keep every hyperedge with those of its members that are left.
    The same holds for `membership_weights` and `hyperedge_centres`, where the data has them.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if issubclass(cls, Batch):  # PyG makes this class itself, with Batch's methods before ours
            cls.get_example = _graph_of_batch

    @property
    def num_nodes(self) -> int:
        return self._store.num_nodes

    @num_nodes.setter
    def num_nodes(self, count: int) -> None:
        self._store.num_nodes = count

    @property
    def num_edges(self) -> int:
        return 0 if self.edge_index is None else self.edge_index.shape[1]

    @property
    def node_stores(self) -> list[GlobalStorage]:
        store = _NodeStore.__new__(_NodeStore)
        object.__setattr__(store, "__dict__", vars(self._store))  # a view: what is written to it is written here
        return [store]

    def subgraph(self, subset: Tensor) -> Self:
        """Return the hypergraph on the nodes in `subset`, given as indices or a mask."""
        subset = torch.as_tensor(subset)
        nodes = subset.nonzero().ravel() if subset.dtype == torch.bool else subset
        return copy.copy(self).update(of_nodes(self, nodes))

    def __cat_dim__(self, key: str, value: object, *args: object, **kwargs: object) -> int | tuple[int, int] | None:
        if key in ("incidence_hyperedges", "incidence_1", *MEMBERSHIP_KEYS):
            return (0, 1)
        return super().__cat_dim__(key, value, *args, **kwargs)

    def __inc__(self, key: str, value: Tensor, *args: object, **kwargs: object) -> Tensor | int:
        if key == "hyperedge_index":
            return torch.tensor([[self.num_nodes], [int(value[1].max()) + 1 if value.numel() else 0]])
        return super().__inc__(key, value, *args, **kwargs)


if hasattr(torch.serialization, "add_safe_globals"):  # from torch 2.4 on, PyG loads stored data sets safely
    torch.serialization.add_safe_globals([HypergraphData])


def drop_hyperedges(data: Data) -> None:
    """Delete the hyperedges and all that describes them, in place, to make way for those of another lifting."""
    for key in (*HYPEREDGE_KEYS, *SCALE_KEYS, "num_hyperedges", "x_hyperedges"):
        if key in data:
            del data[key]


def from_incidence(matrix: AnyMatrix, **attributes: object) -> HypergraphData:
    """Make a hypergraph from a dense or sparse [nodes, hyperedges] matrix, and attributes such as `x` and `y`.

    Every non-zero entry is one membership.
    """
    tensor = membership_tensor(matrix)
    sizes = {"num_nodes": tensor.shape[0], "num_hyperedges": tensor.shape[1]}
    return HypergraphData(**{**attributes, **sizes, "incidence_hyperedges": tensor})
