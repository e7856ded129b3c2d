"""Cox regression in which some coefficients change with a function of time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    CentredRows,
    Coefficients,
    Floats,
    TimeInteraction,
    blas_for,
    check_choice,
    read_times,
    row_blocks,
)
from riskset_plugins.cox.estimation import estimate
from riskset_plugins.cox.inference import CoxInference

if TYPE_CHECKING:
    import pandas as pd

TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "identity": np.array,
}


@rs.stored("riskset.cox.time-varying", ["varying_", "steps_", "scale_", "hazard_", "centre_", "origin_"])
class TimeVaryingCox(CoxInference):
    """h(t | x) = h₀(t) exp(xβ + zγ g(t)), where z are the columns of the `varying` terms; R's `tt()`.

    Time and memory grow linearly with the rows. For predictors that change with time, use `Cox` on start/stop rows.

    Args:
        varying: The term, or terms, whose coefficients change. By default all.
        transform: g: "log", "log1p", "sqrt" or "identity"; or a function of an array of times.
    """

    varying: str | Sequence[str] | None = None
    transform: str | Callable[[Floats], Floats] = "log"

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY | rs.Supports.STRATA | rs.Supports.OFFSET

    @property
    def columns_(self) -> tuple[str, ...]:
        """The encoded columns, then the varying ones again, multiplied by g(t)."""
        name = self.transform if isinstance(self.transform, str) else "g"
        suffix, columns = "t" if name == "identity" else f"{name}(t)", self.encoder_.columns
        return (*columns, *(f"{columns[j]}:{suffix}" for j in self.varying_))

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        names = (
            list(X.terms) if self.varying is None else [self.varying] if isinstance(self.varying, str) else self.varying
        )
        for name in names:
            check_choice("varying", name, X.terms)
        self.varying_ = np.array([j for name in dict.fromkeys(names) for j in X.terms[name].columns], dtype=np.intp)
        with blas_for(X.matrix.size):
            rows = CentredRows.prepare(X, y, self.ties)
            sets = rows.likelihood.risk_sets
            scale = self._scale(sets.times)
            progress = (scale - scale.min()) / (np.ptp(scale) or 1)
            stacked = np.vstack([np.hstack([rows.X, g * rows.X[:, self.varying_]]) for g in (scale.min(), scale.max())])
            offset = None if rows.offset is None else np.tile(rows.offset, 2)
            moving = replace(rows, likelihood=TimeInteraction(sets, self.ties, progress), X=stacked, offset=offset)
            self.estimates_, optimum = estimate(moving, y, self.columns_, self.robust, self.max_iter)
        self.steps_, self.scale_, self.hazard_ = sets.steps, scale, optimum.fitted.hazard
        self.centre_, self.origin_ = rows.centre, optimum.fitted.shift + rows.offset_centre

    def hazard_ratio(self, column: str, times: Any, level: float = 0.95) -> "pd.DataFrame":
        """The ratio for one unit of a column at each of `times`."""
        check_choice("column", column, self.encoder_.columns)
        times, j = read_times(times), self.encoder_.columns.index(column)
        weights = np.zeros((len(times), len(self.coef_)))
        weights[:, j] = 1
        weights[:, len(self.centre_) :] = np.outer(self._scale(times), self.varying_ == j)
        return self.coefficients_.combine([f"{column} at {time:g}" for time in times], weights, level)

    @property
    def coefficients_(self) -> Coefficients:
        """A term's test covers its change with time too."""
        extra = {j: len(self.centre_) + position for position, j in enumerate(self.varying_)}
        plain = super().coefficients_
        terms = {name: [*at, *(extra[j] for j in at if j in extra)] for name, at in plain.terms.items()}
        return replace(plain, terms=terms)

    def _scale(self, times: Floats) -> Floats:
        if not callable(self.transform):
            check_choice("transform", self.transform, TRANSFORMS)
        with np.errstate(all="ignore"):
            scale = np.asarray(
                (self.transform if callable(self.transform) else TRANSFORMS[self.transform])(times.copy())
            )
        if scale.shape != times.shape or not np.isfinite(scale).all():
            raise rs.DataError(
                f"The transform must give a finite number for each time, from {times.min():g} to {times.max():g}. "
                'For an event at time 0, use transform="log1p".'
            )
        return scale.astype(float)

    def _cumulative_hazard(self, X: rs.Design, times: Floats) -> Floats:
        return self._hazard_since(X, times, None)

    def _hazard_since(self, X: rs.Design, times: Floats, since: Floats | None) -> Floats:
        """Rows × times of Σ exp(xβ + zγ g(u)) dH₀(u), over the event times u in (since, t]."""
        coef, centred = np.split(np.nan_to_num(self.coef_), [len(self.centre_)]), X.matrix - self.centre_
        level = centred @ coef[0] - self.origin_ + (0 if X.offset is None else X.offset)
        trend, strata = centred[:, self.varying_] @ coef[1], np.zeros(len(X), int) if X.strata is None else X.strata
        hazard = np.empty((len(X), times.shape[-1]))
        for stratum in np.unique(strata):
            slots, rows = self.steps_.of(stratum), np.flatnonzero(strata == stratum)
            passed = np.searchsorted(self.steps_.times[slots], times[rows] if times.ndim == 2 else times, side="right")
            passed = np.broadcast_to(passed, (len(rows), times.shape[-1]))
            scale, steps = np.append(0, self.scale_[slots]), np.append(0, self.hazard_[slots])
            for block in row_blocks(len(rows), len(steps)):
                risk = np.exp(np.minimum(level[rows[block], None] + trend[rows[block], None] * scale, 600))
                if since is not None:
                    risk[:, 1:] *= self.steps_.times[slots] > since[rows[block], None]
                with np.errstate(over="ignore"):  # An infinite hazard is a survival of 0.
                    hazard[rows[block]] = np.take_along_axis((risk * steps).cumsum(axis=1), passed[block], axis=1)
        return hazard
