"""How people spell names, numbers, missing values and truth."""

import datetime
import re
import unicodedata
from decimal import Decimal
from typing import Any

from riskset.data.columns import plain

PROGRAM_MARKERS = ("", "NA", "N/A", "NaN", "null", "#N/A", "<NA>", "NaT", ".", "\\N")
REGISTRY_MARKERS = (
    "'--",  # GDC
    "Blank(s)",  # SEER
    "[Not Available]",  # This and the rest: TCGA, also through cBioPortal
    "[Not Applicable]",
    "[Not Evaluated]",
    "[Not Reported]",
    "[Unknown]",
    "[Pending]",
    "[Discrepancy]",
    "[Completed]",
)
MISSING = frozenset(marker.casefold() for marker in PROGRAM_MARKERS + REGISTRY_MARKERS)
# These can be real categories, so they mean missing only among numbers, dates and events.
UNKNOWN = frozenset(("-", "--", "–", "—", "?", "missing", "unknown", "not reported"))
MISSING_NUMBER = MISSING | UNKNOWN | {"none"}
TRUTH = dict.fromkeys(("true", "yes", "t", "y", "1"), True) | dict.fromkeys(("false", "no", "f", "n", "0"), False)

LIKE_A_NUMBER = re.compile(r"[<>≤≥~=$€£'(]*\s*[-+−]?[.,]?\d[\d.,'\s]*(e[-+]?\d+)?\s*[-−%$€£)]?", re.IGNORECASE)
WITH_A_UNIT = re.compile(r"[-+]?\d[\d.,]*\s*[a-zµ°][a-z/²\d]*", re.IGNORECASE)
COMPACT_DATE = re.compile(r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])|99991231")
# An interval as the name of a category: <65, 65-80, 80+ years.
BAND = re.compile(r"([<>≤≥]=?\s*-?[\d.,]+|[\d.,]+\s*(-|–|to)\s*<?[\d.,]+|[\d.,]+\s*\+)[\sa-z%]*", re.IGNORECASE)
LIKE_A_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ]?[a-z]{3,9}\.?[- ]?\d{2,4}|[a-z]{3,9}\.? \d\d?,? \d{4})"
    r"([ t:].*)?",
    re.IGNORECASE,
)


def is_measurement(text: str) -> bool:
    return bool(LIKE_A_NUMBER.fullmatch(text) or WITH_A_UNIT.fullmatch(text))


def is_truth(label: Any) -> bool:
    return fold(label) in TRUTH


def keeps_case(text: str, is_flag: bool) -> bool:
    """Short labels, such as the genotypes AA and Aa, may differ in nothing but case. The Y and y of a flag do not."""
    return len(text) <= 2 and not is_flag


def fold(value: Any) -> str:
    """A name or label without what does not tell it from another: case, Unicode form, spaces and a final stop."""
    return " ".join(unicodedata.normalize("NFKC", str(plain(value))).split()).casefold().removesuffix(".")


def as_text(cell: Any) -> str:
    """A cell of a typed file as a text file would spell it: 2.0 is "2", and a date has no 00:00:00."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(plain(cell))


def read_number(cell: Any, decimal: str, grouped: bool = False) -> float | None:
    """The cell as a number, or None. A duration is in days. With `grouped`, thousands may be set apart."""
    if isinstance(cell, datetime.timedelta):
        return cell / datetime.timedelta(days=1)
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float | Decimal) else None
    text, other = cell.replace("−", "-"), "," if decimal == "." else "."
    marks = rf"[\s'{other}]" if grouped else r"[\s']"
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d+)?", text):
        text = re.sub(marks, "", text)
    if other in text or "_" in text:
        return None
    try:
        return float(text.replace(decimal, "."))
    except ValueError:
        return None
