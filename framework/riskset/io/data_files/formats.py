"""Choosing the reader for a file by its suffix."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

from riskset.errors import DataError
from riskset.io.data_files.cells import Cells, FileOptions
from riskset.io.data_files.delimited import read_delimited
from riskset.io.data_files.parquet import read_parquet
from riskset.io.data_files.spelling import fold
from riskset.io.data_files.statistical import READERS, read_statistical
from riskset.io.data_files.workbook import read_workbook


def read_cells(path: str | Path, wanted: Sequence[str], options: FileOptions, as_text: Sequence[str]) -> Cells:
    """Read a file, or standard input for "-".

    Args:
        wanted: The header is the first row with these names.
        as_text: Columns of labels, which must not pass through numbers: 01 is not 1, and 1.10 is not 1.1.
    """
    suffix = Path(path).suffix.lower()
    if options.catalog is not None and suffix not in (".sas7bdat", ".xpt"):
        raise DataError(f"--catalog holds the value labels of a SAS file, and {path} is none.")
    if suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(path, wanted, options, as_text)
    if suffix in READERS:
        return read_statistical(path, options)
    if suffix in (".xls", ".ods", ".rds", ".rdata", ".gz", ".zip"):
        raise DataError(f"{suffix} files cannot be read. Save the table as CSV, TSV, Parquet or xlsx.")
    with open(path, "rb") if str(path) != "-" else io.BytesIO(sys.stdin.buffer.read()) as raw:
        try:
            encoding = "utf-8-sig" if fold(options.encoding) in ("utf-8", "utf8") else options.encoding
            with io.TextIOWrapper(raw if raw.seekable() else io.BytesIO(raw.read()), encoding) as text:
                return read_delimited(text, wanted, options, as_text)
        except UnicodeError as error:
            raise DataError(
                f"{path} is not {options.encoding} text ({getattr(error, 'reason', error)}). Name its encoding with "
                "--encoding, such as cp1252 or utf-16."
            ) from None
        except LookupError as error:
            raise DataError(f"--encoding: {error}.") from None
