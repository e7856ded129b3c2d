import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load
from support import close, numerical_derivative, survival_data

metrics = rs.metrics
EIGHT = rs.Outcome([1, 2, 2, 3, 4, 5, 6, 7], [1, 1, 0, 1, 0, 1, 0, 0])
RISK = np.array([0.8, 0.4, 0.5, 0.7, 0.6, 0.3, 0.4, 0.1])


def test_harrell_c_of_the_heart_model():
    heart = load("heart")
    close(Cox(ties="breslow").fit(heart.X, heart.y).score(heart.X, heart.y), 0.609221)


def test_a_higher_score_means_an_earlier_event_and_pairs_stay_within_strata(A, y):
    close(metrics.concordance(y, A.x).value, 26.5 / 35)
    close(Cox(strata="g").fit(A[["x", "g"]], y).score(A, y), 11 / 16)


def test_a_late_test_time_does_not_break_a_valid_horizon(y):
    test = rs.Outcome([2, 4, 7, 15], [1, 1, 0, 1])
    close(metrics.auc(test, [0.9, 0.3, 0.5, 0.1], 5, censoring=y).value, (1 + 7 / 12) / (13 / 6))


@pytest.mark.parametrize("order", [np.arange(8), np.arange(8)[::-1]])
def test_events_are_weighted_by_the_censoring_just_before_them(order):
    y, curves = EIGHT[order], rs.Curves.survival([4.5], 1 - RISK[order, None])
    close(metrics.brier(y, curves).value, 0.1155)
    close([metrics.auc(y, each, [4.5]).value for each in (curves, RISK[order])], [0.947917] * 2)


def test_the_roc_curve_encloses_the_auc():
    roc = metrics.roc(EIGHT, RISK, 4.5)
    close(np.trapezoid(roc.true_positive, roc.false_positive), 0.947917)
    assert (roc.thresholds[1], roc.true_positive[1], roc.false_positive[1]) == (0.8, pytest.approx(1 / 3.2), 0)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: metrics.auc(EIGHT, RISK, 0.5), "horizon 0.5"),
        (lambda: metrics.auc(EIGHT, RISK, [3, 7.5]), "horizon 7.5"),
        (lambda: metrics.auc(rs.Outcome([1, 2], [1, 1]), [1, 0], 2), "horizon 2: no case has a control"),
        (lambda: metrics.auc(EIGHT, RISK, 5, censoring=EIGHT[:5]), "horizon 5.*censoring="),
        (lambda: metrics.brier(EIGHT, rs.Curves.survival([9], [0.5])), "horizon 9"),
        (lambda: metrics.concordance(EIGHT, RISK, True, 9), "horizon 9"),
        (lambda: metrics.concordance(EIGHT, RISK, horizon=0.5), "horizon 0.5"),
        (lambda: metrics.calibration(EIGHT, rs.Curves.survival([9], [0.5]), 9), "horizon 9"),
        (lambda: metrics.concordance(EIGHT, RISK[:7]), "7 rows"),
        (lambda: metrics.concordance(EIGHT, RISK * np.nan), "missing"),
        (lambda: metrics.brier(EIGHT, RISK), "Curves.survival"),
        (lambda: metrics.brier(EIGHT, rs.Curves.survival([1], [np.nan])), "NaN"),
        (lambda: metrics.integrated_brier(EIGHT, rs.Curves.survival([1], [1])), "two times"),
        (lambda: metrics.auc(rs.Outcome([2, 3], [1, 0], entry=[1, 0]), [1, 0], 2), "delayed entry"),
    ],
)
def test_what_cannot_be_scored_is_refused_by_name(ask, message):
    with pytest.raises(rs.DataError, match=message):
        ask()


def test_a_brier_score_needs_no_survivor_once_everybody_has_had_the_event():
    close(metrics.brier(rs.Outcome([1, 2], [1, 1]), rs.Curves.survival([0.5, 5], [0.9, 0.2])).value, [0.01, 0.04])


def test_curves_are_scored_only_against_their_own_estimand(D, causes):
    first = rs.CauseSpecific(Cox()).fit(D[["x"]], causes).predict_incidence(D, [4], cause=1)
    pooled = Cox().fit(D[["x"]], causes.any_cause())
    for ask in (
        lambda: metrics.brier(causes, pooled.predict_survival(D, [4])),
        lambda: metrics.brier(causes, pooled.predict_incidence(D, [4]), cause=1),
        lambda: metrics.brier(causes.any_cause(), pooled.predict_cumulative_hazard(D, [4])),
        lambda: metrics.auc(causes, first, [4], cause=2),
        lambda: metrics.brier(causes.any_cause(), first),
        lambda: metrics.brier(causes.for_cause(1), first),
        lambda: metrics.auc(causes.for_cause(1), D.x, 4),
        lambda: metrics.concordance(causes, D.x),
    ):
        with pytest.raises(rs.EstimandError):
            ask()
    assert metrics.brier(causes, first).name == "Brier score for cause 1"


def pairs_by_definition(data, risk, ipcw):
    def followed(t):
        lost = [(data.weight * (data.time == u) * (data.code == 0)).sum() for u in np.unique(data.time[data.time < t])]
        later = [data.weight[data.time > u].sum() for u in np.unique(data.time[data.time < t])]
        return np.prod([1 - c / (c + n) for c, n in zip(lost, later, strict=True)]) if ipcw else 1

    concordant = total = 0
    for i in np.flatnonzero(data.code == 1):
        t = data.time[i]
        for j in np.flatnonzero(data.strata == data.strata[i]):
            if (data.at_risk(t)[j] and not (data.time[j] == t and data.code[j] == 1)) or (
                data.code[j] == 2 and data.time[j] < t
            ):
                weight = data.weight[i] * data.weight[j] / followed(t) / followed(min(t, data.time[j]))
                concordant, total = concordant + weight * (1 + np.sign(risk[i] - risk[j])) / 2, total + weight
    return concordant, total


@given(st.one_of(survival_data(), survival_data(causes=2, entry=False)), st.booleans())
def test_concordance_counts_the_pairs_of_its_definition(data, ipcw):
    ipcw, risk = ipcw and data.entry is None, data.X[:, 0].round(1)
    concordant, total = pairs_by_definition(data, risk, ipcw)
    assume(total > 0)
    found = metrics.concordance(data.y, risk, ipcw, cause=1, strata=data.strata, censoring=data.y if ipcw else None)
    close(found.value, concordant / total, 1e-12)


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_without_censoring_the_auc_counts_the_pairs_within_each_stratum(seed, n_strata):
    time, cause, weight, risk, group = np.random.default_rng(seed).integers(1, [9, 3, 4, 6, n_strata + 1], (60, 5)).T
    case = (time <= 4) & (cause == 1)
    pairs = np.outer(weight * case, weight * ~case) * np.equal.outer(group, group)
    expected = (pairs * (1 + np.sign(np.subtract.outer(risk, risk))) / 2).sum() / pairs.sum()
    y = rs.Outcome(time, cause, weight=weight, censored=None)
    assert metrics.auc(y, risk, 4, cause=1, strata=group).value == pytest.approx(expected, abs=1e-12)


def test_concordance_of_many_ranks_is_kendalls_tau():
    from scipy.stats import kendalltau

    time, noise = np.arange(1.0, 70_001), np.random.default_rng(0).normal(size=70_000)
    risk = noise - time / 30_000
    close(
        metrics.concordance(rs.Outcome(time, time > 0), risk).value, (1 - kendalltau(time, risk).statistic) / 2, 1e-12
    )


@pytest.mark.parametrize("causes", [1, 2])
@pytest.mark.parametrize(
    "score",
    [
        lambda y, curves, g: metrics.brier(y, curves),
        lambda y, curves, g: metrics.integrated_brier(y, curves),
        lambda y, curves, g: metrics.auc(y, curves, curves.times),
        lambda y, curves, g: metrics.auc(y, curves, 6, strata=g),
        lambda y, curves, g: metrics.concordance(y, curves, horizon=6, strata=g),
        lambda y, curves, g: metrics.calibration(y, curves, 3, groups=2),
    ],
)
def test_a_standard_error_sums_squared_derivatives_in_the_weights(score, causes):
    random = np.random.default_rng(causes)
    time, code, weight = random.integers(1, 10, 40), random.integers(causes + 1, size=40), random.uniform(0.5, 2, 40)
    curves = rs.Curves.incidence([3, 6], np.sort(random.random((40, 2)).round(1), axis=1), cause=1)
    cluster, group = np.arange(40) // 2, np.arange(40) % 3

    def at(weight):
        return score(rs.Outcome(time, code, weight=weight, cluster=cluster), curves, group)

    influence = numerical_derivative(lambda w: np.atleast_1d(at(w).value), weight) * weight[:, None]
    close(
        pickle.loads(pickle.dumps(at(weight))).se,
        np.linalg.norm(influence.reshape(20, 2, -1).sum(axis=1), axis=0),
        1e-8,
    )


def test_a_row_of_weight_zero_is_left_out():
    weighted = rs.Outcome(EIGHT.time, EIGHT.event, weight=np.arange(8) != 3)
    kept = np.arange(8) != 3
    close(metrics.auc(weighted, RISK, 4.5).value, metrics.auc(EIGHT[kept], RISK[kept], 4.5).value, 1e-15)


def test_true_risks_are_calibrated_and_halved_ones_are_not():
    random = np.random.default_rng(0)
    rate = np.exp(random.normal(size=20_000))
    time, censoring = random.exponential(1 / rate), random.uniform(0, 3, 20_000)
    y, risk = rs.Outcome(np.minimum(time, censoring), time < censoring), -np.expm1(-rate)[:, None]
    true, halved = (metrics.calibration(y, rs.Curves.incidence([1], risk / k), 1) for k in (1, 2))
    assert (np.abs(true.observed - true.predicted) < 4 * true.observed_se + 1e-4).all()
    close([true.ratio, halved.ratio, halved.value], [1, 2, risk.mean() / 2], 0.03)


def test_only_the_same_metric_on_the_same_rows_can_be_paired(A, y):
    harrell = metrics.concordance(y, A.x)
    assert metrics.difference(harrell, metrics.concordance(y, 2 * A.x)).p_value == 1
    for other, message in [
        (metrics.concordance(y[:9], A.x[:9]), "different rows"),
        (metrics.auc(y, A.x, 4), "same metric"),
    ]:
        with pytest.raises(rs.DataError, match=message):
            metrics.difference(harrell, other)
