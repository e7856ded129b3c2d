"""Opening each kind of file."""

import csv
import io
import sys
import warnings
import zipfile
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.errors import DataError, PluginError, listing, suggest
from riskset.reading.cells import HEAD_LINES, Cells, FileOptions, find_header, title_note
from riskset.reading.delimited import read_delimited
from riskset.reading.spelling import fold

MAX_UNPACKED = 2**31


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
                return read_delimited(text, wanted, options)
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
    rows = rows.reset_index(drop=not any(name and name not in rows for name in rows.index.names))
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
    at = find_header(records[:HEAD_LINES], wanted)[0]
    width, body = max(map(len, records[at:])), dict(enumerate(records[at + 1 :], at + 2))
    empty = [line for line, row in body.items() if not any(str(cell).strip() for cell in row if cell is not None)]
    rows = pd.DataFrame([(*row, *[None] * (width - len(row))) for row in body.values()], list(body), range(width))
    header = ["" if name is None else str(name) for name in records[at]]
    return Cells(header + [""] * (width - len(header)), rows, options.decimal or ".", title_note(records[:at]), empty)


def _choose_sheet(sheets: dict[str, Any], wanted: Sequence[str], named: str | None) -> str:
    if named is not None:
        if named not in sheets:
            raise DataError(f"There is no sheet {named!r}.{suggest(named, sheets)} The sheets are: {listing(sheets)}.")
        return named
    heads = {title: list(islice(sheet.values, HEAD_LINES)) for title, sheet in sheets.items()}
    hits = {title: find_header(head, wanted)[1][0] for title, head in heads.items() if any(map(any, head))}
    best = [title for title in hits if hits[title] == max(hits.values())] or list(sheets)[:1]
    if len(best) > 1 and (hits[best[0]] or not wanted):
        raise DataError(f"The sheets {listing(best)} all have the wanted columns. Choose one with --sheet.")
    return best[0]
