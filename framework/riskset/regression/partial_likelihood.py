"""Cox's partial likelihood and its derivatives, for every model and test that is built on it.

A slot is one event time of one stratum. At a slot with d events of total weight W, let r = weight × exp(η) for a row
with linear predictor η, D = Σ r over the risk set, and E = Σ r over the events. The slot adds

    Σ over its events of weight × η  −  (W / d) Σⱼ log Dⱼ,    with Dⱼ = D − fⱼ E for j = 0..d − 1.

Breslow's method has fⱼ = 0: all tied events face the whole risk set. Efron's has fⱼ = j / d: had the events come one
after another in an unknown order, each would have left with chance j / d by the time that j of them had happened.

Sources: Cox (1972), JRSS B 34, 187-220; Efron (1977), JASA 72, 557-565; and for ties and residuals, chapters 3 and 4
of Therneau and Grambsch (2000), "Modeling Survival Data". Weights enter as in R's `coxph`.
"""

import copy
from dataclasses import dataclass

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.errors import check_choice
from riskset.numerics.arrays import Floats, Ints, row_blocks, scatter_rows, sum_by
from riskset.numerics.lazy import lazy, without_lazy_values
from riskset.numerics.linear_algebra import gram
from riskset.storage import stored

TIES = ("efron", "breslow")
LARGEST_EXPONENT = 300.0
UNDERFLOW = 1e-290
TINY = np.finfo(np.float64).tiny


class PartialLikelihood:
    """The part of the likelihood that does not depend on the coefficients. `at` evaluates it.

    A tie is a slot with several events, under Efron's method. Its d terms are laid end to end with those of the other
    ties. Under Breslow's method there are no ties in this sense, and the arrays about them are empty.

    Attributes:
        events: W at each slot. `event_weight` is each row's part of it.
        tied_slots, tie_size, tie_start, term_weight: For each tie: its slot, d, where its terms start, and W / d.
        tied_rows, tie_of_row: The rows whose event is in a tie, and the tie of each.
        fraction: fⱼ for each term.
    """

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
        self.tie_of_row: Ints = (is_tied.cumsum(dtype=np.intp) - 1)[risk_sets.event_slot[tied_events]]
        self.tie_size = counts[self.tied_slots]
        self.tie_start = self.tie_size.cumsum() - self.tie_size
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
        """Each tie's value, repeated for each of its terms."""
        return by_tie.repeat(self.tie_size)

    def sum_terms(self, by_term: Floats) -> Floats:
        """(W / d) Σⱼ, for each tied slot."""
        return self.term_weight * np.add.reduceat(by_term, self.tie_start) if len(by_term) else by_term


@stored("riskset.risk-set-means")
@dataclass(frozen=True)
class RiskSetMeans:
    """The mean of X at each slot, weighted by risk.

    With x̄ the mean over the risk set and x̄ₑ that over the tied events, the mean in Efron's j-th term is

        x̄ⱼ = (D x̄ − fⱼ E x̄ₑ) / Dⱼ = x̄ + (fⱼ E / Dⱼ) (x̄ − x̄ₑ).

    The second form avoids overflow and cancellation, and needs no array of terms × columns.

    Attributes:
        at_risk: Slots × columns of x̄.
        gap: Ties × columns of x̄ − x̄ₑ.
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
        self.relative_risk = np.exp(
            self._at_event_time(linear_predictor - self.shift if self.shift else linear_predictor)
        )
        self._risk = self.relative_risk * self.risk_sets.weight
        self._total = self._sum_at_risk()  # D at each slot. At each tie, `_tied_total` is D and `_tied_risk` is E.
        self._tied_total = self._total[likelihood.tied_slots]
        # For each of Efron's terms, the share fⱼ E / D that is removed, and the inflation D / (D − fⱼ E).
        self._tied_risk = self._removed_share = self._inflation = self._tied_total
        if ties := len(self._tied_total):
            self._tied_risk = sum_by(likelihood.tie_of_row, self._risk[likelihood.tied_rows], ties)
            with np.errstate(divide="ignore", invalid="ignore"):
                self._removed_share = likelihood.fraction * likelihood.for_terms(self._tied_risk / self._tied_total)
                self._inflation = 1.0 / (1.0 - self._removed_share)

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
        value = (
            _dot(likelihood.event_weight, self._at_event_time(self.linear_predictor))
            - self.shift * likelihood.total_events
        )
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
            exposure[self.likelihood.tied_rows] -= self._missed_hazard[self.likelihood.tie_of_row]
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

    @property
    def curvature(self) -> Floats:
        """Minus the second derivative in each row's η: expected − r² Σ over its slots at risk of (W / d) Σⱼ cⱼ² / Dⱼ².

        cⱼ is 1 − fⱼ at the slot of the row's own event, and otherwise 1.
        """
        likelihood, squares = self.likelihood, self.risk_sets.sum_while_at_risk(self.hazard_variance)
        missed = likelihood.sum_terms((1 - (1 - likelihood.fraction) ** 2) * self._inflation**2) / self._tied_total**2
        squares[likelihood.tied_rows] -= missed[likelihood.tie_of_row]
        return np.maximum(self.expected - self._risk**2 * squares, 0)

    def score(self, X: Floats) -> Floats:
        """The derivative in the coefficients of X."""
        return self.gradient @ X

    def information(self, X: Floats) -> Floats:
        """Columns × columns: minus the second derivative, Xᵀ diag(expected) X − Σ over slots of (W / d) Σⱼ x̄ⱼ x̄ⱼᵀ.

        Putting in x̄ⱼ from `RiskSetMeans` gives W x̄ x̄ᵀ at every slot, and cross terms and a square of the gap at ties.
        """
        means = self.means(X)
        information = self._second_moments(X) - gram(means.at_risk, self.likelihood.events)
        if len(means.gap):
            sum_terms, tied = self.likelihood.sum_terms, means.at_risk[self.likelihood.tied_slots]
            cross = tied.T @ (means.gap * sum_terms(self._mean_shift)[:, None])
            information -= cross + cross.T + gram(means.gap, sum_terms(self._mean_shift**2))
        return information

    def hazard_jumps(self) -> Floats:
        """For each row, the derivative of its last step in its weight, beyond −exp(η) × `hazard_variance`.

        That is 0 for a censored row. An event adds to W and to E, which gives hazard / W + exp(η) (W / d) Σⱼ fⱼ / Dⱼ².
        """
        likelihood, rows, slots = self.likelihood, self.risk_sets.event_rows, self.risk_sets.event_slot
        jumps = np.zeros(len(self._risk))
        jumps[rows] = (self.hazard / likelihood.events)[slots]
        missed_variance = (
            likelihood.sum_terms(likelihood.fraction * self._inflation**2) / self._tied_total / self._tied_total
        )
        jumps[likelihood.tied_rows] += self.relative_risk[likelihood.tied_rows] * missed_variance[likelihood.tie_of_row]
        return jumps

    def raw_moments(self, X: Floats) -> Floats:
        """The diagonal of the information before the means are taken out, which sets its rounding error."""
        parts = (self.expected[block] @ X[block] ** 2 for block in row_blocks(len(X), X.shape[1]))
        return sum(parts, np.zeros(X.shape[1]))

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
        own = scatter_rows(
            likelihood.tie_of_row[:, None], self._risk[rows], self._at_event_time(X), len(self._tied_risk), rows
        )
        own /= np.maximum(self._tied_risk, TINY)[:, None]
        return RiskSetMeans(at_risk, at_risk[likelihood.tied_slots] - own)

    def event_means(self, X: Floats) -> Floats:
        """Slots × columns: the mean that an event is compared with, Σⱼ x̄ⱼ / d."""
        means = self.means(X)
        likelihood, averaged = self.likelihood, means.at_risk.copy()
        if len(means.gap):
            mean_shift = np.add.reduceat(self._mean_shift, likelihood.tie_start) / likelihood.tie_size
            averaged[likelihood.tied_slots] += means.gap * mean_shift[:, None]
        return averaged

    def hazard_slope(self, X: Floats, last_use: bool = False) -> Floats:
        """Slots × columns: minus the derivative of `hazard` in the coefficients, (W / d) Σⱼ x̄ⱼ / Dⱼ.

        With `last_use` it takes over the memory of the kept means.
        """
        means = self.means(X)
        slope = np.multiply(means.at_risk, self.hazard[:, None], out=means.at_risk if last_use else None)
        if last_use:
            self._means = None
        gap_weight = self.likelihood.sum_terms(self._mean_shift * self._inflation) / self._tied_total
        slope[self.likelihood.tied_slots] += means.gap * gap_weight[:, None]
        return slope

    def score_residuals(self, X: Floats) -> Floats:
        """Rows × columns: the derivative of the score in each row's weight.

        For a row with predictors x and event indicator δ it is

            δ (x − Σⱼ x̄ⱼ / d) − exp(η) Σ over its slots at risk of (W / d) Σⱼ cⱼ (x − x̄ⱼ) / Dⱼ,

        where cⱼ is 1 − fⱼ at the slot of the row's own event, and otherwise 1. The sum is first taken with every
        cⱼ = 1, and the tied events then get their part fⱼ back. These residuals make the robust variance of Lin and
        Wei (1989), JASA 84, 1074-1078.
        """
        likelihood, own, means = self.likelihood, self._at_event_time(X), self.means(X)
        residuals = self._compensators(X)
        residuals *= -1
        tied, tie = likelihood.tied_rows, likelihood.tie_of_row
        gap_weight = likelihood.sum_terms(likelihood.fraction * self._inflation * self._mean_shift) / self._tied_total
        missed_slope = (
            means.at_risk[likelihood.tied_slots] * self._missed_hazard[:, None] + means.gap * gap_weight[:, None]
        )
        residuals[tied] += self.relative_risk[tied, None] * (
            own[tied] * self._missed_hazard[tie, None] - missed_slope[tie]
        )
        rows, slots = self.risk_sets.event_rows, self.risk_sets.event_slot
        schoenfeld = own.take(rows, axis=0) - self.event_means(X).take(slots, axis=0)
        residuals[rows] += schoenfeld * likelihood.event_factor[rows, None]
        return residuals

    # These four are all that changes when predictors move with time.

    def _at_event_time(self, values: Floats) -> Floats:
        """Each row's η or predictors at the time of its event. Here they are the same at all times."""
        return values

    def _sum_at_risk(self, X: Floats | None = None) -> Floats:
        """For each slot, Σ r, or Σ r x, over its risk set."""
        return self.risk_sets.sum_at_risk(self._risk, X)

    def _second_moments(self, X: Floats) -> Floats:
        """Columns × columns: Σ over rows of expected × x xᵀ."""
        return gram(X, self.expected)

    def _compensators(self, X: Floats) -> Floats:
        """Rows × columns of Σ exp(η) (x × hazard − slope) over the slots at risk, as if each were lived in full."""
        lived = self.risk_sets.sum_while_at_risk
        sums, hazard = lived(self.hazard_slope(X)), lived(self.hazard)
        for block in row_blocks(len(X), X.shape[1]):
            sums[block] = (X[block] * hazard[block, None] - sums[block]) * self.relative_risk[block, None]
        return sums

    @lazy
    def _mean_shift(self) -> Floats:
        """fⱼ E / Dⱼ for each of Efron's terms: how many gaps its mean x̄ⱼ lies from the risk set's mean."""
        return self._removed_share * self._inflation

    @lazy
    def _missed_hazard(self) -> Floats:
        """(W / d) Σⱼ fⱼ / Dⱼ for each tie: the part of its hazard step for which its own events are not at risk."""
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
