"""Choosing the penalty. The deviance of each fold is compared with glmnet's in the harness."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Cox
from riskset_plugins.lasso import CoxLasso, ValidationCurve
from riskset_validation import load
from riskset_validation.speed.data import simulate
from support import close

PENALTIES = [0.3, 0.1, 0.03]
LABELS = np.arange(300) % 3


@pytest.fixture(scope="module")
def data():
    return load("one-cause")


def quick(**options):
    return CoxLasso(**{"folds": 3, "penalties": 12} | options)


def loglik(risk, y):
    return Cox(offset="risk").fit({"risk": risk}, y).loglik_


@pytest.mark.parametrize("loss", ["deviance", "concordance"])
@pytest.mark.parametrize("options", [{"missing": "impute"}, {"missing": "impute", "screen": 2, "unpenalized": "c"}])
def test_each_fold_is_a_fit_that_never_saw_its_test_rows(data, loss, options):
    """Fold 0 has its own scale, mean and best predictor, so whatever leaked from it would show."""
    X = data.X.assign(a=data.X.a.where(data.X.index % 7 > 0) * np.where(LABELS == 0, 5, 1) + 3 * (LABELS == 0))
    X = X.assign(lure=np.where(LABELS == 0, -np.log(data.y.time) * 9, np.cos(np.arange(300))))
    tuned = CoxLasso(folds=LABELS, penalties=PENALTIES, loss=loss, tolerance=1e-11, **options).fit(X, data.y)
    for fold, at in [(0, 1), (0, 2), (2, 2)]:
        train = fold != LABELS
        model = CoxLasso(penalty=PENALTIES[at], **options).fit(X[train], data.y[train])
        risk = model.linear_predictor(X)
        expected = -2 * (loglik(risk, data.y) - model.loglik_) / 100
        if loss == "concordance":
            expected = rs.metrics.concordance(data.y[~train], risk[~train]).value
        close(tuned.cv_.values[fold, at], expected, 1e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_rules_by_hand(sign):
    # The means are 3, 2.4, 2 and 2.2, and two folds that are 1 apart have a standard error of 0.5.
    values = sign * (np.array([3, 2.4, 2, 2.2]) + np.array([[-0.5], [0.5]]))
    loss, two = "deviance" if sign > 0 else "concordance", np.ones(2)
    result = ValidationCurve(1.0, loss, np.array([8.0, 4, 2, 1]), values, 0 * values, None, two, two, two)
    close(result.se, [0.5] * 4)
    assert (result.penalty("min"), result.penalty("1se")) == (2, 4)


def test_switching_rules_needs_no_new_fit(data, monkeypatch):
    model, direct = quick().fit(data.X, data.y), quick(rule="1se").fit(data.X, data.y)
    given = CoxLasso(penalty=direct.penalty_).fit(data.X, data.y)
    monkeypatch.setattr("riskset_plugins.lasso.descent.Descent", None)
    monkeypatch.setattr("riskset_plugins.lasso.continuation.Descent", None)
    sparse = model.with_rule("1se")
    assert (sparse.rule, model.rule) == ("1se", "min")
    assert sparse.penalty_ == direct.penalty_ > model.penalty_
    close(*(each.predict_survival(data.X, [5]).values for each in (sparse, given)), 1e-9)
    assert np.array_equal(sparse.with_rule("min").coef_, model.coef_)
    with pytest.raises(rs.DataError, match="given its penalty"):
        given.with_rule("1se")


@pytest.mark.parametrize(("effects", "winner"), [(np.full(40, 0.15), 0), (np.eye(40)[0] * 1.5, 1)])
def test_ridge_wins_on_many_small_effects_and_the_lasso_on_one_large(effects, winner):
    random = np.random.default_rng(2)
    X = random.normal(size=(200, 40))
    y = rs.Outcome(random.exponential(np.exp(-X @ effects)), random.random(200) < 0.9)
    model = quick(l1_ratio=[0, 1], penalties=25, folds=5).fit(X, y)
    assert model.l1_ratio_ == model.path_.l1_ratio == winner
    assert [result.l1_ratio for result in model.cv_results_] == [0, 1]
    close(model.coef_, CoxLasso(penalty=model.penalty_, l1_ratio=winner).fit(X, y).coef_, 1e-8)


def test_screening_pure_noise_finds_no_skill():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 5_000)), rs.Outcome(random.exponential(size=200), random.random(200) < 0.7)
    model = quick(screen=20, loss="concordance", folds=5).fit(X, y)
    # With 140 events, a held-out concordance has a standard error of about 0.03.
    assert np.abs(model.cv_.mean - 0.5).max() < 0.08
    survivors = model.path_.selected[-1]
    assert quick(loss="concordance", folds=5).fit(X[:, survivors], y).cv_.mean.max() > 0.65


def test_screening_keeps_the_best_score_tests():
    sample = load("gbsg2")
    p = {name: Cox().fit(sample.X[[name]], sample.y).score_test().p_value for name in sample.X}
    for count in (1, 3, 4, 6):
        model = CoxLasso(penalty=1e-4, screen=count).fit(sample.X, sample.y)
        assert set(model.selected_) == set(sorted(p, key=p.get)[:count])
    plain = CoxLasso(penalty=0, screen=6).fit(sample.X, sample.y)
    close(plain.loglik_, Cox().fit(sample.X[list(model.selected_)], sample.y).loglik_, 1e-8)


def test_screening_allows_for_the_unpenalised_columns(data):
    X = data.X.assign(echo=data.X.a + np.cos(np.arange(300)) / 100)
    assert "echo" not in CoxLasso(penalty=1e-3, screen=2, unpenalized="a").fit(X, data.y).selected_


def test_folds_balance_the_target_cause_and_each_cause_gets_its_own_penalty():
    sample = load("two-causes")
    both = rs.CauseSpecific(quick(folds=7)).fit(sample.X, sample.y)
    for cause, model in both.models_.items():
        events = model.cv_.fold_table().events
        assert (events.sum(), np.ptp(events) <= 1) == (sample.y.for_cause(cause).event.sum(), True)
        assert "cause-specific hazard ratio" in model.summary().columns
    assert both.models_[1].penalty_ != both.models_[2].penalty_
    incidence = [both.predict_incidence(sample.X, [8], cause=cause).values for cause in (1, 2)]
    observed = [rs.aalen_johansen(sample.y, cause=cause).at([8]) for cause in (1, 2)]
    close(np.mean(incidence, axis=1), observed, 0.02)


def test_a_subjects_rows_stay_together():
    sample = load("stanford")
    model = quick().fit(sample.X, sample.y)
    close(model.cv_.size, model.cv_.size.round(), 1e-9)
    close(model.cv_.size.sum(), len(np.unique(sample.y.subject)), 1e-9)
    with pytest.raises(rs.DataError, match="on both sides"):
        quick(folds=np.arange(len(sample)) % 3).fit(sample.X, sample.y)


def test_users_folds_count_the_rows_of_x_in_any_form(data):
    X, kept = data.X.assign(a=data.X.a.where(data.X.index % 11 > 0)), np.arange(300) % 11 > 0
    expected = quick(folds=LABELS[kept]).fit(X[kept], data.y[kept]).cv_.values
    masks = [(k != LABELS, k == LABELS) for k in range(3)]
    forms = [pd.Series(LABELS).map("abc".__getitem__), masks, [tuple(map(np.flatnonzero, pair)) for pair in masks]]
    for folds in forms:
        with pytest.warns(rs.DataWarning):
            close(quick(folds=folds, missing="drop").fit(X, data.y).cv_.values, expected, 1e-12)


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (1, "from 2 to"),
        (250, "Too few events for 250 folds"),
        (2.5, "folds takes"),
        (iter([]), "list\\(splitter.split"),
        ([0, 1], "2 labels, but X has 300 rows"),
        (np.where(LABELS, LABELS, np.nan), "missing labels"),
        (pd.Series(LABELS, index=range(1, 301)), "pandas index"),
        ([([0], [300]), ([1], [2])], "folds takes"),
        ([([0], [1]), ([1], [0])], "every row exactly once"),
        (load("one-cause").y.event, "part of fold 1 has no events"),
    ],
)
def test_bad_folds_are_named(data, folds, message):
    with pytest.raises(rs.DataError, match=message):
        quick(folds=folds).fit(data.X, data.y)


def test_too_few_events_names_the_cause_and_the_way_out():
    sample = load("cgvhd")
    with pytest.raises(rs.DataError, match="cause 2, and the data have 5. Use folds=5"):
        rs.CauseSpecific(CoxLasso(penalties=3)).fit(sample.X, sample.y)


def test_a_column_is_imputed_unless_all_rows_lack_it(data):
    model = quick(folds=LABELS, missing="impute")
    assert np.isfinite(model.fit(data.X.assign(b=data.X.b.where(LABELS == 1)), data.y).cv_.values).all()
    with pytest.raises(rs.DataError, match="missing in every row"):
        model.fit(data.X.assign(b=np.nan), data.y)


def test_threads_change_nothing_and_the_seed_does():
    data = simulate(400, 200)
    one, two, other = (
        quick(**options).fit(data.X, data.outcome()).cv_.values
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert np.array_equal(one, two)
    assert not np.allclose(one, other)


def test_folds_whose_events_can_be_ordered_perfectly_lose_to_larger_penalties():
    data = simulate(90, 40)
    model = CoxLasso(folds=2, penalties=np.geomspace(0.3, 1e-3, 12), tolerance=1e-5).fit(data.X, data.outcome())
    assert model.penalty_ > 0.03
    assert model.cv_.mean[-1] > 3 * model.cv_.mean[0]
    assert not np.isnan(model.cv_.values).any()
