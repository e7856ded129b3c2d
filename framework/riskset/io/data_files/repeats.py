"""Exports that list a patient more than once, which a fit would count as several patients."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from riskset.errors import DataError, listing
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.labels import read_identifiers
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.spelling import fold
from riskset.numerics.arrays import Array, Bools

GDC_CASE = re.compile(r"(cases\.)?case_id|case_submitter_id|cases\.submitter_id")
CDISC_ENDPOINT = "PARAMCD"


def keep_one_row_per(sheet: Sheet, identifier: str, used: Sequence[str]) -> None:
    """Keep each patient's first row, once the others are known to say the same in the `used` columns."""
    first = _first_rows(sheet, identifier)
    for name in used:
        if (differs := _differs_from_first(sheet, name, first)).any():
            raise DataError(
                f"Rows with the same {identifier} differ in {name}, first in {sheet.place(differs)}, so no one of them "
                "can stand for the others. Choose the rows with --where, or the predictors with --formula."
            )
    sheet.keep_rows(first == np.arange(len(sheet)), f"one for each {identifier}")


def refuse_pooled_endpoints(sheet: Sheet, told_apart_by: Sequence[str]) -> None:
    """CDISC's ADTTE has a row for each endpoint of a patient. Clustering mends their errors, but still pools them.

    Args:
        told_apart_by: The strata, and the predictors that the user has named.
    """
    if not sheet.has(CDISC_ENDPOINT) or fold(CDISC_ENDPOINT) in map(fold, told_apart_by):
        return
    endpoints = [cell for cell in sheet.distinct(CDISC_ENDPOINT)[0] if cell is not None]
    if len(endpoints) > 1:
        raise DataError(
            f"The file holds several endpoints ({listing(endpoints)}), which one fit would pool. Choose one, as in "
            f"--where {CDISC_ENDPOINT}={endpoints[0]}. To model them together, pass --strata {CDISC_ENDPOINT} or name "
            "it in --formula."
        )


def refuse_repeated_patients(sheet: Sheet, columns: Columns) -> None:
    """GDC's clinical table has a row for each treatment of a case. Strata of that name are matched sets instead."""
    if columns.subject or columns.cluster:
        return
    strata = set(map(sheet.find, columns.strata))
    for identifier in [name for name in sheet.names if GDC_CASE.fullmatch(fold(name)) and name not in strata]:
        first = _first_rows(sheet, identifier)
        repeated = first != np.arange(len(sheet))
        # In a matched study, the controls share their case's number but not its outcome.
        ending = columns.times if columns.event is None else [columns.event]
        if repeated.any() and not any(_differs_from_first(sheet, name, first).any() for name in ending):
            raise DataError(
                f"{sheet.place(repeated).capitalize()} repeat an earlier {identifier}, and a patient who is counted "
                f"twice makes the standard errors too small. Pass --one-row-per {identifier}; or --cluster "
                f"{identifier} if the rows are different observations."
            )


def _first_rows(sheet: Sheet, identifier: str) -> Array:
    """For each row, the position of the first with its identifier. A row that has none stands alone."""
    codes, rows = read_identifiers(sheet, identifier).codes, np.arange(len(sheet))
    _, first, patient = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, rows, first[patient])


def _differs_from_first(sheet: Sheet, name: str, first: Array) -> Bools:
    cells, codes = sheet.distinct(name)
    same_cells = pd.factorize(np.array(cells, dtype=object))[0][codes]
    return same_cells != same_cells[first]
