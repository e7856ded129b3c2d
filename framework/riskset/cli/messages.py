"""Errors and warnings as the command line words them."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from riskset.errors import RisksetWarning

# Messages name the Python argument that helps. Here the reader needs the option.
OPTIONS = {
    "censored=None": "--censored none",
    "censored=<label>": "--censored VALUE",
    "extend=True": "--extend",
    "predict_cumulative_hazard": "--quantity cumulative-hazard",
}
SAME_NAME = re.compile(r"(?<!--where)(?<!-na) (censored|cause|formula|subject|cluster|strata|times)=")


def in_options(message: object) -> str:
    text = f" {message}"
    for argument, option in OPTIONS.items():
        text = text.replace(argument, option)
    text = SAME_NAME.sub(r" --\1 ", text)
    text = re.sub(r"Use rs\.CauseSpecific.*", "Fit without --cause, or pass --quantity cumulative-hazard.", text)
    return re.sub(r"(--\w+) (?=[ .,])", r"\1", text).strip()


@contextmanager
def shown_warnings() -> Iterator[list[str]]:
    """Print warnings on stderr as they come, and collect them in the list that this yields."""
    shown: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        shown.append(in_options(message))
        click.echo(f"Warning: {shown[-1]}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("default", RisksetWarning)
        warnings.showwarning = show
        yield shown
