"""Training rows made ready for the solver. Everything here is learned from those rows alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, PartialLikelihood, RiskSets, lazy, maximise
from riskset_plugins.lasso.coding import Standardisation
from riskset_plugins.lasso.layout import Layout
from riskset_plugins.lasso.screening import strongest

SINGLE_PRECISION_CELLS = 50_000
# Ridge never gives zeros, so its path starts where that of this l1_ratio would, as in glmnet.
LEAST_L1_RATIO = 1e-3
NO_SLOPE = 1e-12


@dataclass(frozen=True)
class Recipe:
    """The options that turn rows into a `LassoProblem`."""

    layout: Layout
    ties: str
    standardize: str
    screen: int | None


class SubsetLikelihood:
    """The likelihood of some rows of a design.

    Args:
        y: The outcome of all the design's rows.
        rows: The rows to take; by default all.

    Attributes:
        order: The design's row that stands in each row here. They are in time order.
    """

    def __init__(self, design: rs.Design, y: rs.Outcome, ties: str, rows: Ints | None = None) -> None:
        self.design, self.y, self.ties, self.rows = design, y, ties, rows
        own = y if rows is None else y[rows]
        strata = design.strata if rows is None or design.strata is None else design.strata[rows]
        risk_sets, order = RiskSets(own, strata, design.n_strata).in_time_order()
        self.order: Ints = order if rows is None else rows[order]
        self.likelihood = PartialLikelihood(risk_sets, ties)
        self.offset_centre = 0.0 if design.offset is None else float(design.offset.mean())
        self.offset = None if design.offset is None else design.offset[self.order] - self.offset_centre

    def saturated(self) -> float:
        """The log likelihood when, at each event time, only the events have any hazard."""
        risk_sets = self.likelihood.risk_sets
        alone = RiskSets(self.y[self.order[risk_sets.event_rows]], risk_sets.event_slot, len(risk_sets))
        return PartialLikelihood(alone, self.ties).at(np.zeros(len(risk_sets.event_rows))).loglik


class LassoProblem(SubsetLikelihood):
    """Rows with their scaling, their screening, and the fit of their unpenalised columns.

    Args:
        weight: Each of the design's rows' weight in the scaling.

    Attributes:
        null: The fit of the unpenalised columns `free`, which is the solution for an infinite penalty.
        start: That solution on the solver's scale.
        aliased: The unpenalised columns that cannot be estimated.
        deviation: The standard deviation of each of the design's columns.
        constant, screened: How many penalised groups were left out for each reason.
    """

    def __init__(
        self, design: rs.Design, y: rs.Outcome, weight: Floats, recipe: Recipe, rows: Ints | None = None
    ) -> None:
        super().__init__(design, y, recipe.ties, rows)
        self.weight, self.recipe, self._matrices = weight, recipe, dict[Any, Any]()
        own_weight = np.zeros(len(design))
        own_weight[self.order] = weight[self.order]
        coding = Standardisation.learn(design, recipe.layout, own_weight, recipe.standardize)
        self.constant = len(recipe.layout.for_solver()[1]) - len(coding.groups)
        self.deviation = np.zeros(len(design.columns))
        self.deviation[coding.columns] = coding.spread

        kept = coding.groups.l2 > 0
        free = coding.take(~kept)
        X = free.encode_dense(design.matrix, self.order)
        self.null, self.free = maximise(self.likelihood, X, self.offset), free.columns
        self.aliased = free.columns[~self.null.estimable]
        kept[~kept] = self.null.estimable
        coding = coding.take(kept)

        self.screened = 0
        if recipe.screen is not None and recipe.screen < (coding.groups.l2 > 0).sum():
            Z = coding.encode(design.matrix, self.order, np.float64)
            kept = strongest(self.null.fitted, Z, self.null.X, coding.groups, recipe.screen)
            coding, self.screened = coding.take(kept), int((~kept).sum())
        self.coding, self.start = coding, np.zeros(len(coding.columns))
        self.start[coding.groups.bounds[:-1][coding.groups.l2 == 0]] = self.null.coef

    def matrix(self, dtype: Any) -> Any:
        """The solver's columns × rows: an array, or `SparseColumns`."""
        from riskset_plugins.lasso.sparse_columns import SparseColumns

        if dtype not in self._matrices:
            Z = self.coding.encode(self.design.matrix, self.order, dtype)
            self._matrices[dtype] = SparseColumns.of(Z) if self.design.is_sparse else Z
        return self._matrices[dtype]

    def precision(self, tolerance: float) -> Any:
        """Single precision halves the memory traffic, and errs by about 1e-7 in a residual."""
        is_large = len(self.order) * len(self.start) > SINGLE_PRECISION_CELLS
        return np.float32 if is_large and tolerance >= 1e-5 else np.float64

    def largest_penalty(self, l1_ratio: float) -> float:
        """The smallest λ at which every penalised coefficient is 0."""
        return self._largest_lasso_penalty / (l1_ratio or LEAST_L1_RATIO)

    @lazy
    def _largest_lasso_penalty(self) -> float:
        gradient, groups = np.zeros(len(self.design)), self.coding.groups
        gradient[self.order] = self.null.fitted.gradient / self.likelihood.total_events
        pull = groups.norms(self.coding.score(self.design.matrix, gradient))
        pulled = (groups.l1 > 0) & (pull > NO_SLOPE)
        return float((pull[pulled] / groups.l1[pulled]).max(initial=0))

    def decode(self, coef: Floats) -> Floats:
        """As `Standardisation.decode`, with NaN for the unpenalised columns that cannot be estimated."""
        coef = self.coding.decode(coef, self.design.matrix.shape[1])
        coef[..., self.aliased] = np.nan
        return coef

    def without_penalty(self) -> "LassoProblem":
        """The problem at λ = 0, on the columns that passed any screening."""
        columns = self.coding.columns if self.screened else np.arange(len(self.design.columns))
        if len(columns) >= len(self.order):
            raise rs.DataError(
                f"A penalty of 0 leaves {len(columns):,} coefficients to be estimated from {len(self.order):,} rows, "
                "which has no unique answer. Give a penalty above 0."
            )
        layout = Layout.unpenalised(self.design)
        layout.factor[np.setdiff1d(np.arange(len(layout.factor)), [*columns, *self.aliased])] = 1
        recipe = replace(self.recipe, layout=layout, screen=0 if self.screened else None)
        return LassoProblem(self.design, self.y, self.weight, recipe, self.rows)

    def report(self) -> None:
        """Warn of unpenalised coefficients that are infinite or cannot be estimated."""
        self.null.report([self.design.columns[j] for j in self.free], self.y)
