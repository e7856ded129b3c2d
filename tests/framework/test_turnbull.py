import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

import riskset as rs
from support import close

FROZEN = json.loads((Path(__file__).parent / "frozen" / "curves_without_model.json").read_text("utf-8"))
INF = np.inf


@pytest.mark.filterwarnings("ignore:.*rows that enter later count for nothing")
@pytest.mark.parametrize("entry", [False, True])
def test_exact_and_right_censored_times_give_kaplan_meier(A, entry):
    y = rs.Outcome(A.time, A.event, A.entry if entry else None, A.w)
    curves, expected = rs.turnbull(y, A.g), rs.kaplan_meier(y, A.g)
    times = np.arange(0, 12, 0.5)
    close(curves.at(times, extend=True), expected.at(times, extend=True), 1e-12)
    close(curves.median(), expected.median(), 0)
    assert (curves.labels, curves.end.tolist()) == (expected.labels, expected.end.tolist())


def test_an_event_at_time_zero_counts():
    close(rs.turnbull(rs.Outcome([0, 0, 1, 2], [1, 0, 1, 0])).at([0, 1]), [3 / 4, 3 / 8], 1e-12)


def test_current_status_data_give_the_isotonic_regression():
    random = np.random.default_rng(0)
    visit, weight = np.sort(random.uniform(0, 3, 2_000)), random.uniform(0.5, 2, 2_000)
    found = random.exponential(size=2_000) <= visit
    y = rs.Outcome.between(np.where(found, 0, visit), np.where(found, visit, INF), weight=weight)
    close(1 - rs.turnbull(y).at(visit), isotonic_regression(found * 1.0, weights=weight).x, 1e-8)


def test_diabetes_agrees_with_lifelines():
    from lifelines.datasets import load_diabetes
    from lifelines.fitters.npmle import npmle

    data = load_diabetes()
    # lifelines includes an interval's lower end, and the times are whole years.
    mass, intervals = npmle(data.left + 0.5 * (data.left < data.right), data.right * 1.0, tol=1e-10)
    curves = rs.turnbull(rs.Outcome.between(data.left, data.right))
    close(curves.at([interval.right for interval in intervals]), 1 - mass.cumsum())


@pytest.mark.parametrize("case", FROZEN["survfit"])
def test_visits_agree_with_r(case):
    upper = [INF if each is None else each for each in case["upper"]]
    curves = rs.turnbull(rs.Outcome.between(case["lower"], upper, weight=case["weight"]))
    close(curves.at(case["times"]), case["survival"])


def test_an_entry_time_closes_an_innermost_interval():
    # The likelihood is (1 − S(4)) × S(5) × S(5) / S(2), so the first event is best put before the entry at 2.
    curves = rs.turnbull(rs.Outcome.between([0, 5, 5], [4, INF, INF], entry=[0, 0, 2]))
    close(curves.masses().drop(columns="label"), [[0, 2, 0.5, 0.5], [5, INF, 0.5, 0]], 1e-9)
    close(curves.loglik, np.log(1 / 4), 1e-12)


ROWS = st.tuples(
    st.integers(0, 5), st.integers(0, 6), st.sampled_from([0, 1, 2, 3, 5, INF]), st.sampled_from([0.01, 1, 1, 2, 30])
)


@given(st.lists(ROWS, min_size=1, max_size=30), st.booleans())
def test_no_shift_of_mass_raises_the_likelihood(rows, late):
    # The last row outlives all the others from time 0, so that no S(entry) is 0.
    entry, wait, width, weight = np.array([*rows, (0, 19, INF, 1)]).T
    entry = entry * late
    lower = entry + np.where(np.isin(width, [0, INF]), wait + 1, wait)
    upper = lower + width
    curves = rs.turnbull(rs.Outcome.between(lower, upper, entry if late else None, weight))

    # Every place that mass could have, and not only the innermost intervals: each whole time, and each gap.
    places, table = np.arange(0.5, 21, 0.5), curves.masses()
    mass = np.bincount(places.searchsorted(np.minimum(table.upper, 20.5)), table.mass)
    holds = ((lower[:, None] < places) & (places <= upper[:, None])) | (places == upper[:, None])
    observable = entry[:, None] < places
    gain, loss = (weight / (holds @ mass)) @ holds, (weight / (observable @ mass)) @ observable
    assert (gain <= loss * (1 + 1e-7)).all()
    close((gain / loss)[mass > 0], 1, 1e-7)
    close(mass.sum(), 1, 1e-12)
    close(curves.loglik, weight @ np.log((holds @ mass) / (observable @ mass)), 1e-9)


def test_exact_times_that_differ_by_rounding_stay_exact():
    # The lower ends narrow the spread of the times, and with it the gap at which times are tied.
    lower = np.concatenate([[1000, 1000 + 1e-7, 2000, 3000], np.linspace(0.1, 0.2, 20)])
    y = rs.Outcome.between(lower, np.concatenate([lower[:4], np.full(20, 4000)]))
    assert (y.lower[:4] == y.upper[:4]).all()
    assert rs.turnbull(y).converged.all()


def test_the_curve_drops_at_the_middle_of_a_shaded_box():
    curves = rs.turnbull(rs.Outcome.between([0, 2, 5, 6], [3, 4, 5, INF]))
    close(curves.at([2, 2.49, 2.5, 3, 5, 6]), [1, 1, 0.5, 0.5, 0.25, 0.25], 1e-9)
    ax = curves.plot()
    (box,) = ax.collections[0].get_paths()
    close(box.get_extents().extents, [2, 0.5, 3, 1], 1e-9)
    assert not curves.plot(band=False).collections
    plt.close("all")
    with pytest.warns(rs.FollowUpWarning):
        assert np.isnan(curves.at(7)).all()


def test_groups_keep_their_own_results_and_rows_of_no_weight_are_left_out():
    y = rs.Outcome.between([0, 2, 3, 1], [1, 3, INF, 2], weight=[1, 3, 1, 0])
    curves = rs.turnbull(y, ["a", "a", "b", "c"], extend=True)
    close(curves.loglik, [np.log(1 / 4) + 3 * np.log(3 / 4), 0], 1e-12)
    assert curves[1].masses().to_numpy().tolist() == [["b", 3, INF, 1, 0]]
    close(curves.at(10), [0, 1], 0)


def test_a_curve_that_ends_before_others_enter_is_warned_of():
    with pytest.warns(rs.DataWarning, match="rows that enter later count for nothing"):
        curves = rs.turnbull(rs.Outcome.between([0, 4], [3, 6], entry=[0, 2]))
    close(curves.at(2), 0, 0)


def test_a_search_that_stops_early_is_warned_of(monkeypatch):
    monkeypatch.setattr("riskset.nonparametric.interval_likelihood.MAX_ROUNDS", 0)
    with pytest.warns(rs.FitWarning, match="optimality conditions"):
        assert not rs.turnbull(rs.Outcome.between([0, 0, 1, 2, 1], [1, 2, 3, 3, 2])).converged.any()


def test_outcomes_without_a_survival_curve_are_refused(causes):
    recurrent = rs.Outcome([1, 2], [1, 1], entry=[0, 1], subject=[1, 1])
    for y, reason in [(causes, "2 causes"), (causes.for_cause(1), "no probability"), (recurrent, "recurrent")]:
        with pytest.raises(rs.EstimandError, match=reason):
            rs.turnbull(y)
