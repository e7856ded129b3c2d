import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from riskset_validation.benchmark.comparisons import Ranking
from riskset_validation.benchmark.plots import level_runs
from riskset_validation.benchmark.statistics import Friedman, corrected_difference, friedman, holm, jackknife_difference
from support import close


def test_the_corrected_test_is_students_with_the_variance_of_overlapping_training_sets():
    gaps = np.random.default_rng(0).normal(0.02, 0.03, 15)
    found, scale = corrected_difference(gaps, 3, 0.9), stats.sem(gaps) * np.sqrt(1 + 15 / 2)
    close([found.lower, found.upper], stats.t.interval(0.9, 14, gaps.mean(), scale), 1e-10)
    close(found.p_value, 2 * stats.t.sf(gaps.mean() / scale, 14), 1e-12)


def test_the_jackknife_of_a_mean_is_students_test():
    gaps = np.random.default_rng(1).normal(0.3, 1, 20)
    found, student = jackknife_difference(gaps.mean(), (gaps.sum() - gaps) / 19, 0.95), stats.ttest_1samp(gaps, 0)
    close([found.lower, found.upper, found.p_value], [*student.confidence_interval(), student.pvalue], 1e-10)


@pytest.mark.parametrize("gaps", [np.zeros(6), np.full(6, 1e-9), np.array([0.4])])
def test_rounding_error_or_a_single_fold_is_no_finding(gaps):
    assert corrected_difference(gaps, 3, 0.95).p_value > 0.9


def test_holm_agrees_with_statsmodels():
    p = np.array([0.04, 0.001, 0.6, 0.012, 0.011, 0.9])
    close(holm(p), multipletests(p, method="holm")[1], 1e-15)


def test_friedman_agrees_with_scipy_when_models_tie():
    losses = np.random.default_rng(2).integers(4, size=(12, 5)) + np.array([0, 0, 1, 1, 2.0])
    found, expected = friedman(losses, 0.95), stats.friedmanchisquare(*losses.T)
    close([found.statistic, found.p_value], [expected.statistic, expected.pvalue], 1e-10)
    close(found.mean_ranks, stats.rankdata(losses, axis=1).mean(axis=0), 1e-12)


def test_two_models_give_the_sign_test():
    found = friedman(np.array([[0, 1]] * 13 + [[1, 0]] * 3), 0.95)
    close([found.statistic, found.critical_difference], [(13 - 3) ** 2 / 16, stats.norm.ppf(0.975) / 4])


def test_equal_models_pass_the_critical_difference_as_often_as_the_level_says():
    losses = np.random.default_rng(3).random((20_000, 30, 5))
    spread = np.ptp(stats.rankdata(losses, axis=2).mean(axis=1), axis=1)
    close((spread > friedman(losses[0], 0.95).critical_difference).mean(), 0.05, 0.01)


def test_bars_join_the_models_within_noise_and_all_of_them_when_friedman_finds_nothing():
    def ranking(p):
        return Ranking("c", list("uvwxyz"), list("abcde"), Friedman(np.array([1, 2, 2.5, 3.4, 5]), 9, p, 1.55), 0.95)

    assert level_runs(ranking(0.01)) == [(0, 2), (1, 3)]
    assert "a is within noise of b, c." in ranking(0.01).conclusion
    assert level_runs(ranking(0.2)) == [(0, 4)]
    assert "All differences in mean rank are within noise" in ranking(0.2).conclusion
