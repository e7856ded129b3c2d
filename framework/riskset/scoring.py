"""Scoring fitted models: scorers for scikit-learn, and cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.arrays import Floats, Ints
from riskset.coefficients import summary_table
from riskset.curves import Curves
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.table import as_table
from riskset.errors import DataError, listing
from riskset.fold_planning import read_folds
from riskset.metrics.catalog import MetricSpec, Predictions, default_horizon, time_grid
from riskset.metrics.result import Metric
from riskset.models.base import Model
from riskset.models.prediction import restore_rows
from riskset.registry import registry
from riskset.threads import map_in_threads

if TYPE_CHECKING:
    import pandas as pd

USUAL_METRICS = ("concordance", "uno", "auc", "integrated_brier")


def find_metric(name: str) -> MetricSpec:
    return registry().find("metrics", name).item


def predict_for_scoring(model: Model, X: Any, cause: Any, horizon: float | None) -> Predictions:
    """Risk scores and, given a horizon, curves. These go on past the training follow-up, so that every row counts."""
    table = as_table(X)
    curves = None if horizon is None else model.predict_incidence(table, time_grid(horizon), cause=cause, extend=True)
    return Predictions(model.predict(table, cause=cause), curves, cause, horizon)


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
        spec, y = find_metric(self.metric), model.outcome_to_score(y)
        table = as_table(X, y)
        complete = model.complete_rows(table)
        X, y = (table, y) if complete.all() else (table[complete], y[complete])
        horizon = None if not spec.needs_curves else default_horizon(y) if self.horizon is None else self.horizon
        value = float(spec.compute(y, predict_for_scoring(model, X, find_cause(self.cause, model.causes_), horizon)))
        return value if spec.higher_is_better else -value


def scorer(metric: str = "concordance", cause: Any = None, horizon: float | None = None) -> Scorer:
    """A metric as scikit-learn's `scoring=` takes it. Errors, such as the Brier score, are negated.

    Args:
        metric: "concordance", "uno", "auc", "brier", "integrated_brier", "calibration", or one from a plugin.
        horizon: By default the time by which 80% of the scored rows have ended. Give one to compare across folds.
    """
    if horizon is not None and not find_metric(metric).needs_curves:
        raise DataError(f"The metric {metric!r} has no horizon. Use 'uno' for a concordance up to a horizon.")
    return Scorer(find_metric(metric).name, cause, horizon)


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """Scores from predictions that were each made by a model fitted without that row.

    Attributes:
        scores: By metric. Pairs are compared within folds, and then pooled. Their standard errors take the
            fitted models as given.
        risk, curves, fold: For each row of X, its risk score, its incidence up to `horizon`, and its fold. A row
            that was left out has NaN, and the fold −1.
    """

    scores: Mapping[str, Any]
    risk: Floats
    curves: Curves | None
    fold: Ints
    horizon: float | None

    def summary(self) -> "pd.DataFrame":
        columns = {
            "value": [float(score) for score in self.scores.values()],
            "se": [np.asarray(getattr(score, "se", np.nan)).item() for score in self.scores.values()],
        }
        horizon = "" if self.horizon is None else f", horizon {self.horizon:g}"
        note = "Pairs are compared within folds and then pooled; other scores pool the rows of all folds."
        return summary_table(
            columns, list(self.scores), f"{self.fold.max() + 1}-fold cross-validation{horizon}", [note]
        )

    def __repr__(self) -> str:
        return repr(self.summary())


def cross_validate(
    model: Model,
    X: Any,
    y: Any,
    *,
    folds: Any = 5,
    metrics: Sequence[str] | None = None,
    cause: Any = None,
    horizon: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = 1,
) -> CrossValidation:
    """Fit a copy of the model without each fold, preprocessing included, and score its predictions for that fold.

    Args:
        folds: A number, or pairs of (training rows, test rows).
        metrics: Names as for `scorer`. By default the concordances, AUC and integrated Brier score; or Harrell's
            concordance alone where the outcome allows no more.
        horizon: By default the time by which 80% of the rows have ended.
        n_jobs: How many folds to fit at once, in threads.
    """
    if not isinstance(model, Model):
        raise DataError(f"cross_validate takes a model, such as rs.create('cox'), not {model!r}.")
    whole = as_outcome(y)
    table, cause = (
        as_table(X, whole),
        find_cause(getattr(model, "cause", None) if cause is None else cause, whole.causes),
    )
    used = model.usable(table, whole)
    y = whole[used]
    names = metrics or (USUAL_METRICS if allows_probabilities(y) else ["concordance"])
    specs = [find_metric(name) for name in ([names] if isinstance(names, str) else names)]
    if any(spec.needs_curves for spec in specs):
        horizon = default_horizon(y) if horizon is None else horizon
    elif horizon is not None:
        raise DataError(f"horizon= would have no effect, since {listing(names)} is scored over all of follow-up.")
    splits = [(a[used[a]], b[used[b]]) for a, b in read_folds(folds, whole, random_state)]

    def predict(split: tuple[Ints, Ints]) -> Predictions:
        fitted = model.clone().fit(table.fold(split[0]), whole[split[0]])
        return predict_for_scoring(fitted, table[split[1]], cause, horizon)

    parts = map_in_threads(predict, splits, n_jobs)
    order = np.argsort(np.concatenate([test for _, test in splits]))
    risk, curves = np.concatenate([part.risk for part in parts])[order], parts[0].curves
    fold = np.full(len(whole), -1)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    if curves is not None:
        values = restore_rows(
            np.concatenate([part.curves.values for part in parts if part.curves is not None])[order], used
        )
        curves = replace(curves, values=values, labels=range(len(whole)) if table.index is None else table.index)
    everyone = Predictions(restore_rows(risk, used), curves, cause, horizon, fold)
    scores = {spec.name: _by_folds(spec.compute(y, everyone[used])) for spec in specs}
    return CrossValidation(scores, everyone.risk, curves, fold, horizon)


def allows_probabilities(y: Outcome) -> bool:
    """Whether predicted probabilities can be scored against this outcome."""
    return not (y.competing or y.is_split or y.entry.any())


def _by_folds(score: Any) -> Any:
    return replace(score, method="pairs pooled within folds") if isinstance(score, Metric) and score.method else score
