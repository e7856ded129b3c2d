"""Wald inference on the coefficients of a regression, for any estimand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.influence import cluster_scores
from riskset.display.tables import summary_table
from riskset.errors import DataError, FitWarning, check_choice, listing, suggest, warn
from riskset.estimands import Estimand
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.linear_algebra import quadratic_form
from riskset.numerics.significance import ChiSquareTest, two_sided_p
from riskset.regression.maximum import Optimum

if TYPE_CHECKING:
    from riskset.display.summary import Summary

NOT_CONVERGED = "The fit did not converge: a coefficient may be infinite."
WEIGHTS_ARE_COUNTS = (
    "Weights are taken as counts of identical rows. If they are sampling or inverse-probability weights, the standard "
    "errors and tests are wrong: fit with robust=True."
)
POOLED_TRANSITIONS = (
    "Some rows go on after an event of their subject, so a ratio pools every transition into its cause: those of "
    "subjects still event-free, and those after an earlier event (such as death without illness, and death after "
    "it). To tell them apart use a multi-state model, which fits each transition to the rows that start in its state."
)
MEANING = {
    Estimand.CAUSE_SPECIFIC_HAZARD: (
        "A cause-specific hazard ratio compares the rate of this cause among those still event-free; it does not "
        "say whether the cause becomes more likely, which depends on the other causes too."
    ),
    Estimand.CUMULATIVE_INCIDENCE: (
        "A subdistribution hazard ratio above 1 means a higher cumulative incidence of this cause; it is not a "
        "ratio of risks or of rates, and may only reflect an effect on another cause."
    ),
}


@dataclass(frozen=True)
class Coefficients:
    """Estimates and their covariance, both NaN for a column that could not be estimated."""

    names: tuple[str, ...]
    terms: Mapping[str, Sequence[int]]
    estimate: Floats
    covariance: Floats
    estimand: Estimand
    recurrent: bool = False

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def positions(self, names: str | Sequence[str]) -> Ints:
        """The columns of the named terms or columns."""
        found: list[int] = []
        for name in [names] if isinstance(names, str) else names:
            if name not in self.terms and name not in self.names:
                known = dict.fromkeys([*self.terms, *self.names])
                raise DataError(f"The model has no term {name!r}.{suggest(name, known)} It has: {listing(known, 20)}.")
            found += self.terms[name] if name in self.terms else [self.names.index(name)]
        return np.array(list(dict.fromkeys(found)), dtype=np.intp)

    def wald_test(self, names: str | Sequence[str] | None = None) -> ChiSquareTest:
        at = np.arange(len(self.names)) if names is None else self.positions(names)
        at = at[~np.isnan(self.estimate[at])]
        return ChiSquareTest("Wald test", *quadratic_form(self.estimate[at], self.covariance[np.ix_(at, at)]))

    def contrast(self, weights: Mapping[str, float], level: float) -> "Summary":
        if not isinstance(weights, Mapping):
            raise DataError(f"A contrast maps columns to weights, as in {{{self.names[0]!r}: 10}}; got {weights!r}.")
        row = np.zeros((1, len(self.names)))
        for name, weight in weights.items():
            check_choice("A contrast's column", name, self.names)
            row[0, self.names.index(name)] = weight
        return self.combine([" ".join(f"{weight:+g} {name}" for name, weight in weights.items())], row, level)

    def combine(self, labels: Any, weights: Floats, level: float, offset: Floats | float = 0.0) -> "Summary":
        """The ratio for each row of weights. It is NaN where a weight falls on a column that was not estimated."""
        unknown = np.where((weights[:, np.isnan(self.estimate)] != 0).any(axis=1), np.nan, 0)
        variance = np.einsum("ij,ij->i", weights @ np.nan_to_num(self.covariance), weights)
        estimate, se = weights @ np.nan_to_num(self.estimate) + offset, np.sqrt(np.maximum(variance, 0))
        return ratio_table(labels, estimate + unknown, se + unknown, self.estimand, level, "", recurrent=self.recurrent)

    def table(self, title: str, notes: Sequence[str], level: float) -> "Summary":
        return ratio_table(self.names, self.estimate, self.se, self.estimand, level, title, notes, self.recurrent)


def ratio_table(
    names: Sequence[str],
    estimate: Floats,
    se: Floats | None,
    estimand: Estimand,
    level: float,
    title: str,
    notes: Sequence[str] = (),
    recurrent: bool = False,
) -> "Summary":
    """A row for each log ratio: the ratio under its proper name and, given `se`, its interval and Wald test.

    Args:
        recurrent: Whether some of the fitted rows follow an event of their own subject.
    """
    with np.errstate(all="ignore"):
        columns = {"coef": estimate, estimand.ratio_name: np.exp(estimate)}
        if se is not None:
            half, z = normal_quantile(level) * se, estimate / se
            interval = {"lower": np.exp(estimate - half), "upper": np.exp(estimate + half)}
            columns = {"coef": estimate, "se": se} | columns | interval | {"z": z, "p": two_sided_p(z)}
            notes = [f"lower and upper bound a {100 * level:g}% interval for the ratio.", *notes]
    meaning = [MEANING[estimand]] if estimand in MEANING else []
    if recurrent and estimand is Estimand.CAUSE_SPECIFIC_HAZARD:
        meaning = [POOLED_TRANSITIONS]
    return summary_table(columns, list(names), title, [*notes, *meaning])


def side_by_side(tables: Mapping[Any, "Summary"], estimand: Estimand, title: str) -> "Summary":
    """One table with a group of columns for each cause."""
    import pandas as pd

    shown = (estimand.ratio_name, "lower", "upper", "p")
    joined = pd.concat(
        {cause: table[[name for name in shown if name in table] or list(table)] for cause, table in tables.items()},
        axis=1,
    )
    notes = [
        note
        for table in tables.values()
        for note in getattr(table, "notes", ())
        if note.startswith("lower and") or note in (WEIGHTS_ARE_COUNTS, POOLED_TRANSITIONS, *MEANING.values())
    ]
    notes += [
        f"Cause {cause}: {NOT_CONVERGED}"
        for cause, table in tables.items()
        if NOT_CONVERGED in getattr(table, "notes", ())
    ]
    return summary_table(joined.rename_axis(columns=["cause", None]), joined.index, title, list(dict.fromkeys(notes)))


def sandwich(optimum: Optimum, cluster: Ints) -> Floats:
    """The robust covariance, over all the columns that were given to `maximise`."""
    if (clusters := int(cluster.max()) + 1) <= len(optimum.coef):
        warn(
            f"A robust variance needs many more clusters than coefficients, and there are {clusters} for "
            f"{len(optimum.coef)}. The standard errors are too small; consider strata in place of clusters.",
            FitWarning,
        )
    scores = cluster_scores(optimum.fitted.score_residuals(optimum.X), optimum.fitted.risk_sets.weight, cluster)
    covariance = optimum.covariance @ (scores.T @ scores) @ optimum.covariance
    np.fill_diagonal(covariance, np.maximum(np.diag(covariance), 0))  # Rounding can take a variance of 0 below it.
    return optimum.widen(covariance)
