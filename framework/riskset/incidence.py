"""From cause-specific hazards to event-free survival and cumulative incidence."""

import numpy as np

from riskset.arrays import Floats


def step_probabilities(hazard_steps: Floats, exponential: bool) -> Floats:
    """The chance of each cause at each step for someone still event-free. Causes go along the first axis.

    By default cause k has p = 1 − exp(−hₖ), and these are scaled down only if they sum above 1. The
    `exponential` form has the causes compete throughout the step: p = (hₖ / h)(1 − exp(−h)), h = Σ hₖ.
    """
    if exponential:
        steps = np.minimum(hazard_steps, 1e300)
        total = steps.sum(axis=0)
        return steps * (-np.expm1(-total) / np.maximum(total, np.finfo(np.float64).tiny))
    probabilities = -np.expm1(-hazard_steps)
    probabilities /= np.maximum(probabilities.sum(axis=0), 1)
    return probabilities


def state_probabilities(probabilities: Floats) -> Floats:
    """(1 + causes) × rows × (1 + steps): event-free survival, then each incidence, from time 0 on."""
    causes, rows, steps = probabilities.shape
    states = np.zeros((causes + 1, rows, steps + 1))
    states[0, :, 0] = 1
    np.cumprod(np.maximum(1 - probabilities.sum(axis=0), 0), axis=1, out=states[0, :, 1:])
    np.cumsum(probabilities * states[0, :, :-1], axis=2, out=states[1:, :, 1:])
    return np.minimum(states, 1, out=states)
