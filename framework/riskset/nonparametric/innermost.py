"""The innermost intervals of censored data: the only places where the likelihood gains from mass.

An innermost interval runs from some row's lower end to the very next upper end (Turnbull 1976, JRSS B 38, 290-295).
With delayed entry, an entry time closes one too, since mass before it costs the entering row nothing (Frydman 1994,
JRSS B 56, 71-74). An exact time is an interval of its own, of length 0.
"""

from dataclasses import dataclass

import numpy as np

from riskset.numerics.arrays import Floats, Ints, distinct
from riskset.numerics.range_sums import RangeSums


@dataclass(frozen=True)
class Innermost:
    """The finite innermost intervals (lower, upper] in order of time, and what the rows say about them.

    Attributes:
        survivors: For each interval, the weight of the rows that entered before it and are known to outlive it.
        first, stop, weight: For each row with an event, that it lies in one of the intervals `first <= j < stop`.
    """

    lower: Floats
    upper: Floats
    survivors: Floats
    first: Ints
    stop: Ints
    weight: Floats


def innermost_intervals(lower: Floats, upper: Floats, entry: Floats | None, weight: Floats) -> Innermost:
    """From rows with an event in (lower, upper], where `upper` is infinite if right censored and `lower` if exact."""
    event, rows = np.isfinite(upper), len(lower)
    times, ranks = distinct(np.concatenate([lower, upper[event], [] if entry is None else entry]))
    # Cut time into cells: 2k is times[k] itself, and 2k + 1 is the gap after it. Open ends then need no special care.
    opening = 2 * ranks[:rows] + (lower < upper)
    closing = 2 * ranks[rows:]
    opens, closes = np.zeros((2, 2 * len(times)), dtype=bool)
    opens[opening], closes[closing] = True, True

    ends = np.flatnonzero(closes)
    starts = np.maximum.accumulate(np.where(opens, np.arange(len(opens)), -1))[ends]
    is_innermost = starts > np.append(-1, ends[:-1])
    starts, ends = starts[is_innermost], ends[is_innermost]

    ended_before = np.bincount(ends + 1, minlength=len(opens)).cumsum()
    first = ended_before[opening]
    stop, entered = np.split(ended_before[closing + 1], [event.sum()])
    survivors = RangeSums(None if entry is None else entered, first, len(ends)).sum_rows(weight)
    return Innermost(times[starts // 2], times[ends // 2], survivors, first[event], stop, weight[event])
