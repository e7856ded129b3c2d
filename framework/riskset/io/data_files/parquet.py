"""Parquet files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskset.errors import DataError
from riskset.io.data_files.cells import Cells, refuse_too_many_cells, require


def read_parquet(path: str | Path) -> Cells:
    """Columns get their types from Arrow, so it makes no difference which library wrote them."""
    require("pyarrow")
    import pyarrow as pa
    from pyarrow import parquet

    def keep_integers(arrow_type: Any) -> Any:
        """By default one gap turns integers into floats, which cannot tell long identifiers apart."""
        if pa.types.is_integer(arrow_type):
            return pd.UInt64Dtype() if arrow_type == pa.uint64() else pd.Int64Dtype()
        return None

    with open(path, "rb") as file:
        try:
            source = parquet.ParquetFile(file)
            refuse_too_many_cells(path, source.metadata.num_rows * source.metadata.num_columns)
            table = source.read()
            rows = table.replace_schema_metadata().to_pandas(types_mapper=keep_integers)
            rows = _as_pandas_declared(rows, table.schema.pandas_metadata or {})
        except DataError:
            raise
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            raise DataError(f"{path} is not a readable Parquet file: {error}") from None
    return Cells(list(map(str, rows)), rows.set_axis(range(rows.shape[1]), axis=1).set_axis(np.arange(len(rows)) + 1))


def _as_pandas_declared(rows: pd.DataFrame, declared: dict[str, Any]) -> pd.DataFrame:
    """Apply what pandas notes beside the columns: which are categories, and which are its index."""
    for column in declared.get("columns", ()):
        if column["pandas_type"] == "categorical" and column["field_name"] in rows:
            rows[column["field_name"]] = rows[column["field_name"]].astype("category")
    for index in declared.get("index_columns", ()):
        if isinstance(index, str):
            if index.startswith("__index_level_") and index in rows:  # It has no name, or that of a column.
                del rows[index]
        elif index["name"] and index["name"] not in rows:  # Evenly spaced numbers, of which only the ends are stored.
            rows.insert(0, index["name"], index["start"] + index["step"] * np.arange(len(rows)))
    return rows
