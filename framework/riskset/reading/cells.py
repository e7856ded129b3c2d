"""A table as a file holds it, and where its header is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from riskset.errors import DataError
from riskset.reading.spelling import fold

HEAD_LINES = 300


@dataclass(frozen=True)
class FileOptions:
    """What a file may leave ambiguous.

    Attributes:
        decimal: "." or ","; by default whichever the first rows show. Giving it also allows thousands marks.
        dates: "dmy" or "mdy", for dates that could be either.
        sheet: The worksheet of an xlsx file; by default the one that has the wanted columns.
        categorical: Columns whose values are categories even where they look like numbers.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    categorical: Sequence[str] = ()


@dataclass(frozen=True)
class Cells:
    """The rows under the header, with numbered columns. The index is each row's line; `empty` lists some."""

    header: list[str]
    rows: pd.DataFrame
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    empty: Sequence[int] = ()


def find_header(records: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The first row with most of the wanted names and, among those, most cells filled; and these two counts."""
    names = set(map(fold, wanted))
    cells = [[fold(cell) for cell in record if cell is not None and str(cell).strip()] for record in records]
    if not any(cells):
        raise DataError("The file is empty.")
    hits = [len(names.intersection(row)) for row in cells]
    widest = max(len(row) for row, hit in zip(cells, hits, strict=True) if hit == max(hits))
    at = next(
        i for i, row in enumerate(cells) if row and hits[i] == max(hits) and len(row) >= widest - (max(hits) == 0)
    )
    return at, (hits[at], len(cells[at]))


def title_note(above: Sequence[Sequence[Any]]) -> list[str]:
    titles = sum(any(cell is not None and str(cell).strip() for cell in record) for record in above)
    return [f"Skipped {titles} line{'s' * (titles > 1)} of text above the header."] if titles else []
