import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from support import close


def test_without_entry_rows_are_at_risk_from_zero(y):
    assert not y.has_entry
    assert y.entry.tolist() == [0] * 10
    assert y.weight.tolist() == [1] * 10
    assert (len(y), y.shape, y.causes, y.event.sum()) == (10, (10,), (1,), 7)


@pytest.mark.parametrize(
    ("convert", "censored"),
    [
        (lambda e: e, {}),
        (lambda e: e.astype(bool), {}),
        (lambda e: e.astype(float).tolist(), {}),
        (lambda e: e.astype("Int64"), {}),
        (lambda e: e.astype("boolean"), {}),
        (lambda e: e.astype("category"), {}),
        (lambda e: pl.Series(e.to_numpy() > 0), {}),
        (lambda e: e + 1, {"censored": 1}),
        (lambda e: e == 0, {"censored": True}),
        (lambda e: e.map({0: "alive", 1: "dead"}), {"censored": "alive"}),
        (lambda e: pl.Series(e.map({0: "alive", 1: "dead"}).tolist(), dtype=pl.Categorical), {"censored": "alive"}),
        (
            lambda e: e.map({1: "dead"}).fillna(pd.Series({3: "lost", 7: "alive", 9: "alive"})),
            {"censored": ["lost", "alive"]},
        ),
    ],
)
def test_every_event_coding_gives_the_same_events(A, convert, censored):
    y = rs.Outcome(A.time, convert(A.event), **censored)
    assert y.event.tolist() == (A.event == 1).tolist()
    assert len(y.causes) == 1


def test_codes_one_and_two_are_never_guessed_at(A):
    with pytest.raises(rs.DataError, match="values 1 and 2"):
        rs.Outcome(A.time, A.event + 1)
    assert rs.Outcome(A.time, A.event + 1, censored=None).causes == (1, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda A: {"time": A.time - 3}, "time is negative in row 1 "),
        (lambda A: {"time": A.time.where(A.index != 4).rename("days")}, r"'days'\) is missing in row 5 "),
        (lambda A: {"time": A.time.replace(11, np.inf)}, "infinite in row 10"),
        (lambda A: {"time": np.ma.masked_equal(A.time.to_numpy(), 5)}, "missing in row 5 "),
        (lambda A: {"time": pd.Timestamp("2020-01-01") + pd.to_timedelta(A.time, "D")}, "dates.*numbers"),
        (lambda A: {"time": pd.to_timedelta(A.time, "D")}, "durations.*numbers"),
        (lambda A: {"time": [*A.time[:9], "n.d."]}, "'n.d.' in row 10"),
        (lambda A: {"time": A[["time", "x"]]}, "one column"),
        (lambda A: {"event": A.event[:9].to_numpy()}, "9 rows, but time has 10"),
        (lambda A: {"event": A.x}, "swapped"),
        (lambda A: {"event": A.g}, "censored=<label>"),
        (lambda A: {"event": A.g, "censored": "A"}, "Did you mean 'a'"),
        (lambda A: {"event": A.event.astype("Int64").where(A.index > 0)}, "missing in row 1 "),
        (lambda A: {"event": A.event[::-1]}, "index of event differs"),
        (lambda A: {"entry": A.entry.where(A.index > 0, 2)}, "not before time in row 1 "),
        (lambda A: {"weight": -A.w}, "negative"),
        (lambda A: {"weight": 0 * A.w}, "0 in every row"),
        (lambda A: {"subject": A.g}, "subject 'a'.*overlap"),
        (lambda A: {"subject": A.g, "entry": A.entry}, "overlap"),
        (lambda A: {"time": [], "event": []}, "no rows"),
    ],
)
def test_bad_input_names_its_cause(A, change, message):
    with pytest.raises(rs.DataError, match=message):
        rs.Outcome(**{"time": A.time, "event": A.event} | change(A))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
def test_times_equal_but_for_rounding_are_tied_in_any_unit(unit):
    y = rs.Outcome(np.array([0.1 + 0.2, 0.3, 0.5, 0.7]) * unit, [1, 0, 1, 0])
    assert len(set(y.time)) == 3
    close(rs.kaplan_meier(y).at(0.4 * unit), 0.75)


def test_entry_that_differs_from_an_event_time_by_rounding_is_not_at_risk_there():
    y = rs.Outcome([0.1 + 0.2, 1, 1], [1, 0, 0], entry=[0, 0, 0.3])
    close(rs.kaplan_meier(y).at(0.5), 0.5)


def test_for_cause_remembers_the_other_causes(D, causes):
    second = causes.for_cause(2)
    assert (second.causes, second.competing) == ((2,), (1,))
    assert second.event.tolist() == (D.code == 2).tolist()
    assert second.censored.tolist() == (D.code == 0).tolist()
    assert second.any_cause().event.tolist() == (D.code > 0).tolist()
    with pytest.raises(rs.DataError, match="no cause 3"):
        causes.for_cause(3)


def test_cause_counts_along_the_labels():
    y = rs.Outcome([1, 2, 3, 4], ["relapse", "none", "death", "relapse"], censored="none")
    assert (y.causes, y.cause.tolist()) == (("death", "relapse"), [2, 0, 1, 2])


def test_a_subset_keeps_all_causes(causes):
    subset = causes[np.array([0, 1]), ...]
    assert (subset.causes, subset.time.tolist()) == ((1, 2), [1, 2])
    assert pickle.loads(pickle.dumps(causes[2:4])).cause.tolist() == [2, 0]


def test_only_a_subjects_last_row_is_a_censoring():
    y = rs.Outcome([5, 2, 3], [0, 0, 1], entry=[2, 0, 0], subject=["a", "a", "b"])
    assert y.censored.tolist() == [True, False, False]
    assert y.cluster.tolist() == ["a", "a", "b"]
    assert (y.is_split, y.is_recurrent, y.needs_robust_variance) == (True, False, False)


def test_a_subject_stays_in_one_cluster():
    with pytest.raises(rs.DataError, match="different clusters"):
        rs.Outcome([2, 5], [0, 1], entry=[0, 2], subject=[1, 1], cluster=[1, 2])


def test_large_identifiers_stay_distinct():
    assert not rs.Outcome([1, 2], [1, 1], subject=[2**60, 2**60 + 1]).is_split


def test_later_changes_to_the_input_do_not_reach_the_outcome():
    time, weight = np.array([1.0, 2.0]), np.array([1.0, 2.0])
    y = rs.Outcome(time, [1, 0], weight=weight)
    time[0] = weight[0] = 9
    assert (y.time[0], y.weight[0]) == (1, 1)


@pytest.mark.parametrize("codes", [[1, 2, 3], [-1, 1, 1], [2, 3, 3], [-1, -1, -1]])
def test_codes_without_a_zero_are_never_guessed_at(codes):
    with pytest.raises(rs.DataError, match=f"no 0. Pass censored={codes[0]} "):
        rs.Outcome([1, 2, 3], codes)
    assert rs.Outcome([1, 2, 3], codes, censored=codes[0]).censored[0]
    assert rs.Outcome([1, 2, 3], codes, censored=None).event.all()


@pytest.mark.parametrize(
    ("event", "censored", "absent"),
    [
        (pd.Categorical(["relapse"] * 4, ["alive", "relapse", "death"]), {"censored": "alive"}, "death"),
        (pl.Series(["relapse"] * 4, dtype=pl.Enum(["alive", "relapse", "death"])), {"censored": "alive"}, "death"),
        (pd.Categorical([2] * 4, [0, 2, 1]), {}, 1),
    ],
)
def test_declared_levels_that_a_subgroup_lacks_give_no_censoring_and_no_incidence(event, censored, absent):
    y = rs.Outcome([1, 2, 3, 4], event, **censored)
    assert not y.censored.any()
    close(rs.aalen_johansen(y, cause=absent).at([1, 4]), [0, 0])
    close(rs.aalen_johansen(y, cause=y.causes[0]).at([1, 4]), [0.25, 1])


@pytest.mark.parametrize(
    "name", ["cox", "time-varying-cox", "lasso", "fine-gray", "tree", "forest", "incidence-forest"]
)
def test_no_model_of_predictors_is_fitted_without_events(A, name):
    with pytest.raises(rs.DataError, match="has no events, so there is no hazard to model"):
        rs.create(name).fit(A[["x"]], rs.Outcome(A.time, 0 * A.event))


def test_a_cause_without_events_cannot_be_the_only_one_modelled(D, causes):
    first = (D.code < 2).to_numpy()
    with pytest.raises(rs.DataError, match="has no events"):
        rs.create("fine-gray", cause=2).fit(D[["x"]][first], causes[first])
    censored = (D.code == 0).to_numpy()
    with pytest.raises(rs.DataError, match="has no events"):
        rs.CauseSpecific(rs.create("cox")).fit(D[["x"]][censored], causes[censored])
    baseline = rs.CauseSpecific(rs.create("kaplan-meier")).fit(None, causes[censored])
    close(baseline.predict_survival(None, [5]).values, 1)


@pytest.mark.parametrize(("column", "reason"), [("event", "only with each other"), ("time", "rows that end when")])
def test_a_stratum_that_is_the_outcome_is_refused_as_a_stratum(A, y, column, reason):
    with pytest.raises(rs.DataError, match=f"The stratum '{column}' .*{reason}"):
        rs.create("cox", formula="x", strata=column).fit(A, y)


def test_durations_in_an_array_of_objects_are_refused_like_any_others():
    durations = np.array([np.timedelta64(1, "D"), np.timedelta64(2, "h")], dtype=object)
    with pytest.raises(rs.DataError, match="dates or durations"):
        rs.Outcome(durations, [1, 1])
