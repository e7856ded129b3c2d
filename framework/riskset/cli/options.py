"""Options that several commands share."""

import ast
from collections.abc import Sequence
from typing import Any

import click

# A lower-case "none" stays text, since it is a choice of several parameters.
WORDS = {"true": True, "false": False, "null": None}


def read_value(text: str) -> Any:
    """A number, list, true, false or None where the text spells one; otherwise the text."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _read_settings(context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} must have the form NAME=VALUE.")
        settings[name.strip()] = read_value(value.strip())
    return settings


set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_read_settings,
    help="Set a parameter of the model. May be repeated.",
)
