import tracemalloc

import numpy as np
import pytest

import riskset as rs
from riskset_plugins import Cox, FineGray, TimeVaryingCox
from riskset_validation import load
from support import close


def test_weights_reach_the_fit_and_the_test_of_proportional_hazards(A):
    X, y = A[["x"]], rs.Outcome(A.time, A.event, weight=A.w)
    rows = np.repeat(np.arange(10), A.w)
    repeated = X.iloc[rows].to_numpy(), rs.Outcome(A.time.to_numpy()[rows], A.event.to_numpy()[rows])

    def numbers(ties, X, y):
        cox = Cox(ties=ties).fit(X, y)
        return [cox.coef_[0], cox.se_[0], cox.test_ph(X, y, "identity").statistic[0]]

    close(numbers("efron", X, y), [0.899689, 0.488737, 0.234320])
    close([numbers("breslow", X, y), numbers("breslow", *repeated)], [[0.804745, 0.472304, 0.185760]] * 2)
    close(numbers("efron", *repeated)[0], 0.973165)


def test_a_row_of_weight_zero_is_left_out_and_has_no_residual(A):
    y = rs.Outcome(A.time, A.event, weight=A.index != 1)
    cox = Cox().fit(A[["x"]], y)
    close([cox.coef_, cox.se_], [1.244482, 0.636508])
    assert np.flatnonzero(np.isnan(cox.residuals(A, y, "deviance"))).tolist() == [1]


def test_diagnostics_refuse_other_rows(A, y):
    cox = Cox().fit(A[["x"]], y)
    with pytest.raises(rs.DataError, match="very rows"):
        cox.residuals(A[1:], y[1:])
    with pytest.raises(rs.DataError, match="other values"):
        cox.test_ph(A.assign(x=A.x + 1), y)


def test_an_aliased_column_is_left_out_of_the_diagnostics(A, y):
    X = A[["x"]].assign(k=1, z=A.z)
    with pytest.warns(rs.FitWarning):
        aliased = Cox().fit(X, y)
    plain = Cox().fit(A[["x", "z"]], y)
    assert aliased.test_ph(X, y).names == ["x", "z", "global"]
    close(aliased.test_ph(X, y).statistic, plain.test_ph(X, y).statistic, 1e-10)
    close(aliased.residuals(X, y, "dfbeta")[:, [0, 2]], plain.residuals(X, y, "dfbeta"), 1e-10)


def test_nested_models_are_compared_and_others_refused():
    X, y = load("gbsg2").X, load("gbsg2").y
    line, spline, logarithm, more = (
        Cox(formula=f).fit(X, y) for f in ("age", "ns(age, df=3)", "log(age)", "age + tgrade")
    )
    test = line.likelihood_ratio_test(more)
    assert (test.statistic, test.df) == (pytest.approx(more.test_terms(X, y).loc["tgrade", "likelihood ratio"]), 2)
    assert spline.likelihood_ratio_test(line, X).df == 2
    for other, data, message in [
        (line, None, "Pass X"),
        (logarithm, X, "Neither model is nested"),
        (Cox(formula="age").fit(X[1:], y[1:]), X, "different rows"),
        (Cox(formula="age", ties="breslow").fit(X, y), X, "ties"),
    ]:
        with pytest.raises(rs.DataError, match=message):
            spline.likelihood_ratio_test(other, data)


def test_a_contrast_is_the_coefficient_under_another_reference():
    X, y = load("gbsg2").X, load("gbsg2").y
    contrast = Cox(formula="tgrade").fit(X, y).contrast({"tgrade[T.III]": 1, "tgrade[T.II]": -1})
    close(contrast, Cox(formula="C(tgrade, contr.treatment('II'))").fit(X, y).summary()[1:], 1e-9)


def test_a_profile_interval_is_one_sided_under_separation():
    X, y = {"x": [1, 1, 1, 0, 0, 0]}, rs.Outcome(range(1, 7), [1] * 6)
    with pytest.warns(rs.FitWarning):
        profile = Cox().fit(X, y).profile(X, y, "x")
    r = np.exp(profile.lower)
    close(np.log(6 * r**3 / ((3 * r + 3) * (2 * r + 3) * (r + 3))), -3.841459 / 2)
    assert profile.upper == np.inf


def test_a_constant_history_is_the_ordinary_curve(A, y):
    cox = Cox().fit(A[["x"]], y)
    history, plain = (
        cox.predict_history({"x": [1, 1]}, [0, 3], [2, 3, 9], level=0.9),
        cox.predict_survival({"x": [1]}, [2, 3, 9], level=0.9),
    )
    close([history.values, history.lower], [plain.values, plain.lower], 1e-12)


def test_intervals_cover_and_the_test_of_proportional_hazards_holds_its_level():
    random, runs, hits = np.random.default_rng(1), 800, []
    for _ in range(runs):
        X = random.normal(size=(200, 2))
        time, censoring = random.exponential(np.exp(-0.5 * X[:, 0])), random.exponential(2, 200)
        y = rs.Outcome(np.minimum(time, censoring), time < censoring)
        cox = Cox().fit(X, y)
        curve = cox.predict_survival(np.array([[1.0, 0]]), [0.5], level=0.95)
        covers_curve = curve.lower.item() < np.exp(-0.5 * np.exp(0.5)) < curve.upper.item()
        hits.append([abs(cox.coef_[0] - 0.5) < 1.96 * cox.se_[0], covers_curve, cox.test_ph(X, y).p_value[-1] > 0.05])
    close(np.mean(hits, axis=0), [0.95] * 3, 3 * np.sqrt(0.95 * 0.05 / runs))


def test_a_time_interaction_equals_cox_on_rows_cut_at_every_event():
    random = np.random.default_rng(0)
    X = {"x": 3 * random.normal(size=150), "z": random.normal(size=150)}
    y = rs.Outcome(random.weibull(np.exp(0.25 * X["x"])).round(2) + 0.01, random.random(150) < 0.8)
    model = TimeVaryingCox(varying="x", robust=True).fit(X, y)
    rows, split = rs.split_follow_up(X, y, y.time[y.event])
    expanded = Cox(formula="x + z + x:log(t)", robust=True).fit(rows.assign(t=split.time), split)
    close([model.coef_, model.se_], [expanded.coef_, expanded.se_], 1e-9)
    close(model.hazard_ratio("x", [np.e]), expanded.contrast({"x": 1, "x:log(t)": 1}), 1e-9)
    assert model.wald_test("x").df == 2
    assert model.clone(robust=False).fit(X, y).likelihood_ratio_test(Cox().fit(X, y)).df == 1


def test_a_time_interaction_on_20000_rows_finds_the_truth_in_little_memory():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 20_000)
    shape = 1 + 0.4 * x  # h(t) = exp(0.5 x) t^(0.4 x)
    y = rs.Outcome((random.exponential(size=20_000) * shape * np.exp(-0.5 * x)) ** (1 / shape), np.ones(20_000))
    tracemalloc.start()
    model = TimeVaryingCox().fit({"x": x}, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert (np.abs(model.coef_ - [0.5, 0.4]) < 3 * model.se_).all()


def test_diagnostics_refuse_reordered_predictors(A):
    y = rs.Outcome(A.time.to_numpy(), A.event.to_numpy())
    with pytest.raises(rs.DataError, match="same order"):
        Cox(formula="x").fit(A, y).test_ph(A.sort_values("x"), y)


def test_each_row_may_have_survived_its_own_time():
    sample = load("veteran+strata")
    cox, given = Cox(strata="stratum").fit(sample.X, sample.y), np.array([0, 20, 55, 300])
    together = cox.predict_survival(sample.X[:4], [10, 100], given=given, level=0.9).se
    alone = [cox.predict_history(sample.X[i : i + 1], [given[i]], [10, 100], level=0.9).se[0] for i in range(4)]
    close(together, alone, 1e-12)


def test_an_extreme_value_is_named_as_a_possible_cause():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    time = random.exponential(np.exp(-x))
    with pytest.warns(rs.FitWarning, match="extreme values"):
        Cox().fit({"x": np.where(time == time.min(), 9999, x)}, rs.Outcome(time, np.ones(200)))


@pytest.mark.parametrize("model", [rs.CauseSpecific(Cox()), FineGray()], ids=repr)
def test_separation_is_noted_for_its_cause(D, causes, model):
    with pytest.warns(rs.FitWarning, match="s for cause 1 may be infinite"):
        model.fit({"s": D.index.isin([2, 3, 7, 10])}, causes)
    assert "Cause 1: The fit did not converge" in repr(model.summary())
