"""Random survival forests, for one event and for competing risks."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Array,
    Floats,
    check_choice,
    count_threads,
    counts_rows,
    find_cause,
    inputs_of,
    require_intact,
    require_tree_array,
)
from riskset_plugins.trees.base import HazardTrees, TreeModel, whole_number
from riskset_plugins.trees.ensemble import Bags
from riskset_plugins.trees.out_of_bag import OutOfBag, checksum

MAX_TREES = 100_000
# About the 5% point of the largest chi-square over a column's cuts (Miller and Siegmund 1982, "Maximally selected chi
# square statistics").
SIGNIFICANT = 10.0
# From about this many events, random cuts no longer improve predictions.
MANY_EVENTS = 300


@rs.stored("riskset.trees.forest", ["seeds_", "checksum_"])
class Forest(TreeModel):
    """The parameters and the resampling of both forests."""

    n_estimators: int = 300
    bootstrap: bool = True
    cuts: str = "auto"
    n_jobs: int | None = None

    def out_of_bag(self, X: Any, y: Any) -> OutOfBag:
        """Predictions for the training rows, each from the trees that were grown without its subject or cluster.

        A forest does not keep its training data, so pass the X and y of the fit again.
        """
        if self.seeds_ is None:
            raise rs.DataError("With bootstrap=False every tree has every row, so none is out of bag.")
        design, outcome, used = inputs_of(self).training_rows(X, y)
        if checksum(outcome) != self.checksum_:
            raise rs.DataError("This needs the very causes and clusters of the fit. These differ.")
        return OutOfBag(self, self.seeds_, X, design, outcome, used)

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        if whole_number("n_estimators", self.n_estimators, 1) > MAX_TREES:
            raise rs.DataError(f"n_estimators is {self.n_estimators:,}, and the limit is {MAX_TREES:,}.")
        seeds = self._seeds(int(self.n_estimators))
        self._grow(
            X,
            y,
            seeds,
            bootstrap=bool(self.bootstrap),
            held_out=True,
            n_jobs=count_threads(self.n_jobs),
            focus=self._focus(y),
            significant=self._significant_statistic(y),
        )
        self.seeds_: Array | None = seeds if self.bootstrap else None
        self.checksum_ = checksum(y)

    def _focus(self, y: rs.Outcome) -> int:
        return 0

    def _significant_statistic(self, y: rs.Outcome) -> float:
        """What a best cut must exceed to be preferred to a random one. With 0, no cut is random."""
        check_choice("cuts", self.cuts, ("auto", "best"))
        events = y.weight[y.event].sum() if counts_rows(y) else y.event.sum()
        if self.cuts == "best" or events >= MANY_EVENTS:
            return 0.0
        # Resampling doubles the variance of observed − expected, and so the chi-square of noise.
        return 2 * SIGNIFICANT if self.bootstrap else SIGNIFICANT

    def _automatic_leaf_size(self, subjects: float) -> int:
        return min(math.ceil(0.6 * math.sqrt(subjects)), 30)

    def _walk(self, X: rs.Design) -> tuple[Bags | None, int | None]:
        bags: Bags | None = vars(self).get("_bags")  # Only the copy inside an `OutOfBag` has these.
        return bags and replace(bags, unit=bags.unit[X.table.positions]), self.n_jobs

    def _check_state(self) -> None:
        super()._check_state()
        require_intact({"seeds_", "checksum_"} <= set(vars(self)), "the record of their samples is missing")
        if self.seeds_ is not None:
            require_tree_array("seeds_", self.seeds_, np.uint64, len(self.trees_))


class SurvivalForest(Forest, HazardTrees):
    """A random survival forest: trees of log-rank splits, each grown on a bootstrap sample of the subjects.

    Survival is the mean of the leaves' Kaplan-Meier curves, and the cumulative hazard that of their Nelson-Aalen
    curves. The risk score is that hazard summed over the training event times.

    A category with over 15 levels is split by its levels' relative risks, which each tree estimates from its own
    sample and shrinks by cross-validation. A tree that finds no sign of an effect leaves the category out.

    Args:
        n_estimators: The number of trees, up to 100,000.
        min_samples_leaf: The fewest distinct subjects of a tree's sample in a leaf. "auto" is 0.6 √subjects, up to
            30. A start/stop row counts as its share of its subject's follow-up, and whole-number weights as copies.
        max_features: How many predictors to try at each split: a count, a share, "sqrt" or "log2" (rounded up),
            or None for all.
        max_depth: The most splits on the way to a leaf, or None.
        bootstrap: Whether to resample. Clusters, and so subjects, are drawn whole.
        cuts: With "best" each predictor offers its best cut, as in the classical forest. "auto" differs on data with
            under 300 events: a predictor whose best cut is not significant offers a random one, which fits less noise.
        max_bins: The most quantile bins for a numeric predictor. Cuts between bins are scored with the Poisson
            variance. None tries every cut, with the exact variance.
        n_jobs: The threads for fitting and predicting; by default one for each core. No result depends on it.
        random_state: The seed, or None for a fresh one.

    Attributes:
        trees_: The trees, as flat arrays.
        min_samples_leaf_: The leaf size that was used.
    """


class IncidenceForest(Forest, rs.IncidenceModel):
    """A random forest for competing risks, which averages the Aalen-Johansen curves of its leaves.

    It has the parameters of `SurvivalForest`, and one more.

    Args:
        split_cause: None splits on the sum of all causes' log-rank statistics. The label of a cause splits on
            that cause's incidence, by Gray's score with the Poisson variance. Either way all causes are predicted.
    """

    split_cause: Any = None

    def _focus(self, y: rs.Outcome) -> int:
        if self.split_cause is None:
            return 0
        number = y.causes.index(find_cause(self.split_cause, y.causes)) + 1
        if not (y.cause == number).any():
            raise rs.DataError(f"No row has the cause {self.split_cause!r}, so split_cause has nothing to split on.")
        return number

    def _incidence(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        return self.trees_.incidence(X.matrix, times, self.causes_.index(cause), *self._walk(X))
