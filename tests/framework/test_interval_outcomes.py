"""`Outcome.between`, and that nothing takes the end of an interval for the time of the event."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
import riskset_validation as rv
from riskset_plugins import Cox
from riskset_validation.benchmark import run_benchmark
from support import ConstantHazard

INF = np.inf
LOWER, UPPER = [1, 0, 4, 2.5, 3, 6], [3, 2, INF, 2.5, 7, INF]
X = pd.DataFrame({"x": [0.3, -1, 0, 2, 1, -0.5]})
Y, EXACT, GROUP = rs.Outcome.between(LOWER, UPPER), rs.Outcome([3, 2, 4, 2.5, 7, 6], [1, 1, 0, 1, 1, 0]), [0, 1] * 3
CURVES = rs.Curves.survival([1, 2], [[0.9, 0.8]] * 6)


@pytest.mark.parametrize(
    "column",
    [
        list,
        np.array,
        pd.Series,
        lambda v: pd.Series(v, dtype="Float64"),
        lambda v: pd.Series(v, dtype=object),
        lambda v: pl.Series(v, dtype=pl.Float64),
    ],
)
def test_each_kind_of_row_is_read_from_any_column(column):
    y = rs.Outcome.between(column(LOWER), column(UPPER))
    assert (y.lower.tolist(), y.upper.tolist()) == (LOWER, UPPER)
    assert y.event.tolist() == [True, True, False, True, True, False]
    assert y.in_interval.tolist() == [True, True, False, False, True, False]
    assert repr(y) == "Outcome(6 rows, 4 events (3 within intervals))"


@pytest.mark.parametrize(
    ("lower", "upper", "others", "message"),
    [
        ([1, 2], [3], {}, "upper has 1 rows, but lower has 2"),
        ([], [], {}, "no rows"),
        ([1, np.nan], [3, 4], {}, "lower is missing in row 2 .* Write 0"),
        ([1, 2], [None, 4], {}, "upper is missing in row 1 .* Write np.inf"),
        ([1, 5], [3, 4], {}, "upper is before lower in row 2"),
        ([-1, 2], [3, 4], {}, "lower is negative in row 1"),
        ([1, INF], [3, INF], {}, "lower is infinite in row 2"),
        ([1, 2], [3, -INF], {}, "upper is infinite in row 2"),
        ([1, 2], [3, "never"], {}, "upper should hold numbers"),
        (pd.to_datetime(["2020-01-01"]), [3], {}, "lower holds dates"),
        ([1, 2], [3, 4], {"entry": [0]}, "entry has 1 rows"),
        ([1, 2], [3, 4], {"entry": [0, 3]}, "lower is before entry in row 2"),
        ([1, 0], [3, 4], {"entry": [0, 5]}, "does not go past entry in row 2"),
        ([1, 2], [3, INF], {"entry": [0, 2]}, "does not go past entry in row 2"),
        ([1, 2], [3, 4], {"weight": [1, -1]}, "weight is negative in row 2"),
        (pd.Series([1, 2]), pd.Series([3, 4], index=[1, 0]), {}, "index"),
        (pd.Series([1, 2]), [3, 4], {"weight": pd.Series([1, 2], index=[1, 0])}, "index"),
    ],
)
def test_bad_input_is_named(lower, upper, others, message):
    with pytest.raises(rs.DataError, match=message):
        rs.Outcome.between(lower, upper, **others)


def test_ends_that_differ_only_by_rounding_are_an_exact_time():
    y = rs.Outcome.between([0.3, 0.1 + 0.2, 1], [0.1 + 0.2, 0.3, INF])
    assert not y.has_intervals
    assert y.time.tolist() == [0.3, 0.3, 1]
    single = rs.Outcome.between(np.float32([0.1, 0.2, 0.3]), [0.1, 0.7, INF])
    assert single.lower.tolist() == [0.1, 0.2, 0.3]
    assert single.in_interval.tolist() == [False, True, False]
    assert rs.Outcome.between([0.1, 0.2], np.float32([0.1, INF])).upper.tolist() == [0.1, INF]


def test_an_outcome_with_only_exact_times_and_right_censoring_is_an_ordinary_one():
    y = rs.Outcome.between(EXACT.time, EXACT.upper)
    assert y.fingerprint == EXACT.fingerprint != Y.fingerprint
    assert rs.kaplan_meier(Y[[2, 3, 5]]).at([3]).item() == pytest.approx(2 / 3)


ROWS = st.tuples(
    st.integers(0, 3), st.integers(0, 4), st.sampled_from([0, 1, 2.5, INF]), st.booleans(), st.integers(1, 3)
)


@given(st.lists(ROWS, min_size=1, max_size=12), st.sampled_from([1, 0.1, 1e-9, 86_400]), st.randoms())
def test_any_subset_keeps_its_rows_in_any_unit(rows, unit, random):
    entry, wait, width, is_left, weight = map(np.array, zip(*rows, strict=True))
    lower = entry + wait + 1
    upper, is_left = lower + width, is_left & np.isfinite(width)
    y = rs.Outcome.between(np.where(is_left, 0, lower) * unit, upper * unit, entry * unit, weight)
    chosen = random.choices(range(len(rows)), k=5)
    found = y[chosen]
    expected = np.array([np.where(is_left, entry, lower), upper, entry])[:, chosen] * unit
    np.testing.assert_allclose([found.lower, found.upper, found.entry], expected, rtol=1e-14)
    assert found.weight.tolist() == weight[chosen].tolist()
    assert found.in_interval.tolist() == (is_left | np.isin(width, [1, 2.5]))[chosen].tolist()


@pytest.mark.parametrize("entry", [None, [0.5] * 6])
def test_the_lower_end_is_no_predictor(entry):
    with pytest.raises(rs.DataError, match="'seen' is the lower end"):
        ConstantHazard().fit(X.assign(seen=LOWER), rs.Outcome.between(LOWER, UPPER, entry))


def smooth():
    return ConstantHazard().fit(X, Y)


def cox():
    return Cox().fit(X, EXACT)


REFUSING = {
    "kaplan_meier": lambda: rs.kaplan_meier(Y),
    "nelson_aalen": lambda: rs.nelson_aalen(Y),
    "aalen_johansen": lambda: rs.aalen_johansen(Y),
    "logrank": lambda: rs.logrank(Y, GROUP),
    "gray_test": lambda: rs.gray_test(Y, GROUP),
    "restricted_mean_difference": lambda: rs.restricted_mean_difference(Y, GROUP, 2),
    "censoring_weights": lambda: rs.censoring_weights(Y, 2),
    "person_periods": lambda: rs.person_periods(Y),
    "split_follow_up": lambda: rs.split_follow_up(X, Y, [2]),
    "add_exposure": lambda: rs.add_exposure(X, Y, "on", [1] * 6),
    "add_measurements": lambda: rs.add_measurements(X, Y, {"id": [0], "t": [1]}, subject="id", time="t"),
    "split_by_date": lambda: rs.split_by_date(X, Y, [0] * 6, 3),
    "concordance": lambda: rs.metrics.concordance(Y, X.x),
    "auc": lambda: rs.metrics.auc(Y, X.x, [2]),
    "roc": lambda: rs.metrics.roc(Y, X.x, 2),
    "brier": lambda: rs.metrics.brier(Y, CURVES),
    "integrated_brier": lambda: rs.metrics.integrated_brier(Y, CURVES),
    "calibration": lambda: rs.metrics.calibration(Y, CURVES, 2),
    "censoring=": lambda: rs.metrics.brier(EXACT, CURVES, censoring=Y),
    "cross_validate": lambda: rs.cross_validate(ConstantHazard(), X, Y, folds=2, metrics=["brier"]),
    "cross_validate of Cox": lambda: rs.cross_validate(Cox(), X, Y[[0, 1, 2, 4, 5, 5]], folds=2),
    "permutation_importance": lambda: rs.permutation_importance(smooth(), X, Y),
    "scorer": lambda: rs.scorer("uno")(smooth(), X, Y),
    "score": lambda: smooth().score(X, Y),
    "residuals": lambda: cox().residuals(X, Y),
    "plot_martingale": lambda: cox().plot_martingale(X, Y, "x"),
    "fit_path": lambda: rs.create("lasso").fit_path(X, Y),
    "CauseSpecific": lambda: rs.CauseSpecific(Cox()).fit(X, Y),
    "wrap": lambda: rs.wrap(pytest.importorskip("sklearn.linear_model").Ridge()).fit(X, Y),
    "to_structured": Y.to_structured,
    "asarray": lambda: np.asarray(Y),
    "file_dataset": lambda: rv.file_dataset("a.csv", time="t", event="e", lower="a", upper="b"),
} | {
    name: lambda name=name: rs.create(name).fit(X, Y)
    for name, spec in rs.registered_models().items()
    if rs.Supports.INTERVALS not in spec.capabilities.supports
}
HANDLING = {"folds", "log_likelihood", "turnbull", "smoothed_hazard", "compare_fits"}


@pytest.mark.parametrize("name", REFUSING)
def test_what_needs_exact_times_refuses_intervals_and_says_what_takes_them(name):
    with pytest.raises(rs.DataError, match=r"time of each event.*log_likelihood"):
        REFUSING[name]()


def test_every_public_function_of_an_outcome_is_known_to_refuse_or_to_handle_intervals():
    public = {name: getattr(module, name) for module in (rs, rs.metrics) for name in module.__all__}
    functions = {
        name for name, item in public.items() if inspect.isfunction(item) and "y" in inspect.signature(item).parameters
    }
    assert functions - set(REFUSING) - HANDLING == set()


def test_diagnostics_do_not_take_intervals_for_the_rows_of_an_exact_fit():
    with pytest.raises(rs.DataError, match="very rows that the model was fitted on"):
        cox().test_ph(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datasets": [{"X": X, "y": Y}]}, "cannot be interval censored.*cross_validate"),
        ({"datasets": [{"file": "a.csv", "lower": "a", "upper": "b"}]}, "cannot be interval censored"),
        ({"metrics": ["log_likelihood"]}, "Use 'censored_log_likelihood'"),
        ({"tuning": {"metric": "log_likelihood"}}, "Use 'censored_log_likelihood'"),
    ],
)
def test_the_benchmark_refuses_before_it_fits(settings, message, tmp_path):
    with pytest.raises(rs.DataError, match=message):
        run_benchmark(**{"out": tmp_path, "models": ["cox"], "datasets": [{"X": X, "y": EXACT}], "folds": 2} | settings)
