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
from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.events import Events, read_events
from riskset.io.data_files.follow_up import keep_rows_enrolled_in_time, read_follow_up
from riskset.io.data_files.gaps import refuse_informative_gaps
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
    in_formula, categories = _formula_columns(columns.formula)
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
    follow_up = read_follow_up(sheet, columns, read_events(sheet, columns.event, columns.censored))
    events, names = follow_up.events, columns.outcome | {"time": " or ".join(columns.times)}
    design: dict[str, Any] = {r: read_identifiers(sheet, names[r]) for r in ("subject", "cluster") if r in names}
    if columns.weight:
        design["weight"] = sheet.numbers(columns.weight)

    needed = {names[role]: values for role, values in design.items()}
    needed |= {name: values for name, values in table.items() if not keep_gaps or name in columns.beside}
    other_gaps = {name: gap for name, values in needed.items() if (gap := pd.isna(values)).any()}
    if not columns.drop_incomplete:
        refuse_informative_gaps(events, follow_up.gaps, other_gaps)
    complete, missing = _complete_rows(sheet, follow_up.gaps | {events.name: pd.isna(events.labels)} | other_gaps)

    outcome = {"time": follow_up.time, "event": events.labels, **design}
    if follow_up.entry is not None:
        outcome["entry"] = follow_up.entry
    y = _outcome({role: pd.Series(values, name=names[role]) for role, values in outcome.items()}, events, complete)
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


def _formula_columns(formula: str | None) -> tuple[Sequence[str], set[str]]:
    """The columns that a formula names, and those of them that it uses only as categories."""
    if formula is None:
        return (), set()
    from riskset.data.formula import categories_in, names_in

    return names_in(formula), set(categories_in(formula))


def _open(path: str | Path, columns: Columns, options: FileOptions, categories: set[str]) -> tuple[Sheet, Columns]:
    """The sheet, and the columns with a time "a,b" taken as two unless the file has a column of that name."""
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
    if columns.formula is not None:
        from riskset.data.formula import uses_other_columns, variables_of

        if not uses_other_columns(columns.formula):
            return list(variables_of(columns.formula, ())), {}
    spelling = {sheet.find(name): name for name in in_formula}
    taken = {*in_outcome, *map(sheet.find, columns.beside)}
    if columns.one_row_per is not None:
        taken.add(sheet.find(columns.one_row_per))
    others = [name for name in sheet.names if name not in taken]
    unused = {name: why for name in others if name not in spelling and (why := why_no_predictor(sheet, name))}
    usable = tuple(spelling.get(name, name) for name in others if name not in unused)
    return list(usable if columns.formula is None else variables_of(columns.formula, usable)), unused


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


def _outcome(series: dict[str, Any], events: Events, complete: Bools) -> Outcome:
    """Incomplete rows get harmless values until the checks are done, so that messages give the file's row numbers."""
    if not complete.all():
        harmless = {"time": series["time"][complete].abs().max() or 1, "entry": 0, "weight": 0}
        if "subject" in series:
            series["subject"] = series["subject"].astype(object)
            harmless["subject"] = [f"\0{i}" for i in range(len(complete))]
        series = {
            role: each.where(complete, harmless[role] if role in harmless else each[complete].mode()[0])
            for role, each in series.items()
        }
    series["event"] = series["event"].cat.remove_unused_categories()
    if events.censored is None:
        y = Outcome(**series)
    else:
        present = [label for label in events.censored if label in list(series["event"].cat.categories)]
        y = Outcome(**series, censored=present or None)
    return y if complete.all() else y[complete]
