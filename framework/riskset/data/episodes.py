"""Cutting follow-up into start/stop rows, so that a predictor is only ever used after it is known."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.columns import read_argument
from riskset.data.frames import index_of, shared_index
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import as_table
from riskset.data.timeline import as_written, read_times, rounding_error
from riskset.errors import DataError, name_rows
from riskset.numerics.arrays import Floats, Ints, distinct

if TYPE_CHECKING:
    import pandas as pd


def split_follow_up(X: Any, y: Any, cuts: Any, name: str = "period") -> tuple["pd.DataFrame", Outcome]:
    """Cut every row at the same times, and add a categorical column that names each row's period.

    The formula "treated:period" then gives a hazard ratio for each period.
    """
    import pandas as pd

    y, cuts = as_outcome(y, what="split_follow_up"), np.unique(read_times(cuts, "cuts"))
    frame = _frame(X, y, new=[name])
    after, before = np.searchsorted(cuts, y.entry, side="right"), np.searchsorted(cuts, y.time)
    rows, position = _ranges(after, before)
    source, split = _cut(y, rows, cuts[position])
    edges = [f"{edge:.12g}" for edge in (0, *cuts)]
    labels = [*map("{}-{}".format, edges, edges[1:]), f"{edges[-1]}+"]
    period = pd.Categorical.from_codes(np.searchsorted(cuts, _just_after(y, split), side="right"), labels)
    return frame.iloc[source].reset_index(drop=True).assign(**{name: period.remove_unused_categories()}), split


def add_exposure(X: Any, y: Any, name: str, at: Any, lag: float = 0.0) -> tuple["pd.DataFrame", Outcome]:
    """Add a column that is 0 until each row's time `at` (plus `lag`), and 1 after it. A missing time means never.

    An event at exactly that time counts as unexposed, as in R's `tmerge`.
    """
    y, column = as_outcome(y, what="add_exposure"), read_argument(at, "at")
    frame = _frame(X, y, new=[name])
    if len(column) != len(y):
        raise DataError(f"at has {len(column):,} rows, but the outcome has {len(y):,}.")
    shared_index({"the outcome": y.index, "X": index_of(X), "at": index_of(at)})
    if column.levels is not None:
        raise DataError(column.describe_text())
    start = np.where(column.missing, np.inf, as_written(column.values)) + read_times([lag], "lag")[0]
    source, split = _cut(y, np.arange(len(y)), start)
    exposed = (start[source] <= _just_after(y, split)).astype(int)
    return frame.iloc[source].reset_index(drop=True).assign(**{name: exposed}), split


def add_measurements(
    X: Any, y: Any, measurements: Any, *, subject: str, time: str, lag: float = 0.0
) -> tuple["pd.DataFrame", Outcome]:
    """Add repeated measurements. Each holds from its time (plus `lag`) until the next one that is not missing.

    Before a subject's first measurement the value is that of X's column of the same name, or else missing.

    Args:
        y: An outcome with `subject=`.
        measurements: A table with the columns `subject` and `time`. All its other columns are added.
    """
    import pandas as pd

    y, table = as_outcome(y, what="add_measurements"), as_table(measurements)
    if y.subject is None:
        raise DataError("Measurements are matched by subject, so make the outcome with subject=.")
    table.require([subject, time], "add_measurements needs among the measurements")
    frame, values = _frame(X, y, new=[]), _frame(measurements, None, new=[]).reset_index(drop=True)
    own, subjects = pd.factorize(y.subject)
    whose, measured = pd.Index(subjects).get_indexer(values.pop(subject)), table.column(time)
    when = measured.numbers()
    if measured.levels is None:
        when = as_written(measured.values)
    when = when + read_times([lag], "lag")[0]
    values = values.drop(columns=time)
    if (unknown := whose < 0).any():
        raise DataError(f"The measurements in {name_rows(unknown)} are of a subject that is not in the outcome.")
    if (clash := values.groupby([whose, when]).transform("nunique").gt(1).any(axis=1).to_numpy()).any():
        raise DataError(f"The measurements in {name_rows(clash)} give different values for one subject and time.")

    order = np.lexsort([when, whose])
    whose, when = whose[order], when[order]
    values = values.iloc[order].groupby(whose).ffill().reset_index(drop=True)
    grid, rank = distinct(when)
    keys = whose * (len(grid) + 1) + rank

    def count_up_to(subjects: Ints, times: Floats) -> Ints:
        return np.searchsorted(keys, subjects * (len(grid) + 1) + np.searchsorted(grid, times, side="right"))

    rows, position = _ranges(count_up_to(own, y.entry), count_up_to(own, y.time))
    source, split = _cut(y, rows, when[position])
    latest = count_up_to(own[source], _just_after(y, split)) - 1
    latest[np.append(whose, -1)[latest] != own[source]] = -1
    frame, current = frame.iloc[source].reset_index(drop=True), values.reindex(latest).reset_index(drop=True)
    for name in current:
        if name in frame:
            current[name] = current[name].astype(object).combine_first(frame[name].astype(object)).infer_objects()
            if kinds := [
                each.dtype for each in (frame[name], values[name]) if isinstance(each.dtype, pd.CategoricalDtype)
            ]:
                levels = dict.fromkeys(
                    [*(level for kind in kinds for level in kind.categories), *current[name].dropna().unique()]
                )
                current[name] = pd.Categorical(current[name], list(levels))
        frame[name] = current[name]
    return frame, split


def _frame(X: Any, y: Outcome | None, new: list[str]) -> "pd.DataFrame":
    import pandas as pd

    table = as_table(X, y)
    table.refuse_sparse("splitting follow-up into rows")
    if taken := set(new).intersection(table.names):
        raise DataError(f"X already has a column {taken.pop()!r}. Remove it, or give the new column another name.")
    if index_of(X) is not None:
        return pd.DataFrame(X)
    if isinstance(X, Mapping):
        return pd.DataFrame(dict(X))
    columns = {name: table.column(name) for name in table.names}
    return pd.DataFrame(
        {
            k: c.values if c.levels is None else pd.Categorical.from_codes(c.values, c.levels)
            for k, c in columns.items()
        },
        index=range(len(table)),
    )


def _ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every pair (i, j) with starts[i] <= j < stops[i]."""
    sizes = np.maximum(stops - starts, 0)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, starts[rows] + np.arange(len(rows)) - (sizes.cumsum() - sizes)[rows]


def _slack(y: Outcome, times: Floats) -> Floats:
    """Cuts closer than this to each other, or to an end of their row, would be rounded together."""
    return 2 * rounding_error(times, y.grid)


def _just_after(y: Outcome, split: Outcome) -> Floats:
    """A time inside each row of `split`, past the cuts of `y` that were rounded to its start."""
    return split.entry + np.minimum(_slack(y, split.entry), (split.time - split.entry) / 2)


def _cut(y: Outcome, rows: Ints, cuts: Floats) -> tuple[Ints, Outcome]:
    """Cut `rows`, which rise, at `cuts`, which rise within a row. Returns each new row's source, and the outcome."""
    if (instant := y.time == 0).any():
        raise DataError(
            f"The time is 0 in {name_rows(instant)}, and a start/stop row needs a length. Add a small amount to "
            "those times."
        )
    entry, time = y.entry[rows], y.time[rows]
    inside = (cuts > entry + _slack(y, entry)) & (cuts < time - _slack(y, time))
    rows, cuts = rows[inside], cuts[inside]
    apart = (np.diff(rows, prepend=-1) > 0) | (np.diff(cuts, prepend=0) > _slack(y, cuts))
    rows, cuts = rows[apart], cuts[apart]
    source = np.insert(np.arange(len(y)), rows, rows)
    is_last = np.insert(np.ones(len(y), dtype=bool), rows, False)
    return source, y.cut_into(source, np.insert(y.entry, rows + 1, cuts), np.insert(y.time, rows, cuts), is_last)
