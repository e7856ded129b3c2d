"""Whether a fit has recovered its truth: the average curve, each row's curve, and each predictor's effect."""

from dataclasses import replace

import numpy as np

from riskset.backend import Floats
from riskset_validation.results import Finding, Verdict
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.predictors import PREDICTORS

# The samples are spread so evenly that Kaplan-Meier lies within about 0.01 of the truth. The rest is for the bias of
# a model that smooths.
CURVE_TOLERANCE = 0.02
# With predictors that matter, a flexible model has more to learn and so smooths more.
CURVE_TOLERANCE_WITH_EFFECTS = 0.03
# An effect may be off by a fifth of itself. A small one, under this share of the largest, by a fifth of that.
EFFECT_TOLERANCE, LARGE = 0.2, 0.6
# The error in single rows' curves, as a share of the error of giving every row the true average curve.
ROW_TOLERANCE = 0.4


def average_curve(experiment: Experiment, tolerance: float) -> Finding:
    """The largest gap, over causes and times, between the fitted and the true average curve."""
    got, truth = experiment.averages
    cause, j = np.unravel_index(np.abs(got - truth).argmax(), got.shape)
    seen = (
        f"At time {experiment.times[j]:.2f} the average {experiment.name_of_cause(int(cause))} is "
        f"{got[cause, j]:.3f}, and the truth is {truth[cause, j]:.3f}."
    )
    finding = Finding.within(abs(got[cause, j] - truth[cause, j]), tolerance, seen, "average curve")
    return finding.with_curves(experiment.times, got[cause], truth[cause])


def row_curves(experiment: Experiment) -> Finding:
    got, truth = experiment.curves
    error, without_predictors = np.abs(got - truth).mean(), np.abs(truth - truth.mean(axis=1, keepdims=True)).mean()
    seen = (
        f"Single rows' curves are off by {error:.3f} on average, where a model with no predictors would be off by "
        f"{without_predictors:.3f}."
    )
    finding = Finding.within(error, ROW_TOLERANCE * without_predictors, seen, "rows")
    return finding.with_curves(experiment.times, got, truth)


def size_of_effects(experiment: Experiment, all_scaled: bool = False, only_large: bool = False) -> Finding:
    """The effect that is furthest off, for its tolerance.

    Args:
        all_scaled: Let all effects be off by one factor, of up to 3.
        only_large: Leave out the small effects, which in a model's own curves may be mere noise.
    """
    got, truth = experiment.effects
    if all_scaled:
        truth = truth * np.clip(common_factor(experiment), 1 / 3, 3)
    largest = np.abs(truth).max()
    is_large = np.abs(truth) >= LARGE * largest
    allowed = EFFECT_TOLERANCE * np.where(is_large, np.abs(truth), largest)
    excess = np.abs(got - truth) - allowed
    worst = np.unravel_index((np.where(is_large, excess, -np.inf) if only_large else excess).argmax(), got.shape)
    seen = _describe_effects(experiment, int(worst[0]))
    return replace(Finding.within(abs(got[worst] - truth[worst]), allowed[worst], seen, "size"), detail=seen)


def common_factor(experiment: Experiment) -> float:
    """The multiple of the true effects that comes closest to the fitted ones."""
    got, truth = experiment.effects
    return float((got * truth).sum() / (truth**2).sum())


def direction_and_order_of_effects(experiment: Experiment) -> Finding:
    """Each effect points the true way, and none is larger than one that is clearly larger in truth."""
    got, truth = experiment.effects
    slack = EFFECT_TOLERANCE * np.abs(got).max()
    faults = np.array([_worst_disorder(*pair) for pair in zip(got, truth, strict=True)])
    seen = _describe_effects(experiment, int(faults.argmax()))
    finding = Finding.within(faults.max(), slack, f"The effects have the wrong direction or order. {seen}")
    return replace(finding, quantity="direction and order", detail=finding.detail or seen)


def _worst_disorder(got: Floats, truth: Floats) -> float:
    against_the_truth = -got * np.sign(truth)
    is_clearly_smaller = np.abs(truth)[:, None] < (1 - EFFECT_TOLERANCE) * np.abs(truth)
    overtakes_by = (np.abs(got)[:, None] - np.abs(got)) * is_clearly_smaller
    return float(max(against_the_truth.max(), overtakes_by.max()))


def _describe_effects(experiment: Experiment, cause: int) -> str:
    got, truth = (effects[cause] for effects in experiment.effects)
    each = [f"{name} by {got[j]:+.3f} (truth {truth[j]:+.3f})" for j, name in enumerate(PREDICTORS)]
    return f"A rise of two standard deviations moves the {experiment.name_of_cause(cause)}: {', '.join(each)}."


def has_no_effects(experiment: Experiment) -> bool:
    """Whether every new row gets the same curves."""
    return bool(np.ptp(experiment.curves[0], axis=1).max() <= experiment.context.spec.precision)


def first_failure(*findings: Finding) -> Finding | None:
    return next((finding for finding in findings if finding.verdict is Verdict.FAILED), None)
