"""Residuals of a proportional-hazards fit, and the test of proportional hazards, by R's definitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riskset.counting.influence import cluster_scores
from riskset.counting.life_table import LifeTable
from riskset.counting.subdistribution import SubdistributionRiskSets
from riskset.data.design import Term
from riskset.data.outcome import Outcome
from riskset.display.tables import summary_table
from riskset.errors import DataError, check_choice
from riskset.numerics.arrays import Bools, Floats, Ints, distinct
from riskset.numerics.lazy import lazy
from riskset.numerics.linear_algebra import independent_columns, invert, quadratic_form
from riskset.numerics.significance import chi_square_tail
from riskset.numerics.steps import step_values, take_steps
from riskset.regression.partial_likelihood import Evaluation
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd

KINDS = ("martingale", "deviance", "score", "schoenfeld", "scaled_schoenfeld", "dfbeta")
TIME_SCALES = ("km", "rank", "log", "identity")


@stored("riskset.proportional-hazards-test")
@dataclass(frozen=True, repr=False)
class ProportionalHazardsTest:
    """For each term and then for all together, the score test that its effect changes with time."""

    names: Sequence[str]
    statistic: Floats
    df: Ints
    transform: str
    robust: bool = False

    @property
    def p_value(self) -> Floats:
        return chi_square_tail(self.statistic, self.df)

    def summary(self) -> "pd.DataFrame":
        kind = "Robust test" if self.robust else "Test"
        title = f"{kind} of proportional hazards, against a trend in {self.transform} time"
        return summary_table({"chi-square": self.statistic, "df": self.df, "p": self.p_value}, list(self.names), title)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@dataclass(frozen=True)
class Diagnosis:
    """A fit evaluated on its own rows, which stand in time order.

    Attributes:
        X: All the centred columns.
        free: Those whose coefficients were free to move: not aliased, nor held at 0 by a penalty.
        source: Where each row stands in the user's table.
    """

    fitted: Evaluation
    X: Floats
    coef: Floats
    free: Bools
    y: Outcome
    source: Ints

    def residuals(self, kind: str, rows: int) -> Floats:
        """For each of the user's `rows` rows; or for each event, by stratum and time, if they are Schoenfeld's."""
        check_choice("kind", kind, KINDS)
        if kind.endswith("schoenfeld"):
            return self._schoenfeld() if kind == "schoenfeld" else self.scaled_schoenfeld()
        values = self.fitted.martingale if kind in ("martingale", "deviance") else self.fitted.score_residuals(self.X)
        if kind == "deviance":
            log_expected = np.log(self.y.event - values, where=self.y.event, out=np.zeros(len(values)))
            values = np.sign(values) * np.sqrt(np.maximum(-2 * (values + log_expected), 0))
        if kind == "dfbeta":
            values = self._times_covariance(values * self.y.weight[:, None] if self.y.has_weights else values)
        position = np.full(rows, -1)
        position[self.source] = np.arange(len(values))
        return take_steps(values, position, np.nan)

    @property
    def event_times(self) -> Floats:
        """The time of each Schoenfeld residual."""
        return self.y.time[self.fitted.risk_sets.event_rows]

    def scaled_schoenfeld(self) -> Floats:
        residuals = self._schoenfeld()
        return self.coef + len(residuals) * self._times_covariance(residuals)

    def test(self, terms: Mapping[str, Term], transform: str, robust: bool = False) -> ProportionalHazardsTest:
        """The score test for adding γ x g(t) to the linear predictor, at γ = 0 and the estimate of β.

        With U the score and I the information, the statistic is SᵀV⁻S for S = U_γ − I_γβ I_ββ⁻¹ U_β.

        R's `cox.zph` takes V = I_γγ − I_γβ I_ββ⁻¹ I_βγ (Grambsch and Therneau 1994), which holds for independent
        rows whose weights are counts. The robust V is Σ s sᵀ over clusters, where s is a cluster's own part of S:
        the sum over its rows of weight × (u_γ − I_γβ I_ββ⁻¹ u_β), with u a row's score residuals (Lin and Wei 1989,
        "The robust inference for the Cox proportional hazards model").
        """
        X = self.X if self._moving.all() else self.X[:, self._moving]
        scale = self.time_scale(transform, self.fitted.risk_sets.times)
        if np.ptp(scale) == 0:
            raise DataError("All events happen at one time, so no effect can be seen to change with time.")
        scale = (scale - scale.min()) / np.ptp(scale)
        once, twice = (self.fitted.weighted(scale**power) for power in (1, 2))
        cross = once.information(X)
        explained = cross @ self._covariance
        score = once.score(X) - explained @ self.fitted.score(X)
        # `unadjusted` is the diagonal of V before allowing for β, which sets the size of its rounding error.
        if robust:
            trend, level = (
                cluster_scores(each.score_residuals(X), self.y.weight, self.y.cluster_codes)
                for each in (once, self.fitted)
            )
            parts = trend - level @ explained.T
            variance, unadjusted = parts.T @ parts, (trend**2).sum(axis=0)
        else:
            information = twice.information(X)
            variance, unadjusted = information - explained @ cross, np.diag(information)
        position = np.cumsum(self._moving) - 1
        chosen = {name: position[term.columns][self._moving[term.columns]] for name, term in terms.items()}
        tests = [(name, at) for name, at in chosen.items() if len(at)] + [("global", np.arange(X.shape[1]))]
        forms = np.array([quadratic_form(score[at], variance[np.ix_(at, at)], unadjusted[at]) for _, at in tests])
        names = [name for name, _ in tests]
        return ProportionalHazardsTest(names, forms[:, 0], forms[:, 1].astype(np.intp), transform, robust)

    def time_scale(self, transform: str, times: Floats) -> Floats:
        """g at some event times. As in R, "km" and "rank" pool the strata and count rows, not weights."""
        check_choice("transform", transform, TIME_SCALES)
        if transform == "km":
            table = LifeTable(self.y.unweighted())
            return 1 - step_values(table.steps.times, self._kaplan_meier(table), times, 1.0, side="left")
        if transform == "rank":
            grid, position = distinct(self.y.time)
            counts = np.bincount(position)
            return (counts.cumsum() - (counts - 1) / 2)[np.searchsorted(grid, times)]
        if transform == "log" and times.min() == 0:
            raise DataError('There is an event at time 0, which has no logarithm. Use transform="km" or "rank".')
        return np.log(times) if transform == "log" else times

    def _kaplan_meier(self, table: LifeTable) -> Floats:
        """The curve behind "km". On `finegray`'s rows, `cox.zph` counts a subject in full after a competing event."""
        if not isinstance(self.fitted.risk_sets, SubdistributionRiskSets):
            return table.survival
        competing = np.sort(self.y.time[self.y.all_causes().event & ~self.y.event])
        staying = np.searchsorted(competing, table.steps.times, side="left")
        return np.cumprod(1 - table.events / (table.at_risk + staying), dtype=np.float64)

    def _schoenfeld(self) -> Floats:
        sets = self.fitted.risk_sets
        return self.X[sets.event_rows] - self.fitted.event_means(self.X)[sets.event_slot]

    @lazy
    def _information(self) -> Floats:
        return self.fitted.information(self.X if self.free.all() else self.X[:, self.free])

    @lazy
    def _moving(self) -> Bools:
        moving = self.free.copy()
        moving[self.free] = independent_columns(self._information)
        return moving

    @lazy
    def _covariance(self) -> Floats:
        keep = self._moving[self.free]
        return invert(self._information[np.ix_(keep, keep)])

    def _times_covariance(self, values: Floats) -> Floats:
        covariance = np.zeros((len(self.coef), len(self.coef)))
        covariance[np.ix_(self._moving, self._moving)], covariance[:, ~self._moving] = self._covariance, np.nan
        return values @ covariance
