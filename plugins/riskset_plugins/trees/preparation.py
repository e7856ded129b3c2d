"""From a design and an outcome to the sorted, binned rows that every tree of a forest is grown on."""

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, RiskSets, bin_columns, counts_rows, row_sizes, sort_values
from riskset_plugins.trees.layout import RECORD, TrainingRows


def prepare(
    matrix: Floats, levels: Ints, y: rs.Outcome, max_bins: int | None, n_jobs: int | None
) -> tuple[TrainingRows, Ints]:
    """The rows to grow on, and the position of each in `matrix` and `y`."""
    risk_sets, size = RiskSets(y), row_sizes(y)
    _, order = sort_values(2 * risk_sets.stop + ~y.event)

    records = np.zeros(len(y), dtype=RECORD)
    # The exact variance reads weights as counts, so others are brought to the scale of one subject.
    records["weight"] = y.weight[order] / (1 if counts_rows(y) else np.average(y.weight, weights=size))
    records["size"], records["stop"], records["cause"] = size[order], risk_sets.stop[order], y.cause[order]
    by_entry = np.empty(0, dtype=np.intp)
    if risk_sets.first is not None and risk_sets.first.any():
        records["first"] = first = risk_sets.first[order]
        _, by_entry = sort_values(first)
    data = TrainingRows(
        columns=bin_columns(matrix, levels, size, order, max_bins, n_jobs),
        records=records,
        by_entry=by_entry.astype(np.uint32),
        unit=y.cluster_codes[order].astype(np.uint32),
    )
    return data, order
