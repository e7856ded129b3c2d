"""Any scikit-learn classifier as a model of the hazard in each of a few periods."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, LifeTable, require_events, row_blocks, step_values
from riskset_plugins.discrete_hazard.classifiers import (
    allows_nan,
    fit_weighted,
    refuse_distorted_chances,
    unfitted_copy,
)

MAX_CELLS = 500_000_000
# A hazard of 1 would make the cumulative hazard infinite, and a certain event the odds.
ALMOST_CERTAIN = 1 - 1e-6
# The time at risk weighs this many times as much as the events. With more, logistic regression would come still closer
# to Poisson regression, but other classifiers would see too few events.
CONTROLS_PER_EVENT = 10


@rs.stored("riskset.discrete-hazard", ["classifier_", "times_", "period_", "gathered_", "totals_"])
class DiscreteHazard(rs.HazardModel):
    """A classifier that tells events from time at risk, given the predictors and the period.

    The model is h(t | x) = h̄(t) r(x, period), where h̄ is the hazard of all rows together, from their Kaplan-Meier
    curve. Each event is an example of class 1. Each period in which a row is at risk is an example of class 0, and
    weighs 10 times the part of h̄ that the row lived through in it. The classifier's odds p / (1 − p) then estimate
    r / 10.

    So a row that is censored or enters within a period counts for just the part in which it was seen, and biases
    nothing. A classifier that learns nothing gives Kaplan-Meier's curve, and logistic regression gives a
    proportional-hazards model. The curves step at every event time.

    Args:
        classifier: A scikit-learn classifier with `predict_proba`, or a pipeline that ends in one. Its columns are the
            encoded predictors, and then for each period but the first an indicator of having reached it. By default
            a logistic regression on standardised columns, with scikit-learn's mild ridge penalty of C = 1.
        periods: A number of periods with about equal shares of the events, or the times at which periods end.
        random_state: The seed for a classifier that has none, and for drawing examples by their weights if it takes no
            `sample_weight`.

    Attributes:
        classifier_: The fitted classifier.
        times_, period_, gathered_: For each event time: itself, its period, and the part of h̄ that has been gathered
            since that period began. Periods without events are left out.
        totals_: The part of h̄ in each period.
    """

    classifier: Any = None
    periods: Any = 10
    random_state: int | None = 0

    @property
    def supports(self) -> rs.Supports:  # type: ignore[override]
        supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
        return supports | rs.Supports.MISSING if allows_nan(self.classifier) else supports

    def _fit(self, X: Floats, y: rs.Outcome) -> None:
        require_events(y.event)
        classifier, rows = unfitted_copy(self.classifier, self.random_state), rs.person_periods(y, self.periods)
        table = LifeTable(y)
        self.times_ = table.steps.times[table.events > 0]
        jumps = -np.log1p(-np.minimum(table.hazard[table.events > 0], ALMOST_CERTAIN))
        with_events, self.period_ = np.unique(np.searchsorted(rows.cuts[1:-1], self.times_), return_inverse=True)
        self.totals_ = np.bincount(self.period_, jumps)
        self.gathered_ = jumps.cumsum() - (self.totals_.cumsum() - self.totals_)[self.period_]

        lived = _hazard_lived_through(rows, self.times_, jumps)
        examples = np.append(np.flatnonzero(lived > 0), np.flatnonzero(rows.event))
        is_event = np.arange(len(examples)) >= np.count_nonzero(lived > 0)
        period = np.searchsorted(with_events, rows.period[examples])
        weight = rows.weight[examples] * np.where(is_event, 1, CONTROLS_PER_EVENT * lived[examples])
        weight /= weight[is_event].mean()  # So that a classifier's penalty does not depend on the weights' unit.
        if (cells := len(examples) * (X.shape[1] + len(self.totals_))) > MAX_CELLS:
            raise rs.DataError(
                f"The {len(examples):,} person-period rows would take {8 * cells / 1e9:.1f} GB, and the limit is "
                f"{8 * MAX_CELLS / 1e9:g} GB. Use fewer periods."
            )
        columns = self._with_periods(X[rows.row[examples]], period)
        self.classifier_ = fit_weighted(classifier, columns, is_event.astype(int), weight, self.random_state)
        refuse_distorted_chances(self.classifier_, columns, is_event, weight)

    def _with_periods(self, X: Floats, period: Ints) -> Floats:
        """Indicators of having reached each period suit a linear model, and are also the splits that a tree needs."""
        reached = period[:, None] >= np.arange(1, len(self.totals_))
        columns = np.hstack([X, reached])
        return columns if columns.shape[1] else np.zeros((len(X), 1))  # scikit-learn wants a column.

    def _prepare_rows(self, X: Floats) -> Floats:
        """Rows × periods of r, the hazard relative to that of all rows."""
        periods = len(self.totals_)
        relative = np.empty((len(X), periods))
        for block in row_blocks(len(X), periods * (X.shape[1] + periods), 2**22):
            columns = self._with_periods(X[block].repeat(periods, axis=0), np.tile(np.arange(periods), len(X[block])))
            chance = np.minimum(self.classifier_.predict_proba(columns)[:, 1].astype(np.float64), ALMOST_CERTAIN)
            relative[block] = (CONTROLS_PER_EVENT * chance / (1 - chance)).reshape(-1, periods)
        return relative

    def _cumulative_hazard(self, X: Floats, times: Floats) -> Floats:
        return self._hazard_since(X, times, None)

    def _hazard_since(self, X: Floats, times: Floats, since: Floats | None) -> Floats:
        before_period = np.cumsum(np.column_stack([np.zeros(len(X)), X * self.totals_]), axis=1)

        def cumulative(at: Floats) -> Floats:
            last_event = np.searchsorted(self.times_, np.atleast_2d(at), side="right")
            period, gathered = np.append(0, self.period_)[last_event], np.append(0, self.gathered_)[last_event]
            return np.take_along_axis(before_period, period, 1) + np.take_along_axis(X, period, 1) * gathered

        return cumulative(times) if since is None else np.maximum(cumulative(times) - cumulative(since[:, None]), 0)


def _hazard_lived_through(rows: rs.PersonPeriods, times: Floats, jumps: Floats) -> Floats:
    """For each person-period row, the part of h̄ that it lived through. h̄ has these `jumps` at these `times`.

    A row with an event lives through only part of its last jump. Under a constant hazard that part is on average
    1 − h / (exp(h) − 1) for a jump of h, which is about h / 2.
    """
    cumulative = jumps.cumsum()
    before = np.where(rows.start > 0, step_values(times, cumulative, rows.start, 0.0), 0)
    lived = step_values(times, cumulative, rows.stop, 0.0) - before
    last_jump = jumps[np.searchsorted(times, rows.stop[rows.event])]
    lived[rows.event] += 1 - last_jump / np.expm1(last_jump) - last_jump
    return lived
