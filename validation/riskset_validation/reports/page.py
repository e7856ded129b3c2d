"""A report as one HTML page."""

import os
from collections.abc import Sequence
from typing import Any

from riskset.backend import COLORS, axes, literal
from riskset.display.page import Page
from riskset_validation.report import Report
from riskset_validation.reports.record import describe_run, show_side_by_side
from riskset_validation.results import Result, Verdict, group_by

LARGEST = 15
MAX_OVERLAYS = 6
TONES = {
    Verdict.FAILED: "bad",
    Verdict.LIMITED: "notice",
    Verdict.PEER_FAULT: "notice",
    Verdict.MAPPED: "good",
    Verdict.AGREES: "good",
    Verdict.INFO: "quiet",
    Verdict.SKIPPED: "quiet",
}


def write_page(report: Report, path: str | os.PathLike[str]) -> None:
    page = Page("riskset validation")
    page.paragraph(report.headline, "bad" if report.failures else "good")
    page.paragraph(report.totals, "quiet")
    page.table(["model", "evidence"], [[model, report.evidence(model)] for model in report.by_model])
    if report.failures:
        page.heading("Failures")
        for (model, check), own in group_by(report.failures, lambda r: (r.model, r.check)).items():
            with page.folded(f"{model}: {check} ({len(own)})"):
                _table(page, own)
                page.code(own[0].reproduce)
        _overlays(page, report.failures)
    describe_run(page, report)
    show_side_by_side(page, report)
    _matrix(page, report)
    page.heading("Largest differences among the results that agree")
    agreeing = [r for r in report.results if r.kind == "agreement" and r.passed and r.difference and r.tolerance]
    _table(page, sorted(agreeing, key=lambda r: -(r.difference or 0) / (r.tolerance or 1))[:LARGEST])
    if faults := report.peer_faults:
        page.heading("Peer faults")
        for reason, own in faults.items():
            with page.folded(f"{reason} ({len(own)})"):
                _table(page, own)
        _overlays(page, [result for own in faults.values() for result in own])
    sections = {
        "Limits of a model's family": [r for r in report.results if r.verdict is Verdict.LIMITED],
        "Effects that were recovered": [
            r for r in report.results if r.check_name == "effects" and r.passed and r.detail
        ],
        "Skill on held-out rows": [r for r in report.results if r.kind == "skill" and r.verdict is Verdict.INFO],
        "Other information": [r for r in report.results if r.kind != "skill" and r.verdict is Verdict.INFO],
        "Conventions that were translated": [r for r in report.results if r.verdict is Verdict.MAPPED],
        "Skipped": [r for r in report.results if r.verdict is Verdict.SKIPPED],
    }
    for title, results in sections.items():
        if not results:
            continue
        page.heading(title)
        distinct = [own[0] for own in group_by(results, lambda r: (r.model, r.peer, r.detail)).values()]
        with page.folded(f"{len(results):,} results; one of each kind is listed"):
            _table(page, distinct)
    page.write(path)


def _matrix(page: Page, report: Report) -> None:
    """Each cell has the worst verdict of a model in a check."""
    page.heading("Models by checks")
    rows = []
    for (kind, check), results in sorted(group_by(report.results, lambda r: (r.kind, r.check_name)).items()):
        cells: list[Any] = [kind, check]
        for model in report.by_model:
            verdicts = {result.verdict for result in results if result.model == model}
            cells.append(next(((str(verdict), tone) for verdict, tone in TONES.items() if verdict in verdicts), ""))
        rows.append(cells)
    page.table(["kind", "check", *report.by_model], rows)


def _table(page: Page, results: Sequence[Result]) -> None:
    header = ["model", "check", "dataset", "against", "difference", "tolerance", "detail"]
    page.table(header, [[r.model, r.check, r.dataset, r.peer, r.difference, r.tolerance, r.detail] for r in results])


def _overlays(page: Page, results: Sequence[Result]) -> None:
    drawn = group_by([result for result in results if result.curves], lambda r: (r.model, r.check))
    for own in list(drawn.values())[:MAX_OVERLAYS]:
        result = max(own, key=lambda r: r.difference or 0)
        assert result.curves is not None
        times, got, expected = result.curves
        with page.figure(
            f"{result.model}: {result.check} on {result.dataset}, for the row that differs most.", height=3.6
        ) as ax:
            axes(ax, "time", result.check.partition("/")[2] or "value")
            ax.plot(times, got, "o-", color=COLORS[0], markersize=3, label=literal(result.model))
            ax.plot(times, expected, "s--", color=COLORS[1], markersize=3, label=literal(result.peer or "truth"))
            ax.legend(frameon=False)
