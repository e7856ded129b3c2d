"""Predictions from coefficients and a baseline hazard."""

from dataclasses import dataclass, replace

import numpy as np

from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.data.sparse import centred_product
from riskset.numerics.arrays import Floats
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.storage import stored


@stored("riskset.proportional-curves")
@dataclass(frozen=True)
class ProportionalCurves:
    """H(t | x) = H₀(t) exp((x − centre) β + offset − offset_centre). A coefficient of NaN counts as 0."""

    coef: Floats
    centre: Floats
    offset_centre: float
    baseline: BaselineHazard

    def centred_predictor(self, design: Design) -> Floats:
        predictor = centred_product(design.matrix, self.centre, np.where(np.isnan(self.coef), 0, self.coef))
        return predictor if design.offset is None else predictor + (design.offset - self.offset_centre)

    def linear_predictor(self, design: Design) -> Floats:
        return design.matrix @ np.where(np.isnan(self.coef), 0, self.coef) + (
            0 if design.offset is None else design.offset
        )

    def cumulative_hazard(self, design: Design, times: Floats, since: Floats | None = None) -> Floats:
        return self.baseline.cumulative_hazard(self.centred_predictor(design), design.strata, times, since)

    def variance(self, design: Design, covariance: Floats, times: Floats, since: Floats | None) -> Floats:
        known = ~np.isnan(self.coef)
        X, predictor = (design.matrix - self.centre)[:, known], self.centred_predictor(design)
        covariance = covariance[np.ix_(known, known)]
        with np.errstate(over="ignore", invalid="ignore"):  # A fit that diverged has no finite variance.
            return self.baseline.cumulative_hazard_variance(X, predictor, design.strata, covariance, times, since)

    def history_variance(self, design: Design, covariance: Floats, bounds: Floats, times: Floats) -> Floats:
        """The variance of one subject's cumulative hazard, where row j holds from `bounds[j]` to `bounds[j + 1]`."""
        known, baseline = ~np.isnan(self.coef), self.baseline
        X, risk = (design.matrix - self.centre)[:, known], baseline.relative_risk(self.centred_predictor(design))
        variance, gradient = np.zeros(len(times)), np.zeros((len(times), X.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            for j in range(len(design)):
                stratum = 0 if design.strata is None else design.strata[j]
                ends = np.minimum(times, bounds[j + 1])
                hazard, own, slope = (
                    baseline.gathered(jumps, stratum, bounds[j], ends) for jumps in baseline.interval_jumps(stratum)
                )
                variance += risk[j] ** 2 * own
                gradient += risk[j] * (hazard[:, None] * X[j] - slope)
            return variance + np.einsum("ij,ij->i", gradient @ covariance[np.ix_(known, known)], gradient)

    def check_against(self, encoder: Encoder) -> None:
        if not self.coef.shape == self.centre.shape == (len(encoder.columns),):
            raise ValueError("the coefficients do not match the columns")
        if self.baseline.steps.n_strata != max(len(encoder.strata_levels), 1):
            raise ValueError("the baseline hazard does not match the strata")

    def without_variance(self) -> "ProportionalCurves":
        """Drop the risk-set means that intervals need. Their differences give away patients' predictors."""
        return replace(self, baseline=self.baseline.without_variance())
