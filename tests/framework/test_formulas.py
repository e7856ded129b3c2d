import json
import threading
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import Recorder, close

FROM_R = json.loads((Path(__file__).parent / "frozen/formulas.json").read_text())


def matrix(formula, X, new=None, **options):
    """The columns that a formula, fitted on X, gives for the rows `new`, or for X."""
    rows = len(pd.DataFrame(X))
    model = Recorder(formula=formula, **options).fit(X, rs.Outcome(np.arange(rows) + 0.5, np.ones(rows)))
    return model.X_ if new is None else model.encode(new)


def test_a_formula_picks_its_columns_from_a_table_that_holds_the_outcome(A, y):
    close(Cox(formula="x + g").fit(A, y).coef_, [0.829610, 0.431030])
    close(Cox(formula="x + C(g, contr.treatment('b'))").fit(A, y).coef_, [0.829610, -0.431030])
    close(Cox(formula=". - z", strata="g").fit(A[["x", "z", "g"]], y).coef_, 0.707239)


@pytest.mark.parametrize("name", ["ph.ecog", "scale", "dose mg", "C", "class", "kg/m²", "dose µg", "np", "1", "it's"])
def test_awkward_column_names_work(A, y, name):
    X = A[["x"]].set_axis([name], axis=1)
    close(Cox(formula=f"`{name}`").fit(X, y).coef_, 0.962967)
    close(Cox(formula=f"scale(2 * log(exp(`{name}`)), scale=False)").fit(X, y).coef_, 0.962967 / 2)
    close(Cox(formula=f"x + C(`{name}`)").fit(A[["x"]].assign(**{name: A.g}), y).coef_, [0.829610, 0.431030])


@pytest.mark.parametrize("name", ["meal.cal", "scale", "class", "log", "µg", "आयु", "Sum", "T", "c"])
def test_names_of_one_word_need_no_backquotes(A, y, name):
    X = A[["x"]].assign(**{name: A.x, "top": 99})
    close(Cox(formula=f"log(exp({name}))").fit(X, y).coef_, 0.962967)
    close(Cox(formula=f"np.minimum(top, {name})").fit(X, y).coef_, 0.962967)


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
        ("nss(x)", "no function 'nss'.*Did you mean 'ns'"),
        ("x + strata(z)", "strata="),
        ("x + cluster(g)", "cluster="),
        ("x + offset(z)", "offset="),
        ("relevel(g, ref='b')", "contr.treatment"),
        ("pspline(x)", "ns"),
        ("I(x > 0 & z > 0)", "needs brackets"),
        ("I(~x > 0)", "needs brackets"),
        ("I((x > 0) & (z > 0) == 0)", "needs brackets"),
        ("log(x) / log(2)", r"uses no column.*inside I\(\)"),
        ("x:2019", r"backquotes: `2019`.*I\(2019 \* x\)"),
        ("x + 2019", "backquotes: `2019`"),
        ("x:1", "backquotes: `1`"),
        ("z %in% 1:2", r"I\(x %in% c\(1, 2\)\)"),
        ("z %% 2", r"inside I\(\)"),
        ("I(z %in% 1:2)", r"write c\(1, 2, 3\)"),
        ("factor(z, labels=c('no', 'yes'))", r"factor\(\) has no option labels="),
        ("sqrt(x, 2)", r"do not fit sqrt\(\)"),
        ("ns(x, dof=2)", r"ns\(\) has no option dof="),
        ("I(x + contr.sum)", r"belong inside C\(\)"),
        ("as.character(z)", r"write C\(column\)"),
        ("as.integer(z)", "no function 'as.integer'"),
        ("I(x - median(x))", r"Use center\(\)"),
        ("I(g >= 'b')", "List the levels"),
        ("I(g in ['a', 'B'])", r"'B' is not among the levels 'a', 'b'. Did you mean 'b'\?$"),
        ("ifelse(2 != g, x, 0)", "2 is not among the levels"),
        ("I(ifelse(x > 0, 'up', 'down') == 'Up')", "'Up' is not among the levels"),
        ("I((x > 0) ^ (z > 0))", "!= between them"),
        ("I(g * 2)", "category as a number"),
        ("I(g > 'a')", "no order"),
        ("I(x == 'a')", "'a' where a number is needed"),
        ("I(x * [1, 2])", "where a number is needed"),
        ("log(C(g))", "on its own"),
        ("C(g, contr.treatment('c'))", "'c' is not among the levels 'a', 'b'"),
        ("C(g, levels=['a'])", "'b', which levels= leaves out"),
        ("ns(x, knots=[5])", "boundary_knots"),
        ("ns(x, df=1000000000)", "df must be a whole number"),
        ("I(x + 9 ** 9 ** 9)", "infinite"),
        ("(x + z + g) ** 99", "more than 250,000 terms"),
        ("(x + z) ** 1000000000", "up to an order"),
        ("x z", "Missing operator between `x` and `z`"),
        ("log(`x)", "cannot be read"),
        ("I(" + "-" * 9000 + "x)", "nested too deeply"),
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


@pytest.mark.parametrize("formula", FROM_R["matrices"])
def test_a_formula_typed_as_in_r_gives_the_columns_that_r_gives(formula):
    close(matrix(formula, FROM_R["data"], FROM_R["new"]), FROM_R["matrices"][formula], 1e-10)


@pytest.mark.parametrize(
    ("formula", "coefficients"), [("I((x > 0) + (x > 1))", [1.389778]), ("x + I(x^2)", [0.905491, 0.084928])]
)
def test_conditions_are_counted_and_a_caret_is_a_power(A, y, formula, coefficients):
    close(Cox(formula=formula).fit(A, y).coef_, coefficients)


def test_a_sum_of_conditions_has_the_error_that_r_gives(A, y):
    close(Cox(formula="I((x > 0) + (x > 1))").fit(A, y).se_, 0.685351)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("exp10(a)", [0.1, 1, 100]),
        ("I(-(a > 0))", [0, 0, -1]),
        ("I(~flag)", [0, 1, 0]),
        ("I(flag and not a > 0)", [1, 0, 0]),
        ("I(-1 < a <= 1)", [0, 1, 0]),
        ("I(g not in ['u'])", [0, 1, 1]),
        ("I(g == h)", [1, 0, 1]),
        ("I(h == 1)", [0, 1, 0]),
    ],
)
def test_operators_have_their_usual_meaning(formula, expected):
    X = {"a": [-1, 0, 2], "flag": [True, False, True], "g": ["u", "v", "w"], "h": ["u", "1", "w"]}
    close(matrix(formula, X), expected, 1e-12)


@pytest.mark.parametrize("names", [("CD4+", "CD4-"), ("ph.ecog", "ph_ecog"), ("a b", "a b c"), ("ﬁ", "fi")])
def test_columns_with_similar_names_learn_their_own_means(names):
    X, new = dict(zip(names, [[1, 2, 3], [10, 30, 50]], strict=True)), dict(zip(names, [[4], [90]], strict=True))
    close(matrix("scale(`{}`) + scale(`{}`)".format(*names), X, new), [2, 3], 1e-12)
    close(matrix("I(center(`{}`) * center(`{}`))".format(*names), X, new), 120, 1e-12)


@pytest.mark.parametrize(
    "term",
    [
        *("center(a)", "scale(a)", "poly(a, 2)", "ns(a, df=3)", "bs(a, df=4)", "cr(a, df=3)", "cc(a, df=3)"),
        *("I(a > 0)", "I(a != 0)", "I(~(a > 0))", "I((a > 0) | (b > 0))", "I(a ** 0)", "np.where(a > 0, 1, b)"),
        *("C(a > 0)", "g", "C(g, contr.sum)", "b:g", "I(g == 'u')", "I(g in ['u', 'v'])", "ifelse(g == 'u', 'p', 'q')"),
    ],
)
def test_a_gap_stays_a_gap_and_changes_no_other_row(term):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=30), "b": random.normal(size=30), "g": list("uvw") * 10})
    X.loc[0, ["a", "g"]] = np.nan
    found = matrix(f"log(exp(b)) + {term}", X, missing="keep")
    assert np.isfinite(found[0, 0])
    assert np.isnan(found[0, 1:]).all()
    close(found[1:], matrix(f"log(exp(b)) + {term}", X[1:].reset_index()), 1e-12)


def test_a_gap_can_be_asked_about_and_filled():
    found = matrix("is.na(a) + fill_missing(a, 7) + ifelse(is.na(a), 0, a)", {"a": [np.nan, 3, 1]}, missing="keep")
    close(found, [[1, 7, 0], [0, 3, 3], [0, 1, 1]])


def test_a_spline_of_mostly_zeros_is_fitted_in_every_fold():
    sample = load("gbsg2")
    X = sample.X.assign(nodes=np.maximum(sample.X.pnodes - 3, 0))
    for df in (2, 3):
        assert np.isfinite(rs.cross_validate(Cox(formula=f"ns(nodes, df={df})"), X, sample.y).risk).all()


def test_cubic_regression_splines_are_natural_or_periodic():
    x = np.linspace(0, 6, 25)
    natural, beyond = matrix("cr(x, knots=[1, 4])", {"x": x}, {"x": [0, 1, 4, 6, 7, 8]}), slice(3, None)
    close(natural[:4], np.eye(4), 1e-12)
    close(np.diff(natural[beyond], 2, axis=0), 0, 1e-12)
    around = matrix("cc(x, knots=[2])", {"x": x}, {"x": [-1e-6, 0, 1e-6, 1.5, 7.5]})
    close(around[3], around[4], 1e-12)
    close(around[2] - around[1], around[1] - around[0], 1e-11)


def test_other_python_works_in_a_typed_formula():
    X = {"a": [-1.0, 0.5, 2.0], "g": ["up", "down", "under"]}
    found = matrix("center(a.clip(0, 1)) + g.str.startswith('u') + np.arctan(a) + C(g.isin(['up']))", X)
    close(found, np.column_stack([[-0.5, 0, 0.5], [1, 0, 1], np.arctan(X["a"]), [1, 0, 0]]), 1e-12)


def test_a_column_may_be_named_like_a_term():
    X = {"a": [1.0, 2, 4], "b": [3.0, 1, 2], "log(a)": [5.0, 7, 6], "a:b": [9.0, 8, 1]}
    model = Recorder(formula="log(a) + `log(a)` + a:b + `a:b`").fit(X, rs.Outcome([1.5, 2.5, 3.5], [1, 1, 1]))
    assert [term.columns.start for term in model.encoder_.terms.values()] == [0, 1, 2, 3]
    close(model.X_.T, [np.log(X["a"]), X["log(a)"], X["a:b"], [3, 2, 8]], 1e-12)


@given(st.lists(st.lists(st.sampled_from("aghk"), min_size=1, unique=True).map(":".join), min_size=1, max_size=4))
def test_any_terms_span_all_their_cells_with_no_column_to_spare(terms):
    X = pd.MultiIndex.from_product([[0.3, 1.7], list("uvw"), list("pq"), list("rs")], names=list("aghk")).to_frame(
        False
    )
    cells = [np.ones((len(X), 1))]
    for names in (term.split(":") for term in terms):
        groups = X[[name for name in names if name != "a"]].assign(all="").sum(axis=1)
        cells.append(pd.get_dummies(groups).to_numpy() * (X[["a"]].to_numpy() if "a" in names else 1.0))
    found = np.column_stack([np.ones(len(X)), matrix(" + ".join(terms), X)])
    rank = np.linalg.matrix_rank
    assert found.shape[1] == rank(found) == rank(np.hstack(cells)) == rank(np.hstack([found, *cells]))


PIECES = [*"xzg.+-*:/^~|&!()[]{},'`=<> 0123", "I(", "C(", "ns(", "log(", "scale(", "poly(", "np.", "contr.sum", "%in%"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_gives_columns_or_a_data_error(formula):
    X = {"x": [1.0, 2, 4, 3], "z": [2.0, 1, 1, 5], "g": list("abab")}
    try:
        assert np.isfinite(matrix(formula, X)).all()
    except rs.DataError:
        return


def test_threads_leave_the_warning_filters_alone(monkeypatch):
    sample, model = load("gbsg2"), Cox(formula="ns(age, df=3) * horTh + C(tgrade, contr.sum) + log(pnodes)")
    model.fit(sample.X, sample.y)
    callers, changed = set(), warnings._filters_mutated
    monkeypatch.setattr(warnings, "_filters_mutated", lambda: (callers.add(threading.current_thread()), changed()))
    rs.cross_validate(model, sample.X, sample.y, n_jobs=2)
    rs.permutation_importance(model, sample.X, sample.y, n_jobs=2)
    assert callers <= {threading.main_thread()}


@pytest.mark.parametrize("number", range(5))
def test_a_file_of_format_1_opens_and_predicts_as_it_did_whatever_its_style(number, tmp_path):
    folder = Path(__file__).parent / "stored/version-1/refused-formulas"
    expected = json.loads((folder / "expected.json").read_text())
    X, model = pd.DataFrame(expected["data"]).astype({"dose": "float32"}), rs.load(folder / f"{number}.model")
    close(model.predict(X), expected["risks"][number], 1e-10)
    rs.save(model, tmp_path / "again")
    close(rs.load(tmp_path / "again").predict(X), expected["risks"][number], 1e-10)


def test_a_level_that_only_these_rows_lack_may_be_named(A, y):
    declared = A.assign(g=pd.Categorical(A.g, ["a", "b", "c"]))
    close(Cox(formula="x + I(g in ['b', 'c'])").fit(declared, y).coef_, [0.829610, 0.431030])
    rare = A.assign(g=["c", *A.g[1:]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.FitWarning)
        validated = rs.cross_validate(Cox(formula="I(g in ['b', 'c'])"), rare, y, folds=2, metrics=["concordance"])
    assert np.isfinite(validated.risk).all()


def test_single_precision_counts_as_it_prints_in_a_formula():
    X = {"dose": np.array([0.1, 0.2, 0.3], dtype=np.float32)}
    close(matrix("I(dose <= 0.2) + I(dose == 0.3)", X, X), [[1, 0], [1, 0], [0, 1]])
    close(matrix("C(dose, contr.treatment(0.2))", X, {"dose": [0.1, 0.2, 0.3]}), [[1, 0], [0, 0], [0, 1]])
    assert matrix(None, X)[:, 0].tolist() == X["dose"].tolist()
