"""Checking that predictions answer the question that the outcome asks, and weighting for censoring."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.counting.censoring import Censoring
from riskset.curves.curves import Curves
from riskset.data.columns import read_argument
from riskset.data.frames import index_of, is_pandas_index, shared_index
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.table import read_groups
from riskset.data.timeline import is_past
from riskset.errors import DataError, EstimandError, listing, name_rows
from riskset.estimands import Estimand, Quantity
from riskset.metrics.conditional import outcome_since_given
from riskset.numerics.arrays import Bools, Floats, Ints, distinct
from riskset.numerics.lazy import lazy


@dataclass(frozen=True)
class Target:
    """The event that is scored, on the rows of positive weight.

    For conditional curves those are only the rows still at risk at the given time.

    Attributes:
        y: Those rows, with all their causes.
        is_case: Which of them end in the event.
        cause_specific: Whether other causes merely remove a row from the comparison.
        kept: Which of the user's rows they are; `whole` is the user's outcome.
        is_conditional: Whether the prediction is conditional on time already survived.
    """

    y: Outcome
    cause: Any
    is_case: Bools
    cause_specific: bool
    kept: Bools | slice
    whole: Outcome
    is_conditional: bool = False

    @classmethod
    def of(cls, y: Any, cause: Any, prediction: Any) -> "Target":
        whole = as_outcome(y, what="This metric")
        if isinstance(prediction, Curves):
            cause = _cause_of_curves(prediction, whole, cause)
        cause = find_cause(cause, whole.causes)
        kept = whole.weight > 0 if whole.has_weights and not whole.weight.all() else slice(None)
        is_conditional = isinstance(prediction, Curves) and prediction.given is not None
        if is_conditional:
            used, kept = outcome_since_given(whole, prediction, whole.weight > 0)
        else:
            used = whole if isinstance(kept, slice) else whole[kept]
        is_case = used.for_cause(cause).event
        return cls(used.all_causes(), cause, is_case, bool(whole.competing), kept, whole, is_conditional)

    def label(self, metric: str) -> str:
        metric = metric if len(self.y.causes) == 1 else f"{metric} for cause {self.cause}"
        return f"{metric}, among the {len(self.y):,} rows at risk at the given time" if self.is_conditional else metric

    def scores(self, risk: Any) -> Floats:
        """One risk score for each row."""
        self._check_rows(len(column := read_argument(risk, "risk")), index_of(risk))
        return column.numbers()[self.kept]

    def curve_values(self, curves: Curves, times: Floats | None = None) -> Floats:
        """Rows × times of the curves' own values. A single curve stands for every row."""
        if not isinstance(curves, Curves):
            raise DataError(
                f"This metric needs Curves, not a {type(curves).__name__}. Wrap predictions made elsewhere with "
                "rs.Curves.survival(times, values) or rs.Curves.incidence(times, values, cause)."
            )
        if len(curves) > 1:
            self._check_rows(len(curves), curves.labels if is_pandas_index(curves.labels) else None)
        values = curves.values if times is None else curves.at(times)
        if np.isnan(values.min()):
            row, column = np.argwhere(np.isnan(values))[0]
            time = (curves.times if times is None else times)[column]
            raise DataError(
                f"The prediction for {name_rows(np.array([row]))} at time {time:g} "
                "is NaN. Past the model's follow-up, predict with extend=True; leave out rows with missing predictors."
            )
        return np.broadcast_to(values, (len(self.whole), values.shape[1]))[self.kept]

    def risks(self, curves: Curves, times: Floats | None = None) -> Floats:
        """Rows × times of the predicted probability of the event."""
        values = self.curve_values(curves, times)
        return 1 - values if curves.quantity is Quantity.SURVIVAL else values

    def groups(self, strata: Any) -> tuple[Ints | None, int]:
        if strata is None:
            return None, 1
        present, codes = distinct(read_groups(strata, self.whole, "strata")[1][self.kept])
        return codes, len(present)

    def refuse_unfollowed(self, times: Floats, at_the_end_too: bool = False) -> None:
        """Once the last subjects have been censored, the data say nothing more."""
        end = self.y.time.max()
        late = times >= end if at_the_end_too else is_past(times, end, self.y.grid)
        if late.any() and self.y.censored[self.y.time == end].any():
            raise DataError(
                f"The horizon {times[late][0]:g} cannot be scored: follow-up ends in censoring at {end:g}, so nobody "
                "is known to be event-free after that. Choose an earlier horizon."
            )

    def _check_rows(self, rows: int, index: Any) -> None:
        if rows != len(self.whole):
            raise DataError(f"There are predictions for {rows:,} rows, but the outcome has {len(self.whole):,}.")
        shared_index({"the outcome": self.whole.index, "the predictions": index})


def needs_all_causes(y: Outcome) -> EstimandError:
    return EstimandError(
        f"y.for_cause({y.causes[0]!r}) would count {listing(y.competing)} as censoring, which no probability allows. "
        f"Pass the outcome with all its causes, and cause={y.causes[0]!r}."
    )


def _cause_of_curves(curves: Curves, y: Outcome, cause: Any) -> Any:
    causes = y.all_causes().causes
    if not curves.quantity.is_probability:
        raise EstimandError(f"A {curves.name} is no probability. Score predict_survival or predict_incidence.")
    if y.competing:
        raise needs_all_causes(y)
    if len(causes) > 1 and (curves.quantity is Quantity.SURVIVAL or curves.estimand is Estimand.HAZARD):
        raise EstimandError(
            f"The outcome has {len(causes)} causes ({listing(causes)}), and a curve of {curves.name} describes none "
            "of them. Score predict_incidence(X, times, cause=...) from a model of all causes, or score survival "
            "against y.any_cause()."
        )
    if curves.cause is not None and (curves.cause not in causes or cause not in (None, curves.cause)):
        asked = listing(causes) if cause is None else cause
        raise EstimandError(f"These curves are the {curves.name}, so they cannot be scored against cause {asked}.")
    return cause if curves.cause is None else curves.cause


class CensoringWeights:
    """Inverse probabilities of still being followed: 1 / G(T−) for a row with an event, 1 / G(t) for a survivor.

    G comes from the scored rows or, given `source`, from that outcome, and is then taken as known.

    Where a study closes at a time c, everyone left is censored then, and G(c) = 0. At the horizon c the survivors are
    therefore the rows followed up to c without an event, and weigh 1 / G(c−). An event at c is seen, as it is at any
    time at which others are censored.
    """

    def __init__(self, target: Target, source: Any, strata: Ints | None = None, n_strata: int = 1) -> None:
        y, other = target.y, None if source is None else as_outcome(source, what="censoring=")
        if any(each.entry.any() or each.is_split for each in (y, other) if each is not None):
            raise DataError(
                "Weighting for censoring needs one row for each subject, followed from time 0. With delayed entry the "
                "subjects who failed before entering are missing, and start/stop rows are not subjects. Use Harrell's "
                "concordance, or score conditional curves: predict with given=y.entry, and take their remaining()."
            )
        if other is not None and target.is_conditional:
            raise DataError(
                "For conditional curves, censoring is estimated from the scored rows. Leave out censoring=."
            )
        self.target, self.is_estimated = target, other is None
        if other is None:
            self.censoring = Censoring(y, strata, n_strata)
            followed = self.censoring.before_own_time
        else:
            self.censoring = Censoring(other[other.weight > 0] if other.has_weights else other)
            followed = self.censoring.at(y.time, side="left")
        self._lost = y.event & (followed == 0)
        self.at_event = np.divide(y.event, followed, out=np.zeros(len(y)), where=followed > 0)

    @lazy
    def _close(self) -> float:
        """The time at which G falls to 0, or infinity."""
        table = self.censoring.table
        return float(table.steps.times[-1]) if table.survival[-1] == 0 else np.inf

    @lazy
    def survives_until(self) -> Floats:
        """A row is a survivor at the horizons before this: its own time, or infinity if censored at the close."""
        y = self.target.y
        return np.where((y.time == self._close) & ~y.event, np.inf, y.time)

    def at_horizons(self, times: Floats) -> Floats:
        """The weight of a survivor at each horizon."""
        y, close = self.target.y, self._close
        at_close = (times >= close) & ~is_past(times, close, y.grid)
        self.target.refuse_unfollowed(times[at_close])
        self.target.refuse_unfollowed(times[~at_close], at_the_end_too=True)
        followed = self.censoring.at(times)
        followed[at_close] = self.censoring.at(np.array([close]), side="left")
        if (lost := (followed == 0) & ((times < y.time.max()) | self._lost.any())).any():
            raise self._not_followed(times[lost][0])
        return np.divide(1, followed, out=np.zeros(len(times)), where=followed > 0)

    def require(self, rows: Bools) -> None:
        """Refuse to go on if one of these events has no weight."""
        if (lost := self._lost & rows).any():
            raise self._not_followed(self.target.y.time[lost].min())

    def influence(self, terms: Floats, t: float) -> Floats:
        """The influence, through G, on the sum of `terms`, each of which carries its row's weight at `t`."""
        if not self.is_estimated:
            return np.zeros(len(terms))
        ended = self.survives_until <= t
        return self.censoring.influence(terms * ended, float(terms[~ended].sum()), t)

    def _not_followed(self, time: float) -> DataError:
        return DataError(
            f"The horizon {time:g} cannot be scored: in the outcome passed as censoring=, everybody has been censored "
            "by then. Choose an earlier horizon."
        )
