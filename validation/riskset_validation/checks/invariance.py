"""Promises that two ways of writing the same data give the same fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

import riskset as rs
from riskset_validation.checks.check import (
    Check,
    CheckContext,
    predict_probabilities,
    probe_rows,
    probe_times,
    usual_datasets,
)
from riskset_validation.checks.same_fit import same_fit
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding


def row_order(context: CheckContext) -> Finding:
    sample = context.sample
    shuffled = sample.rows(context.random().permutation(len(sample)))
    return same_fit(context, sample, shuffled, "The fit depends on the order of the rows.")


def column_order(context: CheckContext) -> Finding:
    sample = context.sample
    return same_fit(
        context, sample, replace(sample, X=sample.X.iloc[:, ::-1]), "The fit depends on the order of the columns."
    )


def time_unit(context: CheckContext) -> Iterator[Finding]:
    sample, unit = context.sample, 8.0  # A power of 2 changes no digit.
    stretched = sample.changed(time=sample.y.time * unit)
    yield same_fit(context, sample, stretched, "The fit depends on the unit of time.", unit)
    model, cause = context.fit(sample), sample.y.causes[0]
    if context.is_random or rs.Quantity.INCIDENCE not in model.capabilities.intervals:
        return
    X, times = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)[2:]
    expected = model.predict_incidence(X, times, cause=cause, level=0.95).se
    got = context.fit(stretched).predict_incidence(X, times * unit, cause=cause, level=0.95).se
    complaint = "The standard errors of the curves depend on the unit of time."
    yield Finding.compare(got, expected, np.sqrt(context.spec.precision), complaint, "errors")


def zero_weight(context: CheckContext) -> Finding:
    sample = context.sample
    kept = np.arange(len(sample)) % 5 > 0
    return same_fit(
        context, sample.rows(kept), sample.changed(weight=kept), "Weight 0 differs from leaving the row out."
    )


def double_weight(context: CheckContext) -> Finding:
    sample = context.sample
    counts = 1 + ~sample.y.event
    # A row and its copy form a cluster, or a model's own folds would test the one after training on the other.
    rows = np.repeat(np.arange(len(sample)), counts)
    repeated, weighted = sample.changed(rows, cluster=rows), sample.changed(weight=counts, cluster=np.unique(rows))
    complaint = "Weight 2 on a censored row differs from repeating the row. Are the weights ignored?"
    return same_fit(context, repeated, weighted, complaint)


def split_rows(context: CheckContext) -> Finding:
    sample = context.sample.rows(context.sample.y.time > 0)
    y, rows = sample.y, np.arange(len(sample))
    # Cuts fall on event times where they can, since there a row is at risk at its end but not at its entry.
    wanted, events = y.time * context.random().uniform(0.3, 0.9, len(y)), np.unique(y.time[y.event])
    cut = np.where(wanted < events[0], wanted, events[np.searchsorted(events, wanted, side="right") - 1])
    labels = np.array([None, *y.causes])[y.cause]
    split = sample.changed(
        np.tile(rows, 2),
        time=np.append(cut, y.time),
        entry=np.append(0 * cut, cut),
        event=np.append(np.full(len(y), None), labels),
        subject=np.tile(rows, 2),
    )
    complaint = "Splitting a row in two changes the fit. Is the entry time ignored, or a row at risk at its own entry?"
    return same_fit(context, sample, split, complaint)


def strata_have_their_own_baseline(context: CheckContext) -> Finding:
    """Stretch time in one stratum only. Within a stratum that is just another unit of time."""
    base = context.sample
    stretched = np.arange(len(base)) % 2 == 1
    sample = replace(base, X=base.X.assign(stratum=stretched), strata="stratum")
    model = context.fit(sample.changed(time=base.y.time * np.where(stretched, 8, 1)))
    time = np.median(base.y.time[base.y.event], keepdims=True)
    quick, slow = (predict_probabilities(model, base.X.assign(stratum=value), time) for value in (False, True))
    gap = np.abs(quick - slow).mean()
    complaint = f"Events come 8 times sooner in one stratum, yet the curves differ by {gap:.3f}. Are strata ignored?"
    return Finding.within(max(0.05 - gap, 0), 0, complaint)


def offset_raises_the_hazard(context: CheckContext) -> Iterator[Finding]:
    base = context.sample
    offset = context.random().normal(0, 0.3, len(base))
    sample = replace(base, X=base.X.assign(offset=offset), offset="offset")
    model, times = context.fit(sample), probe_times(base.y)
    cause = model.causes_[0]
    low, high = (model.predict_incidence(sample.X.assign(offset=v), times, cause=cause).values for v in (0.0, 1.0))
    complaint = "Adding 1 to a row's offset does not change its curves. Is the offset ignored?"
    yield Finding.within(float(np.allclose(low, high)), 0, complaint, "prediction")
    ignoring = context.fit(replace(sample, X=sample.X.assign(offset=0.0)))
    without = ignoring.predict_incidence(sample.X.assign(offset=0.0), times, cause=cause).values
    yield Finding.within(float(np.allclose(low, without)), 0, "The offset changes nothing in the fit.", "fit")


def narrow_intervals(context: CheckContext) -> Finding:
    """The chance of a narrow interval is the density times its width, and the width does not depend on the fit."""
    sample = context.sample
    if len(sample.y.causes) > 1:
        return Finding.info("Events can lie in intervals only if there is one cause.")
    narrow = sample.changed(lower=sample.y.time * (1 - np.sqrt(context.spec.precision) / 10))
    return same_fit(context, sample, narrow, "Very narrow intervals give another fit than exact times.")


def missing_values_are_taken(context: CheckContext) -> Finding:
    sample = context.sample
    gappy = replace(sample, X=sample.X.mask(context.random().random(sample.X.shape) < 0.1))
    answers = predict_probabilities(context.fit(gappy, missing="keep"), gappy.X, probe_times(sample.y))
    return Finding.compare(
        answers, np.clip(answers, 0, 1), context.spec.precision, "A row with NaN gets no valid curve."
    )


def level_names(context: CheckContext) -> Finding:
    """A model that takes categories as such must not read an order into their codes."""
    sample = context.sample
    X = sample.X.copy()
    for name in X.select_dtypes(exclude="number"):
        column = X[name].astype("category")
        X[name] = column.cat.reorder_categories(np.roll(column.cat.categories, 1))
    return same_fit(context, sample, replace(sample, X=X), "The fit depends on the order of a predictor's levels.")


def cause_labels(context: CheckContext) -> Finding:
    sample = context.sample
    labels = np.array([None, *(f"cause {number}" for number in range(len(sample.y.causes)))])[sample.y.cause]
    renamed = replace(sample, y=rs.Outcome(sample.y.time, np.where(sample.y.event, labels, ""), censored=""))
    return same_fit(context, sample, renamed, "The fit depends on what the causes are called.")


def _if_supported(support: rs.Supports) -> Callable[..., list[str]]:
    def datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
        return usual_datasets(spec, known, full) if support in spec.capabilities.supports else []

    return datasets


CHECKS = [
    Check(
        "row-order",
        row_order,
        procedure="Fitted to the rows as they come, and shuffled.",
        advice="Look for an array that is sorted without the others, and at tied times.",
    ),
    Check(
        "column-order",
        column_order,
        procedure="Fitted to the columns as they come, and reversed.",
        advice="Look for a column that is treated apart from the others, such as an intercept that X does not have.",
    ),
    Check(
        "cause-labels",
        cause_labels,
        procedure="Fitted with the causes as numbers, and as text.",
        advice="The argument `cause` is a label from y.causes, and y.cause counts along those from 1.",
    ),
    Check(
        "time-unit",
        time_unit,
        procedure="Fitted to the times as they come, and multiplied by 8.",
        advice="Look for a constant, a grid or a starting value that assumes a unit of time.",
    ),
    Check(
        "weights-zero",
        zero_weight,
        datasets=_if_supported(rs.Supports.WEIGHTS),
        procedure="Fitted without every fifth row, and with a weight of 0 on those rows.",
        advice="Look at every use of y.weight.",
    ),
    Check(
        "weights-repeat",
        double_weight,
        datasets=_if_supported(rs.Supports.WEIGHTS),
        procedure="Fitted with every censored row repeated, and with a weight of 2 on it.",
        advice="Look for a sum, a mean or a count that leaves out y.weight.",
    ),
    Check(
        "entry-split",
        split_rows,
        datasets=_if_supported(rs.Supports.ENTRY),
        procedure="Fitted to whole rows, and to each row cut into two start/stop rows.",
        advice="A row is at risk on (y.entry, y.time].",
    ),
    Check(
        "strata",
        strata_have_their_own_baseline,
        datasets=_if_supported(rs.Supports.STRATA),
        procedure="Fitted to two strata, with the times of one multiplied by 8.",
        advice="Look at the use of X.strata, in fitting and in predicting.",
    ),
    Check(
        "offset",
        offset_raises_the_hazard,
        datasets=_if_supported(rs.Supports.OFFSET),
        procedure="Fitted with a random offset and with none, and predicted at two offsets.",
        advice="Look at the use of X.offset, in fitting and in predicting.",
    ),
    Check(
        "narrow-intervals",
        narrow_intervals,
        datasets=_if_supported(rs.Supports.INTERVALS),
        procedure="Fitted to exact times, and with each event in a very narrow interval that ends at its time.",
        advice="An event in (y.lower, y.time] has the chance S(y.lower) − S(y.time).",
    ),
    Check(
        "missing",
        missing_values_are_taken,
        datasets=_if_supported(rs.Supports.MISSING),
        procedure='Fitted and predicted with missing="keep", and a tenth of the predictors\' values missing.',
        advice="Look at what NaN does in the fit and in the curve method.",
    ),
    Check(
        "level-order",
        level_names,
        datasets=_if_supported(rs.Supports.CATEGORIES),
        procedure="Fitted with each category's levels in two orders.",
        advice="Level codes are labels, so do not compare them or compute with them.",
    ),
]
