"""Simulations whose true curves are known, and which any correct model can get right."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext, on, predict_all_curves
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.results import Finding, Verdict

ROWS = 2_048
CENSORING = 2.0
RATES = (0.35, 0.65)
# Times and censorings come from a Sobol sequence, which keeps Kaplan-Meier within about 0.01 of the truth. The
# rest is for the bias of a model that smooths.
TOLERANCE = 0.02
# A Rayleigh model, whose hazard rises where the true one falls, is off by about half of this.
MISFIT = 0.25


def _noise(context: CheckContext, rows: int) -> Any:
    import pandas as pd

    return pd.DataFrame(context.random().normal(size=(rows, 2)), columns=["a", "b"])


def _uniforms(context: CheckContext) -> np.ndarray:
    from scipy.stats import qmc

    return context.random().permutation(qmc.Sobol(4, seed=context.seed).random(ROWS)).T


def simulate(context: CheckContext) -> Sample:
    """Exponential times with rate 1, which the predictors do not affect, censored uniformly on (0, 2)."""
    u, v, w, z = _uniforms(context)
    entry = z * (z > 0.25) if context.dataset == "delayed-entry" else np.zeros(ROWS)
    weight, time = np.ones(ROWS), -np.log(u)
    if context.dataset == "biased-sample":
        time = time * 1.6  # Drawn too long, and weighted back.
        weight = 1.6 * np.exp(-time * (1 - 1 / 1.6))
    time, censoring = entry + time, entry + CENSORING * v
    cause = 1 + (w > RATES[0]) if context.takes_causes or context.dataset == "competing-causes" else 1
    y = rs.Outcome(np.minimum(time, censoring), cause * (time <= censoring), entry if entry.any() else None, weight)
    return Sample(_noise(context, ROWS), y.for_cause(1) if len(y.causes) > 1 and not context.takes_causes else y)


def recovers_true_curves(context: CheckContext) -> Iterator[Finding]:
    sample, times = simulate(context), np.linspace(0, 0.75 * CENSORING, 76)[1:]
    model, several = context.fit(sample), len(sample.y.all_causes().causes) > 1
    for name, values in predict_all_curves(model, sample.X.iloc[:400], times).items():
        if name == "survival":
            continue
        rate = RATES[name.endswith("cause 2")] if several else 1.0
        if "hazard" in name:
            got, truth = -np.expm1(-values).mean(axis=0), -np.expm1(-rate * times)
        else:
            got, truth = values.mean(axis=0), -rate * np.expm1(-times)
        finding = _judge(got, truth, times, model.smooth, name)
        if finding.verdict is Verdict.FAILED and model.smooth and _expects_its_events(model, sample):
            finding = Finding(
                Verdict.AGREES, "It cannot take the true shape, but expects as many events as there are.", quantity=name
            )
        if finding.verdict is Verdict.FAILED:
            finding = replace(
                finding, detail=f"{finding.detail} {_diagnose(got, truth, times, rate, context, name)}".strip()
            )
        yield finding.with_curves(times, got, truth)


def _expects_its_events(model: rs.Model, sample: Sample) -> bool:
    """At its maximum likelihood, a family that can scale its hazard expects exactly the events that it saw."""
    if model.estimand_ is rs.Estimand.CUMULATIVE_INCIDENCE:
        return False
    y, X = sample.y, sample.X.iloc[:50]
    for cause in model.causes_:
        end, start = (
            model.predict_cumulative_hazard(X, t, cause=cause, extend=True).values.mean(axis=0)
            for t in (y.time, y.entry)
        )
        if not abs(y.weight @ (end - start) / (y.weight @ y.for_cause(cause).event) - 1) < TOLERANCE:
            return False
    return True


def _judge(got: np.ndarray, truth: np.ndarray, times: np.ndarray, smooth: bool, name: str) -> Finding:
    # A coarse step curve lags the truth until its next step.
    following = got if smooth else np.append(got, np.inf)[np.searchsorted(got, got + 1e-12, side="right")]
    if not smooth:
        following = np.minimum(following, got + np.diff(got, prepend=0).max())
    error = np.where(truth < got, got - truth, np.minimum(following - truth, 0))
    worst = np.abs(error).argmax()
    if abs(error[worst]) <= TOLERANCE:
        return Finding(Verdict.AGREES, "", abs(error[worst]), TOLERANCE, name)
    # A family that cannot take the true shape still gets the number of events right.
    shown = "1 − exp(−H)" if "hazard" in name else name
    values = f"At time {times[worst]:.2f} the {shown} is {got[worst]:.3f}, and the truth is {truth[worst]:.3f}."
    finding = Finding.within(abs(error.mean()), TOLERANCE, f"The curves are off on average. {values}", name)
    if finding.verdict is Verdict.AGREES:
        return replace(finding, detail=f"Right on average, but not in shape. {values}")
    return finding


def _diagnose(
    got: np.ndarray, truth: np.ndarray, times: np.ndarray, rate: float, context: CheckContext, name: str
) -> str:
    """Name the known mistake whose curve this is, if there is one."""
    fine = np.linspace(0, CENSORING, 2_001)
    observed = np.cumsum(np.exp(-fine) * (1 - fine / CENSORING))
    factor = float(np.median(np.log1p(-np.minimum(got, 1 - 1e-12)) / np.log1p(-truth)))
    mistakes = {
        "It looks as if censored rows were dropped.": rate * np.interp(times, fine, observed / observed[-1]),
        "It looks as if events and censorings were swapped.": times / CENSORING,
        "It looks as if censorings counted as events.": rate * (1 - np.exp(-times) * (1 - times / CENSORING)),
    }
    if rate < 1:
        mistakes["It looks as if the causes were swapped."] = (
            -np.expm1((rate - 1) * times) if "hazard" in name else (rate - 1) * np.expm1(-times)
        )
        mistakes["It looks like 1 − Kaplan-Meier, which treats the other causes as censoring."] = -np.expm1(
            -rate * times
        )
    if context.dataset == "biased-sample":
        mistakes["It matches ignoring the weights."] = -rate * np.expm1(-times / 1.6)
    mistakes[f"The cumulative hazard looks off by a constant factor of {factor:.2f}."] = 1 - (1 - truth) ** factor
    matches = [mistake for mistake, curve in mistakes.items() if np.abs(curve - got).max() < 1.5 * TOLERANCE]
    if context.dataset == "delayed-entry" and (got < truth).mean() > 0.9:
        return "The hazard is too low under delayed entry, as when entry is ignored."
    return matches[0] if matches else ""


def steps_come_on_time(context: CheckContext) -> Finding:
    """With events only at times 1 to 5, a step that is looked up one place off is far from the truth."""
    if context.spec.capabilities.smooth:
        return Finding.skipped("A smooth model has no steps.")
    u, *_ = _uniforms(context)
    period = np.ceil(-np.log(u) / 0.3)
    sample = Sample(_noise(context, ROWS), rs.Outcome(np.minimum(period, 6), period <= 5))
    periods = np.arange(1, 5)
    got = context.fit(sample).predict_incidence(sample.X.iloc[:400], periods + 0.99).values.mean(axis=0)
    rates = (0.3, -np.expm1(-0.3))  # Those that Kaplan-Meier and Nelson-Aalen find.
    errors = {s: min(np.abs(got + np.expm1(-rate * (periods + s))).mean() for rate in rates) for s in (-1, 0, 1)}
    shift = min(errors, key=errors.__getitem__)
    complaint = (
        f"The curves are one step {'late' if shift < 0 else 'early'}: between times 1 and 2 the incidence is "
        f"{got[0]:.3f}, and the truth is {-np.expm1(-0.3):.3f}."
    )
    # Curves that match no shift are off in another way, which another check names.
    return Finding.within(errors[0] - errors[shift] if errors[shift] < TOLERANCE else 0, 0, complaint)


def tied_rows_are_at_risk(context: CheckContext) -> Finding:
    """With events and censorings only at times 1 to 4, a wrong risk set is far from the truth."""
    if context.spec.capabilities.smooth:
        return Finding.skipped("A smooth model has no risk sets.")
    u, v, *_ = _uniforms(context)
    period, censoring = np.ceil(-np.log(u) / 0.4), np.select([v < 0.4, v < 0.5], [1, 2], 4)
    y, periods = rs.Outcome(np.minimum(period, censoring), period <= censoring), np.arange(1, 4)
    X = _noise(context, ROWS)
    got = context.fit(Sample(X, y)).predict_incidence(X.iloc[:400], periods + 0.99).values.mean(axis=0)
    events, ending = ((mask * (y.time == periods[:, None])).sum(axis=1) for mask in (y.event, 1))
    later = (y.time > periods[:, None]).sum(axis=1)
    risk_sets = {"": later + ending, "that end at a time": later, "censored at an event time": later + events}
    errors = {
        name: min(
            np.abs(1 - curve - got).max() for curve in (np.cumprod(1 - events / n), np.exp(-np.cumsum(events / n)))
        )
        for name, n in risk_sets.items()
    }
    mistake = min(errors, key=errors.__getitem__)
    complaint = (
        f"It looks as if rows {mistake} were left out of that time's risk set. A row is at risk on (entry, time]."
    )
    return Finding.within(errors[""] if mistake and errors[mistake] < TOLERANCE / 4 else 0, TOLERANCE / 2, complaint)


def effects_point_the_right_way(context: CheckContext) -> Iterator[Finding]:
    """Column a raises the first cause's hazard and b the second's. They are not centred, as real predictors are not."""
    X, (u, v, w, _) = _noise(context, ROWS), _uniforms(context)
    rates = np.exp(X.to_numpy().T) * [[1], [0.5 if context.takes_causes else 0.0]]
    time, censoring = -np.log(u) / rates.sum(axis=0), CENSORING * v
    cause = np.where(w < rates[0] / rates.sum(axis=0), 1, 2)
    model = context.fit(Sample(X + 3, rs.Outcome(np.minimum(time, censoring), cause * (time <= censoring))))
    times = np.linspace(0.1, 1.5, 15)
    for cause, column, rate in zip(model.causes_, X, rates, strict=False):
        low, high = (
            model.predict_incidence(X[:100].assign(**{column: x}) + 3, [0.5], cause=cause).values.mean()
            for x in (-1, 1)
        )
        complaint = f"What raises the hazard of cause {cause} takes its incidence from {low:.3f} down to {high:.3f}."
        yield Finding.within(max(low - high, 0), TOLERANCE, complaint, "direction")
        truth = (rate / rates.sum(axis=0) * -np.expm1(-np.outer(times, rates.sum(axis=0)))).mean()
        got = model.predict_incidence(X[::4] + 3, times, cause=cause).values.mean()
        complaint = f"The incidence averages {got:.3f}, and the truth {truth:.3f}."
        complaint += " Are the predictors centred alike in fitting and in predicting?"
        yield Finding.within(abs(got - truth), MISFIT, complaint, "level")


def _simulations(spec: rs.ModelSpec, datasets: Sequence[Dataset], full: bool) -> list[str]:
    names = ["censored"]
    if spec.estimand is rs.Estimand.HAZARD:
        names.append("competing-causes")
    if rs.Supports.ENTRY in spec.capabilities.supports:
        names.append("delayed-entry")
    if rs.Supports.WEIGHTS in spec.capabilities.supports:
        names.append("biased-sample")
    return names


CHECKS = [
    Check("true-curves", recovers_true_curves, "truth", _simulations),
    Check("step-timing", steps_come_on_time, "truth", on("five-periods")),
    Check("risk-sets", tied_rows_are_at_risk, "truth", on("tied-censoring")),
    Check("effect-direction", effects_point_the_right_way, "truth", on("one-effect")),
]
