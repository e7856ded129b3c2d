"""Categories with many levels: noise is left out, real effects are used, and no tree learns from rows it left out."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset.backend import LEVEL_FOLDS, LevelResiduals, estimate_risks
from riskset_plugins import IncidenceForest, SurvivalForest, SurvivalTree
from riskset_plugins.trees.growing import draw_units
from support import close

MODELS = {
    "tree": SurvivalTree(missing="keep"),
    "forest": SurvivalForest(n_estimators=30, missing="keep"),
    "incidence-forest": IncidenceForest(n_estimators=30, missing="keep"),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))


def simulate(rows, levels, effects=(), zipf=True, seed=0):
    """Hazards of exp(0.7 x + effect), with `effects` for the first levels. Returns X, y and the true log hazard."""
    random = np.random.default_rng(seed)
    frequency = 1 / np.arange(1, levels + 1) if zipf else np.ones(levels)
    level, x = random.choice(levels, rows, p=frequency / frequency.sum()), random.normal(size=rows)
    truth = 0.7 * x + np.pad(effects, (0, levels - len(effects)))[level]
    event, censoring = random.exponential(np.exp(-truth)), random.exponential(3, rows)
    X = pd.DataFrame({"x": x, "g": pd.Categorical(level)})
    return X, rs.Outcome(np.minimum(event, censoring), event <= censoring), truth


def held_out_scores(model, X, y, train):
    """The concordance and the Brier score of the rows after the first `train`. Their new levels are missing."""
    if "g" in X:
        X = X.assign(g=X.g.where(X.g.isin(X.g[:train])))
    fit, X_test, y_test = model.clone().fit(X[:train], y[:train]), X[train:], y[train:]
    return fit.score(X_test, y_test), float(rs.metrics.brier(y_test, fit.predict_survival(X_test, [0.7])))


@each_model
@pytest.mark.parametrize(("train", "levels", "zipf"), [(300, 50, False), (1500, 1000, False), (1500, 100_000, True)])
def test_a_category_of_noise_costs_next_to_nothing(model, train, levels, zipf):
    X, y, _ = simulate(train + 1500, levels, zipf=zipf)
    close(held_out_scores(model, X, y, train), held_out_scores(model, X[["x"]], y, train), 0.004)


@each_model
def test_an_effect_of_well_filled_levels_is_used_among_many_rare_ones(model):
    X, y, truth = simulate(5000, 100_000, effects=[1.5, -1.5, 1.5, -1.5])
    best, without = float(rs.metrics.concordance(y[3000:], truth[3000:])), held_out_scores(model, X[["x"]], y, 3000)
    concordance, brier = held_out_scores(model, X, y, 3000)
    assert concordance - without[0] > 0.5 * (best - without[0])
    assert brier < without[1] - 0.005


@each_model
def test_an_identifier_changes_nothing_even_where_its_rows_repeat(model):
    X, y, _ = simulate(300, 300)
    subject = np.arange(600) // 2
    halves = np.column_stack([np.zeros(300), y.time / 2, y.time])
    event = np.column_stack([np.zeros(300, dtype=bool), y.event]).ravel()
    split = rs.Outcome(halves[:, 1:].ravel(), event, entry=halves[:, :2].ravel(), subject=subject)
    X = pd.DataFrame({"g": pd.Categorical(subject), "x": X.x.to_numpy()[subject]})
    assert np.array_equal(model.clone().fit(X, split).predict(X), model.clone().fit(X[["x"]], split).predict(X[["x"]]))


def test_a_tree_with_only_an_identifier_is_kaplan_meier():
    _, y, _ = simulate(100, 100)
    X = pd.DataFrame({"g": pd.Categorical(range(100))})
    close(SurvivalTree().fit(X, y).predict_survival(X[:1], [0.5]).values, rs.kaplan_meier(y).at([0.5]), 1e-12)


def test_a_tree_learns_nothing_from_the_rows_that_it_left_out():
    X, y, _ = simulate(600, 40, effects=[1, -1] * 20, zipf=False)
    forest, draws = SurvivalForest(n_estimators=1).fit(X[["g"]], y), np.empty(600, dtype=np.uint32)
    draw_units(forest.seeds_[0], draws)
    other = SurvivalForest(n_estimators=1).fit(X[["g"]], rs.Outcome(np.where(draws, y.time, 1 / y.time), y.event))
    assert len(forest.trees_.subsets) == 41
    close(other.predict_survival(X, [0.3, 1]).values, forest.predict_survival(X, [0.3, 1]).values, 1e-12)


def test_noise_has_no_out_of_bag_importance():
    X, y, _ = simulate(1000, 300, zipf=False)
    bag = SurvivalForest(n_estimators=40).fit(X, y).out_of_bag(X, y)
    without = SurvivalForest(n_estimators=40).fit(X[["x"]], y).out_of_bag(X[["x"]], y)
    close(bag.score(), without.score(), 0.005)
    close(bag.permutation_importance(columns=["g"], repeats=3).mean, [0], 0.005)


@each_model
def test_neither_the_order_of_levels_nor_the_threads_matter(model):
    X, y, _ = simulate(800, 200, effects=[1.5, -1.5, 1.5])
    shuffled = X.assign(g=X.g.cat.reorder_categories(np.random.default_rng(0).permutation(X.g.cat.categories)))
    one, two = ({} if isinstance(model, SurvivalTree) else {"n_jobs": n} for n in (1, 2))
    fit = model.clone(**one).fit(X, y)
    assert len(fit.trees_.subsets) > 0
    assert np.array_equal(fit.predict(X), model.clone(**two).fit(shuffled, y).predict(shuffled))


@pytest.mark.parametrize("split_cause", [None, 2])
def test_levels_that_only_change_the_cause_are_told_apart(split_cause):
    random, level = np.random.default_rng(0), np.arange(2000) % 50
    second = random.random(2000) < np.where(level % 2, 0.8, 0.2)
    X = pd.DataFrame({"g": pd.Categorical(level)})
    y = rs.Outcome(random.exponential(size=2000), 1 + second, censored=None)
    forest = IncidenceForest(n_estimators=20, split_cause=split_cause).fit(X, y)
    incidence = forest.predict_incidence(X[:50], [2], cause=2).values.reshape(25, 2).mean(axis=0)
    close(incidence, np.array([0.2, 0.8]) * (1 - np.exp(-2)), 0.04)


def test_a_level_that_no_tree_saw_is_predicted_like_the_rare_levels():
    level = np.append(np.arange(1500) % 3, np.arange(3, 1503))
    hazard = np.where(level < 3, np.array([0.2, 0.5, 4])[level % 3], 1.5)
    y = rs.Outcome(np.random.default_rng(0).exponential(1 / hazard), np.ones(3000, dtype=bool))
    for model in MODELS.values():
        fit = model.clone().fit(pd.DataFrame({"g": pd.Categorical(level)}), y)
        close(fit.predict_survival({"g": [None]}, [0.5]).values, [np.exp(-0.75)], 0.04)


def test_missing_is_a_level_with_a_risk_of_its_own():
    X, y, _ = simulate(2000, 100, effects=[2])
    X = X.assign(g=X.g.where(X.g != 0))[["g"]]
    for model in MODELS.values():
        risk = model.clone().fit(X, y).predict(X)
        assert risk[X.g.isna()].min() > risk[X.g.notna()].max()


def test_the_risks_are_the_means_of_gamma_frailties_with_about_the_true_variance():
    random, level = np.random.default_rng(0), np.arange(20_000) % 1000
    events = random.poisson(random.gamma(4, 1 / 4, 1000)[level]).astype(float)
    ones, unit = np.ones(20_000), np.arange(20_000)
    fold = unit // 1000 % LEVEL_FOLDS
    risks = estimate_risks(level, 1001, LevelResiduals(events, ones, ones, unit, fold), least_z=2)
    assert risks.prior_events == 4
    close(risks.by_level, np.append((np.bincount(level, events) + 4) / 24, 1), 1e-12)
    close(risks.held_out[0], (events[(level == 0) & (fold != 0)].sum() + 4) / 20, 1e-12)


def test_a_trees_rules_count_the_levels_that_they_do_not_name():
    level = np.arange(2000) % 100
    X, frail = pd.DataFrame({"g": pd.Categorical(level)}), level < 30
    table = SurvivalTree(max_depth=1).fit(X, rs.Outcome(np.where(frail, 1, 2), frail)).summary()
    assert table["rule"].tolist() == ["g in {30, 31, 32, 33, 34 and 65 more}", "g in {0, 1, 2, 3, 4 and 25 more}"]
    assert table["subjects"].tolist() == [1400, 600]


def test_100_000_levels_take_a_byte_each_in_a_tree_and_are_saved(tmp_path):
    level = np.append(np.arange(100_000), np.arange(4000) % 2)
    y = rs.Outcome(np.random.default_rng(0).exponential(np.where(level == 0, 0.2, 1)).round(1) + 1, level >= 0)
    X = pd.DataFrame({"g": pd.Categorical(level)})
    forest = SurvivalForest(n_estimators=2).fit(X, y)
    assert len(forest.trees_.subsets) == 2 * 100_001
    rs.save(forest, tmp_path / "forest.riskset")
    assert np.array_equal(rs.load(tmp_path / "forest.riskset").predict(X[:50]), forest.predict(X[:50]))


def test_ranks_that_run_past_their_tree_are_refused():
    X, y, _ = simulate(500, 20, effects=[2, -2])
    tree = SurvivalTree(max_depth=1).fit(X[["g"]], y)
    tree._check_state()
    nodes, damaged = tree.trees_.nodes.copy(), copy.copy(tree)
    nodes[0, 3] -= 1
    damaged.trees_ = replace(tree.trees_, nodes=nodes)
    with pytest.raises(ValueError, match="set of levels"):
        damaged._check_state()
