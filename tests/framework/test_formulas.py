import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import close


def test_a_formula_picks_its_columns_from_a_table_that_holds_the_outcome(A, y):
    close(Cox(formula="x + g").fit(A, y).coef_, [0.829610, 0.431030])
    close(Cox(formula="x + C(g, contr.treatment('b'))").fit(A, y).coef_, [0.829610, -0.431030])
    close(Cox(formula=". - z", strata="g").fit(A[["x", "z", "g"]], y).coef_, 0.707239)


@pytest.mark.parametrize("name", ["ph.ecog", "scale", "dose mg", "C"])
def test_awkward_column_names_work(A, y, name):
    X = A[["x"]].set_axis([name], axis=1)
    close(Cox(formula=f"`{name}`").fit(X, y).coef_, 0.962967)
    if name not in ("C", "scale"):
        close(Cox(formula=f"I(2 * `{name}`)").fit(X, y).coef_, 0.962967 / 2)


def test_new_rows_get_the_training_columns_one_at_a_time():
    sample = load("gbsg2")
    cox = Cox(formula="scale(age) * tgrade + ns(tsize, df=3) + poly(pnodes, 2) + C(progrec > 20)").fit(
        sample.X, sample.y
    )
    close([cox.predict(sample.X.iloc[[row]]) for row in range(5)], cox.predict(sample.X)[:5], 1e-12)


@pytest.mark.parametrize(
    ("formula", "new"), [("g", {"g": ["c"]}), ("C(z)", {"z": [2]}), ("x:C(z)", {"x": [1], "z": [2]})]
)
def test_an_unseen_level_is_an_error(A, y, formula, new):
    with pytest.raises(rs.DataError, match="has the level ('c'|2)"):
        Cox(formula=formula).fit(A, y).predict(new)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("X + z", "no column 'X'.*Did you mean 'x'"),
        ("time ~ x", "right-hand side"),
        ("x +* (", "cannot be read"),
        ("g - 1", "intercept"),
        ("log(z)", r"log\(z\) is infinite or undefined in rows 1, 4"),
        ("x:log(time)", "own time"),
        ("I(x - x.mean())", "depends on the other rows"),
        ("spline(x)", "cannot be evaluated"),
        ("ns(z, df=4)", "knots"),
    ],
)
def test_a_bad_formula_names_its_cause(A, y, formula, message):
    with pytest.raises(rs.DataError, match=message):
        Cox(formula=formula).fit(A, y)


def test_only_the_formulas_own_columns_drop_rows(A, y):
    X = A.assign(x=A.x.where(A.index != 1), unused=np.nan, date=pd.Timestamp("2020-01-01"))
    with pytest.raises(rs.DataError, match="row 2 "):
        Cox(formula="x").fit(X, y)
    with pytest.warns(rs.DataWarning, match="1 of 10 rows"):
        cox = Cox(formula="x", missing="drop").fit(X, y)
    close(cox.coef_, 1.244482)
    assert "1 more rows were left out" in repr(cox.summary())


def test_a_median_split_is_refused_in_any_row_order(A):
    for shift in range(10):
        rows = np.roll(np.arange(10), shift)
        with pytest.raises(rs.DataError, match="depends on the other rows"):
            Cox(formula="I(x > x.median())").fit(A.iloc[rows], rs.Outcome(A.time, A.event)[rows])


def test_numbers_as_categories_behave_as_text_does(A, y):
    X = A.assign(k=[1, 1, 2, np.nan, 2, 1, 2, 2, 1, 2])
    cox = Cox(formula="C(k)", missing="impute").fit(X, y)
    assert cox.columns_ == ("C(k)[T.2]",)
    close(cox.coef_, Cox(formula="k").fit(X.fillna(2), y).coef_, 1e-12)
    with pytest.warns(rs.FitWarning):
        validated = rs.cross_validate(Cox(formula="x + C(k)"), X.fillna(9), y, folds=2, metrics=["concordance"])
    assert np.isfinite(validated.risk).all()
