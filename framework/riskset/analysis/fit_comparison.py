"""Several parametric models of the same data, side by side: how well each fits, and what it implies beyond the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from riskset.analysis.fit_comparison_plots import plot_comparison
from riskset.curves.arguments import read_horizons
from riskset.curves.delta_method import steepest_interval
from riskset.data.columns import combine_labels
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import Table, as_table, read_groups
from riskset.display.summary import Summary
from riskset.errors import DataError, listing
from riskset.estimands import Quantity
from riskset.models.convergence import convergence_already_reported
from riskset.models.full_likelihood_model import FullLikelihoodModel
from riskset.models.inputs import inputs_of
from riskset.models.training import warn_of_gaps
from riskset.numerics.arrays import Floats, Ints, rows_by_value
from riskset.numerics.intervals import normal_quantile
from riskset.plugin.registry import create


@dataclass(frozen=True)
class SubjectGroup:
    """Some subjects, as the distinct rows of predictors among them and each one's share of their weight."""

    label: Any
    title: str
    y: Outcome
    X: Table
    shares: Floats


class FitComparison(Summary):
    """The table of `compare_fits`, which can also draw the fits over the data.

    Attributes:
        fits: The fitted models, by label.
    """

    _metadata: ClassVar[list[str]] = [*Summary._metadata, "fits", "groups", "horizon"]
    fits: Mapping[str, FullLikelihoodModel] = {}
    groups: Sequence[SubjectGroup] = ()
    horizon = np.inf

    def plot_survival(self, ax: Any = None, until: float | None = None) -> Any:
        """Draw each fit's average survival over the Kaplan-Meier curve, or with interval censoring over Turnbull's.

        Args:
            ax: The axes to draw on; with groups, one for each. They are returned.
            until: The last time. By default the horizon, or else twice the follow-up.
        """
        return plot_comparison(self, Quantity.SURVIVAL, ax, until)

    def plot_hazard(self, ax: Any = None, until: float | None = None) -> Any:
        """Draw each fit's hazard among the survivors over `smoothed_hazard`. The arguments are as for survival."""
        return plot_comparison(self, Quantity.HAZARD, ax, until)


def compare_fits(
    models: Any, X: Any, y: Any, *, horizon: float | None = None, by: Any = None, level: float = 0.95
) -> FitComparison:
    """Fit copies of several parametric models to the rows that all can use, and tabulate them in the order given.

    A model's mean is that of its subjects' curves, averaged over the subjects. For start/stop rows a subject's
    predictors are those of their first row.

    Args:
        models: Models such as `Parametric` and `RoystonParmar`, or the names of families: a list, or a dict by label.
        horizon: The time up to which survival is counted in the mean. By default there is no limit.
        by: The name of a column of X, or values as for `kaplan_meier`. Each group then gets its own mean, and its
            difference from the first group.
    """
    y, limit = as_outcome(y, intervals=True), float(read_horizons(np.inf if horizon is None else horizon, 1)[0])
    table, unfitted = as_table(X, y), _read_models(models)
    normal_quantile(level)
    found = [inputs_of(model).usable_rows(table, y) for model in unfitted.values()]
    warn_of_gaps({name: gap for _, gaps in found for name, gap in gaps.items()}, "were left out of every fit")
    used = np.all([rows for rows, _ in found], axis=0)
    labels, group = _read_by(by, table, y, used)
    table, y = table[used], y[used]

    fits = {label: _fit(label, model, table, y) for label, model in unfitted.items()}
    groups = [_subjects(labels[g], by, rows, fits, table, y) for g, rows in rows_by_value(group)]
    with convergence_already_reported():
        parts = {label: _describe(fit, groups, limit, level) for label, fit in fits.items()}
    joined = pd.concat(parts)
    comparison = FitComparison(joined.droplevel(1) if by is None else joined)
    comparison.fits, comparison.groups, comparison.horizon = fits, groups, limit
    comparison.title = f"Fits to {next(iter(fits.values())).training_}"
    comparison.notes = _notes(comparison, level)
    return comparison


def _read_models(models: Any) -> dict[str, FullLikelihoodModel]:
    if isinstance(models, str) or not isinstance(models, Mapping | Sequence) or not models:
        raise DataError(f'models must be a list or a dict, such as ["weibull", RoystonParmar()], not {models!r}.')
    labelled = list(models.items()) if isinstance(models, Mapping) else [(str(model), model) for model in models]
    found = {label: create("parametric", family=m) if isinstance(m, str) else m for label, m in labelled}
    if len(found) < len(labelled):
        raise DataError("Two of the models are the same. Give each once.")
    for label, model in found.items():
        if not isinstance(model, FullLikelihoodModel):
            raise DataError(
                f"{label} has no full likelihood, so its AIC cannot stand beside those of parametric models. Compare "
                "it by rs.cross_validate."
            )
    return found  # type: ignore[return-value]


def _read_by(by: Any, table: Table, y: Outcome, used: Any) -> tuple[Sequence[Any], Ints]:
    """The groups' labels, and the group of each row that is used."""
    if by is None:
        return [None], np.zeros(used.sum(), dtype=np.intp)
    if isinstance(by, str):
        table.require([by], "by= names")
        return combine_labels([table.column(by)[used].complete()])
    labels, group = read_groups(by, y, "by")
    return labels, group[used]


def _fit(label: str, model: FullLikelihoodModel, table: Table, y: Outcome) -> FullLikelihoodModel:
    try:
        return model.clone().fit(table, y)
    except DataError as error:
        raise DataError(f"For {label}: {error}") from None


def _subjects(label: Any, by: Any, rows: Ints, fits: Mapping[str, Any], table: Table, y: Outcome) -> SubjectGroup:
    """Subjects with the same predictors have the same curves, so a trial's arm needs only one."""
    own = y[rows]
    first = rows[own.starts_subject]
    names = dict.fromkeys(name for fit in fits.values() for name in fit.inputs_)
    matched = next(iter(fits.values())).encoder_.match(table)
    columns = [np.zeros(len(first)), *(np.nan_to_num(matched.column(name).values[first], nan=np.inf) for name in names)]
    _, example, kind = np.unique(np.column_stack(columns), axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(kind.ravel(), y.weight[first])
    title = f"{by} = {label}" if isinstance(by, str) else "" if by is None else str(label)
    return SubjectGroup(label, title, own, table[first[example]], weights / weights.sum())


def _describe(fit: FullLikelihoodModel, groups: Sequence[SubjectGroup], horizon: float, level: float) -> pd.DataFrame:
    """A row for each group."""
    columns: dict[str, Any] = {"parameters": fit.df_, "log likelihood": fit.loglik_, "AIC": fit.aic_, "BIC": fit.bic_}
    labels = [group.label for group in groups]
    if Quantity.SURVIVAL not in fit.capabilities.quantities:
        return pd.DataFrame(columns, index=labels)

    curves = [(fit.predict_survival(group.X, extend=True), group.shares) for group in groups]

    def results(distances: Floats) -> Floats:
        """Each group's mean, and then its difference from the first."""
        if distances.ndim == 2:
            return np.array([results(own)[j] for j, own in enumerate(distances)])
        moved = [(each._moved(distances) if distances.any() else each, shares) for each, shares in curves]
        means = np.array([each.restricted_mean(horizon) @ shares for each, shares in moved])
        with np.errstate(invalid="ignore"):  # Two infinite means have no difference.
            return np.concatenate([means, [np.nan], means[1:] - means[0]])

    estimate, directions = results(np.zeros(1)), curves[0][0].evaluator.directions
    lower, upper = steepest_interval(results, directions, level) if directions else (np.nan * estimate,) * 2
    columns |= {"mean": estimate[: len(groups)], "lower": lower[: len(groups)], "upper": upper[: len(groups)]}
    if len(groups) > 1:
        columns |= {"difference": estimate[len(groups) :], "from": lower[len(groups) :], "to": upper[len(groups) :]}
    if np.isfinite(horizon):
        columns["lifetime mean"] = [each.restricted_mean(np.inf) @ shares for each, shares in curves]
    return pd.DataFrame(columns, index=labels)


def _notes(comparison: FitComparison, level: float) -> list[str]:
    notes = ["A lower AIC or BIC is a better fit to the data. Neither says which model is right beyond them."]
    if "mean" in comparison:
        follow_up = max(group.y.time.max() for group in comparison.groups)
        limit = f" up to {comparison.horizon:g}" if np.isfinite(comparison.horizon) else ""
        notes.append(
            f"mean is the mean time without the event{limit}, with a {100 * level:g}% interval that takes the model to "
            f"be right. Follow-up ends at {follow_up:.4g}."
        )
    if "difference" in comparison:
        notes.append(f"difference is from the group {comparison.groups[0].label}, with its interval (from, to).")
    if any(fit.robust_ for fit in comparison.fits.values()):
        notes.append("AIC and BIC take the rows to be independent and weights to be counts, which these data are not.")
    if failed := [label for label, fit in comparison.fits.items() if not fit.converged_]:
        notes.append(f"These did not converge, and their summaries say why: {listing(failed, len(failed))}.")
    return notes
