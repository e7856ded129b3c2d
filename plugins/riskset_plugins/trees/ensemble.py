"""Grown trees as flat arrays: growing them on threads, and predicting from them."""

from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Array,
    Bools,
    Floats,
    Ints,
    Splits,
    count_threads,
    map_in_threads,
    progress,
    row_blocks,
    walkable,
)
from riskset_plugins.trees.layout import Grown, Rules, TrainingRows, allocate
from riskset_plugins.trees.many_levels import ManyLevels, grow_on_ranks

# Rows × trees in one task. Ctrl-C waits for the tasks that have started.
TASK_ROWS = 50_000
# Rows × trees from which a fit shows its progress, and from which a prediction repays starting threads.
LONG_FIT, THREADED_PREDICTION = 5_000_000, 20_000
# A probability this close to 1 is 1, but for the rounding of its sum.
CERTAIN = 1 - 1e-12


@dataclass(frozen=True)
class Bags:
    """Which trees were grown on which units (trees × units), and the unit of each row to predict for."""

    in_bag: Bools
    unit: Array


def _allow_ranks(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 2 may split levels by their ranks, which an older reader cannot follow. Version 1 needs no change."""
    return fields


@rs.stored("riskset.trees.nodes", upgrades=[_allow_ranks])
@dataclass(frozen=True)
class Trees:
    """Trees laid end to end. Every position stored in a tree counts from that tree's own start.

    A leaf keeps one step for each time and cause at which it has events. A step's hazard is its events over the
    weight at risk, less the events of earlier causes at that time. Multiplying the steps out in order then gives
    Kaplan-Meier and Aalen-Johansen.

    Attributes:
        nodes, thresholds, subsets, levels: As in `Splits`. A leaf's node has the range of its steps.
        step_keys: Each step's position in `times`, times `causes`, plus its cause from 0.
        starts: (Trees + 1) × 3: where each tree's nodes, steps and subsets start.
        times: The training event times.
    """

    nodes: Array
    thresholds: Floats
    step_keys: Array
    step_hazards: Floats
    subsets: Array
    starts: Array
    levels: Ints
    times: Floats
    causes: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def splits(self) -> Splits:
        """The trees without what their leaves hold."""
        return Splits(self.nodes, self.thresholds, self.subsets, self.starts[:, 0], self.starts[:, 2], self.levels)

    def leaves(self, X: Floats) -> Ints:
        """Rows × trees: the node in which each row ends."""
        from riskset.backend import find_leaves

        return find_leaves(X, self.splits)

    def cumulative_hazard(self, X: Floats, times: Floats, bags: Bags | None, n_jobs: int | None) -> Floats:
        """Rows × sorted times: the mean of the leaves' Nelson-Aalen curves."""
        return self._average(X, times, np.ones(len(self.times) * self.causes), False, bags, n_jobs)

    def mortality(self, X: Floats, bags: Bags | None, n_jobs: int | None) -> Floats:
        """The cumulative hazard summed over the training event times."""
        times_left = np.arange(len(self.times), 0.0, -1).repeat(self.causes)
        return self._average(X, np.array([np.inf]), times_left, False, bags, n_jobs)[:, 0]

    def incidence(self, X: Floats, times: Floats, cause: int, bags: Bags | None, n_jobs: int | None) -> Floats:
        """Rows × sorted times: the mean of the leaves' Aalen-Johansen curves for a cause, counted from 0."""
        counted = np.tile(np.arange(self.causes) == cause, len(self.times))
        return self._average(X, times, counted, True, bags, n_jobs)

    def _average(
        self, X: Floats, times: Floats, factor: Array, as_probability: bool, bags: Bags | None, n_jobs: int | None
    ) -> Floats:
        from riskset_plugins.trees.walking import average_curves

        passed = np.searchsorted(self.times, times, side="right") * self.causes
        column = np.repeat(np.arange(len(times), dtype=np.uint32), np.diff(passed, prepend=0))
        column = np.pad(column, (0, len(factor) - len(column)))
        factor = factor.astype(np.float64)
        factor[passed[-1] :] = 0
        arrays = (self.nodes, self.thresholds, self.step_keys, self.step_hazards, self.subsets, self.starts)
        out, (most_nodes, most_steps, _) = np.zeros((len(X), len(times))), np.diff(self.starts, axis=0).max(axis=0)

        def predict(rows: slice) -> None:
            block, values = walkable(X[rows], self.levels), out[rows]
            indices = (2 * len(block) + 1, len(block), len(block), most_nodes)
            room = (*(np.zeros(length, dtype=np.uint32) for length in indices), np.empty(len(times)))
            in_bag = np.empty((0, 0), dtype=bool) if bags is None else bags.in_bag
            unit = np.empty(0, dtype=np.uint32) if bags is None else bags.unit[rows]
            average_curves(block, arrays, column, factor, as_probability, in_bag, unit, room, values)  # type: ignore[arg-type]
            if as_probability:
                values[values > CERTAIN] = 1

        # A block should stay in the cache, yet have enough rows to repay reading every tree.
        threads = count_threads(n_jobs) if len(X) * (len(self) + len(times) // 8) > THREADED_PREDICTION else 1
        block_rows = max(2**17 // (len(times) + X.shape[1]), most_steps // 8, 256)
        blocks = -(-len(X) // (block_rows * threads)) * threads
        map_in_threads(predict, row_blocks(len(X), 1, -(-len(X) // max(blocks, 1))), threads)
        return out


def grow_trees(
    data: TrainingRows, many: ManyLevels, rules: Rules, seeds: Array, times: Floats, causes: int, n_jobs: int | None
) -> tuple[Trees, Floats]:
    """One tree for each seed, and the statistic of every node's split."""
    from riskset_plugins.trees.growing import grow

    rows = len(data.records)
    if not grow.signatures:  # type: ignore[attr-defined]
        # Compile here, where the user can see why it takes long, and where Ctrl-C reaches.
        with progress("Loading the tree grower, or compiling it once", 1):
            grow(data, rules, seeds[:0], *allocate(data, rules, causes, 0))
    joined = _Joined()
    with progress("Growing trees", len(seeds), show=rows * len(seeds) >= LONG_FIT) as advance:

        def grow_some(trees: slice) -> None:
            if many.codes:
                grown = grow_on_ranks(data, many, rules, seeds[trees], causes)
            else:
                room = allocate(data, rules, causes, len(seeds[trees]))
                grow(data, rules, seeds[trees], *room)
                grown = room[-1]
            joined.add(trees.start, grown)
            for _ in seeds[trees]:
                advance()

        # With ranks, each tree has columns of its own.
        per_task = 1 if many.codes else min(TASK_ROWS // rows, -(-len(seeds) // count_threads(n_jobs)))
        map_in_threads(grow_some, row_blocks(len(seeds), 1, per_task), n_jobs)
    nodes, thresholds, statistics, keys, hazards, subsets, used = joined.arrays
    starts = np.cumsum(np.pad(used, ((1, 0), (0, 0))), axis=0)
    return Trees(nodes, thresholds, keys, hazards, subsets, starts, many.levels, times, causes), statistics


class _Joined:
    """Lays trees end to end as threads finish them, in the order of their seeds, without holding two copies."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._waiting: dict[int, list[Array]] = {}
        self._trees, self._lock = 0, Lock()

    def add(self, first_tree: int, grown: Grown) -> None:
        kinds = zip(grown[:-1], grown.used.T[[0, 0, 0, 1, 1, 2]], strict=True)
        pieces = [np.concatenate([tree[:n] for tree, n in zip(*kind, strict=True)]) for kind in kinds]
        with self._lock:
            self._waiting[first_tree] = [*pieces, grown.used]
            self.arrays = self.arrays or [piece[:0].copy() for piece in self._waiting[first_tree]]
            while ready := self._waiting.pop(self._trees, None):
                for array, piece in zip(self.arrays, ready, strict=True):
                    end = len(array)
                    array.resize((end + len(piece), *piece.shape[1:]), refcheck=False)  # No view of it exists yet.
                    array[end:] = piece
                self._trees += len(ready[-1])
