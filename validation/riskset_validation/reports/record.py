"""The parts of the page that make it a record: the run, the user's file, and each library's numbers on that file."""

from typing import Any

import numpy as np

from riskset.backend import COLORS, axes, literal
from riskset.display.page import Page
from riskset_validation.report import Report
from riskset_validation.results import Result, SideBySide, group_by

MARKERS = "osD^v"
CURVES_OF = {"curves": "cumulative hazard", "Breslow curves": "cumulative hazard, with Breslow's baseline"}


def describe_run(page: Page, report: Report) -> None:
    rows: list[list[Any]] = [["date", report.date]]
    if report.command:
        rows.append(["command", report.command])
    if data := report.data:
        missing = "; ".join(f"{name} is missing in {count:,}" for name, count in data.missing.items())
        rows += [
            ["file", data.file],
            ["SHA-256", data.sha256 or "none, since the data came through a pipe"],
            ["rows used", f"{data.rows_used:,}"],
            ["rows dropped", f"{data.rows_dropped:,}" + (f" ({missing})" if missing else "")],
            ["outcome", data.outcome],
            ["predictors", ", ".join(data.predictors) or "none"],
            *(["note", note] for note in data.notes),
        ]
    rows += [[f"SHA-256 of {name}", digest] for name, digest in report.plugin_files.items()]
    rows.append(["versions", ", ".join(f"{package} {version}" for package, version in report.versions.items())])
    page.heading("This run")
    page.table(["item", "value"], rows)


def show_side_by_side(page: Page, report: Report) -> None:
    shown = [result for result in report.results if result.side_by_side]
    if shown:
        page.heading("Side by side")
    for (model, estimator), results in group_by(shown, lambda result: (result.model, result.check_name)).items():
        page.heading(f"{model}, as the estimator {estimator}", 3)
        for result in results:
            assert result.side_by_side is not None
            if result.side_by_side.times is None:
                _coefficients(page, result, result.side_by_side)
            else:
                _curves(page, result, result.side_by_side)


def _coefficients(page: Page, result: Result, found: SideBySide) -> None:
    columns = [_to_digits(values) for values in found.values.values()]
    page.table([result.check.partition("/")[2], *found.values], list(zip(found.labels, *columns, strict=True)))


def _curves(page: Page, result: Result, found: SideBySide) -> None:
    assert found.times is not None
    quantity = result.check.partition("/")[2]
    quantity = CURVES_OF.get(quantity, quantity)
    with page.figure(f"The {quantity} at the times compared. Marks that agree lie within one another.") as ax:
        axes(ax, "time", quantity.partition(",")[0])
        for j, (library, values) in enumerate(found.values.items()):
            style = {"color": COLORS[j % len(COLORS)], "marker": MARKERS[j % len(MARKERS)], "markersize": 3 + 3.5 * j}
            lines = ax.plot(found.times, np.array(values, dtype=float).T, "-" if j == 0 else " ", mfc="none", **style)
            lines[0].set_label(literal(library))
        ax.legend(frameon=False)
    with page.folded(f"The values of the {quantity}"):
        rows = [
            [label, time, *_to_digits([values[i][j] for values in found.values.values()])]
            for i, label in enumerate(found.labels)
            for j, time in enumerate(found.times)
        ]
        page.table(["", "time", *found.values], rows)


def _to_digits(values: list[float | None]) -> list[str]:
    """Enough digits to see where two libraries part."""
    return ["" if value is None else f"{value:.10g}" for value in values]
