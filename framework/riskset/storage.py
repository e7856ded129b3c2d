"""What a class declares about its place in model files, so that the files outlive changes to the code."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)
Fields = dict[str, Any]
# Every class that has been declared so far, oldest first.
DECLARED: list[type] = []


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
        fields: The attributes that this tag and its version cover. For a dataclass they are by default all its fields.
            A model names the fitted attributes that it adds to those of its bases; any others are saved undeclared.
        renamed: For an attribute that was renamed, its name in files and its name now.
        upgrades: A function for each change of the fields, oldest first. Each takes the fields by their names in
            files, and returns those of the next version. The version is 1 plus their number. A model's functions get
            its fitted attributes, less those that its other classes declare.
    """
    if not isinstance(tag, str) or isinstance(fields, str):
        raise TypeError('stored takes a tag and a list of fields, as in @rs.stored("myplugin.rates", ["totals_"]).')

    def declare(kind: Class) -> Class:
        if any(inherited.tag == tag for base in kind.__mro__[1:] if (inherited := storage_of(base))):
            raise TypeError(f"A base of {kind.__name__} has the tag {tag!r} already. Give each class its own.")
        names = _all_fields(kind) if fields is None else fields
        name_in_files = {attribute: name for name, attribute in (renamed or {}).items()}
        if unknown := set(name_in_files) - set(names):
            raise TypeError(f"{kind.__name__} renames a field to {min(unknown)!r}, which is not among its fields.")
        attributes = {name_in_files.get(attribute, attribute): attribute for attribute in names}
        kind.__storage__ = Storage(tag, attributes, tuple(upgrades))  # type: ignore[attr-defined]
        DECLARED.append(kind)
        return kind

    return declare


def _all_fields(kind: Any) -> list[str]:
    if issubclass(kind, Enum):
        return []
    if "__dataclass_fields__" not in vars(kind):
        raise TypeError(f"{kind.__name__} is no dataclass. Put @stored above @dataclass, or list the fields.")
    if hasattr(kind, "fit"):
        raise TypeError(f'{kind.__name__} is a model, so list its fitted attributes, as in ["totals_"].')
    return [field.name for field in dataclasses.fields(kind)]


def storage_of(kind: type) -> Storage | None:
    """The class's own declaration, and not one that it inherits."""
    return vars(kind).get("__storage__")
