"""Cox's partial likelihood and its derivatives, for every model and test that is built on it.

At a slot with d events of total weight W, let r = weight × exp(η), D = Σ r over the risk set and E = Σ r over
the events. The slot adds Σ weight × η − (W / d) Σⱼ log(D − fⱼ E), for j = 0..d − 1. Efron's method has
fⱼ = j / d, and Breslow's has fⱼ = 0.
"""

import copy
from dataclasses import dataclass

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.errors import check_choice
from riskset.numerics.arrays import Floats, Ints, row_blocks, scatter_rows, sum_by
from riskset.numerics.lazy import lazy, without_lazy_values
from riskset.numerics.linear_algebra import gram

TIES = ("efron", "breslow")
LARGEST_EXPONENT = 300.0
UNDERFLOW = 1e-290


class PartialLikelihood:
    """The part of the likelihood that does not depend on the coefficients. `at` evaluates it."""

    def __init__(self, risk_sets: RiskSets, ties: str = "efron") -> None:
        check_choice("ties", ties, TIES)
        self.risk_sets = risk_sets
        self.event_weight = risk_sets.weight * risk_sets.event
        self.events, self.event_factor = risk_sets.events, risk_sets.event
        self.total_events = float(self.events.sum())
        counts = np.bincount(risk_sets.event_slot, minlength=len(risk_sets))
        is_tied = counts > 1 if ties == "efron" else np.zeros(len(risk_sets), dtype=bool)

        # Efron's terms, for the slots with several events only. There are as many terms as tied rows.
        self.tied_slots = np.flatnonzero(is_tied)
        tied_events = is_tied[risk_sets.event_slot]
        self.tied_rows = risk_sets.event_rows[tied_events]
        self.tie_of_row: Ints = (np.cumsum(is_tied, dtype=np.intp) - 1)[risk_sets.event_slot[tied_events]]
        self.tie_size = counts[self.tied_slots]
        self.tie_start = np.cumsum(self.tie_size) - self.tie_size
        term = np.arange(len(self.tied_rows)) - self.for_terms(self.tie_start)
        self.fraction = term / self.for_terms(self.tie_size)
        self.term_weight = risk_sets.events[self.tied_slots] / self.tie_size

    def at(self, linear_predictor: Floats) -> "Evaluation":
        """The likelihood at η, which includes any offset."""
        return Evaluation(self, linear_predictor)

    def weighted(self, by_slot: Floats) -> "PartialLikelihood":
        """The likelihood with each slot's term multiplied by a factor that is not negative."""
        other = copy.copy(self)
        other.event_factor = np.zeros(len(self.event_weight))  # type: ignore[assignment]
        other.event_factor[self.risk_sets.event_rows] = by_slot[self.risk_sets.event_slot]
        other.events, other.event_weight = self.events * by_slot, self.event_weight * other.event_factor
        other.term_weight, other.total_events = self.term_weight * by_slot[self.tied_slots], float(other.events.sum())
        return other

    def for_terms(self, by_tie: np.ndarray) -> np.ndarray:
        return np.repeat(by_tie, self.tie_size)

    def sum_terms(self, by_term: Floats) -> Floats:
        """(W / d) Σⱼ, for each tied slot."""
        return self.term_weight * np.add.reduceat(by_term, self.tie_start) if len(by_term) else by_term


@dataclass(frozen=True)
class RiskSetMeans:
    """The mean of X at each slot, weighted by risk.

    Efron's j-th mean at a tied slot is `at_risk + pull[j] * gap`, where `gap` is the risk set's mean less
    the tied events' own. Working with this difference, not with raw sums, avoids overflow and cancellation.
    """

    at_risk: Floats
    gap: Floats


class Evaluation:
    """The partial likelihood at one linear predictor. Each part is computed when first asked for.

    Pass centred columns as X: the results do not depend on the centre, but their rounding errors do.

    Attributes:
        shift: What was taken from η against overflow. `hazard` is that of a row with η = shift.
        relative_risk: exp(η − shift).
    """

    def __init__(self, likelihood: PartialLikelihood, linear_predictor: Floats) -> None:
        self.likelihood, self.risk_sets = likelihood, likelihood.risk_sets
        top = float(linear_predictor.max())
        self.shift = top - min(max(top, 0.0), LARGEST_EXPONENT)
        self.linear_predictor = linear_predictor
        self._means: tuple[Floats, RiskSetMeans] | None = None
        self.relative_risk = np.exp(self._own(linear_predictor - self.shift if self.shift else linear_predictor))
        self._risk = self.relative_risk * self.risk_sets.weight
        self._total = self._sum_at_risk()
        self._tied_total = self._total[likelihood.tied_slots]
        # For each of Efron's terms, the share fⱼ E / D that is removed, and the inflation D / (D − fⱼ E).
        self._tied_risk = self._removed = self._inflation = self._tied_total
        if ties := len(self._tied_total):
            self._tied_risk = sum_by(likelihood.tie_of_row, self._risk[likelihood.tied_rows], ties)
            with np.errstate(divide="ignore", invalid="ignore"):
                self._removed = likelihood.fraction * likelihood.for_terms(self._tied_risk / self._tied_total)
                self._inflation = 1 / (1 - self._removed)

    def weighted(self, by_slot: Floats) -> "Evaluation":
        """The same point of `likelihood.weighted(by_slot)`. The risk-set sums and means carry over."""
        other = without_lazy_values(self)
        other.likelihood = self.likelihood.weighted(by_slot)
        return other

    @lazy
    def loglik(self) -> float:
        """The log partial likelihood; −inf where a whole risk set's hazard has underflowed."""
        if not self._total.min(initial=1) > UNDERFLOW:
            return -np.inf
        likelihood = self.likelihood
        value = _dot(likelihood.event_weight, self._own(self.linear_predictor)) - self.shift * likelihood.total_events
        value -= _dot(self.likelihood.events, np.log(self._total))
        return value + float(likelihood.sum_terms(np.log(self._inflation)).sum())

    @lazy
    def hazard(self) -> Floats:
        """The baseline hazard's step at each slot: (W / d) Σⱼ 1 / (D − fⱼ E)."""
        return self._by_slot(self._inflation) / self._total

    @lazy
    def hazard_variance(self) -> Floats:
        """The variance of each step for known coefficients: (W / d) Σⱼ 1 / (D − fⱼ E)²."""
        with np.errstate(over="ignore"):
            return self._by_slot(self._inflation**2) / self._total / self._total

    @lazy
    def exposure(self) -> Floats:
        """The baseline hazard that each row lived through. A tied event takes part of its last step only."""
        exposure = self.risk_sets.sum_while_at_risk(self.hazard)
        if len(self._tied_total):
            exposure[self.likelihood.tied_rows] -= self._spared[self.likelihood.tie_of_row]
        return exposure

    @lazy
    def expected(self) -> Floats:
        """Each row's weight times its expected number of events."""
        return self._risk * self.exposure

    @property
    def martingale(self) -> Floats:
        """Each row's events less its expected events."""
        return self.risk_sets.event - self.relative_risk * self.exposure

    @property
    def gradient(self) -> Floats:
        """The derivative in each row's η: its weight times its martingale residual."""
        return self.likelihood.event_weight - self.expected

    def score(self, X: Floats) -> Floats:
        """The derivative in the coefficients of X."""
        return self.gradient @ X

    def information(self, X: Floats) -> Floats:
        """Minus the second derivative: Xᵀ diag(expected) X, less the outer products of the risk-set means."""
        means = self.means(X)
        information = self._second_moments(X) - gram(means.at_risk, self.likelihood.events)
        if len(means.gap):
            sum_terms, tied = self.likelihood.sum_terms, means.at_risk[self.likelihood.tied_slots]
            cross = tied.T @ (means.gap * sum_terms(self._pull)[:, None])
            information -= cross + cross.T + gram(means.gap, sum_terms(self._pull**2))
        return information

    def hazard_jumps(self) -> Floats:
        """The derivative of each row's last step in its weight, beyond −exp(η) × `hazard_variance`."""
        likelihood, rows, slots = self.likelihood, self.risk_sets.event_rows, self.risk_sets.event_slot
        jumps = np.zeros(len(self._risk))
        jumps[rows] = (self.hazard / likelihood.events)[slots]
        spared = likelihood.sum_terms(likelihood.fraction * self._inflation**2) / self._tied_total / self._tied_total
        jumps[likelihood.tied_rows] += self.relative_risk[likelihood.tied_rows] * spared[likelihood.tie_of_row]
        return jumps

    def raw_moments(self, X: Floats) -> Floats:
        """The diagonal of the information before the means are taken out, which sets its rounding error."""
        return np.sum([self.expected[block] @ X[block] ** 2 for block in row_blocks(len(X), X.shape[1])], axis=0)

    def means(self, X: Floats) -> RiskSetMeans:
        """The risk-set means of X. They are kept for as long as the same X is passed."""
        if self._means is None or self._means[0] is not X:
            self._means = X, self._find_means(X)
        return self._means[1]

    def _find_means(self, X: Floats) -> RiskSetMeans:
        likelihood = self.likelihood
        at_risk = self._sum_at_risk(X)
        at_risk /= self._total[:, None]
        if len(likelihood.tied_slots) == 0:
            return RiskSetMeans(at_risk, at_risk[:0])
        rows = likelihood.tied_rows
        own = scatter_rows(likelihood.tie_of_row[:, None], self._risk[rows], self._own(X), len(self._tied_risk), rows)
        own /= np.maximum(self._tied_risk, np.finfo(np.float64).tiny)[:, None]
        return RiskSetMeans(at_risk, at_risk[likelihood.tied_slots] - own)

    def event_means(self, X: Floats) -> Floats:
        """Slots × columns: the mean that an event is compared with, averaged over Efron's terms."""
        means = self.means(X)
        likelihood, averaged = self.likelihood, means.at_risk.copy()
        if len(means.gap):
            pull = np.add.reduceat(self._pull, likelihood.tie_start) / likelihood.tie_size
            averaged[likelihood.tied_slots] += means.gap * pull[:, None]
        return averaged

    def hazard_slope(self, X: Floats, last_use: bool = False) -> Floats:
        """Slots × columns: minus the derivative of `hazard` in the coefficients.

        With `last_use` it takes over the memory of the kept means.
        """
        means = self.means(X)
        slope = np.multiply(means.at_risk, self.hazard[:, None], out=means.at_risk if last_use else None)
        if last_use:
            self._means = None
        pull = self.likelihood.sum_terms(self._pull * self._inflation) / self._tied_total
        slope[self.likelihood.tied_slots] += means.gap * pull[:, None]
        return slope

    def score_residuals(self, X: Floats) -> Floats:
        """Rows × columns: the derivative of the score in each row's weight."""
        likelihood, own, means = self.likelihood, self._own(X), self.means(X)
        residuals = self._compensators(X)
        residuals *= -1
        tied, tie = likelihood.tied_rows, likelihood.tie_of_row
        pulled = likelihood.sum_terms(likelihood.fraction * self._inflation * self._pull) / self._tied_total
        spared_mean = means.at_risk[likelihood.tied_slots] * self._spared[:, None] + means.gap * pulled[:, None]
        residuals[tied] += self.relative_risk[tied, None] * (own[tied] * self._spared[tie, None] - spared_mean[tie])
        rows, slots = self.risk_sets.event_rows, self.risk_sets.event_slot
        surprise = own.take(rows, axis=0) - self.event_means(X).take(slots, axis=0)
        residuals[rows] += surprise * likelihood.event_factor[rows, None]
        return residuals

    # These four are all that changes when predictors move with time.

    def _own(self, values: Floats) -> Floats:
        """Each row as it is when it ends."""
        return values

    def _sum_at_risk(self, X: Floats | None = None) -> Floats:
        return self.risk_sets.sum_at_risk(self._risk, X)

    def _second_moments(self, X: Floats) -> Floats:
        return gram(X, self.expected)

    def _compensators(self, X: Floats) -> Floats:
        """Rows × columns of Σ exp(η) (x × hazard − slope) over the slots at risk, as if each were lived in full."""
        lived = self.risk_sets.sum_while_at_risk
        sums, hazard = lived(self.hazard_slope(X)), lived(self.hazard)
        for block in row_blocks(len(X), X.shape[1]):
            sums[block] = (X[block] * hazard[block, None] - sums[block]) * self.relative_risk[block, None]
        return sums

    @lazy
    def _pull(self) -> Floats:
        return self._removed * self._inflation

    @lazy
    def _spared(self) -> Floats:
        """For each tied slot, the part of its step that its own events do not live through."""
        return self.likelihood.sum_terms(self.likelihood.fraction * self._inflation) / self._tied_total

    def _by_slot(self, by_term: Floats) -> Floats:
        """(W / d) Σⱼ of a factor that is 1 at untied slots."""
        if len(by_term) == 0:
            return self.likelihood.events
        sums = self.likelihood.events.copy()
        sums[self.likelihood.tied_slots] = self.likelihood.sum_terms(by_term)
        return sums


def _dot(a: Floats, b: Floats) -> float:
    # On long vectors BLAS would wake its threads, which costs more than the product.
    return float(a.dot(b) if len(a) < 10_000 else np.einsum("i,i", a, b))
