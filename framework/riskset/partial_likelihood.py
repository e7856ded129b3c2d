"""Cox's partial likelihood and its derivatives, for every model and test that is built on it.

At a slot with d events of total weight W, let r = weight × exp(η), D = Σ r over the risk set and E = Σ r over
the events. The slot adds Σ weight × η − (W / d) Σⱼ log(D − fⱼ E), for j = 0..d − 1. Efron's method has
fⱼ = j / d, and Breslow's has fⱼ = 0.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.arrays import Floats, Ints, row_blocks, scatter_rows, sum_by
from riskset.errors import check_choice
from riskset.lazy import lazy
from riskset.risk_sets import RiskSets
from riskset.threads import map_in_threads

TIES = ("efron", "breslow")
LARGEST_EXPONENT = 300.0
UNDERFLOW = 1e-290


class PartialLikelihood:
    """The part of the likelihood that does not depend on the coefficients. `at` evaluates it."""

    def __init__(self, risk_sets: RiskSets, ties: str = "efron") -> None:
        check_choice("ties", ties, TIES)
        self.risk_sets = risk_sets
        self.event_weight = risk_sets.weight * risk_sets.event
        self.total_events = float(risk_sets.events.sum())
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
        self.relative_risk = np.exp(linear_predictor - self.shift if self.shift else linear_predictor)
        self._risk = self.relative_risk * self.risk_sets.weight
        self._total = self.risk_sets.sum_at_risk(self._risk)
        self._tied_total = self._total[likelihood.tied_slots]
        # For each of Efron's terms, the share fⱼ E / D that is removed, and the inflation D / (D − fⱼ E).
        self._tied_risk = self._removed = self._inflation = self._tied_total
        if ties := len(self._tied_total):
            self._tied_risk = sum_by(likelihood.tie_of_row, self._risk[likelihood.tied_rows], ties)
            with np.errstate(divide="ignore", invalid="ignore"):
                self._removed = likelihood.fraction * likelihood.for_terms(self._tied_risk / self._tied_total)
                self._inflation = 1 / (1 - self._removed)

    @lazy
    def loglik(self) -> float:
        """The log partial likelihood; −inf where a whole risk set's hazard has underflowed."""
        if not self._total.min(initial=1) > UNDERFLOW:
            return -np.inf
        likelihood = self.likelihood
        value = _dot(likelihood.event_weight, self.linear_predictor) - self.shift * likelihood.total_events
        value -= _dot(self.risk_sets.events, np.log(self._total))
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
    def gradient(self) -> Floats:
        """The derivative in each row's η: its weight times its martingale residual."""
        return self.likelihood.event_weight - self.expected

    def score(self, X: Floats) -> Floats:
        """The derivative in the coefficients of X."""
        return self.gradient @ X

    def information(self, X: Floats) -> Floats:
        """Minus the second derivative: Xᵀ diag(expected) X, less the outer products of the risk-set means."""
        means = self.means(X)
        information = gram(X, self.expected) - gram(means.at_risk, self.risk_sets.events)
        if len(means.gap):
            sum_terms, tied = self.likelihood.sum_terms, means.at_risk[self.likelihood.tied_slots]
            cross = tied.T @ (means.gap * sum_terms(self._pull)[:, None])
            information -= cross + cross.T + gram(means.gap, sum_terms(self._pull**2))
        return information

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
        at_risk = self.risk_sets.sum_at_risk(self._risk, X)
        at_risk /= self._total[:, None]
        if len(likelihood.tied_slots) == 0:
            return RiskSetMeans(at_risk, at_risk[:0])
        rows = likelihood.tied_rows
        own = scatter_rows(likelihood.tie_of_row[:, None], self._risk[rows], X, len(self._tied_risk), rows)
        own /= np.maximum(self._tied_risk, np.finfo(np.float64).tiny)[:, None]
        return RiskSetMeans(at_risk, at_risk[likelihood.tied_slots] - own)

    def event_means(self, X: Floats) -> Floats:
        """Slots × columns: the mean that an event is compared with, averaged over Efron's terms."""
        means = self.means(X)
        return self._pulled(means.at_risk.copy(), means, self._pull / self._for_tied(self.risk_sets.events))

    def hazard_slope(self, X: Floats, last_use: bool = False) -> Floats:
        """Slots × columns: minus the derivative of `hazard` in the coefficients.

        With `last_use` it takes over the memory of the kept means.
        """
        means = self.means(X)
        slope = np.multiply(means.at_risk, self.hazard[:, None], out=means.at_risk if last_use else None)
        if last_use:
            self._means = None
        return self._pulled(slope, means, self._pull * self._inflation / self._for_tied(self._total))

    def score_residuals(self, X: Floats) -> Floats:
        """Rows × columns: the derivative of the score in each row's weight."""
        likelihood, risk_sets, means = self.likelihood, self.risk_sets, self.means(X)
        residuals = risk_sets.sum_while_at_risk(self.hazard_slope(X))
        spared = means.at_risk[likelihood.tied_slots] * self._spared[:, None]
        pulled = likelihood.sum_terms(likelihood.fraction * self._inflation * self._pull) / self._tied_total
        residuals[likelihood.tied_rows] -= (spared + means.gap * pulled[:, None])[likelihood.tie_of_row]
        residuals *= self.relative_risk[:, None]
        martingale = risk_sets.event - self.relative_risk * self.exposure
        for block in row_blocks(len(X), X.shape[1]):
            residuals[block] += X[block] * martingale[block, None]
        residuals[risk_sets.event_rows] -= self.event_means(X).take(risk_sets.event_slot, axis=0)
        return residuals

    @lazy
    def _pull(self) -> Floats:
        return self._removed * self._inflation

    @lazy
    def _spared(self) -> Floats:
        """For each tied slot, the part of its step that its own events do not live through."""
        return self.likelihood.sum_terms(self.likelihood.fraction * self._inflation) / self._tied_total

    def _for_tied(self, by_slot: Floats) -> Floats:
        return self.likelihood.for_terms(by_slot[self.likelihood.tied_slots])

    def _by_slot(self, by_term: Floats) -> Floats:
        """(W / d) Σⱼ of a factor that is 1 at untied slots."""
        if len(by_term) == 0:
            return self.risk_sets.events
        sums = self.risk_sets.events.copy()
        sums[self.likelihood.tied_slots] = self.likelihood.sum_terms(by_term)
        return sums

    def _pulled(self, by_slot: Floats, means: RiskSetMeans, by_term: Floats) -> Floats:
        """Add Efron's correction, (W / d) Σⱼ by_term × gap, to the tied slots."""
        by_slot[self.likelihood.tied_slots] += means.gap * self.likelihood.sum_terms(by_term)[:, None]
        return by_slot


def gram(X: Floats, weight: Floats) -> Floats:
    """Xᵀ diag(weight) X for weights that are not negative, in blocks that stay in the cache."""
    root = np.sqrt(np.maximum(weight, 0))

    def square(matrix: Floats, factor: Floats) -> Floats:
        scaled = np.einsum("ij,i->ij", matrix, factor)
        return np.dot(scaled.T, scaled)

    def part(rows: slice) -> Any:
        matrix, factor = X[rows], root[rows]
        return sum(
            square(matrix[block], factor[block]) for block in row_blocks(len(matrix), matrix.shape[1], 2**16, least=512)
        )

    if X.size <= 2**16:
        return square(X, root)
    # The parts depend on the size alone, so the sum is the same for any number of threads.
    parts = row_blocks(len(X), X.shape[1], cells=2**19, least=max(len(X) // 16, 2 * X.shape[1]))
    return np.sum(map_in_threads(part, parts), axis=0)


def _dot(a: Floats, b: Floats) -> float:
    # On long vectors BLAS would wake its threads, which costs more than the product.
    return float(a.dot(b) if len(a) < 10_000 else np.einsum("i,i", a, b))
