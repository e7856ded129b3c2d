"""The Cox proportional-hazards model."""

from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    TIES,
    BaselineHazard,
    Evaluation,
    Floats,
    PartialLikelihood,
    ProportionalHazards,
    StepInfluence,
    blas_for,
    check_choice,
    maximise,
    terms_with_interactions,
)
from riskset_plugins.cox.estimation import estimate
from riskset_plugins.cox.inference import CoxInference, require_independent_rows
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
            rows = self.centred_rows(X, y)
            self.estimates_, optimum = estimate(rows, y, X.columns, self.robust, self.max_iter)
            baseline = BaselineHazard.estimate(self._for_baseline(optimum.fitted), optimum.X)
            self.curves_ = rows.curves(self.coef_, baseline)

    def test_terms(self, X: Any = None, y: Any = None) -> "pd.DataFrame":
        """For each term, the tests of leaving it out together with its interactions.

        They are the Wald test and, given the training X and y again, the likelihood-ratio test.
        """
        table = super().test_terms()
        if X is None and y is None:
            return table
        require_independent_rows(self, "A likelihood-ratio test")
        rows, tests = self.rows_of_fit(X, y)[0], []
        for names, df in zip(terms_with_interactions(self.encoder_.terms).values(), table["df"], strict=True):
            others = np.setdiff1d(np.flatnonzero(self.free_columns_), self.coefficients_.positions(names))
            without = maximise(rows.likelihood, rows.X[:, others], rows.offset, self.max_iter).fitted.loglik
            tests.append(rs.ChiSquareTest("", 2 * (self.loglik_ - without), df))
        table["likelihood ratio"] = [test.statistic for test in tests]
        table["likelihood ratio p"] = [test.p_value for test in tests]
        return table

    def profile(self, X: Any, y: Any, column: str, values: Any = None, level: float = 0.95) -> Profile:
        """The profile likelihood of one coefficient, and its interval. Unlike Wald's, this holds under separation."""
        require_independent_rows(self, "A profile interval")
        check_choice("column", column, [self.columns_[j] for j in np.flatnonzero(self.free_columns_)])
        rows, j = self.rows_of_fit(X, y)[0], self.columns_.index(column)
        loglik, best = profile_function(rows, self.coef_, j), float(self.coef_[j])
        se = float(np.sqrt(self.model_covariance_[j, j]))  # The first step of the search. A robust one can be 0.
        lower, upper = profile_interval(loglik, best, self.loglik_, se, float(np.ptp(rows.X[:, j])), level)
        if values is None:
            known = [end for end in (lower, best, upper) if np.isfinite(end)]
            values = np.linspace(known[0] - np.ptp(known) / 5, known[-1] + np.ptp(known) / 5, POINTS)
        values = np.atleast_1d(np.asarray(values, dtype=float))
        curve = np.array([loglik(value) for value in values])
        return Profile(column, self.ratio_name, best, values, curve, self.loglik_, level, lower, upper)

    def _hazard_variance(self, X: rs.Design, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        return self.curves_.variance(X, self.covariance_, times, since)

    def _hazard_influence(self, X: Any, y: rs.Outcome) -> StepInfluence:
        rows, known = self.rows_of_fit(X, y)[0], self.free_columns_
        X, sets = rows.X if known.all() else rows.X[:, known], rows.likelihood.risk_sets
        fitted = rows.at(self.coef_)
        dfbeta = fitted.score_residuals(X) @ self.estimates_.model_covariance[np.ix_(known, known)]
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
