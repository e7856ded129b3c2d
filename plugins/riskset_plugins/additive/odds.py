"""Proportional odds: logit F(t | x) = a + b log τ(t) + η, where τ is the odds of the event without predictors.

τ = exp(H) − 1, for the Nelson-Aalen estimate H of the row's stratum. It has the baseline's shape already, so two
parameters for each stratum are enough to adjust it. On the time scale τ this is a log-logistic model, in which an event
lies in the interval that τ jumps over at its time.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Family,
    Floats,
    FullLikelihood,
    Ints,
    ParameterLayout,
    RiskSets,
    StepTimes,
    observed_blocks,
    take_steps,
)

MAX_STRATA = 200
# The penalties on a and log b. They matter only in a stratum with hardly any events.
BASELINE_PENALTY = (0.01, 1.0)
# Beyond this cumulative hazard, which only recurrent events reach, the odds overflow.
MOST_HAZARD = 600


class LogOddsLine(Family):
    """logit F(τ) = location + b log τ."""

    name = "proportional-odds"
    parameters = ("location", "log b")

    def log_survival(self, t: Any, location: Any, log_b: Any) -> Any:
        return -np.logaddexp(0.0, location + np.exp(log_b) * np.log(t))

    def log_density(self, t: Any, location: Any, log_b: Any) -> Any:
        return location + log_b + np.expm1(log_b) * np.log(t) + 2 * self.log_survival(t, location, log_b)

    def starts(self, centre: float, spread: float) -> list[list[float]]:
        return [[0.0, 0.0]]


@rs.stored("riskset.additive.baseline-odds")
@dataclass(frozen=True)
class BaselineOdds:
    """The log odds of having had the event by each of the `steps`, for a score of 0."""

    steps: StepTimes
    log_odds: Floats

    def cumulative_hazard(self, score: Floats, strata: Ints | None, times: Floats, since: Floats | None) -> Floats:
        """Rows × m, for `times` that are common to all rows or are each row's own."""
        stratum = np.zeros((1, 1), dtype=np.intp) if strata is None else strata[:, None]

        def until(times: Floats) -> Floats:
            log_odds = take_steps(self.log_odds, self.steps.locate(stratum, times), -np.inf)
            return np.logaddexp(0, score[:, None] + log_odds)

        return until(times) if since is None else np.maximum(until(times) - until(since[:, None]), 0)

    def _check_state(self) -> None:
        if self.log_odds.shape != self.steps.times.shape:
            raise ValueError("the baseline odds do not match their times")


class OddsProblem:
    """The likelihood of a design whose matrix holds the effects' columns. Each stratum's a and log b come first."""

    def __init__(self, X: rs.Design, y: rs.Outcome) -> None:
        if X.n_strata > MAX_STRATA:
            raise rs.DataError(f'On the odds scale the limit is {MAX_STRATA} strata. Use scale="hazard".')
        sets = RiskSets(y, X.strata, X.n_strata)
        if (hazard := sets.accumulate(sets.events / sets.at_risk)).max() > MOST_HAZARD:
            raise rs.DataError('Events recur too often for their odds to mean anything. Use scale="hazard".')
        self.steps, self.odds = sets.steps, np.expm1(hazard)
        self.baseline_penalty = np.tile(BASELINE_PENALTY, X.n_strata)
        self.centre = y.weight @ X.matrix / y.weight.sum()
        self.offset_centre = 0.0 if X.offset is None else float(np.average(X.offset, weights=y.weight))

        strata = np.zeros(len(y), dtype=np.intp) if X.strata is None else X.strata
        before, after = (self._odds_at(strata, y.time, side) for side in ("left", "right"))
        entry = self._odds_at(strata, y.entry, "right") if y.has_entry else np.zeros(len(y))
        rows = np.flatnonzero(after > entry)  # The others were at risk at no event time.
        lower, upper = np.where(y.event, before, after), np.where(y.event, after, np.inf)
        on_odds = rs.Outcome.between(lower[rows], upper[rows], entry[rows], y.weight[rows])
        design = replace(X, offset=None if X.offset is None else X.offset - self.offset_centre)
        design = design if len(rows) == len(y) else design[rows]

        layout = ParameterLayout(X.n_strata, 2, (self.centre, np.empty(0)))
        columns = [design.matrix, design.matrix[:, :0]]
        blocks = list(observed_blocks([LogOddsLine()] * X.n_strata, layout, columns, design, on_odds))
        self.objective = FullLikelihood(
            blocks, layout, np.zeros(len(layout)), np.ones(len(layout)), float(y.weight @ y.event)
        )

    def baseline(self, parameters: Floats, point: Any) -> BaselineOdds:
        a, log_b = parameters[: len(self.baseline_penalty)].reshape(-1, 2)[self.steps.strata].T
        return BaselineOdds(self.steps, a + np.exp(log_b) * np.log(self.odds))

    def _odds_at(self, strata: Ints, times: Floats, side: Any) -> Floats:
        return take_steps(self.odds, self.steps.locate(strata, times, side))
