"""New rows as they arrive in production: one at a time, and with levels that the fit did not have."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskset as rs
from riskset.cli import main
from riskset_plugins import Cox, KaplanMeier

random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": random.normal(60, 8, 120).round(1),
        "plan": random.choice(["basic", "family", "plus"], 120, p=[0.2, 0.6, 0.2]),
        "grade": random.choice([1, 2, 3], 120, p=[0.2, 0.2, 0.6]),
    },
    index=[f"c{i}" for i in range(120)],
)
TIME, CAUSE = random.exponential(10, 120), random.integers(3, size=120)
y, causes = rs.Outcome(TIME, CAUSE > 0), rs.Outcome(TIME, CAUSE)
NEW = X[:3].assign(plan=["basic", "gold", "plus"])


class Codes(rs.HazardModel):
    """Its risk score is the level code of its first column."""

    supports = rs.Supports.CATEGORIES | rs.Supports.MISSING

    def _fit(self, X, y):
        self.width_ = X.matrix.shape[1]

    def _risk(self, X):
        return np.nan_to_num(X.matrix[:, 0], nan=-1)

    def _cumulative_hazard(self, X, times):
        return np.tile(times, (len(X), 1))


@pytest.mark.parametrize("formula", [None, "ns(age, df=2) + plan + C(grade)"])
@pytest.mark.parametrize("row", [X.iloc[4], X.iloc[4].to_dict(), [X.iloc[4].to_dict()], X.iloc[4][::-1]])
def test_one_record_is_a_table_of_one_row(row, formula):
    model = Cox(formula=formula).fit(X, y)
    assert model.predict(row) == model.predict(X[4:5])
    assert model.predict_survival(row, given=1).median() == model.predict_survival(X[4:5], given=1).median()
    assert model.hazard_ratio(X[4:5], row)["hazard ratio"].item() == pytest.approx(1)


def test_a_series_is_a_row_or_a_column_by_its_labels():
    assert list(Cox().fit(X, y).predict_survival(X.loc["c7"], [5]).labels) == ["c7"]
    for model in (Cox().fit(X.age, y), Cox(formula="age").fit(X, y)):
        assert model.predict(X.iloc[2]) == model.predict(X.age)[2]
    assert len(KaplanMeier().fit(X, y).predict_survival(X.iloc[2], [5])) == 1
    both = rs.CauseSpecific(Cox()).fit(X, causes)
    assert both.predict(X.iloc[2], cause=1) == both.predict(X[2:3], cause=1)
    numbers = X[["age", "grade"]]
    unnamed = Cox().fit(numbers.to_numpy(), y)
    with pytest.warns(rs.DataWarning, match="by position"):
        assert unnamed.predict(numbers.iloc[2]) == unnamed.predict(numbers.to_numpy()[2:3])


def test_records_may_order_their_keys_freely_and_an_absent_key_is_missing():
    model = Cox(missing="impute").fit(X.to_dict("records"), y)
    records = [{"grade": 1, "plan": "plus", "age": 50}, {"age": 70, "grade": 2}, {"plan": None, "grade": 2}]
    table = {"age": [50, 70, X.age.mean()], "plan": ["plus", "family", "family"], "grade": [1, 2, 2]}
    np.testing.assert_allclose(model.predict(records), Cox().fit(X, y).predict(table))
    assert model.predict({"age": None, "plan": None, "grade": 2}) == pytest.approx(model.predict(records)[2])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"age": 50, "plan": "plus"}, "no column 'grade'"),
        (X.iloc[0][:2], "no column 'grade'"),
        ({"age": [50, 60], "plan": "plus", "grade": [1, 2]}, "the single value 'plus'"),
        ({"age": [50, 60], "plan": "plus", "grade": 1}, "'age' must be one column"),
        ([{"age": 50}, [50]], "row 2 .* is a list"),
        (pd.Series([50, 60], index=["age", "age"]), "several columns named age"),
    ],
)
def test_a_faulty_record_is_refused(rows, message):
    with pytest.raises(rs.DataError, match=message):
        Cox().fit(X, y).predict(rows)


def test_a_new_level_is_an_error_that_names_the_option():
    with pytest.raises(rs.DataError, match=r"'gold' in row 2 .*unseen=\"missing\""):
        Cox(missing="impute").fit(X, y).predict(NEW)
    with pytest.raises(rs.DataError, match=r"'gold' in row 2 .*missing=\"impute\""):
        Cox(unseen="missing").fit(X, y).predict(NEW)
    with pytest.raises(rs.DataError, match="unseen must be one of"):
        Cox(unseen="ignore").fit(X, y)


@pytest.mark.parametrize("formula", [None, "age * plan", "C(plan, contr.sum) + I(age * (plan == 'plus'))"])
def test_a_new_level_follows_missing(formula):
    known = Cox(formula=formula).fit(X, y).predict(NEW.replace("gold", "family"))
    imputed = Cox(formula=formula, unseen="missing", missing="impute").fit(X, y)
    np.testing.assert_allclose(imputed.predict(NEW), known)
    with pytest.warns(rs.DataWarning, match="1 of 3 rows get NaN: a known level of plan is missing in 1"):
        dropped = Cox(formula=formula, unseen="missing", missing="drop").fit(X, y).predict(NEW)
    np.testing.assert_allclose(dropped, [known[0], np.nan, known[2]])


@pytest.mark.parametrize("formula", ["C(grade)", "C(2 * grade)", "age:grade + C(grade)"])
def test_a_new_level_of_a_category_that_the_formula_makes_follows_missing(formula):
    rows = {"age": [0, 0], "grade": [9, 1]}
    plain = Cox(formula=formula).fit(X, y)
    with pytest.raises(rs.DataError, match='unseen="missing"'):
        plain.predict(rows)
    known = plain.predict(rows | {"grade": [3, 1]})
    imputed = Cox(formula=formula, unseen="missing", missing="impute").fit(X, y)
    np.testing.assert_allclose(imputed.predict(rows), known)
    with pytest.warns(rs.DataWarning, match="1 of 2 rows get NaN"):
        dropped = Cox(formula=formula, unseen="missing", missing="drop").fit(X, y).predict(rows)
    np.testing.assert_allclose(dropped, [np.nan, known[1]])


def test_a_model_that_keeps_missing_values_gets_nan_for_a_new_level():
    assert Codes(unseen="missing", missing="keep").fit(X[["plan"]], y).predict(NEW).tolist() == [0, -1, 2]


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize("formula", ["age", "age + age:plan"])
def test_a_new_stratum_stays_an_error(missing, formula):
    model = Cox(formula=formula, strata="plan", unseen="missing", missing=missing).fit(X, y)
    with pytest.raises(rs.DataError, match="new stratum has no baseline"):
        model.predict(NEW)


def test_a_composed_model_hands_unseen_to_its_parts_and_to_its_file(tmp_path):
    rs.save(rs.CauseSpecific(Cox(), unseen="missing", missing="impute").fit(X, causes), tmp_path / "model")
    known = rs.CauseSpecific(Cox()).fit(X, causes).predict(NEW.replace("gold", "family"), cause=1)
    np.testing.assert_allclose(rs.load(tmp_path / "model").predict(NEW, cause=1), known)


def test_the_command_line_leaves_the_cells_of_a_new_level_empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(time=TIME, event=y.event.astype(int)).to_csv("old.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    fit = ["fit", "old.csv", "--time", "time", "--event", "event", "--set", "unseen=missing", "--save", "model"]
    assert CliRunner().invoke(main, fit).exit_code == 0
    assert Path("model").exists()
    lines = CliRunner().invoke(main, ["predict", "model", "new.csv", "--times", "5", "--keep", "plan"]).stdout.split()
    assert [line.endswith(",") for line in lines[-3:]] == [False, True, False]


def test_only_indicators_limit_the_number_of_levels():
    codes = random.permutation(100_000)
    many = {"shop": [f"s{code:05}" for code in codes]}
    outcome = rs.Outcome(random.random(100_000), codes % 2 == 0)
    model = Codes().fit(many, outcome)
    assert model.width_ == 1
    assert model.predict({"shop": "s54321"}) == 54_321
    with pytest.raises(rs.DataError, match="2,000 levels, and the limit is 1,000"):
        Cox().fit({"shop": many["shop"][:2_000]}, outcome[:2_000])
