"""Drawing a sample from true curves, and observing it as a study would: censored, entered late or weighted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints
from riskset_validation.datasets.dataset import Sample
from riskset_validation.simulation.truths import FOLLOW_UP, GRID, Truth

if TYPE_CHECKING:
    import pandas as pd

RECORDED_TIMES = 500
VISIT_GAP = 1.25  # So long that no one point of an interval can stand for its event.
UNIFORMS = 5  # For each subject: their predictors, event time, cause, censoring time, and one to spare.


@dataclass(frozen=True)
class Population:
    """Kinds of subject, each with predictors and true curves. A sample holds each kind several times.

    Attributes:
        incidence: Causes × kinds × the times of `GRID`, and linear between those.
    """

    X: "pd.DataFrame"
    incidence: Floats

    @classmethod
    def of(cls, truth: Truth, X: "pd.DataFrame") -> "Population":
        rises = np.maximum(np.diff(truth.incidence(X, GRID), prepend=0), 0)
        # In order of risk, so that evenly spread numbers give every level of risk its share of early events.
        order = np.argsort(rises.cumsum(axis=2).sum(axis=(0, 2)), kind="stable")
        return cls(X.iloc[order], rises.cumsum(axis=2)[:, order])

    def events(self, kind: Ints, for_time: Floats, for_cause: Floats) -> tuple[Floats, Ints]:
        """Each subject's event time, by inverting their curve at a uniform number, and its cause as 1, 2, ...

        The time is infinite if the event comes after follow-up.
        """
        total = self.incidence.sum(axis=0)
        after = (total[kind] < for_time[:, None]).sum(axis=1)
        in_time, after = after < len(GRID), after.clip(1, len(GRID) - 1)
        rises = self.incidence[:, kind, after] - self.incidence[:, kind, after - 1]
        rise = np.maximum(rises.sum(axis=0), 1e-300)
        share = np.clip((for_time - total[kind, after - 1]) / rise, 1e-6, 1)
        time = GRID[after - 1] + share * (GRID[after] - GRID[after - 1])
        cause = 1 + (rises.cumsum(axis=0)[:-1] < for_cause * rise).sum(axis=0)
        return np.where(in_time, time, np.inf), cause


@dataclass(frozen=True)
class StudyDesign:
    """How subjects are sampled and followed.

    Attributes:
        description: How a message tells of it.
        censoring: "uniform" over follow-up; "light", mostly at its close; "heavy", mostly early; "by group", which
            is early for the treated and light for the others; or "mixed", the same for two random halves.
        late_entry: Three subjects in five are seen only from a time within the first half of follow-up, and only if
            they have had no event by then.
        biased: Subjects with late events are sampled up to three times as often as those with early ones, and the
            weights undo that.
        other_cause: A second cause competes, and the outcome is `y.for_cause(1)`.
        stratified: The predictor "treated" is given as strata.
        visits: "regular" if an event is found only at the next of visits `VISIT_GAP` apart; "one" if each subject is
            seen once, at their censoring time, which gives current status data; or "" if event times are exact.
    """

    description: str
    censoring: str = "uniform"
    late_entry: bool = False
    biased: bool = False
    other_cause: bool = False
    stratified: bool = False
    visits: str = ""

    @property
    def needs(self) -> rs.Supports:
        needed = {
            rs.Supports.ENTRY: self.late_entry,
            rs.Supports.WEIGHTS: self.biased,
            rs.Supports.STRATA: self.stratified,
            rs.Supports.INTERVALS: bool(self.visits),
        }
        return rs.Supports(sum(support.value for support, present in needed.items() if present))

    def observe(self, population: Population, uniforms: Floats) -> Sample:
        """A subject for each row of `uniforms`, which has `UNIFORMS` columns, less those who never enter."""
        for_kind, for_time, for_cause, for_censoring, spare = uniforms.T
        kind = (for_kind * len(population.X)).astype(np.intp)
        X, weight = population.X.iloc[kind].reset_index(drop=True), None
        if self.biased:
            # The quantile u of the event time is drawn with the density 1/2 + u.
            for_time = np.sqrt(0.25 + 2 * for_time) - 0.5
            weight = 1 / (0.5 + for_time)
        time, cause = population.events(kind, for_time, for_cause)
        if self.other_cause:
            other_time = -np.log(spare) / 0.8
            time, cause = np.minimum(time, other_time), np.where(other_time < time, 2, cause)
        entry = np.where(self.late_entry & (spare > 0.4), (spare - 0.35) * FOLLOW_UP * 0.7, 0)
        censoring = entry + (FOLLOW_UP - entry) * self._share_followed(for_censoring, X, spare)
        if self.visits:
            return self._at_visits(X, time, entry, censoring, for_censoring)
        cause, time = np.where(time <= censoring, cause, 0), _as_recorded(np.minimum(time, censoring))
        entry = np.where(entry > 0, _as_recorded(entry), 0)
        seen = time > entry
        y = rs.Outcome(
            time[seen],
            cause[seen],
            entry[seen] if self.late_entry else None,
            None if weight is None else weight[seen],
        )
        strata = "treated" if self.stratified else None
        return Sample(X[seen].reset_index(drop=True), y.for_cause(1) if self.other_cause else y, strata)

    def _at_visits(self, X: "pd.DataFrame", time: Floats, entry: Floats, censoring: Floats, uniform: Floats) -> Sample:
        """Each event as lying between two visits. Regular ones start within a gap of entry, and end with follow-up."""
        regular = entry[:, None] + VISIT_GAP * (uniform[:, None] + np.arange(np.ceil(FOLLOW_UP / VISIT_GAP) + 1))
        visits = _as_recorded(np.minimum(regular, FOLLOW_UP) if self.visits == "regular" else censoring[:, None])
        entry = np.where(entry > 0, _as_recorded(entry), 0)
        is_before = visits < time[:, None]
        lower = np.maximum(visits.max(axis=1, where=is_before, initial=0), entry)
        upper = visits.min(axis=1, where=~is_before, initial=np.inf)
        seen = (time > entry) & (visits[:, 0] > entry)
        y = rs.Outcome.between(lower[seen], upper[seen], entry[seen] if self.late_entry else None)
        return Sample(X[seen].reset_index(drop=True), y)

    def _share_followed(self, uniform: Floats, X: "pd.DataFrame", spare: Floats) -> Floats:
        """Each censoring time, as a share of the longest possible follow-up."""
        light, heavy = np.minimum(6 * uniform, 1), np.minimum(-np.log(uniform) / 4, 0.6)
        if self.censoring in ("by group", "mixed"):
            is_early = X["treated"] == 1 if self.censoring == "by group" else spare < 0.5
            share = np.where(is_early, np.minimum(-np.log(uniform) / 2.5, 1), light)
        else:
            share = {"uniform": uniform, "light": light, "heavy": heavy}[self.censoring]
        return np.maximum(share, 1e-4)


def _as_recorded(times: Floats) -> Floats:
    """Each time at the nearest of `RECORDED_TIMES` values, which lie closest together near 0.

    Some models keep a value for every distinct time in every leaf, and would run out of memory on thousands of them.
    """
    number = np.maximum(np.rint(np.sqrt(times / FOLLOW_UP) * RECORDED_TIMES), 1)
    return (FOLLOW_UP * (number / RECORDED_TIMES) ** 2).astype(np.float32).astype(np.float64)


STUDIES = {
    "censored": StudyDesign("uniform censoring"),
    "light-censoring": StudyDesign("light censoring", censoring="light"),
    "heavy-censoring": StudyDesign("heavy censoring", censoring="heavy"),
    "censoring-by-group": StudyDesign("heavier censoring of the treated than of the others", censoring="by group"),
    "delayed-entry": StudyDesign("delayed entry", late_entry=True),
    "biased-sample": StudyDesign("a biased sample that weights put right", biased=True),
    "competing-causes": StudyDesign("a competing cause, set aside by y.for_cause(1)", other_cause=True),
    "stratified": StudyDesign("treated as strata", stratified=True),
    "visits": StudyDesign("events that are found only at visits", visits="regular"),
    "current-status": StudyDesign("one visit for each subject, so that every event is left censored", visits="one"),
    "visits-after-entry": StudyDesign("delayed entry, and events found at visits", late_entry=True, visits="regular"),
}


def studies_for(spec: rs.ModelSpec, *names: str) -> list[str]:
    """Those of the named studies whose data the model takes."""
    supports, one_hazard = spec.capabilities.supports, spec.estimand is rs.Estimand.HAZARD
    taken = [name for name in names if STUDIES[name].needs in supports]
    return [name for name in taken if one_hazard or not STUDIES[name].other_cause]
