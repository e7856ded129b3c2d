"""The event column of a file: which rows are censored, and the causes of the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskset.data.columns import plain
from riskset.errors import DataError, listing, suggest
from riskset.io.data_files.known_labels import KnownLabels
from riskset.io.data_files.labels import as_categorical, order_levels
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.spelling import MISSING, TRUTH, UNKNOWN, as_text, fold, is_truth
from riskset.numerics.arrays import Bools

# In a column with such a name, 1 may well mean that there was no event.
NAMED_FOR_NO_EVENT = re.compile(
    r"""
    [cz]en[sz][ou]r | zensier | cnsr | [cz]ens\b | \bcen\b        # censored, censure, censurado, zensiert
    | \b(is)?(alive|living|surviv(ed|es|ing|ors?|ant))\b
    | \b(vivante?|viv[oa]|sobreviv\w+|lebend|lebt|(ü|ue)berlebt|levend)\b
    | free\b | frei\b                                              # event_free, rezidivfrei
    | \b(no|non|not|without|kein|sans|sin)\ \w                     # no_event, not_dead
    | \bnon?(event|death|relapse)
    """,
    re.VERBOSE,
)
LABEL_FOR_NO_EVENT = re.compile(r"(alive|living|censored|none|no event|(disease|event)[ -]?free)\b.*")
# cBioPortal writes both the code and its label, as in 1:DECEASED.
CODE_AND_LABEL = re.compile(r"(\d+): ?(\D.*)")


@dataclass(frozen=True)
class Events:
    """How each row ended.

    Attributes:
        censored: The labels that mean censored, which is empty if nobody is. None if neither the user nor the file
            says, so that `Outcome` takes 0 or asks.
    """

    name: str
    labels: pd.Categorical
    censored: list[Any] | None

    @property
    def causes(self) -> list[Any]:
        censored = [0] if self.censored is None else self.censored
        return [label for label in self.labels.categories if label not in censored]

    @property
    def is_censored(self) -> Bools:
        return np.asarray(self.labels.isin([0] if self.censored is None else self.censored))


def read_events(sheet: Sheet, name: str, censored: Sequence[str]) -> Events:
    """Read the column, given what the user typed for --censored."""
    cells, codes = sheet.distinct(name, real=censored)
    value_labels, typed = sheet.value_labels(name), set(map(fold, censored))
    labels = [_label(sheet, value_labels.get(cell, cell), typed) for cell in cells]
    is_blank = [label is None or label in MISSING or label in UNKNOWN for label in labels]
    if "none" not in typed and all(blank or is_truth(label) for label, blank in zip(labels, is_blank, strict=True)):
        labels = [label if blank else int(TRUTH[fold(label)]) for label, blank in zip(labels, is_blank, strict=True)]
    column = as_categorical(labels, codes, order_levels(sheet, name, cells, labels))
    if "" in labels:
        column = column.remove_unused_categories()

    # A label may also be called by its cell, as FALSE or a code is, or by either half of 1:DECEASED.
    other_names: dict[str, Any] = {}
    for cell, label in zip(cells, labels, strict=True):
        if label is not None:
            halves = CODE_AND_LABEL.fullmatch(fold(cell))
            other_names |= dict.fromkeys(halves.groups() if halves else [fold(cell)], label)

    levels = list(column.categories)
    if not levels:
        raise DataError(f"Column {name!r} is missing in every row.")
    if censored:
        declared: list[Any] | None = _find_censored(name, censored, levels, other_names)
    else:
        _refuse_flag_of_no_event(name, levels)
        declared = _censored_by_code_and_label(other_names)
    events = Events(name, column, declared)
    _refuse_text_among_codes(sheet, events)
    _refuse_reasons_for_censoring_as_causes(events)
    # A slip of the pen, or "lost to follow-up", would otherwise become a competing risk unseen.
    if len(events.causes) > 1 and isinstance(events.causes[0], str):
        sheet.note(
            f"In {name}, each of {listing(list(map(repr, events.causes)))} is a cause. If one of them means censored "
            "or missing, name it with --censored or --na."
        )
    return events


def _label(sheet: Sheet, cell: Any, censored: set[str]) -> Any:
    if cell is None or (fold(cell) in UNKNOWN | MISSING and fold(cell) not in censored):
        return None
    number = sheet.number(cell)
    return fold(cell) if number is None or number != number else plain(number)


def _find_censored(name: str, typed: Sequence[str], levels: list[Any], other_names: dict[str, Any]) -> list[Any]:
    known = KnownLabels(levels)
    if [fold(value) for value in typed] == ["none"] and "none" not in known:
        return []
    is_numeric = not any(isinstance(level, str) for level in levels)
    found = []
    for value in typed:
        label = other_names.get(fold(value), known.match(fold(value)))
        if label not in known and is_truth(label):
            label = int(TRUTH[fold(label)])
        # Naming 0 only spells out the default. Any other absent value is most likely a slip.
        if label not in known and not (is_numeric and label == 0):
            raise DataError(
                f"--censored {value!r} does not occur in {name}, whose values are {listing(list(map(repr, levels)))}."
                f"{suggest(value, map(as_text, levels))} Pass --censored none if nobody is censored."
            )
        found.append(label)
    return found


def _censored_by_code_and_label(other_names: dict[str, Any]) -> list[Any] | None:
    """The label of the code 0, if its words also say that there was no event, as in 0:LIVING."""
    label = other_names.get("0")
    if isinstance(label, str) and LABEL_FOR_NO_EVENT.fullmatch(re.sub(r"^0: ?", "", label)):
        return [label]
    return None


def _words(name: str) -> str:
    """A name such as osCensored or PFS_CNSR as words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", name).lower()


def _refuse_flag_of_no_event(name: str, levels: Sequence[Any]) -> None:
    if NAMED_FOR_NO_EVENT.search(_words(name)) and all(isinstance(level, int) for level in levels):
        others = " ".join(f"--censored {level}" for level in [level for level in levels if level != 0][:8] or [1])
        raise DataError(
            f"By its name, column {name!r} may mark the rows that had no event, so its codes can be read both ways. "
            f"Pass {others} if 0 means the event, as in CDISC's CNSR, or --censored 0 if 0 means censored."
        )


def _refuse_reasons_for_censoring_as_causes(events: Events) -> None:
    """CDISC's CNSR is 0 for the event, and numbers the reasons for censoring from 1."""
    causes = events.causes
    if "cnsr" in fold(events.name) and events.censored and 0 in causes and len(causes) > 1:
        raise DataError(
            f"In {events.name}, 0 is the event and every other code is a reason for censoring. Also pass "
            f"{' '.join(f'--censored {cause}' for cause in causes if cause != 0)}."
        )


def _refuse_text_among_codes(sheet: Sheet, events: Events) -> None:
    causes = list(events.labels.categories) if events.censored is None else events.causes
    texts = [cause for cause in causes if isinstance(cause, str)]
    if 0 < len(texts) < len(causes):
        stray = np.asarray(events.labels.isin(texts))
        raise DataError(
            f"Column {events.name!r} holds codes, but has {events.labels[stray][0]!r} in {sheet.place(stray)}. Correct "
            "that, or say with --censored that it means censored, or with --na that it means missing."
        )
