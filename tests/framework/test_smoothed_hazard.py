import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from support import close

MUHAZ = json.loads((Path(__file__).parent / "frozen" / "curves_without_model.json").read_text("utf-8"))["muhaz"]
TIME, EVENT = np.array(MUHAZ["time"]), np.array(MUHAZ["event"])
Y = rs.Outcome(TIME, EVENT)


@pytest.mark.parametrize("fit", MUHAZ["fits"], ids=lambda fit: str(fit["bandwidth"]))
def test_a_fixed_bandwidth_agrees_with_muhaz_from_end_to_end(fit):
    curves = rs.smoothed_hazard(Y, bandwidth=fit["bandwidth"])
    close(curves.end, fit["times"][-1], 1e-12)
    close(curves.at(fit["times"]), fit["hazard"], 1e-10)


def test_the_variance_is_ramlau_hansens():
    kernel = 0.75 * np.maximum(1 - (3 - TIME) ** 2, 0)
    at_risk = (TIME[:, None] <= TIME).sum(axis=1)
    close(rs.smoothed_hazard(Y, bandwidth=1).select(3).se ** 2, (EVENT * (kernel / at_risk) ** 2).sum(), 1e-12)


def test_the_robust_variance_is_that_of_the_derivatives_in_each_clusters_weight():
    cluster, weight, times = np.arange(100) % 8, np.linspace(0.5, 1.6, 100), [0.2, 3, 6]

    def smooth(weight):
        return rs.smoothed_hazard(rs.Outcome(TIME, EVENT, weight=weight, cluster=cluster), bandwidth=2).select(times)

    slopes = [(smooth(weight * (1 + 1e-7 * (cluster == k))).values - smooth(weight).values) / 1e-7 for k in range(8)]
    close(smooth(weight).se, np.linalg.norm(slopes, axis=0))


def test_intervals_cover_a_rising_cause_specific_hazard_with_delayed_entry():
    random, groups, times = np.random.default_rng(0), np.arange(60_000) % 200, np.array([0.3, 0.6, 0.9])
    entry = random.uniform(0, 0.5, 60_000)
    first, second = np.sqrt(entry**2 + random.exponential(size=60_000)), entry + random.exponential(2, 60_000)
    y = rs.Outcome(np.minimum(first, second), np.where(first < second, 1, 2), entry, censored=None)
    curves = rs.smoothed_hazard(y.for_cause(1), groups).select(times)
    assert curves.name == "cause-specific hazard of cause 1"
    close(curves.values.mean(axis=0), 2 * times, 0.05)
    close(((curves.lower <= 2 * times) & (2 * times <= curves.upper)).mean(), 0.95, 0.025)


def test_yearly_visits_give_a_constant_hazard_between_them():
    lower, share = np.arange(7.0), -np.diff(np.exp(-0.5 * np.arange(7)), append=0)
    y = rs.Outcome.between(lower, np.append(lower[1:], np.inf), weight=np.round(1e9 * share))
    close(rs.smoothed_hazard(y, level=None, bandwidth=1.5).values, 0.5, 1e-3)
    with pytest.raises(rs.DataError, match="level=None"):
        rs.smoothed_hazard(y)


def test_irregular_visits_recover_a_rising_hazard():
    random = np.random.default_rng(1)
    time, phase = random.weibull(2, 20_000), random.uniform(0, 0.4, 20_000)
    upper = phase + 0.4 * np.ceil((time - phase) / 0.4)
    y = rs.Outcome.between(np.maximum(upper - 0.4, 0), upper)
    close(rs.smoothed_hazard(y, level=None).at([0.3, 0.6, 1]), [0.6, 1.2, 2], 0.1)


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.sampled_from([1e-6, 1 / 365.25, 86_400]), st.booleans())
def test_the_unit_of_time_does_not_matter_and_intervals_hold_the_estimate(seed, unit, tied):
    random = np.random.default_rng(seed)
    time, event = random.lognormal(1, 1, 60), random.random(60) < 0.6
    time = np.ceil(time) if tied else time
    curves, scaled = rs.smoothed_hazard(rs.Outcome(time, event)), rs.smoothed_hazard(rs.Outcome(time * unit, event))
    close(scaled.bandwidth / unit, curves.bandwidth, 1e-9)
    close(scaled.at(curves.times * unit) * unit, curves.values, 1e-9)
    assert ((curves.lower >= 0) & (curves.lower <= curves.values) & (curves.values < curves.upper)).all()


def test_whole_weights_count_as_identical_rows():
    weight = np.arange(100) % 3
    weighted = rs.smoothed_hazard(rs.Outcome(TIME, EVENT, weight=weight))
    repeated = rs.smoothed_hazard(Y[np.arange(100).repeat(weight)])
    close([weighted.values, weighted.upper], [repeated.values, repeated.upper], 1e-12)


def test_the_hazard_is_unknown_where_too_few_are_at_risk():
    entry = np.repeat([2, 30], 100)
    curves = rs.smoothed_hazard(rs.Outcome(entry + np.tile(TIME, 2), np.tile(EVENT, 2), entry), bandwidth=1)
    with pytest.warns(rs.FollowUpWarning):
        unknown = np.isnan(curves.at([1.9, 2, 5, 25, 30.5, 32, 45])[0])
    assert unknown.tolist() == [True, False, False, True, True, False, True]


def test_a_small_group_has_no_curve_and_is_named():
    with pytest.warns(rs.DataWarning, match="NaN: small"):
        curves = rs.smoothed_hazard(Y, np.where(np.arange(100) < 9, "small", "large"))
    assert np.isnan(curves.values).all(axis=1).tolist() == [False, True]
    assert curves.plot().get_ylabel() == "hazard"
    plt.close("all")


def test_bad_input_is_refused(causes):
    with pytest.raises(rs.EstimandError, match="for_cause"):
        rs.smoothed_hazard(causes)
    with pytest.raises(rs.DataError, match="too little to smooth"):
        rs.smoothed_hazard(Y[:9])
    for bandwidth in (0, np.nan, "wide", [1, 2], 1e-9, 100):
        with pytest.raises(rs.DataError, match="bandwidth must"):
            rs.smoothed_hazard(Y, bandwidth=bandwidth)


def test_a_constant_hazard_stays_constant_when_times_are_whole_periods():
    left = np.round(100_000 * 0.95 ** np.arange(25))
    y = rs.Outcome([*range(1, 25), 24], [1] * 24 + [0], weight=[*-np.diff(left), left[-1]])
    np.testing.assert_allclose(rs.smoothed_hazard(y).at([0, 1, 12, 23, 24]), 0.05, rtol=0.06)
