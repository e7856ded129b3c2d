"""Standard errors must match the spread of the estimates over repeated samples.

The samples come from the model's own fitted curves, so errors that rely on the model's family are right too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset.models.base import models_by_cause
from riskset_validation.checks.check import Check, CheckContext, gives_standard_errors
from riskset_validation.checks.effects import truth_with_effects
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.predictors import set_to
from riskset_validation.simulation.studies import STUDIES, UNIFORMS, Population, studies_for
from riskset_validation.simulation.truths import FittedTruth

FIRST_FIT_ROWS = 1_024
ROWS = 500
# So close to 1 that errors are right to 1%, whether a model takes weights as counts or as sampling weights.
WEIGHTS = (0.8, 1.2)
SHARES_OF_EVENTS = (0.2, 0.8)  # Curves are compared at the times by which these have happened.


@dataclass(frozen=True)
class Strictness:
    """How far an error may lie from the spread, as a factor; and after how many samples they are compared.

    A spread over n samples is itself uncertain by a share of 1 / √(2n). So a mismatch only counts once it has lasted to
    the last number of samples, where the factor is six times that uncertainty.
    """

    factor: float
    samples: tuple[int, ...]


ROUGH, CLOSE = Strictness(1.35, (40, 80, 200)), Strictness(1.15, (250, 500, 1_000))

# By what it is an estimate of: the estimate, less its true value if that varies between samples, and its error.
Estimates = dict[str, tuple[float, float]]


def errors_match_the_spread(context: CheckContext) -> Iterator[Finding]:
    name, _, weighted = context.dataset.partition("+")
    first = Experiment.run(context, truth_with_effects(context), STUDIES[name], FIRST_FIT_ROWS)
    population, random = Population.of(first.fit, first.sample.X.drop_duplicates()), context.random()
    kinds = {"coefficients": _coefficients, "curves": _curves}
    drawn: dict[str, list[Estimates]] = {kind: [] for kind, get in kinds.items() if get(first.fit.model, first)}
    if not drawn:
        yield Finding.info("The model gives no standard errors.")
        return
    strictness, done = CLOSE if context.full else ROUGH, 0
    for samples in strictness.samples:
        for draw in range(done, samples):
            sample = first.study.observe(population, random.random((ROWS, UNIFORMS)))
            if weighted:
                sample = sample.changed(weight=random.uniform(*WEIGHTS, len(sample)))
            model = context.fit(sample, draw)
            for kind, estimates in drawn.items():
                estimates.append(kinds[kind](model, first))
        findings = [_judge(context, kind, estimates, strictness.factor) for kind, estimates in drawn.items()]
        if all(finding.verdict.is_agreement for finding in findings):
            break
        done = samples
    yield from findings


def _coefficients(model: rs.Model, first: Experiment) -> Estimates:
    found: Estimates = {}
    for cause, part in (models_by_cause(model) or {None: model}).items():
        if gives_standard_errors(part):
            suffix = "" if cause is None else f" for cause {cause}"
            for column, coef, se in zip(part.columns_, part.coef_, part.se_, strict=True):  # type: ignore[attr-defined]
                found[f"the coefficient of {column}{suffix}"] = (coef, se)
    return found


def _curves(model: rs.Model, first: Experiment) -> Estimates:
    """The incidence of a row of low risk and of one of high risk, at an early and a late time."""
    import pandas as pd

    if rs.Quantity.INCIDENCE not in model.capabilities.intervals:
        return {}
    X = pd.concat([set_to(first.new.iloc[:1], "marker", side) for side in (-0.5, 1)])
    X, y = set_to(set_to(X, "age", 0.5), "platelets", 0), first.sample.y
    times = np.quantile(y.time[y.event], SHARES_OF_EVENTS)
    if first.fit.steps is not None and (steps := FittedTruth.of(model, X).steps) is not None:
        # Where a model's few steps fall varies between samples, and its errors do not count that.
        times = steps[np.abs(steps - times[:, None]).argmin(axis=1)]
    found: Estimates = {}
    for k, truth in enumerate(first.fit.incidence(X, times)):
        curves = model.predict_incidence(X, times, cause=model.causes_[k], level=0.95, extend=True)
        assert curves.se is not None
        for (i, j), true_value in np.ndenumerate(truth):
            name = f"the {('early', 'late')[j]} {first.name_of_cause(k)} of a {('low', 'high')[i]}-marker row"
            found[name] = (curves.values[i, j] - true_value, float(curves.se[i, j]))
    return found


def _judge(context: CheckContext, kind: str, drawn: Sequence[Estimates], factor: float) -> Finding:
    names = list(drawn[0])
    estimates, errors = np.array([[each[name] for name in names] for each in drawn]).transpose(2, 0, 1)
    spread, error = estimates.std(axis=0, ddof=1), np.sqrt(np.mean(errors**2, axis=0))
    off_by = _factor_between(error, spread)
    off_by[(errors < 0).any(axis=0)] = np.inf
    if context.spec.shrinks:
        # Shrinkage narrows the spread, and errors that allow for its bias are rightly larger.
        off_by[error > spread] = 1
    worst = off_by.argmax()
    seen = (
        f"Over {len(drawn)} samples, {names[worst]} has a standard deviation of {spread[worst]:.3g}, but a standard "
        f"error of {np.copysign(error[worst], errors[:, worst].min()):.3g}."
    )
    return replace(Finding.within(off_by[worst] - 1, factor - 1, seen), quantity=kind)


def _factor_between(first: Floats, second: Floats) -> Floats:
    """The larger over the smaller. It is infinite if only one is 0, or either is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = np.where(first == second, 1, np.maximum(first / second, second / first))
    return np.where(np.isnan(factor), np.inf, factor)


def _simulations(spec: rs.ModelSpec, datasets: Sequence[Dataset], full: bool) -> list[str]:
    """A default run has one study, with all that the model takes. A full run adds the plain one, and visits."""
    richest = studies_for(spec, "censored", "delayed-entry")[-1]
    if rs.Supports.WEIGHTS in spec.capabilities.supports:
        richest += "+weights"
    visits = [] if spec.estimand is not rs.Estimand.HAZARD else studies_for(spec, "visits")
    return list(dict.fromkeys(["censored", richest, *visits])) if full else [richest]


CHECKS = [
    Check(
        "intervals",
        errors_match_the_spread,
        "truth",
        _simulations,
        f"Fitted to many samples of {ROWS} subjects, simulated from the model's own curves.",
        "Look at the variance: is it on the scale of the estimate, and is its square root taken once?",
        repeat=False,
    )
]
