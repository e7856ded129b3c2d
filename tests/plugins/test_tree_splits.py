"""The grower's splits and leaves, against statistics and estimators written straight from their definitions."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import IncidenceForest, SurvivalForest, SurvivalTree
from support import close, survival_data

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "min_samples_leaf": 1, "cuts": "best"}


def counts(data, cause, gray=False):
    """Times × rows: the weight at risk, and that with the event. Gray's risk set is Y (1 − F) / S."""
    times = np.unique(data.time[data.code > 0])
    at_risk = np.array([data.at_risk(t) for t in times]) * data.weight
    ending = (data.time == times[:, None]) * data.weight
    if gray:
        total, survivors = at_risk.sum(axis=1), (at_risk - ending * (data.code > 0)).sum(axis=1)
        survival = np.cumprod(np.append(1, survivors / total))[:-1]
        competing = np.cumsum(ending * ((data.code > 0) & (data.code != cause)) * (survival / total)[:, None], axis=0)
        at_risk[1:] += competing[:-1] * (total / survival)[1:, None]
    return at_risk, ending * (data.code == cause)


def chi_square(data, left, exact, cause=1, gray=False):
    at_risk, events = counts(data, cause, gray)
    y, d = at_risk.sum(axis=1), events.sum(axis=1)
    share = at_risk[:, left].sum(axis=1) / y
    expected = d @ share
    variance = expected * (1 - expected / d.sum())
    if exact:
        variance = (d * share * (1 - share)) @ ((y - d) / np.maximum(y - 1, 1e-9))
    return (events[:, left].sum() - expected) ** 2 / variance if variance > 1e-8 else 0.0


def cuts(X):
    """Every way to cut a column, with its missing values on either side."""
    for x in X.T:
        for value in np.unique(x[~np.isnan(x)]):
            yield from (x <= value, (x <= value) | np.isnan(x))


def goes_left(model, X):
    return model.trees_.leaves(X)[:, 0] == 1


def with_gaps(data, gaps):
    data.X = np.where(np.sin(1e3 * data.X) < gaps, data.X.round(1), np.nan)
    return data


def test_a_tree_with_no_split_is_kaplan_meier_and_nelson_aalen(A, y):
    for model in (SurvivalTree(max_depth=0), SurvivalForest(max_depth=0, **ONE_TREE)):
        model.fit(A[["x"]], y)
        close(model.predict_survival(A[:1], [1, 3, 6, 9]).values, [1, 0.7, 0.35, 0.175])
        close(model.predict_cumulative_hazard(A[:1], [1, 3, 6, 9]).values, [0, 0.322222, 0.888889, 1.388889])


def test_a_tree_with_no_split_is_aalen_johansen(D, causes):
    model = IncidenceForest(max_depth=0, **ONE_TREE).fit(D[["x"]], causes)
    close(model.predict_incidence(D[:1], [2, 5, 8], cause=1).values, [0.166667, 0.260417, 0.377604])
    close(model.predict_incidence(D[:1], [2, 5, 8], cause=2).values, [0.083333, 0.270833, 0.388021])
    close(model.predict_event_free(D[:1], [2, 5, 8]).values, [0.75, 0.46875, 0.234375])


def test_the_split_has_the_largest_chi_square_of_survdiff(A, y, D, causes):
    for X, outcome, statistic in ((A, y, 7.479228), (D, causes.for_cause(2), 1.152018)):
        tree = SurvivalTree(max_depth=1, min_samples_leaf=1).fit(X[["x"]], outcome)
        assert tree.trees_.thresholds[0] == 1.25
        close(tree.statistics_[0], statistic)


@given(survival_data(), st.booleans(), st.sampled_from([0.5, 2]), st.integers(1, 6))
def test_every_node_has_the_best_split_that_leaves_enough_on_each_side(data, exact, gaps, least):
    data = with_gaps(data, gaps)
    data.weight = np.ceil(data.weight) if exact else data.weight
    size = np.ones(len(data.X)) if (data.weight % 1).any() else data.weight
    data.weight = data.weight * size.sum() / data.weight.sum()
    tree = SurvivalTree(min_samples_leaf=least, max_bins=None if exact else 255, missing="keep").fit(data.X, data.y)
    nodes, waiting = tree.trees_.nodes, [(0, 0, np.arange(len(size)))]
    for node, depth, rows in waiting:
        part = type(data)(*(None if each is None else each[rows] for each in vars(data).values()))
        allowed = [left for left in cuts(part.X) if min(size[rows][left].sum(), size[rows][~left].sum()) >= least]
        best = max((chi_square(part, left, exact) for left in allowed if part.code.any() and depth < 3), default=0)
        close(tree.statistics_[node], best, 1e-8)
        column, child, missing_right, _ = nodes[node]
        if column >= 0:
            x = part.X[:, column]
            left = np.where(np.isnan(x), not missing_right, x <= tree.trees_.thresholds[node])
            close(chi_square(part, left, exact), best, 1e-8)
            waiting += [(child, depth + 1, rows[left]), (child + 1, depth + 1, rows[~left])]


@given(survival_data(causes=3, smallest=8), st.booleans())
def test_a_split_on_all_causes_has_the_largest_sum_of_their_statistics(data, exact):
    data.weight = np.ceil(data.weight)
    model = IncidenceForest(max_depth=1, max_bins=None if exact else 255, **ONE_TREE).fit(data.X, data.y)

    def total(left):
        return sum(chi_square(data, left, exact, cause) for cause in (1, 2, 3))

    close(total(goes_left(model, data.X)), max(map(total, cuts(data.X))), 1e-7)


@given(survival_data(causes=2, smallest=8), st.sampled_from([1, 2]))
def test_a_split_on_one_incidence_keeps_competing_events_at_risk(data, cause):
    data.weight, data.time[-1], data.code[-1] = np.ceil(data.weight), 2_000, 0
    if data.entry is not None:
        data.entry[-1] = 0  # Somebody is always at risk, so that S stays above 0.
    model = IncidenceForest(max_depth=1, split_cause=cause, **ONE_TREE).fit(data.X, data.y)
    best = max(chi_square(data, left, False, cause, gray=True) for left in cuts(data.X))
    close(chi_square(data, goes_left(model, data.X), False, cause, gray=True), best, 1e-7)


@given(survival_data(smallest=12, weights=False), st.integers(2, 6), st.booleans())
def test_the_set_of_levels_is_the_best_of_all_sets(data, levels, gaps):
    code = (data.X[:, 0] * 1e3).astype(int) % levels
    code[0] = 1
    X = pd.DataFrame({"g": [None if gaps and each == 0 else f"level {each}" for each in code]})
    tree = SurvivalTree(max_depth=1, min_samples_leaf=1, max_bins=255, missing="keep").fit(X, data.y)
    sets = [np.isin(code, chosen) for n in range(1, levels) for chosen in combinations(range(levels), n)]
    best = max(chi_square(data, left, exact=False) for left in sets)
    close([tree.statistics_[0], chi_square(data, tree.apply(X) == 1, exact=False)], [best, best], 1e-7)


@given(survival_data(causes=2), st.sampled_from([0.5, 2]))
def test_each_leaf_is_aalen_johansen_on_its_own_rows(data, gaps):
    data, times = with_gaps(data, gaps), np.unique(data.time)
    model = IncidenceForest(max_depth=2, missing="keep", **ONE_TREE).fit(data.X, data.y)
    leaves = model.trees_.leaves(data.X)[:, 0]
    expected = np.zeros((2, len(leaves), len(times)))
    for rows in (leaves == leaf for leaf in np.unique(leaves)):
        event_free = 1.0
        for j, t in enumerate(times):
            at_risk = data.weight[rows & data.at_risk(t)].sum() or 1
            hazards = np.bincount(data.code, data.weight * rows * (data.time == t), 3)[1:] / at_risk
            expected[:, rows, j:] += event_free * hazards[:, None, None]
            event_free *= 1 - hazards.sum()
    # With one time a leaf's steps are summed first, and with many they are added one by one.
    for at in (slice(None), [len(times) // 2]):
        got = [model.predict_incidence(data.X, times[at], cause=cause).values for cause in (1, 2)]
        close(got, expected[..., at], 1e-11)


def test_a_thousand_levels_are_split_as_sets():
    level = np.arange(4_000) % 1_000
    frail = level * 7 % 3 == 0
    X = pd.DataFrame({"g": pd.Categorical([f"site {each}" for each in level])})
    tree = SurvivalTree(max_depth=1).fit(X, rs.Outcome(np.where(frail, 1, 2), frail))
    assert np.array_equal(tree.apply(X) == 2, frail)


def test_values_that_a_node_never_saw_go_with_the_larger_side():
    X = pd.DataFrame({"x": [0] * 60 + [1] * 30, "g": ["a"] * 40 + ["b"] * 20 + ["c"] * 30})
    for early in ("a", "b"):
        y = rs.Outcome(np.where(X.x == 1, 0.1, np.where(X.g == early, 1, 2)), np.ones(90, dtype=bool))
        by_level = SurvivalTree(missing="keep").fit(X[["g"]], y)
        assert len(set(by_level.apply({"g": ["a", "b", "c"]}))) == 3
        assert by_level.apply({"g": ["a", None]}).tolist() == [by_level.apply(X)[0]] * 2
    for sign in (1, -1):
        by_number = SurvivalTree(missing="keep").fit(sign * X[["x"]], y)
        assert by_number.apply({"x": [np.nan]}) == by_number.apply({"x": [0]})


@pytest.mark.parametrize("values", [(1.0, np.nextafter(1, 2)), (-1e308, 1e308), (1e308, 1.7e308), (0, 5e-324)])
def test_a_threshold_separates_any_two_numbers(values):
    X, y = np.array(values)[:, None], rs.Outcome([3, 4], [True, True])
    with np.errstate(over="ignore"):
        assert SurvivalTree(min_samples_leaf=1).fit(X, y).apply(X).tolist() == [1, 2]


def test_bins_hold_equal_shares_and_cuts_fall_between_them():
    x = np.arange(100.0) ** 3
    y = rs.Outcome(np.where(x < 30**3, 1, 2), np.ones(100, dtype=bool))
    for bins, rank in ((4, 25), (3, 33), (10, 30), (None, 30)):
        tree = SurvivalTree(max_depth=1, max_bins=bins).fit(x[:, None], y)
        assert tree.trees_.thresholds[0] == x[rank - 1 : rank + 1].mean()


def test_every_cut_is_tried_among_more_values_than_fit_in_16_bits():
    x = np.arange(70_000.0)
    tree = SurvivalTree(max_depth=1, min_samples_leaf=1).fit(x[:, None], rs.Outcome(1 + (x < 69_000), x >= 0))
    assert tree.trees_.thresholds[0] == 68_999.5
