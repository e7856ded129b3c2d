"""From a design and an outcome to the sorted, binned rows that every tree of a forest is grown on."""

from collections.abc import Mapping, Sequence

import numpy as np

import riskset as rs
from riskset.backend import Array, Floats, Ints, RiskSets, distinct, map_in_threads, sort_values, sum_by
from riskset_plugins.trees.layout import RECORD, TrainingRows

THREADED_CELLS = 100_000


def level_counts(terms: Mapping[str, rs.Term], columns: Sequence[str]) -> Ints:
    """The number of levels of each column that holds level codes, and 0 for the others."""
    counts = np.zeros(len(columns), dtype=np.intp)
    for term in terms.values():
        # A formula makes indicators instead, and names them after their levels.
        if term.levels is not None and [columns[j] for j in term.columns] == [term.name]:
            counts[term.columns.start] = len(term.levels)
    return counts


def counts_rows(y: rs.Outcome) -> bool:
    """Whether the weights are whole numbers, and so count copies of their rows, as in R."""
    return not (y.weight % 1).any()


def subject_shares(y: rs.Outcome) -> Floats:
    """Each row's share of its subject's time at risk, so that cutting a row in two changes no count."""
    if not y.is_split:
        return np.ones(len(y))
    length, subject = y.time - y.entry, y.subject_codes
    return length / sum_by(subject, length, len(y))[subject]


def row_sizes(y: rs.Outcome) -> Floats:
    """How many subjects each row stands for."""
    return subject_shares(y) * y.weight if counts_rows(y) else subject_shares(y)


def bin_column(values: Floats, size: Floats, max_bins: int | None) -> tuple[Ints, Floats, Floats]:
    """Each value's bin, and each bin's least and greatest value. NaN gets the number after the last bin.

    Bins hold about equal `size`. With few enough distinct values, each has its own.
    """
    if (missing := np.isnan(values)).any():
        known, low, high = bin_column(values[~missing], size[~missing], max_bins)
        codes = np.full(len(values), len(low))
        codes[~missing] = known
        return codes, low, high
    levels, rank = distinct(values)
    if max_bins is None or len(levels) <= max_bins:
        return rank, levels, levels
    mass = sum_by(rank, size, len(levels))
    so_far = np.cumsum(mass)
    # The nudge keeps a value whose middle is exactly on an edge from changing bin with rounding.
    quantile = np.minimum(((so_far - mass / 2) * (max_bins / so_far[-1]) + 1e-9).astype(np.intp), max_bins - 1)
    starts = np.append(True, quantile[1:] != quantile[:-1])
    return (np.cumsum(starts) - 1)[rank], levels[starts], levels[np.append(starts[1:], True)]


def prepare(matrix: Floats, levels: Ints, y: rs.Outcome, max_bins: int | None, n_jobs: int | None) -> TrainingRows:
    risk_sets, size = RiskSets(y), row_sizes(y)
    _, order = sort_values(2 * risk_sets.stop + ~y.event)

    def encode(j: int) -> tuple[Array, Floats, Floats]:
        values = np.ascontiguousarray(matrix[:, j])
        if levels[j]:
            codes, low, high = np.nan_to_num(values, nan=levels[j]), np.zeros(levels[j]), np.zeros(levels[j])
        else:
            codes, low, high = bin_column(values, size, max_bins)  # type: ignore[assignment]
        return codes.astype(np.uint16 if len(low) < 2**16 else np.uint32)[order], low, high

    columns = map_in_threads(encode, range(len(levels)), n_jobs if matrix.size > THREADED_CELLS else 1)
    codes, low, high = zip(*columns, strict=True)
    n_codes = np.array(list(map(len, low)), dtype=np.int64)
    records = np.zeros(len(y), dtype=RECORD)
    # The exact variance reads weights as counts, so others are brought to the scale of one subject.
    records["weight"] = y.weight[order] / (1 if counts_rows(y) else np.average(y.weight, weights=size))
    records["size"], records["stop"], records["cause"] = size[order], risk_sets.stop[order], y.cause[order]
    by_entry = np.empty(0, dtype=np.intp)
    if risk_sets.first is not None and risk_sets.first.any():
        records["first"] = first = risk_sets.first[order]
        _, by_entry = sort_values(first)
    return TrainingRows(
        codes=np.ascontiguousarray(np.array(codes).T),
        n_codes=n_codes,
        is_categorical=levels > 0,
        code_start=np.cumsum(n_codes) - n_codes,
        low=np.concatenate(low),
        high=np.concatenate(high),
        records=records,
        by_entry=by_entry.astype(np.uint32),
        unit=y.cluster_codes[order].astype(np.uint32),
    )
