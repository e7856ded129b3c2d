"""How survival and each incidence respond to each step of the hazards, for the delta method.

At step k, someone who is event-free has the chance p_c(k) of cause c, and p(k) = Σ p_c(k) of any. Then survival is
S(t) = Π (1 − p(k)), and incidence is F_c(t) = Σ S(k − 1) p_c(k), both over k ≤ t. For a hazard h at a step k ≤ t,

    ∂S(t)/∂h   = −S(k − 1) ∂p(k)/∂h × S(t) / S(k),
    ∂F_c(t)/∂h =  S(k − 1) [∂p_c(k)/∂h − ∂p(k)/∂h × (F_c(t) − F_c(k)) / S(k)].

A higher hazard adds cases at its own step, and takes away those who would have become cases later. This is Duhamel's
equation for the product integral: see Gill and Johansen (1990), Annals of Statistics 18, 1501-1555.
"""

import numpy as np

from riskset.numerics.arrays import Floats, Ints


def state_sensitivity(hazards: Floats, states: Floats, state: int, passed: Ints, exponential: bool) -> Floats:
    """Causes × steps × m: the derivative of one row's survival (state 0) or incidence after each `passed` steps.

    Args:
        hazards: Steps × causes.
        states: (1 + steps) × (1 + causes): S and each F, from time 0 on.
        state: 0 for survival, or a cause from 1.
        passed: For each of m times, the number of steps up to it.
        exponential: How hazards become chances, as in `product_integral.step_through`.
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
        # Steps × m: the chance of being in the state at each time, for those who are event-free after each step.
        later = states[passed, state] - (states[1:, state, None] if state else 0)
        later = np.where(states[1:, :1] > 0, later / states[1:, :1], 0)
    # Steps × m: S(k − 1), or 0 for a step that comes after the time.
    reached = states[:-1, :1] * (np.arange(len(hazards))[:, None] < passed)
    return reached * (of_own.T[:, :, None] - of_any.T[:, :, None] * later)
