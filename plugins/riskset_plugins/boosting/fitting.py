"""Boosting on one set of training rows, until a number of trees is reached or held-out rows stop gaining."""

import math
from dataclasses import dataclass

import numpy as np

from riskset.backend import Array, Bools, Floats
from riskset_plugins.boosting.ensemble import Ensemble
from riskset_plugins.boosting.expected_events import count_rows, expect_events
from riskset_plugins.boosting.growing import HELD_OUT, LEFT_OUT, SAMPLED, TreeRules, draw_sample, grow, take_step
from riskset_plugins.boosting.rows import BoostingRows, rank_levels
from riskset_plugins.boosting.settings import Settings

MOST_TREES = 5_000
# Boosting stops after this many trees, divided by the learning rate, have brought no better held-out likelihood.
PATIENCE = 1.5


@dataclass(frozen=True)
class BoostedFold:
    """What `boost` finds.

    Attributes:
        ensemble: The trees that are kept, or None if there are none. `n_trees` counts them.
        risk: The `risk` of all rows after those trees.
        gains: The held-out log likelihood after 0, 1, 2, ... trees, less that with none.
    """

    ensemble: Ensemble | None
    n_trees: int
    risk: Floats
    gains: Floats


class Booster:
    """The state of boosting on the rows that `trains` marks. `tests` marks those that are held out."""

    def __init__(
        self, rows: BoostingRows, trains: Bools, tests: Bools, settings: Settings, ties: str, seed: int
    ) -> None:
        self.rows, self.settings, self.risk, self.has_tests = rows, settings, rows.risk.copy(), bool(tests.any())
        self.fold_role = np.select([trains, tests], [SAMPLED, HELD_OUT], LEFT_OUT).astype(np.uint8)
        self.expected = self.risk
        if rows.risk_sets is not None:
            self.expected = np.empty(len(trains))
            self.training = count_rows(rows.risk_sets, rows.observed, trains, ties)
            if self.has_tests:
                self.both = count_rows(rows.risk_sets, rows.observed, trains | tests, ties)
            self.held_out_logs = self._renew_expected()
        self.codes, self.ranks = rank_levels(rows, self.expected, trains, settings.max_bins, seed)
        self.codes_by_column = np.ascontiguousarray(self.codes.T)
        self.rules, self.events = self._rules(), rows.observed.sum()

        n, most_nodes, depth = len(trains), 2 ** (settings.max_depth + 1) - 1, settings.max_depth
        self.packed, self.role, self.leaf = np.empty(n, np.int64), np.empty(n, np.uint8), np.empty(n, np.uint16)
        self.row_lists = np.empty((3, n), np.uint32)
        self.histograms = np.empty((depth + 1, self.codes.shape[1], self.rules.n_codes.max() + 1), np.int64)
        self.nodes, self.bounds = np.empty((most_nodes, 4), np.int32), np.empty((most_nodes, 2))

    def _rules(self) -> TreeRules:
        columns, settings, width = self.rows.columns, self.settings, self.codes.shape[1]
        n_codes = np.append(columns.n_codes, int(self.codes[:, -1].max()) + 1)[:width]
        is_categorical = np.append(columns.is_categorical, False)[:width]
        for column in self.ranks:
            n_codes[column], is_categorical[column] = settings.max_bins, False
        return TreeRules(
            n_codes=n_codes,
            is_categorical=is_categorical,
            directions=np.append(settings.directions, [0, 0])[:width],
            n_predictors=len(settings.directions),
            max_columns=settings.max_columns,
            max_depth=settings.max_depth,
            ridge=settings.ridge,
            random_cuts=settings.random_cuts,
        )

    def _renew_expected(self) -> float:
        """Estimate the baseline again, and return what the held-out rows add to the likelihood's Σ log D.

        Their partial likelihood is that of all rows less that of the training rows, which also serves where strata
        are small (Verweij and van Houwelingen 1993, Statistics in Medicine 12, 2305-2314).
        """
        of_both = expect_events(self.both, self.risk, self.expected, True) if self.has_tests else 0.0
        return of_both - expect_events(self.training, self.risk, self.expected, self.has_tests)

    def add_tree(self, seed: int, split_time_first: bool) -> tuple[Array, Floats, float]:
        """Grow one more tree. Returns its nodes, its leaves, and what the held-out rows gain in log likelihood."""
        rows, settings, observed, expected = self.rows, self.settings, self.rows.observed, self.expected
        # The largest power of 2 at which no sum overflows its half of an integer.
        scale = 2.0 ** math.floor(math.log2(2e9 / max(self.events, expected.sum())))
        sample = (rows.unit, self.fold_role, settings.subsample, seed)
        sampled = draw_sample(observed, expected, scale, *sample, self.packed, self.role, self.row_lists)
        data = (self.codes, self.codes_by_column, self.packed, self.row_lists, sampled)
        room = (self.histograms, self.nodes, self.bounds, self.leaf)
        n_nodes = grow(*data, self.rules, scale, seed, split_time_first, *room)

        leaves, step = np.empty((n_nodes, 2)), (self.bounds, settings.ridge, settings.learning_rate)
        at_events, cost = take_step(self.leaf, self.role, observed, expected, rows.size, *step, self.risk, leaves)
        if rows.risk_sets is not None:
            before, self.held_out_logs = self.held_out_logs, self._renew_expected()
            cost = self.held_out_logs - before
        return self.nodes[:n_nodes].copy(), leaves, at_events - cost


def boost(
    rows: BoostingRows, trains: Bools, tests: Bools, settings: Settings, ties: str, seed: int, share: float
) -> BoostedFold:
    """Boost one fold, whose `share` of the final model is taken into its leaves."""
    booster, random = Booster(rows, trains, tests, settings, ties, seed), np.random.default_rng(seed)
    stops_itself, has_periods = settings.n_estimators is None, rows.codes.shape[1] > len(rows.columns.n_codes)
    patience = max(round(PATIENCE / settings.learning_rate), 10)
    trees, gains, best, risk = [], [0.0], 0, rows.risk
    for number in range(1, (MOST_TREES if settings.n_estimators is None else settings.n_estimators) + 1):
        # When hazards cross, neither time nor the predictor gains anything alone, so no greedy tree would begin.
        nodes, leaves, gain = booster.add_tree(int(random.integers(2**62)), has_periods and number % 2 == 0)
        trees.append((nodes, leaves))
        gains.append(gains[-1] + gain)
        if not stops_itself:
            best, risk = number, booster.risk
        elif gains[-1] > gains[best] + 1e-6:
            best, risk = number, booster.risk.copy()
        elif number - best >= patience:
            break
    ensemble = Ensemble.from_grown(trees[:best], rows.columns, booster.ranks, share) if best else None
    return BoostedFold(ensemble, best, risk, np.array(gains))
