"""`riskset predict`."""

from typing import Any

import click
import numpy as np

from riskset.cli.file_options import INPUT, file_options, split_options
from riskset.curves.curves import Curves
from riskset.data.outcome import find_cause
from riskset.data.table import Table
from riskset.display.spreadsheet import numbers_to_csv
from riskset.errors import FitWarning, warn
from riskset.estimands import Estimand
from riskset.io.model_files import load
from riskset.models.base import Model
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.training import incomplete_rows, warn_of_gaps
from riskset.numerics.arrays import Floats


def _read_times(context: click.Context, option: click.Parameter, text: str) -> list[float]:
    try:
        return [float(time) for time in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} must be numbers with commas between them, such as 365,730.") from None


@click.command()
@click.argument("model_file", type=click.Path(exists=True, dir_okay=False))
@click.argument("file", type=INPUT)
@click.option("--times", required=True, metavar="T1,T2", callback=_read_times, help="In the unit of the fit.")
@click.option("--cause", metavar="VALUE", help="Give this cause's incidence. By default, that of each cause.")
@click.option(
    "--quantity",
    type=click.Choice(["survival", "incidence", "cumulative-hazard"]),
    help="By default survival for one event, and incidence where there are causes.",
)
@click.option("--extend", is_flag=True, help="Carry the curves on past the end of follow-up, where they are empty.")
@click.option("--keep", multiple=True, metavar="COL", help="Copy this column to the output. May be repeated.")
@file_options
def predict(
    model_file: str,
    file: str,
    times: list[float],
    cause: str | None,
    quantity: str | None,
    extend: bool,
    keep: tuple[str, ...],
    **options: Any,
) -> None:
    """Predict for each row of FILE, from a model that `riskset fit --save` or rs.save wrote.

    The output is CSV in UTF-8, with one row for each input row, in order. The cells of an incomplete row are empty.

    \b
    Example:
      riskset predict trial.model new.csv --times 365,730 --keep id > risks.csv
    """
    from riskset.io.data_files.inputs import read_inputs
    from riskset.io.data_files.known_labels import KnownLabels
    from riskset.io.data_files.sheet import Sheet

    model: Model = load(model_file)
    labels = [*keep, *(name for name, levels in model.inputs_.items() if levels is not None)]
    sheet = Sheet(file, [*model.inputs_, *keep], split_options(options)[1], labels, aligned=True)
    table = Table(read_inputs(sheet, model.inputs_))
    for note in sheet.notes:
        click.echo(note, err=True)
    gaps = inputs_of(model).gaps(table)
    warn_of_gaps(gaps, "get empty cells")
    complete = ~incomplete_rows(gaps, len(table))

    causes = model.causes_ if cause is None else [find_cause(KnownLabels(model.causes_).match(cause), model.causes_)]
    quantity = quantity or ("survival" if model.estimand_ is Estimand.HAZARD and cause is None else "incidence")
    method = getattr(model, f"predict_{quantity.replace('-', '_')}")
    asked = [None] if quantity == "survival" and cause is None else causes
    results: list[Curves] = [method(table[complete], times, cause=each, extend=extend) for each in asked]
    if quantity == "incidence" and len(results) > 1:
        _warn_of_sums_above_one(np.sum([curves.values for curves in results], axis=0))
    header = [*keep, *(f"{curves.name} at {time:.12g}" for curves in results for time in times)]
    values = restore_rows(np.hstack([curves.values for curves in results]), complete)
    # As bytes, since the encoding of redirected output may lack the letters of a kept column.
    output = numbers_to_csv(header, [sheet.copy(name) for name in keep], values)
    click.echo(output.encode(errors="backslashreplace"), nl=False)


def _warn_of_sums_above_one(totals: Floats) -> None:
    """`totals` is the sum of all causes' incidences, as rows × times."""
    if (above := totals > 1 + 1e-9).any():
        warn(
            f"The incidences of the causes sum to more than 1 in {int(above.any(axis=1).sum()):,} of the rows, up to "
            f"{totals[above].max():.3f}. This model fits each cause on its own, as Fine-Gray does, so nothing holds "
            "their sum to 1, and at least one of them is too high. They are printed as they are. Those of "
            "cause-specific hazards, such as --model cox, always sum to at most 1.",
            FitWarning,
        )
