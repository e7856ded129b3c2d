"""A pandas table that prints with the sentences needed to read it."""

from collections.abc import Sequence
from html import escape
from typing import ClassVar

import pandas as pd


class Summary(pd.DataFrame):  # type: ignore[misc]
    """A data frame with a `title` above it and `notes` below it. Tables derived from it are plain frames."""

    _metadata: ClassVar[list[str]] = ["title", "notes"]
    title = ""
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        table = pd.DataFrame(self).to_string(float_format=_number, max_rows=200) if len(self) else ""
        return "\n".join(filter(None, [self.title, table, *self.notes]))

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self).to_html(float_format=_number, max_rows=200, border=0)
        notes = "<br>".join(map(escape, self.notes))
        return f"<p><b>{escape(self.title)}</b></p>{table}<p>{notes}</p>"


def _number(value: float) -> str:
    return f"{value:.4g}"
