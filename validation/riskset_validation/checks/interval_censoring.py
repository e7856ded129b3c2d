"""Simulations in which events are found only at visits.

The truth is the model's own fit to exact times. It lies within the model's family, so no family is too narrow to pass.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.confirmation import confirmed
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.mistakes import name_the_mistake_with_intervals
from riskset_validation.simulation.recovery import (
    CURVE_TOLERANCE_WITH_EFFECTS,
    average_curve,
    has_no_effects,
    size_of_effects,
)
from riskset_validation.simulation.studies import STUDIES, studies_for
from riskset_validation.simulation.truths import WeibullTruth

FIRST_FIT_ROWS, ROWS = 2_048, 8_192
# Most events come within one gap between visits, so that even the middle of an interval is far off.
TRUTH = WeibullTruth(1.5, [2.5], [{"marker": 0.5, "treated": -0.4}])


def finds_its_curves_from_visits(context: CheckContext) -> Iterator[Finding]:
    exact = Experiment.run(context, TRUTH, STUDIES["light-censoring"], FIRST_FIT_ROWS)
    experiment = Experiment.run(context, exact.fit, STUDIES[context.dataset], ROWS)
    findings = [average_curve(experiment, CURVE_TOLERANCE_WITH_EFFECTS)]
    if not (context.spec.shrinks or has_no_effects(exact)):
        findings.append(size_of_effects(experiment, only_large=True))
    has_failed = any(finding.verdict is Verdict.FAILED for finding in findings)
    mistake = name_the_mistake_with_intervals(experiment) if has_failed else ""
    for finding in findings:
        detail = f"The study has {experiment.study.description}. {finding.detail} {mistake}".strip()
        yield replace(finding, detail=detail) if finding.verdict is Verdict.FAILED else finding


def _simulations(spec: rs.ModelSpec, datasets: Sequence[Dataset], full: bool) -> list[str]:
    return studies_for(spec, "visits", "current-status", "visits-after-entry")


CHECKS = [
    Check(
        "interval-censoring",
        confirmed(finds_its_curves_from_visits),
        "truth",
        _simulations,
        "Simulated from the model's own fit to exact times, which is then the truth, and fitted to intervals.",
        "An event in (y.lower, y.time] has the chance S(y.lower) − S(y.time), with S(0) = 1, divided by S(y.entry).",
    )
]
