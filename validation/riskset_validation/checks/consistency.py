"""A model answers several questions, and its answers must agree with one another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext, on, predict_all_curves, probe_rows, probe_times
from riskset_validation.checks.effects import truth_with_effects
from riskset_validation.results import Finding
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.studies import STUDIES

ROWS = 2_048
# In the simulation no two true curves cross, so any summary of a good fit's curves ranks the rows in much the same way.
LEAST_CORRELATION = 0.9
HAZARD_RATE_TOLERANCE = 0.01


def risk_ranks_rows_as_curves_do(context: CheckContext) -> Iterator[Finding]:
    from scipy.stats import spearmanr

    if not context.spec.capabilities.own_risk:
        yield Finding.info("The risk score is derived from the curves.")
        return
    # A model's own score serves only fits with one cause.
    truth = truth_with_effects(context)
    truth = replace(truth, rates=truth.rates[:1], effects=truth.effects[:1])
    experiment = Experiment.run(context, truth, STUDIES["censored"], ROWS)
    risk, incidence = experiment.fit.model.predict(experiment.new), experiment.curves[0][0].mean(axis=1)
    risk_varies, curves_vary = np.ptp(risk) > 0, np.ptp(incidence) > context.spec.precision
    if not risk_varies and not curves_vary:
        yield Finding.info("Every row has the same risk score and the same curves.")
    elif not (risk_varies and curves_vary):
        varies, same = ("risk score varies", "curves") if risk_varies else ("curves vary", "risk score")
        yield Finding.within(1, 0, f"The {varies} from row to row, but every row has the same {same}.")
    else:
        correlation = spearmanr(risk, incidence).statistic
        seen = f"The rank correlation of the score with the model's own mean incidence is {correlation:.2f}."
        flipped = " Is the sign of _risk flipped?" if correlation < 0 else ""
        yield Finding.within(1 - correlation, 1 - LEAST_CORRELATION, seen + flipped)


def survival_follows_the_hazard(context: CheckContext) -> Finding:
    """The two may differ as Kaplan-Meier and Nelson-Aalen do, or as the means of an ensemble, but no more."""
    if not (context.spec.capabilities.own_survival and context.spec.capabilities.own_cumulative_hazard):
        return Finding.info("One is derived from the other.")
    sample = context.sample
    answers = predict_all_curves(context.fit(sample), sample.X, probe_times(sample.y))
    gap = np.abs(answers["survival"] - np.exp(-answers["cumulative hazard"])).mean()
    return Finding.within(gap, 0.05, f"Survival and exp(−cumulative hazard) differ by {gap:.3f} on average.")


def hazard_rate_adds_up(context: CheckContext) -> Iterator[Finding]:
    """The rate is integrated by the midpoint rule, on pieces so short that a rate with jumps does no harm."""
    sample = context.sample
    model, X = context.fit(sample), sample.X.iloc[probe_rows(len(sample))]
    if rs.Quantity.HAZARD not in model.capabilities.quantities:
        yield Finding.info("The model gives no hazard rate.")
        return
    start, end = np.quantile(sample.y.time[sample.y.event], [0.25, 0.75])
    edges = np.linspace(start, end, 2_001)
    for cause in model.causes_:
        integral = model.predict_hazard(X, (edges[:-1] + edges[1:]) / 2, cause=cause).values @ np.diff(edges)
        rise = np.diff(model.predict_cumulative_hazard(X, edges[[0, -1]], cause=cause).values)[:, 0]
        unit = rise.max() or 1
        yield Finding.compare(integral / unit, rise / unit, HAZARD_RATE_TOLERANCE, "As shares of the largest rise:")


def conditional_survival_is_a_ratio(context: CheckContext) -> Finding:
    """S(t | alive at s) = S(t) / S(s)."""
    sample = context.sample
    model, X, times = context.fit(sample), sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)[3:]
    if rs.Quantity.SURVIVAL not in model.capabilities.quantities:
        return Finding.info("The model gives no survival.")
    survival = model.predict_survival(X, times).values
    alive = survival[:, 0] > 0.01
    conditional = model.predict_survival(X[alive], times, given=times[0]).values if alive.any() else survival[alive]
    expected = survival[alive] / survival[alive, :1]
    return Finding.compare(conditional, expected, np.sqrt(context.spec.precision), "It is not S(t) / S(s).")


CHECKS = [
    Check(
        "risk-direction",
        risk_ranks_rows_as_curves_do,
        datasets=on("censored"),
        procedure="Compared the risk score with the curves, after a fit to simulated predictors with strong effects.",
        advice="A higher _risk must mean an earlier event, and the curves must use the same predictors.",
    ),
    Check(
        "survival-and-hazard",
        survival_follows_the_hazard,
        procedure="Predicted both survival and the cumulative hazard from one fit.",
        advice="Look at _survival and _cumulative_hazard. One of them is enough.",
    ),
    Check(
        "hazard-rate",
        hazard_rate_adds_up,
        procedure="Integrated the hazard rate over the middle of follow-up, to compare with the cumulative hazard.",
        advice="_hazard_rate must be the derivative of the cumulative hazard.",
    ),
    Check(
        "given",
        conditional_survival_is_a_ratio,
        procedure="Predicted survival with given=s, and without.",
        advice="Look at _hazard_since, which must be H(t) − H(since).",
    ),
]
