from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.stats.multitest import multipletests

import riskset as rs
from riskset_validation.benchmark.comparisons import Criteria, Ranking, compare, compare_with_reference, rank
from riskset_validation.benchmark.plots import level_runs, plot_ranks
from riskset_validation.benchmark.statistics import (
    Friedman,
    corrected_difference,
    friedman,
    holm,
    jackknife_difference,
    signed_rank,
)
from support import close

GAIN, LOSS = rs.MetricSpec("gain", print), rs.MetricSpec("loss", print, higher_is_better=False)
USUAL = Criteria(0.95, 3)


def across(scores, simulated=()):
    """Datasets and their means, from each model's scores. NaN means that it was not entered."""
    count = len(scores["cox"])
    test_sets = [SimpleNamespace(label=str(j), simulated=j in simulated) for j in range(count)]
    return test_sets, {str(j): {m: v[j] for m, v in scores.items() if not np.isnan(v[j])} for j in range(count)}


def test_the_corrected_test_is_students_with_the_variance_of_overlapping_training_sets():
    gaps = np.random.default_rng(0).normal(0.02, 0.03, 15)
    found, scale = corrected_difference(gaps, 1 / 2, 0.9), stats.sem(gaps) * np.sqrt(1 + 15 / 2)
    close([found.lower, found.upper], stats.t.interval(0.9, 14, gaps.mean(), scale), 1e-10)
    close(found.p_value, 2 * stats.t.sf(gaps.mean() / scale, 14), 1e-12)


def test_the_jackknife_of_a_mean_is_students_test():
    gaps = np.random.default_rng(1).normal(0.3, 1, 20)
    found, student = jackknife_difference(gaps.mean(), (gaps.sum() - gaps) / 19, 0.95), stats.ttest_1samp(gaps, 0)
    close([found.lower, found.upper, found.p_value], [*student.confidence_interval(), student.pvalue], 1e-10)


@pytest.mark.parametrize("gaps", [np.zeros(6), np.full(6, 1e-9), np.array([0.4])])
def test_rounding_error_or_a_single_fold_is_no_finding(gaps):
    assert corrected_difference(gaps, 1 / 2, 0.95).p_value > 0.9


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


def test_a_single_model_has_a_rank_to_plot_but_no_test():
    test_sets, means = across({"cox": [0.7, 0.6], "kaplan-meier": [0.5, 0.5]})
    (ranking,) = rank(test_sets, GAIN, means, USUAL)
    assert "Ranks need two or more models" in ranking.conclusion
    assert [text.get_text() for text in plot_ranks(ranking, Figure().subplots()).texts] == ["cox (1.00)"]


def test_the_baseline_takes_no_part_in_the_friedman_test():
    scores = 0.7 + np.random.default_rng(4).normal(0, 0.02, (3, 8))
    named = dict(zip(["cox", "a", "b"], scores, strict=True)) | {"kaplan-meier": np.full(8, 0.5)}
    test_sets, means = across(named)
    (ranking,) = rank(test_sets, GAIN, means, USUAL)
    assert sorted(ranking.models) == ["a", "b", "cox"]
    close(ranking.test.p_value, stats.friedmanchisquare(*scores).pvalue, 1e-12)
    assert stats.friedmanchisquare(*named.values()).pvalue < 0.05 < ranking.test.p_value


# R: g <- sapply(c(4, 2, -3), function(k) sin(k * 1:12) / 50 + k / 250); p <- apply(g, 2, \(d) wilcox.test(d)$p.value)
@pytest.mark.parametrize(("metric", "order"), [(GAIN, "abc"), (LOSS, "cba")])
def test_signed_rank_tests_and_holms_adjustment_agree_with_r(metric, order):
    cox = np.linspace(0.6, 0.8, 12)
    scores = {name: cox + np.sin(k * np.arange(1, 13)) / 50 + k / 250 for name, k in {"a": 4, "b": 2, "c": -3}.items()}
    test_sets, means = across({"cox": cox, "kaplan-meier": np.full(12, 0.5)} | scores)
    found = compare_with_reference(test_sets, metric, means, "cox", USUAL)
    assert "".join(test.model for test in found) == order
    a, b, c = sorted(found, key=lambda test: test.model)
    close([a.p_value, b.p_value, c.p_value], [0.0092773438, 0.3393554688, 0.0771484375], 1e-9)
    close([a.p_adjusted, b.p_adjusted, c.p_adjusted], [0.0278320313, 0.3393554688, 0.1542968750], 1e-9)
    close(
        [a.median_difference, b.median_difference, c.median_difference],
        [0.0132979861, 0.0023268119, -0.0106170451],
        1e-9,
    )
    assert [a.verdict, b.verdict, c.verdict] == ["better" if metric is GAIN else "worse", *["within noise"] * 2]
    assert (a.wins if metric is GAIN else a.losses) == (scores["a"] - cox > 0.0005).sum()


@pytest.mark.parametrize(("gaps", "p"), [([0, 1e-9, 0], 1), ([0, 1, 2, 3, 4, 5], 2 / 2**5), ([1, 1, 1, 1], 2 / 2**4)])
def test_the_signed_rank_test_drops_zeros_and_is_exact_with_ties(gaps, p):
    close(signed_rank(np.array(gaps, dtype=float))[1], p, 1e-12)


def test_a_model_meets_the_reference_wherever_both_ran_with_simulated_data_apart():
    cox, gaps = np.full(9, 0.7), np.arange(1, 10) / 100
    scores = {"cox": cox, "some": np.where(gaps > 0.025, cox + gaps, np.nan), "one": np.where(gaps < 0.015, 1, np.nan)}
    test_sets, means = across(scores, simulated=(7, 8))
    found = compare_with_reference(test_sets, GAIN, means, "cox", USUAL)
    assert [(test.model, test.data, test.datasets) for test in found] == [("some", "real", 5), ("some", "simulated", 2)]


@pytest.mark.parametrize(("digits", "verdict"), [(3, "within noise"), (4, "better")])
def test_a_difference_that_rounds_to_zero_is_not_better_however_consistent(digits, verdict):
    cox, criteria = np.linspace(0.6, 0.8, 12), Criteria(0.95, digits)
    scores = {"cox": cox, "twin": cox + np.linspace(3e-4, 4e-4, 12)}
    folds = SimpleNamespace(label="d", baseline="kaplan-meier", splits=range(12), test_to_train=1 / 2)
    test_sets, means = across(scores)
    (within,), (ranking,) = compare(folds, GAIN, scores, criteria), rank(test_sets, GAIN, means, criteria)
    (paired,) = compare_with_reference(test_sets, GAIN, means, "cox", criteria)
    assert max(within.p_adjusted, paired.p_adjusted, ranking.test.p_value) < 0.001
    assert within.verdict == paired.verdict == verdict
    assert f"twin is {verdict}" in ranking.conclusion
    assert (paired.wins, paired.ties) == ((12, 0) if verdict == "better" else (0, 12))
