"""Columns of labels: identifiers, strata and categories.

Two cells are the same label only if they are the same text: 01 is not 1, and 1.10 is not 1.1. Labels that are all
plain whole numbers are handed on as integers. That merges none of them, and a model fitted to a file then also takes
a data frame in which the column is numeric.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskset.data.columns import plain
from riskset.errors import DataError
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.spelling import MISSING_NUMBER, as_text, fold, is_truth, keeps_case
from riskset.numerics.arrays import Array

# No leading zero, and few enough digits for a float. pandas writes 2 as 2.0 in a column that has a gap.
WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,14})(\.0)?")
NOTED_SPELLINGS = 5


def read_identifiers(sheet: Sheet, name: str) -> pd.Categorical:
    """Subjects or clusters. Even letter case tells two of them apart."""
    cells, codes = sheet.distinct(name)
    labels = _whole_numbers_as_integers([None if cell is None else as_text(cell) for cell in cells])
    return as_categorical(labels, codes, sorted(set(labels) - {None}))


def read_groups(sheet: Sheet, name: str, numbered: bool = False) -> pd.Categorical:
    """Strata or categories, in which "Male" and "male" are the same.

    Args:
        numbered: Hand on any numbers as numbers where that merges none, since a formula may name a level as one.
    """
    cells, codes = sheet.distinct(name)
    value_labels = sheet.value_labels(name)
    texts = [None if cell is None else as_text(value_labels.get(cell, cell)) for cell in cells]
    if (broken := np.array([text is not None and "\n" in text for text in texts])[codes]).any():
        raise DataError(f"Column {name!r} has a line break in {sheet.place(broken)}. Look for a quote left open.")
    labels: list[Any] = _whole_numbers_as_integers(texts)
    if numbered:
        labels = _as_numbers(sheet, texts) or labels
    if any(isinstance(label, str) for label in labels):
        labels = _in_usual_spelling(sheet, name, texts, codes)
        _note_equal_numbers(sheet, name, labels)
        if all(fold(label) in ("true", "false") for label in labels if label is not None):
            labels = [None if label is None else fold(label) == "true" for label in labels]
    return as_categorical(labels, codes, order_levels(sheet, name, cells, labels))


def order_levels(sheet: Sheet, name: str, cells: Sequence[Any], labels: Sequence[Any]) -> list[Any]:
    """The different labels in the order that the file declares; else by their cells, numbers before text."""
    dtype = sheet.raw(name).dtype
    categories = dtype.categories if isinstance(dtype, pd.CategoricalDtype) else ()
    declared = {as_text(level).strip(): at for at, level in enumerate(categories)}

    def rank(cell: Any) -> tuple[int, int, float, str]:
        number = sheet.number(cell)
        if number is None or number != number:
            return declared.get(as_text(cell), 0), 1, 0.0, fold(cell)
        return declared.get(as_text(cell), 0), 0, number, as_text(cell)

    filled = [(cell, label) for cell, label in zip(cells, labels, strict=True) if label is not None]
    return list(dict.fromkeys(label for _, label in sorted(filled, key=lambda pair: rank(pair[0]))))


def as_categorical(labels: Sequence[Any], codes: Array, levels: Sequence[Any]) -> pd.Categorical:
    """The column in which row i has `labels[codes[i]]`, and is missing if that is None."""
    position = {level: code for code, level in enumerate(levels)}
    recoded = np.array([position.get(label, -1) for label in labels])[codes]
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object))


def _whole_numbers_as_integers(texts: list[str | None]) -> list[Any]:
    if not all(text is None or WHOLE_NUMBER.fullmatch(text) for text in texts):
        return texts
    numbers = [None if text is None else int(text.removesuffix(".0")) for text in texts]
    return numbers if len(set(numbers)) == len(set(texts)) else texts


def _as_numbers(sheet: Sheet, texts: Sequence[str | None]) -> list[Any] | None:
    """The labels as numbers, among which "?" and the like are missing. None unless each is a number of its own."""
    known = {text for text in texts if text is not None and fold(text) not in MISSING_NUMBER}
    numbers = {text: sheet.number(text) for text in known}
    if not known or None in numbers.values() or len(set(numbers.values())) < len(known):
        return None
    return [plain(numbers[text]) if text in known else None for text in texts]


def _in_usual_spelling(sheet: Sheet, name: str, texts: Sequence[str | None], codes: Array) -> list[str | None]:
    """Give labels that differ only in case or spacing their commonest spelling."""
    counts = np.bincount(codes % len(texts), minlength=len(texts))
    from_rare_to_common = (texts[at] for at in np.argsort(counts, kind="stable"))
    usual = {fold(text): text for text in from_rare_to_common if text is not None}
    is_flag = all(map(is_truth, usual))
    labels, remarks = list(texts), []
    for at, text in enumerate(texts):
        if text is None or text == usual[fold(text)]:
            continue
        if not keeps_case(text, is_flag):
            labels[at] = usual[fold(text)]
            remarks.append(f"In {name}, read {text!r} as {labels[at]!r}.")
        else:
            remarks.append(f"In {name}, kept {text!r} apart from {usual[fold(text)]!r}.")
    for remark in remarks[:NOTED_SPELLINGS]:
        sheet.note(remark)
    return labels


def _note_equal_numbers(sheet: Sheet, name: str, labels: Sequence[Any]) -> None:
    spellings: dict[float, list[str]] = {}
    for label in dict.fromkeys(labels):
        if (number := sheet.number(label)) is not None:
            spellings.setdefault(number, []).append(label)
    for first, second, *_ in [texts for texts in spellings.values() if len(texts) > 1][:NOTED_SPELLINGS]:
        sheet.note(f"In {name}, kept {second!r} apart from {first!r}.")
