"""The families of `Parametric`. Their parameters are flexsurv's (Jackson 2016, Journal of Statistical Software 70(8)),
but for the exponential and the gamma, whose location is here the log of a time and there of a rate.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import riskset as rs
from riskset.backend import Family, exp_remainder, value_of
from riskset_plugins.parametric.log_gamma import LogGamma
from riskset_plugins.parametric.standard import ExtremeValue, Logistic, Normal, StandardDistribution

Starts = Sequence[Sequence[float]]


class LogLocationScale(Family):
    """log T = location + scale × W. With w = (log t − location) / scale, f(t) = f_W(w) / (scale × t)."""

    @abstractmethod
    def parts(self, *parameters: Any) -> tuple[Any, Any, StandardDistribution]:
        """The location, −log scale, and the distribution of W."""

    def log_density(self, t: Any, *parameters: Any) -> Any:
        standard, w, log_slope = self._standardise(t, parameters)
        return standard.log_density(w) + log_slope

    def log_hazard(self, t: Any, *parameters: Any) -> Any:
        standard, w, log_slope = self._standardise(t, parameters)
        return standard.log_hazard(w) + log_slope

    def log_survival(self, t: Any, *parameters: Any) -> Any:
        standard, w, _ = self._standardise(t, parameters)
        return standard.log_survival(w)

    def _standardise(self, t: Any, parameters: Sequence[Any]) -> tuple[StandardDistribution, Any, Any]:
        """The distribution of W, w, and log dw/dt."""
        (location, log_precision, standard), log_time = self.parts(*parameters), np.log(t)
        return standard, (log_time - location) * np.exp(log_precision), log_precision - log_time


@rs.stored("riskset.family.exponential")
@dataclass(frozen=True)
class Exponential(Family):
    """S(t) = exp(−t / mean)."""

    name = "exponential"
    parameters = ("log mean",)
    is_proportional = has_density_at_zero = True

    def log_density(self, t: Any, log_mean: Any) -> Any:
        return self.log_survival(t, log_mean) - log_mean

    def log_survival(self, t: Any, log_mean: Any) -> Any:
        return -t * np.exp(-log_mean)

    def log_hazard(self, t: Any, log_mean: Any) -> Any:
        return np.zeros(np.shape(t)) - log_mean

    def starts(self, centre: float, spread: float) -> Starts:
        return [[centre]]

    def mean(self, log_mean: Any) -> Any:
        return np.exp(log_mean)

    def log_hazard_ratio(self, coefficient: Any) -> Any:
        return -coefficient


@rs.stored("riskset.family.weibull")
@dataclass(frozen=True)
class Weibull(LogLocationScale):
    """S(t) = exp(−(t / scale)^shape)."""

    name = "Weibull"
    parameters = ("log scale", "log shape")
    is_proportional = True

    def parts(self, log_scale: Any, log_shape: Any) -> tuple[Any, Any, StandardDistribution]:
        return log_scale, log_shape, ExtremeValue()

    def starts(self, centre: float, spread: float) -> Starts:
        return [[centre, -np.log(spread)]]

    def mean(self, log_scale: Any, log_shape: Any) -> Any:
        from scipy.special import gammaln

        return np.exp(log_scale + gammaln(1 + np.exp(-log_shape)))

    def log_hazard_ratio(self, coefficient: Any, log_shape: Any) -> Any:
        return -coefficient * np.exp(log_shape)


@rs.stored("riskset.family.lognormal")
@dataclass(frozen=True)
class LogNormal(LogLocationScale):
    """log T is normal, with mean μ and standard deviation σ."""

    name = "log-normal"
    parameters = ("mu", "log sigma")

    def parts(self, mu: Any, log_sigma: Any) -> tuple[Any, Any, StandardDistribution]:
        return mu, -log_sigma, Normal()

    def starts(self, centre: float, spread: float) -> Starts:
        return [[centre, np.log(spread)]]

    def mean(self, mu: Any, log_sigma: Any) -> Any:
        return np.exp(mu + np.exp(2 * log_sigma) / 2)


@rs.stored("riskset.family.loglogistic")
@dataclass(frozen=True)
class LogLogistic(LogLocationScale):
    """S(t) = 1 / (1 + (t / scale)^shape). The mean is infinite unless the shape is above 1."""

    name = "log-logistic"
    parameters = ("log scale", "log shape")

    def parts(self, log_scale: Any, log_shape: Any) -> tuple[Any, Any, StandardDistribution]:
        return log_scale, log_shape, Logistic()

    def starts(self, centre: float, spread: float) -> Starts:
        return [[centre, -np.log(spread)]]

    def mean(self, log_scale: Any, log_shape: Any) -> Any:
        return np.where(log_shape > 0, np.exp(log_scale) / np.sinc(np.exp(-log_shape)), np.inf)


@rs.stored("riskset.family.gompertz")
@dataclass(frozen=True)
class Gompertz(Family):
    """h(t) = rate × exp(shape × t). With a negative shape some never have the event, so the mean is infinite."""

    name = "Gompertz"
    parameters = ("log rate", "shape")
    ratio_name = "hazard ratio"
    delays_events = False
    is_proportional = has_density_at_zero = True

    def log_density(self, t: Any, log_rate: Any, shape: Any) -> Any:
        return self.log_hazard(t, log_rate, shape) + self.log_survival(t, log_rate, shape)

    def log_hazard(self, t: Any, log_rate: Any, shape: Any) -> Any:
        return log_rate + shape * t

    def log_survival(self, t: Any, log_rate: Any, shape: Any) -> Any:
        """H(t) = t × the highest hazard up to t × (1 − exp(−|u|)) / |u|, with u = shape × t."""
        u = shape * t
        rise = np.where(value_of(u) > 0, u, 0.0)
        return -t * np.exp(log_rate + rise) * exp_remainder(u - 2 * rise, 1)

    def starts(self, centre: float, spread: float) -> Starts:
        """At the central time, H is 1 and the log hazard has the slope of the Weibull's with that spread."""
        u = min(1 / spread - 1, 500)
        return [[-centre - np.log(exp_remainder(u, 1)), u * np.exp(-centre)]]

    def large_changes(self, centre: float, spread: float) -> Sequence[float]:
        """The shape is a rate of change in time, so its unit is 1 / the range of the times."""
        return [1.0, np.exp(-centre) / min(spread, 1)]

    def mean(self, log_rate: Any, shape: Any) -> Any:
        return np.where(shape < 0, np.inf, np.nan)


@rs.stored("riskset.family.gamma")
@dataclass(frozen=True)
class Gamma(LogLocationScale):
    """f(t) ∝ t^(shape − 1) exp(−t / scale). It is the generalised gamma with σ = Q = 1 / √shape."""

    name = "gamma"
    parameters = ("log scale", "log shape")

    def parts(self, log_scale: Any, log_shape: Any) -> tuple[Any, Any, StandardDistribution]:
        return log_scale + log_shape, 0.5 * log_shape, LogGamma(np.exp(-0.5 * log_shape))

    def starts(self, centre: float, spread: float) -> Starts:
        return [[centre + 2 * np.log(spread), -2 * np.log(spread)]]

    def mean(self, log_scale: Any, log_shape: Any) -> Any:
        return np.exp(log_scale + log_shape)


@rs.stored("riskset.family.generalized-gamma")
@dataclass(frozen=True)
class GeneralizedGamma(LogLocationScale):
    """log T = μ + σW, with W log-gamma of shape Q (Prentice 1974, Biometrika 61, 539-544).

    Q = 1 is the Weibull, Q = 0 the log-normal, and Q = σ the gamma. The mean is infinite if σQ ≤ −1.
    """

    name = "generalised gamma"
    parameters = ("mu", "log sigma", "Q")
    # Nearer to Q = 0 the formula for the mean is a difference of huge numbers.
    least_for_mean: ClassVar[float] = 0.01

    def parts(self, mu: Any, log_sigma: Any, Q: Any) -> tuple[Any, Any, StandardDistribution]:
        return mu, -log_sigma, LogGamma(Q)

    def starts(self, centre: float, spread: float) -> Starts:
        """Times with two peaks give the likelihood a maximum on either side of Q = 0, and often far from it."""
        near = [[centre, np.log(spread), Q] for Q in (1.0, -1.0)]
        return near + [[centre + np.sign(Q) * spread, np.log(spread / 2), Q] for Q in (3.0, -3.0)]

    def mean(self, mu: Any, log_sigma: Any, Q: Any) -> Any:
        """exp(μ) Γ(k + r) / (Γ(k) kʳ), with k = 1 / Q² and r = σ / Q."""
        from scipy.special import gammaln

        k, r = np.float_power(Q, -2), np.exp(log_sigma) / Q
        mean = np.where(k + r > 0, np.exp(mu + gammaln(k + r) - gammaln(k) - r * np.log(k)), np.inf)
        return np.where(np.abs(Q) < self.least_for_mean, np.nan, mean)


FAMILIES: dict[str, Family] = {
    "exponential": Exponential(),
    "weibull": Weibull(),
    "lognormal": LogNormal(),
    "loglogistic": LogLogistic(),
    "gompertz": Gompertz(),
    "gamma": Gamma(),
    "generalized-gamma": GeneralizedGamma(),
}
