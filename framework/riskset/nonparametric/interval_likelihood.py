"""The nonparametric likelihood of interval-censored rows, and its maximum.

Let θⱼ ≥ 0 be the rise of −log S over the innermost interval j, and Rⱼ the weight of the rows known to outlive it. With
xᵢ = Σ θⱼ over the intervals that may hold the event of row i, the log likelihood is

    ℓ(θ) = Σᵢ wᵢ log(1 − exp(−xᵢ)) − Σⱼ Rⱼ θⱼ.

Delayed entry changes only R, so ℓ is always concave, which it is not in the masses. Its derivative in θⱼ is Gⱼ − Rⱼ,
with Gⱼ = Σ wᵢ / (exp(xᵢ) − 1) over the rows whose event may lie in j. So θ is a maximum exactly if it meets the
Karush-Kuhn-Tucker conditions: Gⱼ ≤ Rⱼ everywhere, with equality where θⱼ > 0.

Most θⱼ are 0. Each round adds the most promising of those to the support, and takes a Newton step that keeps θ ≥ 0, as
in Wang (2008), Computational Statistics & Data Analysis 52, 2388-2402. The step comes from conjugate gradients, so
that no matrix is formed however many exact times there are.
"""

from dataclasses import dataclass

import numpy as np

from riskset.nonparametric.innermost import Innermost
from riskset.numerics.arrays import Bools, Floats, Ints, distinct, sum_by
from riskset.numerics.range_sums import RangeSums

TOLERANCE = 1e-9  # On Gⱼ / Rⱼ − 1.
MAX_ROUNDS = 300
MAX_HALVINGS = 30


@dataclass(frozen=True)
class IntervalMaximum:
    """θ for each innermost interval, ℓ(θ), and the largest relative violation of the optimality conditions."""

    increments: Floats
    loglik: float
    violation: float

    @property
    def converged(self) -> bool:
        return self.violation <= TOLERANCE


def maximise_over(intervals: Innermost) -> IntervalMaximum:
    """The maximum of ℓ. θⱼ is infinite where an event may lie and nobody is known to survive."""
    first, stop, weight, size = intervals.first, intervals.stop, intervals.weight, len(intervals.lower)
    fatal = _is_covered(first, stop, size) & (intervals.survivors == 0)
    # A row whose event may lie in such an interval has a likelihood of 1, whatever the other θ are.
    fatal_before = _count_before(fatal)
    informs = fatal_before[first] == fatal_before[stop]
    first, stop, weight = first[informs], stop[informs], weight[informs]
    increments = np.where(fatal, np.inf, 0.0)
    if not informs.any():
        return IntervalMaximum(increments, 0.0, 0.0)
    free = _is_covered(first, stop, size)
    likelihood = IntervalLikelihood.within(free, first, stop, weight, intervals.survivors)
    theta, violation = _climb(likelihood)
    increments[free] = theta
    return IntervalMaximum(increments, likelihood.value(theta), violation)


class IntervalLikelihood:
    """ℓ(θ), for events of some `weight` in the runs of intervals `first <= j < stop`. `survivors` is R."""

    def __init__(self, first: Ints, stop: Ints, weight: Floats, survivors: Floats) -> None:
        self.first, self.stop, self.weight, self.survivors = first, stop, weight, survivors
        self.runs = RangeSums(first, stop, len(survivors))

    @classmethod
    def within(cls, kept: Bools, first: Ints, stop: Ints, weight: Floats, survivors: Floats) -> "IntervalLikelihood":
        """As a function of the `kept` θ alone, with the others at 0. Rows that then look alike are merged."""
        position = _count_before(kept)
        width = position[-1] + 1
        keys, run = distinct(position[first] * width + position[stop])
        return cls(keys // width, keys % width, sum_by(run, weight, len(keys)), survivors[kept])

    def value(self, theta: Floats) -> float:
        return float(self.weight @ np.log(-np.expm1(-self.runs.sum_slots(theta))) - self.survivors @ theta)

    def odds(self, theta: Floats) -> Floats:
        """For each run, 1 / (exp(x) − 1): the odds of outliving it."""
        with np.errstate(over="ignore"):
            return 1 / np.expm1(self.runs.sum_slots(theta))

    def gradient(self, odds: Floats) -> Floats:
        return self.runs.sum_rows(self.weight * odds) - self.survivors

    def gain(self, odds: Floats, step: Floats) -> float:
        """ℓ(θ + step) − ℓ(θ), from the odds at θ. A difference of two values would be all rounding near the maximum."""
        with np.errstate(all="ignore"):
            ratios = np.log1p(-odds * np.expm1(-self.runs.sum_slots(step)))
            return float(self.weight @ ratios - self.survivors @ step)

    def start(self) -> Floats:
        """Kaplan-Meier, with each event put in the interval of its run whose number has the most factors of 2.

        Overlapping runs tend to choose the same interval, so the support is small, and yet every run has some mass.
        """
        shared_digits = np.frexp(self.first ^ self.stop)[1] - 1
        chosen = (self.stop >> shared_digits << shared_digits) - 1
        size = len(self.survivors)
        at_risk = self.survivors + RangeSums(self.first, chosen, size).sum_rows(self.weight)
        return np.log1p(sum_by(chosen, self.weight, size) / at_risk)


def _climb(likelihood: IntervalLikelihood) -> tuple[Floats, float]:
    """The θ at which the search ended, and how far it is from meeting the optimality conditions."""
    theta, damping = likelihood.start(), 1e-3
    for rounds in range(MAX_ROUNDS + 1):
        excess = likelihood.gradient(likelihood.odds(theta)) / likelihood.survivors
        violation = float(np.where(theta > 0, np.abs(excess), excess).max())
        if violation <= TOLERANCE or rounds == MAX_ROUNDS:
            break
        working = _working_set(theta, excess)
        reduced = IntervalLikelihood.within(
            working, likelihood.first, likelihood.stop, likelihood.weight, likelihood.survivors
        )
        theta[working], length = _newton_step(reduced, theta[working], damping, min(violation, 0.03))
        damping = max(damping / 10, 1e-12) if length == 1 else damping * (2 if length > 0 else 100)
    return theta, violation


def _working_set(theta: Floats, excess: Floats) -> Bools:
    """The support, and in each gap of it the interval where mass would raise ℓ most steeply."""
    support = theta > 0
    starts = np.flatnonzero(np.append(True, support[1:]))
    rising = np.where(support, 0, excess)
    steepest = np.maximum.reduceat(rising, starts).repeat(np.diff(starts, append=len(theta)))
    return support | ((rising == steepest) & (rising > TOLERANCE))


def _newton_step(
    likelihood: IntervalLikelihood, theta: Floats, damping: float, accuracy: float
) -> tuple[Floats, float]:
    """A θ with a higher likelihood, and the share of the full step that led there; 0 if none did.

    With delayed entry ℓ can be linear in some direction. `damping` keeps the step finite then (Levenberg-Marquardt).
    """
    from riskset.nonparametric.interval_curvature import bounded_step

    odds = likelihood.odds(theta)
    gradient = likelihood.gradient(odds)
    ridge = damping * likelihood.survivors / np.maximum(theta, theta.mean())
    curvature = likelihood.weight * odds * (1 + odds)
    step = bounded_step(likelihood.first, likelihood.stop, curvature, ridge, gradient, theta, accuracy)

    slope = gradient @ step
    for halvings in range(MAX_HALVINGS if slope > 0 else 0):
        length = 0.5**halvings
        moved = theta + length * step
        has_mass = _count_before(moved > 0)
        is_possible = (has_mass[likelihood.first] < has_mass[likelihood.stop]).all()
        if is_possible and likelihood.gain(odds, length * step) >= 0.1 * length * slope:
            return moved, length
    return theta, 0.0


def _count_before(marked: Bools) -> Ints:
    """For each position from 0 to the length, how many before it are marked."""
    return np.append(0, marked.cumsum())


def _is_covered(first: Ints, stop: Ints, size: int) -> Bools:
    """Marks the intervals that lie in some run."""
    return RangeSums(first, stop, size).sum_rows(np.ones(len(first))) > 0
