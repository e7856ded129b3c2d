"""Stata, SPSS and SAS files, with their value labels."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from riskset.data.columns import plain
from riskset.errors import DataError
from riskset.io.data_files.cells import Cells, FileOptions, refuse_too_many_cells, require

# By suffix: the program, and pyreadstat's function.
READERS = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
}


def read_statistical(path: str | Path, options: FileOptions) -> Cells:
    """The cells keep their codes. Values that the file declares missing, such as Stata's .a, are missing."""
    require("pyreadstat")
    import pyreadstat

    program, function = READERS[Path(path).suffix.lower()]
    read = getattr(pyreadstat, function)
    # Most of these files state their own encoding, which the default must not override.
    encoding = None if options.encoding == FileOptions.encoding else options.encoding
    try:
        outline = read(str(path), metadataonly=True, encoding=encoding)[1]
        refuse_too_many_cells(path, (outline.number_rows or 0) * outline.number_columns)
        rows, outline = read(str(path), encoding=encoding)
        label_sets = outline.value_labels
        if options.catalog is not None:
            label_sets = pyreadstat.read_sas7bcat(str(options.catalog), encoding=encoding)[1].value_labels
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text. Name its encoding with --encoding, such as cp1252.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise DataError(f"{path} is not a readable {program} file: {error}.") from None

    header = list(rows.columns)
    value_labels = {
        j: _told_apart(label_sets[outline.variable_to_label[name]])
        for j, name in enumerate(header)
        if outline.variable_to_label.get(name) in label_sets
    }
    # Stata's default type has single precision, in which 0.1 is 0.100000001.
    rows = rows.astype({name: np.float32 for name in header if _is_single_precision(rows[name], outline)})
    rows = rows.set_axis(range(len(header)), axis=1).set_axis(np.arange(len(rows)) + 1)
    return Cells(header, rows, options.decimal or ".", value_labels=value_labels)


def _is_single_precision(column: Any, outline: Any) -> bool:
    return outline.readstat_variable_types[column.name] == "float" and column.dtype.kind == "f"


def _told_apart(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Codes that share a label stay apart, as "other (8)" and "other (9)"."""
    uses = Counter(labels.values())
    return {plain(code): label if uses[label] == 1 else f"{label} ({plain(code)})" for code, label in labels.items()}
