"""The options that say how to read a file. `fit`, `predict` and `validate --data` share them."""

from collections.abc import Callable
from pathlib import Path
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
    click.option("--categorical", multiple=True, metavar="COL", help="Read a column as categories. May be repeated."),
)


def column_options(required: bool) -> Decorator:
    return _all(
        click.option("--time", "--end", "time", required=required, metavar="COL", help="When each row ends."),
        click.option(
            "--event", required=required, metavar="COL", help="How it ends: 0 or no for censored, or a cause."
        ),
        click.option("--censored", multiple=True, metavar="VALUE", help="An event value that means censored; or none."),
        click.option("--start", metavar="COL", help="A date from which --time and --entry, dates too, count in days."),
        click.option("--entry", metavar="COL", help="When each row starts to be at risk."),
        click.option("--weight", metavar="COL", help="Case weights."),
        click.option("--subject", metavar="COL", help="Ties a subject's start/stop rows together."),
        click.option("--cluster", metavar="COL", help="Groups of rows that are not independent."),
        click.option("--strata", multiple=True, metavar="COL", help="A baseline for each value. May be repeated."),
        click.option("--offset", metavar="COL", help="A known part of the linear predictor."),
    )


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """The options of `column_options`, and a `FileOptions` from the rest."""
    from riskset.reading.cells import FileOptions

    own = FileOptions.__dataclass_fields__
    return {k: v for k, v in options.items() if k not in own}, FileOptions(**{k: options[k] for k in own})


def check_outputs(outputs: dict[str, Path | None], *inputs: str | None) -> None:
    """Before any work is done, refuse an output that cannot be written or that would overwrite other data."""
    taken = [Path(path).resolve() for path in inputs if path and path != "-"]
    for option, path in outputs.items():
        if path is None or str(path) == "-":
            continue
        if not path.parent.is_dir():
            raise click.BadParameter(f"The folder {path.parent} does not exist.", param_hint=option)
        if any(
            path.resolve() == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken
        ):
            raise click.BadParameter(
                f"{path} is also an input or another output, and would be lost.", param_hint=option
            )
        taken.append(path.resolve())
