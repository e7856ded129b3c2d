import tracemalloc
from functools import partial

import numpy as np
import pytest

import riskset as rs
from support import close


@pytest.fixture
def whole():
    return rs.Curves.survival([1, 2, 4], [[0.8, 0.4, 0.4], [1, 0.9, 0.7]], whole=True)


def test_whole_curves_are_right_continuous_steps(whole):
    close(whole.at([2, 0.5, 1, 1.999]), [[0.4, 1, 0.8, 0.8], [0.9, 1, 1, 1]], 0)


def test_a_quantile_that_is_not_reached_is_nan(whole):
    close(whole.quantile(0.5), [2, np.nan], 0)


def test_the_restricted_mean_is_the_area(whole):
    close(whole.restricted_mean(3), [1 + 0.8 + 0.4, 1 + 1 + 0.9], 1e-15)
    close(rs.Curves.incidence([1, 4], [0.2, 0.5], whole=True).restricted_mean(3), 0.4, 1e-15)
    with pytest.warns(rs.FollowUpWarning):
        assert np.isnan(whole.restricted_mean(5)).all()


def test_curves_at_chosen_times_know_only_those(whole):
    chosen = whole.select([3, 1])
    close(chosen.at([1]), [0.8, 1], 0)
    for ask in (lambda: chosen.at([2]), lambda: chosen.quantile(0.5), lambda: chosen.restricted_mean(1)):
        with pytest.raises(rs.DataError, match="without times="):
            ask()


def test_rows_can_be_picked_and_tabulated(whole):
    assert whole[1].to_frame().to_dict("list") == {"label": [1] * 3, "time": [1, 2, 4], "survival": [1, 0.9, 0.7]}


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([0.9], rs.DataError, "rows × 2"),
        ([90, 80], rs.DataError, r"\[0, 1\]"),
        ([0.1, 0.3], rs.EstimandError, "incidence"),
    ],
)
def test_wrapped_values_are_checked(values, error, message):
    with pytest.raises(error, match=message):
        rs.Curves.survival([1, 2], values)


@pytest.mark.parametrize("times", [[], [-1], [np.nan], ["soon"], [[1, 2]]])
def test_impossible_times_are_refused(whole, times):
    with pytest.raises(rs.DataError, match="times"):
        whole.at(times)


@pytest.mark.parametrize("name", ["cox", "fine-gray", "kaplan-meier", "aalen-johansen", "by group"])
def test_curves_too_large_with_their_intervals_are_refused_before_they_are_allocated(name):
    row = np.arange(19_000)
    X, y = {"x": np.cos(row)}, rs.Outcome(row + 1, row % 2)
    if name == "by group":
        ask = partial(rs.kaplan_meier, y, by=row % 5_000)
    else:
        ask = partial(rs.create(name).fit(X, y).predict_incidence, X, level=0.95)
    tracemalloc.start()
    try:
        with pytest.raises(rs.DataError, match="with their intervals, would take .* the limit is 2 GB"):
            ask().lower  # noqa: B018
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
