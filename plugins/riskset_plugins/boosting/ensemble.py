"""Fitted trees, and their sum for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import riskset as rs
from riskset.backend import (
    COLUMN,
    FEW_LEVELS,
    LEAF,
    NO_SUBSET,
    SUBSET,
    Array,
    BinnedColumns,
    Floats,
    Ints,
    Splits,
    check_splits,
    map_in_threads,
    require_intact,
    require_tree_array,
)

BLOCK_ROWS = 2_048


@rs.stored("riskset.boosted-ensemble")
@dataclass(frozen=True)
class Ensemble:
    """The trees of one fold. Their columns are the encoded ones, then any score of the start, and last the period.

    Attributes:
        nodes, thresholds, subsets, node_starts, levels: As in `Splits`. Every node has two bytes of `subsets`.
        values: What each leaf adds to the log hazard, with the learning rate and the fold's share in it.
        sizes: The number of subjects in each leaf.
        ranks: For each category with many levels, the rank of each level and then of "missing". The trees split those
            as numbers.
    """

    nodes: Array
    thresholds: Floats
    subsets: Array
    node_starts: Array
    levels: Ints
    values: Floats
    sizes: Floats
    ranks: dict[int, Array]

    @classmethod
    def from_grown(
        cls, trees: Sequence[tuple[Array, Floats]], columns: BinnedColumns, ranks: dict[int, Array], share: float
    ) -> "Ensemble":
        """From the nodes and leaves of each tree as they were grown, with cuts as bins."""
        nodes, leaves = (np.concatenate(each) for each in zip(*trees, strict=True))
        counts = [len(tree[0]) for tree in trees]
        node_starts = np.cumsum([0, *counts], dtype=np.int64)
        levels = np.append(_few(columns.n_codes * columns.is_categorical), 0)
        column, cut, is_inner = nodes[:, COLUMN], nodes[:, SUBSET].copy(), nodes[:, COLUMN] != LEAF

        thresholds = cut + 0.5  # That is right for ranks and periods.
        numeric = np.flatnonzero(is_inner & np.append(~columns.is_categorical, False)[column])
        last_left = columns.code_start[column[numeric]] + cut[numeric]
        below, above = columns.high[last_left], np.append(columns.low, np.inf)[last_left + 1]
        middle = below / 2 + above / 2
        only_missing_right = cut[numeric] == columns.n_codes[column[numeric]] - 1
        thresholds[numeric] = np.where(only_missing_right, np.inf, np.where(middle < above, middle, below))

        position = np.arange(len(nodes)) - np.repeat(node_starts[:-1], counts)
        nodes[:, SUBSET] = np.where(is_inner & (levels[column] > 0), 2 * position, NO_SUBSET)
        subsets = cut.astype("<u2").view(np.uint8)
        values = np.where(is_inner, 0.0, share * leaves[:, 0])
        return cls(nodes, thresholds, subsets, node_starts, levels, values, leaves[:, 1].copy(), ranks)

    @property
    def splits(self) -> Splits:
        return Splits(self.nodes, self.thresholds, self.subsets, self.node_starts, 2 * self.node_starts, self.levels)

    def ranked(self, by_column: Floats) -> Floats:
        """Columns × rows, with ranks in place of the codes of many levels."""
        if self.ranks:
            by_column = by_column.copy()
        for column, ranks in self.ranks.items():
            by_column[column] = ranks[np.nan_to_num(by_column[column], nan=len(ranks) - 1).astype(np.intp)]
        return by_column

    def check(self, levels: Ints, has_periods: bool) -> None:
        """Raise `ValueError` unless compiled code can safely walk these trees, given the columns' numbers of levels."""
        check_splits(self.splits, np.append(_few(levels), 0))
        require_intact(
            has_periods or self.nodes[:, COLUMN] < len(levels), "a node splits on time, which has no periods"
        )
        require_tree_array("node_starts", self.node_starts, np.int64, None)
        require_intact(self.nodes[:, SUBSET] >= NO_SUBSET, "a node's set of levels is out of range")
        for name in ("values", "sizes"):
            require_tree_array(name, getattr(self, name), np.float64, len(self.nodes))
            require_intact(np.isfinite(getattr(self, name)), f"their {name} are not finite")
        require_intact(self.sizes[self.nodes[:, COLUMN] == LEAF] >= 0, "a leaf's size is negative")
        require_intact(set(self.ranks) == set(np.flatnonzero(levels > FEW_LEVELS)), "their ranks are of other columns")
        for column, ranks in self.ranks.items():
            require_tree_array("ranks", ranks, np.uint8, levels[column] + 1)


def _few(levels: Ints) -> Ints:
    return np.where(levels > FEW_LEVELS, 0, levels).astype(np.intp)


def sum_trees(ensembles: Sequence[Ensemble], matrix: Floats, n_periods: int, n_jobs: int | None) -> Floats:
    """Rows × periods of the sum of all trees."""
    from riskset_plugins.boosting.walking import add_trees

    scores = np.empty((len(matrix), n_periods))

    def score_block(first: int) -> None:
        by_column = np.array(matrix[first : first + BLOCK_ROWS].T, order="C")
        changes = np.zeros((n_periods + 1, by_column.shape[1]))
        for each in ensembles:
            add_trees(each.ranked(by_column), each.splits, each.values, changes)
        scores[first : first + BLOCK_ROWS] = changes[:-1].cumsum(axis=0).T

    map_in_threads(score_block, range(0, len(matrix), BLOCK_ROWS), n_jobs)
    return scores
