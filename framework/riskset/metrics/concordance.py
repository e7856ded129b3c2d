"""Harrell's and Uno's concordance, also for one of several causes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.curves.curves import Curves
from riskset.data.outcome import Outcome
from riskset.data.timeline import read_times
from riskset.errors import DataError
from riskset.metrics.inputs import CensoringWeights, Target
from riskset.metrics.result import Metric
from riskset.numerics.arrays import Floats, Ints, distinct


def concordance(
    y: Any,
    risk: Any,
    ipcw: bool = False,
    horizon: float | None = None,
    cause: Any = None,
    strata: Any = None,
    *,
    censoring: Any = None,
) -> Metric:
    """The share of comparable pairs in which the subject with the earlier event has the higher risk.

    As in R, an event precedes a censoring at the same time, tied events are not compared, and tied risks count
    half. With several causes a case is also compared with those who have already had another cause (Wolbers'
    definition), unless the outcome is `y.for_cause(k)`.

    Args:
        risk: A score for each row, higher for an earlier event; or `Curves`, which are read at `horizon`.
        ipcw: Weight each pair by 1 / G(T−)², which gives Uno's C. Its standard error takes G as known, as in R.
        horizon: Count only events up to this time.
        strata: Compare only rows that share a value of this column, and pool the pairs.
        censoring: An outcome to estimate G from, in place of `y`.
    """
    target = Target.of(y, cause, risk)
    y, times = target.y, None if horizon is None else read_times(horizon, "horizon")
    if censoring is not None and not ipcw:
        raise DataError("censoring= is used only for Uno's concordance. Pass ipcw=True as well.")
    if isinstance(risk, Curves) and times is None:
        raise DataError("Curves can rank differently at different times. Pass horizon=, or a risk score.")
    if times is not None:
        if len(times) > 1:
            raise DataError("horizon must be one time.")
        target.refuse_unfollowed(times)
    scores, rank = distinct(target.risks(risk, times)[:, 0] if isinstance(risk, Curves) else target.scores(risk))

    groups, n_groups = target.groups(strata)
    sets = RiskSets(y, groups, n_groups, marked=target.is_case)
    counted = target.is_case if times is None else target.is_case & (y.time <= times[0])
    cases, inverse = np.flatnonzero(counted), np.ones(len(y))
    if ipcw:
        weights = CensoringWeights(target, censoring, groups, n_groups)
        weights.require(counted)
        inverse = weights.at_event
    pairs = partial(_Pairs, rank, len(scores), len(sets), cases, sets.stop[cases] - 1)
    kinds = [pairs(y.weight[cases] * inverse[cases] ** 2, y.weight, sets.first, sets.stop - target.is_case)]
    if len(y.causes) > 1 and not target.cause_specific:
        if y.has_late_entry:
            raise DataError(
                "With delayed entry, subjects who had another cause before entering are missing, so this concordance "
                f"is biased. Pass y.for_cause({target.cause!r}) to compare only the rows that are at risk together."
            )
        ends = np.full(len(y), len(sets)) if sets.strata is None else sets.steps.bounds[sets.strata + 1]
        gone = y.weight * inverse * (y.event & ~target.is_case)
        kinds.append(pairs(y.weight[cases] * inverse[cases], gone, sets.stop, ends))

    by_case = reduce(np.add, [kind.by_case() for kind in kinds])
    concordant, total = by_case.sum(axis=1)
    if total <= 1e-12 * (y.weight[cases].sum() * y.weight.min()):
        limit = "" if times is None else f" by the horizon {times[0]:g}"
        raise DataError(f"No pair of rows can be compared: no event{limit} is outlived by another row.")
    name = ("Uno's C" if ipcw else "Harrell's C") + ("" if times is None else f" up to {times[0]:g}")
    name = target.label(f"Cause-specific {name}" if target.cause_specific else name)
    method = "" if strata is None else "pairs pooled within strata"
    return Metric(name, float(concordant / total), y, partial(_influence, kinds, by_case), method=method)


def concordance_at_risk_if_needed(y: Outcome, risk: Floats, cause: Any, strata: Any) -> Metric:
    """Harrell's C; under delayed entry the cause-specific one, which is all that several causes then allow."""
    return concordance(
        y.for_cause(cause) if y.has_late_entry and len(y.causes) > 1 else y, risk, cause=cause, strata=strata
    )


@dataclass(frozen=True)
class _Pairs:
    """Each case against every row whose run of slots, from `first` up to `stop`, holds the case's slot."""

    rank: Ints
    ranks: int
    slots: int
    cases: Ints
    slot: Ints
    case_weight: Floats
    weight: Floats
    first: Ints | None
    stop: Ints

    def by_case(self) -> Floats:
        """(Concordant weight, comparable weight) × cases."""
        from riskset.metrics.pair_kernel import weight_below

        rest = (self.rank, np.array(self.weight), self.slot, self.rank[self.cases], self.slots + 1, self.ranks)
        sums = weight_below(self.stop, *rest)
        if self.first is not None:
            sums -= weight_below(self.first, *rest)
        return sums * self.case_weight

    def by_control(self) -> Floats:
        """(Concordant weight, comparable weight) × rows, with each row as the one compared with."""
        from riskset.metrics.pair_kernel import weight_below

        def cases_before(bound: Ints) -> Floats:
            flipped, size = self.ranks - 1 - self.rank, self.slots
            return weight_below(
                size - self.slot, flipped[self.cases], self.case_weight, size - bound, flipped, size + 1, self.ranks
            )

        sums = cases_before(self.stop) - (0 if self.first is None else cases_before(self.first))
        return sums * self.weight


def _influence(kinds: Sequence[_Pairs], by_case: Floats) -> Floats:
    concordant, total = by_case.sum(axis=1)
    by_row = reduce(np.add, [kind.by_control() for kind in kinds])
    by_row[:, kinds[0].cases] += by_case
    return (by_row[0] - concordant / total * by_row[1]) / total
