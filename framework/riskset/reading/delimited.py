"""Text tables: their separator, decimal mark and rows."""

import csv
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import IO

import pandas as pd

from riskset.errors import DataError
from riskset.reading.cells import HEAD_LINES, Cells, FileOptions, find_header, title_note
from riskset.reading.spelling import MISSING, fold

SEPARATORS = ("\t", ";", ",", "|", " ")
HEAD_CHARACTERS = 200_000
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
MAX_COLUMNS = 100_000


def read_delimited(text: IO[str], wanted: Sequence[str], options: FileOptions) -> Cells:
    lines = text.readlines(HEAD_CHARACTERS)[:HEAD_LINES]
    lines += islice(text, 10 if len(lines) < 10 else 0)
    if any("\0" in line for line in lines):
        raise DataError("The file holds zero bytes, so it is not text in this encoding. Try --encoding utf-16-le.")
    readings = {separator: list(_records(lines, separator)) for separator in SEPARATORS}
    found = {separator: find_header(records, wanted) for separator, records in readings.items()}
    # A header with spaces in its names must not pass for one that spaces separate.
    separator = max(
        SEPARATORS, key=lambda s: (found[s][1][0], found[s][1][1] > 1 and s != " ", found[s][1][1] * (s != " "))
    )
    at, records = found[separator][0], readings[separator]
    header, body = records[at], [record for record in records[at + 1 :] if any(map(str.strip, record))]
    # R's write.table quotes its names, and has none for the row names.
    one_more = all(len(record) == len(header) + 1 and record[-1].strip() for record in body)
    if body and one_more and len({record[0] for record in body}) == len(body) and lines[at].startswith('"'):
        header = ["", *header]
    width = max([len(header), *(len(record) for record in body if not any(map(str.strip, record[len(header) :])))])
    if width > MAX_COLUMNS:
        raise DataError(f"The file has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    decimal = options.decimal or _decimal_mark(body, separator)

    def below_header() -> IO[str]:
        text.seek(0)
        list(islice(_records(iter(text.readline, ""), separator), at + 1))
        return text

    spellings = {spelt for word in MISSING for spelt in (word, word.upper())} | {"NaN"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            rows = pd.read_csv(
                below_header(),
                sep=separator,
                decimal=decimal,
                names=range(width),
                index_col=False,
                dtype={j: object for j, name in enumerate(header) if fold(name) in map(fold, options.categorical)},
                na_values=spellings,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            for line, record in enumerate(_records(below_header(), separator), start=at + 2):
                if len(record) > width:
                    raise csv.Error(f"line {line} has {len(record)} cells, not {len(header)}") from None
            raise
    rows.index = rows.index + at + 2
    empty: list[int] = []
    if len(rows) and rows[max(_used_width(header) - 1, 0)].isna().any():
        blank, empty = _empty_lines(_records(below_header(), separator), at + 2, _used_width(header))
        rows = rows.drop(index=blank, errors="ignore")
    return Cells(header + [""] * (width - len(header)), rows, decimal, title_note(records[:at]), empty)


def _records(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _used_width(header: Sequence[str]) -> int:
    return max((j + 1 for j, name in enumerate(header) if name.strip()), default=0)


def _empty_lines(records: Iterable[list[str]], first_line: int, width: int) -> tuple[list[int], list[int]]:
    """The blank lines, and the rows of empty cells. pandas reads them, NAs and a row cut short all alike."""
    blank: list[int] = []
    empty: list[int] = []
    for line, record in enumerate(records, start=first_line):
        if not "".join(record).strip():
            (blank if len(record) < 2 <= width else empty).append(line)
        elif len(record) < width:
            raise csv.Error(f"line {line} has {len(record)} cells, not {width}")
    return blank, empty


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
