import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sksurv.metrics import concordance_index_censored

import riskset as rs
from riskset_validation import load
from riskset_validation.datasets.scenarios import DATASETS
from riskset_validation.measures.antolini import antolini
from riskset_validation.measures.d_calibration import d_calibration
from riskset_validation.measures.log_likelihood import JointPredictions, censored_log_likelihood
from support import close, survival_data


def predictions(times, values, cause=1, fold=None):
    return rs.Predictions(values[:, -1], rs.Curves.incidence(times, values, cause), cause, times[-1], fold)


@given(survival_data(causes=2, entry=False, strata=True, smallest=12))
def test_antolini_counts_the_pairs_of_its_definition(data):
    times = np.linspace(0, data.time.max(), 7)[:-1]
    values = np.random.default_rng(0).integers(3, size=(len(data.time), 6)).cumsum(axis=1) / 12
    concordant = comparable = 0
    for i in np.flatnonzero((data.code == 1) & (data.time <= times[-1])):
        risk = values[:, np.searchsorted(times, data.time[i])]
        controls = (data.time > data.time[i]) | ((data.time == data.time[i]) & (data.code == 0)) | (data.code == 2)
        weight = data.weight[i] * data.weight * controls * (data.strata == data.strata[i])
        concordant, comparable = concordant + weight @ (np.sign(risk[i] - risk) + 1) / 2, comparable + weight.sum()
    if comparable:
        close(antolini(data.y, predictions(times, values, fold=data.strata)), concordant / comparable, 1e-12)
    else:
        with pytest.raises(rs.DataError, match="No pair"):
            antolini(data.y, predictions(times, values, fold=data.strata))


def test_antolini_is_harrell_when_curves_never_cross():
    y, risk = load("gbsg2").y, np.log(load("gbsg2").X.pnodes.to_numpy())
    times = np.linspace(0, 1500, 41)
    found = antolini(y, predictions(times, -np.expm1(-np.outer(np.exp(risk), times) / 1e4), y.causes[0]))
    close(found, concordance_index_censored(y.event & (y.time <= 1500), y.time, risk)[0], 1e-12)


def test_antolini_rewards_true_crossing_curves_that_no_single_ranking_can():
    sample, times = load("scenario-crossing"), np.linspace(0, 1.5, 41)
    truth = sample.incidence(times)[0]
    fixed = max(rs.metrics.concordance(sample.y, column, horizon=1.5).value for column in truth.T[1:])
    assert antolini(sample.y, predictions(times, truth)) > fixed + 0.02


def test_d_calibration_without_censoring_is_pearsons_test_of_uniformity():
    time, times = np.random.default_rng(1).integers(1, 100, 200) - 0.5, np.arange(101.0)
    found = d_calibration(rs.Outcome(time, np.ones(200)), predictions(times, np.tile(times / 100, (200, 1))))
    close(found, stats.chisquare(np.bincount((time // 10).astype(int))).statistic, 1e-9)


def test_d_calibration_spreads_a_censored_row_over_what_is_left():
    times = np.array([0.0, 1.0])
    # Censored where F = 0.5: a fifth in each of the upper five bins, so χ² = 10 × 10 × 0.1².
    close(d_calibration(rs.Outcome([0.5], [0]), predictions(times, times[None])), 1, 1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_d_calibration_accepts_true_curves_and_rejects_wrong_ones(tied):
    random, times = np.random.default_rng(2), np.linspace(0, 2, 41)
    rate = np.exp(random.normal(size=5000))
    latent = np.array([random.uniform(0, 4, 5000), random.exponential(1 / rate)])
    latent, at = (np.ceil(latent * 2) / 2 + [[0.001], [0]], np.floor(times * 2) / 2) if tied else (latent, times)
    y = rs.Outcome(latent.min(axis=0), latent.argmin(axis=0))
    true, wrong = (d_calibration(y, predictions(times, -np.expm1(-np.outer(k * rate, at)))) for k in (1, 1.3))
    assert true < stats.chi2.ppf(0.95, 9) < wrong


def joint(times, values):
    """From causes × rows × times of the incidence."""
    curves = tuple(rs.Curves.incidence(times, each, cause) for cause, each in enumerate(values, start=1))
    return JointPredictions(values[0][:, -1], curves[0], 1, times[-1], incidences=curves)


@pytest.mark.parametrize("rates", [[0.7], [0.5, 0.2]])
def test_the_log_likelihood_of_constant_hazards_has_its_closed_form(rates):
    times, total, last = np.linspace(0, 2, 5), sum(rates), len(rates)
    # Two events, censoring on the grid and between its times, an event at the horizon, and one beyond it.
    y = rs.Outcome([0.2, 1, 1.5, 0.75, 2, 3], [1, last, 0, 0, 1, last], weight=[1, 2, 3, 1, 1, 2], censored=0)
    values = [np.tile(rate / total * -np.expm1(-total * times), (6, 1)) for rate in rates]
    S = dict(zip(times, np.exp(-total * times), strict=True))
    first, other = rates[0] / total, rates[-1] / total
    seen = [first * (1 - S[0.5]), other * (S[0.5] - S[1]), S[1.5], (S[0.5] + S[1]) / 2, first * (S[1.5] - S[2]), S[2]]
    close(censored_log_likelihood(y, joint(times, values)), np.average(np.log(seen), weights=y.weight), 1e-12)


@settings(max_examples=25)
@given(st.integers(1, 3), st.integers(0, 2**32 - 1))
def test_no_curves_have_a_higher_expected_log_likelihood_than_the_true_ones(causes, seed):
    """Each possible observation is a row, weighted by its chance. Events are spread evenly within an interval."""
    random, times = np.random.default_rng(seed), np.arange(4.0)
    true, other = random.dirichlet(np.full(3 * causes + 1, 3), 2)[:, :-1].reshape(2, causes, 3)
    rows = []
    for censoring in random.uniform(0.1, 4, 3):
        chances = true * np.clip(censoring - times[:-1], 0, 1)
        rows += [(j + 0.5, k + 1, chance) for (k, j), chance in np.ndenumerate(chances)]
        rows.append((censoring, 0, 1 - chances.sum()))
    time, code, weight = zip(*rows, strict=True)
    y = rs.Outcome(time, code, weight=weight, censored=0)

    def score(masses):
        incidence = np.pad(masses.cumsum(axis=1), [(0, 0), (1, 0)])
        return censored_log_likelihood(y, joint(times, np.repeat(incidence[:, None], len(y), axis=1)))

    assert score(true) > max(score(true + step * (other - true)) for step in (1e-3, -1e-3, 1))


def test_an_event_that_was_predicted_to_be_impossible_costs_the_floor():
    y, flat = rs.Outcome([0, 1.5], [1, 1]), predictions(np.arange(3.0), np.tile([0.25, 0.5, 0.5], (2, 1)))
    close(censored_log_likelihood(y, flat), np.log([0.25, 1e-6]).mean(), 1e-12)
    close(censored_log_likelihood(y, flat, floor=0.01), np.log([0.25, 0.01]).mean(), 1e-12)


def test_incidences_that_sum_to_more_than_one_gain_no_likelihood():
    y, certain = rs.Outcome([0.5, 0.5], [1, 2], censored=0), np.tile([0.0, 1.0], (2, 2, 1))
    close(censored_log_likelihood(y, joint(np.arange(2.0), certain)), np.log(0.5), 1e-12)
    with pytest.raises(rs.EstimandError, match="incidence of every cause"):
        censored_log_likelihood(y, predictions(np.arange(2.0), certain[0]))


def test_the_measures_serve_cross_validation_and_refuse_what_they_cannot_score():
    veteran, macs, bmt = load("veteran"), load("macs"), load("bmt")
    scores = rs.cross_validate(rs.create("cox"), veteran.X, veteran.y, metrics=["antolini", "concordance"]).scores
    close(scores["antolini"], scores["concordance"].value, 0.03)
    with pytest.raises(rs.DataError, match="followed from time 0"):
        rs.scorer("antolini")(rs.create("cox").fit(macs.X, macs.y), macs.X, macs.y)
    with pytest.raises(rs.EstimandError, match="one cause"):
        rs.scorer("d_calibration", cause=1)(rs.create("aalen-johansen").fit(bmt.X, bmt.y), bmt.X, bmt.y)


@pytest.mark.parametrize("name", [dataset.name for dataset in DATASETS])
def test_a_scenario_is_drawn_from_its_true_curves(name):
    """Whatever the censoring, each cause's count less its true cumulative hazard has mean 0, in any group."""
    sample = load(name)
    y, own = sample.y, sample.incidence(sample.y.time).diagonal(axis1=1, axis2=2)
    for k, incidence in enumerate(own, start=1):
        expected = -np.log1p(-own.sum(axis=0)) * incidence / own.sum(axis=0)
        for group in (sample.X.x1 > 0, sample.X.x1 <= 0, sample.X.x3 > 0):
            assert abs(((y.cause == k) - expected)[group].sum()) < 3.3 * np.sqrt(expected[group].sum())
