"""The fitted distribution of each row's time to the event."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.numerics.arrays import Floats, row_blocks, rows_by_value
from riskset.numerics.threads import map_in_threads
from riskset.regression.full_likelihood.design import DistributionDesign
from riskset.regression.full_likelihood.family import Family
from riskset.regression.full_likelihood.layout import ColumnsByParameter, ParameterLayout
from riskset.storage import stored

BLOCK_CELLS = 2**16
# The hazard at time 0 is the limit that it tends to at these two times.
NEAR_ZERO = np.array([1e-100, 1e-200])


@stored("riskset.fitted-distributions")
@dataclass(frozen=True)
class Distributions:
    """A family for each stratum, and the estimates θ that give each row its parameters.

    The methods take new rows as their `design` and their `columns` for each parameter. `times` are common to all rows,
    or are rows × m of each row's own. The answer is rows × m.
    """

    families: tuple[Family, ...]
    layout: ParameterLayout
    estimates: Floats

    def cumulative_hazard(self, design: Design, columns: ColumnsByParameter, times: Floats) -> Floats:
        return self.evaluate(_cumulative_hazard, design, columns, times)

    def hazard(self, design: Design, columns: ColumnsByParameter, times: Floats) -> Floats:
        return self.evaluate(_hazard, design, columns, times)

    def log_hazard(self, design: Design, columns: ColumnsByParameter, times: Floats) -> Floats:
        """For times above 0."""
        return self.evaluate(lambda family, t, *at: family.log_hazard(family.prepare(t), *at), design, columns, times)

    def mean(self, design: Design, columns: ColumnsByParameter) -> Floats:
        """Each row's mean time, or NaN where the family has no formula for it."""
        return self.evaluate(lambda family, _, *parameters: family.mean(*parameters), design, columns, np.ones(1))[:, 0]

    def evaluate(
        self, formula: Callable[..., Any], design: Design, columns: ColumnsByParameter, times: Floats
    ) -> Floats:
        """`formula(family, times, *parameters)` for each row, in blocks of rows that share a stratum."""
        result = np.empty((len(design), times.shape[-1]))

        def fill(task: tuple[int, Any]) -> None:
            stratum, rows = task
            offset = None if design.offset is None else design.offset[rows]
            step = design.step_of(rows) if isinstance(design, DistributionDesign) else None
            estimates = self.estimates if step is None else (self.estimates + step).T
            parameters = self.layout.parameters(estimates, stratum, self.layout.centred(columns, rows), offset)
            as_columns = [each[:, None] if np.ndim(each) else each for each in parameters]
            with np.errstate(all="ignore"):
                result[rows] = formula(self.families[stratum], times if times.ndim == 1 else times[rows], *as_columns)

        width = max(times.shape[-1], len(self.layout.positions(0)))
        if design.strata is None or len(design) == 0:
            tasks: list[tuple[int, Any]] = [(0, rows) for rows in row_blocks(len(design), width, BLOCK_CELLS)]
        else:
            groups = rows_by_value(design.strata)
            tasks = [(s, rows[block]) for s, rows in groups for block in row_blocks(len(rows), width, BLOCK_CELLS)]
        map_in_threads(fill, tasks, None if result.size > 2 * BLOCK_CELLS else 1)
        return result

    def _check_state(self) -> None:
        layout = self.layout
        if self.estimates.shape != (len(layout),) or len(self.families) != layout.strata:
            raise ValueError("the estimates do not match the strata and the columns")
        if not all(isinstance(each, Family) and len(each.parameters) == len(layout.centres) for each in self.families):
            raise ValueError("the estimates do not match the family")


def _cumulative_hazard(family: Family, times: Floats, *parameters: Any) -> Floats:
    is_later = times > family.origin
    log_survival = family.log_survival(family.prepare(np.where(is_later, times, 1.0)), *parameters)
    at_origin = family.log_survival(family.prepare(np.array([family.origin])), *parameters) if family.origin else 0.0
    return np.where(is_later, at_origin - log_survival, 0.0)


def _hazard(family: Family, times: Floats, *parameters: Any) -> Floats:
    is_zero = times == 0
    hazard = np.exp(family.log_hazard(family.prepare(np.where(is_zero, NEAR_ZERO[0], times)), *parameters))
    if family.origin:
        return np.where(times < family.origin, 0.0, hazard)
    if not is_zero.any():
        return hazard
    nearer = np.exp(family.log_hazard(family.prepare(NEAR_ZERO[1:]), *parameters))
    limit = np.select([np.isclose(nearer, hazard, rtol=1e-9, atol=0), nearer < hazard], [hazard, 0.0], np.inf)
    return np.where(is_zero, limit, hazard)
