"""Shapley values by sampling orders of the predictors (Štrumbelj and Kononenko, 2014).

A path starts at a background row, and takes on the explained row's values one predictor at a time. Each predictor is
credited with the change in the score at its step, so a path's credits sum to the difference between its ends. Every
order is also walked in reverse, which makes the pair exact where no more than two predictors interact at a time.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from riskset.data.columns import Column, read_column
from riskset.data.table import Table
from riskset.display.terminal import progress
from riskset.errors import DataError
from riskset.models.base import Model
from riskset.models.contributions.result import Shares
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Floats, Ints, row_blocks

MAX_PREDICTIONS = 10_000_000
MAX_CELLS = 1_000_000_000
BATCH_CELLS = 2**19


def sampled_shares(
    model: Model, rows: Table, background: Table | None, cause: Any, samples: int, random_state: int | None
) -> Shares:
    if background is None and len(rows) == 1:
        raise DataError(
            f"{type(model).__name__} has no exact shares for this score, so the row must be compared with others, and "
            "a model keeps no training rows. Pass some as background=, such as the table that it was fitted on."
        )
    background = rows if background is None else background
    for table in (rows, background):
        table.refuse_sparse("sampling contributions")
    players, random = _players(model), np.random.default_rng(random_state)
    if len(background) > samples:
        background = background[np.sort(random.choice(len(background), samples, replace=False))]
    # Each background row starts the same number of paths, so the base value is their mean score.
    count, paths = len(players), 2 * math.ceil(samples / len(background)) * len(background)
    _check_size(len(rows), paths, count)
    starts = np.arange(paths) % len(background)
    forward = random.permuted(np.tile(np.arange(count), (paths // 2, 1)), axis=1)
    step_of = np.concatenate([forward, count - 1 - forward])  # Paths × players.

    def score_of(table: Table) -> Floats:
        return interface_of(model).risk(inputs_of(model).encode_complete(table), cause)

    score, at_start = score_of(rows), score_of(background)
    pool = {name: _joined(rows.column(name), background.column(name)) for names in players.values() for name in names}

    def on_the_way(row: Ints, path: Ints) -> Floats:
        """Walks × (players − 1): the scores between the two ends of each walk."""
        columns: dict[str, Column] = {}
        for player, names in enumerate(players.values()):
            is_taken = step_of[path, player, None] <= np.arange(count - 1)
            source = np.where(is_taken, row[:, None], len(rows) + starts[path, None]).ravel()
            columns |= {name: pool[name][source] for name in names}
        try:
            return score_of(TableOfColumns(columns)).reshape(len(row), count - 1)
        except DataError as error:
            raise DataError(
                "Sampled contributions need the score of rows that mix the values of X and of the background, and the "
                f"model refuses one. Pass a background= that is more like X. Of the mixed rows it says: {error}"
            ) from None

    values = np.zeros((len(rows), count))
    batches = list(row_blocks(len(rows) * paths, count * len(pool), BATCH_CELLS))
    with progress("Sampling contributions", len(batches), show=len(batches) > 20) as advance:
        for batch in batches:
            row, path = np.divmod(np.arange(*batch.indices(len(rows) * paths)), paths)
            between = on_the_way(row, path) if count > 1 else np.empty((len(row), 0))
            changes = np.diff(np.column_stack([at_start[starts[path]], between, score[row]]))
            np.add.at(values, row, np.take_along_axis(changes, step_of[path], axis=1))
            advance()
    description = f"Shapley values, sampled from {paths:,} orders against {len(background):,} background rows."
    return Shares(tuple(players), values / paths, float(at_start.mean()), score, "sampled", description)


class TableOfColumns(Table):
    """A table of columns that have been read already."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        super().__init__({name: column.values for name, column in columns.items()})
        self._columns = dict(enumerate(columns.values()))


def _players(model: Model) -> dict[str, tuple[str, ...]]:
    """The columns that move together, by name: each on its own, but those of the strata as one, lest new ones arise."""
    encoders = inputs_of(model).encoders
    strata = tuple(dict.fromkeys(name for encoder in encoders for name in encoder.roles.strata))
    used = (name for encoder in encoders for name in encoder.roles.used)
    players: dict[str, tuple[str, ...]] = {name: (name,) for name in used if name not in strata}
    return players | {", ".join(strata): strata} if strata else players


def _joined(first: Column, second: Column) -> Column:
    """One column below the other. Their levels may differ."""
    if first.levels is None and second.levels is None:
        return Column(first.name, np.concatenate([first.values, second.values]))
    labels = []
    for column in (first, second):
        levels, codes = column.labelled()
        labels.append(np.array([*levels, None], dtype=object)[codes])
    return read_column(np.concatenate(labels), first.name)


def _check_size(rows: int, paths: int, players: int) -> None:
    predictions, limit = rows * paths * max(players - 1, 1), min(MAX_PREDICTIONS, MAX_CELLS // players)
    if predictions > limit:
        most = limit * rows // predictions
        advice = (
            f"at most {most:,} rows at a time with one background=, or lower samples=" if most else "fewer samples="
        )
        raise DataError(
            f"Sampling the shares of {players:,} predictors in {rows:,} rows would take {predictions:,} predictions, "
            f"and the limit is {limit:,}. Ask for {advice}."
        )
