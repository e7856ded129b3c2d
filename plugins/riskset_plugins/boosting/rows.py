"""The binned rows that trees are grown on: one for each row of the data and each period in which it is at risk."""

from dataclasses import dataclass

import numpy as np

import riskset as rs
from riskset.backend import (
    FEW_LEVELS,
    LEVEL_FOLDS,
    Array,
    BinnedColumns,
    Bools,
    Floats,
    Ints,
    LevelResiduals,
    Part,
    RiskSets,
    bin_columns,
    counts_rows,
    estimate_risks,
    row_sizes,
    subject_shares,
)
from riskset_plugins.boosting.start import expected_by_start

# The z above which the levels of a category count as different. Held-out rows guard against a false alarm, so without
# them it takes more evidence.
LEAST_Z_WITH_STOPPING, LEAST_Z_WITHOUT = 1.0, 2.0
WIDEST_OFFSET = 25


@dataclass(frozen=True)
class BoostingRows:
    """Every array but those of `columns` and `many_levels` has one value for each person-period row.

    Attributes:
        columns: The bins of the data's rows.
        codes: The same codes for these rows, with the period as a last column if there are several.
        many_levels: For each category with too many levels for sets, their number and each data row's level.
        source: The row of the data. `unit` is its cluster or subject.
        size, share: How many subjects the row stands for, and its share of one.
        observed: Its weighted events.
        risk: Before any tree, its expected events under the start; or with no start, weight × exp(offset).
        risk_sets: Those of the partial likelihood, or None if there is a start.
    """

    columns: BinnedColumns
    codes: Array
    many_levels: dict[int, tuple[int, Ints]]
    source: Ints
    unit: Array
    size: Floats
    share: Floats
    observed: Floats
    risk: Floats
    risk_sets: RiskSets | None


def event_weights(y: rs.Outcome) -> Floats:
    """Weights on the scale of the ridge. Whole numbers count copies, and others are brought to a mean of 1."""
    return y.weight if counts_rows(y) else y.weight / np.average(y.weight, weights=subject_shares(y))


def prepare_rows(
    X: rs.Design,
    matrix: Floats,
    levels: Ints,
    y: rs.Outcome,
    periods: rs.PersonPeriods,
    start: Part | None,
    max_bins: int,
    n_jobs: int | None,
) -> BoostingRows:
    """`matrix` is that of X with any score of the start, and `levels` counts the levels of its columns."""
    source, period, event, weight = periods.row, periods.period, periods.event, event_weights(y)
    # A row's size goes to its first period, since sizes serve only to count subjects.
    is_first = np.append(True, source[1:] != source[:-1])
    if start is None:
        risk_sets, order = _risk_sets(X, y, periods).in_time_order()
        source, period, event, is_first = source[order], period[order], event[order], is_first[order]
        risk = np.ones(len(source)) if X.offset is None else _relative_risk(X.offset, X.strata, X.n_strata)[source]
    else:
        risk_sets, risk = None, expected_by_start(start, y, periods)

    size = row_sizes(y)
    columns = bin_columns(matrix, levels, size, np.arange(len(y)), max_bins, n_jobs)
    many = {int(j): (int(levels[j]), columns.codes[:, j].astype(np.intp)) for j in np.flatnonzero(levels > FEW_LEVELS)}
    codes = columns.codes.astype(np.uint8).take(source, axis=0)
    return BoostingRows(
        columns=columns,
        codes=np.column_stack([codes, period.astype(np.uint8)]) if len(periods.cuts) > 2 else codes,
        many_levels=many,
        source=source,
        unit=y.cluster_codes[source].astype(np.uint32),
        size=size[source] * is_first,
        share=subject_shares(y)[source] * is_first,
        observed=weight[source] * event,
        risk=weight[source] * risk,
        risk_sets=risk_sets,
    )


def _risk_sets(X: rs.Design, y: rs.Outcome, periods: rs.PersonPeriods) -> RiskSets:
    """Each period of each stratum is a stratum here, since its risk sets hold only its own person-period rows."""
    n_periods = len(periods.cuts) - 1
    if n_periods == 1:
        return RiskSets(y, X.strata, X.n_strata)
    pieces = y[periods.row].with_times(periods.stop, y.entry[periods.row] if y.has_entry else None, periods.event)
    strata = periods.period if X.strata is None else X.strata[periods.row] * n_periods + periods.period
    return RiskSets(pieces, strata, X.n_strata * n_periods)


def _relative_risk(offset: Floats, strata: Ints | None, n_strata: int) -> Floats:
    """exp(offset), over its largest value in the stratum. The running sums of risk then keep enough digits."""
    strata, top = np.zeros(len(offset), dtype=np.intp) if strata is None else strata, np.full(n_strata, -np.inf)
    np.maximum.at(top, strata, offset)
    if (spread := (top[strata] - offset).max()) > WIDEST_OFFSET:
        raise rs.DataError(
            f"The offset spans {spread:.4g}, and BoostedTrees takes up to {WIDEST_OFFSET}. It is a log hazard ratio, "
            "so take the logarithm of an exposure or a ratio."
        )
    return np.exp(offset - top[strata])


def rank_levels(
    rows: BoostingRows, expected: Floats, trains: Bools, n_ranks: int, seed: int
) -> tuple[Array, dict[int, Array]]:
    """The codes with each category of many levels as ranks of its levels' risks; and those ranks, by column.

    Ranks are equal steps of log risk. A training row is ranked without its own outcome, which the trees would
    otherwise find in it. If the levels do not differ they all have one rank, and no tree splits on them.
    """
    if not rows.many_levels:
        return rows.codes, {}
    codes, unit, ranks = rows.codes.copy(), rows.unit[trains], {}
    fold = np.random.default_rng(seed).integers(LEVEL_FOLDS, size=int(rows.unit.max()) + 1)[unit]
    # Copies of one row all fall in one fold, so weights are brought to a mean of 1 here even if they are counts.
    mean_weight = rows.size.sum() / rows.share.sum()
    observed, expected = rows.observed[trains] / mean_weight, expected[trains] / mean_weight
    residuals = LevelResiduals(observed, expected, rows.share[trains], unit, fold)
    for column, (n_levels, level_of_source) in rows.many_levels.items():
        level = level_of_source[rows.source]
        risks = estimate_risks(
            level[trains], n_levels + 1, residuals, LEAST_Z_WITHOUT if trains.all() else LEAST_Z_WITH_STOPPING
        )
        if risks is None:
            ranks[column], codes[:, column] = np.zeros(n_levels + 1, dtype=np.uint8), 0
            continue
        widest = max(np.abs(np.log(risks.by_level)).max(), 1e-9)
        ranks[column] = _ranks(risks.by_level, widest, n_ranks)
        codes[:, column] = ranks[column][level]
        codes[trains, column] = _ranks(risks.held_out, widest, n_ranks)
    return codes, ranks


def _ranks(risks: Floats, widest: float, n_ranks: int) -> Array:
    return np.rint((n_ranks - 1) / 2 * (1 + np.clip(np.log(risks) / widest, -1, 1))).astype(np.uint8)
