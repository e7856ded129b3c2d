"""The partial likelihood when the predictors move linearly in a function of time, without rows × event times.

Let u in [0, 1] be that function, rescaled. Matrices and linear predictors here have each row twice: all rows at
u = 0, then all at u = 1. Every risk-set sum is smooth in u, so it is interpolated, to rounding error, between
ordinary sums with the predictors frozen at a few values of u.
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
    """`progress` is u at each slot of `risk_sets`."""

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
        return self.likelihood.event_weight @ self._own(X) - self.likelihood.events @ self.event_means(X)

    def raw_moments(self, X: Floats) -> Floats:
        return np.diag(self._second_moments(X))

    def _own(self, values: Floats) -> Floats:
        return _between(values, self.likelihood.own_progress)

    def _sum_at_risk(self, X: Floats | None = None) -> Floats:
        sums = np.zeros((len(self.risk_sets), *(() if X is None else X.shape[1:])))
        for u, share in self._nodes:
            frozen = self.risk_sets.sum_at_risk(
                self.risk_sets.weight * self._frozen(u), None if X is None else _between(X, u)
            )
            sums += frozen * (share if X is None else share[:, None])
        return sums

    def _second_moments(self, X: Floats) -> Floats:
        own, tied = self._own(X), self.likelihood.tied_rows
        moments = -gram(own[tied], self._risk[tied] * self._spared[self.likelihood.tie_of_row])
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
        return np.exp(_between(self.linear_predictor, u) - self.shift)

    @property
    def _nodes(self) -> Iterator[tuple[float, Floats]]:
        """Each frozen u, and its Lagrange weight at every slot."""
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
        start, end = self.linear_predictor.reshape(2, -1)
        found, stretch = distinct(np.floor(self.likelihood.progress * np.abs(end - start).max() / STRETCH))
        return [np.flatnonzero(stretch == j) for j in range(len(found))]


def _between(values: Floats, u: Floats | float) -> Floats:
    start, end = values[: len(values) // 2], values[len(values) // 2 :]
    return start + (end - start) * (u if np.ndim(u) == 0 or values.ndim == 1 else np.reshape(u, (-1, 1)))
