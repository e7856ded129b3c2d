"""xlsx workbooks. openpyxl reads the values; a first pass over the XML finds what it would pass over."""

import copy
import os
import posixpath
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from riskset.errors import DataError, listing, suggest
from riskset.io.data_files.cells import HEAD_LINES, Cells, FileOptions, find_header, is_filled, require, title_note
from riskset.io.data_files.spelling import fold

MAX_UNPACKED = 2**31
# Real worksheets unpack to 10 or 20 times their size, and fill most of the rectangle that they span.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 2**24
ALWAYS_ALLOWED_CELLS = 2**22

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
RELATION_ID = "{" + RELATIONS + "}id"


@dataclass
class SheetLayout:
    """How far a worksheet's values reach, and its troublesome cells. Rows and columns count from 1.

    Attributes:
        merged: Ranges such as "C2:C6". Only the first cell of each has the value.
        uncalculated: By column, the last row that has a formula with no stored value.
    """

    rows: int = 0
    columns: int = 0
    filled: int = 0
    merged: list[str] = field(default_factory=list)
    uncalculated: dict[int, int] = field(default_factory=dict)


def read_workbook(path: str | Path, wanted: Sequence[str], options: FileOptions, as_text: Sequence[str]) -> Cells:
    require("openpyxl")
    import openpyxl

    with open(path, "rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About styles and extensions that it does not read.
        try:
            archive = zipfile.ZipFile(file)
            _check_size(archive, os.fstat(file.fileno()).st_size, path)
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book}
            for sheet in sheets.values():
                sheet.reset_dimensions()  # Some programs store wrong ones, which would cut the table short.
            title = _choose_sheet(sheets, wanted, options.sheet)
            layout = _read_layout(archive, title)
            if layout.rows * layout.columns > max(ALWAYS_ALLOWED_CELLS, MAX_EXPANSION * layout.filled):
                raise DataError(
                    f"The sheet {title!r} spans {layout.rows:,} rows and {layout.columns:,} columns, but has only "
                    f"{layout.filled:,} values. Delete the cells that lie far from the table."
                )
            if layout.filled == 0:
                raise DataError("The file is empty.")
            records = list(sheets[title].iter_rows(max_row=layout.rows, max_col=layout.columns, values_only=True))
            at = find_header(records[:HEAD_LINES], wanted)[0]
            faults = _faults(layout, records, at + 1)
        except DataError:
            raise
        except Exception as error:  # openpyxl lets the errors of zipfile, its XML parser and its own code through.
            raise DataError(f"{path} is not a readable xlsx file: {error}") from None

    header = ["" if name is None else str(name) for name in records[at]]
    body, lines, labels = records[at + 1 :], range(at + 2, len(records) + 1), set(map(fold, as_text))
    columns = {
        j: pd.Series([row[j] for row in body], lines, dtype=object if fold(name) in labels else None)
        for j, name in enumerate(header)
    }
    empty = [line for line, row in zip(lines, body, strict=True) if not any(map(is_filled, row))]
    return Cells(header, pd.DataFrame(columns), options.decimal or ".", title_note(records[:at]), empty, faults=faults)


def _check_size(archive: zipfile.ZipFile, packed: int, path: str | Path) -> None:
    """Refuse a workbook that unpacks to too much, or to more than it declares.

    zipfile bounds its work only for deflate, and only in reads of a stated length, which openpyxl does not make.
    """
    declared = sum(entry.file_size for entry in archive.infolist())
    limit = min(MAX_UNPACKED, max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed))
    if declared > limit:
        raise DataError(
            f"{path} unpacks to {declared:,} bytes, and the limit for a workbook of its size is {limit:,}. "
            "Save the table as CSV."
        )
    for entry in archive.infolist():
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{entry.filename} is compressed by a method that workbooks do not use")
        # zipfile stops at the declared size, so ask for one byte more to see whether there is one.
        longer, size = copy.copy(entry), 0
        longer.file_size += 1
        with archive.open(longer) as content:
            while block := content.read(2**20):
                size += len(block)
        if size != entry.file_size:
            raise ValueError(f"{entry.filename} does not have the size that it declares")


def _choose_sheet(sheets: dict[str, Any], wanted: Sequence[str], named: str | None) -> str:
    if named is not None:
        if named not in sheets:
            raise DataError(f"There is no sheet {named!r}.{suggest(named, sheets)} The sheets are: {listing(sheets)}.")
        return named
    heads = ((title, list(islice(sheet.values, HEAD_LINES))) for title, sheet in sheets.items())
    hits = {title: find_header(head, wanted)[1][0] for title, head in heads if any(map(any, head))}
    best = [title for title in hits if hits[title] == max(hits.values())] or list(sheets)[:1]
    if len(best) > 1 and (hits[best[0]] or not wanted):
        raise DataError(f"The sheets {listing(best)} all have the wanted columns. Choose one with --sheet.")
    return best[0]


def _read_layout(archive: zipfile.ZipFile, title: str) -> SheetLayout:
    from openpyxl.utils import coordinate_to_tuple

    book_part = _related_part(archive, "", "Type", f"{RELATIONS}/officeDocument")
    book = ElementTree.fromstring(archive.read(book_part))
    relation = next(sheet.attrib[RELATION_ID] for sheet in book.iter(f"{MAIN}sheet") if sheet.get("name") == title)
    # A program that cannot calculate, such as XlsxWriter, stores 0 and asks the spreadsheet to do it on opening.
    zero_is_a_stand_in = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iter(f"{MAIN}calcPr"))

    layout, row = SheetLayout(), 0
    with archive.open(_related_part(archive, book_part, "Id", relation)) as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{MAIN}mergeCell":
                layout.merged.append(element.attrib["ref"])
            if element.tag != f"{MAIN}row":
                continue
            row, column = int(float(element.get("r", row + 1))), 0
            for cell in element:
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if len(cell) == 0:  # It has a style, but no content.
                    continue
                layout.rows, layout.columns = max(layout.rows, row), max(layout.columns, column)
                layout.filled += 1
                if cell[0].tag == f"{MAIN}f":
                    value = cell.findtext(f"{MAIN}v")
                    is_empty_text = value == "" and cell.get("t") == "str"
                    if (not value and not is_empty_text) or (value == "0" and zero_is_a_stand_in):
                        layout.uncalculated[column] = row
            element.clear()
    return layout


def _related_part(archive: zipfile.ZipFile, part: str, attribute: str, value: str) -> str:
    """The name in the archive of the part that `part` refers to, by that reference's Id or Type."""
    folder, name = posixpath.split(part)
    relations = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    target = next(each.attrib["Target"] for each in relations if each.attrib[attribute] == value)
    return posixpath.normpath(posixpath.join(folder, target)).lstrip("/")


def _faults(layout: SheetLayout, records: Sequence[Sequence[Any]], header_row: int) -> dict[int, str]:
    """Why each column would be misread, as cells that show a value and hold none would pass for missing."""
    from openpyxl.utils import get_column_letter, range_boundaries

    faults = {
        column - 1: f"has formulas with no stored values, such as {get_column_letter(column)}{row}. Open the workbook "
        "in a spreadsheet, have it recalculate, and save it."
        for column, row in layout.uncalculated.items()
        if row >= header_row
    }
    for cells in layout.merged:
        left, top, right, bottom = range_boundaries(cells)
        if bottom < header_row or top > len(records) or left > layout.columns or records[top - 1][left - 1] is None:
            continue
        is_footnote = top > header_row and right > left and sum(map(is_filled, records[top - 1])) == 1
        if not is_footnote:
            for column in range(left, min(right, layout.columns) + 1):
                faults.setdefault(column - 1, f"has merged cells, {cells}. Unmerge them, and give each its value.")
    return faults
