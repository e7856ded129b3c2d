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
from riskset.reading.cells import FileOptions
from riskset.reading.dates import read_days
from riskset.reading.sheet import Sheet
from riskset.reading.spelling import MISSING_NUMBER, TRUTH, fold, is_truth, read_number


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
    if columns.formula is not None:
        from riskset.data.formula import names_in

        table |= {name: np.nan for name in names_in(columns.formula) if name not in table}  # Those that it removes.
    frame = pd.DataFrame(table, index=pd.RangeIndex(len(sheet)), copy=False)
    return Study(frame, complete, _outcome(outcome, columns, complete), predictors, missing, unused, notes)


def read_inputs(sheet: Sheet, inputs: Mapping[str, Sequence[Any] | None]) -> pd.DataFrame:
    """The columns that a model needs, under its own names and with its own spelling of their levels."""

    def read(name: str, levels: Sequence[Any] | None) -> Any:
        if levels is None:
            values = sheet.predictor(name)
            return values if isinstance(values, np.ndarray) else sheet.numbers(name)
        gaps = MISSING_NUMBER if all(isinstance(level, int | float) for level in levels) else ()
        return sheet.labels(name, lambda cell: None if fold(cell) in gaps else match_label(cell, levels, sheet.decimal))

    return pd.DataFrame({name: read(name, levels) for name, levels in inputs.items()}, index=pd.RangeIndex(len(sheet)))


def match_label(typed: Any, labels: Sequence[Any], decimal: str = ".") -> Any:
    """The label that `typed` spells, in any letter case; `typed` itself if there is not exactly one."""
    number = read_number(typed, decimal)
    matches = [label for label in labels if fold(label) == fold(typed)] or [
        label for label in labels if label == number
    ]
    return matches[0] if len(matches) == 1 and typed not in labels else typed


def _choose_predictors(sheet: Sheet, columns: Columns, taken: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    if columns.predictors is not None:
        return list(columns.predictors), {}
    mentioned: Sequence[str] = ()
    if columns.formula is not None:
        from riskset.data.formula import names_in, variables_of

        mentioned = names_in(columns.formula)
        if not re.search(r"(^|[\s+(~*:])\.($|[\s+\-)*:])", columns.formula):
            return list(variables_of(columns.formula, ())), {}
    spelling = {sheet.find(name): name for name in mentioned}
    others = [name for name in sheet.names if name not in taken]
    unused = {name: why for name in others if name not in spelling and (why := sheet.why_no_predictor(name))}
    usable = tuple(spelling.get(name, name) for name in others if name not in unused)
    return list(usable if columns.formula is None else variables_of(columns.formula, usable)), unused


def _outcome_columns(sheet: Sheet, columns: Columns) -> tuple[dict[str, Any], dict[str, Bools]]:
    names = columns.outcome
    times = [role for role in ("time", "entry", "start") if role in names]
    if columns.start is None and (dated := [names[role] for role in times if sheet.holds_dates(names[role])]):
        raise DataError(f"Column {dated[0]!r} holds dates. Name the date from which time counts with --start.")
    read = (
        read_days(sheet, [names[role] for role in times]) if columns.start else [sheet.numbers(names[r]) for r in times]
    )
    values: dict[str, Any] = dict(zip(times, read, strict=True))
    values["event"] = _read_events(sheet, columns)
    values |= {role: sheet.labels(names[role]) for role in ("subject", "cluster") if role in names}
    values |= {"weight": sheet.numbers(columns.weight)} if columns.weight else {}
    gaps = {names[role]: pd.isna(column) for role, column in values.items()}
    if columns.start:
        start = values.pop("start")
        if (early := values["time"] < start).any():
            raise DataError(f"Column {columns.time!r} is before {columns.start!r} in {sheet.place(early)}.")
        values |= {role: values[role] - start for role in times[:-1]}
    return values, gaps


def _read_events(sheet: Sheet, columns: Columns) -> pd.Categorical:
    censored = set(map(fold, columns.censored))

    def spell(cell: Any) -> Any:
        if (number := read_number(cell, sheet.decimal)) is not None:
            return plain(number)
        return None if fold(cell) in MISSING_NUMBER[1:] and fold(cell) not in censored else fold(cell)

    events = sheet.labels(columns.event, spell)
    if all(map(is_truth, events.categories)) and "none" not in censored:
        return sheet.labels(columns.event, lambda cell: None if spell(cell) is None else int(TRUTH[fold(spell(cell))]))
    causes = [label for label in events.categories if fold(label) not in censored]
    if len({isinstance(label, str) for label in causes}) > 1:
        stray = np.array([isinstance(label, str) and label in causes for label in events.categories] + [False])[
            events.codes
        ]
        raise DataError(
            f"Column {columns.event!r} holds codes, but has {events[stray][0]!r} in {sheet.place(stray)}. Correct "
            "that, or say with --censored that it means censored."
        )
    return events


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
    if columns.censored:
        typed = [match_label(value, labels) for value in columns.censored]
        typed = [int(TRUTH[fold(v)]) if v not in labels and is_truth(v) else v for v in typed]
        censored = None if [fold(value) for value in typed] == ["none"] and "none" not in labels else typed  # type: ignore[assignment]
    y = Outcome(**series, censored=censored)
    return y if complete.all() else y[complete]
