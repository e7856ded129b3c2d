"""Boosted trees against brute force, the framework's likelihood, and truths that the data were made from."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.backend import COLUMN, LEAF, LEFT, PartialLikelihood, RiskSets, find_leaves
from riskset_plugins import BoostedTrees, Cox, Parametric
from riskset_plugins.boosting.expected_events import count_rows, expect_events

EXACT = {"subsample": 1.0, "max_features": None, "cuts": "best"}
TIMES = [0.2, 0.5, 1.0]
FORMS = [{}, {"time_varying": True}, {"time_varying": True, "start": Cox(ties="breslow")}]


def simulate(rows, log_hazard=lambda X: X[:, 0] + X[:, 1] * X[:, 2], seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    time, censoring = random.exponential(np.exp(-log_hazard(X))), random.exponential(3, rows)
    return X, rs.Outcome(np.minimum(time, censoring), time < censoring)


def mixed(rows=400):
    """Numbers with gaps, a few levels with gaps, and many levels."""
    random = np.random.default_rng(1)
    a, b, few, many = *random.normal(size=(2, rows)), random.integers(10, size=rows), random.integers(20, size=rows)
    time = random.exponential(np.exp(-a * (b > 0) - few % 2 - 1.5 * (many % 2)))
    X = pd.DataFrame({"a": a, "b": b, "few": pd.Categorical(few), "many": pd.Categorical(many)})
    return X.mask(random.random(X.shape) < 0.1), rs.Outcome(time, random.random(rows) < 0.8)


def hazards(model, X, times=TIMES):
    return model.predict_cumulative_hazard(X, times, extend=True).values


def brute_force_tree(X, observed, expected, rows, depth, ridge=10):
    """Each row's Newton step, from trying every cut of the first two columns and every set of the third's levels."""

    def score(side):
        return (observed - expected)[side].sum() ** 2 / (expected[side].sum() + ridge)

    sides = [X[:, j] <= cut for j in range(2) for cut in np.unique(X[:, j])]
    sides += [np.isin(X[:, 2], levels) for size in (1, 2) for levels in itertools.combinations(range(4), size)]
    pairs = [(rows & side, rows & ~side) for side in sides]
    pairs = [pair for pair in pairs if min(expected[side].sum() for side in pair) >= 1]
    best = max(pairs, key=lambda pair: sum(map(score, pair)))
    if depth == 0 or sum(map(score, best)) <= score(rows):
        return rows * (observed - expected)[rows].sum() / (expected[rows].sum() + ridge)
    return sum(brute_force_tree(X, observed, expected, side, depth - 1) for side in best)


def test_first_tree_is_the_one_that_brute_force_finds():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(12, size=(300, 2)), random.integers(4, size=300)]).astype(float)
    time, event = random.exponential(np.exp(-X[:, 0] * X[:, 1] / 60 - X[:, 2] % 2)), random.random(300) < 0.8
    at_risk = time[:, None] >= time[event]
    expected = at_risk @ (1 / at_risk.sum(axis=0))
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": pd.Categorical(X[:, 2])})
    model = BoostedTrees(n_estimators=1, learning_rate=0.5, max_depth=3, **EXACT).fit(table, rs.Outcome(time, event))
    steps = brute_force_tree(X, event, expected, np.ones(300, dtype=bool), 3)
    np.testing.assert_allclose(model.predict(table), 0.5 * steps, atol=1e-12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1_000), st.sampled_from(["efron", "breslow"]))
def test_compiled_expected_events_are_those_of_the_partial_likelihood(seed, ties):
    random = np.random.default_rng(seed)
    entry, score, weights = random.integers(3, size=40), random.normal(size=40), random.uniform(0.5, 2, 40)
    y = rs.Outcome(entry + random.integers(1, 6, 40), random.random(40) < 0.7, entry=entry, weight=weights)
    strata, counted = random.integers(2, size=40), random.random(40) < 0.8
    rows, found = count_rows(RiskSets(y, strata, 2), weights * y.event, counted, ties), np.empty(40)
    logs = expect_events(rows, weights * np.exp(score), found, True)
    fitted = PartialLikelihood(RiskSets(y[counted], strata[counted], 2), ties).at(score[counted])
    np.testing.assert_allclose(found[counted], fitted.expected, atol=1e-10)
    assert (weights * y.event * score)[counted].sum() - logs == pytest.approx(fitted.loglik)


def test_stumps_on_binary_columns_converge_to_cox_with_strata_an_offset_and_ties():
    X, y = simulate(300, lambda X: (X[:, 0] > 0) + X[:, 2] / 2)
    X = pd.DataFrame({"a": X[:, 0] > 0, "b": X[:, 1] > 0, "known": 40 + X[:, 2] / 2, "site": np.arange(300) % 3})
    y, shared = rs.Outcome(np.ceil(y.time * 10) / 10, y.event), {"strata": "site", "offset": "known"}
    model = BoostedTrees(n_estimators=40, learning_rate=1, max_depth=1, ridge=0, **EXACT, **shared).fit(X, y)
    np.testing.assert_allclose(hazards(model, X), hazards(Cox(**shared).fit(X, y), X), rtol=1e-3)


def test_predictions_sum_the_leaves_that_the_frameworks_descent_finds_in_each_period():
    X, y = mixed()
    model = BoostedTrees(n_estimators=20, time_varying=True, periods=[0.1, 0.3], missing="keep").fit(X, y)
    (trees,), matrix = model.ensembles_, model.encoder_.encode(rs.backend.Table(X)).matrix
    assert set(trees.nodes[:, COLUMN]) == {LEAF, 0, 1, 2, 3, 4}
    gathered = np.diff(hazards(model, X, [0, 0.1, 0.3, 1]))
    for period in range(3):
        columns = np.column_stack([trees.ranked(matrix.T).T, np.full(len(X), period)])
        score = trees.values[find_leaves(columns, trees.splits) + trees.node_starts[:-1]].sum(axis=1)
        assert np.ptp(np.log(gathered[:, period]) - score) < 1e-9


def test_training_rows_expect_as_many_events_as_they_had_in_each_period():
    X, y = mixed()
    X = X.drop(columns="many")
    model = BoostedTrees(time_varying=True, periods=[0.2], missing="keep", learning_rate=0.3).fit(X, y)
    curves = model.predict_cumulative_hazard(X)
    for end in (0.2, y.time.max()):
        assert np.diag(curves.at(np.minimum(y.time, end))).sum() == pytest.approx(y.event[y.time <= end].sum())


@pytest.mark.parametrize("time_varying", [False, True])
def test_monotone_hazards_never_turn_back(time_varying):
    X, y = simulate(600, lambda X: np.sin(3 * X[:, 0]) + X[:, 0] / 2 - X[:, 1] * (1 + X[:, 2]))
    X[::9, 0] = np.nan
    options = {"n_estimators": 40, "learning_rate": 0.3, "max_depth": 5, "missing": "keep"}
    model = BoostedTrees(monotone={"x0": 1, "x1": -1}, time_varying=time_varying, **options).fit(X, y)
    for column, sign in enumerate([1, -1]):
        grid = np.repeat(X[:20], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 20)
        changes = sign * np.diff(hazards(model, grid).reshape(20, 50, -1), axis=1)
        assert changes.min() > -1e-12
        assert changes.max() > 0.1


def test_threads_change_nothing():
    X, y = simulate(6_000)
    fits = [BoostedTrees(time_varying=True, learning_rate=1, folds=2, n_jobs=jobs).fit(X, y) for jobs in (1, 3)]
    np.testing.assert_array_equal(*(hazards(model, X) for model in fits))


@pytest.mark.parametrize("form", FORMS)
def test_cutting_follow_up_into_rows_changes_nothing(form):
    X, y = simulate(300)
    subject, entry, middle = np.arange(300), y.time / 4 * (np.arange(300) % 2), y.time / 2
    pieces = rs.Outcome(
        np.append(middle, y.time),
        np.append(0 * y.event, y.event),
        np.append(entry, middle),
        subject=np.tile(subject, 2),
    )
    model = BoostedTrees(learning_rate=0.3, **form)
    whole = hazards(model.fit(X, rs.Outcome(y.time, y.event, entry, subject=subject)), X)
    assert sum(model.n_estimators_) > 0
    np.testing.assert_allclose(hazards(model.fit(np.vstack([X, X]), pieces), X), whole, rtol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_whole_weights_are_copies_and_others_have_no_unit(form):
    X, y = simulate(200)
    counts = np.arange(200) % 3 + 1
    model, copies = BoostedTrees(n_estimators=10, ties="breslow", **EXACT, **form), np.repeat(np.arange(200), counts)

    def weighted(weights):
        return hazards(model.fit(X, rs.Outcome(y.time, y.event, weight=weights)), X)

    np.testing.assert_allclose(weighted(counts), hazards(model.fit(X[copies], y[copies]), X), rtol=1e-7)
    np.testing.assert_allclose(weighted(counts * 0.37), weighted(counts * 41.3), rtol=1e-7)


@pytest.mark.parametrize("form", [FORMS[0], FORMS[2]])
def test_an_interaction_with_no_main_effects_is_recovered(form):
    X, y = simulate(3_000, lambda X: np.sign(X[:, 0] * X[:, 1]) / 2 + X[:, 2] / 2)
    model, quadrant = BoostedTrees(n_estimators=60, learning_rate=0.2, **form).fit(X, y), (X[:, :2] > 0) @ [2, 1]
    effect = np.log(hazards(model, X, [1])[:, 0]) - X[:, 2] / 2
    np.testing.assert_allclose([np.median(effect[quadrant == k]) for k in range(4)], [0.5, -0.5, -0.5, 0.5], atol=0.2)


@pytest.mark.parametrize("start", [None, Cox(), Parametric(family="exponential")])
def test_crossing_hazards_are_recovered(start):
    random = np.random.default_rng(0)
    X = np.column_stack([np.arange(2_000) % 2, random.normal(size=(2_000, 2))])
    y = rs.Outcome(random.weibull(np.where(X[:, 0], 2.0, 0.7)), np.ones(2_000))
    model, times = BoostedTrees(time_varying=True, start=start, learning_rate=0.2, folds=3), np.array([0.3, 1, 1.6])
    survival = model.fit(X, y).predict_survival(np.array([[0, 0, 0], [1, 0, 0]]), times).values
    np.testing.assert_allclose(survival, np.exp(-(times ** np.array([[0.7], [2]]))), atol=0.05)


def test_a_correct_start_is_left_alone_even_with_heavy_ties():
    X, y = simulate(3_000, lambda X: X[:, 0] / 2)
    y = rs.Outcome(np.ceil(y.time * 2) / 2, y.event)
    model = BoostedTrees(start=Cox(), time_varying=True, learning_rate=0.3).fit(X, y)
    assert 0 in model.n_estimators_
    assert np.abs(np.log(hazards(model, X, [1]) / hazards(Cox().fit(X, y), X, [1]))).mean() < 0.05


def test_no_trees_give_the_start_with_its_own_formula_strata_and_rows():
    X, y = mixed()
    start = Cox(formula="a + I(b ** 2)", strata="few", missing="drop")
    with pytest.warns(rs.DataWarning, match="left out"):
        model = BoostedTrees(start=start, n_estimators=0, time_varying=True, missing="keep").fit(X, y)
    complete = X[["a", "b", "few"]].notna().all(axis=1).to_numpy()
    alone, new = start.fit(X[complete], y[complete]), X[complete][:20]
    np.testing.assert_allclose(*(each.predict_survival(new, given=0.01).median() for each in (model, alone)))
    np.testing.assert_allclose(hazards(model, new), hazards(alone, new))


def test_many_levels_are_used_if_they_matter_and_not_memorised_if_they_do_not():
    random = np.random.default_rng(0)
    level, effect = random.integers(60, size=1_500), random.normal(size=60)
    X = pd.DataFrame({"real": pd.Categorical(level), "noise": pd.Categorical(random.integers(500, size=1_500))})
    y = rs.Outcome(random.exponential(np.exp(-effect[level])), np.ones(1_500))
    score = BoostedTrees(learning_rate=0.2).fit(X, y).predict(X)
    assert np.corrcoef(score, effect[level])[0, 1] > 0.95
    for trees in (None, 100):  # The levels' own observed log hazards have a standard deviation of about 1.
        assert BoostedTrees(n_estimators=trees).fit(X[["noise"]], y).predict(X).std() < 0.1


def test_being_missing_can_carry_the_risk_and_an_empty_column_does_no_harm():
    X, y = simulate(1_000, lambda X: 1.0 * (X[:, 0] > 0))
    X[:, 0], X[:, 2] = np.where(X[:, 0] > 0, np.nan, X[:, 1]), np.nan
    score = BoostedTrees(missing="keep", cuts="random", learning_rate=0.2).fit(X, y).predict(X)
    assert score[np.isnan(X[:, 0])].mean() - score[~np.isnan(X[:, 0])].mean() == pytest.approx(1, abs=0.2)


def tree_mean(trees, root, node, row, known):
    """The size of a node, and its mean value for a row of which only some columns are known."""
    column = trees.nodes[node, COLUMN]
    if column == LEAF:
        return trees.sizes[node], trees.values[node]
    sides = [tree_mean(trees, root, root + trees.nodes[node, LEFT] + side, row, known) for side in (0, 1)]
    sizes, means = np.transpose(sides)
    return sizes.sum(), means[row[node]] if column in known else sizes @ means / sizes.sum()


def test_contributions_are_shapley_values_by_their_definition():
    X, y = mixed()
    model = BoostedTrees(n_estimators=3, max_depth=5, ridge=1, missing="keep", **EXACT).fit(X, y)
    (trees,), design = model.ensembles_, model.encoder_.encode(rs.backend.Table(X))
    found = model._contributions(design)
    np.testing.assert_allclose(found.sum(axis=1), model.predict(X) - model.predict(X).mean(), atol=0.01)
    assert np.ptp(found.sum(axis=1) - model.predict(X)) < 1e-12
    np.testing.assert_allclose(model.contributions(X).values, found)

    for x, values in zip(trees.ranked(design.matrix[:6].T).T, found, strict=False):
        sides = {}
        for root, end in itertools.pairwise(trees.node_starts):
            for node in root + np.flatnonzero(trees.nodes[root:end, COLUMN] != LEAF):
                value, (_, _, missing_right, subset) = x[trees.nodes[node, COLUMN]], trees.nodes[node]
                if np.isnan(value) or subset < 0:
                    sides[node] = missing_right if np.isnan(value) else int(value > trees.thresholds[node])
                else:
                    sides[node] = np.unpackbits(trees.subsets[2 * node :][:2], bitorder="little")[int(value)]
        sets = [frozenset(each) for size in range(5) for each in itertools.combinations(range(4), size)]
        worth = {s: sum(tree_mean(trees, root, root, sides, s)[1] for root in trees.node_starts[:-1]) for s in sets}
        shapley = [
            sum((worth[s | {j}] - worth[s]) / (4 * math.comb(3, len(s))) for s in sets if j not in s) for j in range(4)
        ]
        np.testing.assert_allclose(values, shapley, atol=1e-12)


@pytest.mark.parametrize("form", FORMS[1:])
def test_contributions_have_no_exact_form_with_time_or_a_start(form):
    X, y = simulate(100)
    model = BoostedTrees(n_estimators=1, **form).fit(X, y)
    assert model._contributions(model.encoder_.encode(rs.backend.Table(X))) is None


def test_a_start_is_tuned_and_saved_with_the_trees_for_each_cause(tmp_path):
    X, y = mixed()
    y = rs.Outcome(y.time, y.event * (1 + np.arange(len(y)) % 2))
    model = BoostedTrees(n_estimators=5, start=Cox(), time_varying=True, missing="keep")
    model = rs.CauseSpecific(model.set_params(start__missing="impute", start__formula="a + b")).fit(X, y)
    assert model.models_[1].start_.columns_ == ("a", "b")
    rs.save(model, tmp_path / "model.riskset")
    curves = [each.predict_incidence(X, TIMES, cause=1).values for each in (model, rs.load(tmp_path / "model.riskset"))]
    np.testing.assert_array_equal(*curves)


def test_damaged_trees_are_refused_on_loading(tmp_path):
    model = BoostedTrees(n_estimators=2).fit(*simulate(200))
    model.ensembles_ = [replace(model.ensembles_[0], values=np.zeros(1))]
    rs.save(model, tmp_path / "model.riskset")
    with pytest.raises(rs.DataError, match="damaged"):
        rs.load(tmp_path / "model.riskset")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": -1}, "from 0 to 100,000"),
        ({"learning_rate": 0}, "above 0"),
        ({"max_depth": 40}, "from 1 to 12"),
        ({"max_features": 9}, "4 predictors"),
        ({"monotone": {"aa": 1}}, "no predictor"),
        ({"monotone": {"few": 1}}, "column of numbers"),
        ({"monotone": [1, 0]}, "by column"),
        ({"monotone": {"a": 1}, "formula": "a * b"}, "move together"),
        ({"monotone": {"a": 1}, "start": Cox()}, "with start"),
        ({"start": "cox"}, "must be a hazard model"),
        ({"start": Cox(strata="few"), "strata": "many"}, "one place"),
        ({"start": Cox(), "missing": "keep"}, "start cannot keep"),
        ({"offset": "a"}, "logarithm"),
    ],
)
def test_bad_options_are_refused(options, message):
    X, y = mixed()
    with pytest.raises((rs.DataError, rs.EstimandError), match=message):
        BoostedTrees(**options).fit(X.bfill().ffill().assign(a=np.arange(400.0)), y)
