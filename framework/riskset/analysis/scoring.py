"""Scoring a fitted model by a registered metric, also for scikit-learn."""

from dataclasses import dataclass
from typing import Any

from riskset.analysis.likelihood import log_likelihood_of_rows, require_likelihood
from riskset.data.outcome import Outcome, find_cause
from riskset.data.table import as_table
from riskset.errors import DataError
from riskset.metrics.catalog import MetricSpec, Predictions, default_horizon, time_grid
from riskset.models.base import Model
from riskset.models.convergence import convergence_already_reported
from riskset.models.inputs import inputs_of
from riskset.plugin.registry import registry
from riskset.storage import stored


def find_metric(name: str) -> MetricSpec:
    return registry().find("metrics", name).item


def check_metric(spec: MetricSpec, model: Model, y: Outcome) -> None:
    """Refuse a metric that this outcome, or this kind of model, does not allow."""
    spec.check_outcome(y)
    if spec.needs_likelihood:
        require_likelihood(model, y)


def predict_for_scoring(
    model: Model, X: Any, cause: Any, horizon: float | None, seen: Outcome | None = None
) -> Predictions:
    """Risk scores; given a horizon, curves; and given the outcome that was `seen`, its log likelihood.

    Curves go on past the training follow-up, so that every row counts.
    """
    table = as_table(X)
    with convergence_already_reported():
        curves = None
        if horizon is not None:
            curves = model.predict_incidence(table, time_grid(horizon), cause=cause, extend=True)
        likelihood = None if seen is None else log_likelihood_of_rows(model, table, seen)
        return Predictions(model.predict(table, cause=cause), curves, cause, horizon, log_likelihood=likelihood)


@stored("riskset.scorer")
@dataclass(frozen=True)
class Scorer:
    """A function of (fitted model, X, y) for which higher is better."""

    metric: str
    cause: Any = None
    horizon: float | None = None

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        while not isinstance(model, Model):
            if hasattr(model, "best_estimator_"):
                model = model.best_estimator_
            elif hasattr(model, "estimator_"):  # A selector around the model, such as RFE.
                model, X = model.estimator_, model.transform(X)
            else:  # A scikit-learn Pipeline.
                model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
        spec, y = find_metric(self.metric), inputs_of(model).outcome_to_score(y)
        check_metric(spec, model, y)
        table = as_table(X, y)
        complete = inputs_of(model).encode(table)[1]
        X, y = (table, y) if complete.all() else (table[complete], y[complete])
        horizon = None if not spec.needs_curves else default_horizon(y) if self.horizon is None else self.horizon
        cause, seen = find_cause(self.cause, model.causes_), y if spec.needs_likelihood else None
        value = float(spec.compute(y, predict_for_scoring(model, X, cause, horizon, seen)))
        return value if spec.higher_is_better else -value


def scorer(metric: str = "concordance", cause: Any = None, horizon: float | None = None) -> Scorer:
    """A metric as scikit-learn's `scoring=` takes it. Errors, such as the Brier score, are negated.

    Args:
        metric: "concordance", "uno", "auc", "brier", "integrated_brier", "calibration", "log_likelihood", or one from
            a plugin.
        horizon: By default the time by which 80% of the scored rows have ended. Give one to compare across folds.
    """
    if horizon is not None and not find_metric(metric).needs_curves:
        raise DataError(f"The metric {metric!r} has no horizon. Use 'uno' for a concordance up to a horizon.")
    return Scorer(find_metric(metric).name, cause, horizon)


def allows_probabilities(y: Outcome) -> bool:
    """Whether predicted probabilities can be scored against this outcome."""
    return not (y.competing or y.is_split or y.entry.any() or y.has_intervals)
