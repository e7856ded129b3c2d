"""`riskset speed`."""

import json
from pathlib import Path
from typing import Any

import click

from riskset.cli.outputs import OUTPUT, check_outputs, force_option, json_kind
from riskset.display.files import write_atomically
from riskset.display.terminal import Cell, print_table, progress
from riskset_validation.extras import require, versions

TIMINGS = json_kind("the timings of `riskset speed`", first_key="cases")


@click.command()
@click.argument("cases", nargs=-1)
@click.option("--list", "list_only", is_flag=True, help="List the cases without running them.")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Multiply the rows of every case.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60.0,
    show_default=True,
    metavar="S",
    help="Seconds after which a library is given up.",
)
@click.option(
    "--json", "json_path", type=OUTPUT, metavar="FILE", help="Write every timing there; - is standard output."
)
@force_option
@click.option(
    "--peer", "peers", multiple=True, metavar="MODULE", help="Time only this peer, such as survival. May be repeated."
)
@click.option("--one-size", is_flag=True, help="Leave out the second size, which shows the growth.")
def speed(
    cases: tuple[str, ...],
    list_only: bool,
    scale: float,
    timeout: float,
    json_path: Path | None,
    force: bool,
    peers: tuple[str, ...],
    one_size: bool,
) -> None:
    """Time riskset beside the fastest peer that is installed.

    CASES are names or families from --list; by default all. The ratio is the peer's time over riskset's, each
    the best of at least three warm runs. The exit status is 1 if riskset fails, or differs from that peer.

    \b
    Example:
      riskset speed cox-tied cox-small
    """
    from riskset_validation.speed.catalog import find_cases
    from riskset_validation.speed.comparison import compare

    chosen = find_cases(cases)
    if list_only:
        print_table(["case", "rows", "work"], [[c.name, f"{c.rows:,}", c.description] for c in chosen], right=[1])
        return
    require()
    check_outputs({"--json": (json_path, TIMINGS)}, [], force)
    records = []
    with progress("Timing", len(chosen)) as advance:
        for case in chosen:
            records += compare(case, scale, timeout, peers, both_sizes=not one_size)
            advance()
    if json_path is None:
        _print_records(records)
    else:
        document = json.dumps({"cases": records, "versions": versions("survival", "comprisk", "rftvc")}, indent=1)
        if str(json_path) == "-":
            click.echo(document)
        else:
            write_atomically(json_path, document.encode())
            _print_records(records)
    raise SystemExit(int(any(r["same"] is False or r["timings"]["riskset"]["best"] is None for r in records)))


def _print_records(records: list[dict[str, Any]]) -> None:
    header = ["case", "rows", "riskset", "cold", "MB", "growth", "peer", "its time", "ratio", "target", "same"]
    print_table(header, map(_line, records), right=[1, 2, 3, 4, 5, 7, 8, 9])
    notes: dict[str, list[str]] = {}
    for record in records:
        for name, timing in record["timings"].items():
            if timing["note"]:
                notes.setdefault(f"{name}: {timing['note']}", []).append(record["case"])
    for note, names in notes.items():
        click.echo(f"{note} ({', '.join(dict.fromkeys(names))})")


def _line(record: dict[str, Any]) -> list[Cell]:
    ours, theirs, ratio = record["timings"]["riskset"], record["timings"].get(record["peer"], {}), record["ratio"]
    return [
        record["case"],
        f"{record['rows']:,}",
        _seconds(ours["best"]),
        _seconds(ours["cold"]),
        "" if ours["allocated_bytes"] is None else f"{ours['allocated_bytes'] / 1e6:.0f}",
        "" if record["growth"] is None else f"n^{record['growth']:.1f}",
        record["peer"] or "",
        _seconds(theirs.get("best")),
        ""
        if ratio is None
        else (f"{ratio:.3g}×", "" if record["target"] is None else "green" if ratio >= record["target"] else "red"),
        "" if record["target"] is None else f"{record['target']:g}×",
        {True: "yes", False: "NO", None: ""}[record["same"]],
    ]


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:.3g} s" if value >= 1 else f"{value * 1e3:.3g} ms"


COMMANDS = [speed]
