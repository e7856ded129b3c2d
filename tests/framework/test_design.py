import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from riskset_plugins import Cox
from support import Recorder, close


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.astype({"g": "category"}),
        lambda X: X.convert_dtypes(),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
        lambda X: X.to_records(index=False),
        lambda X: X.to_dict("list"),
        lambda X: pl.DataFrame(X.to_dict("list")),
        lambda X: pl.DataFrame(X.to_dict("list")).cast({"g": pl.Categorical}),
        lambda X: pl.DataFrame(X.to_dict("list")).cast({"g": pl.Enum(["a", "unused", "b"])}),
        lambda X: X.assign(g=X.g == "b"),
    ],
)
def test_every_kind_of_table_gives_the_same_fit(A, y, convert):
    X = convert(A[["x", "g"]])
    cox = Cox().fit(X, y)
    close(cox.coef_, [0.829610, 0.431030])
    close(cox.linear_predictor(X)[:2], [1.5 * 0.829610 + 0.431030, 0], 2e-6)


def test_the_first_declared_level_is_the_reference(A, y):
    cox = Cox().fit(A[["x"]].assign(g=pd.Categorical(A.g, ["b", "a"])), y)
    assert cox.columns_ == ("x", "g[T.a]")
    close(cox.coef_[1], -0.431030)
    close(cox.predict({"x": [0, 0], "g": pd.Categorical(["a", "b"])}), [-0.431030, 0])


def test_columns_are_matched_by_name(A, y):
    cox = Cox().fit(A[["x", "z"]], y)
    close(cox.coef_, [1.063297, 0.677565])
    close(cox.predict_survival(pd.DataFrame({"z": [0], "extra": ["?"], "x": [1]}), [5]).values, 0.497278)
    with pytest.raises(rs.DataError, match="no column 'z'.*Did you mean 'Z'"):
        cox.predict(pd.DataFrame({"x": [1], "Z": [0]}))


def test_columns_without_names_are_matched_by_position_and_say_so(A, y):
    cox = Cox().fit(A[["x", "z"]], y)
    with pytest.warns(rs.DataWarning, match="position: x, z"):
        close(cox.predict(np.array([[1, 0]])), 1.063297)
    with pytest.raises(rs.DataError, match="3 columns"):
        cox.predict(np.ones((1, 3)))


@pytest.mark.parametrize("options", [{}, {"strata": "g"}])
def test_an_unseen_level_or_stratum_is_an_error(A, y, options):
    cox = Cox(**options).fit(A[["x", "g"]], y)
    with pytest.raises(rs.DataError, match=r"g'? has the level 'c' in row 2"):
        cox.predict_survival({"x": [0, 0], "g": ["a", "c"]}, [3])


def test_a_table_whose_index_differs_from_the_outcomes_is_an_error(A, y):
    with pytest.raises(rs.DataError, match="index of X differs"):
        Cox().fit(A[["x"]][::-1], y)


@pytest.mark.parametrize(("column", "what"), [("time", "time"), ("event", "event")])
def test_the_outcome_among_the_predictors_is_an_error(A, y, column, what):
    for X in (A[["x", column]], A[["x", column]].to_numpy(), A[["x", column]].set_axis(["a", "b"], axis=1)):
        with pytest.raises(rs.DataError, match=f"own {what}"):
            Cox().fit(X, y)


@pytest.mark.parametrize("recode", [lambda e: 1 - e, lambda e: e + 1, lambda e: np.where(e, "dead", "alive")])
def test_a_recoded_event_column_is_found_too(recode):
    random = np.random.default_rng(0)
    event = random.integers(2, size=200)
    with pytest.raises(rs.DataError, match="'status' is the outcome's own event"):
        Cox().fit({"x": random.normal(size=200), "status": recode(event)}, rs.Outcome(random.random(200), event))


def test_the_stop_time_of_split_rows_may_be_used():
    y = rs.Outcome([2, 5, 3, 4], [0, 1, 1, 0], entry=[0, 2, 0, 0], subject=[1, 1, 2, 3])
    recorder = type("Split", (Recorder,), {"supports": rs.Supports.ENTRY})().fit({"stop": y.time}, y)
    assert recorder.X_.ravel().tolist() == [2, 5, 3, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.assign(x=X.x.where(X.index != 2)), "'x' has missing values in row 3 "),
        (lambda X: X.assign(g=X.g.where(X.index != 2)), "'g' has missing values in row 3 "),
        (lambda X: X.assign(x=X.x.replace(2, np.inf)), "x is infinite or undefined in row 3 "),
        (lambda X: X.assign(x=X.x.astype(object).replace(2, "<0.1")), "'<0.1' in row 3 "),
        (lambda X: X.assign(x=X.x.astype(str).replace("2.0", "12,5")), "'12,5' in row 3 "),
        (lambda X: X.assign(x=X.x.astype(str)), "numbers written as text"),
        (lambda X: X.assign(x=pd.Timestamp("2020-01-01")), "'x' holds dates"),
        (lambda X: X.set_axis(["x", "x"], axis=1), "several columns named x"),
        (lambda X: X[:9].to_numpy(), "9 rows, but the outcome has 10"),
        (lambda X: X.x.to_numpy(), "reshape"),
    ],
)
def test_a_bad_table_names_its_cause(A, y, change, message):
    with pytest.raises(rs.DataError, match=message):
        Cox().fit(change(A[["x", "g"]]), y)


def test_too_many_levels_are_refused():
    with pytest.raises(rs.DataError, match="1,001 levels"):
        Cox().fit({"id": [f"p{i}" for i in range(1001)]}, rs.Outcome(np.arange(1001), np.ones(1001)))


def test_dropped_rows_are_counted_and_get_nan(A, y):
    X = A[["x", "z"]].assign(x=A.x.where(A.index != 1))
    with pytest.warns(rs.DataWarning, match="1 of 10 rows were left out of the fit: x is missing in 1"):
        cox = Cox(missing="drop").fit(X[["x"]], y)
    close(cox.coef_, 1.244482)
    assert (cox.training_.rows, cox.training_.dropped, cox.training_.missing) == (9, 1, {"x": 1})
    with pytest.warns(rs.DataWarning, match="get NaN"):
        assert np.isnan(cox.predict_survival(X, [3]).values[:, 0]).tolist() == [False, True] + [False] * 8


def test_imputed_values_come_from_the_training_rows(A, y):
    X = pd.DataFrame({"x": [np.nan, 1, 1, 1, 1, 1, 1, 1, 1, 10], "g": [None, *"bbbbbaaaa"]})
    assert Recorder(missing="impute").fit(X, y).X_[0].tolist() == [2, 1]
    assert np.isnan(Recorder(missing="keep").fit(X, y).X_[0]).all()


def test_no_standard_errors_follow_imputation(A, y):
    cox = Cox(missing="impute").fit(A[["x"]].assign(x=A.x.where(A.index > 0)), y)
    assert list(cox.summary()) == ["coef", "hazard ratio"]
    for ask in (lambda: cox.se_, cox.wald_test, lambda: cox.predict_survival(A, [3], level=0.95)):
        with pytest.raises(rs.EstimandError, match="impute"):
            ask()


def test_a_design_relearns_from_a_training_fold(y):
    class Folding(Recorder):
        uses_design = True

    design = Folding(missing="impute").fit({"x": [np.nan, 1, 3, 20, 20, 20, 20, 20, 20, 20]}, y).X_
    assert (design.matrix[0, 0], design.relearn(np.arange(3)).matrix[0, 0]) == (16, 2)


@pytest.mark.parametrize(("column", "what"), [("time", "time"), ("event", "event")])
def test_the_outcome_is_still_found_after_splitting_or_with_a_gap(A, y, column, what):
    with pytest.raises(rs.DataError, match=f"own {what}"):
        Cox(formula=f"x + {column}").fit(*rs.split_follow_up(A, y, [2.5, 4, 7]))
    with pytest.raises(rs.DataError, match=f"own {what}"):
        Cox(missing="impute").fit(A[["x", column]].mask(A.x == 2), y)


def test_a_dropped_row_has_no_answer_of_any_kind(A, y):
    cox = Cox(missing="drop").fit(A[["x"]], y)
    with pytest.warns(rs.DataWarning):
        curves = cox.predict_survival({"x": [np.nan]}, level=0.9)
    assert np.isnan([curves.at(1)[0], curves.restricted_mean(1), curves.restricted_mean(5), curves.quantile(0.5)]).all()
