"""The step from hazards to event-free survival and incidence, for many rows at once.

If pₖ(t) is the chance of cause k at step t for someone who is still event-free, then from S = 1 and every Fₖ = 0,

    Fₖ(t) = Fₖ(t − 1) + S(t − 1) pₖ(t),    S(t) = S(t − 1) (1 − Σₖ pₖ(t)).

So S and the Fₖ always sum to 1. This is the product integral of Aalen and Johansen (1978), Scandinavian Journal of
Statistics 5, 141-150, for competing risks. A model's hazard step can exceed 1, so it is first turned into a chance.
"""

import numpy as np

from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.kernels import kernel

# Up to here, seven terms of the series for 1 − exp(−h) are exact to rounding error.
SMALL = 0.02


@kernel
def _chances(hazard: Floats, chance: Floats) -> None:
    """1 − exp(−h). Most steps are small, and there the series is exact and runs on several rows at a time."""
    large = 0
    for i in range(len(hazard)):
        h = hazard[i]
        chance[i] = h * (1 - h * (1 / 2 - h * (1 / 6 - h * (1 / 24 - h * (1 / 120 - h * (1 / 720 - h * (1 / 5040)))))))
        large += h > SMALL
    if large:
        for i in range(len(hazard)):
            if hazard[i] > SMALL:
                chance[i] = -np.expm1(-hazard[i])


@kernel
def step_through(steps: Floats, risk: Floats, exponential: bool, wanted: Ints) -> Floats:
    """Times × (1 + causes) × rows of survival and each incidence, after each of the rising `wanted` numbers of steps.

    Cause k's hazard step is `risk[k, i] * steps[t, k, i]`, where the last axis of `steps` may have length 1. Its
    chance is 1 − exp(−hₖ), and the chances are scaled down only if they sum above 1. The `exponential` form has the
    causes compete throughout the step: the chance is (hₖ / h)(1 − exp(−h)), with h = Σ hₖ.

    Args:
        steps: Steps × causes × (rows or 1) of baseline hazard.
        risk: Causes × rows of relative risk.
    """
    causes, rows = risk.shape
    states, state = np.empty((len(wanted), causes + 1, rows)), np.zeros((causes + 1, rows))
    alive, shared = state[0], steps.shape[2] == 1
    alive[:] = 1
    share, hazard, total, leaving = np.empty((causes, rows)), np.empty(rows), np.empty(rows), np.empty(rows)
    active, done = np.empty(causes, dtype=np.intp), 0
    for position in range(len(wanted)):
        for t in range(done, wanted[position]):
            count = 0
            for k in range(causes):
                if not shared or steps[t, k, 0] > 0:
                    active[count] = k
                    count += 1
            for k in active[:count]:
                own, step, scale = share[k] if exponential else hazard, steps[t, k], risk[k]
                if shared:
                    common = step[0]
                    for i in range(rows):
                        own[i] = min(scale[i] * common, 1e300)
                else:
                    for i in range(rows):
                        own[i] = min(scale[i] * step[i], 1e300)
                if not exponential:
                    _chances(hazard, share[k])
            if count == 1 and not exponential:
                chance, incidence = share[active[0]], state[active[0] + 1]
                for i in range(rows):
                    lost = alive[i] * chance[i]
                    incidence[i] += lost
                    alive[i] -= lost
            elif count:
                _compete(state, share, active[:count], exponential, total, leaving)
        done = wanted[position]
        for k in range(causes + 1):
            for i in range(rows):
                states[position, k, i] = min(state[k, i], 1.0)
    return states


@kernel
def _compete(state: Floats, share: Floats, active: Ints, exponential: bool, total: Floats, leaving: Floats) -> None:
    """Take one step, splitting those who leave among the `active` causes in proportion to their shares.

    `state` is (1 + causes) × rows. `share` is causes × rows: of hazards in the `exponential` form, and otherwise of
    chances. `total` and `leaving` are room for one value for each row.
    """
    alive = state[0]
    total[:] = 0
    for k in active:
        for i in range(len(total)):
            total[i] += share[k, i]
    if exponential:
        _chances(total, leaving)
    for i in range(len(total)):
        lost = alive[i] * (leaving[i] if exponential else min(total[i], 1.0))
        alive[i] -= lost
        leaving[i] = lost / max(total[i], 1e-300)
    for k in active:
        for i in range(len(total)):
            state[k + 1, i] += leaving[i] * share[k, i]
