"""The library that holds a table, and the names of its columns, change no result."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox
from support import Recorder, close


def as_polars(frame):
    enums = {name: pl.Enum(frame[name].cat.categories) for name in frame.select_dtypes("category")}
    columns = {name: [None if pd.isna(value) else value for value in frame[name]] for name in frame}
    return pl.DataFrame({name: pl.Series(values, dtype=enums.get(name)) for name, values in columns.items()})


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable pandas": lambda frame: frame.convert_dtypes(),
    "Arrow-backed pandas": lambda frame: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": as_polars,
    "lazy polars": lambda frame: as_polars(frame).lazy(),
    "pyarrow": as_arrow,
    "chunked pyarrow": lambda frame: pa.concat_tables(
        [as_arrow(frame[:4]), as_arrow(frame[4:])], promote_options="default"
    ),
    "record batch": lambda frame: as_arrow(frame).to_batches()[0],
}
libraries = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


@given(
    st.lists(
        st.text(max_size=4) | st.sampled_from(["`", "a`b", "x:y", "1", ".", "I", "_0", "e0"]),
        min_size=6,
        max_size=6,
        unique=True,
    ),
    st.sampled_from(list(LIBRARIES)),
    st.sampled_from(list(LIBRARIES)),
    st.sampled_from([None, ".", "ns({0}, df=2) + scale({1}) * {2} + I(({0} > 0) + ({3} > 0)) + C({4}, contr.sum)"]),
    st.integers(0, 2**32 - 1),
)
@pytest.mark.filterwarnings("ignore::riskset.DataWarning")
def test_neither_names_nor_library_change_a_result(names, fit_with, predict_with, formula, seed):
    random, n = np.random.default_rng(seed), 200
    X = pd.DataFrame(
        {
            "real": random.normal(size=n),
            "whole": pd.array(random.integers(9, size=n), "Int64"),
            "text": random.choice(["b", "a", "c"], n),
            "flag": pd.array(random.random(n) < 0.5, "boolean"),
            "declared": pd.Categorical(random.choice(["low", "high"], n), ["low", "unused", "high"]),
            "stratum": random.choice(["s", "t"], n),
        }
    ).mask(random.random((n, 6)) < 0.02)
    y = rs.Outcome(random.exponential(size=n), random.random(n) < 0.8)

    def results(columns, to_fit, to_predict):
        table, quoted = X.set_axis(columns, axis=1), [f"`{name.replace('`', '``')}`" for name in columns]
        cox = Cox(formula=formula and formula.format(*quoted), strata=columns[5], missing="drop").fit(to_fit(table), y)
        curves = cox.predict_survival(to_predict(table[table.columns[::-1]]), [0.3])
        return np.concatenate([cox.coef_, cox.se_, curves.values[:, 0]])

    close(
        results(names, LIBRARIES[fit_with], LIBRARIES[predict_with]),
        results(list(X), LIBRARIES["pandas"], LIBRARIES["pandas"]),
        1e-11,
    )


@libraries
def test_columns_are_matched_by_name_in_every_library(A, y, convert):
    cox = Cox().fit(convert(A[["x", "z"]]), y)
    close(cox.predict_survival(convert(pd.DataFrame({"z": [0] * 5, "x": [1] * 5})), [5]).values, [0.497278] * 5)


@pytest.mark.parametrize("name", [name for name in LIBRARIES if "polars" not in name])
def test_categories_that_are_numbers_get_indicators_in_the_declared_order(y, name):
    X = pd.DataFrame({"k": pd.Categorical([1, 2, 3, None, 2, 3, 1, 2, 3, 1], [3, 1, 2])})
    model = Recorder(missing="keep").fit(LIBRARIES[name](X), y)
    assert model.columns_ == ("k[T.1]", "k[T.2]")
    close(model.X_[:4], [[1, 0], [0, 1], [0, 0], [np.nan, np.nan]])


@pytest.mark.parametrize("make", [pa.array, lambda values: pa.chunked_array([values]), pl.Series, pd.Index, pd.array])
def test_an_outcome_takes_the_columns_of_every_library(A, make):
    y = rs.Outcome(make(A.time.tolist()), make(A.event.map({0: "alive", 1: "dead"}).tolist()), censored="alive")
    close(Cox().fit(A[["x"]], y).coef_, 0.962967)


@libraries
def test_long_identifiers_beside_a_gap_stay_apart(A, convert):
    ids = pd.array([10**17 + (g == "b") for g in A.g] + [None], "Int64")
    X, y = pd.DataFrame({"x": [*A.x, 0], "id": ids}), rs.Outcome([*A.time, 4], [*A.event, 1])
    with pytest.warns(rs.DataWarning, match="id is missing in 1"):
        close(Cox(strata="id", missing="drop").fit(convert(X), y).coef_, 0.707239)


@pytest.mark.parametrize(
    "time",
    [
        np.array([np.timedelta64(1, "D"), np.timedelta64(2, "h")], dtype=object),
        [np.timedelta64(1, "D"), 2],
        pd.Categorical(pd.to_timedelta([1, 2], "D")),
        pl.Series([datetime.timedelta(1), datetime.timedelta(2)]),
        pa.array([1, 2], pa.duration("ns")),
        pd.Series([1, 2], dtype="duration[s][pyarrow]"),
    ],
)
def test_durations_of_every_kind_are_refused_as_times_and_predictors(time):
    with pytest.raises(rs.DataError, match="dates or durations"):
        rs.Outcome(time, [1, 1])
    with pytest.raises(rs.DataError, match="dates or durations"):
        Recorder().fit({"x": [5, 3]}, rs.Outcome([1, 2], [1, 1])).predict({"x": time})


@pytest.mark.parametrize("wrap", [lambda x: x.to_numpy()[:, None], pd.DataFrame, lambda x: pl.DataFrame(x.to_numpy())])
def test_risk_scores_may_be_a_table_of_one_column(A, y, wrap):
    close(rs.metrics.concordance(y, wrap(A.x)).value, 0.757143)


@pytest.mark.parametrize("convert", [pd.to_datetime, list, pl.Series, lambda dates: np.array(dates, "M8[ns]")])
def test_dates_can_name_groups_and_strata(A, y, convert):
    cohorts = [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]
    dates = convert([cohorts[g == "b"] for g in A.g])
    curves = rs.kaplan_meier(y, by=dates)
    assert list(curves.labels) == cohorts
    close(curves.at(3), [0.8, 0.6])
    close(Cox(strata="g").fit({"x": A.x, "g": dates}, y).coef_, 0.707239)


@pytest.mark.parametrize("formula", [None, "x + g"])
def test_indicators_that_would_fill_the_memory_are_refused_first(formula):
    rows = np.arange(300_000)
    X, y = {"x": rows % 7, "g": pd.Categorical(rows % 1000)}, rs.Outcome(rows % 99 + 1, rows % 3 > 0)
    with pytest.raises(rs.DataError, match="1,000 columns.* 2.4 GB.*strata"):
        Cox(formula=formula).fit(X, y)


@pytest.mark.parametrize("index_name", [None, "patient"])
def test_a_pandas_index_is_no_predictor_in_arrow(A, y, index_name):
    table = pa.Table.from_pandas(A[["x"]].set_axis(pd.Index([3, 1, 4, 15, 9, 2, 6, 5, 35, 8], name=index_name)))
    cox = Cox().fit(table, y)
    assert cox.columns_ == ("x",)
    close(cox.coef_, 0.962967)
