"""How survival and each incidence respond to each step of the hazards."""

import numpy as np

from riskset.numerics.arrays import Floats, Ints


def state_sensitivity(hazards: Floats, states: Floats, state: int, passed: Ints, exponential: bool) -> Floats:
    """Causes × steps × m: the derivative of one row's survival (state 0) or incidence after each `passed` steps.

    Args:
        hazards: Steps × causes.
        states: (1 + steps) × (1 + causes), from time 0 on.
    """
    hazards = np.minimum(hazards, 1e100)
    is_own = np.arange(1, hazards.shape[1] + 1) == state
    own = hazards @ is_own
    with np.errstate(divide="ignore", invalid="ignore"):
        # The derivatives, in each cause's step, of the chance of this cause and of the chance of any.
        if exponential:
            total = hazards.sum(axis=1, keepdims=True)
            rate = np.where(total > 0, -np.expm1(-total) / total, 1)
            of_any = np.exp(-total) + 0 * hazards
            of_own = is_own * rate + np.where(total > 0, own[:, None] / total * (of_any - rate), 0)
        else:
            total = -np.expm1(-hazards).sum(axis=1, keepdims=True)
            of_any = np.exp(-hazards) * (total <= 1)
            of_own = np.exp(-hazards) * np.where(total <= 1, is_own, (is_own + np.expm1(-own)[:, None] / total) / total)
        # What becomes of those who get through each step.
        later = states[passed, state] - (states[1:, state, None] if state else 0)
        later = np.where(states[1:, :1] > 0, later / states[1:, :1], 0)
    reached = states[:-1, :1] * (np.arange(len(hazards))[:, None] < passed)
    return reached * (of_own.T[:, :, None] - of_any.T[:, :, None] * later)
