"""What a model file stores of each class: a tag and some keys, which outlive the names in the code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

Kind = TypeVar("Kind", bound=type)


@dataclass(frozen=True)
class Part:
    """`attributes` maps each key in the file to the attribute that holds its value today."""

    tag: str
    kind: type
    attributes: Mapping[str, str]

    def to_state(self, value: object) -> dict[str, object]:
        """Return the stored attributes. Those that `fit` sets end in an underscore, and may be missing."""
        present = {key: name for key, name in self.attributes.items() if hasattr(value, name) or name[-1] != "_"}
        return {key: getattr(value, name) for key, name in present.items()}

    def from_state(self, state: Mapping[str, object]) -> object:
        """Make the object without running its constructor, whose defaults may have changed since."""
        lacking = [key for key, name in self.attributes.items() if key not in state and name[-1] != "_"]
        if wrong := [*lacking, *(key for key in state if key not in self.attributes)]:
            raise ValueError(f"the key {wrong[0]!r} of a {self.tag!r} is missing or unknown")
        built: object = object.__new__(self.kind)
        vars(built).update({self.attributes[key]: value for key, value in state.items()})
        return built


BY_TAG: dict[str, Part] = {}
BY_KIND: dict[type, Part] = {}


def saved(tag: str, *keys: str, **renamed: str) -> Callable[[Kind], Kind]:
    """Let a class be saved under `tag`, with these keys and those of its saved base class.

    A key is the name of its attribute. When an attribute is renamed, its key stays: write `old_key="new_name"`.
    """

    def register(kind: Kind) -> Kind:
        inherited = next((BY_KIND[base].attributes for base in kind.__mro__[1:] if base in BY_KIND), {})
        BY_TAG[tag] = BY_KIND[kind] = Part(tag, kind, {**inherited, **{key: key for key in keys}, **renamed})
        return kind

    return register
