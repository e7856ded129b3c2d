"""Times that are recorded only as whole periods, so that an event or a censoring put into the wrong one shows."""

from dataclasses import replace

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints
from riskset_validation.checks.check import Check, CheckContext, on
from riskset_validation.datasets.dataset import Sample
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.confirmation import confirmed
from riskset_validation.simulation.predictors import draw_predictors, even_uniforms
from riskset_validation.simulation.recovery import CURVE_TOLERANCE

ROWS, KINDS, NEW_ROWS = 4_096, 512, 64
# The hazard in each period, the number of periods, and the shares of rows censored at the ends of the first two. Five
# periods end on the cuts of 5, 10 or 20 equal ones, and six on those of 3, 6 or 12.
DESIGNS = {"five-periods": (0.25, 5, 0, 0), "six-periods": (0.2, 6, 0, 0), "tied-censoring": (0.4, 4, 0.4, 0.1)}
# Ties are broken by moving each event earlier, by up to this share of a period.
SPREAD = 0.04
# That may move a correct curve by as much as Kaplan-Meier and Nelson-Aalen differ, which is up to 0.05 here. The events
# of one period are 0.1 to 0.3 of all rows.
UNTIED_TOLERANCE = 0.06


def simulate(context: CheckContext) -> Sample:
    """Exponential times that the predictors do not affect, rounded up to whole periods."""
    hazard, periods, at_first, at_second = DESIGNS[context.dataset]
    random = context.random()
    for_kind, for_time, for_censoring = even_uniforms(ROWS, 3, random).T
    X = draw_predictors(KINDS, random).iloc[(for_kind * KINDS).astype(np.intp)].reset_index(drop=True)
    time = np.ceil(-np.log(for_time) / hazard)
    censoring = np.select([for_censoring < at_first, for_censoring < at_first + at_second], [1, 2], periods)
    return Sample(X, rs.Outcome(np.minimum(time, censoring), time <= censoring))


def periods_are_counted_rightly(context: CheckContext) -> Finding:
    """At the end of each period the incidence must be a life table's.

    A family that cannot follow a life table must instead give what it gives when the ties are broken, since no cut or
    step can then be on the wrong side of a whole period's events.
    """
    sample = simulate(context)
    X, y = sample.X.iloc[:NEW_ROWS], sample.y
    periods = np.arange(1, int(y.time.max()))

    def incidence(data: Sample) -> Floats:
        return context.fit(data).predict_incidence(X, periods + 1e-4).values.mean(axis=0)

    got, (lowest, highest) = incidence(sample), (curve[periods] for curve in _life_table_estimates(y))
    outside = got - np.clip(got, lowest, highest)
    if mistake := _name_the_mistake(y, periods, got):
        return Finding(Verdict.FAILED, f"At time 1 the incidence is {got[0]:.3f}. {mistake}")
    if np.abs(outside).max() <= CURVE_TOLERANCE:
        return Finding.within(np.abs(outside).max(), CURVE_TOLERANCE, "")

    untied = incidence(sample.changed(time=y.time - y.event * context.random().uniform(0, SPREAD, len(y))))
    gaps = np.where(np.abs(outside) > CURVE_TOLERANCE, np.maximum(np.sign(outside) * (got - untied), 0), 0)
    j = gaps.argmax()
    seen = (
        f"At time {periods[j]} the incidence is {got[j]:.3f}, where life tables give {lowest[j]:.3f} to "
        f"{highest[j]:.3f}. With the events slightly earlier and untied, the model gives {untied[j]:.3f}."
    )
    finding = Finding.within(gaps[j], UNTIED_TOLERANCE, seen, "untied")
    if finding.verdict is Verdict.AGREES:
        return finding
    mistake = f"The curves look one step {'late' if outside[j] < 0 else 'early'}."
    return replace(finding, detail=f"{seen} {mistake}").with_curves(periods.astype(float), got, untied)


def _life_table_estimates(y: rs.Outcome) -> tuple[Floats, Floats]:
    """The incidence at times 0, 1, 2, ... by the lowest and the highest usual estimator: Nelson-Aalen and actuarial."""
    events, censored, at_risk = _counts(y)
    return -np.expm1(-np.cumsum(events / at_risk)), 1 - np.cumprod(1 - events / (at_risk - censored / 2))


def _counts(y: rs.Outcome) -> tuple[Floats, Floats, Floats]:
    """The events, censorings and rows at risk at times 0, 1, 2, ..."""
    period = y.time.astype(np.intp)
    events, censored = (np.bincount(period, ended).astype(float) for ended in (y.event, ~y.event))
    return events, censored, np.cumsum((events + censored)[::-1])[::-1]


def _name_the_mistake(y: rs.Outcome, periods: Ints, got: Floats) -> str:
    events, censored, at_risk = _counts(y)
    left_out = "It looks as if rows {} were left out of that time's risk set."
    hazards = {left_out.format("that end at a time"): events / np.maximum(at_risk - censored - events, 1)}
    if censored[periods].any():
        hazards[left_out.format("censored at an event time")] = events / np.maximum(at_risk - censored, 1)
    for mistake, hazard in hazards.items():
        for survival in (np.cumprod(1 - hazard), np.exp(-np.cumsum(hazard))):
            if np.abs(1 - survival[periods] - got).max() < CURVE_TOLERANCE / 4:
                return mistake
    return ""


CHECKS = [
    Check(
        "step-timing",
        confirmed(periods_are_counted_rightly),
        "truth",
        on("five-periods", "six-periods"),
        "Fitted to simulated times that were rounded up to whole numbers.",
        "Look at how steps are looked up, and how times are put into periods. A period is (start, end], so an event at "
        "a cut belongs to the period that ends there.",
    ),
    Check(
        "risk-sets",
        confirmed(periods_are_counted_rightly),
        "truth",
        on("tied-censoring"),
        "Fitted to simulated events and censorings that are tied at times 1, 2, 3 and 4.",
        "Look at the risk sets. A row is at risk on (entry, time].",
    ),
]
