"""Growing a tree on categories with many levels.

The grower never sees such a category. Each tree estimates the levels' risks from its own sample (`estimate_risks`), so
that its out-of-bag rows stay unseen. It is grown on their ranks as on any numeric column, and keeps one byte for each
level. A category whose levels do not differ gives no column, and the tree is the one that the other predictors give.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskset.backend import (
    COLUMN,
    LEAF,
    LEVEL_FOLDS,
    MISSING_RIGHT,
    NO_SUBSET,
    SUBSET,
    Array,
    BinnedColumns,
    Floats,
    Ints,
    LevelResiduals,
    estimate_risks,
    of_well_filled_levels,
)
from riskset_plugins.trees.layout import Grown, Rules, TrainingRows, allocate

# Ranks are equal steps of log θ from 0 to 254, and this one is θ = 1.
AVERAGE_RANK = 127
RANKS = 2 * AVERAGE_RANK + 1
# The z above which a category's levels count as different. With held-out risks a false alarm costs only as much as a
# numeric column of noise. Without them the tree fits that noise, so it needs more evidence.
LEAST_Z_HELD_OUT, LEAST_Z_IN_SAMPLE = 1.0, 2.0


@dataclass(frozen=True)
class ManyLevels:
    """The categories with many levels, and how to use them. Rows are in the order of `TrainingRows`.

    Attributes:
        codes: For each such column of the design, each row's level. "Missing" is one more level, after the last.
        levels: The number of levels of every column of the design.
        share: Each row's share of its subject.
        columns_per_split: How many columns to try at a split, for a tree that has so many.
        held_out: Whether a training row goes down the tree by its held-out risk. The leaves then describe new rows
            even of the rarest levels, but no longer hold exactly the rows that their rules name. Otherwise it goes by
            its level's risk, and only well-filled levels have their own.
    """

    codes: dict[int, Ints]
    levels: Ints
    share: Floats
    columns_per_split: Callable[[int], int]
    held_out: bool


@dataclass(frozen=True)
class RankedColumn:
    """A column of the design as ranks of one cause's risk: for each level, and for each training row."""

    column: int
    by_level: Array
    by_row: Array


def grow_on_ranks(data: TrainingRows, many: ManyLevels, rules: Rules, seed: Array, causes: int) -> Grown:
    """One tree, from an array of one seed. `data` has the design's other columns."""
    from riskset_plugins.trees.growing import grow

    ranked = _rank_columns(data, many, rules, seed, causes)
    data = data._replace(columns=_append_ranks(data.columns, ranked))
    rules = rules._replace(max_columns=many.columns_per_split(len(data.columns.n_codes)))
    room = allocate(data, rules, causes, 1)
    grow(data, rules, seed, *room)
    return _in_terms_of_design(room[-1], many, ranked)


def _rank_columns(data: TrainingRows, many: ManyLevels, rules: Rules, seed: Array, causes: int) -> list[RankedColumn]:
    """A column of ranks for each category and each cause that is split on, if its levels differ in that cause."""
    from riskset_plugins.trees.growing import sample_residuals

    sample, excess, expected = sample_residuals(data, rules, seed, causes)
    unit, share = data.unit[sample], many.share[sample]
    fold = np.random.default_rng(seed).integers(LEVEL_FOLDS, size=int(data.unit.max()) + 1)[unit]
    mean_weight = np.average(data.records["weight"][sample], weights=share)
    observed, expected = (excess + expected) / mean_weight, expected / mean_weight
    least_z, ranked = LEAST_Z_HELD_OUT if many.held_out else LEAST_Z_IN_SAMPLE, []
    for cause in range(len(observed)):
        rows = LevelResiduals(observed[cause], expected[cause], share, unit, fold)
        for column, codes in many.codes.items():
            level = codes[sample]
            risks = estimate_risks(level, int(many.levels[column]) + 1, rows, least_z)
            if risks is None:
                continue
            level_risks = risks.by_level if many.held_out else of_well_filled_levels(risks, level, rows)
            widest = np.abs(np.log(level_risks)).max()
            if widest == 0:
                continue
            by_level = _ranks(level_risks, widest)
            by_row = by_level[codes]
            if many.held_out:
                by_row[sample] = _ranks(risks.held_out, widest)
            ranked.append(RankedColumn(column, by_level, by_row))
    return ranked


def _ranks(risks: Floats, widest: float) -> Array:
    """Each risk's step on the scale from log θ = −`widest` to `widest`."""
    return np.rint(AVERAGE_RANK * (1 + np.clip(np.log(risks) / widest, -1, 1))).astype(np.uint8)


def _append_ranks(columns: BinnedColumns, ranked: list[RankedColumn]) -> BinnedColumns:
    """These columns, and after them the ranks as numbers with a bin for each."""
    if not ranked:
        return columns
    n_codes = np.append(columns.n_codes, [RANKS] * len(ranked))
    values = np.tile(np.arange(RANKS), len(ranked))
    return BinnedColumns(
        codes=np.ascontiguousarray(np.column_stack([columns.codes, *(each.by_row for each in ranked)])),
        n_codes=n_codes,
        is_categorical=np.append(columns.is_categorical, [False] * len(ranked)),
        code_start=np.cumsum(n_codes) - n_codes,
        low=np.append(columns.low, values),
        high=np.append(columns.high, values),
    )


def _in_terms_of_design(tree: Grown, many: ManyLevels, ranked: list[RankedColumn]) -> Grown:
    """Point the splits at the design's columns, and put the ranks that they use after the tree's sets of levels."""
    n_nodes, _, n_bytes = tree.used[0]
    nodes, thresholds, subsets = tree.nodes[0, :n_nodes], tree.thresholds[0, :n_nodes], tree.subsets[0, :n_bytes]
    others = [column for column in range(len(many.levels)) if column not in many.codes]
    for position, each in enumerate(ranked, start=len(others)):
        uses = nodes[:, COLUMN] == position
        if uses.any():
            nodes[uses, SUBSET] = NO_SUBSET - 1 - len(subsets)
            nodes[uses, MISSING_RIGHT] = each.by_level[-1] > thresholds[uses]
            subsets = np.append(subsets, each.by_level)
    inner = nodes[:, COLUMN] != LEAF
    nodes[inner, COLUMN] = np.array(others + [each.column for each in ranked])[nodes[inner, COLUMN]]
    tree.used[0, 2] = len(subsets)
    return tree._replace(subsets=subsets[None])
