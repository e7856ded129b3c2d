"""Refuse predictors that are the outcome itself."""

from collections.abc import Sequence

import numpy as np

from riskset.data.outcome import Outcome
from riskset.data.sparse import as_dense
from riskset.data.table import Table
from riskset.data.timeline import rounding_error
from riskset.errors import DataError
from riskset.numerics.arrays import Array, distinct

SCREENED_ROWS = 32
SCREENED_ROWS_OF_A_CAUSE = 8
ROWS_TO_RULE_OUT_CHANCE = 20


def refuse_outcome_as_predictor(table: Table, names: Sequence[str], y: Outcome, strata: Sequence[str] = ()) -> None:
    """Compare by value, since the outcome's columns may have been renamed, recoded or never had names.

    Args:
        names: All the columns that the model uses; `strata` are those among them that define strata.
    """
    if y.has_intervals:
        _refuse_lower_end(table, names, y)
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
            if name in strata:
                raise DataError(
                    f"The stratum {name!r} is the outcome's own time, so a row would be compared only with rows that "
                    "end when it does. Stratify by something known at the start of follow-up. If these are sets "
                    "sampled at each event time, name the sets by a categorical column."
                )
            raise DataError(
                f"Column {name!r} is the outcome's own time, which is not known at the start of follow-up. Remove it "
                "from X, or name the predictors with formula=. (A row's own stop time may be used once follow-up is "
                "split into rows that subject= ties together.)"
            )
        if len(values) and any(_is_recoding(values, each[known]) for each in events):
            if name in strata:
                raise DataError(
                    f"The stratum {name!r} is the outcome's own event column. Rows with an event would be compared "
                    "only with each other, never with those that stay event-free, and that biases every estimate. "
                    "Stratify by something known at the start of follow-up."
                )
            raise DataError(
                f"Column {name!r} is the outcome's own event column, so a model would only read off the answer. "
                "Remove it from X, or name the predictors with formula=."
            )


def _refuse_lower_end(table: Table, names: Sequence[str], y: Outcome) -> None:
    """Left-censored rows are not compared, since their lower end may have been raised to their entry."""
    rows = y.lower > y.entry
    if not rows.any():
        return
    table, y = table[rows], y[rows]
    for name in _suspects(table, names, y, y.lower, []):
        column = table.column(name)
        lower, values = y.lower[~column.missing], column.values[~column.missing]
        if column.levels is None and len(values) > 1 and np.ptp(lower) > 0 and _close(values, lower, y).all():
            raise DataError(
                f"Column {name!r} is the lower end of the outcome's own intervals, which is not known at the start of "
                "follow-up. Remove it from X, or name the predictors with formula=."
            )


def _suspects(table: Table, names: Sequence[str], y: Outcome, final: Array, codes: Sequence[Array]) -> list[str]:
    """Rule out most numeric columns at once on a few rows, so that wide tables stay cheap."""
    numeric = [name for name in names if name in table.plain_numbers]
    rows = np.arange(0, len(y), -(-len(y) // SCREENED_ROWS))
    if table.is_sparse:
        # Most columns are 0 in all those rows. With rows of every cause among them, such a column is no event column.
        of_each = (np.flatnonzero(code == k)[:SCREENED_ROWS_OF_A_CAUSE] for code in codes for k in np.unique(code))
        rows = np.unique(np.concatenate([rows, *of_each]))
    head = as_dense(table.block(numeric, rows))
    suspect = np.isnan(head).any(axis=0) | _close(head, final[rows, None], y).all(axis=0)
    for code in codes:
        suspect |= (head == head[(code[rows, None] == code[rows]).argmax(axis=1)]).all(axis=0)
    if table.is_sparse:
        suspect &= head.any(axis=0)
    return [numeric[j] for j in np.flatnonzero(suspect)] + [name for name in names if name not in table.plain_numbers]


def _close(values: Array, times: Array, y: Outcome) -> Array:
    """Whether each value is that time, or a copy of it in single precision."""
    with np.errstate(over="ignore", invalid="ignore"):  # R's NA is a NaN that signals when it is computed with.
        is_single_copy = values == times.astype(np.float32)
        # Merging near-ties can move a time by several times the rounding error.
        return is_single_copy | (np.abs(values - times) <= 100 * rounding_error(times, y.grid))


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
