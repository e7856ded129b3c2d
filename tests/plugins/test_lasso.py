"""What CoxLasso minimises. Six-decimal values come from glmnet 5.0, whose λ is riskset's × events / rows."""

import subprocess
import sys

import numpy as np
import pytest

import riskset as rs
from riskset_plugins import Cox, CoxLasso
from riskset_validation import load
from support import close


def raw(**options):
    return CoxLasso(standardize="none", **options)


@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize(
    ("ties", "l1_ratio", "expected"),
    [
        ("efron", 1, [0.727048, 0]),
        ("efron", 0, [0.829168, 0.329768]),
        ("breslow", 1, [0.645453, 0]),
        ("breslow", 0, [0.751740, 0.289262]),
    ],
)
def test_penalty_is_per_event_and_the_origin_of_a_column_is_immaterial(A, y, shift, ties, l1_ratio, expected):
    model = raw(penalty=0.1 * 10 / 7, l1_ratio=l1_ratio, ties=ties).fit(A[["x", "z"]] + shift, y)
    close(model.coef_, expected)
    assert list(model.coef_ == 0) == [value == 0 for value in expected]
    assert model.residual_ <= 1e-10


def test_curves_of_a_column_far_from_zero_do_not_overflow(A, y):
    model = CoxLasso(penalty=1e-9).fit(A[["x"]] + 2000, y)
    close(model.predict_survival({"x": [2000]}, [6]).values, 0.470809)


def test_automatic_path_starts_at_the_smallest_penalty_that_gives_all_zeros(A, y):
    path = raw().fit_path(A[["x", "z"]], y)
    close(path.penalties[0] * 7 / 10, 0.488333)
    assert not path.coef[0].any()
    assert raw(penalty=path.penalties[0] * 0.9999).fit(A[["x", "z"]], y).coef_.any()


def test_every_penalty_asked_for_is_returned(A, y):
    penalties = np.geomspace(0.5, 1e-4, 50) * 10 / 7
    path = raw().fit_path(A[["x", "z"]], y, penalties)
    assert np.array_equal(path.penalties, penalties)
    assert (path.stopped, path.coef.shape, path.converged.all()) == ("", (50, 2), True)
    close(path.coef[[0, -1]], [[0, 0], [1.062942, 0.676709]])


def test_more_columns_than_rows_from_a_cold_start():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 100))
    y = rs.Outcome(random.exponential(np.exp(-X[:, 0])), np.arange(40) % 4 > 0)
    path = raw().fit_path(X, y, np.geomspace(0.1, 0.01, 20) * 40 / 30)
    # glmnet needs thresh = 1e-24 for the second: at 1e-16 it stops at 4.176223.
    for at, penalty, count, first, objective in [(0, 0.1, 19, 0.656945, 1.873711), (-1, 0.01, 33, 4.176276, 0.725470)]:
        model = raw(penalty=penalty * 40 / 30).fit(X, y)
        assert len(model.selected_) == count
        close([model.coef_[0], -model.loglik_ / 40 + penalty * np.abs(model.coef_).sum()], [first, objective])
        close(path.coef[at], model.coef_, 1e-7)


def test_penalties_come_back_in_the_order_given_with_repeats_and_zero(A, y):
    path = raw().fit_path(A[["x", "z"]], y, [0, 1 / 7, 5, 1 / 7])
    assert list(path.penalties) == [0, 1 / 7, 5, 1 / 7]
    close(path.coef, [Cox().fit(A[["x", "z"]], y).coef_, [0.727048, 0], [0, 0], [0.727048, 0]])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("penalty", [0, 1e-11])
def test_no_penalty_is_cox(ties, penalty):
    sample = load("veteran+entry+strata+weights+offset")
    ours, cox = (
        m.fit(sample.X, sample.y)
        for m in (CoxLasso(penalty=penalty, ties=ties, **sample.roles), Cox(ties=ties, **sample.roles))
    )
    close(ours.coef_, cox.coef_, 1e-8)
    close(ours.loglik_, cox.loglik_, 1e-8)
    close(*(model.predict_survival(sample.X[:5], [30, 90]).values for model in (ours, cox)), 1e-8)


def test_the_three_true_effects_enter_first():
    random = np.random.default_rng(1)
    X = random.normal(size=(150, 20))
    time, censoring = random.exponential(np.exp(-X[:, :3] @ [0.8, -0.6, 0.5])), random.exponential(3, 150)
    path = CoxLasso().fit_path(X, rs.Outcome(np.minimum(time, censoring), time <= censoring))
    assert set(path.entry_order[:3]) == {"x0", "x1", "x2"}
    assert list(np.sign(path.coef[-1, :3])) == [1, -1, 1]


def test_an_automatic_path_that_stops_early_says_why(A, y):
    path = CoxLasso().fit_path(A[["x", "z"]], y)
    assert len(path) < 100
    assert "likelihood has stopped rising" in repr(path)
    ordered = rs.Outcome(np.arange(1, 31), np.ones(30, dtype=bool))
    assert "99% of the deviance" in CoxLasso().fit_path(np.linspace(0, 1, 30)[:, None], ordered).stopped


def test_a_solver_that_runs_out_of_steps_says_so(monkeypatch, A, y):
    monkeypatch.setattr("riskset_plugins.lasso.descent.MAX_STEPS", 1)
    with pytest.warns(rs.FitWarning, match="did not reach"):
        path = CoxLasso().fit_path(A[["x", "z"]], y)
    assert "did not converge" in path.stopped
    assert list(path.to_frame().converged) == [True, False]
    with pytest.warns(rs.FitWarning, match="did not reach"):
        model = CoxLasso(penalty=0.01).fit(A[["x", "z"]], y)
    assert not model.converged_
    assert "did not converge" in repr(model.summary())


@pytest.fixture(scope="module")
def veteran():
    return load("veteran")


@pytest.mark.parametrize("standardize", ["continuous", "all", "none"])
@pytest.mark.parametrize("options", [{"penalty": 0.03}, {"penalty": 0.1, "l1_ratio": 0}, {"penalties": 8, "folds": 3}])
def test_predictions_do_not_depend_on_the_reference_level(veteran, standardize, options):
    levels = list(veteran.X.Celltype.cat.categories)
    other = veteran.X.assign(Celltype=veteran.X.Celltype.cat.reorder_categories(levels[2:] + levels[:2]))
    model = CoxLasso(standardize=standardize, **options)
    curves = [model.fit(X, veteran.y).predict_survival(X, [30, 200]).values for X in (veteran.X, other)]
    assert "Celltype" in model.selected_
    close(*curves, 1e-8)


def test_levels_enter_together_unless_they_are_penalised_apart(veteran):
    def counts(**options):
        path = CoxLasso(**options).fit_path(veteran.X, veteran.y, 30)
        return set((path.coef[:, ["Celltype" in name for name in path.columns]] != 0).sum(axis=1))

    assert counts() == counts(formula="C(Celltype) + Karnofsky_score") == {0, 3}
    assert counts(group_levels=False) > {0, 3}


def test_continuous_columns_are_scaled_and_two_valued_ones_are_not(A, y):
    scale = np.array([A.x.std(ddof=0), A.z.std(ddof=0)])

    def by_hand(divisor):
        return raw(penalty=0.02).fit(A[["x", "z"]] / divisor, y).coef_ / divisor

    close(CoxLasso(penalty=0.02).fit(A[["x", "z"]], y).coef_, by_hand(np.array([scale[0], 1])), 1e-9)
    close(CoxLasso(penalty=0.02, standardize="all").fit(A[["x", "z"]], y).coef_, by_hand(scale), 1e-9)
    units = np.array([1e-9, 1e7])
    close(CoxLasso(penalty=0.02).fit(A[["x", "z"]] * units, y).coef_ * units, by_hand(np.array([scale[0], 1])), 1e-9)


def test_an_imputed_indicator_is_still_an_indicator(A, y):
    gappy = A[["x", "z"]].assign(z=A.z.where(A.index != 2))
    filled = gappy.fillna(gappy.mean()) / [A.x.std(ddof=0), 1]
    close(CoxLasso(penalty=0.002, missing="impute").fit(gappy, y).coef_[1], raw(penalty=0.002).fit(filled, y).coef_[1])


def test_splitting_some_subjects_rows_changes_nothing(A, y):
    rows = np.r_[0:10, 0, 2, 9]
    split = rs.Outcome(np.r_[A.time, 1, 1, 1], np.r_[A.event, 0, 0, 0], np.isin(np.arange(13), [0, 2, 9]), subject=rows)
    model = CoxLasso(penalty=0.05)
    close(model.fit(A[["x", "z"]].iloc[rows], split).coef_, model.clone().fit(A[["x", "z"]], y).coef_, 1e-9)


def test_unpenalised_predictors_have_their_cox_estimates_at_the_top_of_the_path(veteran):
    model = CoxLasso(unpenalized=["Celltype", "Age_in_years"])
    path = model.fit_path(veteran.X, veteran.y, 3)
    close(path.coef[0, :4], Cox().fit(veteran.X[["Age_in_years", "Celltype"]], veteran.y).coef_, 1e-9)
    assert not path.coef[0, 4:].any()
    assert path.coef[1, 4:].any()


def test_a_column_name_stands_for_all_its_terms(veteran):
    options = {"formula": "ns(Age_in_years, df=3) + Karnofsky_score", "penalty": 10}
    model = CoxLasso(unpenalized="Age_in_years", **options).fit(veteran.X, veteran.y)
    assert list(model.coef_ != 0) == [True, True, True, False]


def test_a_lasso_factor_is_a_change_of_unit(A, y):
    weighted = raw(penalty=0.02, penalty_factor={"x": 4, "z": 0.5}).fit(A[["x", "z"]], y)
    close(weighted.coef_, raw(penalty=0.02).fit(A[["x", "z"]] / [4, 0.5], y).coef_ / [4, 0.5], 1e-9)
    close(raw(penalty=0.02, penalty_factor={0: 4, 1: 0.5}).fit(A[["x", "z"]].to_numpy(), y).coef_, weighted.coef_)


def test_constant_and_repeated_columns(A, y):
    X = A[["x"]].assign(twin=A.x, flat=0.1)
    model = raw(penalty=1 / 7).fit(X, y)
    close([model.coef_[:2].sum(), model.coef_[2]], [0.727048, 0])
    assert "Constant" in repr(model.summary())
    assert not raw(penalty=0.1).fit(X[["flat"]], y).coef_.any()
    for options in ({"penalty": 0}, {"penalty": 0.1, "unpenalized": ["x", "twin"]}):
        with pytest.warns(rs.FitWarning, match="No coefficient can be estimated for twin"):
            close(CoxLasso(**options).fit(X, y).coef_[:2], [0.962967, np.nan])


def test_an_infinite_unpenalised_coefficient_is_named(A, y):
    X = A[["x"]].assign(never=np.isin(A.index, [3, 9]))
    with pytest.warns(rs.FitWarning, match="never may be infinite"):
        CoxLasso(penalty=0.1, unpenalized="never").fit(X, y)
    assert -5 < CoxLasso(penalty=0.01).fit(X, y).coef_[1] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": -1}, "penalty must be"),
        ({"penalty": "auto"}, "penalty must be"),
        ({"penalty": [0.1, 0.2]}, "pass them as penalties="),
        ({"penalty": np.nan}, "penalty must be"),
        ({"penalties": [0.1, 0.2]}, "a given penalty takes none"),
        ({"penalty": "cv", "penalties": [0.1, -1]}, "penalties must be"),
        ({"penalty": "cv", "penalties": 0}, "1 or more"),
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"l1_ratio": []}, "l1_ratio must be"),
        ({"l1_ratio": [0.5, 1]}, "Give one number"),
        ({"rule": "1SE"}, "Did you mean '1se'"),
        ({"loss": "auc"}, "loss must be"),
        ({"standardize": True}, "standardize must be"),
        ({"ties": "exact"}, "ties must be"),
        ({"screen": 0.5}, "screen must be"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"group_levels": "no"}, "group_levels must be"),
        ({"unpenalized": ["celltype"]}, "Did you mean 'Celltype'"),
        ({"unpenalized": {"Celltype": 2}}, "use penalty_factor"),
        ({"unpenalized": "Celltype[T.large]"}, "penalised as one group"),
        ({"unpenalized": "Celltype", "strata": "Celltype"}, "not a predictor"),
        ({"penalty_factor": [1, 2]}, "by column name"),
        ({"penalty_factor": {"Celltype": -1}}, "0 or more"),
        ({"penalty_factor": {"Celltype": 2}, "unpenalized": "Celltype"}, "two different factors"),
        ({"penalty": "cv", "formula": "Celltype", "unpenalized": "Celltype"}, "no penalty to choose"),
    ],
)
def test_bad_options_are_named(veteran, options, message):
    with pytest.raises(rs.DataError, match=message):
        CoxLasso(**{"penalty": 0.1} | options).fit(veteran.X, veteran.y)


def test_data_that_cannot_be_fitted_are_refused(A, y):
    with pytest.raises(rs.DataError, match="no events"):
        CoxLasso().fit(A[["x"]], rs.Outcome(A.time, A.event < 0))
    for unit in (1e-170, 1e170):
        with pytest.raises(rs.DataError, match="variance of x is too large or too small"):
            CoxLasso(penalty=0.1).fit(A[["x"]] * unit, y)
    with pytest.raises(rs.DataError, match="no unique answer"):
        CoxLasso(penalty=0).fit(np.random.default_rng(0).normal(size=(10, 12)), y)


def test_importing_the_model_imports_nothing_heavy():
    code = "import sys, riskset_plugins.lasso; print({'numba', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
