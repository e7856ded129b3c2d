"""Which of the optional methods of a model its author has written."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from riskset.errors import PluginError

Method = TypeVar("Method", bound=Callable[..., Any])

_PLACEHOLDERS: set[Callable[..., Any]] = set()
CURVE_METHODS = ("_cumulative_hazard", "_survival", "_incidence")


def placeholder(method: Method) -> Method:
    """Mark a method of a base class that only describes what an author may write in its place."""
    _PLACEHOLDERS.add(method)
    return method


def not_written(model: object, method: str) -> PluginError:
    return PluginError(f"{type(model).__name__} has no method {method}, which its interface needs.")


def adopt_from_mixins(kind: type) -> None:
    """Let a class's later bases supply the methods for which an earlier one has only a placeholder."""
    for name in {method.__name__ for method in _PLACEHOLDERS}:
        versions = [vars(ancestor)[name] for ancestor in kind.__mro__ if name in vars(ancestor)]
        written = [version for version in versions if not (callable(version) and version in _PLACEHOLDERS)]
        if written and written[0] is not versions[0]:
            setattr(kind, name, written[0])


def writes(kind: type, name: str) -> bool:
    """Whether a model class has its own version of an optional method, such as "_survival"."""
    method = getattr(kind, name, None)
    return callable(method) and method not in _PLACEHOLDERS


@cache
def has_shortcut(kind: type, name: str) -> bool:
    """Whether a class writes a quicker way to its curves, and no subclass has since changed those curves."""
    for ancestor in kind.__mro__:
        if name in vars(ancestor):
            return writes(kind, name)
        if any(method in vars(ancestor) for method in CURVE_METHODS):
            return False
    return False
