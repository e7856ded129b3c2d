"""Properties that an attribute of the instance overrides."""

import copy
from collections.abc import Callable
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
