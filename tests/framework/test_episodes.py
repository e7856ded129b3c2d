import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox
from support import close, survival_data


def rows_of(X, y, *columns):
    return list(
        zip(
            y.subject.tolist(),
            y.entry.tolist(),
            y.time.tolist(),
            y.cause.tolist(),
            *(X[c] for c in columns),
            strict=True,
        )
    )


def test_splitting_changes_no_fit(A, y):
    X, split = rs.split_follow_up(A[["x"]], y, [3, 6])
    assert (len(split), list(X.period.cat.categories)) == (19, ["0-3", "3-6", "6+"])
    close(Cox(formula="x").fit(X, split).coef_, 0.962967)
    close(Cox(formula="x", robust=True).fit(X, split).se_, 0.435809)


def test_each_period_gets_the_hazard_ratio_of_its_own_follow_up(A, y):
    X, split = rs.split_follow_up(A[["x"]], y, [4])
    early, late = rs.Outcome(np.minimum(A.time, 4), A.event * (A.time <= 4)), y[A.time > 4]
    expected = [Cox().fit(A[["x"]], early).coef_, Cox().fit(A[["x"]][A.time > 4], late).coef_]
    close(Cox(formula="x:period").fit(X, split).coef_, expected, 1e-9)


@given(survival_data(causes=2), st.lists(st.floats(0, 20), min_size=1, max_size=4))
def test_splitting_keeps_every_event_and_all_time_at_risk(data, cuts):
    _, split = rs.split_follow_up(data.X, data.y, cuts)
    close(np.bincount(split.subject, split.time - split.entry), data.y.time - data.y.entry, 1e-4)
    assert (split.time > split.entry).all()
    assert np.bincount(split.subject, split.cause).tolist() == data.code.tolist()
    assert split.censored.sum() == (data.code == 0).sum()


def test_exposure_starts_only_after_its_time():
    y = rs.Outcome([5, 5, 5, 0.3, 5], [1, 1, 1, 1, 0])
    X, split = rs.add_exposure(None, y, "treated", at=[2, np.nan, 5, 0.1 + 0.2, 0])
    expected = [(0, 0, 2, 0, 0), (0, 2, 5, 1, 1), (1, 0, 5, 1, 0), (2, 0, 5, 1, 0), (3, 0, 0.3, 1, 0), (4, 0, 5, 0, 1)]
    assert rows_of(X, split, "treated") == expected
    X, split = rs.add_exposure(None, y[:1], "treated", at=[2], lag=1)
    assert rows_of(X, split, "treated") == [(0, 0, 3, 0, 0), (0, 3, 5, 1, 1)]


def test_measurements_are_carried_forward_and_never_back():
    y = rs.Outcome([10, 4], [1, 0], subject=["a", "b"])
    visits = pd.DataFrame(
        {
            "id": list("aabaa"),
            "day": [6, -1, 2, 3, 10],
            "bp": [3, 1, 7, np.nan, 9],
            "dose": [np.nan, np.nan, "hi", "hi", "no"],
        }
    )
    X, split = rs.add_measurements({"dose": ["low", "low"]}, y, visits, subject="id", time="day")
    assert rows_of(X.fillna(-1), split, "bp", "dose") == [
        ("a", 0, 3, 0, 1, "low"),
        ("a", 3, 6, 0, 1, "hi"),
        ("a", 6, 10, 1, 3, "hi"),
        ("b", 0, 2, 0, -1, "low"),
        ("b", 2, 4, 0, 7, "hi"),
    ]
    X, split = rs.add_measurements(None, y, visits[["id", "day", "bp"]], subject="id", time="day", lag=5)
    assert rows_of(X.fillna(-1), split, "bp")[:2] == [("a", 0, 4, 0, -1), ("a", 4, 8, 0, 1)]


@pytest.mark.parametrize(
    ("visits", "message"),
    [
        ({"id": [1, 3], "t": [0, 0], "v": [1, 2]}, "row 2 .*not in the outcome"),
        ({"id": [1, 1], "t": [0, 0], "v": [1, 2]}, "different values"),
    ],
)
def test_unusable_measurements_are_refused(visits, message):
    with pytest.raises(rs.DataError, match=message):
        rs.add_measurements(None, rs.Outcome([3, 4], [1, 0], subject=[1, 2]), visits, subject="id", time="t")


def test_immortal_time_looks_protective_only_when_coded_as_fixed():
    random = np.random.default_rng(0)
    death, wait = random.exponential(300, 2000), random.exponential(200, 2000)
    y = rs.Outcome(death, np.ones(2000))
    assert Cox().fit({"treated": wait < death}, y).summary().upper.item() < 0.4
    varying = Cox().fit(*rs.add_exposure(None, y, "treated", at=wait)).summary()
    assert varying.lower.item() < 1 < varying.upper.item()


def test_a_categorical_measurement_stays_categorical():
    baseline = pd.DataFrame({"stage": pd.Categorical([3], [3, 1])})
    y, visits = rs.Outcome([5], [1], subject=[1]), {"id": [1], "t": [2], "stage": [2]}
    stage = rs.add_measurements(baseline, y, visits, subject="id", time="t")[0].stage
    assert (list(stage), list(stage.cat.categories)) == ([3, 2], [3, 1, 2])
