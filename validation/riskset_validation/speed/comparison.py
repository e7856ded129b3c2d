"""One case at two sizes a factor of ten apart: the ratio to the fastest peer at each, and the growth between them."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from riskset_validation.speed.case import Case
from riskset_validation.speed.timing import Timing, time_case

SMALL = 2_000


def compare(case: Case, scale: float, timeout: float, peers: Sequence[str], both_sizes: bool) -> list[dict[str, Any]]:
    """A record for each size. The target holds at the case's own size."""
    own = max(round(case.rows * scale), 50)
    sizes = [own] if not both_sizes else [own, own * 10] if own < SMALL else [own // 10, own]
    names = [name for name in case.implementations if not peers or name in ("riskset", *peers)]
    records: list[dict[str, Any]] = []
    hopeless: dict[str, Timing] = {}
    for rows in sizes:
        timings = time_case(case, rows, timeout, [name for name in names if name not in hopeless]) | hopeless
        records.append(_record(case, rows, timings, case.target if rows == own else None))
        fastest = timings[records[-1]["peer"]].best if records[-1]["peer"] else None
        for name, timing in timings.items():
            if name != "riskset" and timing.best is None:
                hopeless[name] = timing
            elif name != "riskset" and timing.best and fastest and timing.best > max(3 * fastest, timeout / 20):
                hopeless[name] = Timing(note="Not timed at the larger size: it was far behind at a tenth of the rows.")
    times = [record["timings"]["riskset"]["best"] for record in records]
    if len(times) == 2 and all(times):
        records[1]["growth"] = math.log10(times[1] / times[0])
    return records


def _record(case: Case, rows: int, timings: dict[str, Timing], target: float | None) -> dict[str, Any]:
    ours = timings["riskset"].best
    finished = {name: timing.best for name, timing in timings.items() if name != "riskset" and timing.best}
    peer = min(finished, key=finished.__getitem__, default=None)
    gap = timings[peer].gap if peer else None
    return {
        "case": case.name,
        "work": case.description,
        "rows": rows,
        "peer": peer,
        "ratio": finished[peer] / ours if peer and ours else None,
        "target": target,
        "growth": None,
        "same": None if gap is None else gap <= case.tolerance,
        "timings": {name: asdict(timing) for name, timing in timings.items()},
    }
