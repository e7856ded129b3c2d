"""Tables of results. pandas is imported only when one is made."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskset.display.summary import Summary


def summary_table(columns: Mapping[str, Any], index: Any, title: str, notes: Sequence[str] = ()) -> "Summary":
    """A pandas table that prints with a title and notes. Only now is pandas imported."""
    from riskset.display.summary import Summary

    summary = Summary(columns, index=index)
    summary.title, summary.notes = title, tuple(notes)
    return summary
