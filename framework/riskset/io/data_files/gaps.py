"""Refusing to leave out rows where that would bias the fit.

Leaving out incomplete rows is harmless only if it does not depend on how they ended. In registries it often does:
the living have no date of death, and no cause of death.
"""

from collections.abc import Mapping

import numpy as np

from riskset.errors import DataError
from riskset.io.data_files.events import Events
from riskset.numerics.arrays import Bools

# These compare the share of rows that lack a value between one status and the others.
GROSS_DIFFERENCE = 0.5
CLEAR_DIFFERENCE = 0.1
STANDARD_ERRORS = 3
FEW_ROWS = 2
# With more blank statuses than this for each censored row, a blank is likely a way of writing censored.
BLANKS_PER_CENSORED_ROW = 0.5

OVERRIDE = "To leave these rows out all the same, pass --drop-incomplete."


def refuse_informative_gaps(events: Events, times: Mapping[str, Bools], others: Mapping[str, Bools]) -> None:
    """Check the rows that lack a value in the columns of `times`, and in the other columns that cost rows."""
    has_time = ~np.any(list(times.values()), axis=0)
    _refuse_blanks_for_censored(events, np.asarray(events.labels.isna()) & has_time)
    for name, gap in times.items():
        if finding := _dependence_on_status(events, name, gap, is_time=True):
            raise DataError(
                f"{finding} If their time is in another column, name both: --time FIRST --time SECOND. If they were "
                f"followed to the end of the study, give --start and --closing-date. {OVERRIDE}"
            )
    _refuse_gaps_in_others(events, others)


def refuse_informative_bounds(events: Events, times: Mapping[str, Bools], others: Mapping[str, Bools]) -> None:
    """The same for an outcome of two ends, where `events` is missing in the rows that have neither."""
    blanks, censored = int(events.labels.isna().sum()), int(events.is_censored.sum())
    if blanks > max(FEW_ROWS, BLANKS_PER_CENSORED_ROW * censored):
        raise DataError(
            f"Both ends are missing in {blanks:,} of the rows, and only {censored:,} of the others are right censored. "
            "If these rows had no event, leaving them out overstates the risk: give each the time at which it was "
            f"last seen as its lower end. {OVERRIDE}"
        )
    for name, gap in times.items():
        if finding := _dependence_on_status(events, name, gap, is_time=True):
            raise DataError(f"{finding} {OVERRIDE}")
    _refuse_gaps_in_others(events, others)


def _refuse_gaps_in_others(events: Events, others: Mapping[str, Bools]) -> None:
    for name, gap in others.items():
        if finding := _dependence_on_status(events, name, gap, is_time=False):
            raise DataError(
                f"{finding} If {name} is known only once a row has ended, it is no predictor: name the others with "
                f"--formula. {OVERRIDE}"
            )


def _refuse_blanks_for_censored(events: Events, blank: Bools) -> None:
    blanks, censored = int(blank.sum()), int(events.is_censored.sum())
    if censored:
        if blanks <= max(FEW_ROWS, BLANKS_PER_CENSORED_ROW * censored):
            return
        finding = f"only {censored:,} of the others are censored, so leaving them out may overstate the risk"
    else:
        # Where it is not yet said which of several labels means censored, `Outcome` asks that first.
        is_settled = events.censored is not None or len(events.labels.categories) == 1
        if not (blanks and is_settled):
            return
        finding = "none of the others is censored, so only the events would be fitted"
    raise DataError(
        f"{events.name} is missing in {blanks:,} of the rows, and {finding}. If an empty cell means censored, pass "
        f'--censored "" beside any other value that does; or likewise --censored NA. {OVERRIDE}'
    )


def _dependence_on_status(events: Events, name: str, gap: Bools, is_time: bool) -> str:
    """Describe the status whose rows lack the value far more often than the others do, if there is one.

    In most columns that takes a gross difference in more than a few rows. In a time, it is enough that the difference
    is gross, or that chance cannot explain it, by the usual test of two proportions.
    """
    if not gap.any():
        return ""
    status = events.labels.codes
    rows = np.bincount(status[status >= 0])
    lacking = np.bincount(status[gap & (status >= 0)], minlength=len(rows))
    for at in np.flatnonzero((lacking > 0) & (rows < rows.sum())):
        other_rows, others_lacking = rows.sum() - rows[at], lacking.sum() - lacking[at]
        difference = lacking[at] / rows[at] - others_lacking / other_rows
        pooled = lacking.sum() / rows.sum()
        standard_error = np.sqrt(pooled * (1 - pooled) * (1 / rows[at] + 1 / other_rows))
        is_gross, is_several = difference > GROSS_DIFFERENCE, lacking[at] > FEW_ROWS
        is_clear = is_several and difference > max(CLEAR_DIFFERENCE, STANDARD_ERRORS * standard_error)
        if (is_gross or is_clear) if is_time else (is_gross and is_several):
            return (
                f"{name} is missing in {lacking[at]:,} of the {rows[at]:,} rows whose {events.name} is "
                f"{events.labels.categories[at]!r}, and in {others_lacking:,} of the other {other_rows:,}. Leaving "
                "them out would bias the fit."
            )
    return ""
