"""The levels of a categorical predictor: learning them, and finding them again in new rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskset.data.columns import Column, as_level, looks_numeric
from riskset.data.table import Table
from riskset.data.timeline import column_as_written
from riskset.errors import DataError, listing, name_rows
from riskset.numerics.arrays import Ints

MAX_LEVELS = 1_000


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


def recode(name: str, found: Sequence[Any], codes: Ints, levels: Sequence[Any], positions: Ints) -> Ints:
    """Turn positions in `found` into positions in the training `levels`, for the rows at `positions` of a table."""
    known = {level: code for code, level in enumerate(levels)}
    recoded = np.array([*(known.get(level, -2) for level in found), -1], dtype=np.intp)[codes]
    if (unseen := recoded == -2).any():
        raise DataError(
            f"{name} has the level {found[codes[unseen][0]]!r} in {name_rows(positions[unseen])}, which the model "
            f"was not fitted on. It knows {listing([repr(level) for level in levels])}."
        )
    return recoded
