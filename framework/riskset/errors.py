"""The errors and warnings that riskset raises, and the phrases that they share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from types import FrameType
from typing import Any

import numpy as np


class DataError(ValueError):
    """The data, or an option that describes them, cannot be used as given."""


class EstimandError(ValueError):
    """The question cannot be answered by what was estimated."""


class NotFittedError(ValueError, AttributeError):
    """A model was asked for a result before `fit`."""


class PluginError(RuntimeError):
    """A plugin is missing, or broke a rule of the plugin interface."""


class RisksetWarning(UserWarning):
    """The base of every warning below."""


class DataWarning(RisksetWarning):
    """Rows were left out, or columns were matched without names."""


class FitWarning(RisksetWarning):
    """A fit finished, but some of its estimates cannot be taken at face value."""


class FollowUpWarning(RisksetWarning):
    """A curve was asked for past the end of follow-up, where it is unknown."""


HeldWarnings = list[tuple[str, type[Warning]]]
_held: ContextVar[HeldWarnings | None] = ContextVar("held_warnings", default=None)


@contextmanager
def holding_warnings() -> Iterator[HeldWarnings]:
    """Gather what `warn` would say, in place of saying it. Unlike `warnings.catch_warnings`, it is safe in threads."""
    held: HeldWarnings = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, since Python shows a warning only once for each line that it blames."""
    if (held := _held.get()) is not None:
        held.append((message, category))
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("riskset", "riskset_plugins"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def listing(items: Collection[Any], limit: int = 8) -> str:
    """Join items with commas, and count those past `limit`."""
    shown = ", ".join(str(item) for item in islice(items, limit))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def name_rows(rows: np.ndarray) -> str:
    """Name the rows of a mask, or of an array of positions."""
    positions = np.flatnonzero(rows) if rows.dtype == bool else np.sort(rows)
    noun = "row" if len(positions) == 1 else "rows"
    return f"{noun} {listing(positions + 1, limit=5)} (counting from 1)"


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        options = listing([repr(choice) for choice in choices], limit=20)
        raise DataError(f"{name} must be one of {options}, not {value!r}.{suggest(value, choices)}")
