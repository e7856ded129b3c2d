"""`riskset benchmark`."""

from pathlib import Path

import click


@click.command()
@click.argument("config", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder for predictions, results.csv and report.html.",
)
@click.option(
    "--paper",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder for tables as CSV and LaTeX, and figures as PDF and SVG.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster, in place of local processes.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Local processes; by default one for each core.")
@click.option("--retry-failed", is_flag=True, help="Make the fits that failed again.")
def benchmark(
    config: Path | None, out: Path, paper: Path | None, scheduler: str | None, workers: int | None, retry_failed: bool
) -> None:
    """Find which model predicts best, and whether the difference is real.

    CONFIG is a TOML file that chooses models, datasets, metrics and resampling. Without it, the built-in models are
    compared on the shared datasets. The same command resumes a run that was stopped.

    \b
    Example:
      riskset benchmark --out results
    """
    from riskset_validation.benchmark import print_leaderboard, run_benchmark

    print_leaderboard(
        run_benchmark(config, out=out, paper=paper, workers=workers, scheduler=scheduler, retry_failed=retry_failed)
    )
    click.echo(f"Wrote {out / 'results.csv'} and {out / 'report.html'}.", err=True)
    if paper is None:
        click.echo("For LaTeX tables and vector figures, add --paper DIR. No fit is made again.", err=True)
    else:
        click.echo(f"Wrote tables and figures to {paper}.", err=True)


COMMANDS = [benchmark]
