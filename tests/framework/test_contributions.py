"""Shares of the risk score, against the linear formula and against the definition of Shapley values."""

from itertools import combinations
from math import comb

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import riskset as rs
from riskset_plugins import Cox, CoxLasso, FineGray, KaplanMeier, Parametric, RoystonParmar

random = np.random.default_rng(0)
N = 120
X = pd.DataFrame(random.normal(1, 1, (N, 3)), columns=list("abc"), index=np.arange(N) + 100)
table = X.assign(g=random.choice(list("uvw"), N))
time, code = random.exponential(np.exp(X.b - X.a)), random.choice(3, N, p=[0.2, 0.4, 0.4])
y, causes = rs.Outcome(time, code > 0), rs.Outcome(time, code)


class Squares(rs.RiskScoreModel):
    """Its score is Σ x² / 10."""

    answer: str = "right"

    def _fit(self, X, y):
        pass

    def _risk(self, X):
        return (X**2).sum(axis=1) / 10

    def _contributions(self, X):
        return {"right": X**2 / 10 - 1, "wrong": X, "none": None}[self.answer]


def shapley(score, row, background):
    """By the definition: a weighted mean, over all sets of the other columns, of what one column adds to them."""
    names = list(background)
    sets = [frozenset(each) for size in range(len(names) + 1) for each in combinations(names, size)]
    worth = {each: score(background.assign(**{name: row[name] for name in each})).mean() for each in sets}
    return [
        sum((worth[s | {name}] - worth[s]) / comb(len(names) - 1, len(s)) for s in sets if name not in s) / len(names)
        for name in names
    ]


@pytest.mark.parametrize(
    ("model", "outcome", "sign"),
    [
        (Cox(), y, 1),
        (CoxLasso(penalty=0.01), y, 1),
        (FineGray(cause=1), causes, 1),
        (Parametric(family="weibull"), y, -1),
        (RoystonParmar(), y, 1),
    ],
)
def test_a_linear_share_is_the_coefficient_times_the_distance_from_the_training_mean(model, outcome, sign):
    shares = model.fit(X, outcome).contributions(X[:1])
    assert shares.method == "exact"
    assert np.asarray(shares) == pytest.approx(sign * (X[:1] - X.mean()).to_numpy() * model.coef_)
    assert shares.base == pytest.approx(model.predict(X).mean())


def test_a_category_or_spline_is_one_predictor_and_an_interaction_is_its_term():
    model = Cox(formula="ns(a, df=3) + b + I(b**2) + g + b:g", offset="c").fit(table, y)
    shares = model.contributions(table)
    frame = shares.to_frame()
    assert sorted(frame) == ["a", "b", "b:g", "c", "g"]
    assert frame.index.equals(table.index)
    assert shares.base + frame.sum(axis=1).to_numpy() == pytest.approx(model.predict(table))
    only_a = model.predict(table.assign(b=0, c=0, g="u"))
    assert frame["a"].to_numpy() == pytest.approx(only_a - only_a.mean())


def test_a_sparse_table_has_the_shares_of_its_dense_copy():
    model = CoxLasso(penalty=0.01).fit(csr_array(X), rs.Outcome(np.array(time), code > 0))
    assert model.contributions(csr_array(X)).values == pytest.approx((X - X.mean()).to_numpy() * model.coef_)


def test_a_models_own_shares_are_used_and_checked():
    assert Squares().fit(X, y).contributions(X).values == pytest.approx(X.to_numpy() ** 2 / 10 - 1)
    with pytest.raises(rs.PluginError, match="must sum to _risk"):
        Squares(answer="wrong").fit(X, y).contributions(X)


@settings(max_examples=10)
@given(st.integers(0, 100), st.integers(1, 20), st.sampled_from(["right", "none"]))
def test_both_methods_give_the_shapley_values_of_an_additive_score(seed, rows, answer):
    shares = Squares(answer=answer).fit(X, y).contributions(X[:4], background=X[-rows:], random_state=seed)
    assert shares.method == ("exact" if answer == "right" else "sampled")
    assert shares.values == pytest.approx((X[:4] ** 2 - (X[-rows:] ** 2).mean()).to_numpy() / 10)
    assert shares.base + shares.values.sum(axis=1) == pytest.approx(shares.score)


@pytest.mark.parametrize(
    ("model", "outcome", "cause"),
    [(Cox(strata="g"), y, None), (Parametric(shape="a"), y, None), (rs.CauseSpecific(Cox()), causes, 2)],
)
def test_sampled_shares_approach_the_definition(model, outcome, cause):
    model.fit(table, outcome)
    background = table[table.g != table.g.iloc[0]][:4]
    expected = np.array(shapley(lambda rows: model.predict(rows, cause=cause), table.iloc[0], background))
    shares = model.contributions(table[:1], cause=cause, background=background, samples=1000)
    assert shares.method == "sampled"
    assert shares.values[0] == pytest.approx(expected, abs=0.01 * np.abs(expected).max())
    assert shares.base + shares.values.sum() == pytest.approx(model.predict(table[:1], cause=cause)[0])


def test_reversed_orders_make_interactions_of_two_exact():
    class Products(Squares):
        def _risk(self, X):
            return (X[:, 0] * X[:, 1] - X[:, 1] * X[:, 2]) / 10

    model = Products(answer="none").fit(X, y)
    shares = model.contributions(X[:1], background=X[1:4], samples=3)
    assert shares.values[0] == pytest.approx(shapley(model.predict, X.iloc[0], X[1:4]))


def test_incomplete_rows_get_nan_and_plots_show_the_shares():
    model = Cox(missing="drop").fit(table, y)
    with pytest.warns(rs.DataWarning, match="get NaN"):
        shares = model.contributions(table.assign(a=table.a.where(table.index > 100)))
    assert np.isnan(shares.values[0]).all()
    assert np.isfinite(shares.values[1:]).all()
    bars = shares.plot(1, top=2).patches
    assert len(bars) == 3
    assert bars[0].get_x() == pytest.approx(shares.base)
    assert bars[-1].get_x() + bars[-1].get_width() == pytest.approx(shares.score[1])
    assert [label.get_text() for label in shares.plot().get_yticklabels()] == list(shares.summary().index)
    plt.close("all")
    with pytest.raises(rs.DataError, match="no score to plot"):
        shares.plot(0)


def test_what_cannot_be_shared_out_is_refused():
    model = Squares(answer="none").fit(X, y)
    with pytest.raises(rs.DataError, match="background="):
        model.contributions(X[:1])
    with pytest.raises(rs.DataError, match="the limit is 10,000,000"):
        model.contributions(X, samples=10**12)
    with pytest.raises(rs.DataError, match="uses no column"):
        KaplanMeier().fit(X, y).contributions(X)
    with pytest.raises(rs.EstimandError, match="cause="):
        FineGray().fit(X, causes).contributions(X)
