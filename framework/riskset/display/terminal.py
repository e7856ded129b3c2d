"""Tables on standard output, and progress on standard error. Text from users is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Cell = str | tuple[str, str]

_within_a_bar: ContextVar[bool] = ContextVar("within_a_bar", default=False)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], right: Sequence[int] = ()) -> None:
    """Print a table that fits the terminal. A cell is text, or (text, style). Columns in `right` align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for j, name in enumerate(header):
        table.add_column(Text(name), justify="right" if j in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else Text(*cell) for cell in row))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


@contextmanager
def progress(description: str, total: int, show: bool = True) -> Iterator[Callable[[], Any]]:
    """A progress bar, shown only in a terminal or a notebook, and not within another. Call its value for each step."""
    if not show or _within_a_bar.get() or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        token = _within_a_bar.set(True)
        try:
            yield lambda: bar.advance(task)
        finally:
            _within_a_bar.reset(token)
