"""The standard distributions of W in log T = location + scale × W, which are also the spline model's three scales."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class StandardDistribution(ABC):
    """A distribution on all real numbers, with no parameters."""

    @abstractmethod
    def log_density(self, w: Any) -> Any: ...

    @abstractmethod
    def log_survival(self, w: Any) -> Any: ...

    def log_hazard(self, w: Any) -> Any:
        return self.log_density(w) - self.log_survival(w)


class ExtremeValue(StandardDistribution):
    """S(w) = exp(−eʷ), so w is the log cumulative hazard."""

    def log_density(self, w: Any) -> Any:
        return w - np.exp(w)

    def log_survival(self, w: Any) -> Any:
        return -np.exp(w)

    def log_hazard(self, w: Any) -> Any:
        return w


class Logistic(StandardDistribution):
    """S(w) = 1 / (1 + eʷ), so w is the log odds of having had the event."""

    def log_density(self, w: Any) -> Any:
        return w + 2 * self.log_survival(w)

    def log_survival(self, w: Any) -> Any:
        return -np.logaddexp(0.0, w)


class Normal(StandardDistribution):
    """S(w) = Φ(−w)."""

    def log_density(self, w: Any) -> Any:
        return -0.5 * np.square(w) - LOG_ROOT_TWO_PI

    def log_survival(self, w: Any) -> Any:
        from scipy.special import log_ndtr

        return log_ndtr(-w)
