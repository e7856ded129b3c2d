import numpy as np
import pytest
from hypothesis import given
from scipy import stats
from sksurv.metrics import concordance_index_censored

import riskset as rs
from riskset_validation import load
from riskset_validation.datasets.scenarios import DATASETS
from riskset_validation.measures.antolini import antolini
from riskset_validation.measures.d_calibration import d_calibration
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
