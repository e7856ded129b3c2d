"""True curves to simulate from: Weibull hazards with known effects, or the curves of a fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset.models.returned_values import interpolate
from riskset_validation.simulation.predictors import standardised

if TYPE_CHECKING:
    import pandas as pd

FOLLOW_UP = 2.0
# Closest together near 0, where a hazard may be infinite.
GRID = FOLLOW_UP * np.linspace(0, 1, 161) ** 2
ROWS_TO_FIND_STEPS = 40


class Truth(Protocol):
    """Anything that gives every row its true curves."""

    def incidence(self, X: "pd.DataFrame", times: Floats) -> Floats:
        """The cumulative incidence, as causes × rows × times."""


@dataclass(frozen=True)
class WeibullTruth:
    """Cause k has the cumulative hazard Hₖ(t | x) = rates[k] × t^shape × exp(zβₖ), where z is x standardised.

    All causes have one shape, so the incidence of cause k is (Hₖ / H)(1 − exp(−H)), with H their sum.

    Attributes:
        effects: For each cause, the log hazard ratio for a standard deviation of each predictor that has an effect.
    """

    shape: float
    rates: Sequence[float]
    effects: Sequence[Mapping[str, float]] = ()

    def incidence(self, X: "pd.DataFrame", times: Floats) -> Floats:
        rates = np.outer(self.rates, np.ones(len(X)))
        for k, effects in enumerate(self.effects):
            for name, effect in effects.items():
                rates[k] *= np.exp(effect * standardised(X, name))
        total = rates.sum(axis=0)
        return (rates / total)[..., None] * -np.expm1(-np.outer(total, times**self.shape))


@dataclass(frozen=True)
class FittedTruth:
    """A fitted model's own curves. A few long steps are joined by straight lines, so that times come out untied.

    Attributes:
        steps: The times at which the model's curves jump, if there are only a few. Otherwise None.
    """

    model: rs.Model
    steps: Floats | None

    @classmethod
    def of(cls, model: rs.Model, X: "pd.DataFrame") -> "FittedTruth":
        if not model.capabilities.steps:
            return cls(model, None)
        steps = step_times(model, X.iloc[:ROWS_TO_FIND_STEPS])
        return cls(model, steps if len(steps) < len(GRID) else None)

    def incidence(self, X: "pd.DataFrame", times: Floats) -> Floats:
        if self.steps is None:
            return predicted_incidence(self.model, X, times)
        corners = np.union1d(0, self.steps)
        return interpolate(corners, predicted_incidence(self.model, X, corners), times)


def predicted_incidence(model: rs.Model, X: "pd.DataFrame", times: Floats) -> Floats:
    """Causes × rows × times. A model of one cause's hazard has no incidence, so 1 − exp(−H) stands for it."""
    if model.training_.competing:
        return -np.expm1(-model.predict_cumulative_hazard(X, times, extend=True).values)[None]
    return np.stack([model.predict_incidence(X, times, cause=cause, extend=True).values for cause in model.causes_])


def step_times(model: rs.Model, X: "pd.DataFrame") -> Floats:
    """The times at which some curve of a step model jumps, for some row of X."""
    predict = model.predict_cumulative_hazard if model.training_.competing else model.predict_incidence
    candidates = np.unique(np.concatenate([predict(X[:1], cause=cause).times for cause in model.causes_]))
    jumps = np.diff(predicted_incidence(model, X, candidates), prepend=0)
    return candidates[(np.abs(jumps) > 1e-9).any(axis=(0, 1))]
