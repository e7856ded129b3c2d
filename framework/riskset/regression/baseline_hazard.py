"""The baseline hazard of a proportional-hazards fit, and the curves and variances that follow from it.

The hazard gathered in (s, t] is always summed from its own jumps, and never found as H₀(t) − H₀(s). When a predictor
drifts over time, late jumps can be smaller than the rounding error of H₀, and that difference would lose them.
"""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from riskset.errors import EstimandError
from riskset.numerics.arrays import Floats, Ints, rows_by_value
from riskset.numerics.lazy import lazy
from riskset.numerics.range_sums import RangeSums, accumulate, accumulate_within
from riskset.numerics.steps import StepTimes, take_steps
from riskset.regression.partial_likelihood import Evaluation
from riskset.storage import stored


@stored("riskset.baseline-hazard")
@dataclass(frozen=True)
class BaselineHazard:
    """The hazard at each stratum's event times (slots), for a row whose linear predictor is `origin`.

    Attributes:
        jumps: The step of the cumulative hazard H₀ at each slot.
        variance_jumps: The variance of each step for known coefficients; None if no intervals are wanted.
        slope_jumps: Slots × columns, minus each step's derivative in the coefficients; None likewise.
    """

    steps: StepTimes
    origin: float
    _: KW_ONLY
    jumps: Floats
    variance_jumps: Floats | None = None
    slope_jumps: Floats | None = None

    @classmethod
    def estimate(cls, fitted: Evaluation, X: Floats | None = None) -> "BaselineHazard":
        """Breslow's estimator, with Efron's correction if the likelihood has it. Passing X allows variances."""
        baseline = cls(fitted.risk_sets.steps, fitted.shift, jumps=fitted.hazard)
        if X is None:
            return baseline
        slope = fitted.hazard_slope(X, last_use=True)
        return replace(baseline, variance_jumps=fitted.hazard_variance, slope_jumps=slope)

    def without_variance(self) -> "BaselineHazard":
        """Only what the curves themselves need."""
        return BaselineHazard(self.steps, self.origin, jumps=self.jumps)

    @lazy
    def cumulative(self) -> Floats:
        """H₀ at each slot."""
        return accumulate_within(self.jumps.copy(), self.steps.bounds)

    def _check_state(self) -> None:
        by_slot = [self.jumps, *(each for each in (self.variance_jumps, self.slope_jumps) if each is not None)]
        if any(len(each) != len(self.steps.times) for each in by_slot):
            raise ValueError("the baseline hazard does not match its event times")

    def relative_risk(self, linear_predictor: Floats) -> Floats:
        # Capped so that it stays finite: an infinite risk times no hazard yet would be NaN.
        return np.exp(np.minimum(linear_predictor - self.origin, 600.0))

    def hazard_jumps(self, stratum: int) -> Floats:
        """The step of H₀ at each of one stratum's slots."""
        return self.jumps[self.steps.of(stratum)]

    def interval_jumps(self, stratum: int) -> tuple[Floats, Floats, Floats]:
        """The steps of H₀, of its variance and of its slope, at each of one stratum's slots."""
        if self.variance_jumps is None or self.slope_jumps is None:
            raise EstimandError(
                "This model was saved without what intervals need, because patients' predictors can be worked out "
                "from it. Save it with intervals=True if the file may hold patient data."
            )
        slots = self.steps.of(stratum)
        return self.jumps[slots], self.variance_jumps[slots], self.slope_jumps[slots]

    def gathered(self, jumps: Floats, stratum: int, since: float, times: Floats) -> Floats:
        """For each t of `times`, the sum of one stratum's `jumps` (slots, or slots × columns) over (since, t]."""
        own_times = self.steps.times[self.steps.of(stratum)]
        first, stop = np.searchsorted(own_times, since, side="right"), np.searchsorted(own_times, times, side="right")
        return take_steps(accumulate(jumps[first : stop.max()].copy()), np.maximum(stop - first, 0) - 1)

    def cumulative_hazard(
        self, linear_predictor: Floats, strata: Ints | None, times: Floats, since: Floats | None = None
    ) -> Floats:
        """Rows × m of exp(η) H₀(t), or of the part gathered after each row's `since`.

        `times` rise and are common to all rows, or are rows × m of each row's own.
        """
        if times.ndim == 2:
            baseline = self._by_row(np.zeros(len(times), dtype=np.intp) if strata is None else strata, times, since)
        elif since is None:
            baseline = self.steps.table(self.cumulative, strata, times)
        else:
            baseline = np.zeros((len(since), len(times)))
            for stratum, rows in _rows_by_stratum(strata, len(since)):
                jumps = self.hazard_jumps(stratum)
                for group, k, head, tail in self._split_sums(jumps, stratum, since[rows], times):
                    baseline[rows[group], k:] = head[:, None] + tail
        with np.errstate(over="ignore"):
            return self.relative_risk(linear_predictor)[:, None] * baseline

    def cumulative_hazard_variance(
        self,
        X: Floats,
        linear_predictor: Floats,
        strata: Ints | None,
        covariance: Floats,
        times: Floats,
        since: Floats | None = None,
    ) -> Floats:
        """Rows × sorted times of the variance of the hazard gathered in (since, t], as in R's `survfit.coxph`.

        It is exp(2η) (variance + qᵀVq), with q = hazard × x − slope, where the hazard, variance and slope are summed
        over (since, t]. X has the centre that the fit used, and V is `covariance`.
        """
        result = np.zeros((len(X), len(times)))
        for stratum, rows in _rows_by_stratum(strata, len(X)):
            jumps = self.interval_jumps(stratum)
            if since is None or np.ptp(since) == 0:
                start = -np.inf if since is None else since[0]
                hazard, variance, slope = (self.gathered(each, stratum, start, times) for each in jumps)
                total = _quadratic_form(X[rows], hazard, slope, covariance)
                total += variance
                result[rows] = total
                continue
            # The three are summed apart, since each keeps its digits only beside sums of its own size.
            sums = (self._split_sums(each, stratum, since[rows], times) for each in jumps)
            for hazard_sums, variance_sums, slope_sums in zip(*sums, strict=True):
                group, k, hazard_head, hazard = hazard_sums
                (variance_head, variance), (slope_head, slope) = variance_sums[2:], slope_sums[2:]
                # q = a + b, with a from the head, which differs by row, and b from the tail, which differs by time.
                x = X[rows[group]]
                a = hazard_head[:, None] * x - slope_head
                aV = a @ covariance
                aVb = _dots(aV, x)[:, None] * hazard - aV @ slope.T
                bVb = _quadratic_form(x, hazard, slope, covariance)
                result[rows[group], k:] = (variance_head + _dots(aV, a))[:, None] + variance + 2 * aVb + bVb
        np.maximum(result, 0, out=result)
        result *= self.relative_risk(linear_predictor)[:, None] ** 2
        return result

    def _by_row(self, strata: Ints, times: Floats, since: Floats | None) -> Floats:
        last = self.steps.locate(strata[:, None], times)
        if since is None:
            return take_steps(self.cumulative, last)
        first = np.maximum(self.steps.locate(strata, since) + 1, self.steps.bounds[strata])
        ranges = RangeSums(first.repeat(times.shape[1]), last.ravel() + 1, len(self.jumps))
        return ranges.sum_slots(self.jumps).reshape(times.shape)

    def _split_sums(
        self, jumps: Floats, stratum: int, since: Floats, times: Floats
    ) -> Iterator[tuple[Ints, int, Floats, Floats]]:
        """Sums of `jumps` over (since, t] for many starts, cut at times[k], the first of the sorted times after each.

        Yields the starts that share a k, as positions in `since`; k; each one's head, the sum over (since, times[k]];
        and their common tail, the sums over (times[k], t] for t in times[k:].
        """
        own_times = self.steps.times[self.steps.of(stratum)]
        first, stop = np.searchsorted(own_times, since, side="right"), np.searchsorted(own_times, times, side="right")
        cut = np.searchsorted(times, since, side="right")
        # One pass sums the heads, and the pieces between neighbouring times.
        spans = RangeSums(np.append(first, stop[:-1]), np.append(np.append(stop, 0)[cut], stop[1:]), len(jumps))
        heads, pieces = np.split(spans.sum_slots(jumps), [len(since)])
        nothing = np.zeros((1, *jumps.shape[1:]))
        for k, group in rows_by_value(cut):
            if k < len(times):
                yield group, k, heads[group], accumulate(np.concatenate([nothing, pieces[k:]]))


def _quadratic_form(X: Floats, hazard: Floats, slope: Floats, covariance: Floats) -> Floats:
    """Rows × times of qᵀVq for q = hazard[t] × X[i] − slope[t], without an array of rows × times × columns."""
    XV = X @ covariance
    form = np.column_stack([_dots(XV, X), -2 * XV]) @ np.column_stack([hazard, slope]).T
    form *= hazard
    form += _dots(slope @ covariance, slope)
    return form


def _rows_by_stratum(strata: Ints | None, rows: int) -> Iterator[tuple[int, Ints]]:
    return rows_by_value(np.zeros(rows, dtype=np.intp) if strata is None else strata)


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)
