"""A design made ready for the partial likelihood."""

from dataclasses import dataclass

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import require_events
from riskset.numerics.arrays import Floats, Ints, row_blocks
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.partial_likelihood import Evaluation, PartialLikelihood
from riskset.regression.proportional_curves import ProportionalCurves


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
    def prepare(cls, design: Design, y: Outcome | RiskSets, ties: str) -> "CentredRows":
        require_events(y.event)
        if design.is_sparse:
            design.table.refuse_sparse("centring its columns, as residuals and Newton's method do,")
        risk_sets = y if isinstance(y, RiskSets) else RiskSets(y, design.strata, design.n_strata)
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

    def at(self, coef: Floats) -> Evaluation:
        """The likelihood at these coefficients. NaN, for a column that could not be estimated, counts as 0."""
        return self.likelihood.at(self.X @ np.nan_to_num(coef) + (0 if self.offset is None else self.offset))

    def curves(self, coef: Floats, baseline: BaselineHazard) -> ProportionalCurves:
        """The predictions of a fit to these rows."""
        return ProportionalCurves(coef, self.centre, self.offset_centre, baseline)
