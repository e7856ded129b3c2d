"""A single tree, as text, as a table and as a picture."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import SurvivalTree
from support import close


@pytest.fixture
def tree(A, y):
    return SurvivalTree(max_depth=1, min_samples_leaf=1).fit(A[["x"]], y)


def test_a_tree_prints_its_rules(tree):
    assert str(tree).splitlines() == [
        "Survival tree of the hazard: 10 rows, 7 events",
        "all",
        "├─ x ≤ 1.25: leaf 1, 8 subjects, 5 events, median 6",
        "└─ x > 1.25: leaf 2, 2 subjects, 2 events, median 2.5",
    ]
    assert tree.summary().to_numpy().tolist() == [["x ≤ 1.25", 8, 5, 6, 11], ["x > 1.25", 2, 2, 2.5, 3]]
    assert str(SurvivalTree(max_depth=1)) == "SurvivalTree(max_depth=1)"


def test_a_leaf_has_the_curve_of_its_rows(tree):
    close(tree.leaf_curve(1).at([2, 3, 5, 6, 11]), np.cumprod([1, 7 / 8, 5 / 6, 3 / 5, 1 / 2]))
    close(tree.leaf_curve(2).at([2, 3, 50]), [0.5, 0, 0])
    with pytest.raises(rs.DataError, match="no leaf 3"):
        tree.leaf_curve(3)


def matches(condition, X):
    """Read a printed condition back."""
    if condition.endswith(" or missing)"):
        inner = condition[1:].removesuffix(" or missing)")
        return matches(inner, X) | X[next(word for word in inner.split() if word in X)].isna()
    name, verb, rest = condition.split(" ", 2)
    if verb == "is":
        return X[name].isna() == (rest == "missing")
    if verb in ("=", "in"):
        return X[name].isin(rest.strip("{}").split(", "))
    return X.eval(condition.replace("≤", "<="))


@pytest.mark.parametrize("seed", range(4))
def test_the_printed_rules_select_the_rows_of_each_leaf(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"x": random.normal(size=500).round(2), "id": random.integers(10**7, 10**7 + 9, 500)})
    X = X.assign(g=random.choice(list("abcdefghijk"), 500)).mask(random.random((500, 3)) < 0.15)
    y = rs.Outcome(random.exponential(1 + 9 * X.x.isna()), random.random(500) < 0.8)
    tree = SurvivalTree(max_depth=None, min_samples_leaf=12, missing="keep").fit(X, y)
    table, leaves = tree.summary(), tree.apply(X)
    assert len(table) > 20
    assert table.rule.str.contains("or missing").any()
    for leaf, line in table.iterrows():
        rows = np.all([matches(condition, X) for condition in line.rule.split(" and ")], axis=0)
        assert np.array_equal(rows, leaves == leaf)
        assert (line.subjects, line.events) == (rows.sum(), y.event[rows].sum())


def test_being_missing_can_be_the_whole_rule():
    y = rs.Outcome([5, 5, 1, 1], [1, 1, 1, 1])
    for x, known in (([1, 2, None, None], "x is known"), (["a", "b", None, None], "x in {a, b}")):
        tree = SurvivalTree(min_samples_leaf=1, missing="keep").fit({"x": x}, y)
        assert tree.summary().rule.tolist() == [known, "x is missing"]


def test_a_tree_of_one_cause_shows_hazards_and_no_survival(D, causes):
    tree = SurvivalTree(max_depth=0).fit(D[["x"]], causes.for_cause(2))
    hazard = 1 / 11 + 1 / 8 + 1 / 6 + 1 / 3
    assert str(tree).endswith(f"4 events, cumulative hazard {hazard:.2f} at 9")
    assert "cause-specific hazard of 2" in str(tree)
    assert "median" not in tree.summary()
    assert tree.leaf_curve(1).name == "cause-specific cumulative hazard of cause 2"


def test_a_subject_counts_once_however_many_rows_and_whatever_cluster():
    times = {"time": [1, 4, 2, 8], "entry": [0, 1, 0, 2], "event": [0, 1, 0, 1]}
    y = rs.Outcome(**times, subject=["p", "p", "q", "q"], cluster=[1] * 4)
    assert SurvivalTree().fit({"x": [0, 1, 2, 3]}, y).summary().subjects.tolist() == [2]


def test_a_formula_splits_on_its_columns(A, y):
    tree = SurvivalTree(formula="g", min_samples_leaf=1).fit(A, y)
    assert tree.summary().rule.tolist() == ["g[T.b] ≤ 0.5", "g[T.b] > 0.5"]


def test_the_plot_has_each_split_and_each_leaf_curve(tree):
    diagram, left, right = tree.plot().axes
    assert [text.get_text() for text in diagram.texts] == ["x ≤ 1.25", "x > 1.25"]
    assert left.get_title() == "leaf 1\n8 subjects\n5 events"
    close(right.lines[0].get_xydata(), [[0, 1], [2, 0.5], [3, 0]])
    assert left.get_xlim() == right.get_xlim()
    plt.close("all")


def test_a_tree_too_large_to_read_is_not_drawn():
    x = np.arange(40.0)
    tree = SurvivalTree(max_depth=None, min_samples_leaf=1).fit({"x": np.sin(x)}, rs.Outcome(x, x >= 0))
    with pytest.raises(rs.DataError, match="too many to draw"):
        tree.plot()
