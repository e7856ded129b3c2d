"""Telling a model that is right, but whose family does not hold the true curves, from one that is wrong."""

from dataclasses import replace

import numpy as np

from riskset.backend import Floats
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.recovery import CURVE_TOLERANCE, average_curve

STRETCHES = np.exp(np.linspace(-0.7, 0.7, 141))
FINE_TIMES = np.geomspace(1e-7, 5, 700)
HALF_WIDTH = 0.02  # The density at t is taken from the curve's rise over t (1 ± this).


def limited_unless(fault: Finding | None, finding: Finding) -> Finding:
    """The verdict on a fit that misses the truth. `fault` is a failure which shows that its family is not to blame."""
    if fault is not None:
        return replace(finding, detail=f"{finding.detail} {fault.detail}")
    return replace(
        finding,
        verdict=Verdict.LIMITED,
        detail=f"{finding.detail} It finds its own curves again, so its family may lack the true shape.",
    )


def in_round_trip(fault: Finding | None) -> Finding | None:
    """A failure of the round trip, worded to follow one against the truth."""
    if fault is None:
        return None
    return replace(fault, detail=f"Nor is its family to blame, as it misses its own curves too: {fault.detail}")


def censoring_does_not_make_the_curve(experiment: Experiment) -> Finding:
    """The round trip again, but censored more heavily.

    This catches a curve that follows the censoring, which a round trip with the same censoring would find again. A
    model's periods or knots move with the censoring, so it only has to come much closer than it came to the truth.
    """
    heavier = replace(experiment.study, censoring="heavy")
    again = Experiment.run(experiment.context, experiment.fit, heavier, experiment.rows)
    missed_truth_by = average_curve(experiment, CURVE_TOLERANCE).difference or 0
    return average_curve(again, CURVE_TOLERANCE + missed_truth_by / 4)


def no_stretch_fits_better(experiment: Experiment) -> Finding:
    """Whether the fitted average curve F(t) is as good as any F(ct), for data in which predictors have no effect.

    A model that does not depend on the unit of time has every F(ct) in its family. Which c is best depends on what the
    model minimises, so any c will do from the one with the highest likelihood to the one nearest to the true curve.
    This catches a fit that returns the wrong member of its family, but finds that member again in a round trip.
    """
    fine = experiment.fit.incidence(experiment.new.iloc[:64], FINE_TIMES).mean(axis=1)
    truth = experiment.averages[1]

    def curves(times: Floats) -> Floats:
        return np.array([np.interp(times, FINE_TIMES, curve) for curve in fine])

    def log_likelihood(stretch: float) -> float:
        y = experiment.sample.y
        rises = curves(stretch * y.time * (1 + HALF_WIDTH)) - curves(stretch * y.time * (1 - HALF_WIDTH))
        at_exit, at_entry = (1 - curves(stretch * time).sum(axis=0) for time in (y.time, y.entry))
        chance = np.where(y.event, rises[y.cause - 1, np.arange(len(y))], at_exit)
        return float(y.weight @ (np.log(np.maximum(chance, 1e-300)) - np.log(np.maximum(at_entry, 1e-300))))

    likeliest = max(STRETCHES, key=log_likelihood)
    nearest = min(STRETCHES, key=lambda stretch: np.sum((curves(stretch * experiment.times) - truth) ** 2))
    best = np.clip(1, min(likeliest, nearest), max(likeliest, nearest))
    fitted = curves(experiment.times)
    gap = np.abs(curves(best * experiment.times) - fitted).max()
    seen = f"Nor is its family to blame: its own curve fits better with every time multiplied by {best:.2f}."
    return Finding.within(gap, max(CURVE_TOLERANCE, np.abs(fitted - truth).max() / 3), seen)
