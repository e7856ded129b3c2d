"""A benchmark as files for a paper: tables as CSV and LaTeX, and figures as PDF and SVG."""

import io
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import riskset as rs
from riskset.display.files import write_atomically
from riskset.display.spreadsheet import to_csv
from riskset_validation.benchmark import leaderboard, plots
from riskset_validation.benchmark.paper_tables import ScoreTable, ranks_csv, signed_rank_latex
from riskset_validation.benchmark.results import Results
from riskset_validation.benchmark.scores import TIMES
from riskset_validation.benchmark.store import file_name

WIDTH = 6.4  # Inches.
# Many publishers refuse matplotlib's default Type 3 fonts. With fixed identifiers and no date, a figure's bytes change
# only when the results do.
STYLE: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "riskset"}
METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def write_paper(results: Results, folder: str | os.PathLike[str]) -> list[Path]:
    """Write tables for every metric and figures for those of `rank_by`, and return their paths.

    Files of the same names are replaced, and any others are left alone.
    """
    check_paper_folder(folder)
    files = {name: text.encode(errors="replace") for name, text in _tables(results)}
    for metric in results.rank_by:
        for name, lines, plot in _figures(results, metric):
            files |= _render(name, plots.height(lines), plot)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_atomically(Path(folder, name), content)
    return [Path(folder, name) for name in files]


def check_paper_folder(folder: str | os.PathLike[str]) -> None:
    for path in (Path(folder), *Path(folder).parents):
        if path.exists() and not path.is_dir():
            raise rs.DataError(f"The tables and figures need a folder, but {path} is a file.")


def _tables(results: Results) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    metrics = [metric for metric in results.metrics if metric not in TIMES]
    yield "spread.csv", _csv(results.spread())
    yield "ranks.csv", ranks_csv(results, metrics)
    if results.reference is not None and len(tested := results.against_reference()):
        yield "reference.csv", _csv(tested)
    for metric in metrics:
        table, name = ScoreTable(results, metric), _name("scores", metric)
        if table.datasets:
            yield f"{name}.csv", table.to_csv()
            yield f"{name}.tex", table.to_latex(name)
        for tests in leaderboard.signed_rank_groups(results, metric):
            name = _name("reference", metric, tests[0].data)
            yield f"{name}.tex", signed_rank_latex(results, tests, name)


def _figures(results: Results, metric: str) -> Iterator[tuple[str, int, Callable[..., Any]]]:
    """Each figure's name, its number of lines, and the function that draws it on `ax`."""
    for group, ranking in enumerate(results.rankings(metric), start=1):
        models, dataset = ranking.models, ranking.datasets[0]
        if len(ranking.datasets) > 1 and len(models) > 1:
            yield _name("ranks", metric, str(group)), len(models) + 1, partial(plots.plot_ranks, ranking)
            yield _name("gaps", metric, str(group)), len(models) + 1, partial(plots.plot_gaps, results, ranking)
        elif len(ranking.datasets) == 1 and models and metric not in TIMES:
            against = results.reference if results.reference in models and len(models) > 1 else None
            plot = partial(plots.plot_differences, results, dataset, metric, against=against)
            yield _name("differences", metric, dataset), len(models), plot
    for tests in leaderboard.signed_rank_groups(results, metric):
        plot = partial(plots.plot_against_reference, results, metric, data=tests[0].data)
        yield _name("reference", metric, tests[0].data), len(tests), plot


def _render(name: str, height: float, plot: Callable[..., Any]) -> dict[str, bytes]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    files = {}
    with rc_context(STYLE):
        figure = Figure((WIDTH, height), layout="constrained")
        plot(ax=figure.subplots())
        for kind, metadata in METADATA.items():
            figure.savefig(content := io.BytesIO(), format=kind, metadata=metadata, bbox_inches="tight")
            files[f"{name}.{kind}"] = content.getvalue()
    return files


def _csv(frame: pd.DataFrame) -> str:
    return to_csv([list(frame), *frame.itertuples(index=False)])


def _name(*parts: str) -> str:
    """A name for a file and a LaTeX label. A part that is not plain enough for both is made so."""
    return "-".join(part if re.fullmatch("[a-z0-9_-]{1,40}", part) else file_name(part) for part in parts)
