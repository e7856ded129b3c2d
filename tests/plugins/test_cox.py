import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import close, survival_data

ZERO = {"x": [0]}


def split(A, cuts):
    rows = [
        (subject, start, min(stop, row.time), row.event * (row.time <= stop), row.x)
        for subject, row in A.iterrows()
        for start, stop in zip([0, *cuts], [*cuts, np.inf], strict=True)
        if start < row.time
    ]
    return pd.DataFrame(rows, columns=["id", "start", "stop", "event", "x"])


def test_textbook_heart_and_strikes():
    heart, strikes = load("heart"), load("strikes")
    cox = Cox(ties="breslow").fit(heart.X, heart.y)
    close([cox.coef_[0], cox.se_[0], cox.loglik_], [0.545191, 0.225646, -158.018130])
    row = cox.summary().loc["x"]
    assert (*row[["hazard ratio", "lower", "upper"]].round(2), round(row["p"], 3)) == (1.72, 1.11, 2.68, 0.016)
    cox = Cox(ties="breslow").fit(strikes.X, strikes.y)
    close([cox.coef_, cox.se_], [0.091128, 0.032262])


@pytest.mark.parametrize("shift", [0, -2])
def test_base_fit_also_with_an_event_at_time_zero(A, shift):
    cox = Cox().fit(A[["x"]], rs.Outcome(A.time + shift, A.event))
    close([cox.coef_[0], cox.se_[0], cox.loglik_], [0.962967, 0.504831, -9.865003])


def test_curves_are_steps_that_start_at_one(A, y):
    times = [1, 2, 2.5, 3, 4, 11]
    efron, breslow = (Cox(baseline=baseline).fit(A[["x"]], y) for baseline in (None, "breslow"))
    close(efron.predict_survival(ZERO, times).values, [1, 0.953913, 0.953913, 0.832811, 0.832811, 0.209623])
    close(efron.predict_survival(ZERO).at(times), [1, 0.953913, 0.953913, 0.832811, 0.832811, 0.209623])
    close(breslow.predict_survival(ZERO, times).values, [1, 0.953913, 0.953913, 0.847769, 0.847769, 0.232914])


def test_delayed_entry_reaches_the_coefficient_and_the_baseline(A):
    cox = Cox().fit(A[["x"]], rs.Outcome(A.time, A.event, A.entry))
    close([cox.coef_, cox.se_], [0.827074, 0.504654])
    close(cox.predict_survival(ZERO, [3, 6, 9]).values, [0.729878, 0.294890, 0.135766])


def test_cutting_follow_up_into_rows_changes_nothing(A):
    rows = split(A, [3, 6])
    assert len(rows) == 19
    cox = Cox().fit(rows[["x"]], rs.Outcome(rows.stop, rows.event, rows.start, subject=rows.id))
    close([cox.coef_, cox.se_], [0.962967, 0.504831])
    close(cox.predict_survival(ZERO, [3, 6, 9]).values, [0.832811, 0.470809, 0.209623])
    close(Cox().fit(rows[["x"]], rs.Outcome(rows.stop, rows.event, rows.start, cluster=rows.id)).se_, 0.435809)


def test_robust_errors_allow_for_ties_and_entry(A, y):
    close(Cox(robust=True).fit(A[["x"]], y).se_, 0.435809)
    close(Cox().fit(A[["x"]], rs.Outcome(A.time, A.event, A.entry, cluster=A.index)).se_, 0.370256)
    breslow = Cox(ties="breslow").fit(A[["x"]], y)
    close([breslow.coef_, breslow.se_], [0.868097, 0.489586])


def test_variance_is_robust_by_rs_rule(A):
    def robust(**more):
        return Cox().fit(A[["x"]], rs.Outcome(A.time, A.event, **more)).robust_

    assert [robust(weight=A.w), robust(weight=A.w / 2), robust(cluster=A.g)] == [False, True, True]
    recur = load("recur")
    assert Cox().fit(recur.X, recur.y).robust_


def test_near_ties_are_merged():
    y = rs.Outcome([0.1 + 0.2, 0.3, 0.5, 0.7, 0.9], [1] * 5)
    close(Cox().fit({"x": [1, 0, 1, 0, 0]}, y).coef_, 1.231951)


def test_a_cause_specific_fit_names_its_ratio(D, causes):
    fits = [Cox().fit(D[["x"]], causes.for_cause(cause)) for cause in (1, 2)]
    close([[fit.coef_, fit.se_] for fit in fits], [[1.473771, 0.820362], [-0.017579, 0.664973]])
    assert "cause-specific hazard ratio" in fits[0].summary()
    assert "hazard ratio" not in fits[0].summary()


def test_stratified_rows_come_back_in_their_own_order(A, y):
    cox = Cox(strata="g").fit(A[["x", "g"]], y)
    new = pd.DataFrame({"x": [0, 0, 1], "g": ["b", "a", "b"]}, index=[7, 7, 7])
    close(cox.coef_, 0.707239)
    close(cox.predict_survival(new, [6]).values, [0.431638, 0.556418, 0.181921])
    assert np.argsort(cox.predict(new)).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("make", "name", "expected"),
    [
        (lambda A: A[["x"]].assign(k=7), "k", [0.962967, np.nan]),
        (lambda A: A[["x"]].assign(k=0.1), "k", [0.962967, np.nan]),
        (lambda A: A[["x"]].assign(k="same"), "k", [0.962967, np.nan]),
        (lambda A: A[["x", "z"]].assign(u=A.x + 2 * A.z), "u", [1.063297, 0.677565, np.nan]),
    ],
)
def test_an_aliased_column_is_named_and_predictions_still_work(A, y, make, name, expected):
    X = make(A)
    with pytest.warns(rs.FitWarning, match=f"estimated for {name}"):
        cox = Cox().fit(X, y)
    close(cox.coef_, expected)
    got, without = (m.predict_survival(X, [5], level=0.95) for m in (cox, Cox().fit(X.drop(columns=name), y)))
    close([got.values, got.se], [without.values, without.se], 1e-12)


def test_a_column_that_is_constant_within_strata_is_aliased(A, y):
    with pytest.warns(rs.FitWarning, match="estimated for b"):
        close(Cox(strata="g").fit(A[["x", "g"]].assign(b=(A.g == "b") * 0.3), y).coef_, [0.707239, np.nan])


@pytest.mark.parametrize("x", [[1, 1, 1, 0, 0, 0], [60, 50, 45, 30, 20, 10], [6, 5, 4.999, 3, 2, -100]])
def test_separation_is_reported_by_name(x):
    with pytest.warns(rs.FitWarning, match="coefficient of x may be infinite"):
        cox = Cox().fit({"x": x}, rs.Outcome(range(1, 7), [1] * 6))
    assert not cox.converged_


@pytest.mark.parametrize("rows", [200, 50_000])
def test_a_level_without_events_is_named_alone_and_the_rest_is_right(rows):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=rows), "rare": np.arange(rows) < 5})
    y = rs.Outcome(random.exponential(np.exp(-X.x)), (random.random(rows) < 0.7) & ~X.rare)
    with pytest.warns(rs.FitWarning, match="coefficient of rare may be infinite"):
        cox = Cox().fit(X, y)
    close(cox.coef_[0], Cox().fit(X[["x"]][5:], y[5:]).coef_, 1e-7)


def test_running_out_of_iterations_is_reported_by_name(A, y):
    with pytest.warns(rs.FitWarning, match="did not converge in 1 iterations: the coefficient of x"):
        Cox(max_iter=1).fit(A[["x"]], y)


@pytest.mark.parametrize(("scale", "shift"), [(1, 2000), (1, 1e9), (1e-9, 0), (1e9, 0)])
def test_the_units_of_a_predictor_change_nothing(A, y, scale, shift):
    cox = Cox().fit(A[["x"]] * scale + shift, y)
    close([cox.coef_ * scale, cox.se_ * scale], [0.962967, 0.504831])
    close(cox.predict_survival({"x": [shift]}, [6]).values, 0.470809)


def test_a_predictor_that_drifts_with_time_does_not_cost_digits():
    """Adding a function of time to every row leaves the likelihood alone, but spreads hazards over e^200."""
    random = np.random.default_rng(1)
    x = random.normal(size=300)
    whole = pd.DataFrame({"time": random.exponential(np.exp(-x)), "event": 1, "x": x})
    rows = split(whole, np.quantile(whole.time, np.linspace(0.05, 0.95, 20)).tolist())
    y = rs.Outcome(rows.stop, rows.event, rows.start)
    drift = 10 * np.unique(rows.start, return_inverse=True)[1]
    plain = Cox(robust=True).fit(rows[["x"]], y)
    for sign in (1, -1):
        drifting = Cox(robust=True).fit({"x": rows.x + sign * drift}, y)
        close([drifting.coef_, drifting.se_], [plain.coef_, plain.se_], 1e-9)


def test_a_model_without_predictors_is_its_baseline(y):
    close(Cox(ties="breslow").fit(None, y).predict_cumulative_hazard(None, [3, 9]).values, [0.322222, 1.388889])


def test_large_fits_agree_with_scikit_survival_in_either_memory_order():
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    random = np.random.default_rng(2)
    X = random.normal(size=(12_000, 50))
    y = Surv.from_arrays(random.random(12_000) < 0.6, np.ceil(300 * random.exponential(np.exp(-X[:, 0]))))
    expected = CoxPHSurvivalAnalysis(ties="efron", tol=1e-14).fit(X, y).coef_
    for matrix in (X, np.asfortranarray(X)):
        close(Cox().fit(matrix, y).coef_, expected, 1e-9)


@pytest.mark.filterwarnings("ignore::riskset.FitWarning")
@given(survival_data(weights=False))
def test_whole_weights_are_repeated_rows_under_breslow(data):
    counts = np.arange(len(data.time)) % 3 + 1
    X, rows = np.column_stack([data.X, data.strata]), np.repeat(np.arange(len(counts)), counts)
    weighted = Cox(ties="breslow", strata="x2").fit(X, rs.Outcome(data.time, data.code, data.entry, counts))
    repeated = Cox(ties="breslow", strata="x2").fit(X[rows], data.y[rows])
    assert weighted.converged_ == repeated.converged_
    assume(weighted.converged_)
    np.testing.assert_allclose([weighted.coef_, weighted.se_], [repeated.coef_, repeated.se_], rtol=1e-7, atol=1e-9)
