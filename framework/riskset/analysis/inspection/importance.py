"""Permutation importance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.analysis.inspection.predictors import Predictors, ShuffledTable
from riskset.analysis.scoring import find_metric, scorer
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.table import as_table
from riskset.display.plot_style import COLORS, GUIDE, axes, literal
from riskset.display.tables import summary_table
from riskset.display.terminal import progress
from riskset.errors import DataError
from riskset.metrics.catalog import default_horizon
from riskset.models.base import Model
from riskset.models.convergence import warn_if_not_converged
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.threads import map_in_threads
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd


@stored("riskset.importance")
@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """How much worse a score gets when a column is shuffled. Positive always means that the column helps.

    Attributes:
        values: Columns × repeats, with the columns in the order of `names`.
        baseline: The score with nothing shuffled.
        metric: The score in words, with its cause and horizon.
    """

    names: tuple[str, ...]
    values: Floats
    baseline: float
    metric: str

    @property
    def mean(self) -> Floats:
        return self.values.mean(axis=1)

    @property
    def sd(self) -> Floats:
        """The standard deviation between shuffles. It says nothing of how other data would change the mean."""
        return self.values.std(axis=1, ddof=1)

    def summary(self) -> "pd.DataFrame":
        """A table of the columns, the most important first."""
        order = np.argsort(-self.mean, kind="stable")
        title = f"Permutation importance: worsening of the {self.metric} from {self.baseline:.4g}"
        note = f"The sd is between {self.values.shape[1]} shuffles of these rows, for this fit."
        columns = {"importance": self.mean[order], "sd": self.sd[order]}
        return summary_table(columns, [self.names[j] for j in order], title, [note])

    def plot(self, ax: Any = None, top: int = 20) -> Any:
        """Draw the `top` columns as bars, with a dot for each shuffle, and return the axes."""
        if top < 1:
            raise DataError(f"top must be 1 or more, not {top!r}.")
        order = np.argsort(-self.mean, kind="stable")[:top]
        hidden = f"top {top} of {len(self.names):,} columns" if len(self.names) > top else ""
        ax = axes(ax, f"worsening of the {self.metric} when shuffled", hidden, 1.2 + 0.28 * len(order))
        places = np.arange(len(order))
        ax.barh(places, self.mean[order], color=COLORS[0], alpha=0.35, height=0.7)
        ax.plot(self.values[order].ravel(), places.repeat(self.values.shape[1]), ".", color=COLORS[0], markersize=4)
        ax.axvline(0, **GUIDE)
        ax.set_yticks(places, [literal(self.names[j]) for j in order])
        ax.set_ylim(len(order) - 0.4, -0.6)
        return ax

    def __repr__(self) -> str:
        return repr(self.summary())


def permutation_importance(
    model: Model,
    X: Any,
    y: Any,
    *,
    metric: str = "concordance",
    cause: Any = None,
    horizon: float | None = None,
    columns: Any = None,
    repeats: int = 10,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Importance:
    """Shuffle each column in turn, and measure how much worse the fitted model scores. Pass held-out rows.

    The user's own columns are shuffled, so all the levels, splines and interactions made from one move together.
    With start/stop rows, a column that never changes within a subject is shuffled between subjects.

    Args:
        metric, cause, horizon: As for `rs.scorer`. An interval-censored outcome needs "log_likelihood".
        columns: The columns to shuffle; by default all that the model uses. A mapping from labels to lists of
            columns shuffles each list as one, which suits correlated columns.
        repeats: How many shuffles. Every column gets the same ones, so its result does not depend on the others.
        n_jobs: How many threads. No result depends on it.
    """
    if isinstance(repeats, bool) or not isinstance(repeats, int | np.integer) or repeats < 2:
        raise DataError(f"repeats must be a whole number, and 2 or more to show a spread, not {repeats!r}.")
    y, spec = as_outcome(y, intervals=True), find_metric(metric)
    spec.check_outcome(y)
    predictors = Predictors(model, as_table(X, y))
    warn_if_not_converged(model)
    groups, y = predictors.groups(columns), y[predictors.kept]
    if y.index is not None:
        predictors.frame.index = y.index
    cause = find_cause(cause, model.causes_)
    if horizon is None and spec.needs_curves:
        horizon = default_horizon(y)
    score = scorer(metric, cause, horizon)
    table = predictors.replaced({})
    baseline, seeds = score(model, table, y), np.random.SeedSequence(random_state).spawn(repeats)
    if np.isinf(baseline):
        raise DataError(f"The {spec.name} is infinite before anything is shuffled, so no change in it can be measured.")
    by_subject = {tuple(names): _is_fixed_in_subjects(predictors, names, y) for names in groups.values()}

    with progress("Shuffling", len(groups), show=len(y) * len(groups) * repeats > 200_000) as advance:

        def losses(names: Sequence[str]) -> list[float]:
            # What is shuffled as one, subjects or rows: the unit of each row, and one row of each unit.
            unit = example = np.arange(len(y))
            if by_subject[tuple(names)]:
                unit, example = y.subject_codes, _first_rows(y)
            found = []
            for seed in seeds:
                source = np.random.default_rng(seed).permutation(example)[unit]
                found.append(baseline - score(model, ShuffledTable(table, names, source), y))
            advance()
            return found

        values = np.array(map_in_threads(losses, groups.values(), n_jobs))
    words = spec.name
    if len(model.causes_) > 1 or model.training_.competing:
        words += f" for cause {cause}"
    if horizon is not None:
        words += f" at horizon {horizon:g}"
    return Importance(tuple(groups), values, baseline if spec.higher_is_better else -baseline, words)


def _is_fixed_in_subjects(predictors: Predictors, names: Sequence[str], y: Outcome) -> bool:
    """Whether subjects have several rows, and these columns are the same in all the rows of each."""
    if not y.is_split:
        return False
    part = predictors.frame[list(names)]
    return part.equals(part.iloc[_first_rows(y)[y.subject_codes]].set_axis(part.index))


def _first_rows(y: Outcome) -> Ints:
    return np.unique(y.subject_codes, return_index=True)[1]
