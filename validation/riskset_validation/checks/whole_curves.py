"""Whole curves, made without `times=`, must agree with what the model predicts at chosen times.

Every expected value here comes from predictions with `times=`, and none from a method of the whole curves.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset.data.timeline import ROUNDING
from riskset_validation.checks.check import Check, CheckContext, probe_rows
from riskset_validation.results import Finding, Verdict, differences

ROWS = 3
PROBABILITIES = (0.05, 0.25, 0.5, 0.9)
PAST_FOLLOW_UP = np.array([1.1, 1.5, 2.5])  # As multiples of the length of follow-up.
OWN_GRID = " A step model that jumps at other times than the training event times must return (grid, values)."


@dataclass(frozen=True)
class DirectPredictions:
    """One quantity for a few rows, from the model itself. Times count from each row's `given`, or else from 0.

    Attributes:
        predict: The model's `predict_survival` or `predict_incidence`, with the rows and the cause filled in.
        smooth, steps: Whether the curves never jump, and whether they never slope.
        observed: The sorted distinct times of the training data.
        precision: The model's relative rounding error.
    """

    predict: Callable[..., rs.Curves]
    is_survival: bool
    smooth: bool
    steps: bool
    observed: Floats
    precision: float
    given: Floats | None = None

    @property
    def origin(self) -> Floats:
        return np.zeros(ROWS) if self.given is None else self.given

    @property
    def follow_up(self) -> float:
        """The time up to which every row's curve is known."""
        return float(self.observed[-1] - self.origin.max())

    def values(self, times: Floats) -> Floats:
        """Rows × k values, at k times shared by all rows or at rows × k times."""
        since_zero = self.origin[:, None] + times
        distinct = np.unique(since_zero)
        predicted = self.predict(distinct, given=self.given, extend=True).values
        return np.take_along_axis(predicted, np.searchsorted(distinct, since_zero), axis=1)

    def event_probability(self, times: Floats) -> Floats:
        """F(t) at one time for each row: 1 − survival, or the incidence."""
        values = self.values(times[:, None])[:, 0]
        return 1 - values if self.is_survival else values

    def area(self, limits: Floats, grid: Floats) -> tuple[Floats, Floats]:
        """The integral of each row's curve from its origin to its limit, and a bound on the error of that integral.

        Time is cut at the observed times and at `grid`. A step curve is constant on each piece, so its value at the
        midpoint gives the exact area. A smooth curve gets the Gauss-Legendre rule with 12 nodes on each piece, and
        the error is bounded by ten times its distance from the rule with 6 nodes.
        """
        ends = self.origin + limits
        cuts = [self.observed, grid, self.origin, ends]
        if not self.steps:
            # Pieces shrink towards 0, where a hazard such as Weibull's can be infinite.
            cuts += [np.linspace(0, ends.max(), 65), ends.max() * 0.5 ** np.arange(45)]
        knots = np.unique(np.concatenate(cuts))
        knots = knots[(knots >= self.origin.min()) & (knots <= ends.max())]
        counted = (knots[:-1] >= self.origin[:, None]) & (knots[1:] <= ends[:, None])
        if self.steps:
            return self._areas_of_pieces(knots, 1).sum(axis=1, where=counted), np.zeros(ROWS)
        coarse, fine = self._areas_of_pieces(knots, 6), self._areas_of_pieces(knots, 12)
        return fine.sum(axis=1, where=counted), 10 * np.abs(fine - coarse).sum(axis=1, where=counted)

    def _areas_of_pieces(self, knots: Floats, nodes: int) -> Floats:
        """Rows × pieces, by Gauss-Legendre quadrature between neighbouring knots. One node is the midpoint rule."""
        points, weights = np.polynomial.legendre.leggauss(nodes)
        half_width = np.diff(knots) / 2
        times = knots[:-1, None] + half_width[:, None] * (1 + points)
        values = self.predict(times.ravel(), given=self.given, extend=True).values
        return values.reshape(ROWS, len(half_width), nodes) @ weights * half_width


def whole_curves_match_direct_predictions(context: CheckContext) -> Iterator[Finding]:
    """One finding for each method of the curves: the worst over survival and every cause's incidence."""
    sample = context.sample
    model, X = context.fit(sample), sample.X.iloc[probe_rows(len(sample), ROWS)]
    # A model that fits each cause on its own has no chance of being event-free to condition on.
    conditions = [None, _times_survived(model, X, sample.y)] if model.capabilities.joint else [None]
    can = model.capabilities
    findings: dict[str, list[Finding]] = {}
    for name, predict in _probability_methods(model, X).items():
        for given in conditions:
            direct = DirectPredictions(
                predict,
                name == "survival",
                can.smooth,
                can.steps,
                np.unique(sample.y.time),
                context.spec.precision,
                given,
            )
            for finding in _compare_whole_curves(direct, name if given is None else f"conditional {name}"):
                findings.setdefault(finding.quantity if given is None else "remaining", []).append(finding)
    for quantity, found in findings.items():
        worst = max(found, key=lambda finding: (finding.verdict is Verdict.FAILED, finding.difference or 0))
        hint = OWN_GRID if worst.verdict is Verdict.FAILED and can.steps else ""
        yield replace(worst, quantity=quantity, detail=worst.detail + hint)


def _probability_methods(model: rs.Model, X: Any) -> dict[str, Callable[..., rs.Curves]]:
    found: dict[str, Callable[..., rs.Curves]] = {}
    if model.estimand_ is not rs.Estimand.CUMULATIVE_INCIDENCE:
        found["survival"] = partial(model.predict_survival, X)
    for cause in model.causes_:
        name = f"incidence of cause {cause}" if len(model.causes_) > 1 else "incidence"
        found[name] = partial(model.predict_incidence, X, cause=cause)
    return found


def _times_survived(model: rs.Model, X: Any, y: rs.Outcome) -> Floats:
    """A time for each row: before the first event, at an early event, and between two early events."""
    events = np.unique(y.time[y.event])
    early = len(events) // 10
    given = np.array([events[0] / 2, events[early], (events[early] + events[early + 1]) / 2])
    ended = sum(model.predict_incidence(X, given, cause=cause).values.diagonal() for cause in model.causes_)
    return np.where(ended < 0.99, given, 0.0)  # Nobody can be conditioned on a time that they cannot reach.


def _compare_whole_curves(direct: DirectPredictions, name: str) -> Iterator[Finding]:
    for extend in (False, True):
        curves = direct.predict(given=direct.given, extend=extend)
        grid = curves.times
        if direct.given is not None:
            curves = curves.remaining()
        label = f"{name} with extend=True" if extend else name
        yield from _compare_values(curves, direct, extend, label)
        yield from _compare_quantiles(curves, direct, extend, label)
        yield from _compare_restricted_means(curves, direct, extend, label, grid)


def _compare_values(curves: rs.Curves, direct: DirectPredictions, extend: bool, name: str) -> Iterator[Finding]:
    # 1/e of the way between neighbouring observed times, which no round grid will hit.
    bounds = np.union1d(0, direct.observed)
    between = bounds[:-1] + np.diff(bounds) / np.e
    inside, past = between[between < direct.follow_up], direct.observed[-1] * PAST_FOLLOW_UP
    complaint = f"For the {name}, at(times) of whole curves differs from predicting with times=."
    yield Finding.compare(curves.at(inside), direct.values(inside), direct.precision, complaint, "at")
    # Curves that were made with extend=True need not be told again.
    extended = curves.at(past) if extend else curves.at(past, extend=True)
    complaint = f"For the {name}, whole curves differ past follow-up from predicting with times= and extend=True."
    yield Finding.compare(extended, direct.values(past), direct.precision, complaint, "past follow-up")


def _compare_quantiles(curves: rs.Curves, direct: DirectPredictions, extend: bool, name: str) -> Iterator[Finding]:
    """At the quantile q of p, a smooth curve has F(q) = p, and a step curve F(q−) ≤ p ≤ F(q).

    Where the quantile is missing, the curve must not have passed p by the end.
    """
    end = direct.observed[-1] * PAST_FOLLOW_UP[-1] if extend else direct.follow_up
    # A step is located to the model's precision, and counts as reaching p if it does so but for rounding.
    margin = 0.0 if direct.smooth else direct.precision * direct.observed[-1]
    tolerance = direct.precision if direct.smooth else max(direct.precision, ROUNDING)
    quantiles = [(f"quantile({p})", p, curves.quantile(p)) for p in PROBABILITIES]
    for call, p, quantile in [*quantiles, ("median()", 0.5, curves.median())]:
        reached = np.isfinite(quantile)
        times = np.where(reached, quantile, end)
        before = direct.event_probability(np.maximum(times - margin, 0))
        after = before if direct.smooth else direct.event_probability(times + margin)
        too_late = np.where(times > margin, before - p, 0)  # No curve can pass p before its origin.
        too_early = np.where(reached, p - after, 0)
        gaps = np.maximum(np.maximum(too_late, too_early), 0)
        row = gaps.argmax()
        complaint = (
            f"For the {name}, {call} is {quantile[row]:.10g}, but predicting with times= gives a probability of the "
            f"event of {after[row]:.10g} at {times[row]:.10g}."
        )
        if not direct.smooth:
            complaint += f" Just before, it gives {before[row]:.10g}."
        yield Finding.within(gaps[row], tolerance, complaint, "quantile")


def _compare_restricted_means(
    curves: rs.Curves, direct: DirectPredictions, extend: bool, name: str, grid: Floats
) -> Iterator[Finding]:
    for_each_row = direct.follow_up * (np.array([0.6, 1.5, 2.5]) if extend else np.array([0.9, 0.1, 0.6]))
    for call, limit in (("one time", float(for_each_row[-1])), ("a time for each row", for_each_row)):
        expected, error = direct.area(np.broadcast_to(limit, ROWS), grid)
        tolerance = max(direct.precision, differences(expected + error, expected).max())
        complaint = f"For the {name}, restricted_mean at {call} differs from the integral of predictions with times=."
        yield Finding.compare(curves.restricted_mean(limit), expected, tolerance, complaint, "restricted mean")


CHECKS = [
    Check(
        "whole-curves",
        whole_curves_match_direct_predictions,
        procedure="Predicted whole curves, and the same curves at chosen times.",
        advice="Look at what the curve method returns between the event times, and after the last.",
    )
]
