"""Event-free survival and incidence when some or all of the causes' hazards are smooth.

Time is cut into panels. Step hazards jump at their edges, and smooth hazards act within them. The two kinds of move go
through the product integral in turn, and a last partial panel leads from an edge to each time that was asked for.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.smooth_hazards import NODES, panel_nodes, share_panels
from riskset.curves.evaluator import values_by_row
from riskset.data.design import Design
from riskset.models.interface import refuse_impossible_given
from riskset.numerics.arrays import Floats, Ints, row_blocks

if TYPE_CHECKING:
    from riskset.models.cause_specific import CauseSpecificInterface


@dataclass(frozen=True)
class SmoothIncidence:
    """The probabilities of one model's states, on panels with these rising `edges`, which start at 0."""

    interface: "CauseSpecificInterface"
    edges: Floats

    def values(self, design: Design, state: int, times: Floats, given: Floats | None) -> Floats:
        """Rows × times of the probability of one state: 0 for event-free, and k for cause k."""
        if given is not None:
            self._refuse_impossible(design, given)
        cells = (len(self.edges) + len(times)) * NODES * len(self.interface.model.causes_)
        values = np.empty((len(design), len(times)))
        for rows in row_blocks(len(design), cells, 2**20):
            values[rows] = self._block(design[rows], state, times, None if given is None else given[rows])
        return values

    def _block(self, design: Design, state: int, times: Floats, given: Floats | None) -> Floats:
        """With e the last edge at or before t: S(t) = S(e) exp(−h) and Fₖ(t) = Fₖ(e) + S(e) pₖ.

        h is the smooth hazard gathered in (e, t], and pₖ the chance of cause k there.
        """
        last_edge = np.searchsorted(self.edges, times, side="right") - 1
        at_edge = self._states_at_edges(design, last_edge, given)
        shares = self._within(design, self.edges[last_edge], times, given)
        survival = at_edge[0]
        if state == 0:
            return survival * np.exp(-shares.sum(axis=0))
        return np.minimum(at_edge[state] + survival * _chances(shares)[state - 1], 1)

    def _states_at_edges(self, design: Design, wanted: Ints, given: Floats | None) -> Floats:
        """States × rows × the `wanted` edges, by position, of the probabilities just after any jump there."""
        from riskset.counting.product_integral import step_through

        panels = self._within(design, self.edges[:-1], self.edges[1:], given)
        exponential = self.interface.is_exponential
        if not exponential:
            # The product integral will turn each cause's step h into the chance 1 − exp(−h), which must come to pₖ.
            with np.errstate(divide="ignore"):
                panels = -np.log1p(-np.minimum(_chances(panels), 1))

        # The steps alternate: the jump at edge 0, panel 0, the jump at edge 1, ... So edge j follows 2j + 1 steps.
        causes, rows, _ = panels.shape
        steps = np.empty((2 * len(self.edges) - 1, causes, rows))
        steps[0::2] = self._jumps(design, given).transpose(2, 0, 1)
        steps[1::2] = panels.transpose(2, 0, 1)
        return step_through(steps, np.ones((causes, rows)), exponential, 2 * wanted + 1).transpose(1, 2, 0)

    def _jumps(self, design: Design, given: Floats | None) -> Floats:
        """Causes × rows × edges of the step hazards' jumps."""
        causes, smooth = self.interface.model.causes_, self.interface.smooth_causes
        jumps = np.zeros((len(causes), len(design), len(self.edges)))
        for k, cause in enumerate(causes):
            if cause not in smooth:
                hazard = self.interface.hazard(design, self.edges, given, cause, of_survival=True)
                with np.errstate(invalid="ignore"):
                    jumps[k] = np.fmax(np.diff(hazard, prepend=0), 0)
        return jumps

    def _within(self, design: Design, starts: Floats, stops: Floats, given: Floats | None) -> Floats:
        """Causes × rows × panels: the smooth hazard gathered in each (start, stop], split by the causes' chances."""
        rising, column = np.unique(panel_nodes(starts, stops), return_inverse=True)
        hazards = np.array([self._smooth_hazard(design, rising, cause) for cause in self.interface.model.causes_])
        shares = share_panels(hazards[..., column.reshape(-1, NODES)])
        if given is None:
            return shares
        # Only what follows a row's `given` counts, so the panel that holds it is taken again from there.
        shares[:, given[:, None] > starts] = 0
        rows, cut = np.nonzero((starts < given[:, None]) & (given[:, None] < stops))
        if len(rows):
            nodes = panel_nodes(given[rows], stops[cut])
            hazards = np.array([self._by_row(design[rows], nodes, cause) for cause in self.interface.model.causes_])
            shares[:, rows, cut] = share_panels(hazards)
        return shares

    def _refuse_impossible(self, design: Design, given: Floats) -> None:
        at_given = sum(self._by_row(design, given[:, None], cause) for cause in self.interface.model.causes_)
        refuse_impossible_given(np.isinf(at_given).ravel(), design)

    def _by_row(self, design: Design, times: Floats, cause: Any) -> Floats:
        return values_by_row(lambda rows, common: self._smooth_hazard(design[rows], common, cause), times)

    def _smooth_hazard(self, design: Design, times: Floats, cause: Any) -> Floats:
        if cause not in self.interface.smooth_causes:
            return np.zeros((len(design), len(times)))
        return self.interface.hazard(design, times, None, cause, of_survival=True)


def _chances(shares: Floats) -> Floats:
    """Each cause's chance in a panel, (hₖ / h)(1 − exp(−h)), from its share hₖ of the panel's hazard h."""
    total = shares.sum(axis=0)
    return shares * np.divide(-np.expm1(-total), total, out=np.zeros(total.shape), where=total > 0)
