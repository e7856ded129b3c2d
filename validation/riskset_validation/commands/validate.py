"""`riskset validate`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from riskset.cli.file_options import INPUT, column_options, file_options
from riskset.cli.options import set_option
from riskset.cli.outputs import OUTPUT, PAGE, check_outputs, force_option, json_kind
from riskset.display.files import write_atomically
from riskset.plugin.registry import registry
from riskset_validation import runner
from riskset_validation.datasets.files import file_dataset
from riskset_validation.reports.page import write_page
from riskset_validation.reports.terminal import print_report

RESULTS = json_kind("the results of `riskset validate`", first_key="results")
SECONDS = click.FloatRange(0, min_open=True)


class RecordedCommand(click.Command):
    """Keeps the command line as it was typed, for the report."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["riskset", str(self.name), *args])
        return super().parse_args(ctx, args)


@click.command(cls=RecordedCommand)
@click.argument("models", nargs=-1, metavar="[MODEL_OR_PY_FILE]...")
@set_option
@click.option("--timeout", type=SECONDS, help="Seconds for one check: by default 600, or 1,800 with --full.")
@click.option(
    "--full", is_flag=True, help="Add the peers' own models, large datasets, more seeds and a closer check of errors."
)
@click.option("--seed", type=click.IntRange(0, 1_000_000), default=0, help="For simulations and random models.")
@click.option(
    "--json", "json_path", type=OUTPUT, metavar="FILE", help="Write every result there; - is standard output."
)
@click.option("--report", "page", type=OUTPUT, metavar="FILE.html", help="Write the results as a page.")
@force_option
@click.option("--data", type=INPUT, metavar="FILE", help="Compare the libraries on your own data, and on nothing else.")
@column_options
@file_options
def validate(
    models: tuple[str, ...],
    settings: dict[str, Any],
    timeout: float | None,
    full: bool,
    seed: int,
    json_path: Path | None,
    page: Path | None,
    force: bool,
    data: str | None,
    **columns: Any,
) -> None:
    """Check models against lifelines, scikit-survival, R and known truths.

    Give registered names or Python files; by default every model but the peers' own is checked. The exit status is 1
    if a check fails.

    \b
    Example:
      riskset validate cox my_model.py --report validation.html
    """
    inputs = [data, columns["catalog"], *(name for name in models if name.endswith(".py"))]
    check_outputs({"--json": (json_path, RESULTS), "--report": (page, PAGE)}, inputs, force)
    if data is None and (stray := [name for name, value in columns.items() if value and name != "encoding"]):
        raise click.UsageError(f"--{stray[0].replace('_', '-')} describes a file, so it needs --data.")
    if data is not None and not (columns["time"] and columns["event"]):
        raise click.UsageError("--data needs --time and --event.")
    dataset = None if data is None else file_dataset(data, **columns)
    report = runner.validate(models, data=dataset, settings=settings, full=full, seed=seed, timeout=timeout)
    report = replace(report, command=click.get_current_context().meta["command"])
    # Files come first, so that they are there even if the output is cut off.
    if json_path and str(json_path) != "-":
        write_atomically(json_path, report.to_json().encode())
    if page:
        write_page(report, page)
    for failure in registry().failures:
        click.echo(f"Broken, and not checked: {failure.origin.plugin} from {failure.origin}. {failure.error}", err=True)
    if str(json_path) == "-":
        click.echo(report.to_json())
    else:
        print_report(report, explain=data is not None)
    raise SystemExit(1 if report.failures else 0)


COMMANDS = [validate]
