"""What a family of distributions has to say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from riskset.errors import PluginError
from riskset.numerics.arrays import Floats
from riskset.numerics.jets import Jet


class Family(ABC):
    """Distributions of a positive time. Write `parameters`, `log_density`, `log_survival` and `starts`.

    Every parameter ranges over all real numbers, so one that must be positive is given as its logarithm. The first is
    the location, on which the predictors and any offset act. The second is the shape.

    The formulas receive the times and then each parameter, as numbers or arrays that broadcast together. In a fit the
    parameters are jets, which work out the formulas' exact derivatives as they go. So use only arithmetic, `np.where`,
    NumPy's `exp`, `expm1`, `log`, `log1p`, `logaddexp`, `sqrt` and `square`, and SciPy's `log_ndtr` and `gammaln`.

    Attributes:
        name: What summaries call it.
        parameters: The parameters' names.
        ratio_name: What exp(coefficient) is. By default the location is the log of a factor that stretches time.
        delays_events: Whether a higher location means later events.
        is_proportional: Whether the location multiplies the hazard by a constant. Then write `log_hazard_ratio`.
        has_density_at_zero: Whether the density at time 0 is finite and positive, so that an event there is possible.
    """

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]
    ratio_name: ClassVar[str] = "time ratio"
    delays_events: ClassVar[bool] = True
    is_proportional: ClassVar[bool] = False
    has_density_at_zero: ClassVar[bool] = False

    @abstractmethod
    def log_density(self, t: Any, *parameters: Any) -> Any:
        """log f(t)."""

    @abstractmethod
    def log_survival(self, t: Any, *parameters: Any) -> Any:
        """log S(t), for t > 0."""

    @abstractmethod
    def starts(self, centre: float, spread: float) -> Sequence[Sequence[float]]:
        """Parameters under which log T has roughly this centre and spread.

        Give several if the likelihood can have several maxima. The fit climbs from each, and keeps the highest.
        """

    # The rest is optional.

    @property
    def origin(self) -> float:
        """The time from which predictions gather hazard. Curves are conditional on surviving until then."""
        return 0.0

    def log_hazard(self, t: Any, *parameters: Any) -> Any:
        """log h(t) = log f − log S. That difference loses digits once −log S is huge, and a formula does not."""
        return self.log_density(t, *parameters) - self.log_survival(t, *parameters)

    def mean(self, *parameters: Any) -> Any:
        """The mean time, which may be `np.inf`. Where it is NaN, survival is integrated numerically."""
        return np.nan

    def log_hazard_ratio(self, coefficient: Any, *others: Any) -> Any:
        """Under proportional hazards, the log ratio that follows from a coefficient and the other parameters."""
        return coefficient

    def large_changes(self, centre: float, spread: float) -> Sequence[float]:
        """For each parameter, the size of a large change. Write it if a parameter has a unit of time."""
        return [1.0] * len(self.parameters)

    def prepare(self, t: Floats) -> Any:
        """What the formulas receive in place of the times. A fit works it out once."""
        return t


@np.errstate(all="ignore")
def check_family(family: Family) -> None:
    """Raise `PluginError` if a family's formulas disagree with each other, or with what it says of its location."""
    name, times = type(family).__name__, np.array([0.6, 1.0, 1.7])
    location, *others = np.add(family.starts(0.0, 1.0)[0], 0.1)

    def hazard(times: Floats, shift: float = 0.0) -> Floats:
        return -family.log_survival(family.prepare(times), location + shift, *others)

    def require(got: Any, expected: Any, fault: str) -> None:
        if not np.allclose(got, expected, rtol=1e-5, atol=0):
            raise PluginError(f"In the family {name}, {fault}")

    rate = (hazard(times * (1 + 1e-5)) - hazard(times * (1 - 1e-5))) / (2e-5 * times)
    density = np.exp(family.log_density(family.prepare(times), location, *others))
    require(density, rate * np.exp(-hazard(times)), "the density is not −dS/dt. Is a factor such as 1 / t missing?")
    require(np.exp(family.log_hazard(family.prepare(times), location, *others)), rate, "the hazard is not f / S.")
    if family.ratio_name == "time ratio":
        require(
            hazard(times * np.e, 1.0),
            hazard(times),
            "adding 1 to the first parameter does not stretch time by e, so its coefficients are no log time ratios. "
            "Change that parameter, or set ratio_name, delays_events and is_proportional.",
        )
    require(hazard(times, 0.5) < hazard(times), family.delays_events, "delays_events has the wrong direction.")
    if family.is_proportional:
        ratio = np.exp(family.log_hazard_ratio(0.5, *others))
        require(hazard(times, 0.5), ratio * hazard(times), "the location does not act as log_hazard_ratio says.")
    try:
        for formula in (family.log_density, family.log_survival):
            formula(family.prepare(times), *Jet.variables([np.full(len(times), location), *others]))
    except (TypeError, ValueError) as error:
        raise PluginError(
            f"The formulas of the family {name} cannot take jets ({error}). They may use arithmetic and the functions "
            "that riskset.backend.Family lists, but not scipy.stats or an `if` on a parameter."
        ) from error
