"""Simulations in which several predictors have known effects, and the round trip from a model's own curves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

import riskset as rs
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.confirmation import confirmed
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.family import in_round_trip, limited_unless
from riskset_validation.simulation.recovery import (
    CURVE_TOLERANCE,
    CURVE_TOLERANCE_WITH_EFFECTS,
    average_curve,
    direction_and_order_of_effects,
    first_failure,
    has_no_effects,
    row_curves,
    size_of_effects,
)
from riskset_validation.simulation.studies import STUDIES, Study, studies_for
from riskset_validation.simulation.truths import WeibullTruth

ROWS = 8_192
ONE_CAUSE = WeibullTruth(1.5, [0.8], [{"marker": 0.7, "treated": -0.5, "platelets": 0.3}])
TWO_CAUSES = WeibullTruth(1.5, [0.5, 0.3], [*ONE_CAUSE.effects, {"marker": -0.2, "age": 0.45}])
SHRINKS = "It declares shrinks=True, so its effects are held only to their direction and order."


def truth_with_effects(context: CheckContext) -> WeibullTruth:
    return TWO_CAUSES if context.takes_causes else ONE_CAUSE


def recovers_effects(context: CheckContext) -> Iterator[Finding]:
    experiment = Experiment.run(context, truth_with_effects(context), STUDIES[context.dataset], ROWS)
    if has_no_effects(experiment):
        yield _on_having_no_effects(experiment)
        return
    for finding in _against_the_truth(experiment):
        if finding.verdict is Verdict.FAILED:
            finding = replace(finding, detail=f"The study has {experiment.study.description}. {finding.detail}")
        yield finding


def _against_the_truth(experiment: Experiment) -> list[Finding]:
    findings = _recovery(experiment)
    if first_failure(*findings) is None:
        return findings
    # A family that cannot take the true baseline may scale all effects, but it cannot drop one, or turn it round.
    fault = first_failure(direction_and_order_of_effects(experiment))
    if average_curve(experiment, CURVE_TOLERANCE / 2).verdict is Verdict.AGREES or fault is not None:
        return findings
    if not experiment.context.spec.shrinks and first_failure(size_of_effects(experiment, common_factor=True)):
        return findings
    fault = in_round_trip(first_failure(*_recovery(experiment.round_trip)))
    return [limited_unless(fault, each) if each.verdict is Verdict.FAILED else each for each in findings]


def _recovery(experiment: Experiment) -> list[Finding]:
    average = average_curve(experiment, CURVE_TOLERANCE_WITH_EFFECTS)
    if experiment.context.spec.shrinks:
        return [average, replace(direction_and_order_of_effects(experiment), caveat=SHRINKS)]
    return [average, size_of_effects(experiment), row_curves(experiment)]


def _on_having_no_effects(experiment: Experiment) -> Finding:
    """A model may ignore X. But one that computes with X, and finds nothing in so many rows, has a fault."""
    if _computes_with_predictors(experiment) and not experiment.context.spec.shrinks:
        return Finding(
            Verdict.FAILED,
            "The model computes with X, but every row gets the same curves. If that is meant, declare "
            "ignores_predictors = True.",
        )
    return Finding.info("Every row gets the same curves.", caveat="It uses no predictors.")


def _computes_with_predictors(experiment: Experiment) -> bool:
    """Whether NaN in place of the predictors disturbs the model's curves."""
    model = experiment.fit.model
    if not model.capabilities.uses_predictors:
        return False
    design, _ = inputs_of(model).encode(experiment.new)
    unknown = replace(design, matrix=np.full(design.matrix.shape, np.nan))
    try:
        interface_of(model).values(rs.Quantity.INCIDENCE, unknown, experiment.times, model.causes_[0], None)
    except Exception:
        return True
    return False


def finds_its_own_curves(context: CheckContext) -> Iterator[Finding]:
    first = Experiment.run(context, truth_with_effects(context), STUDIES[context.dataset], ROWS)
    second = first.round_trip
    findings = [average_curve(second, CURVE_TOLERANCE_WITH_EFFECTS)]
    if not (context.spec.shrinks or has_no_effects(first)):
        findings.append(size_of_effects(second, only_large=True))
    for finding in findings:
        if finding.verdict is Verdict.FAILED:
            finding = replace(finding, detail=f"The study has {first.study.description}. {finding.detail}")
        yield finding


def censoring_may_differ_by_group(context: CheckContext) -> Finding:
    """Each group's average curve must be the one that the model finds when all are censored lightly."""
    truth = truth_with_effects(context)
    light = Experiment.run(context, truth, STUDIES["light-censoring"], ROWS)
    if has_no_effects(light):
        return Finding.info("It uses no predictors, so it cannot allow for censoring that depends on them.")

    def worst_group(study: Study) -> Finding:
        experiment = Experiment.run(context, light.fit, study, ROWS)
        groups = [replace(experiment, kinds=rows) for _, rows in experiment.kinds.groupby("treated")]
        findings = [average_curve(group, CURVE_TOLERANCE_WITH_EFFECTS) for group in groups]
        return max(findings, key=lambda finding: finding.difference or 0)

    finding = worst_group(STUDIES["censoring-by-group"])
    if finding.verdict is Verdict.AGREES:
        return finding
    finding = replace(finding, detail=f"In one group: {finding.detail}")
    if first_failure(worst_group(Study("the same censoring, dealt out at random", censoring="mixed"))) is None:
        return replace(
            finding,
            verdict=Verdict.LIMITED,
            detail=f"{finding.detail} It is right when the same censoring times are dealt out at random.",
            caveat="It needs censoring that does not depend on the predictors.",
        )
    if context.spec.shrinks:
        return Finding.info(f"{finding.detail} A model that shrinks is not held to each group's curve.")
    return finding


def _studies(*names: str) -> Callable[..., list[str]]:
    def datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
        return studies_for(spec, *(names if spec.capabilities.uses_predictors else names[:1]))

    return datasets


CHECKS = [
    Check(
        "effects",
        confirmed(recovers_effects),
        "truth",
        _studies("censored", "delayed-entry", "biased-sample", "stratified"),
        f"Fitted to {ROWS:,} simulated subjects whose predictors have known effects.",
        "Are the predictors centred and scaled alike in fitting and in predicting, and does the fit converge? A model "
        "that is meant to recover only part of each effect declares ModelSpec(shrinks=True).",
    ),
    Check(
        "round-trip",
        confirmed(finds_its_own_curves),
        "truth",
        _studies("heavy-censoring", "delayed-entry", "biased-sample"),
        "Simulated from the model's own fitted curves, which are then the truth, and fitted again.",
        "Look for a difference between the model that is fitted and the one that predicts. A model that is meant to "
        "recover only part of each effect declares ModelSpec(shrinks=True).",
    ),
    Check(
        "group-censoring",
        confirmed(censoring_may_differ_by_group),
        "truth",
        _studies("censoring-by-group"),
        "Simulated from the model's own curves, with the treated censored more heavily, and fitted again.",
        "Look at how censored rows enter the fit.",
    ),
]
