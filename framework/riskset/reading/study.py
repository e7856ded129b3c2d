"""From a file's columns to an outcome and predictors, and to the inputs of a fitted model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.arrays import Bools
from riskset.data.columns import plain
from riskset.data.event_codes import Default
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.errors import DataError, listing
from riskset.reading.dates import read_days
from riskset.reading.formats import FileOptions
from riskset.reading.sheet import Sheet
from riskset.reading.spelling import TRUTH, fold, read_number


@dataclass(frozen=True)
class Columns:
    """Which of a file's columns play which part.

    Attributes:
        start: Makes `time`, and any `entry`, count from this column: in days, if they hold dates.
        censored: The event values that mean censored, as the user typed them; "none" if nobody is.
        predictors: By default those of `formula`, or else all other columns but identifiers and dates.
    """

    time: str
    event: str
    start: str | None = None
    entry: str | None = None
    weight: str | None = None
    subject: str | None = None
    cluster: str | None = None
    strata: Sequence[str] = ()
    offset: str | None = None
    censored: Sequence[str] = ()
    predictors: Sequence[str] | None = None
    formula: str | None = None

    @property
    def outcome(self) -> dict[str, str]:
        roles = ("time", "event", "start", "entry", "weight", "subject", "cluster")
        return {role: getattr(self, role) for role in roles if getattr(self, role) is not None}

    @property
    def beside(self) -> list[str]:
        """The columns of X that are no predictors."""
        return [*self.strata, *([self.offset] if self.offset else [])]


@dataclass(frozen=True)
class Study:
    """What a file holds. `frame` has all its rows; `X` and `y` have the `complete` ones.

    Attributes:
        missing: The number of rows that each column lacks, for the columns that cost rows.
        unused: Why each column that is no predictor was left out.
    """

    frame: pd.DataFrame
    complete: Bools
    y: Outcome
    predictors: list[str]
    missing: Mapping[str, int]
    unused: Mapping[str, str]
    notes: list[str]

    @property
    def X(self) -> Table:
        """A view that keeps the file's row numbers for messages."""
        table = Table(self.frame)
        return table if self.complete.all() else table[self.complete]

    @property
    def dropped(self) -> int:
        return int((~self.complete).sum())


def read_study(path: str | Path, columns: Columns, options: FileOptions, keep_gaps: bool = False) -> Study:
    """Read a file. Rows that lack a value are left out; with `keep_gaps`, not for lacking a predictor."""
    sheet = Sheet(path, [*columns.outcome.values(), *columns.beside], options)
    taken = [sheet.find(name) for role, name in columns.outcome.items() if role != "cluster" or name != columns.subject]
    if len(set(taken)) < len(taken):
        raise DataError(f"One column cannot play two parts in the outcome: {listing(taken)}.")
    predictors, unused = _choose_predictors(sheet, columns, taken + [sheet.find(name) for name in columns.beside])
    table = {name: sheet.predictor(name) for name in predictors} | {name: sheet.groups(name) for name in columns.strata}
    table |= {columns.offset: sheet.numbers(columns.offset)} if columns.offset else {}
    outcome, gaps = _outcome_columns(sheet, columns)
    gaps |= {name: pd.isna(values) for name, values in table.items() if not keep_gaps or name in columns.beside}
    missing = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
    complete = ~np.any([gaps[name] for name in missing], axis=0) if missing else np.ones(len(sheet), dtype=bool)
    counts = listing([f"{name} is missing in {count:,}" for name, count in missing.items()], limit=50)
    if not complete.any():
        raise DataError(f"No row is complete: {counts}.")

    notes = [*sheet.notes, *(f"Column {name!r} {why}, so it is not a predictor." for name, why in unused.items())]
    if missing:
        notes.append(f"{int((~complete).sum()):,} of {len(sheet):,} rows were left out: {counts}.")
    frame = pd.DataFrame(table, index=pd.RangeIndex(len(sheet)), copy=False)
    return Study(frame, complete, _outcome(outcome, columns, complete), predictors, missing, unused, notes)


def read_inputs(sheet: Sheet, inputs: Mapping[str, Sequence[Any] | None]) -> pd.DataFrame:
    """The columns that a model needs, under its own names and with its own spelling of their levels."""

    def read(name: str, levels: Sequence[Any] | None) -> Any:
        if levels is None:
            values = sheet.predictor(name)
            return values if isinstance(values, np.ndarray) else sheet.numbers(name)
        return sheet.labels(name, lambda cell: match_label(cell, levels))

    return pd.DataFrame({name: read(name, levels) for name, levels in inputs.items()}, index=pd.RangeIndex(len(sheet)))


def match_label(typed: Any, labels: Sequence[Any]) -> Any:
    """The label that `typed` spells, in any letter case; `typed` itself if there is not exactly one."""
    number = read_number(typed, ".")
    matches = [label for label in labels if fold(label) == fold(typed) or (number is not None and label == number)]
    return matches[0] if len(matches) == 1 and typed not in labels else typed


def _choose_predictors(sheet: Sheet, columns: Columns, taken: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    if columns.predictors is not None:
        return list(columns.predictors), {}
    named: list[str] = []
    if columns.formula is not None:
        from riskset.data.formula import variables_of

        named = list(variables_of(columns.formula))
        if not re.search(r"(^|[\s+(~*:])\.($|[\s+\-)*:])", columns.formula):
            return named, {}
    others = [name for name in sheet.names if name not in taken and name not in map(sheet.find, named)]
    unused = {name: why for name in others if (why := sheet.why_no_predictor(name))}
    return [*named, *(name for name in others if name not in unused)], unused


def _outcome_columns(sheet: Sheet, columns: Columns) -> tuple[dict[str, Any], dict[str, Bools]]:
    names = columns.outcome
    times = [role for role in ("time", "entry", "start") if role in names]
    if columns.start is None and (dated := [names[role] for role in times if sheet.holds_dates(names[role])]):
        raise DataError(f"Column {dated[0]!r} holds dates. Name the date from which time counts with --start.")
    read = (
        read_days(sheet, [names[role] for role in times]) if columns.start else [sheet.numbers(names[r]) for r in times]
    )
    values: dict[str, Any] = dict(zip(times, read, strict=True))
    values["event"] = sheet.labels(columns.event, lambda cell: _event_label(cell, sheet.decimal))
    if set(values["event"].categories) <= set(TRUTH) | {0, 1} and not any(fold(c) == "none" for c in columns.censored):
        values["event"] = sheet.labels(columns.event, lambda cell: int(TRUTH[fold(_event_label(cell, sheet.decimal))]))
    values |= {role: sheet.labels(names[role]) for role in ("subject", "cluster") if role in names}
    values |= {"weight": sheet.numbers(columns.weight)} if columns.weight else {}
    gaps = {names[role]: pd.isna(column) for role, column in values.items()}
    if columns.start:
        start = values.pop("start")
        if (early := values["time"] < start).any():
            raise DataError(f"Column {columns.time!r} is before {columns.start!r} in {sheet.place(early)}.")
        values |= {role: values[role] - start for role in times[:-1]}
    return values, gaps


def _event_label(cell: Any, decimal: str) -> Any:
    number = read_number(cell, decimal)
    return fold(cell) if number is None else plain(number)


def _outcome(values: dict[str, Any], columns: Columns, complete: Bools) -> Outcome:
    """Incomplete rows get harmless values until the checks are done, so that messages give the file's row numbers."""
    series = {role: pd.Series(column, name=columns.outcome[role]) for role, column in values.items()}
    if not complete.all():
        harmless = {"time": series["time"][complete].abs().max() or 1, "entry": 0, "weight": 0}
        if "subject" in series:
            series["subject"], harmless["subject"] = (
                series["subject"].astype(object),
                [f"\0{i}" for i in range(len(complete))],
            )
        series = {
            role: each.where(complete, harmless[role] if role in harmless else each[complete].mode()[0])
            for role, each in series.items()
        }
    labels, censored = list(series["event"].unique()), Default.CENSORED
    numbers = [label for label in labels if not isinstance(label, str)]
    if numbers and len(numbers) < len(labels) and not columns.censored:
        stray = series["event"].map(lambda label: isinstance(label, str)).to_numpy(dtype=bool)
        raise DataError(
            f"Column {columns.event!r} holds codes, but has {series['event'][stray].iloc[0]!r} in row "
            f"{stray.argmax() + 1}. Correct that, or say which values mean censored with --censored."
        )
    if columns.censored:
        typed = [match_label(value, labels) for value in columns.censored]
        typed = [int(TRUTH[fold(v)]) if v not in labels and fold(v) in TRUTH else v for v in typed]
        censored = None if [fold(value) for value in typed] == ["none"] and "none" not in labels else typed  # type: ignore[assignment]
    y = Outcome(**series, censored=censored)
    return y if complete.all() else y[complete]
