"""`riskset validate`."""

from pathlib import Path
from typing import Any

import click

from riskset.cli.options import set_option
from riskset.output.files import write_atomically
from riskset.registry import registry
from riskset_validation import runner
from riskset_validation.commands.verdict_table import print_report

OUTPUT = click.Path(dir_okay=False, writable=True, allow_dash=True, path_type=Path)


@click.command()
@click.argument("models", nargs=-1)
@set_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=runner.TIMEOUT,
    show_default=True,
    metavar="S",
    help="Seconds after which a check fails.",
)
@click.option("--full", is_flag=True, help="Add the peers' own models, the large datasets and more seeds.")
@click.option("--seed", type=click.IntRange(0, 1_000_000), default=0, help="For simulations and random models.")
@click.option(
    "--json", "json_path", type=OUTPUT, metavar="FILE", help="Write every result there; - for standard output."
)
def validate(
    models: tuple[str, ...], settings: dict[str, Any], timeout: float, full: bool, seed: int, json_path: Path | None
) -> None:
    """Check models against lifelines, scikit-survival, R and known truths.

    MODELS are registered names; by default all but the peers' own. The exit status is 1 if a check fails.

    \b
    Example:
      riskset validate cox --json results.json
    """
    if json_path and not json_path.parent.is_dir():
        raise click.BadParameter(f"The folder {json_path.parent} does not exist.", param_hint="--json")
    report = runner.validate(models, settings=settings, full=full, seed=seed, timeout=timeout)
    for failure in registry().failures:
        click.echo(f"Broken, and not checked: {failure.origin.plugin} from {failure.origin}. {failure.error}", err=True)
    if str(json_path) == "-":
        click.echo(report.to_json())
    else:
        print_report(report)
        if json_path:
            write_atomically(json_path, report.to_json().encode())
    raise SystemExit(1 if report.failures else 0)


COMMANDS = [validate]
