"""A file's table, whose columns are given a type only when they are used."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.arrays import Array, Bools, Floats
from riskset.data.columns import plain
from riskset.errors import DataError, listing, suggest
from riskset.reading.cells import FileOptions
from riskset.reading.formats import read_cells
from riskset.reading.spelling import (
    COMPACT_DATE,
    LIKE_A_DATE,
    LIKE_A_NUMBER,
    MISSING,
    MISSING_NUMBER,
    fold,
    is_measurement,
    is_truth,
    read_number,
)

ID_NAME = re.compile(
    r"(.*[ _.-])?(id|ids|uuid|mrn)|patient|subject|rownames?|unnamed: \d+"
    r"|(pat|patient|subj|subject|case|record|row|study|p|s)[ _.-]?(id|no|nr|num|number)"
)
MAYBE_ID_NAME = re.compile(r".*id|.*[ _.-](no|nr|number)|case|record|row|index|name|no\.?|nr\.?|#|obs")
ROWS_TO_TELL = 20


class Sheet:
    """The table in a file, or in standard input for "-". Names match whatever their letter case.

    Args:
        as_text: Columns to read as they are spelt.
        aligned: Keep rows of empty cells, but for those at the end, so that results line up with the file's rows.

    Attributes:
        notes: What was skipped or changed in reading, for the user to see.
    """

    def __init__(
        self,
        path: str | Path,
        wanted: Sequence[str],
        options: FileOptions,
        as_text: Sequence[str] = (),
        aligned: bool = False,
    ) -> None:
        cells = read_cells(path, wanted, replace(options, categorical=[*options.categorical, *as_text]))
        self.options, self.notes, self.decimal = options, list(cells.notes), cells.decimal
        lines, empty = cells.rows.index, cells.rows.index.isin(cells.empty)
        if aligned and not empty.all():
            empty &= lines > lines[~empty].max()
        rows = cells.rows[~empty] if empty.any() else cells.rows
        self._lines = rows.index
        self._columns: dict[str, Any] = {}
        for j, name in enumerate(" ".join(name.split()) for name in cells.header):
            values = rows[j]
            if name in self._columns:
                raise DataError(f"The file has several columns named {name!r}. Give each its own name.")
            if name:
                self._columns[name] = values
            elif j == 0 and values.notna().all() and (values.is_unique or values.dtype.kind in "if"):
                self.notes.append("Skipped the first column, which has no name and numbers the rows.")
            elif values.dropna().astype(str).str.strip().any():
                raise DataError(
                    f"Column {j + 1} has values but no name, first in {self.place(values.notna().to_numpy())}."
                )
        if len(self) == 0:
            raise DataError("The file has a header but no rows.")
        self._by_fold: dict[str, list[str]] = {}
        for name in self._columns:
            self._by_fold.setdefault(fold(name), []).append(name)
        self._categorical = {self.find(name) for name in options.categorical}

    def __len__(self) -> int:
        return len(self._lines)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def find(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        matches = [name] if name in self._columns else self._by_fold.get(fold(name), [])
        if len(matches) > 1:
            raise DataError(f"{name!r} could be any of the columns {listing(matches)}. Spell it exactly.")
        if not matches:
            raise DataError(
                f"The file has no column {name!r}.{suggest(name, self.names)} It has: {listing(self.names, 30)}."
            )
        return matches[0]

    def place(self, rows: Bools) -> str:
        """Where the first marked row is, and how many more there are."""
        row, more = int(rows.argmax()), int(rows.sum()) - 1
        return f"row {row + 1} (line {self._lines[row]})" + f" and {more:,} more" * (more > 0)

    def raw(self, name: str) -> Any:
        return self._columns[self.find(name)]

    def distinct(self, name: str) -> tuple[list[Any], Array]:
        """The column's cells without spaces around them, None where missing, and each row's position among them."""
        try:
            codes, found = pd.factorize(self.raw(name))
        except TypeError:
            raise DataError(f"Column {name!r} must hold one number or label in each row.") from None
        cells = [cell.strip() if isinstance(cell, str) else plain(cell) for cell in found.tolist()]
        return [*(None if isinstance(cell, str) and fold(cell) in MISSING else cell for cell in cells), None], codes

    def numbers(self, name: str, remedy: str = "") -> Floats:
        """A column that must hold numbers. Missing ones are NaN."""
        if self.raw(name).dtype.kind in "biuf":
            return self.raw(name).to_numpy(dtype=np.float64, na_value=np.nan)
        cells, codes = self.distinct(name)
        values = [np.nan if cell is None or fold(cell) in MISSING_NUMBER else self._number(cell) for cell in cells]
        if (stray := np.array([value is None for value in values])[codes]).any():
            cell = cells[codes[stray][0]]
            if re.fullmatch(r"[-+\d.,]*[.,]\d+", str(cell)):
                remedy = f" The decimal mark was taken to be {self.decimal!r}; see --decimal.{remedy}"
            raise DataError(
                f"Column {name!r} should hold numbers, but has {str(cell)!r} in {self.place(stray)}.{remedy}"
            )
        return np.array(values, dtype=np.float64)[codes]

    def labels(self, name: str, spell: Callable[[Any], Any] = lambda cell: cell) -> pd.Categorical:
        """A column as categories, with each label passed through `spell`."""
        cells, codes = self.distinct(name)
        spelt = [None if cell is None else spell(cell) for cell in cells]
        levels = list(dict.fromkeys(label for label in spelt if label is not None))
        if not isinstance(self.raw(name).dtype, pd.CategoricalDtype):
            levels.sort(key=lambda label: (0, label, "") if isinstance(label, int | float) else (1, 0, fold(label)))
        else:
            declared = {spell(plain(level)): at for at, level in enumerate(self.raw(name).cat.categories)}
            levels.sort(key=lambda label: declared.get(label, 0))
        position = {level: code for code, level in enumerate(levels)}
        return pd.Categorical.from_codes(
            np.array([position.get(label, -1) for label in spelt])[codes], pd.Index(levels, dtype=object)
        )

    def groups(self, name: str) -> pd.Categorical:
        """A column as categories, in which 1 and "1" are the same, and so are "Male" and "male"."""
        cells, codes = self.distinct(name)
        counts = np.bincount(codes % len(cells), minlength=len(cells))
        usual = {fold(cells[at]): cells[at] for at in np.argsort(counts, kind="stable") if cells[at] is not None}
        if (broken := np.array(["\n" in str(cell) for cell in cells])[codes]).any():
            raise DataError(f"Column {name!r} has a line break in {self.place(broken)}. Look for a quote left open.")

        def spell(cell: Any) -> Any:
            if (number := self._number(cell)) is not None and fold(number) == fold(cell).replace(",", "."):
                return plain(number)
            # Short labels, such as the genotypes AA and Aa, may differ in nothing but case.
            return usual[fold(cell)] if isinstance(cell, str) and (len(cell) > 2 or all(map(is_truth, usual))) else cell

        for cell in [cell for cell in cells if isinstance(cell, str) and cell != usual[fold(cell)]][:5]:
            how = f"kept {cell!r} apart from" if spell(cell) == cell else f"read {cell!r} as"
            self.notes.append(f"In {name}, {how} {usual[fold(cell)]!r}.")
        return self.labels(name, spell)

    def predictor(self, name: str) -> Any:
        """Numbers or categories, whichever the column holds. One that is mostly numbers must be all numbers."""
        raw = self.raw(name)
        if self.find(name) in self._categorical or isinstance(raw.dtype, pd.CategoricalDtype):
            return self.groups(name)
        if self.holds_dates(name):
            raise DataError(f"Column {name!r} holds dates. To use it as a predictor, convert it to a number.")
        if raw.dtype.kind not in "biuf":
            cells, codes = self.distinct(name)
            known = {fold(cell) for cell in cells if cell is not None}
            if known <= {"true", "false"}:
                flags = [np.nan if cell is None else fold(cell) == "true" for cell in cells]
                return np.array(flags, dtype=float)[codes]
            is_number = is_measurement if len(known) > 12 else LIKE_A_NUMBER.fullmatch
            filled = known.difference(MISSING_NUMBER)
            if self._share(name, is_number) < 0.5 and 2 * sum(map(bool, map(is_number, filled))) <= len(filled):
                return self.groups(name)
        return self.numbers(name, f" If its values are categories, pass --categorical {name}.")

    def holds_dates(self, name: str) -> bool:
        kind = self.raw(name).dtype.kind
        return kind == "M" or (kind not in "biuf" and self._share(name, LIKE_A_DATE.fullmatch) > 0.5)

    def holds_compact_dates(self, name: str) -> bool:
        """Whether it holds whole numbers such as 20240131."""
        return self._share(name, COMPACT_DATE.fullmatch) > 0.9

    def why_no_predictor(self, name: str) -> str:
        """What a column looks like, if that is a reason not to use it unless asked to."""
        values = self.raw(name).dropna()
        if values.empty or np.ndim(values.iloc[0]) or isinstance(values.iloc[0], dict):
            return "is empty" if values.empty else "holds lists or records"
        whole = values.dtype.kind in "iu" or (values.dtype.kind == "f" and (values[:50] % 1 == 0).all())
        is_day_count = whole and values.min() > 10_000 and ("date" in fold(name) or self.holds_compact_dates(name))
        if is_day_count or self.holds_dates(name):
            return "looks like a date"
        if ID_NAME.fullmatch(fold(name)) and values.nunique() > 2:
            return "looks like an identifier"
        if (whole or values.dtype.kind == "O") and values[:1_000].is_unique and values.is_unique:
            counts = whole and (values.is_monotonic_increasing or values.max() - values.min() < len(values))
            is_text = not whole and self._share(name, is_measurement) < 0.5
            if MAYBE_ID_NAME.fullmatch(fold(name)) or ((counts or is_text) and len(values) >= ROWS_TO_TELL):
                return "looks like an identifier"
        return ""

    def _number(self, cell: Any) -> float | None:
        return read_number(cell, self.decimal, grouped=self.options.decimal is not None)

    def _share(self, name: str, test: Callable[[Any], Any]) -> float:
        """The share of the first filled cells that pass the test."""
        cells = (str(plain(cell)).strip() for cell in self.raw(name).dropna()[:2_000])
        passed = [bool(test(cell)) for cell in cells if fold(cell) not in MISSING + MISSING_NUMBER]
        return sum(passed) / max(len(passed), 1)
