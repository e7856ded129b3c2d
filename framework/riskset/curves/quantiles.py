"""The time at which each curve reaches a given share of events, found without an array of rows × times."""

from collections.abc import Callable

import numpy as np

from riskset.curves.delta_method import standard_error
from riskset.curves.evaluator import BLOCK_CELLS, Evaluator
from riskset.data.timeline import ROUNDING
from riskset.numerics.arrays import Floats, Ints, row_blocks
from riskset.numerics.intervals import hazard_interval

PROBES = 15
# A curve that extrapolates is followed through this many doublings of its last known time.
DOUBLINGS = 64
# The relative step in time by which a curve's slope is found.
TIME_STEP = 1e-5


class Crossing:
    """The search for the times at which `share`, a function of a surface of the curves, reaches `p`.

    Args:
        grid: Rising times that include all the evaluator's knots.
        share: Turns the surface into the share that has had the event, such as 1 − survival.
    """

    def __init__(
        self, evaluator: Evaluator, grid: Floats, surface: str, share: Callable[[Floats], Floats], p: float
    ) -> None:
        self.evaluator, self.grid, self.surface, self.share, self.p = evaluator, grid, surface, share, p

    def times(self, end: Floats) -> Floats:
        """For each row, the quantile; NaN if it is not reached by the row's `end` of follow-up."""
        found, everyone = np.empty(len(end)), np.arange(len(end))
        for block in row_blocks(len(end), PROBES, BLOCK_CELLS // 2):
            find = self._on_steps if self.evaluator.is_step else self._on_slopes
            found[block] = find(everyone[block], end[block])
        return np.where(found <= end, found, np.nan)

    def _on_steps(self, rows: Ints, end: Floats) -> Floats:
        """Where a curve is flat at exactly p, this is the middle of the flat part, as in R."""
        grid = np.append(self.grid, np.nan)
        found = grid[self._first_reaching(rows, self.grid, self.p - ROUNDING)]
        reached = np.flatnonzero(~np.isnan(found))
        flat = reached[self._shares(rows[reached], found[reached, None])[:, 0] < self.p + ROUNDING]
        leaves = grid[self._first_reaching(rows[flat], self.grid, self.p + ROUNDING)]
        found[flat] = (found[flat] + np.fmin(leaves, np.minimum(end[flat], self.grid[-1]))) / 2
        return found

    def _on_slopes(self, rows: Ints, end: Floats) -> Floats:
        """Bracket the quantile between two times of the grid, or two doublings past it, and then find the root."""
        from scipy.optimize.elementwise import find_root

        # The curve itself is monotone, so a few times bracket its root as surely as all of them.
        grid = self.grid[:: -(len(self.grid) // (3 * PROBES) + 1)][::-1] if self.surface == "values" else self.grid
        position = self._first_reaching(rows, grid, self.p)
        beyond = (grid[-1] or 1.0) * 2.0 ** np.arange(1, DOUBLINGS + 1)
        go_on = np.flatnonzero((position == len(grid)) & (end > grid[-1]))
        # A curve that only tends to p, as a cure model's may, never reaches it.
        crosses = self._first_reaching(rows[go_on], beyond, self.p + 1e-14) < len(beyond)
        position[go_on] += np.where(crosses, self._first_reaching(rows[go_on], beyond, self.p), len(beyond))
        edges = np.concatenate([[0], grid, beyond])
        position[(position == len(grid)) & ~(end > grid[-1])] = len(edges) - 1
        found, reached = np.full(len(rows), np.nan), np.flatnonzero(position < len(edges) - 1)
        if len(reached) == 0:
            return found

        def excess(times: Floats, which: Ints) -> Floats:
            return self._shares(which.astype(np.intp), times[:, None])[:, 0] - self.p

        low, high = edges[position[reached]], edges[position[reached] + 1]
        root = find_root(excess, (low, high), args=(rows[reached],), tolerances={"xrtol": 1e-13})
        # There is no sign change only where the curve is at p from the start, or reaches it at `high` to rounding.
        found[reached] = np.where(np.isnan(root.x), np.where(root.f_bracket[0] >= 0, low, high), root.x)
        return found

    def _first_reaching(self, rows: Ints, grid: Floats, level: float) -> Ints:
        """For each row, the first position on `grid` at which its share is at least `level`; else len(grid)."""
        # The ends of an interval need not be monotone, so there every time has to be looked at.
        if self.surface != "values" or len(grid) <= 4 * PROBES or len(rows) * len(grid) <= BLOCK_CELLS // 8:
            first = np.empty(len(rows), dtype=np.intp)
            for block in row_blocks(len(rows), len(grid), BLOCK_CELLS):
                own = self.evaluator[rows[block]]
                surface = own.values(grid) if self.surface == "values" else own.surfaces(grid)[self.surface]
                holds = self.share(surface) >= level
                first[block] = np.where(holds.any(axis=1), holds.argmax(axis=1), len(grid))
            return first

        # The answer lies in (below, above]. Each round probes that range evenly, and keeps one piece of it.
        below, above = np.full(len(rows), -1), np.full(len(rows), len(grid))
        while len(unsettled := np.flatnonzero(above - below > 1)):
            low, high = below[unsettled, None], above[unsettled, None]
            probes = low + 1 + (high - low - 1) * np.arange(1, PROBES + 1) // (PROBES + 1)
            holds = self._shares(rows[unsettled], grid[probes]) >= level
            first = np.where(holds.any(axis=1), holds.argmax(axis=1), PROBES)
            edges, each = np.hstack([low, probes, high]), np.arange(len(unsettled))
            below[unsettled], above[unsettled] = edges[each, first], edges[each, first + 1]
        return above

    def _shares(self, rows: Ints, times: Floats) -> Floats:
        if len(rows) == 0:
            return np.empty(times.shape)
        return self.share(self.evaluator[rows].values_by_row(times, self.surface))


def normal_interval_in_log_time(
    evaluator: Evaluator, quantile: Floats, start: Floats, level: float
) -> tuple[Floats, Floats]:
    """For parametric curves: an interval that is normal in the log of each row's time from `start` to its `quantile`.

    If the curve F moves by δ at the quantile t, then t moves by δ / F′(t). So its error is that of F(t), over |F′(t)|.
    """
    rows, se = np.flatnonzero(~np.isnan(quantile)), np.full(len(quantile), np.nan)
    own, times, step = evaluator[rows], quantile[rows, None], TIME_STEP * (quantile - start)[rows, None]
    around = own.values_by_row(times + step * [-1, 1])
    of_curve = standard_error(lambda distances: own.moved(distances).values_by_row(times), own.directions)
    with np.errstate(divide="ignore", invalid="ignore"):
        se[rows] = (of_curve * 2 * step / np.abs(np.diff(around)))[:, 0]
    lower, upper = hazard_interval(quantile - start, se, level, "log")
    return start + lower, start + upper
