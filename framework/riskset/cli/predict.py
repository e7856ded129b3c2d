"""`riskset predict`."""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from riskset.cli.file_options import INPUT, file_options, split_options
from riskset.curves.curves import Curves
from riskset.data.outcome import find_cause
from riskset.data.table import Table
from riskset.data.timeline import as_written, is_past
from riskset.display.spreadsheet import numbers_to_csv
from riskset.errors import DataError, FitWarning, FollowUpWarning, warn
from riskset.estimands import Estimand, Quantity
from riskset.io.model_files import load
from riskset.models.base import Model
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.training import incomplete_rows, warn_of_gaps
from riskset.numerics.arrays import Bools, Floats


def _read_times(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    try:
        return [] if text is None else [float(time) for time in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} must be numbers with commas between them, such as 365,730.") from None


@click.command()
@click.argument("model_file", type=click.Path(exists=True, dir_okay=False))
@click.argument("file", type=INPUT)
@click.option(
    "--times", metavar="T1,T2", callback=_read_times, help="Give the curves at these times, in the fit's unit."
)
@click.option("--median", is_flag=True, help="Give the time by which half have had the event.")
@click.option(
    "--restricted-mean",
    "limits",
    metavar="T1,T2",
    callback=_read_times,
    help="Give the expected time without the event up to each of these times. For a cause, the time lost to it.",
)
@click.option(
    "--given", metavar="COL", help="The time that each row has already survived. All times then count from it."
)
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
    median: bool,
    limits: list[float],
    given: str | None,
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
      riskset predict churn.model customers.csv --given tenure --times 90 --restricted-mean 365
    """
    from riskset.io.data_files.inputs import read_inputs
    from riskset.io.data_files.known_labels import KnownLabels
    from riskset.io.data_files.sheet import Sheet

    if not (times or median or limits):
        raise click.UsageError("Say what to predict, with --times, --median or --restricted-mean.")
    model: Model = load(model_file)
    labels = [*keep, *(name for name, levels in model.inputs_.items() if levels is not None)]
    sheet = Sheet(
        file, [*model.inputs_, *keep, *([given] if given else [])], split_options(options)[1], labels, aligned=True
    )
    table = Table(read_inputs(sheet, model.inputs_))
    gaps, survived = inputs_of(model).gaps(table), None
    if given is not None:
        survived = as_written(sheet.numbers_as_stored(given))
        if (impossible := (survived < 0) | np.isinf(survived)).any():
            raise DataError(f"Column {given!r} is negative or infinite in {sheet.place(impossible)}.")
        gaps |= {given: np.isnan(survived)} if np.isnan(survived).any() else {}
    for note in sheet.notes:
        click.echo(note, err=True)
    warn_of_gaps(gaps, "get empty cells")
    complete = ~incomplete_rows(gaps, len(table))
    if survived is not None and not extend:
        complete[complete] = _within_follow_up(model, table[complete], survived[complete])

    causes = model.causes_ if cause is None else [find_cause(KnownLabels(model.causes_).match(cause), model.causes_)]
    quantity = quantity or ("survival" if model.estimand_ is Estimand.HAZARD and cause is None else "incidence")
    method = getattr(model, f"predict_{quantity.replace('-', '_')}")
    asked = [None] if quantity == "survival" and cause is None else causes
    rows, survived = table[complete], None if survived is None or not complete.any() else survived[complete]

    def whole_curves(cause: Any) -> Curves:
        curves = method(rows, cause=cause, given=survived, extend=extend)
        return curves if survived is None else curves.remaining()

    columns: list[tuple[str, Floats]] = []
    after = "" if given is None else f" after {given}"
    whole = [whole_curves(each) for each in asked] if given or median or limits else []
    if times:
        if given:
            chosen = [curves.select(times) for curves in whole]
        else:
            chosen = [method(rows, times, cause=each, extend=extend) for each in asked]
        if quantity == "incidence" and len(chosen) > 1:
            _warn_of_sums_above_one(np.sum([curves.values for curves in chosen], axis=0))
        columns += [
            (f"{curves.name} at {time:.12g}{after}", curves.values[:, j])
            for curves in chosen
            for j, time in enumerate(times)
        ]
    for curves in whole:
        columns += [(name + after, values) for name, values in _summaries(curves, median, limits)]
    header = [*keep, *(name for name, _ in columns)]
    values = restore_rows(np.column_stack([values for _, values in columns]), complete)
    # As bytes, since the encoding of redirected output may lack the letters of a kept column.
    output = numbers_to_csv(header, [sheet.copy(name) for name in keep], values)
    click.echo(output.encode(errors="backslashreplace"), nl=False)


def _within_follow_up(model: Model, rows: Table, survived: Floats) -> Bools:
    """Mark the rows that have not outlived the training data. The others must not cost every row its prediction."""
    inputs = inputs_of(model)
    late = is_past(survived, inputs.follow_up(inputs.encode(rows)[0]), model.training_.event_times)
    if late.any():
        warn(
            f"The given time is past the end of follow-up in {rows.name_rows(late)}, which get empty cells.",
            FollowUpWarning,
        )
    return ~late


def _summaries(curves: Curves, median: bool, limits: list[float]) -> Iterator[tuple[str, Floats]]:
    """Each column's name and values. A median that is not reached is NaN, and so an empty cell."""
    to_cause = ""
    if curves.cause is not None:
        to_cause = f" to {curves.cause}" if isinstance(curves.cause, str) else f" to cause {curves.cause}"
    if median:
        yield f"median time{to_cause}", curves.median()
    mean = "mean time event-free" if curves.quantity is Quantity.SURVIVAL else f"mean time lost{to_cause}"
    for limit in limits:
        yield f"{mean} up to {limit:.12g}", curves.restricted_mean(limit)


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
