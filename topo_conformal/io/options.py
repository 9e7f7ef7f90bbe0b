"""What the user has said about the tables, which a later table inherits."""

from typing import TypedDict


class Options(TypedDict):
    """The keywords of `read_graph` that say how to read cells. `None` leaves each to its default."""

    target: str | None
    task: str | None
    id: str | None
    ignore: list[str]
    keep: list[str]
    ends: list[str | int] | None
    header: bool | None
    weight: str | None
    missing: list[str] | None
    decimal: str | None
    directed: bool | None
    unknown_nodes: str | None
    numeric_ids: bool | None
    fill_down: bool | None
    drawing: bool | None
