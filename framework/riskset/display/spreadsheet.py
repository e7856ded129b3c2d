"""CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# These start like a formula, but there is nothing in them to run: a signed number, or signs alone.
HARMLESS = re.compile(r" *([-+][0-9.,]+([eE][-+]?[0-9]+)?%?|[-+]+) *")


def cell(value: Any) -> Any:
    """A missing value as an empty cell, and text that a spreadsheet would run with an apostrophe in front."""
    if isinstance(value, str):
        like_a_formula = value.startswith(FORMULA_STARTS) or value.lstrip().startswith(FORMULA_STARTS)
        return f"'{value}" if like_a_formula and not HARMLESS.fullmatch(value) else value
    return "" if value is None or value != value else value


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()


def numbers_to_csv(header: Sequence[str], labels: Sequence[Sequence[Any]], values: Any) -> str:
    """Columns of labels, then a matrix of numbers to 12 digits. This is several times faster than `to_csv`."""
    pattern = ",".join(["%.12g"] * values.shape[1])
    lines = [(pattern % tuple(row)).replace("nan", "") for row in values.tolist()]
    if labels:
        lines = [to_csv([[*row, ""]])[:-1] + line for *row, line in zip(*labels, lines, strict=True)]
    return to_csv([header]) + "".join(f"{line or chr(34) * 2}\n" for line in lines)
