"""Residuals and diagnostics for any regression that is fitted by a partial likelihood."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import as_table
from riskset.errors import DataError, check_choice
from riskset.estimands import Supports
from riskset.models.capabilities import Capabilities
from riskset.models.inputs import inputs_of
from riskset.models.regression import Regression
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.threads import blas_for
from riskset.regression.centred_rows import CentredRows
from riskset.regression.plots import plot_martingale, plot_schoenfeld
from riskset.regression.residuals import Diagnosis, ProportionalHazardsTest


class PartialLikelihoodModel(Regression):
    """A regression with a baseline hazard, or subdistribution hazard, and constant coefficients.

    Its `_fit` sets `curves_`, a `ProportionalCurves`. A model with other risk sets than Cox's writes `centred_rows`.

    Args:
        ties: How events at the same time enter the likelihood: "efron" or "breslow".
    """

    ties: str = "efron"

    supports: ClassVar[Supports] = Supports.WEIGHTS | Supports.ENTRY | Supports.STRATA | Supports.OFFSET

    @property
    def coef_(self) -> Floats:
        """The log ratios, in the order of `columns_`; NaN for a column that cannot be estimated."""
        return self.curves_.coef  # type: ignore[attr-defined]

    @property
    def free_columns_(self) -> Bools:
        """Marks the coefficients that were free to move: neither aliased, nor held at 0 by a penalty."""
        return ~np.isnan(self.coef_)

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, residuals=True)

    def residuals(self, X: Any, y: Any, kind: str = "martingale") -> Floats:
        """R's residuals, on the rows of the fit.

        Args:
            kind: "martingale" and "deviance" give a value for each row of X, and "score" and "dfbeta" rows ×
                columns; a row that the fit left out has NaN. "schoenfeld" and "scaled_schoenfeld" give events ×
                columns, in order of stratum and time. Only dfbeta is multiplied by the weights.
        """
        table = as_table(X, as_outcome(y))
        with blas_for(len(table) * len(self.coef_)):
            return self.diagnosis(table, y).residuals(kind, len(table))

    def plot_schoenfeld(self, X: Any, y: Any, column: str, ax: Any = None, transform: str = "km") -> Any:
        """Plot a column's scaled Schoenfeld residuals. Their smooth estimates the coefficient over time."""
        check_choice("column", column, self.columns_)
        diagnosis, j = self.diagnosis(X, y), self.columns_.index(column)
        diagnosis.free[j] = not np.isnan(self.coef_[j])  # A penalty drops the very effects that change sign.
        times, residuals = diagnosis.event_times, diagnosis.scaled_schoenfeld()[:, j]
        if np.isnan(residuals).any():
            raise DataError(f"{column} has no coefficient in this fit, so it has no scaled residuals.")
        label = f"log {self.ratio_name} of {column}"
        return plot_schoenfeld(diagnosis.time_scale(transform, times), times, residuals, self.coef_[j], label, ax)

    def plot_martingale(self, X: Any, y: Any, against: str, ax: Any = None) -> Any:
        """Plot martingale residuals against any column of X. A trend shows a form that the model misses."""
        table = as_table(X, as_outcome(y))
        table.require([against], "is to be plotted")
        column, residuals = table.column(against), self.residuals(table, y)
        levels, values = (None, column.values) if column.levels is None else column.labelled()
        known = ~column.missing & ~np.isnan(residuals)
        return plot_martingale(
            values[known].astype(float), None if levels is None else list(levels), residuals[known], against, ax
        )

    def test_ph(self, X: Any, y: Any, transform: str = "km", robust: bool | None = None) -> ProportionalHazardsTest:
        """Test each term, and then all, for an effect that changes with time: the score test for adding x × g(t).

        Args:
            transform: g, the scale of time on which a trend is looked for: "km", "rank", "log" or "identity".
            robust: Take the score's variance from the score residuals, summed within `y.cluster` (Lin and Wei 1989).
                By default it is robust if the fit's variance is. False gives R's `cox.zph`, which rejects too
                often with clusters or sampling weights.
        """
        self.require_errors()
        with blas_for(self.training_.rows * len(self.coef_)):
            return self.diagnosis(X, y).test(self.encoder_.terms, transform, self.robust_ if robust is None else robust)

    # For authors.

    def centred_rows(self, design: Design, y: Outcome) -> CentredRows:
        """The rows and their risk sets, ready for the likelihood."""
        return CentredRows.prepare(design, y, self.ties)

    def rows_of_fit(self, X: Any, y: Any) -> tuple[CentredRows, Outcome, Bools]:
        """`centred_rows` for the user's training data again; their outcome; and which of the user's rows they are."""
        centre = self.curves_.centre  # type: ignore[attr-defined]
        design, y, used = inputs_of(self).training_rows(X, y)
        rows = self.centred_rows(design, y)
        if not np.allclose(rows.centre, centre, rtol=1e-6, atol=1e-9):
            raise DataError("This needs the predictors that the model was fitted on. These have other values.")
        return rows, y.for_cause(self.causes_[0]), used

    def diagnosis(self, X: Any, y: Any) -> Diagnosis:
        """The fit, evaluated on the user's training data again."""
        rows, y, used = self.rows_of_fit(X, y)
        source = np.flatnonzero(used)[rows.order]
        return Diagnosis(rows.at(self.coef_), rows.X, self.coef_, self.free_columns_, y[rows.order], source)
