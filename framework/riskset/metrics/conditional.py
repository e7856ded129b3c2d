"""The outcome against which curves that are conditional on time already survived are scored."""

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.outcome import Outcome
from riskset.data.timeline import is_past
from riskset.errors import DataError, name_rows
from riskset.numerics.arrays import Bools


def outcome_since_given(y: Outcome, curves: Curves, kept: Bools) -> tuple[Outcome, Bools]:
    """The rows of `kept` that were at risk at their `given` time, on the time scale of the curves; and which those are.

    They are followed from the start of their curves, so they need no entry times.
    """
    assert curves.given is not None
    if len(curves) not in (1, len(y)):
        raise DataError(f"There are predictions for {len(curves):,} rows, but the outcome has {len(y):,}.")
    if y.is_split:
        raise DataError("Conditional curves are scored on one row for each subject, not on start/stop rows.")
    given = np.broadcast_to(curves.given, len(y))
    if (unknown := kept & np.isnan(given)).any():
        raise DataError(f"There is no prediction for {name_rows(unknown)}. Leave out rows with missing predictors.")
    if (unseen := kept & is_past(y.entry, given, y.grid)).any():
        raise DataError(
            f"Entry comes after the given time in {name_rows(unseen)}, so an event in between would have gone unseen. "
            "Predict with given=y.entry."
        )
    # Without entry times a row is at risk at time 0 too.
    at_risk = kept & (is_past(y.time, given, y.grid) | (given == 0))
    if curves.counts_from_given and (ended := kept & ~at_risk).any():
        raise DataError(
            f"Follow-up has ended by the given time in {name_rows(ended)}. The outcome must count time from 0, as the "
            "fit's did, and hold only rows that were still at risk at their given time."
        )
    if not curves.counts_from_given and np.ptp(given[kept]) > 0:
        raise DataError(
            "The rows have different given times, so they can only be compared on the time since then. Score "
            "curves.remaining().select(times), from whole curves."
        )
    if not at_risk.any():
        raise DataError("No row was still at risk at the given time, so there is nothing to score.")
    time = y.time - given if curves.counts_from_given else y.time
    return y[at_risk].with_times(time[at_risk], None, keeps_event=np.True_), at_risk
