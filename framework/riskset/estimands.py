"""What a model estimates, what a curve shows, and what data a model can take."""

from enum import Enum, Flag, auto

from riskset.storage import stored


@stored("riskset.estimand")
class Estimand(Enum):
    """The quantity that a fit describes. It decides which questions the fit can answer."""

    HAZARD = "hazard"
    CAUSE_SPECIFIC_HAZARD = "cause-specific hazard"
    CUMULATIVE_INCIDENCE = "cumulative incidence"

    def __str__(self) -> str:
        return self.value

    @property
    def ratio_name(self) -> str:
        """What exp(coefficient) is called in a proportional model of this estimand."""
        return "subdistribution hazard ratio" if self is self.CUMULATIVE_INCIDENCE else f"{self} ratio"


@stored("riskset.quantity")
class Quantity(Enum):
    """What the values of a curve are."""

    SURVIVAL = "survival"
    CUMULATIVE_HAZARD = "cumulative hazard"
    INCIDENCE = "cumulative incidence"
    HAZARD = "hazard"

    def __str__(self) -> str:
        return self.value

    @property
    def is_probability(self) -> bool:
        return self in (Quantity.SURVIVAL, Quantity.INCIDENCE)

    @property
    def start(self) -> float:
        """The value before the first event."""
        return 1.0 if self is self.SURVIVAL else 0.0


@stored("riskset.supports")
class Supports(Flag):
    """The kinds of data that a model handles. The framework refuses the rest."""

    NOTHING = 0
    WEIGHTS = auto()
    ENTRY = auto()
    STRATA = auto()
    OFFSET = auto()
    MISSING = auto()
    CATEGORIES = auto()
    SPARSE = auto()
    INTERVALS = auto()
