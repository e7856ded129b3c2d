"""The Cox proportional-hazards model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import riskset as rs
from riskset.backend import (
    TIES,
    BaselineHazard,
    Coefficients,
    Floats,
    PartialLikelihood,
    ProportionalHazards,
    blas_for,
    check_choice,
    cluster_scores,
    maximise,
    quadratic_form,
    ratio_table,
    warn,
)

if TYPE_CHECKING:
    import pandas as pd


class Cox(ProportionalHazards):
    """Cox regression: h(t | x) = h₀(t) exp(xβ), fitted by maximum partial likelihood.

    Args:
        robust: Use the sandwich variance, summed within `y.cluster`. By default it is used for clusters, for
            weights that are not whole numbers and for subjects with several events, as in R.
        baseline: The baseline hazard's tie correction. By default that of `ties`, as in R; "breslow" gives the
            curves of lifelines and scikit-survival.
        max_iter: The most Newton steps to take.

    Attributes:
        coef_, se_, covariance_: By `columns_`; NaN for a column that cannot be estimated.
        model_covariance_: The inverse information, also when `covariance_` is robust.
        loglik_, null_loglik_: The log partial likelihood at the estimate, and at β = 0.
        converged_: False if a coefficient may be infinite, or was still moving.
    """

    robust: bool | None = None
    baseline: str | None = None
    max_iter: int = 100

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        if self.baseline is not None:
            check_choice("baseline", self.baseline, TIES)
        if not y.event.any():
            raise rs.DataError("The outcome has no events, so there is no hazard to model. Check the event coding.")
        with blas_for(X.matrix.size):
            self._estimate(X, y)

    def _estimate(self, X: rs.Design, y: rs.Outcome) -> None:
        rows = self._prepare(X, y)
        optimum = maximise(rows.likelihood, rows.X, rows.offset, self.max_iter)
        optimum.report(X.columns)
        known, fitted = optimum.X, optimum.fitted

        self.loglik_, self.null_loglik_ = fitted.loglik, optimum.start_loglik
        self.converged_, self.n_iter_ = optimum.converged, optimum.iterations
        self.robust_ = y.needs_robust_variance if self.robust is None else bool(self.robust)
        self.score_statistics_ = {False: optimum.start_score}
        covariance = optimum.covariance
        if self.robust_:
            weight, cluster = rows.likelihood.risk_sets.weight, y.cluster_codes[rows.order]
            scores = cluster_scores(fitted.score_residuals(known), weight, cluster)
            covariance = optimum.covariance @ (scores.T @ scores) @ optimum.covariance
            null = rows.likelihood.at(np.zeros(len(y)) if rows.offset is None else rows.offset)
            scores = cluster_scores(null.score_residuals(known), weight, cluster)
            self.score_statistics_[True] = quadratic_form(scores.sum(axis=0), scores.T @ scores)[0]
        self.covariances_ = {False: optimum.widen(optimum.covariance), self.robust_: optimum.widen(covariance)}

        if self.baseline not in (None, self.ties):
            fitted = PartialLikelihood(fitted.risk_sets, self.baseline).at(fitted.linear_predictor)
        self._keep(rows, optimum.widen(optimum.coef), BaselineHazard.estimate(fitted, known))

    @property
    def covariance_(self) -> Floats:
        self._refuse_errors_after_imputing()
        return self.covariances_[self.robust_]

    @property
    def model_covariance_(self) -> Floats:
        self._refuse_errors_after_imputing()
        return self.covariances_[False]

    @property
    def se_(self) -> Floats:
        return self._coefficients().se

    @property
    def df_(self) -> int:
        """The number of coefficients that were estimated."""
        return int((~np.isnan(self.coef_)).sum())

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per coefficient: its estimate, standard error, ratio, the ratio's interval, z and p."""
        title = f"Cox model of the {self.estimand_}, {self.ties.title()} ties: {self.training_}"
        notes = [] if self.converged_ else ["The fit did not converge: a coefficient may be infinite."]
        if self.training_.imputed:
            notes.append("Missing values were imputed, so there are no standard errors.")
            return ratio_table(self.columns_, self.coef_, None, self.estimand_, level, title, notes)
        if self.robust_:
            notes.append("Standard errors are robust.")
        if self.df_:
            likelihood_ratio = [] if self.robust_ else [self.likelihood_ratio_test()]
            notes += map(str, [*likelihood_ratio, self.wald_test(), self.score_test()])
        return self._coefficients().table(title, notes, level)

    def wald_test(self, terms: str | Sequence[str] | None = None) -> rs.ChiSquareTest:
        """Test that the coefficients of some terms or columns, by default all, are 0."""
        return self._coefficients().wald_test(terms)

    def score_test(self, robust: bool | None = None) -> rs.ChiSquareTest:
        """Test that all coefficients are 0, from the slope there. It is robust if the fit's variance is."""
        self._refuse_errors_after_imputing()
        robust = self.robust_ if robust is None else robust
        if robust not in self.score_statistics_:
            raise rs.DataError("A robust score test needs a fit with robust=True.")
        return rs.ChiSquareTest(
            "Robust score test" if robust else "Score test", self.score_statistics_[robust], self.df_
        )

    def likelihood_ratio_test(self) -> rs.ChiSquareTest:
        """Test that all coefficients are 0."""
        self._refuse_errors_after_imputing()
        if self.robust_:
            warn(
                "A likelihood-ratio test takes the rows to be independent, and this fit's variance is robust. "
                "Prefer wald_test or score_test.",
                rs.FitWarning,
            )
        return rs.ChiSquareTest("Likelihood-ratio test", 2 * (self.loglik_ - self.null_loglik_), self.df_)

    def _coefficients(self) -> Coefficients:
        return Coefficients(self.columns_, self.encoder_.terms, self.coef_, self.covariance_, self.estimand_)

    def _hazard_variance(self, X: rs.Design, times: Floats, since: float | None, of_survival: bool) -> Floats:
        return self.curves_.variance(X, self.covariance_, times, since)
