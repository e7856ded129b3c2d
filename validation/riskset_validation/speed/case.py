"""A piece of work, and how each library does it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Work = Callable[[], Any]


@dataclass(frozen=True)
class Case:
    """Work to time.

    Attributes:
        data: Makes the input for a number of rows.
        implementations: By the name of its module, a function that takes that input, does any conversion that should
            not be timed, and returns the work. The work returns numbers that all libraries should agree on,
            or a function that gives them, if reading them out should not be timed.
        target: The wanted ratio of the fastest peer's time to riskset's.
        tolerance: How far a peer's numbers may lie from riskset's, at the peer's default accuracy.
    """

    name: str
    description: str
    rows: int
    data: Callable[[int], Any]
    implementations: Mapping[str, Any]
    target: float = 2.0
    tolerance: float = 1e-4
