"""Damaged state is refused before compiled code can follow it."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import IncidenceForest, SurvivalForest, SurvivalTree


@pytest.fixture(scope="module")
def fits():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=200), "g": random.choice(list("abcdefghij"), 200)})
    y = rs.Outcome(random.exponential(1 + (X.g < "e")), random.integers(3, size=200))
    hazard_models = (SurvivalForest(n_estimators=3), SurvivalTree())
    return [IncidenceForest(n_estimators=3).fit(X, y), *(model.fit(X, y.any_cause()) for model in hazard_models)]


def damaged(model, **arrays):
    other = copy.copy(model)
    other.trees_ = replace(model.trees_, **arrays)
    return other


def last(trees, kind):
    """The last node of the first tree that is a leaf, or splits numbers or levels."""
    column = {"leaf": -1, "numbers": 0, "levels": 1}[kind]
    return np.flatnonzero(trees.nodes[: trees.starts[1, 0], 0] == column)[-1]


def test_sound_state_passes(fits):
    assert [model._check_state() for model in fits] == [None] * 3


@pytest.mark.parametrize(
    ("kind", "place", "value", "message"),
    [
        ("numbers", 0, lambda t: 2, "no column"),
        ("numbers", 0, lambda t: -2, "no column"),
        ("numbers", 0, lambda t: 1, "set of levels"),
        ("numbers", 1, lambda t: 0, "children"),
        ("numbers", 1, lambda t: last(t, "numbers"), "children"),
        ("numbers", 1, lambda t: t.starts[1, 0] - 1, "children"),
        ("numbers", 1, lambda t: 2**31 - 1, "children"),
        ("numbers", 0, lambda t: -1, "steps|no parent"),
        ("numbers", 2, lambda t: 2, "no side"),
        ("numbers", 3, lambda t: 0, "set of levels"),
        ("levels", 3, lambda t: t.starts[1, 2] - 1, "set of levels"),
        ("leaf", 1, lambda t: -1, "steps"),
        ("leaf", 1, lambda t: t.starts[1, 1] + 1, "steps"),
        ("leaf", 2, lambda t: t.starts[1, 1] + 1, "steps"),
    ],
)
def test_a_node_that_points_astray_is_refused(fits, kind, place, value, message):
    trees = fits[0].trees_
    nodes = trees.nodes.copy()
    nodes[last(trees, kind), place] = value(trees)
    with pytest.raises(ValueError, match=message):
        damaged(fits[0], nodes=nodes)._check_state()


@pytest.mark.parametrize("name", ["nodes", "thresholds", "step_keys", "step_hazards", "subsets", "starts", "levels"])
def test_an_array_of_the_wrong_shape_or_type_is_refused(fits, name):
    for model in fits:
        array = getattr(model.trees_, name)
        for wrong in (array[:-1], array[None], array.astype(np.float32), array.tolist(), array.repeat(2, 0)[::2]):
            with pytest.raises(ValueError, match="damaged"):
                damaged(model, **{name: wrong})._check_state()


@pytest.mark.parametrize(
    "change",
    [
        lambda t: {"times": t.times[:5]},
        lambda t: {"times": t.times[::-1].copy()},
        lambda t: {"causes": 1},
        lambda t: {"levels": t.levels - [0, 3]},
        lambda t: {"step_keys": t.step_keys + np.uint32(2 * len(t.times))},
        lambda t: {"step_hazards": t.step_hazards * np.nan},
        lambda t: {"thresholds": t.thresholds * np.nan},
        lambda t: {"starts": t.starts[[0, 2, 1, 3]]},
        lambda t: {"starts": t.starts[1:]},
    ],
)
def test_values_out_of_range_are_refused(fits, change):
    with pytest.raises(ValueError, match="damaged"):
        damaged(fits[0], **change(fits[0].trees_))._check_state()


@pytest.mark.parametrize(("which", "name"), [(0, "trees_"), (1, "seeds_"), (2, "sizes_"), (2, "had_missing_")])
def test_other_fitted_attributes_are_checked_too(fits, which, name):
    model = copy.copy(fits[which])
    setattr(model, name, np.zeros(1))
    with pytest.raises(ValueError, match="damaged"):
        model._check_state()
    delattr(model, name)
    with pytest.raises(ValueError, match="damaged"):
        model._check_state()


@pytest.mark.parametrize("row", [[0.0, 10], [0.0, -1], [0.0]])
def test_codes_from_a_damaged_encoder_never_reach_compiled_code(fits, row):
    with pytest.raises(ValueError, match="not those that the trees were grown on"):
        fits[1].trees_.mortality(np.array([row]), None, 1)


def test_saving_keeps_the_rules_and_the_samples_and_loading_refuses_damage(fits, tmp_path, A, y):
    X, path = A[["x", "g"]], tmp_path / "model.riskset"
    forest = SurvivalForest(n_estimators=40, min_samples_leaf=2).fit(X, y)
    rs.save(forest, path)
    assert np.array_equal(rs.load(path).out_of_bag(X, y).predict(), forest.out_of_bag(X, y).predict())
    rs.save(fits[2], path)
    assert str(rs.load(path)) == str(fits[2])
    rs.save(damaged(forest, nodes=forest.trees_.nodes * 0), path)
    with pytest.raises(ValueError, match="damaged"):
        rs.load(path)
