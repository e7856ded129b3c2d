"""A report in the terminal: a line for each model and kind of evidence, then what needs attention."""

from collections import Counter
from collections.abc import Sequence

import click

from riskset.display.terminal import Cell, print_table
from riskset_validation.report import Report
from riskset_validation.results import Result, Verdict, group_by

SHOWN_FAILURES = 8
FEW_MODELS = 2  # A run on so few also lists their skill and their limits.
STYLES = {
    Verdict.AGREES: "green",
    Verdict.MAPPED: "green",
    Verdict.PEER_FAULT: "yellow",
    Verdict.LIMITED: "yellow",
    Verdict.FAILED: "bold red",
}


def print_report(report: Report, explain: bool = False) -> None:
    """With `explain`, list the conventions that were translated and the comparisons that were skipped too."""
    rows: list[list[Cell]] = []
    for model, results in report.by_model.items():
        rows.append([(model, "bold")])
        rows += [[f"  {name}", *_counts(own)] for name, own in group_by(results, lambda r: r.against).items()]
    print_table(["model, against", *Verdict], rows, right=range(1, len(Verdict) + 1))
    _section("Evidence", [f"{model}: {report.evidence(model)}" for model in report.by_model])
    if len(report.by_model) <= FEW_MODELS:
        compared = [r for r in report.results if r.kind == "skill" and r.peer and r.verdict is Verdict.INFO]
        _section(
            "Skill on held-out rows", [f"{r.model} on {r.dataset}, against {r.peer}: {r.detail}" for r in compared]
        )
        limited = group_by(
            [r for r in report.results if r.verdict is Verdict.LIMITED], lambda r: (r.model, r.check_name)
        )
        worst = [max(own, key=lambda r: r.difference or 0) for own in limited.values()]
        _section("Limits, which are no failures", [f"{r.model}, {r.check} on {r.dataset}: {r.detail}" for r in worst])
    if explain:
        for title, verdict in (("Conventions that differ", Verdict.MAPPED), ("Not compared", Verdict.SKIPPED)):
            chosen = group_by(
                [r for r in report.results if r.verdict is verdict and r.peer != "R"], lambda r: (r.peer, r.detail)
            )
            _section(
                title,
                [f"{own[0].check}{f', {peer}' if peer else ''}: {detail}" for (peer, detail), own in chosen.items()],
            )
    faults = {reason: max(own, key=lambda r: r.difference or 0) for reason, own in report.peer_faults.items()}
    _section(
        "Peer faults",
        [f"{reason} Largest: {r.difference:.2g}, in {r.check} on {r.dataset}." for reason, r in faults.items()],
    )
    for model, failures in group_by(report.failures, lambda r: r.model).items():
        _print_failures(model, failures)
    click.echo("\n".join(["", click.wrap_text(report.totals), click.wrap_text(report.headline)]))


def _section(title: str, items: Sequence[str]) -> None:
    if items:
        click.echo("\n".join(["", title, *(click.wrap_text(f"- {item}", subsequent_indent="  ") for item in items)]))


def _counts(results: Sequence[Result]) -> list[Cell]:
    counts = Counter(result.verdict for result in results)
    return [(str(counts[verdict] or "·"), STYLES.get(verdict, "") if counts[verdict] else "dim") for verdict in Verdict]


def _print_failures(model: str, failures: Sequence[Result]) -> None:
    """One failure of each check, and each error once, since the others mostly repeat them."""
    first = [own[0] for own in group_by(failures, lambda r: r.check).values()]
    first = [own[0] for own in group_by(first, lambda r: r.detail.partition("Raised ")[2] or r.detail).values()]
    _section(f"Failures of {model}", [str(r).removeprefix(f"{r.verdict}: {model}, ") for r in first[:SHOWN_FAILURES]])
    if hidden := len(failures) - len(first[:SHOWN_FAILURES]):
        click.echo(f"  {hidden} more; --json and --report list every result.")
    click.echo(
        "\n".join(["", "  To reproduce the first:", *(f"    {line}" for line in first[0].reproduce.splitlines())])
    )
