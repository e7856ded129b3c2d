import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import riskset as rs
from riskset_plugins import Additive, Cox
from support import close, survival_data

MGCV = json.loads((Path(__file__).parent / "frozen/additive.json").read_text())
DATA = pd.DataFrame(MGCV["data"])
X, Y = DATA[["a", "b", "g"]], rs.Outcome(DATA.time, DATA.event)
NO_SHRINKAGE = {"linear": 1e-9, "curved": 1e12, "categorical": 1e-7}


def test_at_fixed_penalties_it_is_mgcvs_cox_ph():
    model = Additive(penalty={"linear": 3, "curved": 2, "categorical": 5}, splines=8, ties="breslow").fit(X, Y)
    close(model.predict(X), MGCV["score"], 1e-8)
    close(model.edf_, MGCV["edf"], 1e-7)
    close(model.effect("a", X.a[:5])["se"], MGCV["se_of_a"], 1e-8)


def test_the_learned_smoothing_is_as_near_the_truth_as_mgcvs():
    truth = np.cos(1.5 * X.a) + 0.3 * np.log(X.b) + X.g.map({"p": 0, "q": 0.5, "r": -0.3})
    ours, theirs = (np.std(score - truth) for score in (Additive().fit(X, Y).predict(X), MGCV["learned_score"]))
    assert ours < 1.1 * theirs


@settings(max_examples=20)
@given(survival_data(smallest=40, largest=60))
def test_as_the_penalties_vanish_it_is_cox(data):
    table = pd.DataFrame(data.X, columns=["a", "b"]).assign(
        s=data.strata, g=np.array(list("uv"))[np.arange(len(data.X)) % 2]
    )
    fits = [model.fit(table, data.y) for model in (Additive(penalty=NO_SHRINKAGE, strata="s"), Cox(strata="s"))]
    close(*(fit.predict_survival(table, np.quantile(data.time, [0.2, 0.6]), extend=True).values for fit in fits), 1e-5)


def simulate(score, random, odds=False):
    time = np.exp(random.logistic(size=len(score)) - score) if odds else random.exponential(np.exp(-score))
    end = random.uniform(0, 2 * np.quantile(time, 0.8), len(score))
    return rs.Outcome(np.minimum(time, end), time <= end)


@pytest.mark.parametrize("scale", ["hazard", "odds"])
def test_curves_lines_noise_and_missing_values_are_told_apart(scale):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-2, 2, (4000, 4)), columns=["curve", "line", "noise", "gappy"])
    gap = random.random(4000) < 0.3
    score = (np.sin(2 * table.curve) + 0.5 * table.line + gap).to_numpy()
    table.loc[gap, "gappy"] = np.nan
    model = Additive(scale=scale).fit(table, simulate(score, random, scale == "odds"))
    edf = model.summary()["edf"]
    assert edf["curve"] > 5
    assert 3 > edf["line"] > 0.95
    assert np.std(model.predict(table) - score) < 0.12
    wave = model.effect("curve")
    truth = np.exp(np.sin(2 * wave.index.to_numpy()) - np.sin(2 * table.curve).mean())
    assert ((wave.lower < truth) & (truth < wave.upper)).mean() > 0.85
    close(model.effect("gappy")["effect"]["(missing)"], 0.7, 0.12)
    if scale == "odds":  # logit F(t) = log t + score
        expected = 1 / (1 + np.exp(score[:50, None]) * [0.3, 1])
        assert np.abs(model.predict_survival(table[:50], [0.3, 1]).values - expected).mean() < 0.025


def test_a_level_with_no_events_is_shrunk_and_a_new_one_has_no_effect_of_its_own():
    table = X.assign(g=np.where(np.cumsum(~Y.event) * ~Y.event == 1, "rare", X.g))
    model = Additive(unseen="missing").fit(table, Y)
    effects = model.effect("g")["effect"]
    assert model.converged_
    assert -1 < effects["rare"] < 0
    shares = model.contributions(pd.DataFrame({"a": 0, "b": 1, "g": ["p", "q", "r", "rare", "new"]})).to_frame()["g"]
    close(shares[:4], effects)
    close(shares[4], effects.mean())  # The levels' own effects sum to 0.


def test_thousands_of_levels_share_the_columns_that_there_is_room_for():
    random = np.random.default_rng(1)
    level = random.zipf(1.3, 4000) % 5000
    model = Additive().fit({"id": pd.Categorical(level)}, simulate(1.0 * (level == 1), random))
    assert "share one effect" in repr(model.summary())
    close(np.diff(model.effect("id", [2, 1])["effect"]), 1, 0.2)


def test_the_scale_of_sampling_weights_changes_nothing():
    weight = np.random.default_rng(2).uniform(0.5, 2, len(X))
    close(*(Additive().fit(X, rs.Outcome(Y.time, Y.event, weight=k * weight)).predict(X) for k in (1e-3, 1e3)), 1e-9)


def test_each_effect_is_drawn_with_its_band():
    model = Additive().fit(X.assign(**{"$b$": X.b.mask(X.a > 1.5)}).drop(columns="b"), Y)
    panels = model.plot()
    assert panels[0].get_xlabel() == "a"
    assert r"\$b\$" in [panel.get_xlabel() for panel in panels]
    close(panels[0].lines[0].get_ydata(), model.effect("a")["hazard ratio"])
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"scale": "normal"}, "scale must be"), ({"splines": 3}, "splines must be"), ({"penalty": 1}, "for each of")],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(rs.DataError, match=message):
        Additive(**options).fit(X, Y)


def test_too_many_columns_are_refused_at_once():
    with pytest.raises(rs.DataError, match="2,100 columns .* use CoxLasso"):
        Additive().fit(np.random.default_rng(0).normal(size=(420, 2100)), Y)


def test_hundreds_of_equally_common_levels_each_have_an_effect():
    random = np.random.default_rng(5)
    level, truth = np.arange(6000) % 200, random.normal(size=200)
    model = Additive().fit({"site": pd.Categorical(level)}, simulate(truth[level], random))
    assert np.corrcoef(model.effect("site")["effect"], truth)[0, 1] > 0.9


def test_it_warns_if_many_rows_share_one_effect():
    with pytest.warns(rs.DataWarning, match="600 of them, with 100% of the rows"):
        Additive().fit({"id": pd.Categorical(range(600))}, simulate(np.zeros(600), np.random.default_rng(0)))


@pytest.mark.parametrize("category", ["g", "C(g, Treatment('q'))"])
def test_a_formula_keeps_a_category_whole(category):
    plain, by_formula = Additive().fit(X, Y), Additive(formula=f"a + b + {category}").fit(X, Y)
    close(by_formula.predict(X), plain.predict(X), 1e-6)
    close(by_formula.effect(by_formula.predictors_[-1], "r")["effect"], plain.effect("g", ["r"])["effect"], 1e-6)


def test_weights_that_look_like_a_surveys_are_pointed_out():
    with pytest.warns(rs.DataWarning, match="divide them by their mean"):
        Additive().fit(X, Y.reweighted(np.full(len(Y), 1500.0)))
