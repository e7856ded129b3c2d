"""Checks on the predictions of one fitted model."""

from collections.abc import Iterator

import numpy as np

import riskset as rs
from riskset_validation.checks.check import (
    Check,
    CheckContext,
    predict_all_curves,
    predict_probabilities,
    probe_rows,
    probe_times,
)
from riskset_validation.results import Finding, Verdict


def _all_times(y: rs.Outcome) -> np.ndarray:
    times = np.unique(np.append(0, y.time))
    return np.unique([*times, *(times[1:] + times[:-1]) / 2])


def curves_are_valid(context: CheckContext) -> Iterator[Finding]:
    sample, tolerance = context.sample, context.spec.precision
    answers = predict_all_curves(context.fit(sample), sample.X, _all_times(sample.y))
    for name, values in answers.items():
        top = np.inf if "hazard" in name else 1
        yield Finding.compare(values, np.clip(values, 0, top), tolerance, f"The {name} leaves [0, {top}].", "range")
        falls = name == "survival"
        monotone = (np.minimum if falls else np.maximum).accumulate(values, axis=1)
        yield Finding.compare(values, monotone, tolerance, f"The {name} {'rises' if falls else 'falls'}.", "monotone")


def incidences_sum_to_at_most_one(context: CheckContext) -> Finding:
    if not context.spec.capabilities.joint:
        return Finding.info("The model declares that it fits each cause on its own.")
    sample = context.sample
    answers = predict_all_curves(context.fit(sample), sample.X, _all_times(sample.y), hazards=False)
    total = np.sum(list(answers.values()), axis=0)
    expected = np.ones(total.shape) if "survival" in answers else np.minimum(total, 1)
    complaint = "The total is wrong."
    return Finding.compare(total, expected, context.spec.precision, complaint)


def steps_are_flat_and_right_continuous(context: CheckContext) -> Iterator[Finding]:
    sample, tolerance = context.sample, context.spec.precision
    model, X = context.fit(sample), sample.X.iloc[probe_rows(len(sample), 10)]
    times = np.unique(sample.y.time)
    gaps = np.diff(times)
    at, after, before = (
        predict_probabilities(model, X, t) for t in (times[:-1], times[:-1] + gaps / 1e3, times[1:] - gaps / 1e3)
    )
    if model.smooth:
        jump = np.abs(predict_probabilities(model, X, times[1:]) - before)[..., times[1:] > np.median(times)].sum(
            axis=-1
        )
        # A smooth curve makes a thousandth of its moves in a thousandth of the time.
        yield Finding.within(jump.max(), 0.05, "The model declares smooth = True, but its curves jump.", "smooth")
        return
    if not model.capabilities.steps:  # Its parts are of both kinds, so its curves slope and jump.
        return
    # A model's own grid may put a jump into any gap, but hardly into most of these narrow ones.
    middle = times[:-1] + gaps / np.e
    early, late = predict_probabilities(model, X, middle), predict_probabilities(model, X, middle + gaps / 1e3)
    sloping = (np.abs(late - early).max(axis=(0, 1)) > min(tolerance, 1e-9)).mean()
    complaint = (
        f"The curves slope in {sloping:.0%} of the gaps between observed times. A step curve must not be "
        "interpolated; a continuous one needs smooth = True."
    )
    yield Finding.within(sloping, 0.2, complaint, "flat")
    if sloping <= 0.2:
        late_steps = (np.abs(after - at).max(axis=(0, 1)) > tolerance).mean()
        complaint = (
            f"At {late_steps:.0%} of the observed times the curves move just after the time, not at it, so they are "
            'one step late. Look steps up with np.searchsorted(..., side="right").'
        )
        yield Finding.within(late_steps, 0.05, complaint, "right-continuous")


def other_times_change_nothing(context: CheckContext) -> Finding:
    sample = context.sample
    model, X, times = context.fit(sample), sample.X.iloc[probe_rows(len(sample), 10)], probe_times(sample.y, 4)
    dense = np.union1d(times, _all_times(sample.y))
    together = predict_probabilities(model, X, dense)[..., np.searchsorted(dense, times)]
    alone = np.concatenate([predict_probabilities(model, X, times[[j]]) for j in range(len(times))], axis=-1)
    return Finding.compare(
        alone, together, context.spec.precision, "The answer at a time depends on the other times asked for."
    )


def other_rows_change_nothing(context: CheckContext) -> Iterator[Finding]:
    sample, tolerance = context.sample, context.spec.precision
    model, rows, times = context.fit(sample), probe_rows(len(sample)), probe_times(sample.y)
    complaint = "The answer for a row depends on the other rows in the batch."
    alone = np.concatenate([predict_probabilities(model, sample.X.iloc[[row]], times) for row in rows], axis=1)
    yield Finding.compare(alone, predict_probabilities(model, sample.X, times)[:, rows], tolerance, complaint, "curves")
    cause = model.causes_[0]
    risks = [model.predict(sample.X.iloc[[row]], cause=cause)[0] for row in rows]
    yield Finding.compare(risks, model.predict(sample.X, cause=cause)[rows], tolerance, complaint, "risk")


def inputs_are_left_alone(context: CheckContext) -> Finding:
    sample, times = context.sample, probe_times(context.sample.y)
    X = sample.X.select_dtypes("number").to_numpy(dtype=float) if sample.X.select_dtypes("number").size else None
    X = context.random().normal(size=(len(sample), 2)) if X is None else X
    inputs = (X, times, sample.y.time, sample.y.event, sample.y.weight)
    before = np.concatenate([array.ravel() for array in inputs])
    predict_all_curves(context.create().fit(X, sample.y), X, times)
    after = np.concatenate([array.ravel() for array in inputs])
    return Finding.compare(after, before, 0, "The model changes its inputs in place.")


def refitting_starts_afresh(context: CheckContext) -> Iterator[Finding]:
    sample, tolerance = context.sample, context.spec.precision
    other, times = sample.changed(time=sample.y.time[::-1] / 3), probe_times(sample.y)
    model = context.fit(sample)
    first = predict_probabilities(model, sample.X, times)
    reused = context.fit(other)
    elsewhere = predict_probabilities(reused, sample.X, times)
    complaint = "The answers change on a second call, or when another model is fitted."
    yield Finding.compare(predict_probabilities(model, sample.X, times), first, tolerance, complaint, "repeat")
    again = predict_probabilities(reused.fit(sample.X, sample.y), sample.X, times)
    complaint = "The answers depend on an earlier fit, or on random numbers that random_state does not fix."
    yield Finding.compare(again, first, tolerance, complaint, "earlier fit")
    if np.array_equal(elsewhere, first):
        yield Finding(
            Verdict.FAILED, "Other data give the very same answers. Is an earlier fit kept?", quantity="new data"
        )


CHECKS = [
    Check(
        "valid-curves",
        curves_are_valid,
        procedure="Predicted every curve of the training rows, at and between all observed times.",
        advice="Look at the curve method. A cumulative hazard or an incidence starts at 0, and never falls.",
    ),
    Check(
        "total-probability",
        incidences_sum_to_at_most_one,
        procedure="Added up all causes' incidences, which make 1 with survival, and at most 1 without it.",
        advice="A model that fits each cause on its own declares joint = False.",
    ),
    Check(
        "steps",
        steps_are_flat_and_right_continuous,
        procedure="Predicted at the observed times, just before and after them, and between them.",
        advice="Look at how the curve method finds its value at a time.",
    ),
    Check(
        "other-times",
        other_times_change_nothing,
        procedure="Predicted at one time alone, and at the same time among many.",
        advice="Look for a sum or a difference along `times` in the curve method.",
    ),
    Check(
        "other-rows",
        other_rows_change_nothing,
        procedure="Predicted for one row alone, and for the same row among many.",
        advice="Look for a mean or a scale that is taken from the new rows, and not kept from the fit.",
    ),
    Check(
        "inputs-unchanged",
        inputs_are_left_alone,
        procedure="Compared X, y and the times before and after a fit and a prediction.",
        advice="Work on copies.",
    ),
    Check(
        "refit",
        refitting_starts_afresh,
        procedure="Fitted two models to different data, and then the second to the data of the first.",
        advice="Look for state that is kept on the class or between fits, and for random numbers with no seed.",
    ),
]
