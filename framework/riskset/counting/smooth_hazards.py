"""How smooth hazards share the events of a stretch of time, or panel, among their causes.

For someone who is event-free at a, the chance of cause k by b is

    pₖ = ∫ₐᵇ exp(−(H(u) − H(a))) dHₖ(u),    H = Σₖ Hₖ.

Only the cumulative hazards are known, so each Hₖ is replaced by the polynomial through its values at the panel's
Gauss-Lobatto nodes, whose slope gives dHₖ (Trefethen 2000, Spectral Methods in MATLAB, chapters 6 and 12). The rule
only sets the shares pₖ / Σ pₖ. Their sum is 1 − exp(−(H(b) − H(a))) exactly.
"""

from functools import cache

import numpy as np

from riskset.numerics.arrays import Floats

NODES = 7
EVEN_PANELS = 128


def panel_edges(follow_up: float, until: float) -> Floats:
    """Rising times from 0, past `until`. They crowd towards 0, where a hazard may be infinite, and widen at the end."""
    doublings_beyond = np.log2(max(until / follow_up, 1))
    powers = [np.arange(-50, -20), np.arange(-20, -5, 1 / 4), np.arange(0, doublings_beyond + 1 / 8, 1 / 8)]
    return follow_up * np.union1d(np.linspace(0, 1, EVEN_PANELS + 1), 2.0 ** np.concatenate(powers))


def panel_nodes(starts: Floats, stops: Floats) -> Floats:
    """Panels × `NODES`: the times at which `share_panels` needs the hazards."""
    nodes = starts[:, None] + (stops - starts)[:, None] * _rule()[0]
    nodes[:, -1] = stops
    return nodes


def share_panels(hazards: Floats) -> Floats:
    """Each panel's total hazard, split in proportion to the causes' chances pₖ.

    `hazards` is causes × ... × `NODES` of cumulative hazards. The result lacks the last axis.
    """
    _, weighted_slopes = _rule()
    with np.errstate(invalid="ignore", over="ignore"):  # Once survival is 0, the hazards are infinite.
        gathered = np.minimum(np.fmax(hazards - hazards[..., :1], 0), 1e300)
        chances = np.fmax((np.exp(-gathered.sum(axis=0)) * (gathered @ weighted_slopes.T)).sum(axis=-1), 0)
    steps = gathered[..., -1]
    # No polynomial follows a hazard that empties the panel at once. The steps themselves then give the shares.
    chances = np.where((steps.sum(axis=0) > 30) | (chances.sum(axis=0) == 0), steps, chances)
    total = chances.sum(axis=0)
    return np.divide(chances, total, out=np.zeros(steps.shape), where=total > 0) * steps.sum(axis=0)


@cache
def _rule() -> tuple[Floats, Floats]:
    """The nodes on [0, 1]; and the matrix that takes values there to slopes there, times the quadrature's weights."""
    from numpy.polynomial import Legendre, legendre

    top = Legendre.basis(NODES - 1)
    x = np.concatenate([[-1], top.deriv().roots(), [1]])
    weights = 2 / (NODES * (NODES - 1) * top(x) ** 2)
    slopes_of_basis = np.column_stack([Legendre.basis(degree).deriv()(x) for degree in range(NODES)])
    slopes = slopes_of_basis @ np.linalg.inv(legendre.legvander(x, NODES - 1))
    return (x + 1) / 2, weights[:, None] * slopes
