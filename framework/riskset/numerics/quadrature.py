"""Many integrals at once, each with its own limits.

SciPy's vector routines either share their limits and panels between all integrals, or need integrands with no kink.
Curves have a limit for each row, and may be piecewise, so each integral here halves its own panels.
"""

from collections.abc import Callable

import numpy as np

from riskset.numerics.arrays import Floats, Ints, row_blocks, sum_by

# `integrand(which, x)` gives the functions numbered `which` at the points x, which are len(which) × m.
Integrand = Callable[[Ints, Floats], Floats]

TOLERANCE = 1e-11
MAX_HALVINGS = 200
BLOCK_CELLS = 2**20
# A tail is followed through panels that each end at GROWTH times their start, up to about 1e60 times its start.
GROWTH, TAIL_PANELS = 4.0, 100


def clenshaw_curtis(count: int) -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1] of the rule with `count` Chebyshev points, both ends included."""
    nodes = -np.cos(np.pi * np.arange(count) / (count - 1))
    integrals = [2 / (1 - degree**2) if degree % 2 == 0 else 0.0 for degree in range(count)]
    weights = np.linalg.solve(np.polynomial.chebyshev.chebvander(nodes, count - 1).T, integrals)
    return (nodes + 1) / 2, weights / 2


def integrate(integrand: Integrand, which: Ints, low: Floats, high: Floats, so_far: Floats) -> Floats:
    """`so_far`, plus the integral of function `which[j]` from `low[j]` to `high[j]` for each panel j.

    No function may be negative. A panel is halved until rules with 9 and 17 nodes agree to `TOLERANCE` times the
    function's whole integral. The nodes include both ends, so a monotone function cannot drop unseen between them.
    """
    nodes, weights = clenshaw_curtis(17)
    coarse_weights, total = clenshaw_curtis(9)[1], so_far.copy()
    for halvings in range(MAX_HALVINGS + 1):
        fine, coarse, width = np.empty(len(which)), np.empty(len(which)), high - low
        for block in row_blocks(len(which), len(nodes), BLOCK_CELLS):
            points = low[block, None] + width[block, None] * nodes
            points[:, -1] = np.nextafter(high[block], low[block])  # A jump at the very end is not the panel's.
            values = integrand(which[block], points)
            fine[block], coarse[block] = values @ weights * width[block], values[:, ::2] @ coarse_weights * width[block]
        estimate = total + sum_by(which, fine, len(total))
        unsettled = (np.abs(fine - coarse) > TOLERANCE * estimate[which]) & (halvings < MAX_HALVINGS)
        total += sum_by(which[~unsettled], fine[~unsettled], len(total))
        if not unsettled.any():
            break
        low, middle, high = low[unsettled], (low + width / 2)[unsettled], high[unsettled]
        which, low, high = np.tile(which[unsettled], 2), np.append(low, middle), np.append(middle, high)
    return total


def integrate_to_infinity(integrand: Integrand, which: Ints, start: Floats, so_far: Floats) -> Floats:
    """As `integrate`, from each `start`, which is above 0, to infinity. The functions are monotone.

    If a function is a power of x, its panels form a geometric series, whose sum is infinite unless they shrink. A tail
    is taken to be one once that sum has settled, or after the last panel.
    """
    total, last, last_sum = so_far, np.zeros(len(which)), np.full(len(which), np.inf)
    for panel in range(TAIL_PANELS):
        before, total = total, integrate(integrand, which, start, start * GROWTH, total)
        gained = (total - before)[which]
        ratio = np.divide(gained, last, out=np.ones(len(which)), where=last > 0)
        shrinks = ratio < 1 - 1e-6
        series_sum = np.where(shrinks, total[which] + gained * ratio / np.where(shrinks, 1 - ratio, 1), np.inf)
        is_negligible = (gained <= TOLERANCE / 100 * total[which]) & (total[which] > 0)
        is_series = shrinks & np.isclose(series_sum, last_sum, rtol=TOLERANCE / 10, atol=0)
        is_series |= (panel == TAIL_PANELS - 1) & (gained > 0) & ~is_negligible
        total[which[is_series]] = series_sum[is_series]
        left = ~(is_negligible | is_series)
        which, start, last, last_sum = which[left], start[left] * GROWTH, gained[left], series_sum[left]
        if len(which) == 0:
            break
    return total
