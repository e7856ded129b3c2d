"""Text tables: their separator, decimal mark and rows."""

import csv
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import IO, Any

import pandas as pd

from riskset.errors import DataError
from riskset.io.data_files.cells import HEAD_LINES, Cells, FileOptions, column_and_value, find_header, title_note
from riskset.io.data_files.spelling import PROGRAM_MARKERS, REGISTRY_MARKERS, fold

SEPARATORS = ("\t", ";", ",", "|", " ")
HEAD_CHARACTERS = 200_000
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
MAX_COLUMNS = 100_000
QUOTE_REMEDY = "Close the quote, or pass --no-quotes if quotation marks are ordinary text in this file."


@dataclass(frozen=True)
class Body:
    """The part of a text file below its header, which can be read more than once.

    Attributes:
        skipped: The number of records down to and including the header.
        width: The cells in a row, with any empty ones at its end; `named` leaves those out.
    """

    text: IO[str]
    separator: str
    no_quotes: bool
    decimal: str
    skipped: int
    width: int
    named: int

    def read(self, text_columns: Sequence[int], markers: Sequence[str], only: Sequence[int] | None = None) -> Any:
        """The rows as a frame. `text_columns` are left as they are spelt; elsewhere `markers` are missing."""
        self._rewind()
        # pandas prepares a list for each column if given one by column, which is slow for thousands of them.
        by_column = dict.fromkeys(range(self.width), markers) | {j: [""] for j in text_columns}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                self.text,
                sep=self.separator,
                quoting=csv.QUOTE_NONE if self.no_quotes else csv.QUOTE_MINIMAL,
                decimal=self.decimal,
                names=range(self.width),
                usecols=only,
                index_col=False,
                dtype=dict.fromkeys(text_columns, object),
                na_values=by_column if text_columns else markers,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )

    def check_rows(self) -> tuple[list[int], list[int]]:
        """Refuse a row that does not fit the header, and return the blank lines and the rows of empty cells.

        pandas reads all of these, and a row of NAs, alike.
        """
        blank: list[int] = []
        empty: list[int] = []
        line = self._rewind() + 1
        first_line, records = line, _records(self.text, self.separator, self.no_quotes)
        for number, record in enumerate(records, start=self.skipped + 1):
            next_line = first_line + records.line_num
            if next_line > line + 1 and self._has_swallowed_rows(record):
                raise DataError(f"A quote opens in line {line} and runs on over the rows below it. {QUOTE_REMEDY}")
            if not "".join(record).strip():
                (blank if len(record) < 2 <= self.named else empty).append(number)
            elif not self.named <= len(record) <= self.width:
                raise DataError(
                    f"The rows do not fit the header: line {line} has {len(record)} cells, not {self.named}. Look for "
                    "a stray separator or quote."
                )
            line = next_line
        return blank, empty

    def last_record_line(self) -> int:
        """The line on which the last record starts. A quote that is never closed opens there."""
        first_line, records = self._rewind() + 1, _records(self.text, self.separator, self.no_quotes)
        lines_read = [0, *(records.line_num for _ in records)]
        return first_line + lines_read[max(len(lines_read) - 2, 0)]

    def _has_swallowed_rows(self, record: Sequence[str]) -> bool:
        """Whether each line of a record has the separators of a whole row. The lines of a real note do not."""
        lines = self.separator.join(record).split("\n")
        return all(line.count(self.separator) >= self.named - 1 for line in lines if line.strip())

    def _rewind(self) -> int:
        """Go to just below the header, and return the number of lines above."""
        self.text.seek(0)
        records = _records(iter(self.text.readline, ""), self.separator, self.no_quotes)
        list(islice(records, self.skipped))
        return records.line_num


def read_delimited(text: IO[str], wanted: Sequence[str], options: FileOptions, as_text: Sequence[str]) -> Cells:
    header, body, notes = _read_head(text, wanted, options)
    labels = set(map(fold, as_text))
    text_columns = [j for j, name in enumerate(header) if fold(name) in labels]
    real_values = {column_and_value(option)[1].casefold() for option in options.not_na}
    usual = [marker for marker in PROGRAM_MARKERS + REGISTRY_MARKERS if marker.casefold() not in real_values]
    markers = sorted({spelling for marker in usual for spelling in (marker, marker.lower(), marker.upper())})
    try:
        rows = body.read(text_columns, markers)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        body.check_rows()
        if "EOF inside string" in str(error):
            raise DataError(f"A quote in line {body.last_record_line()} is never closed. {QUOTE_REMEDY}") from None
        raise DataError(f"The rows do not fit the header: {str(error).strip()}") from None

    # pandas guesses types block by block, so labels are numbers in a block where they all look like numbers.
    kinds = {j: pd.api.types.infer_dtype(rows[j]) for j, dtype in enumerate(rows.dtypes) if dtype.kind == "O"}
    if mixed := [j for j, kind in kinds.items() if kind.startswith("mixed")]:
        rows[mixed] = body.read(mixed, markers, only=mixed)
    rows.index = rows.index + body.skipped + 1

    empty: list[int] = []
    may_be_short = rows[max(body.named - 1, 0)].isna().any()
    texts = [j for j, kind in kinds.items() if kind == "string"] + mixed
    if may_be_short or any("\n" in "".join(rows[j].dropna().tolist()) for j in texts):
        blank, empty = body.check_rows()
        rows = rows.drop(index=blank, errors="ignore") if blank else rows
    return Cells(header + [""] * (body.width - len(header)), rows, body.decimal, notes, empty)


def _read_head(text: IO[str], wanted: Sequence[str], options: FileOptions) -> tuple[list[str], Body, list[str]]:
    """Find the separator, the header and the decimal mark from the first lines."""
    lines = text.readlines(HEAD_CHARACTERS)[:HEAD_LINES]
    lines += islice(text, 10 if len(lines) < 10 else 0)
    if any("\0" in line for line in lines):
        raise DataError("The file holds zero bytes, so it is not text in this encoding. Try --encoding utf-16-le.")
    # Under the wrong separator a whole line is one cell, and a line of gene names is longer than csv allows.
    csv.field_size_limit(2**31 - 1)
    readings = {separator: list(_records(lines, separator, options.no_quotes)) for separator in SEPARATORS}
    found = {separator: find_header(records, wanted) for separator, records in readings.items()}

    def merit(separator: str) -> tuple[int, int]:
        hits, cells = found[separator][1]
        # A header with spaces in its names must not pass for one that spaces separate.
        return hits, 0 if separator == " " else cells

    separator = max(SEPARATORS, key=merit)
    at, records = found[separator][0], readings[separator]
    header, rows = records[at], [record for record in records[at + 1 :] if any(map(str.strip, record))]
    # R's write.table quotes its names, and has none for the row names.
    one_more = all(len(record) == len(header) + 1 and record[-1].strip() for record in rows)
    if rows and one_more and len({record[0] for record in rows}) == len(rows) and lines[at].startswith('"'):
        header = ["", *header]
    width = max([len(header), *(len(record) for record in rows if not any(map(str.strip, record[len(header) :])))])
    if width > MAX_COLUMNS:
        raise DataError(f"The file has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    named = max((j + 1 for j, name in enumerate(header) if name.strip()), default=0)
    decimal = options.decimal or _decimal_mark(rows, separator)
    return header, Body(text, separator, options.no_quotes, decimal, at + 1, width, named), title_note(records[:at])


def _records(lines: Iterable[str], separator: str, no_quotes: bool) -> Any:
    if no_quotes:
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=csv.QUOTE_NONE)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _decimal_mark(records: Sequence[Sequence[str]], separator: str) -> str:
    columns = [[cell.strip() for cell in column] for column in zip_longest(*records, fillvalue="")]
    patterns = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?") for mark in ",."}
    commas, points = (
        [cell for column in columns for cell in column if patterns[mark].fullmatch(cell)] for mark in ",."
    )
    # One "12,5" is a slip, unless semicolons say that the file comes from where decimal commas are used.
    mark = "," if len(commas) > len(points) and (separator == ";" or len(commas) > 2) else "."
    shown = commas if mark == "," else points
    if shown and all(map(GROUPED.fullmatch, shown)):
        beside_hundreds = (
            any(map(GROUPED.fullmatch, c)) and any(re.fullmatch(r"\d{3}", x) for x in c) for c in columns
        )
        if mark == "," or separator == ";" or any(beside_hundreds):
            raise DataError(
                f"{shown[0]} may have a decimal mark or a thousands mark. Say which the decimal mark is, with "
                "--decimal '.' or --decimal ','."
            )
    return mark
