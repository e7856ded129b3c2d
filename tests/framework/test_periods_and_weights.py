import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_validation import load
from support import close


def test_an_event_at_a_cut_ends_that_period_and_an_entry_there_begins_the_next():
    rows = rs.person_periods(rs.Outcome([2, 3, 5], [1, 0, 2], entry=[0, 2, 1], weight=[1, 2, 3]), [2, 4])
    assert rows.cuts.tolist() == [0, 2, 4, 5]
    assert list(zip(rows.row, rows.period, rows.exposure, rows.cause, rows.weight, strict=True)) == [
        (0, 0, 2, 1, 1),
        (1, 1, 1, 0, 2),
        (2, 0, 1, 0, 3),
        (2, 1, 2, 0, 3),
        (2, 2, 1, 2, 3),
    ]


def test_a_cut_that_differs_from_a_time_by_rounding_is_that_time():
    rows = rs.person_periods(rs.Outcome([0.8, 1.5, 0], [1, 1, 1]), [0.7 + 0.1])
    assert rows.period[rows.event].tolist() == [0, 1, 0]


@given(st.integers(0, 10_000), st.integers(1, 50))
def test_person_periods_keep_all_time_at_risk_and_every_event(seed, periods):
    random = np.random.default_rng(seed)
    time = random.integers(1, 9, 20)
    y = rs.Outcome(time, np.arange(20) % 3, random.integers(0, time))
    rows = rs.person_periods(y, periods)
    assert np.bincount(rows.row, rows.exposure).tolist() == (y.time - y.entry).tolist()
    assert np.bincount(rows.row, rows.cause).tolist() == y.cause.tolist()
    assert (rows.exposure > 0).all()
    assert np.bincount(rows.period, rows.event).min() > 0


def test_censoring_weights_by_hand():
    # The event at 2 leaves first, so G(2) = 2/3.
    y = rs.Outcome([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    close(rs.censoring_weights(y, [1.5, 2.5, 4]).T, [[1] * 5, [1, 1, 0, 1.5, 1.5], [1, 1, 0, 1.5, 1.5]], 1e-12)


def test_the_weighted_share_of_a_cause_is_aalen_johansens_in_each_group():
    sample = load("two-causes+tied+weights")
    y, group = sample.y, sample.X.c.to_numpy()
    weight, case = rs.censoring_weights(y, 8, by=group), (y.cause == 2) & (y.time <= 8)
    shares = np.bincount(group, weight * case) / np.bincount(group, weight)
    close(shares, rs.aalen_johansen(y, cause=2, by=group).at(8)[:, 0], 1e-12)


@pytest.mark.parametrize(("name", "horizon", "says"), [("rossi+entry", 20, "from time 0"), ("rossi", 60, "ends in")])
def test_weights_that_do_not_exist_are_refused(name, horizon, says):
    with pytest.raises(rs.DataError, match=says):
        rs.censoring_weights(load(name).y, horizon)
