"""Rows that come one by one, as in a request to a service: a dict of single values, or a list of such dicts."""

from collections.abc import Mapping, Sized
from typing import Any

from riskset.errors import DataError


def is_column(values: Any) -> bool:
    """Whether this has a value for each row, as opposed to being one value."""
    return isinstance(values, Sized) and not isinstance(values, str) and getattr(values, "ndim", 1) > 0


def records_as_columns(source: Any) -> Any:
    """One record, or a list of them, as a dict of columns. Anything else comes back as it is.

    A record that lacks a key which others have is missing that value.
    """
    if isinstance(source, Mapping):
        # A record may have a few lists among its fields, which no model will use.
        is_record = 2 * sum(map(is_column, source.values())) < max(len(source), 1)
        return {key: [value] for key, value in source.items()} if is_record else source
    if not (isinstance(source, list | tuple) and source and isinstance(source[0], Mapping)):
        return source
    for number, record in enumerate(source, 1):
        if not isinstance(record, Mapping):
            raise DataError(
                f"X is a list of dicts, but row {number} (counting from 1) is a {type(record).__name__}. Give each row "
                "as a dict from column names to values."
            )
    keys = dict.fromkeys(key for record in source for key in record)
    return {key: [record.get(key) for record in source] for key in keys}
