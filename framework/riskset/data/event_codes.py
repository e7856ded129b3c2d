"""Which values of an event column mean censored, and which are causes."""

from enum import Enum
from typing import Any

import numpy as np

from riskset.data.columns import Column, plain
from riskset.errors import DataError, listing, name_rows, suggest
from riskset.numerics.arrays import Ints

MAX_CAUSES = 100


class Default(Enum):
    """Stands for `censored=` left out, because None has a meaning of its own."""

    CENSORED = "0 or False"


def read_events(column: Column, censored: Any) -> tuple[tuple[Any, ...], Ints]:
    """The causes, and for each row 0 if censored or else its cause's number, counting from 1.

    A categorical column keeps the levels that do not occur, so that every subgroup has the same causes.
    """
    column = column.complete()
    if column.declared and column.levels is not None:
        levels, codes = column.levels, column.values
    else:
        levels, codes = column.labelled()
    if len(levels) > MAX_CAUSES + 1:
        raise DataError(
            f"{column.name} has {len(levels):,} different values, and the limit is {MAX_CAUSES} causes. "
            "Were time and event swapped?"
        )
    found = [plain(level) for level in levels]
    if censored is Default.CENSORED:
        _refuse_unclear_coding(column.name, found, codes)
        censoring = [0]
    else:
        censoring = _declared_censoring(column.name, found, censored)
    is_cause = np.array([label not in censoring for label in found], dtype=bool)
    causes = tuple(int(label) if isinstance(label, bool) else label for label in found)
    causes = tuple(label for label, keep in zip(causes, is_cause, strict=True) if keep)
    number = is_cause.cumsum() * is_cause
    return causes or (1,), codes if number.tolist() == list(range(len(number))) else number.take(codes)


def _refuse_unclear_coding(name: str, found: list[Any], codes: Ints) -> None:
    values = listing([repr(label) for label in found])
    if any(not isinstance(label, int | float) for label in found):
        raise DataError(
            f"{name} holds the labels {values}. Say which means censored with censored=<label>, "
            "or pass censored=None if nobody is."
        )
    if any(fractional := [isinstance(label, float) for label in found]):
        odd = np.array(fractional)[codes]
        where = f"{found[codes[odd][0]]} in {name_rows(odd)}" if odd.any() else f"the levels {values}"
        raise DataError(
            f"{name} must hold booleans, whole-number codes or labels, but has {where}. Were time and event swapped?"
        )
    if found == [1, 2]:
        raise DataError(
            f"{name} holds the values 1 and 2 and no 0. Pass censored=1 if 1 means censored and 2 the event, "
            "as in R, or censored=None if both are causes and nobody is censored."
        )
    # One positive code is an event under every usual coding.
    if 0 not in found and (len(found) > 1 or found[0] < 0):
        raise DataError(
            f"{name} holds the values {values} and no 0. Pass censored={min(found)} if {min(found)} means censored, "
            "or censored=None if every value is a cause and nobody is censored."
        )


def _declared_censoring(name: str, found: list[Any], censored: Any) -> list[Any]:
    if censored is None:
        return []
    declared = list(censored) if isinstance(censored, list | tuple | set | np.ndarray) else [censored]
    numeric = all(isinstance(label, int | float) for label in found)
    for label in declared:
        if np.ndim(label):
            raise DataError(f"censored= takes a value of {name}, or a list of them, not {censored!r}.")
        # Naming 0 only spells out the default. Any other absent value is most likely a slip.
        if label not in found and not (numeric and label == 0):
            raise DataError(
                f"censored={label!r} does not occur in {name}, whose values are "
                f"{listing([repr(value) for value in found])}.{suggest(label, map(str, found))} "
                "Pass censored=None if nobody is censored."
            )
    return declared
