"""Simulations in which the predictors have no effect, so that even the simplest model can get the curves right."""

from collections.abc import Sequence
from dataclasses import replace

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.confirmation import confirmed
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.family import (
    censoring_does_not_make_the_curve,
    in_round_trip,
    limited_unless,
    no_stretch_fits_better,
)
from riskset_validation.simulation.mistakes import name_the_mistake
from riskset_validation.simulation.recovery import CURVE_TOLERANCE, average_curve, first_failure
from riskset_validation.simulation.studies import STUDIES, studies_for
from riskset_validation.simulation.truths import WeibullTruth

ROWS = 4_096
RATES_OF_TWO_CAUSES = (0.35, 0.65)
# A constant hazard would hide every mistake in how a model handles its shape. These Weibull shapes show them.
SHAPES = {"rising-hazard": 2.0, "falling-hazard": 0.6}


def recovers_true_curves(context: CheckContext) -> Finding:
    study = STUDIES["censored" if context.dataset in SHAPES else context.dataset]
    truth = WeibullTruth(SHAPES.get(context.dataset, 1.0), RATES_OF_TWO_CAUSES if context.takes_causes else (1.0,))
    experiment = Experiment.run(context, truth, study, ROWS)
    finding = replace(average_curve(experiment, CURVE_TOLERANCE), quantity="incidence")
    if finding.verdict is Verdict.AGREES:
        return finding
    finding = replace(finding, detail=f"The study has {study.description}. {finding.detail}")
    round_trips = (average_curve(experiment.round_trip, CURVE_TOLERANCE), censoring_does_not_make_the_curve(experiment))
    fault = in_round_trip(first_failure(*round_trips))
    finding = limited_unless(fault or first_failure(no_stretch_fits_better(experiment)), finding)
    if finding.verdict is Verdict.LIMITED:
        return finding
    return replace(finding, detail=f"{finding.detail} {name_the_mistake(experiment)}".strip())


def _simulations(spec: rs.ModelSpec, datasets: Sequence[Dataset], full: bool) -> list[str]:
    studies = ("censored", "light-censoring", "heavy-censoring", "competing-causes", "delayed-entry", "biased-sample")
    return [*studies_for(spec, *studies), *SHAPES]


CHECKS = [
    Check(
        "true-curves",
        confirmed(recovers_true_curves),
        "truth",
        _simulations,
        "Fitted to simulated rows whose predictors have no effect.",
        "Look at how the fit becomes a curve, and at who counts as at risk: a row that is censored within a period "
        "was at risk for only part of it.",
    )
]
