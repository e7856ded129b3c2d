"""Curves as a long table, and as they print."""

from typing import TYPE_CHECKING

import numpy as np

from riskset.curves.evaluator import SURFACES
from riskset.curves.life_table_steps import LifeTableSteps
from riskset.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

    from riskset.curves.curves import Curves

PRINTED_ROWS, PRINTED_TIMES = 10, 7


def long_table(curves: "Curves") -> "pd.DataFrame":
    import pandas as pd

    counts = {}
    if (estimator := curves.estimator) is not None:
        table = estimator.table
        assert isinstance(curves.evaluator, LifeTableSteps)
        row, times, found = table.steps.strata, table.steps.times, curves.evaluator.by_slot
        counts = {"at risk": table.at_risk, "events": estimator.events, "censored": table.censored}
    else:
        surfaces = {name: getattr(curves, name) for name in SURFACES}
        found = {name: surface.ravel() for name, surface in surfaces.items() if surface is not None}
        row, times = np.arange(len(curves)).repeat(len(curves.times)), np.tile(curves.times, len(curves))
    return pd.DataFrame(
        {"label": pd.Series(list(curves.labels)).to_numpy()[row], "time": times}
        | counts
        | {curves.name if name == "values" else name: surface for name, surface in found.items()}
    )


def printed(curves: "Curves", times: Floats, values: Floats) -> str:
    """A title, and the `values` of the first rows at a few `times`."""
    lines = [["time", *(f"{time:.5g}" for time in times)]]
    lines += [[str(label), *(f"{v:.4f}" for v in row)] for label, row in zip(curves.labels, values, strict=False)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ["  ".join(map(str.rjust, line, widths)) for line in lines]
    interval = f", with {100 * curves.level:g}% intervals" if curves.level else ""
    counted = ", counted from the given time" if curves.counts_from_given else ""
    size = f"{len(curves):,} {'row' if len(curves) == 1 else 'rows'} × {len(curves.times):,} "
    size += "time" if len(curves.times) == 1 else "times"
    title = f"Curves of {curves.name}: {size}{counted}{interval}"
    return "\n".join([title, *body, *(["..."] if len(curves) > PRINTED_ROWS else [])])
