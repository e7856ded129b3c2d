"""The area under each curve between that row's own two times, found in blocks of rows."""

import numpy as np

from riskset.curves.evaluator import BLOCK_CELLS, Evaluator
from riskset.numerics.arrays import Floats, Ints, row_blocks
from riskset.numerics.quadrature import integrate, integrate_to_infinity


def areas(evaluator: Evaluator, low: Floats, high: Floats, last_known: float) -> Floats:
    """∫ from `low[i]` to `high[i]` of curve i. `high` may be infinite, and `last_known` sets the scale of that tail."""
    result = np.full(len(low), np.nan)
    if (endless := np.isinf(high)).any():
        whole = evaluator.whole_areas()
        result = np.where(endless & ((low == 0) | np.isinf(whole)), whole, np.nan)
    unknown = np.flatnonzero(np.isnan(result))
    order = unknown[np.argsort(low[unknown], kind="stable")]
    knots = evaluator.knots
    pieces = np.searchsorted(knots, high) - np.searchsorted(knots, low) + 1
    cells = BLOCK_CELLS if evaluator.is_step else BLOCK_CELLS // 8
    # Rows that start at similar times need the same knots.
    for block in row_blocks(len(order), len(knots) + 1 if evaluator.is_step else int(pieces.max(initial=1)), cells):
        rows = order[block]
        if evaluator.is_step:
            result[rows] = _under_steps(evaluator[rows], low[rows], high[rows])
        else:
            result[rows] = _under_slopes(evaluator[rows], low[rows], high[rows], last_known)
    return result


def _under_steps(evaluator: Evaluator, low: Floats, high: Floats) -> Floats:
    """The sum of each step's height times the part of its width that lies within the row's limits."""
    knots = evaluator.knots
    starts = np.append(low.min(), knots[(low.min() < knots) & (knots < high.max())])
    stops, heights = np.append(starts[1:], np.inf), evaluator.values(starts)
    if (low == low[0]).all() and (high == high[0]).all():
        low, high = low[:1], high[:1]
    widths = np.maximum(np.minimum(stops, high[:, None]) - np.maximum(starts, low[:, None]), 0)
    # A last step of height 0 has no area, however far it goes.
    last = heights[:, -1] * np.where(heights[:, -1] == 0, 0, widths[:, -1])
    return np.einsum("ij,ij->i", heights[:, :-1], widths[:, :-1]) + last


def _under_slopes(evaluator: Evaluator, low: Floats, high: Floats, last_known: float) -> Floats:
    def integrand(rows: Ints, times: Floats) -> Floats:
        return evaluator[rows].values_by_row(times)

    endless = np.isinf(high)
    high = np.where(endless, np.maximum(low, last_known or 1.0), high)
    # One panel for each row and each stretch between knots that its limits overlap.
    edges = np.concatenate([[-np.inf], evaluator.knots, [np.inf]])
    first = np.searchsorted(edges, low, side="right") - 1
    counts = np.maximum(np.searchsorted(edges, high) - first, 0)
    rows = np.repeat(np.arange(len(low)), counts)
    stretch = first[rows] + np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    starts, stops = np.maximum(edges[stretch], low[rows]), np.minimum(edges[stretch + 1], high[rows])
    total = integrate(integrand, rows, starts, stops, np.zeros(len(low)))
    return integrate_to_infinity(integrand, np.flatnonzero(endless), high[endless], total) if endless.any() else total
