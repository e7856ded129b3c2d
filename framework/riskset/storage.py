"""What a class declares about its place in model files, so that the files outlive changes to the code."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)
Fields = dict[str, Any]


@dataclass(frozen=True)
class Storage:
    """One class's declaration; see `stored`.

    Attributes:
        attributes: For each field's name in a file, the attribute that holds it.
    """

    tag: str
    attributes: Mapping[str, str]
    upgrades: Sequence[Callable[[Fields], Fields]]

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def upgrade(self, fields: Fields, version: int) -> Fields:
        """The fields of an earlier version, as today's version has them."""
        for step in self.upgrades[version - 1 :]:
            fields = step(fields)
        return fields


def stored(
    tag: str,
    fields: Sequence[str] | None = None,
    *,
    renamed: Mapping[str, str] | None = None,
    upgrades: Sequence[Callable[[Fields], Fields]] = (),
) -> Callable[[Class], Class]:
    """Declare how a model, a dataclass or an enum is kept in model files.

    Args:
        tag: The name that files know the class by. It never changes, so begin it with the name of your package.
        fields: The attributes to keep. For a dataclass they are by default all its fields. A model names the fitted
            attributes that it adds to those of its bases.
        renamed: For an attribute that was renamed, its name in files and its name now.
        upgrades: A function for each change of the fields, oldest first. Each takes the fields by their names in
            files, and returns those of the next version. The version is 1 plus their number.
    """

    def declare(kind: Class) -> Class:
        names = fields
        if names is None:
            names = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        name_in_files = {attribute: name for name, attribute in (renamed or {}).items()}
        if unknown := set(name_in_files) - set(names):
            raise TypeError(f"{kind.__name__} renames a field to {min(unknown)!r}, which is not among its fields.")
        attributes = {name_in_files.get(attribute, attribute): attribute for attribute in names}
        kind.__storage__ = Storage(tag, attributes, tuple(upgrades))  # type: ignore[attr-defined]
        return kind

    return declare


def storage_of(kind: type) -> Storage | None:
    """The class's own declaration, and not one that it inherits."""
    return vars(kind).get("__storage__")
