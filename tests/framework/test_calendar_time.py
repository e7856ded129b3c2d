"""Splitting by date, scoring conditional curves, and predicting from the time already survived."""

import io
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import close, riskset

# Ten days before the cut-off for the first four, then on it, then after it.
STARTS = pd.to_datetime(["2024-01-01"] * 4 + ["2024-01-11", "2024-01-20"])
Y = rs.Outcome([4, 10, 15, 30, 6, 3], ["a", "b", "a", "-", "b", "a"], censored="-", weight=[1, 2, 3, 4, 5, 6])
TABLES = [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict, lambda columns: np.array([columns["row"]]).T]


@pytest.mark.parametrize("make", TABLES)
def test_training_rows_are_censored_at_the_cut_off_and_test_rows_enter_at_it(make):
    X_train, X_test, train, test = split = rs.split_by_date(
        make({"row": range(6)}), Y, STARTS, "2024-01-11", unit="days"
    )
    rows = [np.ravel(X if isinstance(X, np.ndarray) else X["row"]).tolist() for X in (X_train, X_test)]
    assert rows == [[0, 1, 2, 3], [2, 3, 4, 5]]
    assert (train.time.tolist(), train.cause.tolist(), train.has_entry) == ([4, 10, 10, 10], [1, 2, 0, 0], False)
    assert (test.time.tolist(), test.cause.tolist(), test.weight.tolist()) == (
        [15, 30, 6, 3],
        [1, 0, 2, 1],
        [3, 4, 5, 6],
    )
    assert (split.given.tolist(), train.causes) == ([10, 10, 0, 0], ("a", "b"))


def test_dates_and_numbers_in_any_unit_give_the_same_split():
    in_years = rs.Outcome(Y.time / 365.25, Y.cause)
    by_date = rs.split_by_date(None, in_years, pl.Series(STARTS.date.tolist()), date(2024, 1, 11), unit="years")
    by_number = rs.split_by_date(None, in_years, 2024 + (STARTS.day.to_numpy() - 1) / 365.25, 2024 + 10 / 365.25)
    for split in (by_date, by_number):
        close(split.y_train.time * 365.25, [4, 10, 10, 10], 1e-9)
        assert split.y_train.cause.tolist() == [1, 2, 0, 0]


@pytest.mark.parametrize("make", [pd.Series, lambda dates: pl.from_pandas(pd.Series(dates))])
@pytest.mark.parametrize("cutoff", ["2024-04-10", pd.Timestamp("2024-04-09 22:00", tz="UTC")])
def test_days_are_counted_on_the_clock_of_the_starts_time_zone(make, cutoff):
    starts = pd.to_datetime(["2024-03-21", "2024-03-21"]).tz_localize("Europe/Berlin")  # The clocks change on the 31st.
    split = rs.split_by_date(None, rs.Outcome([20, 30], [1, 1]), make(starts), cutoff, unit="days")
    assert (split.y_train.event.tolist(), split.given.tolist()) == ([True, False], [20])


def test_a_record_may_spell_a_level_as_a_number_and_hold_lists():
    sample = load("rossi")
    X = sample.X[["age", "prio"]].assign(plan=(100 + sample.X.fin).astype(str).astype("category"))
    model = Cox(unseen="missing", missing="impute").fit(X, sample.y)
    record = {"age": 0, "prio": 0, "tags": ["new"]}
    close([model.predict(record | {"plan": plan})[0] for plan in (100, 101)], [0, model.coef_[-1]], 1e-12)


def test_the_two_sides_share_out_start_stop_rows_time_at_risk_and_events():
    y = load("stanford").y
    split = rs.split_by_date(None, y, y.subject_codes * 10, 600)
    sides = (split.y_train, split.y_test)
    close(sum((side.time - side.entry).sum() for side in sides), (y.time - y.entry).sum(), 1e-12)
    assert sum(side.event.sum() for side in sides) == y.event.sum()


@pytest.mark.parametrize(
    ("start", "cutoff", "unit", "says"),
    [
        (STARTS, "2024-01-11", None, "say in which unit"),
        (STARTS, "11/01/2024", "days", "such as"),
        (STARTS, 2024, "days", "must be one too"),
        (STARTS, "2030-01-01", "days", "at risk after"),
        (STARTS, "2020-01-01", "days", "at risk before"),
        (STARTS.astype(str), "2024-01-11", "days", "not text"),
        (STARTS[:3], "2024-01-11", "days", "has 3 rows"),
        (range(6), "2024-01-11", None, "must be a number"),
    ],
)
def test_an_unclear_split_is_refused(start, cutoff, unit, says):
    with pytest.raises(rs.DataError, match=says):
        rs.split_by_date(None, Y, start, cutoff, unit=unit)


def scores(y, curves, time):
    metrics = rs.metrics
    found = [metrics.brier(y, curves), metrics.auc(y, curves, time), metrics.calibration(y, curves, time, groups=3)]
    found.append(metrics.concordance(y, curves, True, time))
    return np.hstack([[np.ravel(each.value), np.ravel(each.se)] for each in found])


def test_remaining_curves_are_scored_on_the_time_since():
    sample = load("two-causes+entry")
    y, model = sample.y, rs.CauseSpecific(Cox()).fit(sample.X, sample.y)
    curves = model.predict_incidence(sample.X, cause=2, given=y.entry, extend=True).remaining().select([4])
    by_hand = rs.Outcome(y.time - y.entry, y.cause), rs.Curves.incidence([4], curves.values, 2)
    close(scores(y, curves, 4), scores(*by_hand, 4), 1e-9)
    with pytest.raises(rs.DataError, match="must count time from 0"):
        rs.metrics.brier(by_hand[0], curves)
    with pytest.raises(rs.DataError, match="remaining"):
        rs.metrics.brier(y, model.predict_incidence(sample.X, [19], cause=2, given=y.entry))
    with pytest.raises(rs.DataError, match="given=y.entry"):
        rs.metrics.brier(y, model.predict_incidence(sample.X, [9], cause=2, given=1))


def test_curves_from_a_landmark_are_scored_among_those_still_at_risk():
    sample = load("gbsg2")
    curves, alive = Cox().fit(sample.X, sample.y).predict_survival(sample.X, [1200], given=365), sample.y.time > 365
    close(
        scores(sample.y, curves, 1200),
        scores(sample.y[alive], rs.Curves.survival([1200], curves.values[alive]), 1200),
        1e-12,
    )
    assert f"among the {alive.sum()} rows" in str(rs.metrics.brier(sample.y, curves))


def test_predict_counts_from_the_given_column(tmp_path):
    y = rs.Outcome([1, 2, 3, 4, 5], [1, 1, 1, 1, 0])
    rs.save(rs.create("kaplan-meier").fit(None, y), model := tmp_path / "model")
    (path := tmp_path / "new.csv").write_text("id,Tenure\na,0\nb,2\nc,\n")
    finished = riskset("predict", model, path, "--given", "tenure", "--times", 1, "--median", "--restricted-mean", 2)
    table = pd.read_csv(io.StringIO(finished.stdout), skip_blank_lines=False)
    names = ["conditional survival at 1", "median time", "mean time event-free up to 2"]
    assert list(table) == [f"{name} after tenure" for name in names]
    close(table, [[0.8, 3, 1.8], [2 / 3, 2, 1 + 2 / 3], [np.nan] * 3], 1e-11)
    assert "tenure is missing in 1" in finished.stderr
    assert riskset("predict", model, path, "--median").stdout == "median time\n3\n3\n3\n"
    assert "Say what to predict" in riskset("predict", model, path).stderr
    path.write_text("tenure\n9\n2\n")
    finished = riskset("predict", model, path, "--given", "tenure", "--median")
    assert (finished.stdout.splitlines()[1:], "past the end of follow-up in row 1" in finished.stderr) == (
        ['""', "2"],
        True,
    )
    path.write_text("tenure\n1\n-2\n")
    assert "negative or infinite in row 2" in riskset("predict", model, path, "--given", "tenure", "--median").stderr
