"""From a file's columns to an outcome and predictors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.errors import DataError, listing
from riskset.io.data_files.bounds import blank_the_open_ends, read_bounds
from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.events import read_events
from riskset.io.data_files.follow_up import keep_rows_enrolled_in_time, read_follow_up
from riskset.io.data_files.gaps import refuse_informative_bounds, refuse_informative_gaps
from riskset.io.data_files.labels import read_groups, read_identifiers
from riskset.io.data_files.predictors import read_predictor, why_no_predictor
from riskset.io.data_files.repeats import keep_one_row_per, refuse_pooled_endpoints, refuse_repeated_patients
from riskset.io.data_files.sheet import Sheet
from riskset.numerics.arrays import Bools


@dataclass(frozen=True)
class Study:
    """What a file holds. `frame` has all its chosen rows; `X` and `y` have the `complete` ones.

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
    in_formula, categories = _formula_columns(columns)
    sheet, columns = _open(path, columns, options, categories)
    in_outcome = _outcome_names(sheet, columns)
    predictors, unused = _choose_predictors(sheet, columns, in_formula, in_outcome)
    if columns.one_row_per is not None:
        keep_one_row_per(sheet, columns.one_row_per, [*in_outcome, *columns.beside, *predictors])
    named_predictors = [name for name in predictors if columns.predictors is not None or name in in_formula]
    refuse_pooled_endpoints(sheet, [*columns.strata, *named_predictors])
    refuse_repeated_patients(sheet, columns)
    keep_rows_enrolled_in_time(sheet, columns)

    table = {name: read_predictor(sheet, name, name in categories) for name in predictors}
    table |= {name: read_groups(sheet, name) for name in columns.strata}
    if columns.offset:
        table[columns.offset] = sheet.numbers(columns.offset)
    names = columns.outcome
    design: dict[str, Any] = {r: read_identifiers(sheet, names[r]) for r in ("subject", "cluster") if r in names}
    if columns.weight:
        design["weight"] = sheet.numbers(columns.weight)

    needed = {names[role]: values for role, values in design.items()}
    needed |= {name: values for name, values in table.items() if not keep_gaps or name in columns.beside}
    other_gaps = {name: gap for name, values in needed.items() if (gap := pd.isna(values)).any()}
    read_outcome = _read_interval_outcome if columns.has_bounds else _read_outcome
    y, complete, missing = read_outcome(sheet, columns, design, other_gaps)
    notes = [*sheet.notes, *(f"Column {name!r} {why}, so it is not a predictor." for name, why in unused.items())]
    if missing:
        notes.append(f"{int((~complete).sum()):,} of {len(sheet):,} rows were left out: {_counts(missing)}.")
    notes += [
        f"If NA is one of the codes of {name}, and no missing value, pass --not-na {name}=NA."
        for name in other_gaps
        if _has_two_letter_codes(needed[name])
    ]
    table |= {name: np.nan for name in in_formula if name not in table}  # Those that the formula removes.
    frame = pd.DataFrame(table, index=pd.RangeIndex(len(sheet)), copy=False)
    return Study(frame, complete, y, predictors, missing, unused, notes)


def _read_outcome(
    sheet: Sheet, columns: Columns, design: Mapping[str, Any], other_gaps: dict[str, Bools]
) -> tuple[Outcome, Bools, dict[str, int]]:
    """The outcome of the complete rows, from a time and an event; and what `_complete_rows` gives.

    Args:
        design: Any weights, subjects and clusters.
        other_gaps: The rows that lack a value in those, or in X, by column.
    """
    assert columns.event is not None
    follow_up = read_follow_up(sheet, columns, read_events(sheet, columns.event, columns.censored))
    events, names = follow_up.events, columns.outcome | {"time": " or ".join(columns.times)}
    if not columns.drop_incomplete:
        refuse_informative_gaps(events, follow_up.gaps, other_gaps)
    complete, missing = _complete_rows(sheet, follow_up.gaps | {events.name: pd.isna(events.labels)} | other_gaps)
    values = {"time": follow_up.time, "event": events.labels, "entry": follow_up.entry, **design}
    series = _filled_in(values, names, complete, ends=["time"])
    series["event"] = series["event"].cat.remove_unused_categories()
    if events.censored is None:
        y = Outcome(**series)
    else:
        present = [label for label in events.censored if label in list(series["event"].cat.categories)]
        y = Outcome(**series, censored=present or None)
    return y if complete.all() else y[complete], complete, missing


def _read_interval_outcome(
    sheet: Sheet, columns: Columns, design: Mapping[str, Any], other_gaps: dict[str, Bools]
) -> tuple[Outcome, Bools, dict[str, int]]:
    """As `_read_outcome`, from a lower and an upper end."""
    bounds, names = (
        read_bounds(sheet, columns),
        columns.outcome | dict(zip(("lower", "upper"), columns.times, strict=True)),
    )
    if not columns.drop_incomplete:
        refuse_informative_bounds(bounds.events, bounds.gaps, other_gaps)
    complete, missing = _complete_rows(sheet, bounds.gaps | other_gaps)
    sheet.note(bounds.count_kinds(complete))
    values = {"lower": bounds.lower, "upper": bounds.upper, "entry": bounds.entry, **design}
    y = Outcome.between(**_filled_in(values, names, complete, ends=["lower", "upper"]))
    return y if complete.all() else y[complete], complete, missing


def _formula_columns(columns: Columns) -> tuple[Sequence[str], set[str]]:
    """The columns that the formulas name, and those of them that are used only as categories."""
    if columns.formula is None and not columns.other_formulas:
        return (), set()
    from riskset.data.formula import categories_in, names_in

    formulas = [each for each in (columns.formula, *columns.other_formulas) if each is not None]
    names = list(dict.fromkeys(name for formula in formulas for name in names_in(formula)))
    if columns.formula is None:  # Every column is then a predictor as it stands.
        return names, set()
    as_they_stand = {name for formula in formulas for name in set(names_in(formula)) - set(categories_in(formula))}
    return names, set(names) - as_they_stand


def _open(path: str | Path, columns: Columns, options: FileOptions, categories: set[str]) -> tuple[Sheet, Columns]:
    """The sheet, and the columns with a time "a,b" taken as two unless the file has a column of that name."""
    if columns.has_bounds:
        wanted = [*columns.times, *columns.outcome.values(), *columns.beside]
        sheet = Sheet(path, wanted, options, labels=[*columns.labels, *categories])
        blank_the_open_ends(sheet, columns)
        return sheet, columns
    parts = {name: [part.strip() for part in name.split(",")] for name in columns.times}
    wanted = [*parts, *(part for each in parts.values() for part in each), *columns.outcome.values(), *columns.beside]
    sheet = Sheet(path, wanted, options, labels=[*columns.labels, *categories])
    times = [part for name in columns.times for part in ([name] if sheet.has(name) else parts[name])]
    return sheet, replace(columns, time=times)


def _outcome_names(sheet: Sheet, columns: Columns) -> list[str]:
    others = [name for role, name in columns.outcome.items() if role != "cluster" or name != columns.subject]
    names = [sheet.find(name) for name in [*columns.times, *others]]
    if len(set(names)) < len(names):
        raise DataError(f"One column cannot play two parts in the outcome: {listing(names)}.")
    return names


def _choose_predictors(
    sheet: Sheet, columns: Columns, in_formula: Sequence[str], in_outcome: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The predictors, and why each other column is none."""
    if columns.predictors is not None:
        return list(columns.predictors), {}
    formulas = [columns.formula, *columns.other_formulas]
    if columns.formula is not None:
        from riskset.data.formula import uses_other_columns

        if not any(map(uses_other_columns, [columns.formula, *columns.other_formulas])):
            return _variables(formulas, ()), {}
    spelling = {sheet.find(name): name for name in in_formula}
    taken = {*in_outcome, *map(sheet.find, columns.beside)}
    if columns.one_row_per is not None:
        taken.add(sheet.find(columns.one_row_per))
    others = [name for name in sheet.names if name not in taken]
    unused = {name: why for name in others if name not in spelling and (why := why_no_predictor(sheet, name))}
    usable = tuple(spelling.get(name, name) for name in others if name not in unused)
    return _variables(formulas, usable), unused


def _variables(formulas: Sequence[str | None], others: tuple[str, ...]) -> list[str]:
    """The columns that any of the formulas uses. None, like a dot, stands for all the `others`."""
    found: list[str] = []
    for formula in formulas:
        if formula is None:
            found += others
        else:
            from riskset.data.formula import variables_of

            found += variables_of(formula, others)
    return list(dict.fromkeys(found))


def _complete_rows(sheet: Sheet, gaps: Mapping[str, Bools]) -> tuple[Bools, dict[str, int]]:
    """Mark the rows that lack nothing, and count the others by column."""
    missing = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
    complete = ~np.any([gaps[name] for name in missing], axis=0) if missing else np.ones(len(sheet), dtype=bool)
    if not complete.any():
        raise DataError(f"No row is complete: {_counts(missing)}.")
    return complete, missing


def _counts(missing: Mapping[str, int]) -> str:
    return listing([f"{name} is missing in {count:,}" for name, count in missing.items()], limit=50)


def _has_two_letter_codes(values: Any) -> bool:
    """Whether NA would fit in among the labels, as North America does with EU and AS."""
    levels = list(getattr(values, "categories", ()))
    return bool(levels) and "NA" not in levels and all(re.fullmatch("[A-Z]{2}", str(level)) for level in levels)


def _filled_in(values: Mapping[str, Any], names: Mapping[str, str], complete: Bools, ends: list[str]) -> dict[str, Any]:
    """The outcome's arguments as named series.

    Incomplete rows get harmless values until the checks are done, so that messages give the file's row numbers.
    `ends` are the arguments that hold the time at which a row ends.
    """
    series = {role: pd.Series(each, name=names[role]) for role, each in values.items() if each is not None}
    if complete.all():
        return series
    harmless = dict.fromkeys(ends, series[ends[0]][complete].abs().max() or 1) | {"entry": 0, "weight": 0}
    if "subject" in series:
        series["subject"] = series["subject"].astype(object)
        harmless["subject"] = [f"\0{i}" for i in range(len(complete))]
    return {
        role: each.where(complete, harmless[role] if role in harmless else each[complete].mode()[0])
        for role, each in series.items()
    }
