"""Where curves stop: at the end of follow-up, and at a size that memory can hold."""

import numpy as np

from riskset.data.timeline import is_past
from riskset.errors import DataError, FollowUpWarning, listing, warn
from riskset.numerics.arrays import Bools, Floats

MAX_CELLS = 250_000_000
FEWER_TIMES = "Ask for the times that you need with times= or .at(times), or for fewer curves."


def warn_past_follow_up(
    times: Floats, end: Floats, grid: Floats, remedy: str = " Pass extend=True to carry the curves on."
) -> Bools:
    """Rows × times: mark the times after each row's end of follow-up, and warn once if there are any.

    `times` are common to all rows, or are rows × times. `grid` holds the data's distinct times.
    """
    past = is_past(times, end[:, None], grid)
    if past.any():
        late = np.unique(times[past.any(axis=0)] if times.ndim == 1 else times[past])
        shown = listing([f"{time:g}" for time in late[:4]]) + (f" and {len(late) - 4:,} more" if len(late) > 4 else "")
        warn(
            f"Follow-up ends at {end[past.any(axis=1)].min():g}, so the result for {shown} is unknown, and is "
            f"NaN.{remedy}",
            FollowUpWarning,
        )
    return past


def check_size(rows: int, times: int, intervals: bool = False, remedy: str = FEWER_TIMES) -> None:
    """Refuse curves of more than `MAX_CELLS` numbers. With intervals, each value comes with three more."""
    cells = rows * times * (4 if intervals else 1)
    if cells > MAX_CELLS:
        what = f"{rows:,} curves at {times:,} times" + (", with their intervals," if intervals else "")
        raise DataError(
            f"{what} would take {cells * 8 / 1e9:.1f} GB, and the limit is {MAX_CELLS * 8 / 1e9:g} GB. {remedy}"
        )
