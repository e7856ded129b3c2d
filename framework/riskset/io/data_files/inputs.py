"""From a file's columns to the inputs of a fitted model."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from riskset.io.data_files.known_labels import KnownLabels
from riskset.io.data_files.labels import NOTED_SPELLINGS, as_categorical
from riskset.io.data_files.predictors import read_numeric_predictor
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.spelling import MISSING_NUMBER, as_text, fold


def read_inputs(sheet: Sheet, inputs: Mapping[str, Sequence[Any] | None]) -> pd.DataFrame:
    """The columns that a model needs, under its own names and with its own spelling of their levels."""
    columns = {
        name: read_numeric_predictor(sheet, name) if levels is None else _read_levels(sheet, name, levels)
        for name, levels in inputs.items()
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(len(sheet)))


def _read_levels(sheet: Sheet, name: str, levels: Sequence[Any]) -> pd.Categorical:
    """A cell that matches no level is kept as it is, for the model to name in its error."""
    cells, codes = sheet.distinct(name, real=[level for level in levels if level != ""])
    known, value_labels = KnownLabels(levels, sheet.decimal), sheet.value_labels(name)
    are_numbers = all(isinstance(level, int | float) for level in levels)

    def level_of(cell: Any) -> Any:
        if cell is None or (are_numbers and fold(cell) in MISSING_NUMBER):
            return None
        # The model may have been fitted to the value labels, or to the bare codes.
        if cell in value_labels and (value_labels[cell] in known or cell not in known):
            return known.match(value_labels[cell])
        return known.match(cell)

    labels = [level_of(cell) for cell in cells]
    respelt = [
        (cell, label)
        for cell, label in zip(cells, labels, strict=True)
        if isinstance(cell, str) and isinstance(label, int | float) and fold(cell).removesuffix(".0") != fold(label)
    ]
    for cell, label in respelt[:NOTED_SPELLINGS]:
        sheet.note(f"In {name}, read {cell!r} as the level {as_text(label)}.")
    return as_categorical(labels, codes, list(dict.fromkeys(label for label in labels if label is not None)))
