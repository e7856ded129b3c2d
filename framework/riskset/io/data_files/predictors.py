"""Whether a column is a predictor, and whether it holds measurements or categories."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from riskset.errors import DataError
from riskset.io.data_files.dates import holds_compact_dates, holds_dates
from riskset.io.data_files.labels import read_groups
from riskset.io.data_files.sheet import Sheet, holds_lists
from riskset.io.data_files.spelling import BAND, LIKE_A_NUMBER, MISSING_NUMBER, fold, is_measurement

ID_NAME = re.compile(
    r"(.*[ _.-])?(id|ids|uuid|mrn)|patient|subject|rownames?|unnamed: \d+"
    r"|(pat|patient|u?subj|subject|case|record|row|study|p|s)[ _.-]?(id|no|nr|num|number)"
)
MAYBE_ID_NAME = re.compile(r".*id|.*[ _.-](no|nr|number)|case|record|row|index|name|no\.?|nr\.?|#|obs")
ROWS_TO_TELL = 20
DAYS_FROM_2000_TO_2030 = (36_526, 47_848)  # As a spreadsheet counts them.
# Up to this many values such as "10 mg" are categories. More are measurements whose unit is in the way.
FEW_LEVELS = 12


def read_predictor(sheet: Sheet, name: str, is_category: bool = False) -> Any:
    """Numbers or categories, whichever the column holds. One that is mostly numbers must be all numbers.

    Args:
        is_category: The formula has it as one, as in C(name).
    """
    raw = sheet.raw(name)
    if sheet.find(name) in sheet.categorical or isinstance(raw.dtype, pd.CategoricalDtype) or _is_coded(sheet, name):
        return _with_declared_levels(sheet, name, read_groups(sheet, name, numbered=is_category))
    if holds_dates(sheet, name) and not is_category:
        raise DataError(f"Column {name!r} holds dates. To use it as a predictor, convert it to a number.")
    if raw.dtype.kind not in "iufm" and (flags := _true_or_false(sheet, name)) is not None:
        return flags
    if is_category or (raw.dtype.kind not in "iufm" and not _holds_measurements(sheet, name)):
        return read_groups(sheet, name, numbered=is_category)
    return sheet.numbers_as_stored(name, f" If its values are categories, pass --categorical {name}.")


def read_numeric_predictor(sheet: Sheet, name: str) -> Any:
    """A predictor that a fitted model knows to be a number."""
    flags = _true_or_false(sheet, name) if sheet.raw(name).dtype.kind == "O" else None
    return sheet.numbers_as_stored(name) if flags is None else flags


def why_no_predictor(sheet: Sheet, name: str) -> str:
    """What a column looks like, if that is a reason not to use it unless asked to."""
    values = sheet.raw(name).dropna()
    if holds_lists(values):
        return "holds lists or records"
    if values.empty or (values.dtype.kind == "O" and _has_only_markers(sheet, name)):
        return "is empty"
    if sheet.options.where and len(values) > 1 and values.nunique() == 1:
        return "is the same in all the chosen rows"
    if holds_dates(sheet, name) or (_are_whole_numbers(values) and _are_dates_as_numbers(sheet, name, values)):
        return "looks like a date"
    if _looks_like_identifier(sheet, name, values):
        return "looks like an identifier"
    return ""


def _looks_like_identifier(sheet: Sheet, name: str, values: Any) -> bool:
    """A name such as patient_id is enough. Otherwise each row must have a whole number or a text of its own."""
    if ID_NAME.fullmatch(fold(name)) and values.nunique() > 2:
        return True
    are_whole = _are_whole_numbers(values)
    if not (are_whole or values.dtype.kind == "O"):
        return False
    # The first rows usually show a repeat, which saves looking at the rest.
    if not (values.iloc[:1_000].is_unique and values.is_unique):
        return False
    if MAYBE_ID_NAME.fullmatch(fold(name)):
        return True
    if len(values) < ROWS_TO_TELL:
        return False
    if are_whole:  # They number the rows if they rise, or if they leave out no number.
        return bool(values.is_monotonic_increasing or values.max() - values.min() < len(values))
    return sheet.share(name, is_measurement) < 0.5


def _are_whole_numbers(values: Any) -> bool:
    """Floats are judged by their first rows."""
    return values.dtype.kind in "iu" or (values.dtype.kind == "f" and bool((values.iloc[:50] % 1 == 0).all()))


def _are_dates_as_numbers(sheet: Sheet, name: str, values: Any) -> bool:
    """Whether whole numbers are dates such as 20240131, or a spreadsheet's day counts that lost their format."""
    if values.min() <= 10_000:
        return False
    are_recent_days = len(values) >= ROWS_TO_TELL and values.between(*DAYS_FROM_2000_TO_2030).all()
    return are_recent_days or "date" in fold(name) or holds_compact_dates(sheet, name)


def _has_only_markers(sheet: Sheet, name: str) -> bool:
    starts_with_markers = sheet.share(name, bool) == 0
    return starts_with_markers and all(cell is None for cell in sheet.distinct(name)[0])


def _with_declared_levels(sheet: Sheet, name: str, groups: pd.Categorical) -> pd.Categorical:
    """Add the labels that the file declares and these rows lack, since a formula's condition may name them."""
    dtype = sheet.raw(name).dtype
    declared = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else sheet.value_labels(name).values()
    present = set(map(fold, groups.categories))
    absent = [label for label in declared if isinstance(label, str) and fold(label) not in present]
    return groups.add_categories(absent)


def _is_coded(sheet: Sheet, name: str) -> bool:
    """Whether most of its values have value labels. A measurement may have a few, as for 999."""
    if not (labels := sheet.value_labels(name)):
        return False
    labelled = [cell in labels for cell in sheet.distinct(name)[0] if cell is not None]
    return sum(labelled) > len(labelled) / 2


def _true_or_false(sheet: Sheet, name: str) -> Any:
    """A column of TRUE and FALSE as 1 and 0; None for any other column."""
    cells, codes = sheet.distinct(name)
    if not all(cell is None or fold(cell) in ("true", "false") for cell in cells):
        return None
    return np.array([np.nan if cell is None else fold(cell) == "true" for cell in cells], dtype=float)[codes]


def _holds_measurements(sheet: Sheet, name: str) -> bool:
    """Whether half of its rows, or most of its different values, look like numbers."""
    cells = [cell for cell in sheet.distinct(name)[0] if cell is not None]
    if all(not isinstance(cell, str) and sheet.number(cell) is not None for cell in cells):
        return True
    known = set(map(fold, cells))
    filled = known - MISSING_NUMBER
    if _are_bands(filled):
        return False
    is_number = is_measurement if len(known) > FEW_LEVELS else LIKE_A_NUMBER.fullmatch
    return sheet.share(name, is_number) >= 0.5 or sum(1 for text in filled if is_number(text)) > len(filled) / 2


def _are_bands(texts: Collection[str]) -> bool:
    """Whether these are intervals, such as <65, 65-80 and >80, or 0, 1-3 and 4+.

    Measurements with a limit of detection, such as <0.1, 0.4 and 2.5, are not.
    """
    others = [text for text in texts if not BAND.fullmatch(text)]
    has_fractions = any(re.fullmatch(r"-?\d*[.,]\d+", text) for text in others)
    return len(others) < len(texts) / 2 and not has_fractions
