"""What can be said about the coefficients of an unpenalised Cox fit."""

from dataclasses import field
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import WEIGHTS_ARE_COUNTS, Floats, inputs_of, warn
from riskset_plugins.cox.estimation import Estimates


@rs.stored("riskset.cox", ["estimates_"])
class CoxInference(rs.Regression, rs.HazardModel):
    """The results that `Cox` and `TimeVaryingCox` share. Their `_fit` sets `estimates_`.

    Args:
        ties: How events at the same time enter the likelihood: "efron" or "breslow".
        robust: Use the sandwich variance, summed within `y.cluster`. By default it is used for clusters, for
            weights that are not whole numbers and for subjects with several events, as in R.
        max_iter: The most Newton steps to take.
    """

    ties: str = "efron"
    robust: bool | None = None
    max_iter: int = 100

    if TYPE_CHECKING:
        estimates_: Estimates = field(init=False)

    @property
    def coef_(self) -> Floats:
        """The log hazard ratios, in the order of `columns_`; NaN for a column that cannot be estimated."""
        return self.estimates_.coef

    @property
    def robust_(self) -> bool:  # type: ignore[override]
        return self.estimates_.robust_covariance is not None

    @property
    def covariance_(self) -> Floats:
        model, robust = self.model_covariance_, self.estimates_.robust_covariance
        return model if robust is None else robust

    @property
    def model_covariance_(self) -> Floats:
        """The inverse of the information, also when `covariance_` is robust."""
        self.require_errors()
        return self.estimates_.model_covariance

    @property
    def loglik_(self) -> float:
        """The log partial likelihood at the estimate."""
        return self.estimates_.loglik

    @property
    def df_(self) -> int:
        """The number of coefficients that were estimated."""
        return int((~np.isnan(self.coef_)).sum())

    @property
    def aic_(self) -> float:
        return 2 * (self.df_ - self.loglik_)

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        """False if a coefficient may be infinite, or was still moving."""
        return self.estimates_.converged

    def score_test(self, robust: bool | None = None) -> rs.ChiSquareTest:
        """Test that all coefficients are 0, from the slope there. By default it is robust if the variance is."""
        self.require_errors()
        if not (self.robust_ if robust is None else robust):
            return rs.ChiSquareTest("Score test", self.estimates_.score_statistic, self.df_)
        if self.estimates_.robust_score_statistic is None:
            raise rs.DataError("A robust score test needs a fit with robust=True.")
        return rs.ChiSquareTest("Robust score test", self.estimates_.robust_score_statistic, self.df_)

    def likelihood_ratio_test(self, other: "CoxInference | None" = None, X: Any = None) -> rs.ChiSquareTest:
        """Test that all coefficients are 0; or compare with `other`, when one of the two is nested in the other.

        Args:
            X: The training table. It is needed to confirm nesting that the column names do not show, such as a
                straight line within a spline.
        """
        require_independent_rows(self, "A likelihood-ratio test")
        if other is None:
            return rs.ChiSquareTest("Likelihood-ratio test", 2 * (self.loglik_ - self.estimates_.null_loglik), self.df_)
        if not isinstance(other, CoxInference):
            raise rs.DataError(f"A Cox model can be compared only with another, not with {other!r}.")
        small, large = sorted([self, other], key=lambda model: model.df_)
        large._require_nested(small, X)
        return rs.ChiSquareTest("Likelihood-ratio test", 2 * (large.loglik_ - small.loglik_), large.df_ - small.df_)

    def _summary_title(self) -> str:
        cause = f" of {self.causes_[0]}" if self.training_.competing else ""
        return f"Cox model of the {self.estimand_}{cause}, {self.ties.title()} ties"

    def _summary_notes(self) -> list[str]:
        tests = [str(self.wald_test()), str(self.score_test())]
        if self.robust_:
            return tests
        tests.insert(0, str(self.likelihood_ratio_test()))
        return [WEIGHTS_ARE_COUNTS, *tests] if self.training_.weighted else tests

    def _require_nested(self, small: "CoxInference", X: Any) -> None:
        if small.training_.fingerprint != self.training_.fingerprint:
            raise rs.DataError(
                f"The two models were fitted on different rows ({small.training_.rows:,} and {self.training_.rows:,}), "
                "so their likelihoods cannot be compared. Fit both on the rows that are complete for both."
            )
        ours, theirs = ((m.ties, m.encoder_.roles.strata, m.encoder_.roles.offset) for m in (self, small))
        if ours != theirs:
            raise rs.DataError(f"The two models differ in their ties, strata or offset: {ours} and {theirs}.")
        if small.df_ == self.df_:
            raise rs.DataError("The two models have equally many coefficients, so neither is nested. Compare aic_.")
        if set(small.columns_) <= set(self.columns_) and small.loglik_ <= self.loglik_ + 1e-6:
            return
        if X is None:
            raise rs.DataError("The column names do not show that one model is nested in the other. Pass X to check.")
        inner, outer = (inputs_of(model).encode(X)[0].matrix for model in (small, self))
        is_nested = len(inner) == len(outer) and len(small.columns_) == inner.shape[1]
        if is_nested:
            inner, outer = inner - inner.mean(axis=0), outer - outer.mean(axis=0)
            unexplained = inner - outer @ np.linalg.lstsq(outer, inner)[0]
            is_nested = bool((np.linalg.norm(unexplained, axis=0) <= 1e-7 * np.linalg.norm(inner, axis=0)).all())
        if not is_nested:
            raise rs.DataError("Neither model is nested in the other, so this test does not apply. Compare aic_.")


def require_independent_rows(fit: CoxInference, what: str) -> None:
    """Warn that `what` rests on the likelihood itself, if the fit's own variance does not trust that."""
    fit.require_errors()
    if fit.robust_:
        message = f"{what} takes the rows to be independent, and this fit's variance is robust. Prefer wald_test."
        warn(message, rs.FitWarning)
