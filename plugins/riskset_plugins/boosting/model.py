"""The user's class for boosted trees."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    TIES,
    BaselineHazard,
    Floats,
    Ints,
    PartialLikelihood,
    StepTimes,
    check_choice,
    count_threads,
    level_counts,
    map_in_threads,
    read_folds,
    require_events,
    require_intact,
    require_tree_array,
    row_blocks,
    warn,
)
from riskset_plugins.boosting.ensemble import Ensemble
from riskset_plugins.boosting.rows import BoostingRows, event_weights, prepare_rows
from riskset_plugins.boosting.settings import Settings, read_settings
from riskset_plugins.boosting.start import (
    BoostingInputs,
    ScoredDesign,
    hazard_of,
    start_for,
    unfitted_start,
    with_score,
)

if TYPE_CHECKING:
    from riskset_plugins.boosting.fitting import BoostedFold

PERIODS, MOST_PERIODS = 8, 255
THREADED_CELLS = 100_000
RISK_TIMES = 16


@rs.stored("riskset.boosted-trees", ["ensembles_", "n_estimators_", "gains_", "cuts_", "start_", "baseline_"])
class BoostedTrees(rs.HazardModel):
    """Gradient-boosted trees: h(t | x) = h₀(t) exp(f(x)), where f is a sum of small trees.

    Each tree takes a short Newton step on Cox's partial likelihood. With a `start`, that model's hazard h(t | x) takes
    the place of h₀(t), and the likelihood is Poisson's.

    Args:
        n_estimators: The number of trees. By default each of the `folds` grows trees for as long as its held-out
            subjects gain from them, which may be none, and the folds' f are averaged.
        learning_rate: The share of each Newton step that is taken. By default 0.05 up to 2,000 events, rising to 0.2
            at 32,000.
        max_depth: The most splits from a root to a leaf. By default 3 under 500 events, and otherwise 4.
        subsample: The share of the subjects that each tree sees.
        max_features: The count, or the share, of the predictors that each split tries; None for all.
        time_varying: Whether the period of follow-up is a predictor too, so that hazards need not be proportional.
        periods: With `time_varying`, a number of periods with equal events (8 by default), or the times that end them.
        start: An unfitted hazard model to improve on. It takes `formula`, `strata`, `offset`, `missing` and `unseen`
            from this model, unless it has its own. Its risk score is one more predictor for the trees.
        monotone: By predictor, 1 if the hazard may only rise with it and −1 if it may only fall.
        ridge: A leaf with O observed and E expected events takes the step (O − E) / (E + ridge).
        cuts: Whether a split tries every cut of a number ("best") or one ("random"), which gives smoother effects.
            "auto" is random under 500 events.
        max_bins: The most bins into which a numeric predictor is cut.
        folds: Without `n_estimators`, a number of folds, or pairs of (training rows, test rows).
        ties: How events at the same time enter the partial likelihood: "efron" or "breslow".
        n_jobs: The number of threads, by default one for each core. No result depends on it.

    Attributes:
        n_estimators_: The number of trees kept in each fold.
        gains_: For each fold, its held-out log likelihood after 0, 1, 2, ... trees, less that with none.
        cuts_: The times at which one period ends and the next begins.
        start_: The fitted start, or None.
    """

    n_estimators: int | None = None
    learning_rate: float | None = None
    max_depth: int | None = None
    subsample: float = 0.7
    max_features: float | None = 0.5
    time_varying: bool = False
    periods: Any = None
    start: rs.HazardModel | None = None
    monotone: Mapping[str, int] | None = None
    ridge: float = 10.0
    cuts: str = "auto"
    max_bins: int = 63
    folds: Any = 5
    ties: str = "efron"
    random_state: int | None = 0
    n_jobs: int | None = None

    __inputs__ = BoostingInputs

    @property
    def supports(self) -> rs.Supports:  # type: ignore[override]
        can = rs.Supports
        shared = can.WEIGHTS | can.ENTRY | can.STRATA | can.OFFSET | can.MISSING
        if isinstance(self.start, rs.Model):
            shared &= self.start.supports if self.start.missing == "raise" else self.start.supports | can.MISSING
        return shared | can.CATEGORIES

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        start = vars(self).get("start_") or self.start
        return isinstance(start, rs.Model) and start.smooth

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return self.start_ is None or self.start_.converged_

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        require_events(y.event)
        check_choice("ties", self.ties, TIES)
        count_threads(self.n_jobs)
        settings = read_settings(self, X, round(float(event_weights(y)[y.event].sum()), 6))
        if self.periods is not None and not self.time_varying:
            raise rs.DataError("periods has no effect unless time_varying=True. Set that, or leave periods out.")
        wanted = PERIODS if self.periods is None else self.periods
        periods = rs.person_periods(y, wanted if self.time_varying else [y.time.max()])
        if len(periods.cuts) - 1 > MOST_PERIODS:
            raise rs.DataError(f"BoostedTrees takes up to {MOST_PERIODS} periods, not {len(periods.cuts) - 1:,}.")
        self.cuts_: Floats = periods.cuts[1:-1].copy()

        unfitted = unfitted_start(self)
        self.start_: rs.HazardModel | None = None if unfitted is None else unfitted.fit(X.table, y)
        start = start_for(self.start_, X.table)
        matrix = with_score(X.matrix, start)
        rows = prepare_rows(X, matrix, self._levels(), y, periods, start, settings.max_bins, self.n_jobs)
        folds = self._boost_folds(rows, y, settings)
        self.ensembles_: list[Ensemble] = [fold.ensemble for fold in folds if fold.ensemble is not None]
        self.n_estimators_ = [fold.n_trees for fold in folds]
        self.gains_ = [fold.gains for fold in folds] if self.n_estimators is None else []
        self.baseline_ = None if start is not None else self._estimate_baseline(X, rows, folds)

    def _levels(self) -> Ints:
        """The number of levels of each encoded column, and 0 for any score of the start."""
        levels = level_counts(self.encoder_.terms, self.columns_)
        return levels if self.start_ is None else np.append(levels, 0)

    def _boost_folds(self, rows: BoostingRows, y: rs.Outcome, settings: Settings) -> "list[BoostedFold]":
        from riskset_plugins.boosting.fitting import MOST_TREES, boost

        everyone = np.arange(len(y))
        plan = read_folds(self.folds, y, self.random_state) if self.n_estimators is None else [(everyone, everyone[:0])]
        seeds = np.random.SeedSequence(self.random_state).generate_state(len(plan))

        def boost_fold(k: int) -> "BoostedFold":
            trains, tests = (np.bincount(side, minlength=len(y)).astype(bool)[rows.source] for side in plan[k])
            return boost(rows, trains, tests, settings, self.ties, int(seeds[k]), 1 / len(plan))

        folds = map_in_threads(boost_fold, range(len(plan)), self.n_jobs if rows.codes.size > THREADED_CELLS else 1)
        if self.n_estimators is None and any(len(fold.gains) > MOST_TREES for fold in folds):
            warn(
                f"Boosting was still gaining at its limit of {MOST_TREES:,} trees. Raise learning_rate.", rs.FitWarning
            )
        return folds

    def _estimate_baseline(self, X: rs.Design, rows: BoostingRows, folds: "list[BoostedFold]") -> BaselineHazard:
        assert rows.risk_sets is not None
        score = np.mean([np.log(fold.risk / rows.risk) for fold in folds], axis=0)
        centre = 0.0 if X.offset is None else float(np.median(X.offset))
        if X.offset is not None:
            score += X.offset[rows.source] - centre
        baseline = BaselineHazard.estimate(PartialLikelihood(rows.risk_sets, self.ties).at(score))
        # The risk sets had a stratum for each period, and those of one true stratum follow one another in time.
        steps = StepTimes(baseline.steps.times, baseline.steps.bounds[:: len(self.cuts_) + 1].copy())
        return replace(baseline, steps=steps, origin=baseline.origin + centre)

    def _cumulative_hazard(self, X: ScoredDesign, times: Floats) -> Floats:
        return self._hazard_since(X, times, None)

    def _hazard_since(self, X: ScoredDesign, times: Floats, since: Floats | None) -> Floats:
        if self.baseline_ is not None and len(self.cuts_) == 0:
            return self.baseline_.cumulative_hazard(X.scores[:, 0], X.strata, times, since)
        if since is None:
            return self._over_periods(X, times)
        return np.maximum(self._over_periods(X, times) - self._over_periods(X, since[:, None]), 0)

    def _over_periods(self, X: ScoredDesign, times: Floats) -> Floats:
        """Σ over the periods of exp(score) × the hazard before trees that is gathered in the period by each time."""
        factor = np.exp(X.scores - X.scores[:, :1] if X.start is None else X.scores)
        if len(self.cuts_) == 0:
            return factor * self._before_trees(X, times)
        at_cuts = np.column_stack([np.zeros(len(X)), self._before_trees(X, self.cuts_)])
        period = np.searchsorted(self.cuts_, times)

        def in_period(table: Floats) -> Floats:
            return table.take(period, axis=1) if times.ndim == 1 else np.take_along_axis(table, period, axis=1)

        with np.errstate(invalid="ignore"):  # A start's hazard may reach infinity, and then stays there.
            earlier = np.cumsum(np.diff(at_cuts, prepend=0) * np.roll(factor, 1, axis=1), axis=1)
            hazard = self._before_trees(X, times) - in_period(at_cuts)
            hazard *= in_period(factor)
            hazard += in_period(earlier)
        return hazard if np.isfinite(at_cuts).all() else np.where(np.isnan(hazard), np.inf, hazard)

    def _before_trees(self, X: ScoredDesign, times: Floats) -> Floats:
        """The start's cumulative hazard; or else the baseline's, at each row's score in the first period."""
        if X.start is not None:
            return hazard_of(X.start, times)
        assert self.baseline_ is not None
        return self.baseline_.cumulative_hazard(X.scores[:, 0], X.strata, times)

    def _hazard_rate(self, X: ScoredDesign, times: Floats) -> Floats:
        assert X.start is not None  # Only a start makes the curves smooth.
        rate = X.start.interface.values(rs.Quantity.HAZARD, X.start.design, times, self.causes_[0], None)
        return rate * np.exp(X.scores)[:, np.searchsorted(self.cuts_, times)]

    @property
    def _is_proportional(self) -> bool:
        return self.start_ is None and len(self.cuts_) == 0

    def _risk(self, X: ScoredDesign) -> Floats:
        """f(x) if that is all that sets rows apart; otherwise log(−log) of survival averaged over the event times."""
        if self._is_proportional:
            return X.scores[:, 0].copy()
        events, risk = self.training_.event_times, np.empty(len(X))
        times = events[((np.arange(RISK_TIMES) + 0.5) * len(events) / RISK_TIMES).astype(np.intp)]
        for rows in row_blocks(len(X), RISK_TIMES, 2**17):
            hazard = np.minimum(self._over_periods(X[rows], times), 1e300)
            # Counting from the first time keeps the digits of both very low and very high risks.
            risk[rows] = hazard[:, 0] - np.log1p(np.expm1(hazard[:, :1] - hazard).mean(axis=1))
        return np.log(np.maximum(risk, 1e-300))

    def _contributions(self, X: rs.Design) -> Floats | None:
        """Rows × columns of exact Shapley values of f(x), or None where f(x) is not all of the risk score."""
        if not self._is_proportional:
            return None
        from riskset_plugins.boosting.shapley import shapley_values

        return shapley_values(self.ensembles_, X.matrix, self.n_jobs)

    def _drop_patients(self) -> None:
        if self.start_ is not None:
            self.start_ = copy.copy(self.start_)
            self.start_._drop_patients()

    def _check_state(self) -> None:
        require_tree_array("cuts", self.cuts_, np.float64, None)
        require_intact(np.diff(self.cuts_, prepend=0) > 0, "their periods are out of order")
        if self.start_ is None:
            require_intact(isinstance(self.baseline_, BaselineHazard), "they have no baseline hazard")
            strata = self.baseline_.steps.n_strata  # type: ignore[union-attr]
            require_intact(strata == max(len(self.encoder_.strata_levels), 1), "their baseline is of other strata")
        else:
            require_intact(
                isinstance(self.start_, rs.HazardModel) and self.baseline_ is None, "their start is no model"
            )
        for ensemble in self.ensembles_:
            require_intact(isinstance(ensemble, Ensemble), "they are no trees")
            ensemble.check(self._levels(), has_periods=len(self.cuts_) > 0)
