"""Cox's partial likelihood and its derivatives, for every model and test that is built on it.

At a slot with d events of total weight W, let r = weight × exp(η), D = Σ r over the risk set and E = Σ r over
the events. The slot adds Σ weight × η − (W / d) Σⱼ log(D − fⱼ E), for j = 0..d − 1. Efron's method has
fⱼ = j / d, and Breslow's has fⱼ = 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskset.arrays import Floats, Ints, row_blocks, scatter_rows, sum_by
from riskset.errors import check_choice
from riskset.risk_sets import RiskSets

TIES = ("efron", "breslow")
LARGEST_EXPONENT = 300.0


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
        self.tie_of_row: Ints = (np.cumsum(is_tied) - 1)[risk_sets.event_slot[tied_events]]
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
        self._tied_risk = sum_by(likelihood.tie_of_row, self._risk[likelihood.tied_rows], len(self._tied_total))
        with np.errstate(divide="ignore", invalid="ignore"):
            self._removed = likelihood.fraction * likelihood.for_terms(self._tied_risk / self._tied_total)
            self._inflation = 1 / (1 - self._removed)  # D / (D − fⱼ E)

    @cached_property
    def loglik(self) -> float:
        """The log partial likelihood; −inf where a whole risk set's hazard has underflowed."""
        likelihood = self.likelihood
        with np.errstate(divide="ignore", invalid="ignore"):
            value = _dot(likelihood.event_weight, self.linear_predictor) - self.shift * likelihood.total_events
            value -= _dot(self.risk_sets.events, np.log(self._total))
            value += likelihood.sum_terms(np.log(self._inflation)).sum()
        return float(value) if np.isfinite(value) and self._total.min(initial=1) > 1e-290 else -np.inf

    @cached_property
    def hazard(self) -> Floats:
        """The baseline hazard's step at each slot: (W / d) Σⱼ 1 / (D − fⱼ E)."""
        return self._by_slot(self._inflation) / self._total

    @cached_property
    def hazard_variance(self) -> Floats:
        """The variance of each step for known coefficients: (W / d) Σⱼ 1 / (D − fⱼ E)²."""
        with np.errstate(over="ignore"):
            return self._by_slot(self._inflation**2) / self._total / self._total

    @cached_property
    def exposure(self) -> Floats:
        """The baseline hazard that each row lived through. A tied event takes part of its last step only."""
        exposure = self.risk_sets.sum_while_at_risk(self.hazard)
        exposure[self.likelihood.tied_rows] -= self._spared[self.likelihood.tie_of_row]
        return exposure

    @cached_property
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
        return np.sum([self.expected[block] @ X[block] ** 2 for block in row_blocks(*X.shape)], axis=0)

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
        return self._mix(
            self.means(X), np.ones(len(self.risk_sets)), self._pull / self._for_tied(self.risk_sets.events)
        )

    def hazard_slope(self, X: Floats) -> Floats:
        """Slots × columns: minus the derivative of `hazard` in the coefficients."""
        return self._mix(self.means(X), self.hazard, self._pull * self._inflation / self._for_tied(self._total))

    def score_residuals(self, X: Floats) -> Floats:
        """Rows × columns: the derivative of the score in each row's weight."""
        likelihood, risk_sets, means = self.likelihood, self.risk_sets, self.means(X)
        residuals = risk_sets.sum_while_at_risk(self.hazard_slope(X))
        spared = means.at_risk[likelihood.tied_slots] * self._spared[:, None]
        pulled = likelihood.sum_terms(likelihood.fraction * self._inflation * self._pull) / self._tied_total
        residuals[likelihood.tied_rows] -= (spared + means.gap * pulled[:, None])[likelihood.tie_of_row]
        residuals *= self.relative_risk[:, None]
        martingale = risk_sets.event - self.relative_risk * self.exposure
        for block in row_blocks(*X.shape):
            residuals[block] += X[block] * martingale[block, None]
        residuals[risk_sets.event_rows] -= self.event_means(X)[risk_sets.event_slot]
        return residuals

    @cached_property
    def _pull(self) -> Floats:
        return self._removed * self._inflation

    @cached_property
    def _spared(self) -> Floats:
        """For each tied slot, the part of its step that its own events do not live through."""
        return self.likelihood.sum_terms(self.likelihood.fraction * self._inflation) / self._tied_total

    def _for_tied(self, by_slot: Floats) -> Floats:
        return self.likelihood.for_terms(by_slot[self.likelihood.tied_slots])

    def _by_slot(self, by_term: Floats) -> Floats:
        """(W / d) Σⱼ of a factor that is 1 at untied slots."""
        sums = self.risk_sets.events.copy()
        sums[self.likelihood.tied_slots] = self.likelihood.sum_terms(by_term)
        return sums

    def _mix(self, means: RiskSetMeans, by_slot: Floats, gap_by_term: Floats) -> Floats:
        mixed = means.at_risk * by_slot[:, None]
        mixed[self.likelihood.tied_slots] += means.gap * self.likelihood.sum_terms(gap_by_term)[:, None]
        return mixed


def gram(X: Floats, weight: Floats) -> Floats:
    """Xᵀ diag(weight) X for weights that are not negative, in blocks that stay in the cache."""
    root = np.sqrt(np.maximum(weight, 0))
    total = np.zeros((X.shape[1], X.shape[1]))
    for block in row_blocks(*X.shape, least=1_024):
        scaled = X[block] * root[block, None]
        total += scaled.T @ scaled
    return total


def _dot(a: Floats, b: Floats) -> float:
    # Not BLAS: waking its threads costs more than the product.
    return float(np.einsum("i,i", a, b))
