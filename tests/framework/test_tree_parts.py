"""The shared steps of growing a tree, put together as a backend other than the forests would."""

import subprocess
import sys

import numpy as np
import pytest

from riskset import backend
from support import close


def test_the_backend_imports_numba_only_when_compiled_code_is_asked_for():
    code = "import sys, riskset_plugins, riskset.backend as b\nfor _ in 1, 2: print('numba' in sys.modules); b.descend"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "True"]
    assert all(hasattr(backend, name) for name in backend.__all__)
    assert not hasattr(backend, "no_such_name")


@pytest.fixture
def rows_and_bins():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=1000), random.integers(11, size=1000)])
    X[random.random(X.shape) < 0.1] = np.nan
    return X, backend.bin_columns(X, np.array([0, 11]), np.ones(1000), np.arange(1000), 200, 1)


@pytest.mark.parametrize("size", [5, 400])
def test_a_histogram_holds_the_sums_by_bin_in_small_and_large_nodes(rows_and_bins, size):
    (_, binned), random = rows_and_bins, np.random.default_rng(1)
    rows, histogram = random.permutation(1000)[:size].astype(np.uint32), backend.empty_histogram(binned, 2)
    for field in ("size", "gradient", "curvature"):
        histogram.by_row[field] = random.uniform(0.1, 1, (2, 1000))
    count = backend.fill_histogram(binned.codes, 0, binned.n_codes[0], rows, histogram)
    codes = binned.codes[rows, 0]
    assert histogram.order[:count].tolist() == sorted(set(codes))
    for field in ("size", "gradient", "curvature"):
        for by_row, by_code in zip(histogram.by_row[field], histogram.by_code[field], strict=True):
            close(by_code, np.bincount(codes, by_row[:size], len(by_code)), 1e-12)
    backend.clear_histogram(histogram, count)
    assert not histogram.by_code.view(np.float64).any()


@pytest.mark.parametrize("column", [0, 1])
def test_a_stored_split_sends_raw_values_where_the_partition_sent_their_codes(rows_and_bins, column):
    X, binned = rows_and_bins
    rows, goes_right, bits = np.arange(1000, dtype=np.uint32), np.zeros(1000, np.uint16), np.zeros(2, np.uint8)
    threshold = backend.threshold_between(binned, 0, 60, 61)
    if column == 0:
        backend.send_by_bin(binned.codes, 0, rows, 60, binned.n_codes[0], False, goes_right)
        expected = X[:, 0] > binned.high[60]
    else:
        backend.write_subset(bits, np.array([3, 11, 9, 0], np.uint32), 4, 1, False)
        backend.send_by_subset(binned.codes, 1, rows, bits, goes_right)
        expected = np.isin(X[:, 1], [9, 0])
    left = backend.partition_rows(rows, goes_right, np.empty_like(rows))
    assert rows[:left].tolist() == np.flatnonzero(~expected).tolist()
    assert rows[left:].tolist() == np.flatnonzero(expected).tolist()

    root, leaf = [column, 1, 0, 0 if column else backend.NO_SUBSET], [backend.LEAF, 0, 0, 0]
    nodes, levels = np.array([root, leaf, leaf], np.int32), np.array([0, 11])
    splits = backend.Splits(nodes, np.array([threshold, 0, 0]), bits, np.array([0, 3]), np.array([0, 2]), levels)
    backend.check_splits(splits, levels)
    assert np.array_equal(backend.find_leaves(X, splits)[:, 0], 1 + expected)
