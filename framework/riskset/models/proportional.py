"""What proportional-hazards backends share once they have their coefficients."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from riskset.arrays import Floats, Ints, row_blocks
from riskset.baseline_hazard import BaselineHazard
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.estimands import Supports
from riskset.models.base import restore_rows
from riskset.models.hazard import HazardModel
from riskset.partial_likelihood import PartialLikelihood
from riskset.risk_sets import RiskSets


@dataclass(frozen=True)
class CentredRows:
    """A design made ready for the partial likelihood: centred, and in time order.

    Attributes:
        order: The design's row that stands in each row here.
        centre: The column means that were taken out; `offset_centre` is the offset's.
    """

    likelihood: PartialLikelihood
    X: Floats
    offset: Floats | None
    order: Ints
    centre: Floats
    offset_centre: float

    @classmethod
    def prepare(cls, design: Design, risk_sets: RiskSets, ties: str) -> "CentredRows":
        risk_sets, order = risk_sets.in_time_order()
        matrix = design.matrix
        centre = np.full(len(matrix), 1 / len(matrix)) @ matrix
        X: Floats = np.empty(matrix.shape)
        if matrix.flags.c_contiguous:
            for block in row_blocks(len(X), X.shape[1]):
                np.subtract(matrix.take(order[block], axis=0), centre, out=X[block])
        else:
            # Picking rows out of a column-major matrix misses the cache on every number.
            place = np.empty_like(order)
            place[order] = np.arange(len(order))
            for block in row_blocks(len(X), X.shape[1], least=16):
                X[place[block]] = np.subtract(matrix[block], centre, order="C")
        offset_centre = 0.0 if design.offset is None else float(design.offset.mean())
        offset = None if design.offset is None else design.offset[order] - offset_centre
        return cls(PartialLikelihood(risk_sets, ties), X, offset, order, centre, offset_centre)


@dataclass(frozen=True)
class ProportionalCurves:
    """H(t | x) = H₀(t) exp((x − centre) β + offset − offset_centre). A coefficient of NaN counts as 0."""

    coef: Floats
    centre: Floats
    offset_centre: float
    baseline: BaselineHazard

    def centred_predictor(self, design: Design) -> Floats:
        coef, predictor = np.nan_to_num(self.coef), np.empty(len(design))
        for block in row_blocks(len(design.matrix), design.matrix.shape[1], least=16):
            predictor[block] = (design.matrix[block] - self.centre) @ coef
        return predictor if design.offset is None else predictor + (design.offset - self.offset_centre)

    def linear_predictor(self, design: Design) -> Floats:
        return design.matrix @ np.nan_to_num(self.coef) + (0 if design.offset is None else design.offset)

    def cumulative_hazard(self, design: Design, times: Floats) -> Floats:
        return self.baseline.cumulative_hazard(self.centred_predictor(design), design.strata, times)

    def variance(self, design: Design, covariance: Floats, times: Floats, since: float | None) -> Floats:
        known = ~np.isnan(self.coef)
        X, predictor = (design.matrix - self.centre)[:, known], self.centred_predictor(design)
        covariance = covariance[np.ix_(known, known)]
        return self.baseline.cumulative_hazard_variance(X, predictor, design.strata, covariance, times, since)


class ProportionalHazards(HazardModel):
    """A hazard model of the form h₀(t) exp(xβ). Its `_fit` sets `curves_`.

    Args:
        ties: How events at the same time enter the likelihood: "efron" or "breslow".
    """

    ties: str = "efron"

    supports: ClassVar[Supports] = Supports.WEIGHTS | Supports.ENTRY | Supports.STRATA | Supports.OFFSET

    @property
    def coef_(self) -> Floats:
        """The log hazard ratios, in the order of `columns_`."""
        return self.curves_.coef

    def linear_predictor(self, X: Any) -> Floats:
        """Xβ plus any offset, not centred."""
        design, complete = self._encode(X)
        return restore_rows(self._risk(design), complete)

    def _prepare(self, design: Design, y: Outcome) -> CentredRows:
        return CentredRows.prepare(design, RiskSets(y, design.strata, design.n_strata), self.ties)

    def _keep(self, rows: CentredRows, coef: Floats, baseline: BaselineHazard) -> None:
        self.curves_ = ProportionalCurves(coef, rows.centre, rows.offset_centre, baseline)

    def _risk(self, X: Design) -> Floats:
        return self.curves_.linear_predictor(X)

    def _cumulative_hazard(self, X: Design, times: Floats) -> Floats:
        return self.curves_.cumulative_hazard(X, times)
