"""The flexible parametric model of Royston and Parmar."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Bools,
    Coefficients,
    ColumnsByParameter,
    Family,
    Floats,
    FullLikelihoodModel,
    LikelihoodProblem,
    Maximum,
    Total,
    check_choice,
    listing,
    read_times,
    rows_by_stratum,
)
from riskset_plugins.parametric.monotone import constrained_maximum, least_margins
from riskset_plugins.parametric.spline import SCALES, LogTimeSpline, SplineFamily, place_spline

MAX_DF = 20


@rs.stored("riskset.royston-parmar", ["varying_", "touches_zero_"])
class RoystonParmar(FullLikelihoodModel):
    """g(S(t | x)) = s(log t) + xβ + Σⱼ zⱼ sⱼ(log t), for natural cubic splines s and the `varying` columns z.

    The fit is the most likely one in which no training row has a negative hazard at any time. Each stratum has its own
    s, with its own knots. Each sⱼ is 0 at the median event time, so β holds the effects at that time.

    Args:
        df: The degrees of freedom of s, which has df − 1 inner knots at quantiles of the log event times. With 1 it is
            a line, which gives the Weibull, log-logistic or log-normal model.
        scale: g: "hazard" for the log cumulative hazard, "odds" for the log odds of the event, or "normal" for its
            probit.
        varying: The term, or terms, whose effects change over time.
        varying_df: The degrees of freedom of each sⱼ. By default those of s.
        knots: All the knots of s as times, the two outer ones included. They replace `df`.

    Attributes:
        touches_zero_: Whether a hazard would be negative somewhere but for the constraint, and so is 0 there.
    """

    df: int = 3
    scale: str = "hazard"
    varying: str | Sequence[str] | None = None
    varying_df: int | None = None
    knots: Sequence[float] | None = None

    @property
    def knots_(self) -> Floats:
        """The knots of s as times. With strata it has a row for each."""
        knots = np.exp([family.splines[0].knots for family in self._spline_families])
        return knots if self.encoder_.strata_levels else knots[0]

    @property
    def coefficients_(self) -> Coefficients:
        coefficients, family = super().coefficients_, self._spline_families[0]
        meaning = list(coefficients.meaning)
        if family.scale == "normal":
            meaning.append("A coefficient shifts the probit of having had the event, so exp(coef) is no ratio.")
        if len(self.varying_):
            of = "ratios of cumulative hazards" if family.scale == "hazard" else "effects"
            meaning.append(
                f"For {listing([self.columns_[j] for j in self.varying_])} these are the {of} at the time "
                f"{np.exp(family.splines[1].reference):.4g} only. hazard_ratio(..., times=) gives those at any time."
            )
        return replace(coefficients, meaning=tuple(meaning))

    def families(self, X: rs.Design, y: rs.Outcome) -> Sequence[Family]:
        check_choice("scale", self.scale, SCALES)
        for name, df in (("df", self.df), ("varying_df", self.varying_df)):
            if df is not None and not 1 <= df <= MAX_DF:
                raise rs.DataError(f"{name} must be from 1 to {MAX_DF}, not {df}.")
        self.varying_ = self._varying_columns(X)
        names = [f" in the stratum {level}" for level in X.strata_levels] or [""]
        baselines = [self._baseline(y, rows, where) for rows, where in zip(rows_by_stratum(X), names, strict=True)]
        effects: tuple[LogTimeSpline, ...] = ()
        if len(self.varying_):
            rows = np.arange(len(y))
            effects = (self._baseline(y, rows) if self.varying_df is None else place_spline(y, rows, self.varying_df),)
        first_entries = [float(y.entry[rows].min()) for rows in rows_by_stratum(X)]
        return [
            SplineFamily(self.scale, (baseline, *effects), first)
            for baseline, first in zip(baselines, first_entries, strict=True)
        ]

    def count_intercepts(self, family: Any) -> int:
        return 1 + len(family.splines[0])

    def columns_by_parameter(self, X: rs.Design, family: Any) -> ColumnsByParameter:
        varying = [X.matrix[:, self.varying_]] * (len(family.parameters) - self.count_intercepts(family))
        return [X.matrix, *[X.matrix[:, :0]] * len(family.splines[0]), *varying]

    def column_names(self, family: Any) -> Sequence[Sequence[str]]:
        varying = [[self.columns_[j] for j in self.varying_]] * (len(family.parameters) - self.count_intercepts(family))
        return [self.columns_, *[()] * len(family.splines[0]), *varying]

    def maximise(self, problem: LikelihoodProblem, X: rs.Design, y: rs.Outcome) -> Maximum[Total]:
        if problem.has_entry:
            problem = replace(problem, starts=[[self._best_line(problem, X, y)], *problem.starts])
        columns = self.columns_by_parameter(X, problem.families[0])
        best, self.touches_zero_ = constrained_maximum(problem, X, columns, self.max_iter)
        return best

    def has_negative_hazard(self, X: rs.Design) -> Bools:
        return least_margins(self.distributions_, X, self.columns_of(X)) < -1e-12

    def check_new_rows(self, X: rs.Design) -> None:
        if len(self.varying_) and (negative := self.has_negative_hazard(X)).any():
            raise rs.DataError(
                f"The hazard would be negative at some times in {X.table.name_rows(negative)}. The effects of "
                f"{listing([self.columns_[j] for j in self.varying_])} vary with time, and these values lie outside "
                "those of the training rows, as a held-out fold's can. Fit with varying_df=1 or fewer varying terms, "
                "or transform the predictor so that it has no long tail."
            )

    def _best_line(self, problem: LikelihoodProblem, X: rs.Design, y: rs.Outcome) -> Floats:
        """The fit with df=1 and no varying effect, in the parameters of this model. No fit should end below it."""
        families: Sequence[Any] = problem.families
        splines = [family.splines[0] for family in families]
        lines = [
            replace(family, splines=(replace(spline, knots=spline.knots[[0, -1]]),))
            for family, spline in zip(families, splines, strict=True)
        ]
        best = LikelihoodProblem.of(lines, 2, [X.matrix, X.matrix[:, :0]], X, y).maximum(self.max_iter).parameters
        baselines, slopes = best[: 2 * len(lines)].reshape(-1, 2), best[2 * len(lines) :]
        on_knots = [
            [intercept, *rise * (spline.knots[1:] - spline.knots[0]) / np.ptp(spline.knots)]
            for (intercept, rise), spline in zip(baselines, splines, strict=True)
        ]
        start = np.append(on_knots, slopes)
        return np.pad(start, (0, len(problem.estimable) - len(start)))

    @property
    def _spline_families(self) -> Sequence[Any]:
        return self.distributions_.families

    def _varying_columns(self, X: rs.Design) -> Any:
        names: list[Any] = (
            list(self.varying)
            if isinstance(self.varying, Iterable) and not isinstance(self.varying, str)
            else [self.varying]
        )
        names = [] if self.varying is None else names
        if self.varying_df is not None and not names:
            raise rs.DataError("varying_df would have no effect, since no term is named in varying=.")
        for name in names:
            check_choice("varying", name, X.terms)
        return np.array([j for name in dict.fromkeys(names) for j in X.terms[name].columns], dtype=np.intp)

    def _baseline(self, y: rs.Outcome, rows: Any, where: str = "") -> LogTimeSpline:
        if self.knots is None:
            return place_spline(y, rows, self.df, where)
        knots = read_times(self.knots, "knots")
        if not (2 <= len(knots) <= MAX_DF + 1 and knots[0] > 0 and (np.diff(knots) > 0).all()):
            raise rs.DataError(f"knots must be 2 to {MAX_DF + 1} rising times above 0, not {self.knots!r}.")
        if self.df not in (RoystonParmar.df, len(knots) - 1):
            raise rs.DataError(
                f"These {len(knots)} knots give df={len(knots) - 1}, not {self.df}. Give one or the other."
            )
        if (late := knots[1:-1] >= y.time[rows].max()).any():
            raise rs.DataError(
                f"The inner knot {knots[1:-1][late][0]:g} lies past follow-up{where}. Is it in another unit?"
            )
        return replace(place_spline(y, rows, 1, where), knots=np.log(knots))

    def _summary_title(self) -> str:
        family = self._spline_families[0]
        return f"{super()._summary_title()}, on the {family.scale} scale with {len(family.splines[0])} df"

    def _summary_facts(self) -> list[str]:
        facts = super()._summary_facts()
        if not self.encoder_.strata_levels:
            facts.append(f"The knots are at the times {listing([f'{knot:.4g}' for knot in self.knots_], MAX_DF + 1)}.")
        if first := min(family.first_entry for family in self._spline_families):
            facts.append(f"Nobody was at risk before {first:.4g}, so curves are for those who are event-free by then.")
        if self.touches_zero_:
            facts.append("Some hazard is 0 at some time, where a free spline would make it negative.")
        return facts

    def _check_state(self) -> None:
        super()._check_state()
        if not np.isin(self.varying_, np.arange(len(self.columns_))).all():
            raise ValueError("the varying columns are not among the model's")
