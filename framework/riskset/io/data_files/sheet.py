"""A file's table, whose columns are found by name and given a type only when they are used."""

import datetime
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.data.columns import plain
from riskset.data.timeline import as_written
from riskset.errors import DataError, listing, suggest
from riskset.io.data_files.cells import FileOptions, column_and_value
from riskset.io.data_files.formats import read_cells
from riskset.io.data_files.known_labels import KnownLabels
from riskset.io.data_files.spelling import MISSING, MISSING_NUMBER, as_text, fold, read_number
from riskset.numerics.arrays import Array, Bools, Floats

SAMPLED_CELLS = 2_000


class Sheet:
    """The table in a file, or in standard input for "-". Names match whatever their letter case.

    Args:
        wanted: Names by which to know the header.
        labels: Columns to read as they are spelt, never as numbers.
        aligned: Keep rows of empty cells, but for those at the end, so that results line up with the file's rows.

    Attributes:
        notes: What was skipped or changed in reading, for the user to see.
    """

    def __init__(
        self,
        path: str | Path,
        wanted: Sequence[str],
        options: FileOptions,
        labels: Sequence[str] = (),
        aligned: bool = False,
    ) -> None:
        conditions = [column_and_value(condition) for condition in options.where]
        cells = read_cells(path, wanted, options, [*labels, *options.categorical, *dict(conditions)])
        self.options, self.notes, self.decimal = options, list(cells.notes), cells.decimal
        self._value_labels, self._faults = cells.value_labels, cells.faults
        lines, empty = cells.rows.index, cells.rows.index.isin(cells.empty)
        if aligned and not empty.all():
            empty &= lines > lines[~empty].max()
        self._rows = cells.rows[~empty] if empty.any() else cells.rows
        self._row_numbers = pd.RangeIndex(1, len(self._rows) + 1)
        self._position = self._name_columns(cells.header)
        if len(self) == 0:
            raise DataError("The file has a header but no rows.")
        self._by_fold: dict[str, list[str]] = {}
        for name in self._position:
            self._by_fold.setdefault(fold(name), []).append(name)
        self.categorical = {self.find(name) for name in options.categorical}
        self._na, self._not_na = self._by_column(options.na), self._by_column(options.not_na)
        self._columns: dict[str, Any] = {}
        self._select(conditions)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def names(self) -> list[str]:
        return list(self._position)

    def has(self, name: str) -> bool:
        return fold(name) in self._by_fold

    def find(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        matches = [name] if name in self._position else self._by_fold.get(fold(name), [])
        if len(matches) > 1:
            raise DataError(f"{name!r} could be any of the columns {listing(matches)}. Spell it exactly.")
        if not matches:
            raise DataError(
                f"The file has no column {name!r}.{suggest(name, self.names)} It has: {listing(self.names, 30)}."
            )
        return matches[0]

    def place(self, rows: Bools) -> str:
        """Where the first marked row is in the file, and how many more there are."""
        row, more = int(rows.argmax()), int(rows.sum()) - 1
        place = f"row {self._row_numbers[row]} (line {self._rows.index[row]})"
        return f"{place} and {more:,} more" if more > 0 else place

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def keep_rows(self, rows: Bools, why: str) -> None:
        self.note(f"Kept {int(rows.sum()):,} of {len(self):,} rows: {why}.")
        self._rows, self._row_numbers, self._columns = self._rows[rows], self._row_numbers[rows], {}

    def add_markers(self, name: str, markers: Sequence[str]) -> None:
        """Let these values mean missing in one column, as --na does."""
        self._na.setdefault(self.find(name), []).extend(markers)
        self._columns.pop(self.find(name), None)

    def value_labels(self, name: str) -> Mapping[Any, str]:
        """What a Stata, SPSS or SAS file calls each code of the column."""
        return self._value_labels.get(self._position[self.find(name)], {})

    def copy(self, name: str) -> list[str]:
        """The column as the file spells it, with no spaces around a cell, and "" for an empty one."""
        cells, codes = _factorize(self._stored(name), name)
        return np.array([*(as_text(cell).strip() for cell in cells), ""], dtype=object)[codes].tolist()

    def raw(self, name: str) -> Any:
        """The column as a pandas series, less the values that --na names."""
        name = self.find(name)
        if name not in self._columns:
            markers, values = self._markers(name), self._stored(name)
            if markers and not holds_lists(values) and (marked := self._holds(name, markers)).any():
                # A gap would turn NumPy's integers into floats.
                values = (values.convert_dtypes() if values.dtype.kind in "biu" else values).mask(marked)
            self._columns[name] = values
        return self._columns[name]

    def distinct(self, name: str, real: Iterable[Any] = ()) -> tuple[list[Any], Array]:
        """The column's different cells, and each row's position among them.

        Text has no spaces around it, and a missing value is None. The last cell, at position −1, is the empty one.

        Args:
            real: Values that are known not to mean missing here, whatever they do elsewhere.
        """
        found, codes = _factorize(self.raw(name), name)
        real = [*real, *self._not_na.get("", ()), *self._not_na.get(self.find(name), ())]
        markers = MISSING.difference(value.casefold() for value in real if isinstance(value, str))
        cells = [cell.strip() if isinstance(cell, str) else plain(cell) for cell in [*found, ""]]
        return [None if isinstance(cell, str) and cell.casefold() in markers else cell for cell in cells], codes

    def numbers(self, name: str, remedy: str = "") -> Floats:
        """A column that must hold numbers. Missing ones are NaN, and durations are in days."""
        if self.raw(name).dtype.kind in "biuf" and not self.value_labels(name):
            return self.raw(name).to_numpy(dtype=np.float64, na_value=np.nan)
        cells, codes = self.distinct(name)
        cells = self._without_codes_for_unknown(name, cells)
        if any(isinstance(cell, datetime.timedelta) for cell in cells):
            self.note(f"Column {name!r} holds durations, which were read in days.")
        values = [np.nan if cell is None or fold(cell) in MISSING_NUMBER else self.number(cell) for cell in cells]
        if (stray := np.array([value is None for value in values])[codes]).any():
            cell = as_text(cells[codes[stray][0]])
            if re.fullmatch(r"[-+\d.,]*[.,]\d+", cell):
                remedy = f" The decimal mark was taken to be {self.decimal!r}; see --decimal.{remedy}"
            elif re.fullmatch(r"[\d.,]+[-−]", cell):
                remedy = f" If that is a negative number, put its minus sign in front.{remedy}"
            else:
                remedy = f" If that means missing, pass --na {cell!r}.{remedy}"
            raise DataError(f"Column {name!r} should hold numbers, but has {cell!r} in {self.place(stray)}.{remedy}")
        numbers = np.array(values, dtype=np.float64)
        # Now that the cells are known to be numbers, --na 99.9 also stands for the text 99.90.
        numbers[np.isin(numbers, self._as_numbers(self._markers(name)))] = np.nan
        return numbers[codes]

    def numbers_as_stored(self, name: str, remedy: str = "") -> Array:
        """As `numbers`, but single precision stays so, for `as_written` to recognise."""
        values = self.numbers(name, remedy)
        return values.astype(np.float32) if self.raw(name).dtype == np.float32 else values

    def number(self, cell: Any) -> float | None:
        return read_number(cell, self.decimal, grouped=self.options.decimal is not None)

    def share(self, name: str, test: Callable[[str], Any]) -> float:
        """The share of the first filled cells that pass the test."""
        cells = (as_text(cell).strip() for cell in self.raw(name).dropna().iloc[:SAMPLED_CELLS])
        passed = [bool(test(cell)) for cell in cells if fold(cell) not in MISSING_NUMBER]
        return sum(passed) / max(len(passed), 1)

    def _name_columns(self, header: Sequence[str]) -> dict[str, int]:
        position: dict[str, int] = {}
        for j, name in enumerate(" ".join(name.split()) for name in header):
            if name in position:
                raise DataError(f"The file has several columns named {name!r}. Give each its own name.")
            if name:
                position[name] = j
                continue
            values = self._rows[j]
            if j == 0 and values.notna().all() and (values.is_unique or values.dtype.kind in "if"):
                self.note("Skipped the first column, which has no name and numbers the rows.")
            elif values.dropna().astype(str).str.strip().ne("").any():
                unnamed = f"has values but no name, first in {self.place(values.notna().to_numpy())}."
                raise DataError(f"Column {j + 1} {self._faults.get(j, unnamed)}")
        return position

    def _by_column(self, options: Sequence[str]) -> dict[str, list[str]]:
        """The values of options such as "size=999" by their column, and under "" those for every column."""
        values: dict[str, list[str]] = {}
        for column, value in map(column_and_value, options):
            values.setdefault(self.find(column) if column else "", []).append(value)
        return values

    def _select(self, conditions: Sequence[tuple[str, str]]) -> None:
        if not all(column for column, _ in conditions):
            raise DataError("--where takes COLUMN=VALUE, such as PARAMCD=OS.")
        for name, values in self._by_column(self.options.where).items():
            for value in values:
                if not self._holds(name, [value]).any():
                    labels = self.value_labels(name)
                    found = [repr(as_text(labels.get(cell, cell))) for cell in _factorize(self._stored(name), name)[0]]
                    raise DataError(f"--where: no row has {value!r} in {name}, whose values are {listing(found)}.")
            self.keep_rows(self._holds(name, values), f"those whose {name} is {' or '.join(values)}")

    def _stored(self, name: str) -> Any:
        j = self._position[self.find(name)]
        if j in self._faults:
            raise DataError(f"Column {name!r} {self._faults[j]}")
        return self._rows[j]

    def _markers(self, name: str) -> list[str]:
        """What --na says means missing in this column."""
        return [*self._na.get("", ()), *self._na.get(self.find(name), ())]

    def _as_numbers(self, typed: Sequence[str]) -> list[float]:
        numbers = (read_number(value, mark) for value in typed for mark in (".", self.decimal))
        return [number for number in numbers if number is not None]

    def _holds(self, name: str, typed: Sequence[str]) -> Bools:
        """Mark the rows whose cell, or its value label, is one of the values that the user typed."""
        values, labels = self._stored(name), self.value_labels(name)
        if values.dtype == np.float64 and not labels and all(map(fold, typed)):
            return values.isin(self._as_numbers(typed)).to_numpy()
        cells, codes = _factorize(values, name)
        cells.append("")
        known = KnownLabels(dict.fromkeys([*cells, *labels.values()]), self.decimal)
        # pandas writes 999 as 999.0 in a column that has a gap.
        found = {label for value in typed for label in known.spellings(value) or known.spellings(f"{value}.0")}
        return np.array([cell in found or labels.get(cell) in found for cell in cells])[codes]

    def _without_codes_for_unknown(self, name: str, cells: list[Any]) -> list[Any]:
        """Among numbers, a code such as 999 is missing if its value label says so."""
        labels = self.value_labels(name)
        unknown = {code for code, label in labels.items() if fold(label) in MISSING_NUMBER - {"none"}}
        for code in [cell for cell in cells if cell in labels and cell not in unknown][:5]:
            self.note(
                f"In {name}, {code} has the label {labels[code]!r}, and was read as a number. If it means missing, "
                f"pass --na {name}={code}."
            )
        return [None if cell in unknown else cell for cell in cells]


def holds_lists(values: Any) -> bool:
    """Whether a column has lists or records in its cells, as one of a Parquet file may."""
    if values.dtype != object:
        return False
    first = values.dropna().iloc[:1].tolist()
    return any(np.ndim(cell) > 0 or isinstance(cell, dict) for cell in first)


def _factorize(values: Any, name: str) -> tuple[list[Any], Array]:
    try:
        codes, found = pd.factorize(values)
    except TypeError:
        raise DataError(f"Column {name!r} must hold one number or label in each row.") from None
    if found.dtype == np.float32:  # As they were typed: 0.1, and not 0.10000000149.
        return as_written(found.to_numpy()).tolist(), codes
    return found.tolist(), codes
