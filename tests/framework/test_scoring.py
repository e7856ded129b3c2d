import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import close, survival_data


@given(survival_data(causes=2, smallest=10), st.integers(2, 5))
def test_folds_cover_every_row_once_and_balance_each_cause(data, k):
    splits = rs.folds(data.y, k)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(data.time)))
    assert all(sorted([*train, *test]) == list(range(len(data.time))) for train, test in splits)
    counts = np.array([np.bincount(data.code[test], minlength=3) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1


def test_folds_keep_a_subjects_rows_together():
    y = load("recur").y
    assert all(not set(y.subject[train]) & set(y.subject[test]) for train, test in rs.folds(y, 4))
    with pytest.raises(rs.DataError, match="400 subjects"):
        rs.folds(y, 401)
    with pytest.raises(rs.DataError, match="both sides"):
        rs.cross_validate(Cox(), load("recur").X, y, folds=rs.folds(rs.Outcome(y.time, y.event), 2))


def test_pairs_are_pooled_within_folds_and_the_result_says_so():
    class Given(rs.HazardModel):
        def _fit(self, X, y):
            pass

        def _risk(self, X):
            return X[:, 0]

    y, rows = rs.Outcome([1, 2, 1, 2, 3, 4, 5], [1] * 7), np.arange(7)
    folds = [(rows[2:], rows[:2]), (rows[:2], rows[2:])]
    found = rs.cross_validate(Given(), {"score": [0, 1, 5, 4, 3, 2, 1]}, y, folds=folds, metrics=["concordance"])
    close(found.scores["concordance"].value, 10 / 11)
    assert "pooled within folds" in repr(found.scores["concordance"])


def test_out_of_fold_predictions_come_from_the_other_folds():
    sample = load("gbsg2")
    model = Cox(formula="ns(age, df=3) + tgrade + log(pnodes)")
    found = rs.cross_validate(model, sample.X, sample.y, horizon=1000, n_jobs=2)
    test = found.fold == 3
    refit = model.clone().fit(sample.X[~test], sample.y[~test])
    close(found.risk[test], refit.predict(sample.X[test]), 1e-12)
    close(found.curves.at(1000)[test], refit.predict_incidence(sample.X[test], [1000]).values, 1e-12)
    assert list(found.summary().index) == ["concordance", "uno", "auc", "integrated_brier"]


def test_dropped_rows_get_nan_and_a_rare_level_stops_no_fold():
    sample = load("veteran")
    X = sample.X.assign(age=sample.X.Age_in_years.where(sample.X.index != 5), site=["rare"] + ["usual"] * 136)
    with pytest.warns(rs.RisksetWarning) as caught:
        found = rs.cross_validate(Cox(missing="drop"), X[["age", "site"]], sample.y)
    assert "1 of 137 rows were left out" in str(caught[0].message)
    assert np.flatnonzero(np.isnan(found.risk)).tolist() == np.flatnonzero(found.fold < 0).tolist() == [5]


def test_competing_risks_are_cross_validated_for_one_cause():
    sample = load("two-causes")
    found = rs.cross_validate(rs.CauseSpecific(Cox()), sample.X, sample.y, cause=2)
    assert found.scores["auc"].name == "AUC for cause 2"
    assert found.scores["auc"].interval()[0] > 0.5


def test_models_and_scorers_work_in_scikit_learn():
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rossi = load("rossi")
    X, y, folds = rossi.X, rossi.y, rs.folds(rossi.y, 3)
    scores = cross_val_score(
        make_pipeline(StandardScaler(), Cox()), X, y, cv=folds, scoring=rs.scorer("brier", horizon=40)
    )
    train, test = folds[0]
    curves = Cox().fit(X.iloc[train], y[train]).predict_survival(X.iloc[test], [40])
    close(scores[0], -rs.metrics.brier(y[test], curves).value, 1e-10)
    search = GridSearchCV(Cox(), {"formula": ["paro", "age + prio"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"formula": "age + prio"}


def test_a_fit_is_never_scored_against_another_cause(D, causes):
    cox = Cox().fit(D[["x"]], causes.for_cause(1))
    assert cox.score(D, causes) == cox.score(D, causes.for_cause(1))
    for score in (Cox.score, rs.scorer()):
        with pytest.raises(rs.EstimandError, match="cause 2"):
            score(cox, D, causes.for_cause(2))


def test_a_scorer_leaves_out_the_rows_that_the_model_drops(A, y):
    cox = Cox(missing="drop").fit(A[["x"]], y)
    with pytest.warns(rs.DataWarning):
        assert rs.scorer()(cox, A[["x"]].mask(A.x == 2), y) == cox.score(A[A.x != 2], y[A.x != 2])


def test_competing_risks_with_delayed_entry_get_the_cause_specific_concordance():
    sample = load("two-causes+entry")
    found = rs.cross_validate(rs.CauseSpecific(Cox()), sample.X, sample.y, cause=1)
    assert found.scores["concordance"].name.startswith("Cause-specific")


@pytest.mark.parametrize(
    "name", [name for name, spec in rs.registered_models().items() if not spec.peer] + ["cause-specific"]
)
def test_every_model_works_in_a_parallel_search_and_survives_pickling(name):
    from sklearn.base import clone
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = (
        rs.CauseSpecific(Cox())
        if name == "cause-specific"
        else rs.create(name, **rs.registered_models()[name].check_params)
    )
    sample = load("one-cause" if isinstance(model, rs.HazardModel) else "two-causes")
    X, y, pipeline = sample.X[["a", "b"]], sample.y, make_pipeline(StandardScaler(), clone(model))
    grid = {f"{pipeline.steps[-1][0]}__missing": ["raise", "drop"]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    close(search.best_score_, cross_val_score(pipeline, X, y, cv=2, error_score="raise").mean(), 1e-12)
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y)


@pytest.mark.parametrize("model", [Cox(strata="g"), rs.CauseSpecific(Cox(strata="g"))])
def test_cross_validation_leaves_out_and_counts_the_row_of_a_lone_stratum(model):
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=100), "g": np.append(9, np.arange(99) % 2)}
    y = rs.Outcome(random.exponential(np.exp(-X["x"])), random.random(100) < 0.8)
    with pytest.warns(rs.DataWarning, match="could not be scored.*: 1"):
        validated = rs.cross_validate(model, X, y)
    assert (validated.unscored, validated.fold[0]) == (1, -1)
    assert (
        np.isnan(validated.risk).tolist() == np.isnan(validated.curves.values[:, 0]).tolist() == [True] + [False] * 99
    )
    assert "could not be scored" in repr(validated)
    assert validated.scores["concordance"].value > 0.65


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("clustered", [False, True])
def test_cross_validation_compares_the_rows_of_matched_sets_within_their_sets(size, clustered):
    random = np.random.default_rng(size)
    x = random.normal(size=(80, size))
    is_case = np.arange(size) == (x + random.gumbel(size=x.shape)).argmax(axis=1)[:, None]
    X = {"x": np.append(x, 0), "set": np.append(np.arange(80).repeat(size), 80)}
    y = rs.Outcome(np.ones(x.size + 1), np.append(is_case, False), cluster=X["set"] if clustered else None)
    with pytest.warns(rs.DataWarning, match="could not be scored.*: 1"):
        validated = rs.cross_validate(Cox(strata="set"), X, y)
    # Every fold finds a positive coefficient, so the score is the share of controls below their own case.
    close(validated.scores["concordance"].value, (x < x[is_case][:, None]).sum() / (80 * (size - 1)))
    assert (list(validated.scores), validated.within_strata, validated.unscored) == (["concordance"], True, 1)
    with pytest.raises(rs.DataError, match="no baseline hazard"):
        rs.cross_validate(Cox(strata="set"), {k: v[:-1] for k, v in X.items()}, y[:-1], metrics="brier")


def test_centres_that_are_held_out_whole_are_scored_within_centres():
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=200), "centre": np.arange(200) % 4}
    y = rs.Outcome(random.exponential(np.exp(-X["x"])), np.ones(200))
    folds = [(X["centre"] != j, X["centre"] == j) for j in range(4)]
    validated = rs.cross_validate(Cox(strata="centre"), X, y, folds=folds)
    close(validated.scores["concordance"].value, rs.metrics.concordance(y, X["x"], strata=X["centre"]).value)
    with pytest.raises(rs.DataError, match="No row can be scored"):
        rs.cross_validate(rs.create("kaplan-meier", strata="centre"), X, y, folds=folds)
