"""Scoring stored predictions. No model is needed, so a new metric needs no refit."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

import riskset as rs
from riskset.backend import Array, Floats, check_choice
from riskset.plugin.registry import registry
from riskset_validation.benchmark.config import refuse_repeats
from riskset_validation.benchmark.fitting import Fit
from riskset_validation.benchmark.held_out import Split, TestSet
from riskset_validation.measures import log_likelihood

OK, FAILED, NOT_APPLICABLE, UNDEFINED = "ok", "failed", "not-applicable", "undefined"
TIMES = ("fit_time", "predict_time")
USUAL = ("concordance", "uno", "antolini", "auc", "integrated_brier", "brier_gain", "calibration", "d_calibration")


class Score(NamedTuple):
    """A line of results.csv, and why it has no value if it has none."""

    dataset: str
    model: str
    repeat: int
    fold: int
    metric: str
    value: float
    status: str
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class BenchmarkPredictions(log_likelihood.JointPredictions):
    """Predictions, with the baseline's incidence and a scenario's true one for the same rows and times."""

    baseline: rs.Curves | None
    truth: Floats | None

    def __getitem__(self, rows: Array) -> Self:
        baseline = None if self.baseline is None else self.baseline[rows]
        truth = None if self.truth is None else self.truth[rows]
        return replace(super().__getitem__(rows), baseline=baseline, truth=truth)


def brier_gain(y: rs.Outcome, predictions: Any) -> float:
    """The share of the baseline's integrated Brier score that the model removes."""
    own, baseline = (
        float(rs.metrics.integrated_brier(y, curves)) for curves in (predictions.curves, predictions.baseline)
    )
    return 1 - own / baseline


def truth_error(y: rs.Outcome, predictions: Any) -> float:
    """The root mean squared gap between predicted and true incidence, over rows and from time 0 to the horizon."""
    if predictions.truth is None:
        raise rs.EstimandError("Only a simulated scenario has true curves.")
    squares = ((predictions.curves.values - predictions.truth) ** 2).mean(axis=0)
    return float(np.sqrt(np.trapezoid(squares, predictions.curves.times) / predictions.horizon))


def _timed(y: rs.Outcome, predictions: Any) -> float:
    raise rs.EstimandError("A time belongs to a fit, and cannot be computed from predictions.")


OWN = [
    rs.MetricSpec("brier_gain", brier_gain),
    rs.MetricSpec("truth_error", truth_error, higher_is_better=False),
    *(rs.MetricSpec(name, _timed, higher_is_better=False, needs_curves=False) for name in TIMES),
]


def find_metrics(named: Sequence[Any] | None, test_sets: Sequence[TestSet], floor: float) -> list[rs.MetricSpec]:
    known = {name: entry.item for name, entry in registry().entries("metrics").items()} | {m.name: m for m in OWN}
    if named is None:
        has_truth = any("truth" in test_set.arrays for test_set in test_sets)
        named = [*USUAL, "truth_error", *TIMES] if has_truth else [*USUAL, *TIMES]
    for name in named:
        if not isinstance(name, rs.MetricSpec):
            check_choice("A metric", name, known)
    metrics = [name if isinstance(name, rs.MetricSpec) else with_floor(known[name], floor) for name in named]
    refuse_repeats("metrics", [metric.name for metric in metrics])
    for metric in metrics:
        refuse_exact_likelihood(metric)
    return metrics


def refuse_exact_likelihood(metric: rs.MetricSpec) -> None:
    if metric.needs_likelihood:
        raise rs.DataError(
            f"A benchmark keeps each model's curves only on a grid of times, so it cannot compute {metric.name!r}. "
            f"Use {log_likelihood.NAME!r}, the likelihood on that grid, or else rs.cross_validate."
        )


def with_floor(metric: rs.MetricSpec, floor: float) -> rs.MetricSpec:
    """The log-likelihood with the benchmark's floor, and any other metric as it is."""
    if metric.name != log_likelihood.NAME:
        return metric
    return replace(metric, compute=partial(log_likelihood.censored_log_likelihood, floor=floor))


def predictions_by_cause(test_set: TestSet, split: Split, fit: Fit, baseline: Fit) -> list[BenchmarkPredictions]:
    """The predictions for each scored cause. Those of a failed fit are the baseline's."""
    source, truth, found = baseline if fit.error else fit, test_set.arrays.get("truth"), []
    assert source.risk is not None
    own, of_baseline = _curves(test_set, source), _curves(test_set, baseline)
    for k, cause in enumerate(test_set.scored):
        found.append(
            BenchmarkPredictions(
                source.risk[k],
                own[k] if own else None,
                cause,
                test_set.horizon,
                incidences=own,
                baseline=of_baseline[k] if of_baseline else None,
                truth=None if truth is None else truth[k, test_set.test_rows(split)],
            )
        )
    return found


def score_fit(
    test_set: TestSet, model: str, split: Split, fit: Fit, baseline: Fit, metrics: Sequence[rs.MetricSpec]
) -> Iterator[Score]:
    """With several scored causes, each metric is their mean, and each cause follows as "metric:cause".

    The likelihood is of all causes together, and so has one value.
    """
    y, predictions = test_set.y[test_set.test_rows(split)], predictions_by_cause(test_set, split, fit, baseline)
    for metric in metrics:
        if metric.name in TIMES:
            seconds = getattr(fit, metric.name)
            found = {"": (math.nan, FAILED, "") if fit.error else (seconds, OK, "")}
        elif metric.name == log_likelihood.NAME:
            found = {"": measure(metric, y, predictions[0])}
        else:
            found = {f":{test_set.causes[each.cause - 1]}": measure(metric, y, each) for each in predictions}
            found = {"": mean_over_causes(list(found.values()))} | (found if len(found) > 1 else {})
        for suffix, (value, status, reason) in found.items():
            status = FAILED if fit.error and status == OK else status
            yield Score(test_set.label, model, *split, metric.name + suffix, value, status, reason)


Measured = tuple[float, str, str]


def measure(metric: rs.MetricSpec, y: rs.Outcome, predictions: rs.Predictions) -> Measured:
    """The value, its status, and the reason if there is no value."""
    if metric.needs_curves and predictions.curves is None:
        return math.nan, NOT_APPLICABLE, "It needs the probabilities of subjects who are followed from time 0."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = float(metric.compute(y, predictions))
    except rs.EstimandError as error:
        return math.nan, NOT_APPLICABLE, str(error)
    except Exception as error:
        return math.nan, UNDEFINED, str(error) if isinstance(error, rs.DataError) else f"It raised {error!r}."
    return (value, OK, "") if math.isfinite(value) else (math.nan, UNDEFINED, f"Its value is {value}.")


def mean_over_causes(measured: Sequence[Measured]) -> Measured:
    values = [value for value, status, _ in measured if status == OK]
    return (sum(values) / len(values), OK, "") if values else measured[0]


def _curves(test_set: TestSet, fit: Fit) -> tuple[rs.Curves, ...]:
    """The incidence of each scored cause; none if the fit has no curves."""
    if fit.curves is None:
        return ()
    tags: dict[str, Any] = {"quantity": rs.Quantity.INCIDENCE, "estimand": rs.Estimand.CUMULATIVE_INCIDENCE}
    return tuple(
        rs.Curves(**tags, times=test_set.times, values=values, labels=range(len(values)), cause=cause)
        for values, cause in zip(fit.curves, test_set.scored, strict=True)
    )
