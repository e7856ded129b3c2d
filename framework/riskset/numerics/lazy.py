"""Values that are computed, or imported, only when they are asked for."""

import copy
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class unless_set(Generic[Value]):
    """A property that gives way to a value set on the instance."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return self.compute(instance)


class lazy(unless_set[Value]):
    """As `functools.cached_property`, which on Python 3.11 makes all instances wait for one lock."""

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


def without_lazy_values(instance: Value) -> Value:
    """A shallow copy that will compute its lazy properties afresh."""
    other, kind = copy.copy(instance), type(instance)
    for name in [name for name in vars(other) if isinstance(getattr(kind, name, None), lazy)]:
        del vars(other)[name]
    return other


def names_on_first_use(
    namespace: dict[str, Any], names_by_module: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A `__getattr__` and a `__dir__` for the module with this `namespace`, which import these names on first use."""
    module_of = {name: module for module, names in names_by_module.items() for name in names}

    def find(name: str) -> Any:
        if name not in module_of:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        namespace[name] = getattr(import_module(module_of[name]), name)
        return namespace[name]

    return find, lambda: sorted({*namespace, *module_of})
