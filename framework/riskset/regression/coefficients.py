"""The coefficients of any regression: their table, Wald tests, contrasts and ratios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.influence import cluster_scores
from riskset.display.tables import summary_table
from riskset.errors import DataError, EstimandError, FitWarning, check_choice, listing, suggest, warn
from riskset.estimands import Estimand
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.linear_algebra import quadratic_form
from riskset.numerics.significance import ChiSquareTest, two_sided_p
from riskset.regression.maximum import Optimum
from riskset.regression.plots import plot_ratios
from riskset.storage import stored

if TYPE_CHECKING:
    from riskset.display.summary import Summary

DID_NOT_CONVERGE = "The fit did not converge"
NOT_CONVERGED = f"{DID_NOT_CONVERGE}: a coefficient may be infinite."
WEIGHTS_ARE_COUNTS = (
    "Weights are taken as counts of identical rows. If they are sampling or inverse-probability weights, the standard "
    "errors and tests are wrong: fit with robust=True."
)
POOLED_TRANSITIONS = (
    "Some rows go on after an event of their subject, so a ratio pools every transition into its cause: those of "
    "subjects still event-free, and those after an earlier event (such as death without illness, and death after "
    "it). To tell them apart use a multi-state model, which fits each transition to the rows that start in its state."
)
OF_ONE_CAUSE = (
    "These ratios describe the rate of this cause among those still event-free. They do not say whether or when the "
    "cause happens, which depends on the other causes too."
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


IMPUTED = "Missing values were imputed, so there are no standard errors."


@stored("riskset.coefficients")
@dataclass(frozen=True, kw_only=True)
class Coefficients:
    """Log ratios and their covariance, both NaN for a column that could not be estimated.

    Attributes:
        terms: The positions of each term's coefficients.
        covariance: None for a fit with no standard errors; `why_no_errors` then gives the reason.
        ratio_name: What exp(coefficient) is, such as "hazard ratio" or "time ratio".
        meaning: Sentences that say how to read such a ratio. They stand under every table.
    """

    names: tuple[str, ...]
    terms: Mapping[str, Sequence[int]]
    estimate: Floats
    covariance: Floats | None
    ratio_name: str
    meaning: tuple[str, ...] = ()
    why_no_errors: str = ""

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self._required_covariance()))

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
        """βᵀV⁻β for the coefficients β of some terms or columns, by default all, and their covariance V."""
        covariance = self._required_covariance()
        at = np.arange(len(self.names)) if names is None else self.positions(names)
        at = at[~np.isnan(self.estimate[at])]
        return ChiSquareTest("Wald test", *quadratic_form(self.estimate[at], covariance[np.ix_(at, at)]))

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
        estimate, se = weights @ np.nan_to_num(self.estimate) + offset + unknown, None
        if self.covariance is not None:
            variance = np.einsum("ij,ij->i", weights @ np.nan_to_num(self.covariance), weights)
            se = np.sqrt(np.maximum(variance, 0)) + unknown
        return self.table(labels, estimate, se, level, "", ())

    def summary(self, level: float, title: str, notes: Sequence[str], rows: Ints | None = None) -> "Summary":
        """A row for each coefficient, or for those at the positions `rows`."""
        rows = np.arange(len(self.names)) if rows is None else rows
        se = None if self.covariance is None else self.se[rows]
        return self.table([self.names[j] for j in rows], self.estimate[rows], se, level, title, notes)

    def plot(self, ax: Any, level: float) -> Any:
        """Draw each ratio, with its interval if it has one."""
        return plot_ratios(self.summary(level, "", ()), self.ratio_name, ax)

    def table(
        self, labels: Any, estimate: Floats, se: Floats | None, level: float, title: str, notes: Sequence[str]
    ) -> "Summary":
        """Each log ratio with its ratio and, given `se`, the ratio's interval and the Wald test."""
        with np.errstate(all="ignore"):
            columns = {"coef": estimate, self.ratio_name: np.exp(estimate)}
            if se is not None:
                half, z = normal_quantile(level) * se, estimate / se
                interval = {"lower": np.exp(estimate - half), "upper": np.exp(estimate + half)}
                columns = {"coef": estimate, "se": se} | columns | interval | {"z": z, "p": two_sided_p(z)}
                notes = [f"lower and upper bound a {100 * level:g}% interval for the ratio.", *notes]
        return summary_table(
            columns, labels if hasattr(labels, "levels") else list(labels), title, [*notes, *self.meaning]
        )

    def _required_covariance(self) -> Floats:
        if self.covariance is None:
            raise EstimandError(self.why_no_errors)
        return self.covariance


def meaning_of_ratios(estimand: Estimand, recurrent: bool) -> tuple[str, ...]:
    """How to read the ratios of a fit. `recurrent` says that some of its rows follow an event of their own subject."""
    if recurrent and estimand is Estimand.CAUSE_SPECIFIC_HAZARD:
        return (POOLED_TRANSITIONS,)
    return (MEANING[estimand],) if estimand in MEANING else ()


def side_by_side(tables: Mapping[Any, "Summary"], title: str) -> "Summary":
    """One table with a group of columns for each cause."""
    import pandas as pd

    def shown(table: "Summary") -> list[str]:
        """The ratio, its interval and p; or all columns of a table that is laid out in some other way."""
        wanted = [
            name for name in table if str(name).endswith((" ratio", "lower", "upper")) or name in ("exp(coef)", "p")
        ]
        return wanted or list(table)

    joined = pd.concat({cause: table[shown(table)] for cause, table in tables.items()}, axis=1)
    notes = [
        note
        for table in tables.values()
        for note in getattr(table, "notes", ())
        if note.startswith("lower and")
        or note in (WEIGHTS_ARE_COUNTS, POOLED_TRANSITIONS, OF_ONE_CAUSE, *MEANING.values())
    ]
    notes += [
        f"Cause {cause}: {note}"
        for cause, table in tables.items()
        for note in getattr(table, "notes", ())
        if note.startswith(DID_NOT_CONVERGE)
    ]
    return summary_table(joined.rename_axis(columns=["cause", None]), joined.index, title, list(dict.fromkeys(notes)))


def warn_of_few_clusters(clusters: int, coefficients: int) -> None:
    if clusters <= coefficients:
        warn(
            f"A robust variance needs many more clusters than coefficients, and there are {clusters} for "
            f"{coefficients}. The standard errors are too small; consider strata in place of clusters.",
            FitWarning,
        )


def sandwich(optimum: Optimum, cluster: Ints) -> Floats:
    """The robust covariance, over all the columns that were given to `maximise`."""
    warn_of_few_clusters(int(cluster.max()) + 1, len(optimum.coef))
    scores = cluster_scores(optimum.fitted.score_residuals(optimum.X), optimum.fitted.risk_sets.weight, cluster)
    covariance = optimum.covariance @ (scores.T @ scores) @ optimum.covariance
    np.fill_diagonal(covariance, np.maximum(np.diag(covariance), 0))  # Rounding can take a variance of 0 below it.
    return optimum.widen(covariance)
