"""The Cox proportional-hazards model."""

from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    TIES,
    BaselineHazard,
    Bools,
    Evaluation,
    Floats,
    PartialLikelihood,
    ProportionalHazards,
    ProportionalHazardsTest,
    StepInfluence,
    Term,
    blas_for,
    check_choice,
    listing,
    maximise,
    summary_table,
)
from riskset_plugins.cox.estimation import estimate
from riskset_plugins.cox.inference import CoxInference
from riskset_plugins.cox.profile import POINTS, Profile, profile_function, profile_interval

if TYPE_CHECKING:
    import pandas as pd


class Cox(CoxInference, ProportionalHazards):
    """Cox regression: h(t | x) = h₀(t) exp(xβ), fitted by maximum partial likelihood.

    Args:
        baseline: The baseline hazard's tie correction. By default that of `ties`, as in R; "breslow" gives the
            curves of lifelines and scikit-survival.
    """

    baseline: str | None = None

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        if self.baseline is not None:
            check_choice("baseline", self.baseline, TIES)
        with blas_for(X.matrix.size):
            rows = self._prepare(X, y)
            self.estimates_, optimum = estimate(rows, y, X.columns, self.robust, self.max_iter)
            self._keep(rows, self.coef_, BaselineHazard.estimate(self._for_baseline(optimum.fitted), optimum.X))

    def hazard_ratio(self, X: Any, reference: Any, level: float = 0.95) -> "pd.DataFrame":
        """Each row's hazard over that of `reference`, a single row. This reads splines and interactions."""
        (design, complete), (base, _) = self._encode_complete_rows(X), self._encode_complete_rows(reference)
        if len(base) != 1 or not complete.all():
            raise rs.DataError("hazard_ratio needs complete rows, and a reference of exactly one row.")
        if design.strata is not None and (design.strata != base.strata).any():
            raise rs.EstimandError("Strata have baselines of their own, so there is no ratio between two of them.")
        offset = 0.0 if design.offset is None or base.offset is None else design.offset - base.offset
        labels = range(len(design)) if design.table.index is None else design.table.index
        return self._coefficients().combine(labels, design.matrix - base.matrix, level, offset)

    def test_terms(self, X: Any, y: Any) -> "pd.DataFrame":
        """For each term, the Wald and likelihood-ratio tests of leaving it out together with its interactions.

        In "a * b", the coefficient of a is its effect at the reference level of b, so a test of that alone would
        change with the coding of b. The row of a therefore tests a and a:b: whether a matters at all.
        """
        self._require_independent_rows("A likelihood-ratio test")
        rows, terms = self._prepared_again(X, y)[0], self.encoder_.terms
        table, notes = {}, []
        for name, term in terms.items():
            interactions = [other.name for other in terms.values() if _is_interaction_of(other, term)]
            if interactions:
                notes.append(f"{name} is tested together with {listing(interactions)}.")
            tested = [name, *interactions]
            wald = self.wald_test(tested)
            others = np.setdiff1d(np.flatnonzero(self._free_columns()), self._coefficients().positions(tested))
            without = maximise(rows.likelihood, rows.X[:, others], rows.offset, self.max_iter).fitted.loglik
            ratio = rs.ChiSquareTest("", 2 * (self.loglik_ - without), wald.df)
            table[name] = [wald.df, wald.statistic, wald.p_value, ratio.statistic, ratio.p_value]
        header = ["df", "Wald", "Wald p", "likelihood ratio", "likelihood ratio p"]
        columns = {name: [row[j] for row in table.values()] for j, name in enumerate(header)}
        return summary_table(columns, list(table), "Chi-square tests of each term, given all others", notes)

    def test_ph(self, X: Any, y: Any, transform: str = "km", robust: bool | None = None) -> ProportionalHazardsTest:
        """Test each term, and then all, for an effect that changes with time: the score test for adding x × g(t).

        Args:
            transform: g, the scale of time on which a trend is looked for: "km", "rank", "log" or "identity".
            robust: Take the score's variance from the score residuals, summed within `y.cluster` (Lin and Wei 1989).
                By default it is robust if the fit's variance is. False gives R's `cox.zph`, which rejects too
                often with clusters or sampling weights.
        """
        self._refuse_errors_after_imputing()
        with blas_for(self.training_.rows * len(self.coef_)):
            return self._diagnose(X, y).test(self.encoder_.terms, transform, self.robust_ if robust is None else robust)

    def profile(self, X: Any, y: Any, column: str, values: Any = None, level: float = 0.95) -> Profile:
        """The profile likelihood of one coefficient, and its interval. Unlike Wald's, this holds under separation."""
        self._require_independent_rows("A profile interval")
        check_choice("column", column, [self.columns_[j] for j in np.flatnonzero(self._free_columns())])
        rows, j = self._prepared_again(X, y)[0], self.columns_.index(column)
        loglik, best = profile_function(rows, self.coef_, j), float(self.coef_[j])
        se = float(np.sqrt(self.model_covariance_[j, j]))  # The first step of the search. A robust one can be 0.
        lower, upper = profile_interval(loglik, best, self.loglik_, se, float(np.ptp(rows.X[:, j])), level)
        if values is None:
            known = [end for end in (lower, best, upper) if np.isfinite(end)]
            values = np.linspace(known[0] - np.ptp(known) / 5, known[-1] + np.ptp(known) / 5, POINTS)
        values = np.atleast_1d(np.asarray(values, dtype=float))
        curve = np.array([loglik(value) for value in values])
        return Profile(column, self.estimand_.ratio_name, best, values, curve, self.loglik_, level, lower, upper)

    def _free_columns(self) -> Bools:
        return ~np.isnan(self.coef_)

    def _hazard_variance(self, X: rs.Design, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        return self.curves_.variance(X, self.covariance_, times, since)

    def _hazard_influence(self, X: Any, y: rs.Outcome) -> StepInfluence:
        rows, known = self._prepared_again(X, y)[0], self._free_columns()
        X, sets = rows.X if known.all() else rows.X[:, known], rows.likelihood.risk_sets
        fitted = rows.likelihood.at(X @ self.coef_[known] + (0 if rows.offset is None else rows.offset))
        dfbeta = fitted.score_residuals(X) @ self._estimates.model_covariance[np.ix_(known, known)]
        fitted = self._for_baseline(fitted)
        back, weight = np.argsort(rows.order), sets.weight
        return StepInfluence(
            sets.steps,
            None if sets.first is None else sets.first[back],
            sets.stop[back],
            (weight * fitted.hazard_jumps())[back],
            (weight * fitted.relative_risk)[back],
            fitted.hazard_variance,
            self.curves_,
            (weight[:, None] * dfbeta)[back],
        )

    def _for_baseline(self, fitted: Evaluation) -> Evaluation:
        if self.baseline is None or self.baseline == self.ties:
            return fitted
        return PartialLikelihood(fitted.risk_sets, self.baseline).at(fitted.linear_predictor)

    def _history_variance(self, X: rs.Design, bounds: Floats, times: Floats) -> Floats:
        return self.curves_.history_variance(X, self.covariance_, bounds, times)


def _is_interaction_of(other: Term, term: Term) -> bool:
    """Whether `other` crosses `term` with something: it has all its factors and more, or all its variables and more."""
    return set(term.name.split(":")) < set(other.name.split(":")) or set(term.variables) < set(other.variables)
