"""The Brier score of a mixture as a quadratic form in its weights, and the weights that minimise it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskset.data.outcome import Outcome
from riskset.metrics.inputs import CensoringWeights, Target
from riskset.numerics.arrays import Floats, Ints, row_blocks

QUANTILES = 48
PENALTY = 4.0
EVENTS_IN_A_PERIOD = 60
FEWEST_PERIODS = 4


@dataclass(frozen=True)
class Gram:
    """The score of the mixture with weights w, which sum to 1, is wᵀ `products` w − `excess`."""

    products: Floats
    excess: float

    def score(self, weights: Floats) -> float:
        return float(weights @ self.products @ weights - self.excess)

    def best_weights(self, among: Ints, penalty: float) -> Floats:
        """Minimise score(w) / B + penalty ‖w − equal‖² over the parts `among`, where B is the best one's own score.

        Where w sums to 1, that is wᵀAw and a constant. So w is the v ≥ 0 that minimises vᵀAv − 2 Σv, rescaled, and with
        A = LLᵀ that is a non-negative least-squares problem.
        """
        from scipy.optimize import nnls

        products = self.products[np.ix_(among, among)]
        # The floor keeps A positive definite when a part predicts perfectly.
        best = max(products.diagonal().min() - self.excess, 1e-6 * products.max(), 1e-12)
        root = np.linalg.cholesky(products / best + penalty * np.eye(len(among)))
        weights = np.zeros(len(self.products))
        weights[among] = nnls(root.T, np.linalg.solve(root, np.ones(len(among))))[0]
        return weights / weights.sum()


class StackScore:
    """A Brier score over quantiles of the event times, as the mean of a (prediction − target)² with weights."""

    description: str

    def __init__(self, y: Outcome, quantiles: int) -> None:
        self.y = y
        order = np.argsort(y.time[y.event], kind="stable")
        self.event_times = y.time[y.event][order]
        self.events_so_far = np.append(0, np.cumsum(y.weight[y.event][order]))
        # The small shift keeps rounding from deciding a level that falls exactly on an event.
        levels = np.arange(1, quantiles + 1) / (quantiles + 1) - 1e-12
        self.times = np.unique(
            self.event_times[np.searchsorted(self.events_so_far[1:] / self.events_so_far[-1], levels)]
        )

    def chances(self, incidence: Floats) -> Floats:
        """What is scored, from the incidences. Both are rows × causes × times."""
        return incidence

    def outcomes(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """The events, rows × causes × times; the share of each row × time in the score; and the targets."""
        raise NotImplementedError

    def penalty(self, rows: Ints) -> float:
        return PENALTY / int(self.y.event[rows].sum())

    def gram(self, chances: Sequence[Floats], rows: Ints) -> Gram:
        """Each part's `chances` are for these rows of the outcome."""
        products, excess, total = np.zeros((len(chances), len(chances))), 0.0, 0.0
        for block in row_blocks(len(rows), len(chances) * chances[0][0].size, 2**18):
            events, shares, targets = self.outcomes(rows[block])
            weight = self.y.weight[rows[block], None, None]
            root = np.sqrt(weight * shares[:, None])
            residuals = np.array([(root * (each[block] - targets)).ravel() for each in chances])
            products += residuals @ residuals.T
            excess += float((weight * (targets - events)).sum())
            total += float(weight[:, 0, 0] @ self.size(rows[block], shares)) * len(self.y.causes)
        return Gram(products / total, excess / total)

    def size(self, rows: Ints, shares: Floats) -> Floats:
        """What each row adds to the denominator of the mean, before its weight."""
        raise NotImplementedError

    def is_cause(self, rows: Ints) -> Floats:
        """Rows × causes × 1: 1 where the row ends in that cause."""
        return (self.y.cause[rows, None] == np.arange(1, len(self.y.causes) + 1))[:, :, None].astype(np.float64)


class ScoreFromStart(StackScore):
    """The score of `rs.metrics.brier`, averaged over the times and causes. A subject counts by its last row."""

    description = "The Brier score is weighted for censoring, and averaged over quantiles of the event times."

    def __init__(self, y: Outcome) -> None:
        super().__init__(y, QUANTILES)
        self.is_last = y.last_row_of_subject == np.arange(len(y))
        subjects = y[self.is_last].with_times(y.time[self.is_last], None, keeps_event=np.True_)
        censoring = CensoringWeights(Target.of(subjects, y.causes[0], None), None)
        self.at_horizons = censoring.at_horizons(self.times)
        # Any other row has ended from the start, with a weight of 0.
        self.survives_until, self.at_event = np.full(len(y), -np.inf), np.zeros(len(y))
        self.survives_until[self.is_last], self.at_event[self.is_last] = censoring.survives_until, censoring.at_event

    def outcomes(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        ended = self.survives_until[rows, None] <= self.times
        events = self.is_cause(rows) * ended[:, None]
        return events, np.where(ended, self.at_event[rows, None], self.at_horizons), events

    def size(self, rows: Ints, shares: Floats) -> Floats:
        return self.is_last[rows] * float(len(self.times))


class ScoreByPeriod(StackScore):
    """Scores the chance p of an event in each period between the times, among the rows at risk in it.

    A row adds f p² − 2 d p + d, where d marks its event and f is the share of the period for which it is at risk,
    measured in events. As in a life table, a row with an event counts to the period's end. With f = 1 this is (d − p)².
    It is least at the life table's Σd / Σf, and does not change when a row is cut in two.
    """

    description = "The Brier score is that of each period between quantiles of the event times, among those at risk."

    def __init__(self, y: Outcome) -> None:
        """With few events in a period, the noise in a part's baseline would count for more than it does in a curve."""
        super().__init__(y, int(np.clip(y.event.sum() // EVENTS_IN_A_PERIOD, FEWEST_PERIODS, QUANTILES)))

    def chances(self, incidence: Floats) -> Floats:
        steps = np.diff(incidence, prepend=0)
        event_free = 1 - (incidence - steps).sum(axis=1, keepdims=True)
        # A part that leaves nobody event-free is taken to be sure of an event.
        certain = np.full(steps.shape, 1 / steps.shape[1])
        return np.clip(np.divide(steps, event_free, out=certain, where=event_free > 1e-12), 0, 1)

    def outcomes(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        y, edges = self.y, np.append(0, self._clock(self.times))
        in_period = np.searchsorted(self.times, y.time[rows])[:, None] == np.arange(len(self.times))
        has_event = in_period & y.event[rows, None]
        start = np.maximum(self._clock(y.entry[rows])[:, None] if y.has_entry else 0, edges[:-1])
        stop = np.where(has_event, edges[1:], np.minimum(self._clock(y.time[rows])[:, None], edges[1:]))
        shares = np.maximum(stop - start, 0) / np.diff(edges)
        events = self.is_cause(rows) * has_event[:, None]
        return events, shares, events / np.where(shares > 0, shares, 1)[:, None]

    def size(self, rows: Ints, shares: Floats) -> Floats:
        return shares.sum(axis=1)

    def penalty(self, rows: Ints) -> float:
        """Relative differences in a Brier score are about proportional to the chances that it scores.

        Those of J periods are on average 2 / (J + 1) of the chances from the start, so the penalty shrinks with them.
        """
        return super().penalty(rows) * 2 / (len(self.times) + 1)

    def _clock(self, times: Floats) -> Floats:
        """The weight of the events up to each time."""
        return self.events_so_far[np.searchsorted(self.event_times, times, side="right")]
