"""What proportional-hazards backends share once they have their coefficients."""

from typing import Any, ClassVar

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import as_table
from riskset.errors import DataError, check_choice
from riskset.estimands import Supports
from riskset.models.hazard import HazardModel
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.threads import blas_for
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.centred_rows import CentredRows
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.regression.residuals import Diagnosis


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
        return self._for_each_row(X, self._risk)

    def residuals(self, X: Any, y: Any, kind: str = "martingale") -> Floats:
        """R's residuals, on the rows of the fit.

        Args:
            kind: "martingale" and "deviance" give a value for each row of X, and "score" and "dfbeta" rows ×
                columns; a row that the fit left out has NaN. "schoenfeld" and "scaled_schoenfeld" give events ×
                columns, in order of stratum and time. Only dfbeta is multiplied by the weights.
        """
        table = as_table(X, as_outcome(y))
        with blas_for(len(table) * len(self.coef_)):
            return self._diagnose(table, y).residuals(kind, len(table))

    def plot_schoenfeld(self, X: Any, y: Any, column: str, ax: Any = None, transform: str = "km") -> Any:
        """Plot a column's scaled Schoenfeld residuals. Their smooth estimates the coefficient over time."""
        from riskset.regression.plots import plot_schoenfeld

        check_choice("column", column, self.columns_)
        diagnosis, j = self._diagnose(X, y), self.columns_.index(column)
        diagnosis.free[j] = not np.isnan(self.coef_[j])  # A penalty drops the very effects that change sign.
        times, residuals = diagnosis.event_times, diagnosis.scaled_schoenfeld()[:, j]
        if np.isnan(residuals).any():
            raise DataError(f"{column} has no coefficient in this fit, so it has no scaled residuals.")
        label = f"log {self.estimand_.ratio_name} of {column}"
        return plot_schoenfeld(diagnosis.time_scale(transform, times), times, residuals, self.coef_[j], label, ax)

    def plot_martingale(self, X: Any, y: Any, against: str, ax: Any = None) -> Any:
        """Plot martingale residuals against any column of X. A trend shows a form that the model misses."""
        from riskset.regression.plots import plot_martingale

        table = as_table(X, as_outcome(y))
        table.require([against], "is to be plotted")
        column, residuals = table.column(against), self.residuals(table, y)
        levels, values = (None, column.values) if column.levels is None else column.labelled()
        known = ~column.missing & ~np.isnan(residuals)
        return plot_martingale(
            values[known].astype(float), None if levels is None else list(levels), residuals[known], against, ax
        )

    def _prepared_again(self, X: Any, y: Any) -> tuple[CentredRows, Outcome, Bools]:
        design, y, used = self._training_rows(X, y)
        rows = self._prepare(design, y)
        if not np.allclose(rows.centre, self.curves_.centre, rtol=1e-6, atol=1e-9):
            raise DataError("This needs the predictors that the model was fitted on. These have other values.")
        return rows, y, used

    def _diagnose(self, X: Any, y: Any) -> Diagnosis:
        rows, y, used = self._prepared_again(X, y)
        fitted = rows.likelihood.at(rows.X @ np.nan_to_num(self.coef_) + (0 if rows.offset is None else rows.offset))
        return Diagnosis(
            fitted, rows.X, self.coef_, self._free_columns(), y[rows.order], np.flatnonzero(used)[rows.order]
        )

    def _free_columns(self) -> Bools:
        return np.nan_to_num(self.coef_) != 0

    def _prepare(self, design: Design, y: Outcome) -> CentredRows:
        return CentredRows.prepare(design, y, self.ties)

    def _keep(self, rows: CentredRows, coef: Floats, baseline: BaselineHazard) -> None:
        self.curves_ = ProportionalCurves(coef, rows.centre, rows.offset_centre, baseline)

    def _check_state(self) -> None:
        self.curves_.check_against(self.encoder_)

    def _drop_patients(self) -> None:
        self.curves_ = self.curves_.without_variance()

    def _risk(self, X: Design) -> Floats:
        return self.curves_.linear_predictor(X)

    def _cumulative_hazard(self, X: Design, times: Floats) -> Floats:
        return self.curves_.cumulative_hazard(X, times)

    def _hazard_after(self, design: Design, times: Floats, given: Floats | None, of_survival: bool) -> Floats:
        if given is None or self._has_own_curves():
            return super()._hazard_after(design, times, given, of_survival)
        return self.curves_.cumulative_hazard(design, times, given)

    def _has_own_curves(self) -> bool:
        """Whether a subclass predicts by something other than `curves_`."""
        return self.writes("_cumulative_hazard") or self.writes("_survival")
