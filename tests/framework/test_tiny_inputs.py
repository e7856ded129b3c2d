"""On a handful of rows every public call gives a result or a riskset error, and NumPy warns of nothing."""

import contextlib
import warnings

import numpy as np
import pytest

import riskset as rs
from riskset.models.base import summaries_of

MODELS = {
    "cox": {},
    "time-varying-cox": {"transform": "identity"},
    "lasso": {"penalty": 0.05},
    "fine-gray": {},
    "kaplan-meier": {},
    "aalen-johansen": {},
    "tree": {"min_samples_leaf": 1},
    "forest": {"n_estimators": 3},
    "incidence-forest": {"n_estimators": 3},
}
DIVERGING_SEEDS = (228, 299, 315)


def tiny_case(seed):
    random = np.random.default_rng(seed)
    rows, causes = random.integers(1, 8), random.choice([1, 1, 2])
    time = random.integers(random.choice([0, 1]), random.choice([2, 4, 9]), rows).astype(float)
    options = {
        "entry": np.floor(time * random.random(rows)) if time.all() and random.random() < 0.25 else None,
        "weight": np.append(1, random.choice([0, 0.25, 1, 3], rows - 1)) if random.random() < 0.3 else None,
        "cluster": random.integers(3, size=rows) if random.random() < 0.2 else None,
    }
    X = {"x": random.normal(size=rows).round(random.choice([0, 3])), "g": random.integers(2, size=rows) + 10}
    return (
        X,
        rs.Outcome(time, random.integers(causes + 1, size=rows), censored=0, **options),
        time.max() * random.random(),
    )


def calls_without_a_model(X, y, t):
    cause, one, metrics = y.causes[0], y.any_cause(), rs.metrics
    curves = rs.Curves.incidence([0, t], np.outer(1 / (1 + np.exp(X["x"])), [0, 1]), cause)
    for by in (None, X["g"]):
        yield lambda by=by: rs.kaplan_meier(one, by, transform="log-log").restricted_mean_interval(t)
        yield lambda by=by: rs.kaplan_meier(one, by).quantile_interval(0.5)
        yield lambda by=by: rs.nelson_aalen(one, by).to_frame()
        yield lambda by=by: rs.aalen_johansen(y, cause, by).restricted_mean_interval(t)
    yield lambda: rs.logrank(one, X["g"])
    yield lambda: rs.logrank(one, X["g"], X["x"] > 0, rho=1, gamma=0.5)
    yield lambda: rs.gray_test(y, X["g"], cause)
    yield lambda: rs.gray_test(y, X["g"], cause, X["x"] > 0, rho=-1)
    yield lambda: rs.restricted_mean_difference(y, X["g"], t, cause)
    yield lambda: metrics.concordance(y, X["x"], cause=cause).interval()
    yield lambda: metrics.concordance(y, X["x"], True, t, cause).interval()
    yield lambda: metrics.roc(y, X["x"], t, cause).auc.interval()
    yield lambda: metrics.auc(y, X["x"], y.time.max(), cause).interval()
    yield lambda: metrics.integrated_brier(y, curves).interval()
    yield lambda: metrics.calibration(y, curves, t, groups=2).interval()
    yield lambda: rs.split_follow_up(X, y, [t])


def calls_of_a_model(model, X, y, t):
    cause = y.causes[0]
    yield lambda: rs.cross_validate(model, X, y, folds=2, cause=cause)
    yield lambda: model.fit(X, y)
    if not hasattr(model, "training_"):
        return
    yield lambda: summaries_of(model)
    yield lambda: model.score(X, y)
    yield lambda: model.predict(X, cause)
    yield lambda: model.predict_survival(X).quantile(0.5)
    yield lambda: model.predict_incidence(X, cause=cause, level=0.95)
    yield lambda: model.predict_incidence(X, cause=cause, given=t * (X["g"] - 10), level=0.95)
    yield lambda: model.predict_cumulative_hazard(X, cause=cause, given=t, level=0.95)
    for name in ("test_ph", "test_terms"):
        if hasattr(model, name):
            yield lambda name=name: getattr(model, name)(X, y)
    if hasattr(model, "profile"):
        yield lambda: model.profile(X, y, "x", values=[0])
        yield lambda: model.predict_history({name: values[:2] for name, values in X.items()}, [0, t], level=0.95)
    if hasattr(model, "residuals"):
        for kind in ("deviance", "dfbeta", "scaled_schoenfeld"):
            yield lambda kind=kind: model.residuals(X, y, kind)


def calls(name, seed):
    X, y, t = tiny_case(seed)
    if name == "no model":
        return calls_without_a_model(X, y, t)
    model = rs.create(name, **MODELS[name])
    if rs.Supports.STRATA in model.supports and seed % 2:
        model.strata = "g"
    if isinstance(model, rs.HazardModel) and len(y.causes) > 1:
        model = rs.CauseSpecific(model)
    return calls_of_a_model(model, X, y, t)


@pytest.mark.parametrize("name", ["no model", *MODELS])
def test_tiny_inputs_leak_no_numpy_warning_and_no_raw_error(name):
    answered = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.RisksetWarning)
        warnings.simplefilter("error", RuntimeWarning)
        for seed in (*range(25), *DIVERGING_SEEDS):
            for call in calls(name, seed):
                with contextlib.suppress(rs.DataError, rs.EstimandError):
                    repr(call())
                    answered += 1
    assert answered > 50


@pytest.mark.filterwarnings("ignore::riskset.FitWarning")
def test_a_profile_ends_when_one_cluster_leaves_a_robust_error_of_zero():
    X, y = {"x": [1, -1, 0]}, rs.Outcome([2, 2, 1], [0, 0, 1], cluster=[1, 1, 1])
    profile = rs.create("cox").fit(X, y).profile(X, y, "x")
    # The likelihood is 1 / (1 + 2 cosh β), and falls by the factor exp(1.96² / 2) from 1/3.
    end = np.arccosh((3 * np.exp(3.841459 / 2) - 1) / 2)
    assert (profile.lower, profile.upper) == pytest.approx((-end, end))
