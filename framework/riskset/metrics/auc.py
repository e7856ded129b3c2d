"""The time-dependent ROC curve and the area under it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.timeline import read_times
from riskset.errors import DataError
from riskset.metrics.inputs import CensoringWeights, Target, needs_all_causes
from riskset.metrics.result import Metric
from riskset.numerics.arrays import Floats, Ints, sort_values, starts_of_runs
from riskset.numerics.threads import map_in_threads


@dataclass(frozen=True, repr=False)
class Roc:
    """The rates of calling a row a case when its risk is at least each of the falling `thresholds`."""

    thresholds: Floats
    false_positive: Floats
    true_positive: Floats
    auc: Metric

    def plot(self, ax: Any = None, label: str | None = None) -> Any:
        from riskset.metrics.plots import plot_roc

        return plot_roc(self, ax, label)

    def __repr__(self) -> str:
        return f"ROC curve with {len(self.thresholds):,} points. {self.auc}"


def auc(
    y: Any, risk_or_curves: Any, times: Any, cause: Any = None, *, strata: Any = None, censoring: Any = None
) -> Metric:
    """The chance that a case by each time has a higher risk than a control.

    Cases have had the event by t. Controls are event-free after t, or have had another cause. They are weighted
    as for `brier`, as in riskRegression's `Score`.

    Args:
        risk_or_curves: A score for each row; or `Curves`, which are read at each time.
        times: One time, which gives one number, or several.
        strata: Compare only rows that share a value of this column, and pool the pairs.
        censoring: An outcome to estimate the censoring distribution from, in place of `y`.
    """
    comparison = _Comparison(y, risk_or_curves, times, cause, strata, censoring)
    return comparison.metric(np.ndim(times) == 0, "" if strata is None else "pairs pooled within strata")


def roc(y: Any, risk_or_curves: Any, time: float, cause: Any = None, *, censoring: Any = None) -> Roc:
    """The ROC curve whose area `auc` gives, at one time."""
    comparison = _Comparison(y, risk_or_curves, [time], cause, None, censoring)
    area, ranking = comparison.metric(True), comparison.ranking(0)
    cases, controls = (np.append(0, ranking.by_tie(w)[::-1].cumsum()) for w in comparison.weights_at(0, ranking))
    return Roc(np.append(np.inf, ranking.scores[::-1]), controls / controls[-1], cases / cases[-1], area)


class _Ranking:
    """Rows in order of group and then risk, with what is needed of each, so that each time costs one pass."""

    def __init__(self, risk: Floats, groups: Ints | None, weights: CensoringWeights) -> None:
        _, order = sort_values(risk)
        self.order = order if groups is None else order[np.argsort(groups[order], kind="stable")]
        starts = starts_of_runs(risk[self.order])
        self.bounds = np.array([0])
        if groups is not None:
            starts |= (new_group := starts_of_runs(groups[self.order]))
            self.bounds = np.flatnonzero(new_group[starts])
        self.ties, self.scores = np.flatnonzero(starts), risk[self.order[starts]]
        y = weights.target.y
        self.time, self.weight = weights.survives_until[self.order], y.weight[self.order]
        at_event = self.weight * weights.at_event[self.order]
        self.as_case = at_event * weights.target.is_case[self.order]
        self.as_other = at_event - self.as_case

    def by_tie(self, values: Floats) -> Floats:
        return values if len(self.ties) == len(values) else np.add.reduceat(values, self.ties)

    def below(self, by_tie: Floats) -> tuple[Floats, Floats]:
        """For each tie: the weight ranked lower in its group, with half its own; and its group's whole weight."""
        running = by_tie.cumsum()
        if len(self.bounds) == 1:
            return running - by_tie / 2, np.broadcast_to(running[-1], len(by_tie))
        totals, sizes = np.add.reduceat(by_tie, self.bounds), np.diff(self.bounds, append=len(by_tie))
        return running - by_tie / 2 - np.repeat(totals.cumsum() - totals, sizes), np.repeat(totals, sizes)


class _Comparison:
    def __init__(self, y: Any, prediction: Any, times: Any, cause: Any, strata: Any, censoring: Any) -> None:
        self.target = target = Target.of(y, cause, prediction)
        if target.cause_specific:
            raise needs_all_causes(target.whole)
        self.times, self.weights = read_times(times), CensoringWeights(target, censoring)
        self.at_horizons = self.weights.at_horizons(self.times)
        self.groups = target.groups(strata)[0]
        self.risks = target.risks(prediction, self.times) if isinstance(prediction, Curves) else None
        self.fixed = None if self.risks is not None else _Ranking(target.scores(prediction), self.groups, self.weights)

    def ranking(self, j: int) -> _Ranking:
        return self.fixed or _Ranking(self.risks[:, j].copy(), self.groups, self.weights)  # type: ignore[index]

    def weights_at(self, j: int, ranking: _Ranking) -> tuple[Floats, Floats]:
        """Each ranked row's weight as a case, and as a control."""
        ended = ranking.time <= self.times[j]
        controls = ranking.weight * ~ended
        controls *= self.at_horizons[j]
        if len(self.target.y.causes) > 1:
            controls += ranking.as_other * ended
        return ranking.as_case * ended, controls

    def metric(self, scalar: bool, method: str = "") -> Metric:
        values = np.array(self._for_each_time(self._area))
        influence = partial(_stacked, self._for_each_time, self._influence)
        return Metric(
            self.target.label("AUC"),
            float(values[0]) if scalar else values,
            self.target.y,
            influence,
            self.times,
            method,
        )

    def _for_each_time(self, function: Callable[[int], Any]) -> list[Any]:
        return map_in_threads(function, range(len(self.times)), None if len(self.target.y) > 20_000 else 1)

    def _area(self, j: int) -> float:
        ranking = self.ranking(j)
        cases, controls = map(ranking.by_tie, self.weights_at(j, ranking))
        group_cases, group_controls = (np.add.reduceat(each, ranking.bounds) for each in (cases, controls))
        pairs = group_cases @ group_controls
        if pairs == 0:
            lacking = "nobody has had the event by then" if not cases.any() else "no case has a control then"
            raise DataError(f"There is no AUC at the horizon {self.times[j]:g}: {lacking}. Choose another horizon.")
        # One running sum, made in place, also counts whole ties and the controls of earlier groups.
        excess = np.einsum("i,i", cases, controls) / 2 + group_cases[1:] @ group_controls[:-1].cumsum()
        return float((np.einsum("i,i", cases, controls.cumsum(out=controls)) - excess) / pairs)

    def _influence(self, j: int) -> Floats:
        ranking = self.ranking(j)
        cases, controls = self.weights_at(j, ranking)
        controls_below, all_controls = ranking.below(ranking.by_tie(controls))
        cases_below, all_cases = ranking.below(by_tie := ranking.by_tie(cases))
        pairs = np.einsum("i,i", by_tie, all_controls)
        area, sizes = np.einsum("i,i", by_tie, controls_below) / pairs, np.diff(ranking.ties, append=len(cases))
        terms = np.empty(len(cases))
        terms[ranking.order] = (
            cases * np.repeat(controls_below - area * all_controls, sizes)
            + controls * np.repeat((1 - area) * all_cases - cases_below, sizes)
        ) / pairs
        return terms + self.weights.influence(terms, self.times[j])


def _stacked(for_each_time: Callable[..., list[Floats]], function: Callable[[int], Floats]) -> Floats:
    return np.array(for_each_time(function)).T
