"""The baseline hazard of a proportional-hazards fit, and the curves and variances that follow from it."""

from dataclasses import dataclass

import numpy as np

from riskset.arrays import Floats, Ints, distinct
from riskset.errors import EstimandError
from riskset.partial_likelihood import Evaluation
from riskset.steps import StepTimes, take_steps


@dataclass(frozen=True)
class BaselineHazard:
    """Running sums over each stratum's event times, for a row whose linear predictor is `origin`.

    Attributes:
        cumulative: The cumulative hazard H₀.
        variance: Its variance for known coefficients.
        slope: Slots × columns, minus its derivative in the coefficients; None if no intervals are wanted.
    """

    steps: StepTimes
    origin: float
    cumulative: Floats
    variance: Floats | None = None
    slope: Floats | None = None

    @classmethod
    def estimate(cls, fitted: Evaluation, X: Floats | None = None) -> "BaselineHazard":
        """Breslow's estimator, with Efron's correction if the likelihood has it. Passing X allows variances."""
        steps, accumulate = fitted.risk_sets.steps, fitted.risk_sets.accumulate
        if X is None:
            return cls(steps, fitted.shift, accumulate(fitted.hazard))
        variance, slope = (
            accumulate(fitted.hazard_variance),
            accumulate(fitted.hazard_slope(X, last_use=True), overwrite=True),
        )
        return cls(steps, fitted.shift, accumulate(fitted.hazard), variance, slope)

    def _check_state(self) -> None:
        if any(
            len(each) != len(self.steps.times)
            for each in (self.cumulative, self.variance, self.slope)
            if each is not None
        ):
            raise ValueError("the baseline hazard does not match its event times")

    def relative_risk(self, linear_predictor: Floats) -> Floats:
        # Capped so that it stays finite: an infinite risk times no hazard yet would be NaN.
        return np.exp(np.minimum(linear_predictor - self.origin, 600.0))

    def cumulative_hazard(self, linear_predictor: Floats, strata: Ints | None, times: Floats) -> Floats:
        """Rows × times of H₀(t) exp(η)."""
        baseline = self.steps.table(self.cumulative, strata, times)
        with np.errstate(over="ignore"):
            return self.relative_risk(linear_predictor)[:, None] * baseline

    def gathered(self, stratum: int, since: float, times: Floats) -> tuple[Floats, Floats, Floats]:
        """What `cumulative`, `variance` and `slope` gain in (since, t], in one stratum."""
        if self.variance is None or self.slope is None:
            raise EstimandError(
                "This model was saved without what intervals need, because patients' predictors can be worked out "
                "from it. Save it with intervals=True if the file may hold patient data."
            )
        own = self.steps.of(stratum)
        position = np.searchsorted(self.steps.times[own], np.append(since, np.maximum(times, since)), side="right") - 1
        hazard, variance, slope = (
            take_steps(values[own], position) for values in (self.cumulative, self.variance, self.slope)
        )
        return hazard[1:] - hazard[0], variance[1:] - variance[0], slope[1:] - slope[0]

    def cumulative_hazard_variance(
        self,
        X: Floats,
        linear_predictor: Floats,
        strata: Ints | None,
        covariance: Floats,
        times: Floats,
        since: Floats | None = None,
    ) -> Floats:
        """Rows × times of the variance of the hazard gathered in (since, t], as in R's `survfit.coxph`.

        It is exp(2η) (variance + qᵀVq), with q = H₀ x − slope. X has the centre that the fit used.
        """
        strata = np.zeros(len(X), dtype=np.intp) if strata is None else strata
        (present, group), result = distinct(strata), np.empty((len(X), len(times)))
        for g, rows in enumerate(np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])):
            hazard, variance, slope = self.gathered(present[g], -np.inf, times)
            spread = X[rows] @ covariance
            total = (
                variance
                + _dots(slope @ covariance, slope)
                + hazard * (_dots(spread, X[rows])[:, None] * hazard - 2 * spread @ slope.T)
            )
            if since is not None:
                # q loses its value at `since`, which differs by row.
                start_hazard, start_variance, start_slope = self.gathered(present[g], -np.inf, since[rows])
                start = start_hazard[:, None] * X[rows] - start_slope
                pulled = start @ covariance
                total += (_dots(pulled, start) - start_variance)[:, None] - 2 * (
                    _dots(pulled, X[rows])[:, None] * hazard - pulled @ slope.T
                )
                total *= hazard > start_hazard[:, None]
            result[rows] = total
        with np.errstate(over="ignore", invalid="ignore"):
            return np.maximum(result, 0) * self.relative_risk(linear_predictor)[:, None] ** 2


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
