"""`riskset fit`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from riskset.cli.file_options import INPUT, bound_options, column_options, file_options, split_options
from riskset.cli.messages import shown_warnings
from riskset.cli.options import set_option
from riskset.cli.outputs import MODEL, OUTPUT, PAGE, check_outputs, force_option
from riskset.compose.cause_specific import CauseSpecific
from riskset.data.event_intervals import needs_exact_times
from riskset.data.outcome import Outcome, find_cause
from riskset.errors import DataError, listing
from riskset.estimands import Supports
from riskset.io.model_files import save
from riskset.models.base import Model, models_by_cause, summaries_of
from riskset.models.hazard import HazardModel
from riskset.models.inputs import inputs_of
from riskset.plugin.registry import create

if TYPE_CHECKING:
    from riskset.io.data_files.study import Study


@click.command()
@click.argument("file", type=INPUT)
@column_options
@bound_options
@click.option("--cause", metavar="VALUE", help="Fit this cause alone. By default all causes are fitted.")
@click.option("--model", "name", default="cox", show_default=True, metavar="NAME", help="One of `riskset plugins`.")
@click.option(
    "--formula", metavar="TEXT", help="The predictors, such as 'age + C(stage)'. By default the other columns."
)
@set_option
@click.option("--save", "save_path", type=OUTPUT, metavar="FILE", help="Write the model there, for `riskset predict`.")
@click.option("--report", type=OUTPUT, metavar="FILE.html", help="Write a page with curves, diagnostics and scores.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the summary.")
@force_option
@file_options
def fit(
    file: str,
    cause: str | None,
    name: str,
    formula: str | None,
    settings: dict[str, Any],
    save_path: Path | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    **options: Any,
) -> None:
    """Fit a model to a CSV, TSV, Parquet, xlsx, Stata, SPSS or SAS FILE; - is standard input.

    Rows with missing values are left out, and counted on standard error, unless the model keeps them, as auto does.

    \b
    Example:
      riskset fit trial.csv --time days --event died --save trial.model
      riskset fit visits.csv --lower last_negative --upper first_positive --model parametric
    """
    from riskset.io.data_files.columns import Columns
    from riskset.io.data_files.study import read_study

    check_outputs({"--save": (save_path, MODEL), "--report": (report, PAGE)}, [file, options["catalog"]], force)
    if twice := {"formula", "strata", "offset", "cause"}.intersection(settings):
        raise DataError(f"Give {min(twice)} as --{min(twice)}, not through --set.")
    named, reading = split_options(options)
    roles = {"formula": formula, "strata": list(named["strata"]) or None, "offset": named["offset"]}
    model = create(name, **roles | settings)
    if model.missing == "raise" and "missing" not in settings:
        model.missing = "drop"
    others = [each for each in inputs_of(model).formulas if each != formula]
    columns = Columns(
        **named, formula=formula, other_formulas=others, predictors=() if model.ignores_predictors else None
    )
    if columns.has_bounds and cause is not None:
        raise DataError("--lower and --upper describe one kind of event, so there is no --cause to choose.")
    study = read_study(file, columns, reading, keep_gaps=model.missing != "drop")
    for note in study.notes:
        click.echo(note, err=True)

    if study.y.has_intervals and Supports.INTERVALS not in model.capabilities.supports:
        way = "Pass --model parametric, or another model that `riskset plugins` lists as supporting intervals."
        raise needs_exact_times(int(study.y.in_interval.sum()), f"The model {name!r}", way)
    model, y = _for_causes(model, study.y, cause)
    with shown_warnings() as warned:
        model.fit(study.X, y)
    # Files come first, so that they are there even if the output is cut off.
    if save_path:
        save(model, save_path)
        if reading.na:
            click.echo("The model file does not record --na, so give it to `riskset predict` too.", err=True)
    if report:
        from riskset.analysis.fit_report import write_fit_report

        write_fit_report(report, model, study.X, y, f"{name} fitted to {Path(file).name}", study.notes)
    click.echo(json.dumps(_facts(model, name, study, warned), indent=2) if as_json else _describe(model, study))


def _for_causes(model: Model, y: Outcome, typed: str | None) -> tuple[Model, Outcome]:
    from riskset.io.data_files.known_labels import KnownLabels

    if typed is None:
        return CauseSpecific(model) if isinstance(model, HazardModel) and len(y.causes) > 1 else model, y
    cause = find_cause(KnownLabels(y.causes).match(typed), y.causes)
    if isinstance(model, HazardModel):
        return model, y.for_cause(cause)
    if "cause" in model.parameter_names():
        return model.set_params(cause=cause), y
    click.echo("This model fits all causes together. Choose the cause when predicting.", err=True)
    return model, y


def _describe(model: Model, study: "Study") -> str:
    training = model.training_
    events = [f"{count:,} of cause {cause}" for cause, count in training.events.items()]
    left_out = f" ({study.dropped:,} more left out)" if study.dropped else ""
    lines = [
        f"Estimand:   {model.estimand_}",
        f"Rows:       {training.rows:,}{left_out}",
        f"Events:     {', '.join(events) if len(events) > 1 or training.competing else events[0].split()[0]}",
        f"Predictors: {listing(study.predictors, limit=100) or 'none'}",
    ]
    return "\n".join([*lines, *(f"\n{summary!r}" for summary in summaries_of(model))])


def _facts(model: Model, name: str, study: "Study", warned: list[str]) -> dict[str, Any]:
    parts: dict[str, Any] = {f"{cause}:": part for cause, part in models_by_cause(model).items()} or {"": model}
    coefficients: dict[str, float | None] = {}
    errors: dict[str, float | None] = {}
    for prefix, part in parts.items():
        can, names = part.capabilities, [prefix + column for column in part.columns_]
        if can.coefficients:
            coefficients |= _by_name(names, part.coef_)
        if can.standard_errors:
            errors |= _by_name(names, part.se_)
    return {
        "model": name,
        "estimand": str(model.estimand_),
        "rows": model.training_.rows,
        "events": sum(model.training_.events.values()),
        "events_by_cause": {str(cause): count for cause, count in model.training_.events.items()},
        "dropped": study.dropped,
        "missing": dict(study.missing),
        "predictors": study.predictors,
        "unused": dict(study.unused),
        "coefficients": coefficients,
        "standard_errors": errors,
        "converged": bool(model.converged_),
        "warnings": warned,
    }


def _by_name(names: list[str], values: Any) -> dict[str, float | None]:
    return {name: float(value) if math.isfinite(value) else None for name, value in zip(names, values, strict=True)}
