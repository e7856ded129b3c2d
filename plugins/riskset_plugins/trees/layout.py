"""The arrays that the compiled grower reads, works in and writes. They are all allocated here, in NumPy."""

from typing import NamedTuple

import numpy as np

from riskset.backend import Array, BinnedColumns, Floats, Histogram, empty_histogram

# The two columns of its node in which a leaf keeps the range of its steps.
FIRST_STEP, END_STEP = 1, 2

# What the grower reads of a row, in half a cache line, since a deep node's rows lie far apart.
RECORD = np.dtype(
    [
        ("weight", np.float64),  # In a `NodeTable`, times the number of the row's draws.
        ("size", np.float64),  # What the row counts towards `min_samples_leaf`.
        ("first", np.uint32),  # The row is at risk at the training event times `first <= k < stop`.
        ("stop", np.uint32),
        ("first_in_node", np.uint32),
        ("cause", np.uint16),  # 0 for no event, else 1..K.
        ("goes_right", np.uint16),
    ],
    align=True,
)


class TrainingRows(NamedTuple):
    """The training rows, sorted by `stop`, with events before censorings.

    Attributes:
        columns: Their predictors.
        records: A `RECORD` for each row.
        by_entry: The rows in order of `first`; empty if nobody enters late.
        unit: The cluster with which a row is resampled.
    """

    columns: BinnedColumns
    records: Array
    by_entry: Array
    unit: Array


class Rules(NamedTuple):
    """How to grow.

    Attributes:
        exact: Whether to use the hypergeometric variance of the log-rank test in place of the Poisson one.
        focus: The cause, from 1, on whose incidence to split; or 0 to split on the hazards of all causes.
        significant: The statistic that a column's best cut must exceed. Otherwise the column offers a random cut.
            With 0 it always offers its best.
    """

    min_size: float
    max_columns: int
    max_depth: int
    bootstrap: bool
    exact: bool
    focus: int
    significant: float


class NodeTable(NamedTuple):
    """One node's rows, and its life table. Its event times are numbered from 1.

    Attributes:
        rows, by_entry: A tree's rows in both orders. Each node has the same range of the two.
        records: This thread's copy of them.
        stop: The node's ith row is at risk at its event times `first_in_node < m <= stop[i]`.
        slot: The training data's event time, from 1, that each of the node's is.
        ending: (1 + causes) × times: the weight censored before the next time, then that of each cause's events.
        entering: The weight that enters before the next time.
    """

    rows: Array
    by_entry: Array
    records: Array
    stop: Array
    slot: Array
    ending: Floats
    entering: Floats
    events: Floats
    at_risk: Floats


class Sums(NamedTuple):
    """What the splits of one node are scored from. There is one test for each cause that counts.

    Attributes:
        counts, competes: 1 for the `cause` that each test counts, and for those that compete with the first test's.
        histogram: The sums by code, with one output for each test.
        expected: Each test's expected events in the whole node.
        hazard, later: The cumulative hazard, and what a competing event is still to meet of it, by time.
        scores: The statistic of the cut after each code in the histogram's order.
    """

    counts: Floats
    competes: Floats
    histogram: Histogram
    expected: Floats
    hazard: Floats
    later: Floats
    scores: Floats


class Variance(NamedTuple):
    """Room for the exact variance.

    Attributes:
        terms: Tests × times × 2: the running sums of c/Y and c/Y², with c as in `growing`.
        last_row, previous_row: A linked list of the node's rows for each code.
        fenwick: Times × 2: Fenwick trees of the weight moved left, and of that weight times Σ c/Y².
    """

    terms: Floats
    last_row: Array
    previous_row: Array
    fenwick: Floats


class Scratch(NamedTuple):
    """The rest of the grower's room. `pending` holds each node's (start, end, depth), and `sizes` its size."""

    draws: Array
    columns: Array
    spare: Array
    pending: Array
    sizes: Floats
    stack: Array


class Grown(NamedTuple):
    """Room for some trees, one along the first axis of each array, as `Trees` describes them.

    `used` counts each tree's nodes, steps and bytes of `subsets`.
    """

    nodes: Array
    thresholds: Floats
    statistics: Floats
    step_keys: Array
    step_hazards: Floats
    subsets: Array
    used: Array


def allocate(
    data: TrainingRows, rules: Rules, causes: int, trees: int
) -> tuple[NodeTable, Sums, Variance, Scratch, Grown]:
    """Room for one thread to grow `trees` trees."""
    rows, events = len(data.records), int(np.count_nonzero(data.records["cause"]))
    times, tests = int(data.records["stop"][-1]) + 2, 1 if rules.focus else causes
    histogram = empty_histogram(data.columns, tests)
    codes = len(histogram.order)
    leaves = max(int(min(rows, data.records["size"].sum() / rules.min_size + 1, 2.0 ** min(rules.max_depth, 40))), 1)
    subset_bytes = int(data.columns.n_codes[data.columns.is_categorical].max(initial=-1)) // 8 + 1

    def indices(*shape: int) -> Array:
        # Unsigned, which spares compiled code the test for a negative index.
        return np.empty(shape, dtype=np.uint32)

    counted = np.eye(causes + 1)[[rules.focus] if rules.focus else slice(1, None)]
    table = NodeTable(
        rows=indices(rows + 1),
        by_entry=indices(rows + 1),
        records=_aligned_copy(data.records),
        stop=indices(rows),
        slot=indices(times),
        ending=np.empty((causes + 1, times)),
        entering=np.zeros(times),
        events=np.empty(times),
        at_risk=np.empty(times),
    )
    sums = Sums(
        counts=counted,
        competes=(np.arange(causes + 1) > 0) - counted[0],
        histogram=histogram,
        expected=np.empty(tests),
        hazard=np.zeros(times),
        later=np.zeros(times),
        scores=np.empty(codes),
    )
    variance = Variance(np.zeros((tests, times, 2)), indices(codes), indices(rows), np.empty((times, 2)))
    scratch = Scratch(
        draws=indices(int(data.unit.max()) + 1),
        columns=indices(len(data.columns.n_codes)),
        spare=indices(rows + 1),
        pending=np.empty((2 * leaves, 3), dtype=np.int64),
        sizes=np.empty(2 * leaves),
        stack=np.empty(leaves + 1, dtype=np.int64),
    )
    grown = Grown(
        nodes=np.empty((trees, 2 * leaves, 4), dtype=np.int32),
        thresholds=np.zeros((trees, 2 * leaves)),
        statistics=np.empty((trees, 2 * leaves)),
        step_keys=indices(trees, events),
        step_hazards=np.empty((trees, events)),
        subsets=np.empty((trees, leaves * subset_bytes), dtype=np.uint8),
        used=np.zeros((trees, 3), dtype=np.int64),
    )
    return table, sums, variance, scratch, grown


def _aligned_copy(records: Array) -> Array:
    """A copy in which no record lies across two cache lines."""
    room = np.empty(records.nbytes + RECORD.itemsize, dtype=np.uint8)
    aligned = room[-room.ctypes.data % RECORD.itemsize :][: records.nbytes]
    aligned[:] = records.view(np.uint8)
    return aligned.view(RECORD)
