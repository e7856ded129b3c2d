"""Residuals of a fitted distribution, which rest on the fact that H(T) − H(entry) is a unit exponential."""

import numpy as np

from riskset.data.outcome import Outcome
from riskset.numerics.arrays import Floats
from riskset.numerics.special import exp_remainder

FROM_HAZARDS = ("martingale", "deviance", "cox-snell")


def residuals_from_hazards(kind: str, hazards: Floats, y: Outcome) -> Floats:
    """A residual for each row, from rows × 3 of its cumulative hazard at `y.entry`, `y.lower` and `y.time`.

    The Cox-Snell residual r is the hazard gathered from entry until the event or censoring. For an event in an interval
    that spans the hazard d, it is its expected value (Farrington 2000, Biometrics 56, 473-482):

        r = H(lower) − H(entry) + 1 − d / (eᵈ − 1).

    With δ = 1 for an event, the martingale residual is m = δ − r, and the deviance residual is
    sign(m) √(−2 (m + δ log r)).
    """
    at_entry, at_lower, at_time = hazards.T
    with np.errstate(all="ignore"):
        within = np.where(y.in_interval, 1 - 1 / exp_remainder(np.minimum(at_time - at_lower, 700), 1), 0)
        cox_snell = at_lower - at_entry + within
        martingale = y.event - cox_snell
        if kind == "deviance":
            squared = -2 * (martingale + np.where(y.event, np.log(cox_snell), 0))
            return np.sign(martingale) * np.sqrt(np.maximum(squared, 0))
    return martingale if kind == "martingale" else cox_snell
