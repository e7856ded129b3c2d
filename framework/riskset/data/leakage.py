"""Refuse predictors that are the outcome itself."""

from collections.abc import Sequence

import numpy as np

from riskset.arrays import Array, distinct
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.data.timeline import ROUNDING
from riskset.errors import DataError

SCREENED_ROWS = 32
ROWS_TO_RULE_OUT_CHANCE = 20


def refuse_outcome_as_predictor(table: Table, names: Sequence[str], y: Outcome) -> None:
    """Compare by value, since the outcome's columns may have been renamed, recoded or never had names."""
    code, last = y.all_causes().cause, y.last_row_of_subject if y.is_split else slice(None)
    # The stop time of split rows is allowed, but the time at which their subject's follow-up ends is not.
    final, events = y.time[last], [code, y.cause, code > 0, *[code[last]] * (y.is_split and not y.is_recurrent)]
    for name in _suspects(table, names, y, final, events[::3]):
        column = table.column(name)
        known = ~column.missing
        values = column.values[known]
        if (
            column.levels is None
            and len(values) > 1
            and _close(values, final[known], y).all()
            and np.ptp(final[known]) > 0
        ):
            raise DataError(
                f"Column {name!r} is the outcome's own time, which is not known at the start of follow-up. Remove it "
                "from X, or name the predictors with formula=. (A row's own stop time may be used once follow-up is "
                "split into rows that subject= ties together.)"
            )
        if len(values) and any(_is_recoding(values, each[known]) for each in events):
            raise DataError(
                f"Column {name!r} is the outcome's own event column, so a model would only read off the answer. "
                "Remove it from X, or name the predictors with formula=."
            )


def _suspects(table: Table, names: Sequence[str], y: Outcome, final: Array, codes: Sequence[Array]) -> list[str]:
    """Rule out most numeric columns at once on a few rows, so that wide tables stay cheap."""
    numeric = [name for name in names if name in table.plain_numbers]
    rows = np.arange(0, len(y), -(-len(y) // SCREENED_ROWS))
    head = table.block(numeric, rows)
    suspect = np.isnan(head).any(axis=0) | _close(head, final[rows, None], y).all(axis=0)
    for code in codes:
        suspect |= (head == head[(code[rows, None] == code[rows]).argmax(axis=1)]).all(axis=0)
    return [numeric[j] for j in np.flatnonzero(suspect)] + [name for name in names if name not in table.plain_numbers]


def _close(values: Array, times: Array, y: Outcome) -> Array:
    # Merging near-ties can move a time by several times the rounding tolerance.
    return np.abs(values - times) <= 100 * ROUNDING * y.grid[-1]


def _is_recoding(values: Array, events: Array) -> bool:
    """Whether the two columns split the rows in the same way. In a tiny table they must be equal."""
    if events.min() == events.max():
        return False
    if len(values) < ROWS_TO_RULE_OUT_CHANCE:
        return bool((values == events).all())
    value_of = np.zeros(int(events.max()) + 1, dtype=values.dtype)
    events = events.astype(np.intp)
    value_of[events] = values
    if not (value_of[events] == values).all():
        return False
    used = value_of[np.bincount(events) > 0]
    return len(distinct(used)[0]) == len(used)
