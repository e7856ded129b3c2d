"""Forests: resampling, out-of-bag answers, threads, size and bad input."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import IncidenceForest, SurvivalForest, SurvivalTree
from riskset_plugins.trees import ensemble, growing
from support import close

TIMES = [0.1, 0.5, 1]


def simulate(rows, causes=1):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 5))
    time, event = random.exponential(np.exp(-X[:, 0])), random.random(rows) < 0.7
    return X, rs.Outcome(time, event * random.integers(1, causes + 1, rows))


def draws_of(forest, units):
    draws = np.empty((len(forest.seeds_), units), dtype=np.uint32)
    for seed, row in zip(forest.seeds_, draws, strict=True):
        growing.draw_units(seed, row)
    return draws


def test_bootstrap_counts_are_multinomial():
    draws = draws_of(SurvivalForest(n_estimators=400, max_depth=0).fit(*simulate(50)), 500)
    assert (draws.sum(axis=1) == 500).all()
    close([(draws == k).mean() for k in range(4)], np.exp(-1) / [1, 1, 2, 6], 4 * 0.5 / np.sqrt(draws.size))
    close(draws.mean(axis=0), np.ones(500), 4.5 / np.sqrt(400))


def root_cuts(model, X, y, **parameters):
    """The column and the threshold of each tree's first split, with all columns tried."""
    trees = model(max_depth=1, max_features=None, **parameters).fit(X, y).trees_
    return trees.nodes[trees.starts[:-1, 0], 0], trees.thresholds[trees.starts[:-1, 0]]


@pytest.mark.parametrize(("model", "causes"), [(SurvivalForest, 1), (IncidenceForest, 2)])
def test_without_an_effect_every_cut_that_fills_both_leaves_is_equally_likely(model, causes):
    _, y = simulate(40, causes)
    _, cuts = root_cuts(model, np.arange(40.0)[:, None], y, n_estimators=2_200, min_samples_leaf=15, bootstrap=False)
    found, counts = np.unique(cuts, return_counts=True)
    close(found, np.arange(14.5, 25), 0)
    close(counts, [200] * 11, 4 * np.sqrt(200))


@pytest.mark.parametrize("model", [SurvivalForest, IncidenceForest])
def test_a_clear_step_is_cut_where_it_is(model):
    x = np.arange(200) % 10
    y = rs.Outcome(np.random.default_rng(0).exponential(np.where(x > 6, 0.02, 1)), np.ones(200, dtype=bool))
    close(root_cuts(model, x[:, None], y, n_estimators=20)[1], [6.5] * 20, 0)


def test_noise_with_many_values_is_hardly_preferred_to_noise_with_two():
    random, chosen = np.random.default_rng(0), {"auto": [], "best": []}
    for _ in range(100):
        X = np.column_stack([random.integers(2, size=100), random.normal(size=100)])
        y = rs.Outcome(random.exponential(size=100), random.random(100) < 0.7)
        for cuts, columns in chosen.items():
            columns.extend(root_cuts(SurvivalForest, X, y, n_estimators=10, cuts=cuts, n_jobs=1)[0])
    close(np.mean(chosen["auto"]), 0.5, 0.1)
    assert np.mean(chosen["best"]) > 0.8


@pytest.mark.parametrize(("rows", "weight", "classical"), [(299, 1, False), (300, 1, True), (150, 2, True)])
def test_from_300_events_the_forest_is_the_classical_one(rows, weight, classical):
    X, plain = simulate(rows)
    y = rs.Outcome(plain.time, np.ones(rows, dtype=bool), weight=np.full(rows, weight))
    risks = [SurvivalForest(n_estimators=3, cuts=cuts).fit(X, y).predict(X) for cuts in ("auto", "best")]
    assert np.array_equal(*risks) is classical


def test_curves_are_means_over_trees_and_out_of_bag_over_those_without_the_cluster():
    X, plain = simulate(90)
    cluster, weight = np.arange(90) % 30, np.linspace(0.5, 2, 90)
    y = rs.Outcome(plain.time, plain.event, weight=weight, cluster=cluster)
    forest = SurvivalForest(n_estimators=25, min_samples_leaf=10).fit(X, y)
    draws, leaves = draws_of(forest, 30)[:, cluster], forest.trees_.leaves(X).T
    times = np.sort(y.time[y.event])
    steps = np.zeros((25, 90, len(times)))
    for tree, leaf in enumerate(leaves):
        drawn = (leaf[:, None] == leaf) * draws[tree] * weight
        assert np.count_nonzero(drawn, axis=1).min() >= 10
        steps[tree] = (drawn @ (y.time[:, None] == times)) / np.maximum(drawn @ (y.time[:, None] >= times), 1e-9)
    survival, hazard, out = np.cumprod(1 - steps, axis=2), np.cumsum(steps, axis=2), (draws == 0)[..., None]
    close(forest.predict_survival(X, times).values, survival.mean(axis=0), 1e-12)
    close(forest.predict_cumulative_hazard(X, times).values, hazard.mean(axis=0), 1e-12)
    close(forest.predict(X), hazard.mean(axis=0).sum(axis=1), 1e-11)

    bag = forest.out_of_bag(X, y)
    close(bag.trees, out.sum(axis=0), 0)
    close(bag.predict_survival(times).values, survival.mean(axis=0, where=out), 1e-12)
    close(bag.predict_cumulative_hazard(times).values, hazard.mean(axis=0, where=out), 1e-12)
    close(bag.predict(), hazard.mean(axis=0, where=out).sum(axis=1), 1e-11)
    close(forest.predict_survival(X, times).values, survival.mean(axis=0), 1e-12)


def test_out_of_bag_scores_are_not_flattered_by_copies_within_a_cluster():
    X, y = simulate(300)
    rows = np.repeat(np.arange(300), 3)
    noise, clustered = X[rows, 1:], rs.Outcome(y.time[rows], y.event[rows], cluster=rows)
    forest = SurvivalForest(n_estimators=60, min_samples_leaf=5).fit(noise, clustered)
    assert forest.score(noise, clustered) > 0.8
    assert abs(forest.out_of_bag(noise, clustered).score() - 0.5) < 0.06
    assert forest.fit(noise, y[rows]).out_of_bag(noise, y[rows]).score() > 0.7


def test_out_of_bag_rows_line_up_with_x_when_some_were_left_out():
    X, plain = simulate(120, causes=2)
    X = pd.DataFrame(X, index=np.arange(120)[::-1])
    X.iloc[3, 2] = np.nan
    y, used = rs.Outcome(plain.time, plain.cause, weight=np.arange(120) != 7), ~np.isin(np.arange(120), [3, 7])
    forest = IncidenceForest(n_estimators=40, missing="drop")
    expected = forest.clone().fit(X[used], plain[used]).out_of_bag(X[used], plain[used])
    with pytest.warns(rs.DataWarning):
        bag = forest.fit(X, y).out_of_bag(X, y)
    with pytest.warns(rs.DataWarning):
        values = bag.predict_incidence(TIMES, cause=2, given=0.05).values
    close(values[used], expected.predict_incidence(TIMES, cause=2, given=0.05).values, 0)
    close(values[7], forest.predict_incidence(X[7:8], TIMES, cause=2, given=0.05).values, 1e-15)
    assert np.isnan(values[3]).all()
    assert bag.score("brier", 1, 0.5) == expected.score("brier", 1, 0.5)
    close(*(each.permutation_importance(cause=1, repeats=2).values for each in (bag, expected)), 0)


def test_out_of_bag_importance_finds_the_effect_and_not_the_noise():
    X, y = simulate(600)
    found = SurvivalForest(n_estimators=60).fit(X, y).out_of_bag(X, y).permutation_importance(repeats=3)
    assert found.mean[0] > 0.15
    assert np.abs(found.mean[1:]).max() < 0.02


def test_out_of_bag_refuses_what_it_cannot_answer():
    X, y = simulate(100, causes=2)
    forest = IncidenceForest(n_estimators=40).fit(X, y)
    swapped, paired = rs.Outcome(y.time, -y.cause % 3), rs.Outcome(y.time, y.cause, cluster=np.arange(100) // 2)
    for other in ((X[::-1], y[::-1]), (X[::-1], y), (X, swapped), (X, paired)):
        with pytest.raises(rs.DataError, match="This needs the"):
            forest.out_of_bag(*other)
    for change, message in (({"bootstrap": False}, "bootstrap=False"), ({"n_estimators": 2}, "Raise n_estimators")):
        with pytest.raises(rs.DataError, match=message):
            forest.clone(**change).fit(X, y).out_of_bag(X, y)


def test_one_seed_gives_one_forest_on_any_number_of_threads():
    X, y = simulate(3_000)
    answers = []
    for threads, seed in ((1, 5), (2, 5), (7, 5), (1, 6)):
        forest = SurvivalForest(n_estimators=40, n_jobs=threads, random_state=seed).fit(X, y)
        importance = forest.out_of_bag(X, y).permutation_importance(columns=[0, 1], repeats=2, n_jobs=threads)
        answers.append(np.append(forest.predict_survival(X, np.linspace(0, 2, 60)).values, importance.values))
    assert [np.array_equal(answers[0], other) for other in answers[1:]] == [True, True, False]


def test_cutting_subjects_into_rows_changes_no_tree():
    X, y = simulate(400)
    subject, cut = np.tile(np.arange(400), 2), y.time * np.linspace(0.1, 0.9, 400)
    split = rs.Outcome(np.append(cut, y.time), np.append(0 * y.event, y.event), np.append(0 * cut, cut), None, subject)
    whole, pieces = SurvivalForest(n_estimators=10).fit(X, y), SurvivalForest(n_estimators=10).fit(X[subject], split)
    close(pieces.predict_survival(X, TIMES).values, whole.predict_survival(X, TIMES).values, 1e-12)


def test_the_scale_of_fractional_weights_changes_no_tree():
    X, y = simulate(200)
    weight = np.linspace(0.3, 2.1, 200)
    fits = [SurvivalTree().fit(X, rs.Outcome(y.time, y.event, weight=weight * scale)) for scale in (1e-6, 1e3)]
    assert len(fits[0].summary()) > 4
    close(*(fit.predict(X) for fit in fits), 1e-9)


def test_a_time_varying_predictor_gets_the_hazard_of_each_state():
    random = np.random.default_rng(0)
    switch, early, late = random.exponential([[1], [1 / 0.5], [1 / 2]], (3, 6_000))
    moved = np.flatnonzero(switch < early)
    y = rs.Outcome(
        np.append(np.minimum(switch, early), (switch + late)[moved]),
        np.append(early < switch, np.ones(len(moved), dtype=bool)),
        entry=np.append(np.zeros(6_000), switch[moved]),
        subject=np.append(np.arange(6_000), moved),
    )
    forest = SurvivalForest(n_estimators=10).fit({"moved": np.arange(len(y)) >= 6_000}, y)
    close(forest.predict_cumulative_hazard({"moved": [0, 1]}, [1.25], given=0.25).values / [[0.5], [2]], [1, 1], 0.1)


def test_splitting_on_an_incidence_finds_a_predictor_of_the_competing_hazard():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(4_000, 2))
    # The first column changes when events come, but not which. The second only removes subjects by cause 2.
    latent = random.exponential(1 / (np.array([1 + 0 * X[:, 0], 0.3 + 2 * X[:, 1]]) * (1 + 9 * X[:, 0])))
    y = rs.Outcome(latent.min(axis=0), latent.argmin(axis=0) + 1, censored=None)
    stump = IncidenceForest(n_estimators=1, max_depth=1, max_features=None)
    assert [stump.clone(split_cause=cause).fit(X, y).trees_.nodes[0, 0] for cause in (None, 1)] == [0, 1]


def test_both_routes_to_incidence_sum_to_one_and_find_the_truth():
    X, y = simulate(2_000, causes=2)
    new, rate = np.zeros((2, 5)) + [[-1], [1]], 0.7 * np.exp([[-1], [1]])  # noqa: RUF005
    forest = {"n_estimators": 50, "min_samples_leaf": 100, "max_features": None}
    direct, by_cause = IncidenceForest(**forest).fit(X, y), rs.CauseSpecific(SurvivalForest(**forest)).fit(X, y)
    for model, event_free in ((direct, direct.predict_event_free), (by_cause, by_cause.predict_survival)):
        incidences = [model.predict_incidence(new, TIMES, cause=cause).values for cause in (1, 2)]
        close(sum(incidences) + event_free(new, TIMES).values, np.ones((2, 3)), 1e-12)
        # A leaf has about 200 rows, so an incidence has a standard error of up to 0.04.
        close(incidences, [-np.expm1(-rate * TIMES) / 2] * 2, 0.1)
        assert event_free(new, TIMES).name == "event-free survival"
    close(direct.predict_survival(new, TIMES).values, direct.predict_event_free(new, TIMES).values, 0)


def test_size_is_linear_in_the_rows():
    forests = [SurvivalForest(n_estimators=5, min_samples_leaf=15).fit(*simulate(n)) for n in (500, 1_000, 2_000)]
    sizes = np.array([len(pickle.dumps(forest)) for forest in forests])
    close(sizes[1:] / sizes[:-1], [2, 2], 0.2)
    assert sizes[-1] < 21.1e6 / 100  # scikit-survival's takes 21.1 MB.


def test_predicting_allocates_rows_times_the_times_asked_for():
    X, y = simulate(30_000)
    forest = SurvivalForest(n_estimators=5).fit(X, y)
    forest.predict(X[:1])
    tracemalloc.start()
    values = forest.predict_survival(X, np.linspace(0, 2, 50)).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * values.nbytes
    with pytest.raises(rs.DataError, match="times="):
        _ = forest.predict_survival(X).values


def test_an_interrupt_stops_the_fit_and_leaves_no_half_forest(monkeypatch):
    X, y = simulate(30_000)
    started, allocate = [], ensemble.allocate

    def interrupted(*arguments):
        started.append(None)
        if len(started) == 3:
            raise KeyboardInterrupt
        return allocate(*arguments)

    monkeypatch.setattr(ensemble, "allocate", interrupted)
    forest = SurvivalForest(n_estimators=1_000, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        forest.fit(X, y)
    assert len(started) < 100
    with pytest.raises(rs.NotFittedError):
        forest.predict(X)


def test_a_long_fit_shows_its_progress_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(ensemble, "LONG_FIT", 1_000)
    SurvivalForest(n_estimators=12).fit(*simulate(100))
    assert "12/12" in capsys.readouterr().err


def test_importing_the_trees_loads_nothing_heavy():
    code = "import sys, riskset_plugins.trees; print({'numba', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_data_with_nothing_to_split_on_give_single_leaves():
    X, y = {"constant": [1.0] * 4, "unknown": [np.nan] * 4}, rs.Outcome([1, 2, 3, 4], [1, 0, 1, 0])
    forest = SurvivalForest(n_estimators=2, bootstrap=False, min_samples_leaf=1, missing="keep").fit(X, y)
    close(forest.predict_survival(X, [1, 3]).values, [[0.75, 0.375]] * 4)
    assert forest.predict(pd.DataFrame(X)[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_estimators", value) for value in (0, 2.5, True, None)],
        *[("min_samples_leaf", value) for value in (0, 0.1, "big", np.nan, None)],
        *[("max_features", value) for value in (0, 6, 1.5, "all", True, [1])],
        *[("max_bins", 1), ("max_depth", -1), ("bootstrap", "yes"), ("n_jobs", 0), ("random_state", -1)],
        *[("cuts", value) for value in ("random", None)],
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(rs.DataError, match=f"{name} must be"):
        SurvivalForest(**{name: value}).fit(*simulate(30))


def test_data_that_a_forest_cannot_use_are_refused():
    X, y = simulate(30, causes=2)
    with pytest.raises(rs.DataError, match="no cause 3"):
        IncidenceForest(split_cause=3).fit(X, y)
    with pytest.raises(rs.DataError, match="nothing to split on"):
        IncidenceForest(split_cause=2).fit(X[y.cause < 2], y[y.cause < 2])
    with pytest.raises(rs.DataError, match="needs a predictor"):
        IncidenceForest().fit(None, y)
    with pytest.raises(rs.DataError, match="does not support strata"):
        IncidenceForest(strata=0).fit(X, y)
    with pytest.raises(rs.EstimandError, match="CauseSpecific"):
        SurvivalForest().fit(X, y)
