"""The options that say how to read a file. `fit`, `predict` and `validate --data` share them."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]

INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)


def _all(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


file_options = _all(
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="Of a text file."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark. This also allows thousands marks."
    ),
    click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="The order of day and month, where it is unclear."),
    click.option("--sheet", metavar="NAME", help="The worksheet of an xlsx file."),
    click.option("--catalog", type=click.Path(exists=True, dir_okay=False), help="The value labels of a SAS file."),
    click.option("--no-quotes", is_flag=True, help="Read quotation marks in a text file as ordinary characters."),
    click.option("--categorical", multiple=True, metavar="COL", help="Read a column as categories. May be repeated."),
    click.option("--na", multiple=True, metavar="[COL=]VALUE", help="This value also means missing. May be repeated."),
    click.option("--not-na", multiple=True, metavar="[COL=]VALUE", help="This value, such as NA, is a real label."),
    click.option("--where", multiple=True, metavar="COL=VALUE", help="Read only these rows. May be repeated."),
)


column_options = _all(
    click.option(
        "--time",
        "--end",
        "time",
        multiple=True,
        metavar="COL",
        help="When each row ends. If repeated, the first column that is filled counts.",
    ),
    click.option("--event", metavar="COL", help="How it ends: 0 or no for censored, or a cause."),
    click.option("--censored", multiple=True, metavar="VALUE", help="An event value that means censored; or none."),
    click.option("--start", metavar="COL", help="A date from which the times, dates too, count in days."),
    click.option("--closing-date", metavar="YYYY-MM-DD", help="Censored rows that have no end date end then."),
    click.option("--entry", metavar="COL", help="When each row starts to be at risk."),
    click.option("--weight", metavar="COL", help="Case weights."),
    click.option("--subject", metavar="COL", help="Ties a subject's start/stop rows together."),
    click.option("--cluster", metavar="COL", help="Groups of rows that are not independent."),
    click.option("--strata", multiple=True, metavar="COL", help="A baseline for each value. May be repeated."),
    click.option("--offset", metavar="COL", help="A known part of the linear predictor."),
    click.option("--one-row-per", metavar="COL", help="Keep one of the rows that repeat this identifier."),
    click.option("--drop-incomplete", is_flag=True, help="Leave out incomplete rows even where that may bias."),
)


bound_options = _all(
    click.option("--lower", metavar="COL", help="In place of --time and --event: the last time without the event."),
    click.option("--upper", metavar="COL", help="The first time with the event; empty if right censored."),
)


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The options of `column_options` and `bound_options`, and a `FileOptions` from the rest."""
    from riskset.io.data_files.cells import FileOptions

    own = FileOptions.__dataclass_fields__
    return {k: v for k, v in options.items() if k not in own}, FileOptions(**{k: options[k] for k in own})
