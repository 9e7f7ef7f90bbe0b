"""Titles for the things that a study compares."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TypeAlias, TypeVar

Item = TypeVar("Item")
Several: TypeAlias = Item | Sequence[Item] | Mapping[str, Item]


def unused(title: str, taken: Container[str], separator: str = " ") -> str:
    """Return the title, with a number after it if it is taken."""
    result, number = title, 1
    while result in taken:
        number += 1
        result = f"{title}{separator}{number}"
    return result


def titled(items: Several[Item], title_of: Callable[[Item], str]) -> dict[str, Item]:
    """Return one item, a list of items or a mapping of them by distinct titles."""
    if isinstance(items, Mapping):
        pairs = [(str(title), item) for title, item in items.items()]
    else:
        listed: list = list(items) if isinstance(items, list | tuple) else [items]
        pairs = [(title_of(item), item) for item in listed]
    result: dict[str, Item] = {}
    for title, item in pairs:
        result[unused(title, result)] = item
    return result
