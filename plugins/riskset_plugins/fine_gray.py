"""Fine and Gray's regression for the cumulative incidence."""

import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    BaselineHazard,
    Bools,
    CentredRows,
    Floats,
    PartialLikelihoodModel,
    ProportionalCurves,
    StepTimes,
    SubdistributionRiskSets,
    blas_for,
    find_cause,
    inputs_of,
    maximise,
    require_events,
    sandwich,
    side_by_side,
)

if TYPE_CHECKING:
    import pandas as pd


@rs.stored("riskset.fine-gray.cause")
@dataclass(frozen=True)
class CauseFit:
    curves: ProportionalCurves
    covariance: Floats
    loglik: float
    converged: bool = True


@rs.stored("riskset.fine-gray", ["fits_"])
class FineGray(PartialLikelihoodModel, rs.IncidenceModel):
    """Proportional subdistribution hazards: 1 − F(t | x) = (1 − F₀(t))^exp(xβ).

    It equals R's `finegray` followed by `coxph` clustered on subject: standard errors are robust, and take the
    censoring weights as known. Each cause is fitted on its own, so predicted incidences may sum above 1.

    Its residuals and `test_ph` are those of the subdistribution hazard, with each subject's weighted time after a
    competing event included.

    Args:
        cause: The cause to model; by default each in turn.
        ties: "efron" or "breslow".

    Attributes:
        coef_, se_, covariance_, loglik_: Of a fit to one cause. After fitting several, look in `models_[cause]`.
    """

    cause: Any = None

    joint = False
    robust_ = True

    @property
    def causes_(self) -> tuple[Any, ...]:
        return tuple(self.fits_)

    @property
    def models_(self) -> dict[Any, "FineGray"]:
        """The fit of each cause, as a model of its own."""
        models = {cause: copy.copy(self) for cause in self.fits_}
        for cause, model in models.items():
            model.cause, model.fits_ = cause, {cause: self.fits_[cause]}
        return models

    @property
    def curves_(self) -> ProportionalCurves:
        return self._only_fit().curves

    @property
    def covariance_(self) -> Floats:
        self.require_errors()
        return self._only_fit().covariance

    @property
    def loglik_(self) -> float:
        """The weighted log partial likelihood. It is no basis for likelihood-ratio tests."""
        return self._only_fit().loglik

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        """False if a coefficient of any cause may be infinite, or was still moving."""
        return all(fit.converged for fit in self.fits_.values())

    def linear_predictor(self, X: Any, cause: Any = None) -> Floats:
        """Xβ plus any offset, not centred."""
        return inputs_of(self).for_each_row(X, self.fits_[find_cause(cause, self.causes_)].curves.linear_predictor)

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per coefficient; for several causes, their ratios side by side."""
        if len(self.fits_) == 1:
            return super().summary(level)
        tables = {cause: model.summary(level) for cause, model in self.models_.items()}
        return side_by_side(tables, f"Fine-Gray models: {self.training_}")

    def centred_rows(self, design: rs.Design, y: rs.Outcome) -> CentredRows:
        return _rows_for_cause(design, y, self.causes_[0], self.ties)

    def rows_of_fit(self, X: Any, y: Any) -> tuple[CentredRows, rs.Outcome, Bools]:
        """The outcome's checksum tells events from censoring but not cause from cause. The likelihood does."""
        loglik = self.loglik_
        rows, y, used = super().rows_of_fit(X, y)
        if not np.isclose(rows.at(self.coef_).loglik, loglik, rtol=1e-10, atol=1e-8):
            raise rs.DataError("This needs the outcome that the model was fitted on. These events have other causes.")
        return rows, y, used

    def _summary_title(self) -> str:
        return f"Fine-Gray model of the cumulative incidence of {self.causes_[0]}"

    def _only_fit(self) -> CauseFit:
        if len(self.fits_) > 1:
            raise rs.EstimandError(
                f"This fit has {len(self.fits_)} causes. Pick one, as in models_[{self.causes_[0]!r}]."
            )
        return self.fits_[self.causes_[0]]

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        _refuse_changing_predictors(X, y)
        causes = y.causes if self.cause is None else [find_cause(self.cause, y.causes)]
        require_events(y.event if self.cause is None else y.for_cause(self.cause).event)
        with blas_for(X.matrix.size):
            self.fits_: dict[Any, CauseFit] = {cause: self._fit_cause(X, y, cause) for cause in causes}

    def _fit_cause(self, X: rs.Design, y: rs.Outcome, cause: Any) -> CauseFit:
        if not y.for_cause(cause).event.any():
            unknown, none = np.full(len(X.columns), np.nan), np.empty(0)
            no_steps = StepTimes(none, np.zeros(X.n_strata + 1, dtype=np.intp))
            flat = BaselineHazard(no_steps, 0.0, jumps=none, variance_jumps=none, slope_jumps=np.empty((0, 0)))
            return CauseFit(
                ProportionalCurves(unknown, np.zeros(len(unknown)), 0.0, flat), np.outer(unknown, unknown), 0.0
            )
        rows = _rows_for_cause(X, y, cause, self.ties)
        optimum = maximise(rows.likelihood, rows.X, rows.offset)
        optimum.report(X.columns, y.for_cause(cause))
        covariance = sandwich(optimum, y.cluster_codes[rows.order])
        baseline = BaselineHazard.estimate(optimum.fitted, optimum.X)
        curves = rows.curves(optimum.widen(optimum.coef), baseline)
        return CauseFit(curves, covariance, optimum.fitted.loglik, optimum.converged)

    def _risk(self, X: rs.Design) -> Floats:
        return self._only_fit().curves.linear_predictor(X)

    def _incidence(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        return 0.0 - np.expm1(-self.fits_[cause].curves.cumulative_hazard(X, times))

    def _incidence_variance(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        """By the delta method: F = 1 − exp(−H), so its variance is exp(−2H) times that of H."""
        fit = self.fits_[cause]
        without_event = np.exp(-fit.curves.cumulative_hazard(X, times))
        return (
            np.where(without_event > 0, fit.curves.variance(X, fit.covariance, times, None), np.nan) * without_event**2
        )

    def _check_state(self) -> None:
        for fit in self.fits_.values():
            fit.curves.check_against(self.encoder_)

    def _drop_patients(self) -> None:
        self.fits_ = {cause: replace(fit, curves=fit.curves.without_variance()) for cause, fit in self.fits_.items()}


def _rows_for_cause(X: rs.Design, y: rs.Outcome, cause: Any, ties: str) -> CentredRows:
    return CentredRows.prepare(X, SubdistributionRiskSets(y, cause, X.strata, X.n_strata), ties)


def _refuse_changing_predictors(X: rs.Design, y: rs.Outcome) -> None:
    earlier, later = y.consecutive_rows
    named = {"the offset": X.offset, "the stratum": X.strata} | dict(zip(X.columns, X.matrix.T, strict=True))
    for name, values in named.items() if len(earlier) else ():
        if values is not None and (changes := values[earlier] != values[later]).any():
            assert y.subject is not None
            raise rs.DataError(
                f"FineGray cannot take predictors that change with time, and {name} changes within subject "
                f"{y.subject[earlier[changes][0]]}. A subject stays in its risk sets after a competing event, when "
                "the predictor no longer exists. Use rs.CauseSpecific(Cox()) for the hazards."
            )
