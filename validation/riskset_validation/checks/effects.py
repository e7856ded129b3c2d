"""Simulations in which several predictors have known effects, and the round trip from a model's own curves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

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
from riskset_validation.simulation.predictors import PREDICTORS
from riskset_validation.simulation.recovery import (
    CURVE_TOLERANCE,
    CURVE_TOLERANCE_WITH_EFFECTS,
    average_curve,
    common_factor,
    direction_and_order_of_effects,
    first_failure,
    has_no_effects,
    row_curves,
    size_of_effects,
)
from riskset_validation.simulation.studies import STUDIES, StudyDesign, studies_for
from riskset_validation.simulation.truths import WeibullTruth

ROWS = 8_192
ONE_CAUSE = WeibullTruth(1.5, [0.8], [{"marker": 0.7, "treated": -0.5, "platelets": 0.3}])
TWO_CAUSES = WeibullTruth(1.5, [0.5, 0.3], [*ONE_CAUSE.effects, {"marker": -0.2, "age": 0.45}])
TOO_SMALL = "A model that is meant to recover only part of each effect declares ModelSpec(shrinks=True)."
# How far the coefficients, per standard deviation, may point away from the model's own effects.
LEAST_COSINE = 0.95


def truth_with_effects(context: CheckContext) -> WeibullTruth:
    return TWO_CAUSES if context.takes_causes else ONE_CAUSE


def recovers_effects(context: CheckContext) -> Iterator[Finding]:
    experiment = Experiment.run(context, truth_with_effects(context), STUDIES[context.dataset], ROWS)
    if has_no_effects(experiment):
        yield _on_having_no_effects(experiment)
        return
    yield from (_in_context(experiment, finding) for finding in _against_the_truth(experiment))
    if context.dataset != "censored":
        return
    if context.spec.shrinks:
        caveat = (
            "It declares shrinks=True, so its effects are held only to their direction and order. It recovered "
            f"{common_factor(experiment):.0%} of their size."
        )
        yield Finding.info(caveat, "shrinks", caveat)
    yield from _coefficients_describe_the_curves(experiment)


def _in_context(experiment: Experiment, finding: Finding) -> Finding:
    if finding.verdict is not Verdict.FAILED:
        return finding
    may_shrink = finding.quantity == "size" and 0 < common_factor(experiment) < 1
    detail = f"The study has {experiment.study.description}. {finding.detail}"
    return replace(finding, detail=f"{detail} {TOO_SMALL}" if may_shrink else detail)


def _against_the_truth(experiment: Experiment) -> list[Finding]:
    findings = _recovery(experiment)
    if first_failure(*findings) is None or not _family_may_be_to_blame(experiment):
        return findings
    fault = in_round_trip(first_failure(*_recovery(experiment.round_trip)))
    return [limited_unless(fault, each) if each.verdict is Verdict.FAILED else each for each in findings]


def _family_may_be_to_blame(experiment: Experiment) -> bool:
    """A family that cannot take the true baseline may scale all effects, but it cannot drop one or turn it round."""
    if first_failure(direction_and_order_of_effects(experiment)):
        return False
    if not experiment.context.spec.shrinks and first_failure(size_of_effects(experiment, all_scaled=True)):
        return False
    without_effects = replace(truth_with_effects(experiment.context), effects=())
    baseline_only = Experiment.run(experiment.context, without_effects, experiment.study, ROWS // 2)
    return first_failure(average_curve(baseline_only, CURVE_TOLERANCE / 2)) is not None


def _recovery(experiment: Experiment) -> list[Finding]:
    average = average_curve(experiment, CURVE_TOLERANCE_WITH_EFFECTS)
    if experiment.context.spec.shrinks:
        return [average, direction_and_order_of_effects(experiment)]
    return [average, size_of_effects(experiment), row_curves(experiment)]


def _coefficients_describe_the_curves(experiment: Experiment) -> Iterator[Finding]:
    """Per standard deviation, `coef_` must be proportional to the effects that the model's own curves show.

    Only a `Regression` promises that, and says which way its coefficients point. For others a mismatch is a caveat.
    """
    model: Any = experiment.fit.model
    if not model.capabilities.coefficients or model.columns_ != tuple(PREDICTORS) or len(model.causes_) > 1:
        return
    coef = model.coef_ * [deviation for _, deviation in PREDICTORS.values()]
    effects = experiment.effects[0][0]
    cosine = coef @ effects / (np.linalg.norm(coef) * np.linalg.norm(effects))
    is_hazard_ratio = model.capabilities.ratios and "hazard" in model.ratio_name
    seen = f"Per standard deviation coef_ is {np.round(coef, 3)}, but the curves show the effects {effects.round(3)}."
    finding = Finding.within(1 - (cosine if is_hazard_ratio else abs(cosine)), 1 - LEAST_COSINE, seen, "coefficients")
    if finding.verdict is Verdict.FAILED and not model.capabilities.ratios:
        finding = Finding.info(seen, "coefficients", "Its coef_, which riskset fit prints, is not per unit of X.")
    yield finding


def _on_having_no_effects(experiment: Experiment) -> Finding:
    """A model may ignore X. But one that computes with X, and finds nothing in so many rows, has a fault."""
    if _computes_with_predictors(experiment):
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
    yield from (_in_context(second, finding) for finding in findings)


def censoring_may_differ_by_group(context: CheckContext) -> Finding:
    """Each group's average curve must be the one that the model finds when all are censored lightly."""
    truth = truth_with_effects(context)
    light = Experiment.run(context, truth, STUDIES["light-censoring"], ROWS)
    if has_no_effects(light):
        return Finding.info("It uses no predictors, so it cannot allow for censoring that depends on them.")

    def worst_group(study: StudyDesign) -> Finding:
        experiment = Experiment.run(context, light.fit, study, ROWS)
        groups = [replace(experiment, kinds=rows) for _, rows in experiment.kinds.groupby("treated")]
        findings = [average_curve(group, CURVE_TOLERANCE_WITH_EFFECTS) for group in groups]
        return max(findings, key=lambda finding: finding.difference or 0)

    finding = worst_group(STUDIES["censoring-by-group"])
    if finding.verdict is Verdict.AGREES:
        return finding
    finding = replace(finding, detail=f"In one group: {finding.detail}")
    if first_failure(worst_group(StudyDesign("the same censoring, dealt out at random", censoring="mixed"))) is None:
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
        if not spec.capabilities.uses_predictors:
            return studies_for(spec, names[0])
        # A stratum's effect is not shrunk, so it can rightly overtake the others.
        return studies_for(spec, *(name for name in names if not (spec.shrinks and STUDIES[name].stratified)))

    return datasets


CHECKS = [
    Check(
        "effects",
        confirmed(recovers_effects),
        "truth",
        _studies("censored", "delayed-entry", "biased-sample", "stratified"),
        f"Fitted to {ROWS:,} simulated subjects whose predictors have known effects.",
        "Are the predictors centred and scaled alike in fitting and in predicting, and before any penalty? Does the "
        "fit converge?",
    ),
    Check(
        "round-trip",
        confirmed(finds_its_own_curves),
        "truth",
        _studies("heavy-censoring", "delayed-entry", "biased-sample"),
        "Simulated from the model's own fitted curves, which are then the truth, and fitted again.",
        "Look for a difference between the model that is fitted and the one that predicts.",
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
