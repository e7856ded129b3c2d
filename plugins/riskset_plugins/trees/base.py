"""What the tree models share: their parameters, growing, and reading curves from the leaves."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    FEW_LEVELS,
    Array,
    Floats,
    check_choice,
    level_counts,
    require_events,
    row_sizes,
    subject_shares,
)
from riskset_plugins.trees.ensemble import Bags, Trees, grow_trees
from riskset_plugins.trees.layout import Rules
from riskset_plugins.trees.many_levels import ManyLevels
from riskset_plugins.trees.preparation import prepare
from riskset_plugins.trees.stored_checks import check_trees


@rs.stored("riskset.trees", ["trees_", "min_samples_leaf_"])
class TreeModel(rs.Model):
    """A model made of trees. Each subclass sets its own defaults and documents them."""

    min_samples_leaf: float | str = "auto"
    max_features: int | float | str | None = "sqrt"
    max_depth: int | None = None
    max_bins: int | None = 255
    random_state: int | None = 0

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY | rs.Supports.MISSING | rs.Supports.CATEGORIES

    def _grow(
        self,
        X: rs.Design,
        y: rs.Outcome,
        seeds: Array,
        *,
        bootstrap: bool,
        held_out: bool,
        n_jobs: int | None,
        focus: int = 0,
        significant: float = 0.0,
    ) -> Floats:
        """Set `trees_` and `min_samples_leaf_`, and return the statistic of each node's split.

        `Rules` explains `focus` and `significant`, and `ManyLevels` explains `held_out`.
        """
        require_events(y.event)
        if not X.columns:
            raise rs.DataError(f'{type(self).__name__} needs a predictor. For none, use rs.create("kaplan-meier").')
        max_bins = None if self.max_bins is None else whole_number("max_bins", self.max_bins, 2, ", or None")
        max_depth = len(y) if self.max_depth is None else whole_number("max_depth", self.max_depth, 0, ", or None")
        self.min_samples_leaf_ = self._leaf_size(y)
        self._check_max_features(len(X.columns))
        rules = Rules(
            min_size=self.min_samples_leaf_,
            max_columns=self._columns_per_split(len(X.columns)),
            max_depth=min(max_depth, len(y)),
            bootstrap=bootstrap,
            exact=max_bins is None and not focus,
            focus=focus,
            significant=significant,
        )
        levels = level_counts(X.terms, X.columns)
        has_many = levels > FEW_LEVELS
        others = X.matrix[:, ~has_many] if has_many.any() else X.matrix
        data, order = prepare(others, levels[~has_many], y, max_bins, n_jobs)
        codes = {
            int(j): np.nan_to_num(X.matrix[order, j], nan=levels[j]).astype(np.intp) for j in np.flatnonzero(has_many)
        }
        many = ManyLevels(codes, levels, subject_shares(y)[order], self._columns_per_split, held_out)
        trees, statistics = grow_trees(data, many, rules, seeds, self.training_.event_times, len(y.causes), n_jobs)
        self.trees_: Trees = trees
        return statistics

    def _seeds(self, trees: int) -> Array:
        """One for each tree, so that no tree depends on which thread grows it, or on how many others there are."""
        state = None if self.random_state is None else whole_number("random_state", self.random_state, 0, ", or None")
        return np.random.SeedSequence(state).generate_state(trees, np.uint64)

    def _leaf_size(self, y: rs.Outcome) -> float:
        size = self.min_samples_leaf
        if isinstance(size, str) and size == "auto":
            return float(self._automatic_leaf_size(round(row_sizes(y).sum(), 6)))
        if isinstance(size, bool) or not isinstance(size, Real) or not 1 <= size < math.inf:
            raise rs.DataError(f'min_samples_leaf must be a number of subjects, 1 or more, or "auto", not {size!r}.')
        return float(size)

    def _automatic_leaf_size(self, subjects: float) -> int:
        raise NotImplementedError

    def _columns_per_split(self, columns: int) -> int:
        """How many of a tree's columns to try at each split."""
        wanted = self.max_features
        if wanted is None or columns == 0:
            return columns
        if isinstance(wanted, str):
            return max(math.ceil(math.sqrt(columns) if wanted == "sqrt" else math.log2(columns)), 1)
        if isinstance(wanted, Integral):
            return min(int(wanted), columns)
        return max(int(wanted * columns), 1)

    def _check_max_features(self, columns: int) -> None:
        wanted = self.max_features
        if wanted is None:
            return
        if isinstance(wanted, str):
            check_choice("max_features", wanted, ("sqrt", "log2"))
            return
        is_count = isinstance(wanted, Integral) and 1 <= wanted <= columns
        is_share = isinstance(wanted, Real) and 0 < wanted <= 1
        if (is_count or is_share) and not isinstance(wanted, bool):
            return
        raise rs.DataError(
            f'max_features must be a count from 1 to the {columns} predictors, a share up to 1.0, "sqrt", "log2", '
            f"or None for all, not {wanted!r}."
        )

    def _walk(self, X: rs.Design) -> tuple[Bags | None, int | None]:
        """Which trees may answer for these rows, and on how many threads."""
        return None, None

    def _check_state(self) -> None:
        """Raise `ValueError` unless compiled code can safely follow the fitted state."""
        levels = level_counts(self.encoder_.terms, self.columns_)
        check_trees(vars(self).get("trees_"), levels, len(self.causes_))


class HazardTrees(TreeModel, rs.HazardModel):
    """Trees of one hazard, with Kaplan-Meier and Nelson-Aalen leaves."""

    def _cumulative_hazard(self, X: rs.Design, times: Floats) -> Floats:
        return self.trees_.cumulative_hazard(X.matrix, times, *self._walk(X))

    def _survival(self, X: rs.Design, times: Floats) -> Floats:
        incidence = self.trees_.incidence(X.matrix, times, 0, *self._walk(X))
        return np.subtract(1, incidence, out=incidence)

    def _risk(self, X: rs.Design) -> Floats:
        return self.trees_.mortality(X.matrix, *self._walk(X))


def whole_number(name: str, value: Any, least: int, otherwise: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise rs.DataError(f"{name} must be a whole number, {least} or more{otherwise}, not {value!r}.")
    return int(value)
