"""The levels of a categorical predictor: learning them, and finding them again in new rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.columns import Column, as_level, looks_numeric
from riskset.data.table import Table
from riskset.data.timeline import column_as_written
from riskset.errors import DataError, listing, name_rows
from riskset.numerics.arrays import Bools, Ints
from riskset.numerics.lazy import lazy

MAX_LEVELS = 1_000
# The codes of a row that has no level, and of one whose level the fit did not have.
MISSING, NEW = -1, -2


def learn_levels(table: Table, name: str, declared: bool, as_codes: bool = False) -> tuple[Any, ...]:
    """The levels that occur.

    Args:
        declared: A formula asks for categories, whatever the column looks like.
        as_codes: The column becomes one column of codes, and no indicators, so it may have any number of levels.
    """
    column = table.whole_column(name) if table.keeps_levels else table.column(name)
    levels = tuple(map(as_level, column_as_written(column).labelled()[0]))
    if not (declared or column.declared):
        _refuse_numbers_as_text(table.whole_column(name))
    if len(levels) > MAX_LEVELS and not as_codes:
        raise DataError(
            f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. If it identifies "
            "rows, leave it out of X. Otherwise merge rare levels, or use it as strata. A model that takes level "
            "codes, such as a forest, has no limit when it is given no formula."
        )
    if not levels:
        raise DataError(f"Column {name!r} is missing in every row. Remove it.")
    return levels


def possible_levels(table: Table, name: str) -> tuple[Any, ...]:
    """A text or categorical column's levels, with those that it only declares or has only outside this subset."""
    levels = table.whole_column(name).levels
    assert levels is not None
    return tuple(map(as_level, levels))


def _refuse_numbers_as_text(column: Column) -> None:
    """A stray "n.d." makes a whole column of measurements text, which must not pass as categories."""
    assert column.levels is not None
    if column.holds_dates:
        raise DataError(column.describe_text())
    numeric = np.array([looks_numeric(level) for level in column.levels], dtype=bool)
    mixed_types = any(isinstance(level, float) for level in column.levels)
    fractional = any("." in str(level) for level in column.levels[numeric])
    if mixed_types or (numeric.mean() > 0.5 and (numeric.sum() > 10 or fractional)):
        raise DataError(f"{column.describe_text()} If its values are categories, give it a categorical type.")


def codes_by_level(levels: Sequence[Any]) -> dict[Any, int]:
    return {level: code for code, level in enumerate(levels)}


def _code_of(level: Any, known: Mapping[Any, int]) -> int:
    """A level's code, or `NEW`. The number 100 is the level "100", and the reverse, as when a record comes as JSON."""
    if level in known:
        return known[level]
    if type(level) is int:
        return known.get(str(level), NEW)
    is_whole_number = isinstance(level, str) and re.fullmatch("0|-?[1-9][0-9]{0,30}", level)
    return known.get(int(level), NEW) if is_whole_number else NEW


@dataclass(frozen=True)
class Recoded:
    """A category in some rows, held against the levels of the fit.

    Attributes:
        name: What messages call it.
        found, found_codes: The levels that these rows have, and each row's position among them, or `MISSING`.
        levels: The levels of the fit.
        code_of: `codes_by_level(levels)`, if the caller keeps it. The cost then does not grow with the levels.
    """

    name: str
    found: Sequence[Any]
    found_codes: Ints
    levels: Sequence[Any]
    code_of: Mapping[Any, int] | None = None

    @lazy
    def codes(self) -> Ints:
        """Each row's position in `levels`; or `MISSING`; or `NEW`."""
        if self.found == self.levels:
            return self.found_codes
        known = self.code_of or codes_by_level(self.levels)
        return np.array([*(_code_of(level, known) for level in self.found), MISSING], dtype=np.intp)[self.found_codes]

    @property
    def is_new(self) -> Bools:
        return self.codes == NEW

    def with_new_as(self, code: int) -> Ints:
        return np.where(self.is_new, code, self.codes)

    def refuse_new(self, positions: Ints, advice: str = "") -> Ints:
        """The codes, once no row has a new level. `positions` are those of the rows in the user's table."""
        if (new := self.is_new).any():
            message = (
                f"{self.name} has the level {self.found[self.found_codes[new][0]]!r} in {name_rows(positions[new])}, "
                f"which the model was not fitted on. It knows {listing(list(map(repr, self.levels)))}. {advice}"
            )
            raise DataError(message.rstrip())
        return self.codes
