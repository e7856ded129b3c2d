"""Scores from predictions that were each made without their own row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.analysis.scoring import allows_probabilities, check_metric, find_metric, predict_for_scoring
from riskset.curves.curves import Curves
from riskset.data.folds import Split, folds_of_whole_strata, read_folds
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.table import as_table
from riskset.display.tables import summary_table
from riskset.errors import DataError, DataWarning, listing, warn
from riskset.metrics.catalog import Predictions, default_horizon
from riskset.metrics.result import Metric
from riskset.models.base import Model
from riskset.models.fold_strata import Strata, risk_without_baseline
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.out_of_fold import fit_on_training_rows, in_row_order, map_fits
from riskset.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


USUAL_METRICS = ("concordance", "uno", "auc", "integrated_brier")


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """Scores from predictions that were each made by a model fitted without that row.

    Attributes:
        scores: By metric. Pairs are compared within folds, and then pooled. Their standard errors take the
            fitted models as given.
        risk, curves, fold: For each row of X, its risk score, its incidence up to `horizon`, and its fold. A row
            that was left out has NaN, and the fold −1.
        unscored: How many rows the model could use, but could not be scored because of their stratum.
        within_strata: Whether only rows of one stratum were compared, by a risk score that has no baseline in it.
    """

    scores: Mapping[str, Any]
    risk: Floats
    curves: Curves | None
    fold: Ints
    horizon: float | None
    unscored: int = 0
    within_strata: bool = False

    def summary(self) -> "pd.DataFrame":
        columns = {
            "value": [float(score) for score in self.scores.values()],
            "se": [np.asarray(getattr(score, "se", np.nan)).item() for score in self.scores.values()],
        }
        horizon = "" if self.horizon is None else f", horizon {self.horizon:g}"
        notes = ["Pairs are compared within folds and then pooled; other scores pool the rows of all folds."]
        if list(self.scores) == ["log_likelihood"]:
            notes = ["The log likelihood is a mean over the subjects of all folds. Higher is better."]
        if self.within_strata:
            notes = ["Pairs are compared within strata and then pooled, since held-out strata have no baseline."]
        if self.unscored:
            notes.append(_describe_unscored(self.unscored, self.within_strata))
        return summary_table(columns, list(self.scores), f"{self.fold.max() + 1}-fold cross-validation{horizon}", notes)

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

    A row whose stratum is absent from its fold's training rows has no baseline, so it is left out and counted.
    Matched sets are held out whole, and their rows are compared within sets by Harrell's concordance. So are any
    strata that the folds keep whole.

    Args:
        folds: A number, or pairs of (training rows, test rows).
        metrics: Names as for `scorer`. By default the concordances, AUC and integrated Brier score; or Harrell's
            concordance alone where the outcome allows no more; or the log likelihood if it is interval censored.
        horizon: By default the time by which 80% of the rows have ended.
        n_jobs: How many folds to fit at once, in threads.
    """
    if not isinstance(model, Model):
        raise DataError(f"cross_validate takes a model, such as rs.create('cox'), not {model!r}.")
    whole = as_outcome(y, intervals=True)
    table, cause = (
        as_table(X, whole),
        find_cause(model.get_params(deep=False).get("cause") if cause is None else cause, whole.causes),
    )
    used = inputs_of(model).usable(table, whole)
    splits, scored, sets = _plan(Strata.of(model, table, whole, used), folds, whole, used, random_state)
    if unscored := int((used & ~scored).sum()):
        warn(_describe_unscored(unscored, sets is not None), DataWarning)
    y = whole[scored]
    names = metrics or _default_metrics(y, within_strata=sets is not None)
    specs = [find_metric(name) for name in ([names] if isinstance(names, str) else names)]
    for spec in specs:
        check_metric(spec, model, y)
    needs_curves = any(spec.needs_curves for spec in specs)
    needs_likelihood = any(spec.needs_likelihood for spec in specs)
    if sets is not None and needs_likelihood:
        raise DataError(
            "The strata are matched sets, or each lies within one fold, so a held-out row has no baseline hazard and "
            "no likelihood. Use larger strata, or folds that divide each stratum."
        )
    if sets is not None and (needs_curves or horizon is not None):
        raise DataError(
            "The strata are matched sets, or each lies within one fold, so a held-out row has no baseline hazard and "
            'nothing can be scored at a horizon. Use "concordance" alone, which compares rows within strata.'
        )
    if needs_curves:
        horizon = default_horizon(y) if horizon is None else horizon
    elif horizon is not None:
        raise DataError(f"horizon= would have no effect, since {listing(names)} is scored over all of follow-up.")

    def predict(split: Split) -> Predictions:
        fitted = fit_on_training_rows(model, table, whole, split)
        if sets is not None:
            return Predictions(risk_without_baseline(fitted, table[split[1]]), None, cause, None)
        return predict_for_scoring(
            fitted, table[split[1]], cause, horizon, whole[split[1]] if needs_likelihood else None
        )

    parts = map_fits(predict, [split for split in splits if len(split[1])], n_jobs)
    risk, curves = in_row_order([part.risk for part in parts], splits), parts[0].curves
    fold = np.full(len(whole), -1)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    if curves is not None:
        values = restore_rows(
            in_row_order([part.curves.values for part in parts if part.curves is not None], splits), scored
        )
        labels = range(len(whole)) if table.index is None else table.index
        tags = {"quantity": curves.quantity, "estimand": curves.estimand, "cause": curves.cause}
        curves = Curves(**tags, times=curves.times, values=values, labels=labels)
    everyone = Predictions(restore_rows(risk, scored), curves, cause, horizon, fold if sets is None else sets)
    if needs_likelihood:
        likelihood = in_row_order([part.log_likelihood for part in parts if part.log_likelihood is not None], splits)
        everyone = replace(everyone, log_likelihood=restore_rows(likelihood, scored))
    within = "folds" if sets is None else "strata"
    scores = {spec.name: _pooled_within(within, spec.compute(y, everyone[scored])) for spec in specs}
    return CrossValidation(scores, everyone.risk, curves, fold, horizon, unscored, sets is not None)


def _default_metrics(y: Outcome, within_strata: bool) -> Sequence[str]:
    if y.has_intervals:
        return ["log_likelihood"]
    return USUAL_METRICS if allows_probabilities(y) and not within_strata else ["concordance"]


def _plan(
    strata: Strata, folds: Any, y: Outcome, used: Bools, random_state: int | None
) -> tuple[list[Split], Bools, Ints | None]:
    """The splits; the rows that can be scored; and, if rows must be compared within strata, the sets to compare in."""
    splits = read_folds(folds, y, random_state)
    matched = strata.are_matched_sets(y, len(splits))
    if matched and isinstance(folds, int | np.integer):
        splits = folds_of_whole_strata(y, strata.codes[0], len(splits), random_state)
    splits = [(train[used[train]], test[used[test]]) for train, test in splits]
    scored, sets = strata.have_baseline(splits, len(y)), None
    if matched or (strata.can_rank and not scored.any()):
        sets = np.zeros(len(y), dtype=np.intp)
        for number, (_, test) in enumerate(splits):
            sets[test] = 1 + strata.codes[0][test] * len(splits) + number
        scored = used & (np.bincount(sets)[sets] > 1)
    if not scored.any():
        raise DataError(
            "No row can be scored, since no held-out row shares its stratum with rows that this model could compare it "
            "with or learn its baseline from. Use larger strata, or folds that divide each stratum."
        )
    return [(train, test[scored[test]]) for train, test in splits], scored, sets


def _describe_unscored(rows: int, within_strata: bool) -> str:
    where = "in their own fold" if within_strata else "among the training rows"
    return f"Rows that could not be scored, because their stratum has no other row {where}: {rows:,}."


def _pooled_within(groups: str, score: Any) -> Any:
    if isinstance(score, Metric) and score.method:
        return replace(score, method=f"pairs pooled within {groups}")
    return score
