"""Finding the table in a file: its separator, decimal mark, header and rows."""

import csv
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from riskset.errors import DataError, PluginError, listing, suggest
from riskset.reading.spelling import MISSING, fold

SEPARATORS = ("\t", ";", ",", "|", " ")
HEAD_LINES = 300
MAX_COLUMNS = 100_000
MAX_UNPACKED = 2**31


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
    """The rows under the header, with numbered columns. The index is each row's line in the file."""

    header: list[str]
    rows: pd.DataFrame
    decimal: str = "."
    notes: list[str] = field(default_factory=list)


def read_cells(path: str | Path, wanted: Sequence[str], options: FileOptions) -> Cells:
    """Read a file, or standard input for "-". The header is the first row with the `wanted` names."""
    suffix = Path(path).suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, wanted, options)
    if suffix in (".xls", ".ods", ".sav", ".dta", ".sas7bdat", ".rds", ".rdata", ".gz", ".zip"):
        raise DataError(f"{suffix} files cannot be read. Save the table as CSV, TSV, Parquet or xlsx.")
    with open(path, "rb") if str(path) != "-" else io.BytesIO(sys.stdin.buffer.read()) as raw:
        try:
            encoding = "utf-8-sig" if fold(options.encoding) in ("utf-8", "utf8") else options.encoding
            with io.TextIOWrapper(raw if raw.seekable() else io.BytesIO(raw.read()), encoding) as text:
                return _read_delimited(text, wanted, options)
        except UnicodeError as error:
            raise DataError(
                f"{path} is not {options.encoding} text ({getattr(error, 'reason', error)}). Name its encoding with "
                "--encoding, such as cp1252 or utf-16."
            ) from None
        except LookupError as error:
            raise DataError(f"--encoding: {error}.") from None
        except (csv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
            reason = str(error).rpartition("error: ")[2].strip().rstrip(".")
            raise DataError(
                f"The rows of {path} do not fit its header: {reason}. Look for a stray separator or quote."
            ) from None


def _read_delimited(text: IO[str], wanted: Sequence[str], options: FileOptions) -> Cells:
    lines = list(islice(text, HEAD_LINES))
    if any("\0" in line for line in lines):
        raise DataError("The file holds zero bytes, so it is not text in this encoding. Try --encoding utf-16-le.")
    readings = {separator: list(_records(lines, separator)) for separator in SEPARATORS}
    found = {separator: _find_header(records, wanted) for separator, records in readings.items()}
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
    decimal = options.decimal or _decimal_mark([cell.strip() for record in body for cell in record], separator)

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
    if len(rows) and rows[max(_used_width(header) - 1, 0)].isna().any():
        rows = rows.drop(
            index=_empty_lines(_records(below_header(), separator), at + 2, _used_width(header)), errors="ignore"
        )
    return Cells(header + [""] * (width - len(header)), rows, decimal, _title_note(records[:at]))


def _records(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _used_width(header: Sequence[str]) -> int:
    return max((j + 1 for j, name in enumerate(header) if name.strip()), default=0)


def _empty_lines(records: Iterable[list[str]], first_line: int, width: int) -> list[int]:
    """The lines that hold nothing. pandas reads them, a row of NAs and a row that is cut short all alike."""
    empty = []
    for line, record in enumerate(records, start=first_line):
        if not "".join(record).strip():
            if width > 1 or record != [""]:  # With one column, "" is a row whose value is missing.
                empty.append(line)
        elif len(record) < width:
            raise csv.Error(f"line {line} has {len(record)} cells, not {width}")
    return empty


def _find_header(records: Sequence[Sequence[Any]], wanted: Sequence[str]) -> tuple[int, tuple[int, int]]:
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


def _title_note(above: Sequence[Sequence[Any]]) -> list[str]:
    titles = sum(any(cell is not None and str(cell).strip() for cell in record) for record in above)
    return [f"Skipped {titles} line{'s' * (titles > 1)} of text above the header."] if titles else []


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    commas, points = (
        [cell for cell in cells if re.fullmatch(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?", cell)] for mark in ",."
    )
    # One "12,5" is a slip, unless semicolons say that the file comes from where decimal commas are used.
    mark = "," if len(commas) > len(points) and (separator == ";" or len(commas) > 2) else "."
    shown = commas if mark == "," else points if separator == ";" else []
    if shown and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in shown):
        raise DataError(
            f"{shown[0]} may have a decimal mark or a thousands mark. Say which the decimal mark is, with "
            "--decimal . or --decimal ,"
        )
    return mark


def _require(module: str) -> None:
    if find_spec(module) is None:
        raise PluginError(f"This kind of file needs {module}. In a clone of riskset, run: pip install '.[files]'")


def _read_parquet(path: str | Path) -> Cells:
    _require("pyarrow")
    import pyarrow as pa
    from pyarrow import parquet

    with open(path, "rb") as file:
        try:
            table = parquet.ParquetFile(file)
            if (cells := table.metadata.num_rows * table.metadata.num_columns) * 8 > 4 * MAX_UNPACKED:
                raise DataError(f"{path} has {cells:,} cells, and the limit is {MAX_UNPACKED // 2:,}.")
            rows = table.read().to_pandas()
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"{path} is not a readable Parquet file: {error}") from None
    rows = rows.reset_index(drop=not any(rows.index.names))
    return Cells(list(map(str, rows)), rows.set_axis(range(rows.shape[1]), axis=1).set_axis(np.arange(len(rows)) + 1))


def _read_workbook(path: str | Path, wanted: Sequence[str], options: FileOptions) -> Cells:
    _require("openpyxl")
    import openpyxl

    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About styles and extensions that it does not read.
        try:
            if (size := sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())) > MAX_UNPACKED:
                raise DataError(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED:,}. Save it as CSV.")
            sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True)}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # Some programs store wrong ones, which would cut the table short.
            records = list(sheets[_choose_sheet(sheets, wanted, options.sheet)].values)
        except DataError:
            raise
        except Exception as error:  # openpyxl lets the errors of zipfile, its XML parser and its own code through.
            raise DataError(f"{path} is not a readable xlsx file: {error}") from None
    at = _find_header(records[:HEAD_LINES], wanted)[0]
    filled = {
        line: row
        for line, row in enumerate(records[at + 1 :], at + 2)
        if any(str(cell).strip() for cell in row if cell is not None)
    }
    width = max(map(len, records[at:]))
    rows = pd.DataFrame([(*row, *[None] * (width - len(row))) for row in filled.values()], list(filled), range(width))
    header = ["" if name is None else str(name) for name in records[at]]
    return Cells(header + [""] * (width - len(header)), rows, options.decimal or ".", _title_note(records[:at]))


def _choose_sheet(sheets: dict[str, Any], wanted: Sequence[str], named: str | None) -> str:
    if named is not None:
        if named not in sheets:
            raise DataError(f"There is no sheet {named!r}.{suggest(named, sheets)} The sheets are: {listing(sheets)}.")
        return named
    heads = {title: list(islice(sheet.values, HEAD_LINES)) for title, sheet in sheets.items()}
    hits = {title: _find_header(head, wanted)[1][0] for title, head in heads.items() if any(map(any, head))}
    best = [title for title in hits if hits[title] == max(hits.values())] or list(sheets)[:1]
    if len(best) > 1 and (hits[best[0]] or not wanted):
        raise DataError(f"The sheets {listing(best)} all have the wanted columns. Choose one with --sheet.")
    return best[0]
