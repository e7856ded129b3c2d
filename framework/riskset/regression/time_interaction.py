"""The partial likelihood when the predictors move linearly in a function of time, without rows × event times.

An effect β + γ g(t) is that of the predictors x and x g(t). Let u in [0, 1] be g(t), rescaled. A row's predictors are
then x(u) = (1 − u) x(0) + u x(1), and its linear predictor η(u) moves likewise. So matrices and linear predictors here
have each row twice: all rows at u = 0, then all at u = 1.

The likelihood needs sums such as D(u) = Σ weight × exp(η(u)) over the risk set of each slot, at that slot's own u. No
running sum gives them, since every term changes from slot to slot. But each term is smooth in u, so

    D(u) = Σₘ ℓₘ(u) D(uₘ),    with ℓₘ(u) = Π over n ≠ m of (u − uₙ) / (uₘ − uₙ),

holds to rounding error for a few Chebyshev nodes uₘ. Each D(uₘ) is an ordinary risk-set sum with the predictors frozen
at uₘ, which takes one pass over the rows. For the error of such interpolation see Trefethen (2013), "Approximation
Theory and Approximation Practice", chapter 8. The notation is that of `partial_likelihood`.
"""

from collections.abc import Iterator

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.numerics.arrays import Floats, distinct
from riskset.numerics.lazy import lazy
from riskset.numerics.linear_algebra import gram
from riskset.regression.partial_likelihood import Evaluation, PartialLikelihood

# Over a stretch in which no linear predictor moves by more than 4, 20 Chebyshev nodes leave an error under 1e-16.
NODES = 20
STRETCH = 4.0


class TimeInteraction(PartialLikelihood):
    """The partial likelihood with η(u). `at` takes 2 × rows values: every η(0), and then every η(1).

    Attributes:
        progress: u at each slot of `risk_sets`.
        own_progress: u at each row's event, and 0 for a censored row.
    """

    def __init__(self, risk_sets: RiskSets, ties: str, progress: Floats) -> None:
        super().__init__(risk_sets, ties)
        self.progress = progress
        self.own_progress = np.zeros(len(risk_sets.stop))
        self.own_progress[risk_sets.event_rows] = progress[risk_sets.event_slot]

    def at(self, linear_predictor: Floats) -> "MovingEvaluation":
        return MovingEvaluation(self, linear_predictor)


class MovingEvaluation(Evaluation):
    """What concerns a row's own event is inherited, with the row as it is then. Sums over time are replaced."""

    likelihood: TimeInteraction

    def score(self, X: Floats) -> Floats:
        """Σ over events of weight × (x at the event's time − the risk set's mean then)."""
        return self.likelihood.event_weight @ self._at_event_time(X) - self.likelihood.events @ self.event_means(X)

    def raw_moments(self, X: Floats) -> Floats:
        return np.diag(self._second_moments(X))

    def _at_event_time(self, values: Floats) -> Floats:
        return _between(values, self.likelihood.own_progress)

    def _sum_at_risk(self, X: Floats | None = None) -> Floats:
        """For each slot, Σₘ ℓₘ(u) × the sum over its risk set with the predictors frozen at uₘ."""
        sums = np.zeros((len(self.risk_sets), *(() if X is None else X.shape[1:])))
        for u, share in self._nodes:
            frozen = self.risk_sets.sum_at_risk(
                self.risk_sets.weight * self._frozen(u), None if X is None else _between(X, u)
            )
            sums += frozen * (share if X is None else share[:, None])
        return sums

    def _second_moments(self, X: Floats) -> Floats:
        """Σ over rows and their slots at risk of r(u) x(u) x(u)ᵀ × hazard, less the part that tied events miss."""
        own, tied = self._at_event_time(X), self.likelihood.tied_rows
        moments = -gram(own[tied], self._risk[tied] * self._missed_hazard[self.likelihood.tie_of_row])
        for u, share in self._nodes:
            expected = self.risk_sets.weight * self._frozen(u) * self.risk_sets.sum_while_at_risk(share * self.hazard)
            frozen = _between(X, u)
            moments += frozen.T @ (frozen * expected[:, None])
        return moments

    def _compensators(self, X: Floats) -> Floats:
        slope, lived = self.hazard_slope(X), self.risk_sets.sum_while_at_risk
        parts = (
            self._frozen(u)[:, None]
            * (_between(X, u) * lived(share * self.hazard)[:, None] - lived(share[:, None] * slope))
            for u, share in self._nodes
        )
        return sum(parts, np.zeros((len(X) // 2, X.shape[1])))

    def _frozen(self, u: float) -> Floats:
        """Each row's relative risk, exp(η(u) − shift)."""
        return np.exp(_between(self.linear_predictor, u) - self.shift)

    @property
    def _nodes(self) -> Iterator[tuple[float, Floats]]:
        """Each node uₘ, and its Lagrange weight ℓₘ(u) at every slot, which is 0 outside the node's stretch.

        A stretch with few distinct values of u takes those as its nodes, and so needs no interpolation.
        """
        progress = self.likelihood.progress
        for slots in self._stretches:
            inside = progress[slots]
            nodes = np.unique(inside)
            if len(nodes) > NODES:
                nodes = nodes[0] + np.ptp(nodes) * (1 - np.cos(np.pi * np.arange(NODES) / (NODES - 1))) / 2
            for j, u in enumerate(nodes):
                share, others = np.zeros(len(progress)), np.delete(nodes, j)[:, None]
                share[slots] = ((inside - others) / (u - others)).prod(axis=0)
                yield float(u), share

    @lazy
    def _stretches(self) -> list[np.ndarray]:
        """The slots, in groups within which no row's η moves by more than `STRETCH`."""
        start, end = self.linear_predictor.reshape(2, -1)
        found, stretch = distinct(np.floor(self.likelihood.progress * np.abs(end - start).max() / STRETCH))
        return [np.flatnonzero(stretch == j) for j in range(len(found))]


def _between(values: Floats, u: Floats | float) -> Floats:
    """(1 − u) × the first half of the rows + u × the second. u is one number, or one for each row."""
    start, end = values[: len(values) // 2], values[len(values) // 2 :]
    return start + (end - start) * (u if np.ndim(u) == 0 or values.ndim == 1 else np.reshape(u, (-1, 1)))
