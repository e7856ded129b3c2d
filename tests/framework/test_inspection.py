"""Permutation importance and partial dependence, on models whose answers have closed forms."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskset as rs
from riskset.analysis.inspection import partial_dependence, permutation_importance
from riskset_plugins import Cox, FineGray, KaplanMeier
from support import close


class Known(rs.HazardModel):
    """The hazard is exp(first column), whatever the data."""

    smooth = True
    supports = rs.Supports.ENTRY

    def _fit(self, X, y):
        pass

    def _cumulative_hazard(self, X, times):
        return np.exp(X[:, :1]) * times

    def _risk(self, X):
        return X[:, 0]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 2)), columns=["a", "noise"], index=np.arange(600)[::-1] * 2)
    X["g"] = random.choice(["low", "mid", "top"], 600)
    latent = random.exponential(np.exp([-X.a - (X.g == "top"), X.a + 1]))
    return X, pd.Series(np.minimum(latent.min(axis=0), 2), X.index), (latent.argmin(axis=0) + 1) * (latent.min(0) < 2)


@pytest.fixture(scope="module")
def one(data):
    X, time, cause = data
    return X, rs.Outcome(time, cause > 0)


def test_shuffling_the_only_effect_takes_a_perfect_concordance_to_a_half():
    X = np.random.default_rng(1).normal(size=(400, 2))
    y = rs.Outcome(np.exp(-X[:, 0]), np.ones(400, dtype=bool))
    found = permutation_importance(Known().fit(X, y), X, y, repeats=200)
    # Concordance is then (1 + Kendall's tau) / 2, whose null variance is known.
    sd = np.sqrt(2 * (2 * 400 + 5) / (9 * 400 * 399)) / 2
    assert (found.names, found.baseline) == (("x0", "x1"), 1)
    close(found.mean, [0.5, 0], 3 * sd / np.sqrt(200))
    close(found.sd, [sd, 0], 3 * sd / np.sqrt(400))


def test_a_column_that_helps_is_positive_for_an_error_too(one):
    X, y = one
    model = Known().fit(X, y)
    found = permutation_importance(model, X, y, metric="brier", horizon=0.5, repeats=40)
    # Nobody is censored by then, and a shuffled prediction is independent of the outcome.
    died, chance = y.time <= 0.5, -np.expm1(-0.5 * np.exp(X.a.to_numpy()))
    before, after = np.mean((died - chance) ** 2), np.mean((died[:, None] - chance) ** 2)
    close(found.baseline, before, 1e-12)
    close(found.mean, [after - before, 0, 0], 4 * found.sd[0] / np.sqrt(40))
    assert "brier at horizon 0.5" in repr(found)


def test_importance_depends_on_neither_threads_nor_other_columns_nor_the_library(one):
    X, y = one
    model, before = Cox(formula="ns(a, df=3) + noise + g").fit(X, y), X.copy()
    whole = permutation_importance(model, X, y, repeats=3, n_jobs=2)
    polars = pl.DataFrame(X.to_dict("list"))
    alone = permutation_importance(model, polars, y, columns="g", repeats=3, n_jobs=1)
    assert whole.names == ("a", "noise", "g")
    close(alone.values[0], whole.values[2], 0)
    assert not np.array_equal(permutation_importance(model, X, y, repeats=3, random_state=1).values, whole.values)
    pd.testing.assert_frame_equal(X, before)


def test_a_group_is_shuffled_as_one(one):
    X, y = one

    class Gap(Known):
        def _risk(self, X):
            return X[:, 0] - X[:, 1]

    twins = X[["a"]].assign(twin=X.a)
    found = permutation_importance(Gap().fit(twins, y), twins, y, columns={"a": "a", "both": ["a", "twin"]})
    assert found.values[0].all()
    assert not found.values[1].any()


def test_a_subject_keeps_one_value_of_a_fixed_column(one):
    X, y = one
    subject = np.tile(np.arange(600), 2)
    times = {"time": np.append(y.time / 2, y.time), "entry": np.append(0 * y.time, y.time / 2)}
    split = rs.Outcome(event=np.append(0 * y.event, y.event), subject=subject, **times)
    model = Known().fit(X, y)
    found, expected = permutation_importance(model, X.iloc[subject], split), permutation_importance(model, X, y)
    close(found.values, expected.values, 1e-12)


@pytest.mark.parametrize("model", [rs.CauseSpecific({1: Cox(), 2: Cox(formula="a")}), FineGray()], ids=["cox", "gray"])
def test_competing_risks_models_need_a_cause(data, model):
    X, y = data[0], rs.Outcome(*data[1:])
    model = model.clone().fit(X, y)
    found = permutation_importance(model, X, y, cause=1, repeats=2)
    assert list(found.summary().index) == ["a", "g", "noise"]
    first, second = (partial_dependence(model, X, "a", [1], values=[-1, 1], cause=k) for k in (1, 2))
    assert np.diff(first.mean[:, 0]) > 0.3
    assert np.diff(second.mean[:, 0]) < -0.3
    assert second.quantity == "cumulative incidence of cause 2"
    for call in (lambda: permutation_importance(model, X, y), lambda: partial_dependence(model, X, "a")):
        with pytest.raises(rs.EstimandError, match="cause="):
            call()


def test_dependence_is_the_mean_prediction(one):
    X, y = one
    model, times = Known().fit(X, y), np.array([1, 0.2])
    on_a = partial_dependence(model, X, "a", times, quantity="survival")
    close(on_a.mean, np.exp(-np.exp(on_a.values[:, None]) * times), 1e-12)
    assert len(on_a.values) == 20
    assert np.isin(on_a.values, X.a).all()
    close(partial_dependence(model, X, "a", values=[3, -1]).mean, [3, -1], 1e-12)

    weight = np.arange(600)
    on_g = partial_dependence(model, X, "g", times, weight=weight)
    assert list(on_g.values) == ["low", "mid", "top"]
    close(on_g.mean, [weight @ -np.expm1(-np.exp(X[["a"]].to_numpy()) * times) / weight.sum()] * 3, 1e-12)


def test_dependence_sets_levels_and_strata(one):
    X, y = one
    for model in (Cox().fit(X, y), Cox(strata="g").fit(X, y)):
        expected = [model.predict_incidence(X.assign(g=level), [0.3]).values.mean() for level in ("top", "low")]
        close(partial_dependence(model, X, "g", 0.3, values=["top", "low"]).mean, expected, 1e-12)


def test_rows_that_the_model_drops_are_left_out_with_one_warning(one):
    X, y = one
    model, gappy = Known(missing="drop").fit(X, y), X.assign(noise=X.noise.mask(np.arange(600) < 100))
    with pytest.warns(rs.DataWarning, match="100 of 600") as caught:
        found = permutation_importance(model, gappy, y)
    assert len(caught) == 1
    close(found.values, permutation_importance(model, X.iloc[100:], y[100:]).values, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: partial_dependence(m, X, "nose"), "Did you mean 'noise'"),
        (lambda m, X, y: partial_dependence(m, X, "g", values=["high"]), "no level 'high'"),
        (lambda m, X, y: partial_dependence(m, X, "a", values=[]), "empty"),
        (lambda m, X, y: partial_dependence(m, X, "a", values=["low"]), "should hold numbers"),
        (lambda m, X, y: partial_dependence(m, X, "a", quantity="survival"), "need times"),
        (lambda m, X, y: partial_dependence(m, X, "a", [1], quantity="odds"), "must be one of"),
        (lambda m, X, y: partial_dependence(m, X, "a", weight=[1, 2]), "weight has 2 rows"),
        (lambda m, X, y: partial_dependence(KaplanMeier().fit(X, y), X, "a"), "nothing to inspect"),
        (lambda m, X, y: partial_dependence("cox", X, "a"), "fitted riskset model"),
        (lambda m, X, y: permutation_importance(m, X, y, repeats=1), "2 or more"),
        (lambda m, X, y: permutation_importance(m, X, y, columns=[]), "at least one column"),
        (lambda m, X, y: permutation_importance(m, X, y, horizon=1), "no horizon"),
        (lambda m, X, y: permutation_importance(m, X.iloc[::-1], y), "index"),
    ],
)
def test_bad_input_is_named(one, call, message):
    with pytest.raises(rs.DataError, match=message):
        call(Known().fit(*one), *one)


def test_plots_show_the_numbers(one):
    X, y = one
    model = Known().fit(X, y)
    found = permutation_importance(model, X[["g", "noise", "a"]], y, columns=["noise", "a", "g"])
    ax = found.plot(top=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "noise"]
    close([bar.get_width() for bar in ax.patches], found.mean[[1, 0]], 0)
    ax = partial_dependence(model, X, "a", [1], values=[1, 0]).plot()
    close(ax.lines[0].get_xydata(), [[0, -np.expm1(-1)], [1, -np.expm1(-np.e)]], 1e-12)
    assert ax.get_ylabel() == "mean cumulative incidence"
    ax = partial_dependence(model, X, "g").plot()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["low", "mid", "top"]
