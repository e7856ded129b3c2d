"""Which times count as the same time, wherever they lie and in whatever precision they come."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset.data.timeline import as_written
from riskset_plugins import Cox
from support import close

EPOCH = 1.7e9


@pytest.mark.parametrize(
    "move",
    [
        lambda t: t.replace(11, 9999999999),
        lambda t: (t / 7).replace(11 / 7, 9999999999),
        lambda t: EPOCH + 10 * t,
        lambda t: EPOCH + t / 1000,
        lambda t: 1e15 + t,
    ],
)
def test_neither_a_far_time_nor_a_far_origin_merges_other_times(A, move):
    close(Cox(formula="x").fit(A, rs.Outcome(move(A.time), A.event)).coef_, 0.962967)


@given(
    st.lists(st.integers(1, 500), min_size=4, max_size=300, unique=True),
    st.sampled_from([0, 2020, EPOCH]),
    st.sampled_from([1e-9, 0.1, 1, 1 / 7, 86_400]),
)
def test_ranks_depend_on_neither_origin_nor_unit_nor_one_far_time(days, origin, unit):
    days = np.array(days)
    times = (origin + np.append(days / 3, 1e13)) * unit
    assert rs.Outcome(times, np.ones(len(times))).rank.tolist() == [*days.argsort().argsort(), len(days)]


def test_rounding_is_tied_beside_a_far_time_and_with_nothing_else_to_go_by():
    assert rs.Outcome([0.1 + 0.2, 0.3], [1, 1]).rank.tolist() == [0, 0]
    times = [2015.3 - 2015.1, 0.2, 0.5, 0.7, 0.9, 9999999999]
    assert rs.Outcome(times, np.ones(6)).rank.tolist() == [0, 0, 1, 2, 3, 4]


def test_follow_up_ends_where_it_does_at_a_far_origin(A):
    y = rs.Outcome(EPOCH + A.time, A.event)
    cox = Cox(formula="x").fit(A, y)
    for ask in (rs.kaplan_meier(y).at, lambda times: cox.predict_survival(A[:1], times).values):
        with pytest.warns(rs.FollowUpWarning):
            assert np.isnan(ask([EPOCH + 11, EPOCH + 12])).tolist() == [[False, True]]


def test_a_last_time_that_was_tied_with_a_smaller_one_is_within_follow_up():
    close(rs.kaplan_meier(rs.Outcome([1, 2, 3, 4, 4 + 1e-10], [1, 0, 0, 0, 0])).at(4 + 1e-10), 0.8)


def test_curves_at_chosen_times_tell_them_apart_at_a_far_origin():
    curves = rs.Curves.survival(1.7e12 + np.arange(3), [0.9, 0.8, 0.7])
    close(curves.at(1.7e12 + np.arange(3)), [0.9, 0.8, 0.7])


@pytest.mark.parametrize(("origin", "last"), [(0, 9999999999), (EPOCH, 11)])
def test_follow_up_is_cut_beside_a_far_time_and_at_a_far_origin(A, origin, last):
    y = rs.Outcome(origin + A.time.replace(11, last), A.event)
    rows, split = rs.split_follow_up(A[["x"]], y, origin + np.array([3, 6]))
    assert len(rows) == 19
    close(Cox(formula="x").fit(rows, split).coef_, 0.962967)
    rows, split = rs.add_exposure(A[["x"]], y, "treated", np.full(10, origin + 4))
    assert rows.treated.tolist() == (split.time > origin + 4).tolist()


def test_a_predictor_is_not_taken_for_the_time_because_one_time_is_far(A):
    y = rs.Outcome(EPOCH + 10 * A.time, A.event)
    close(Cox().fit({"born": EPOCH + A.x}, y).coef_, 0.962967)
    with pytest.raises(rs.DataError, match="own time"):
        Cox().fit({"copy": (A.time / 7 + 2020).astype("float32")}, rs.Outcome(A.time / 7 + 2020, A.event))


@pytest.mark.parametrize("stored", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("asked", [np.float32, np.float64])
def test_single_precision_times_step_at_the_decimals_that_they_stand_for(stored, asked):
    y = rs.Outcome(np.array([0.1, 0.2, 0.7, 0.9], stored), [1, 1, 1, 0])
    close(rs.kaplan_meier(y).at(np.array([0.1, 0.2, 0.7, 0.9], asked)), [0.75, 0.5, 0.25, 0.25])


def test_single_precision_entries_and_exposures_tie_with_double_precision_times():
    y = rs.Outcome([0.7, 1, 1], [1, 0, 0], entry=np.float32([0, 0, 0.7]))
    close(rs.kaplan_meier(y).at(0.8), 0.5)
    y, at = rs.Outcome([0.7, 1], [1, 0], subject=[1, 2]), np.float32([0.7, 0.7])
    assert rs.add_exposure(None, y, "treated", at)[0].treated.tolist() == [0, 0, 1]
    measured = {"id": [1, 2], "day": at, "dose": [5, 5]}
    assert rs.add_measurements({"dose": [0, 0]}, y, measured, subject="id", time="day")[0].dose.tolist() == [0, 0, 5]


def test_single_precision_is_read_as_numpy_prints_it():
    times = np.exp(np.random.default_rng(0).uniform(-12, 12, 5_000)).astype(np.float32)
    np.testing.assert_allclose(as_written(times), times.astype(str).astype(float), rtol=1e-15)
