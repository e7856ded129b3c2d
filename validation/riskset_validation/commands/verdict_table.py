"""A report in the terminal: a line for each model and kind of evidence, then what needs attention."""

from collections import Counter, defaultdict

import click

from riskset.output.terminal import Cell, print_table
from riskset_validation.results import Report, Result, Verdict

SHOWN_FAILURES = 12
STYLES = {Verdict.AGREES: "green", Verdict.MAPPED: "green", Verdict.PEER_FAULT: "yellow", Verdict.FAILED: "bold red"}


def print_report(report: Report) -> None:
    groups: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in report.results:
        groups[result.model][result.peer if result.kind == "agreement" and result.peer else result.kind].append(result)
    rows: list[list[Cell]] = []
    for model, by_evidence in groups.items():
        rows.append([(model, "bold")])
        rows += [[f"  {against}", *_counts(results), _largest(results)] for against, results in by_evidence.items()]
    print_table(["model, against", *Verdict, "largest gap"], rows, right=range(1, 7))
    _print_faults(report)
    _print_failures(report)
    counts = Counter(result.verdict for result in report.results)
    totals = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict)
    click.echo(f"\n{'FAILED' if report.failures else 'Passed'}: {totals}.")


def _counts(results: list[Result]) -> list[Cell]:
    counts = Counter(result.verdict for result in results)
    return [(str(counts[verdict] or "·"), STYLES.get(verdict, "") if counts[verdict] else "dim") for verdict in Verdict]


def _largest(results: list[Result]) -> str:
    """The largest difference among the results that passed."""
    passed = [
        r.difference for r in results if r.verdict in (Verdict.AGREES, Verdict.MAPPED) and r.difference is not None
    ]
    return f"{max(passed):.0e}" if any(passed) else "0" if passed else ""


def _print_faults(report: Report) -> None:
    faults: dict[tuple[str | None, str], list[Result]] = defaultdict(list)
    for result in report.results:
        if result.verdict is Verdict.PEER_FAULT:
            faults[result.peer, result.detail.partition(" Got ")[0]].append(result)
    if faults:
        click.echo("\nPeer faults")
    for (_, reason), results in faults.items():
        worst = max(results, key=lambda result: result.difference or 0)
        where = f"{worst.check} on {worst.dataset}, off by {worst.difference:.2g}"
        click.echo(click.wrap_text(f"- {reason} Seen {len(results)}×; the largest is {where}.", subsequent_indent="  "))


def _print_failures(report: Report) -> None:
    """One failure of each check, since the others mostly repeat it."""
    first: dict[str, dict[str, Result]] = defaultdict(dict)
    for failure in report.failures:
        first[failure.model].setdefault(failure.check, failure)
    for model, by_check in first.items():
        click.echo(f"\nFailures of {model}")
        for failure in list(by_check.values())[:SHOWN_FAILURES]:
            text = str(failure).removeprefix(f"{Verdict.FAILED}: {model}, ")
            click.echo(click.wrap_text(f"- {text}", subsequent_indent="  "))
        if len(by_check) > SHOWN_FAILURES:
            click.echo(f"  {len(by_check) - SHOWN_FAILURES} more checks failed; --json lists every result.")
