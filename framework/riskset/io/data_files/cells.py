"""A table as a file holds it, and where its header is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import pandas as pd

from riskset.errors import DataError, PluginError
from riskset.io.data_files.spelling import fold

HEAD_LINES = 300
MAX_CELLS = 2**30


@dataclass(frozen=True)
class FileOptions:
    """What a file may leave ambiguous, and which of its rows are wanted.

    Attributes:
        decimal: "." or ","; by default whichever the first rows show. Giving it also allows thousands marks.
        dates: "dmy" or "mdy", for dates that could be either.
        sheet: The worksheet of an xlsx file; by default the one that has the wanted columns.
        catalog: The sas7bcat file that holds the value labels of a SAS file.
        no_quotes: Whether a quotation mark in a text file is a character like any other.
        categorical: Columns whose values are categories even where they look like numbers.
        na: More values that mean missing, each as "VALUE" or "COLUMN=VALUE".
        not_na: Usual markers of a missing value that are real labels here, written in the same way.
        where: Conditions "COLUMN=VALUE" that a row must meet. Several for one column are alternatives.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    catalog: str | None = None
    no_quotes: bool = False
    categorical: Sequence[str] = ()
    na: Sequence[str] = ()
    not_na: Sequence[str] = ()
    where: Sequence[str] = ()


@dataclass(frozen=True)
class Cells:
    """The rows under the header. Their columns are numbered from 0, and their index is each row's line.

    Attributes:
        empty: The lines whose cells are all empty.
        value_labels: By column, what Stata, SPSS or SAS calls each code.
        faults: By column, why it cannot be read. That is an error only if the column is used.
    """

    header: list[str]
    rows: pd.DataFrame
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    empty: Sequence[int] = ()
    value_labels: Mapping[int, Mapping[Any, str]] = field(default_factory=dict)
    faults: Mapping[int, str] = field(default_factory=dict)


def column_and_value(option: str) -> tuple[str, str]:
    """Split "COLUMN=VALUE". A bare value has the column ""."""
    column, equals, value = option.partition("=")
    return (column.strip(), value.strip()) if equals else ("", option.strip())


def find_header(records: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The first row with most of the wanted names and, among those, most cells filled; and these two counts."""
    names = set(map(fold, wanted))
    cells = [[fold(cell) for cell in record if is_filled(cell)] for record in records]
    if not any(cells):
        raise DataError("The file is empty.")
    hits = [len(names.intersection(row)) for row in cells]
    most = max(hits)
    candidates = [i for i, row in enumerate(cells) if row and hits[i] == most]
    # cBioPortal describes its columns in lines that start with #, often by their very names. A lone such line
    # above rows that have none of the names is a header whose first column is called #.
    uncommented = [i for i in candidates if not cells[i][0].startswith("#")]
    if uncommented and (most > 0 or len(candidates) - len(uncommented) > 1):
        candidates = uncommented
    widest = max(len(cells[i]) for i in candidates)
    # With no name to go by, allow for a header that has none for the row numbers.
    enough = widest if most > 0 else widest - 1
    at = next(i for i in candidates if len(cells[i]) >= enough)
    return at, (hits[at], len(cells[at]))


def is_filled(cell: Any) -> bool:
    return cell is not None and bool(str(cell).strip())


def title_note(above: Sequence[Sequence[Any]]) -> list[str]:
    titles = sum(any(map(is_filled, record)) for record in above)
    return [f"Skipped {titles} {'line' if titles == 1 else 'lines'} of text above the header."] if titles else []


def refuse_too_many_cells(path: object, cells: int) -> None:
    if cells > MAX_CELLS:
        raise DataError(f"{path} has {cells:,} cells, and the limit is {MAX_CELLS:,}.")


def require(module: str) -> None:
    if find_spec(module) is None:
        raise PluginError(f"This kind of file needs {module}. In a clone of riskset, run: pip install '.[files]'")
