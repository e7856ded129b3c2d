"""Whether a difference is real: paired tests within a dataset, and ranks across datasets."""

import math
from dataclasses import dataclass

import numpy as np

from riskset.backend import Floats

# Two implementations of one estimator differ by about this much, consistently, which is no finding.
ROUNDING = 1e-7


@dataclass(frozen=True)
class Difference:
    mean: float
    lower: float
    upper: float
    p_value: float


def rounds_to_zero(difference: float, digits: int) -> bool:
    return round(float(difference), digits) == 0


def corrected_variance(values: Floats, test_to_train: float) -> float:
    """Nadeau and Bengio's variance of the mean over J splits.

    Training sets overlap, so it is (1 / J + test rows / training rows) s², not s² / J.
    """
    return float((1 / len(values) + test_to_train) * values.var(ddof=1)) if len(values) > 1 else math.nan


def jackknife_variance(without_group: Floats) -> float:
    """For one test set, from the values that remain as each group of its rows is left out in turn."""
    return float((len(without_group) - 1) * without_group.var()) if len(without_group) > 1 else math.nan


def corrected_difference(differences: Floats, test_to_train: float, level: float) -> Difference:
    """The t test of two models' differences over several splits."""
    variance = corrected_variance(differences, test_to_train)
    return _t_test(float(differences.mean()), variance, len(differences) - 1, level)


def jackknife_difference(whole: float, without_group: Floats, level: float) -> Difference:
    """The t test of two models' difference on one test set."""
    return _t_test(whole, jackknife_variance(without_group), len(without_group) - 1, level)


def _t_test(mean: float, variance: float, df: int, level: float) -> Difference:
    from scipy.special import stdtr, stdtrit

    if math.isnan(variance):
        return Difference(mean, math.nan, math.nan, 1.0)
    se = max(math.sqrt(variance), ROUNDING)
    half = float(stdtrit(df, (1 + level) / 2)) * se
    return Difference(mean, mean - half, mean + half, float(2 * stdtr(df, -abs(mean) / se)))


def signed_rank(differences: Floats) -> tuple[float, float]:
    """Wilcoxon's test that differences are symmetric about 0. Differences of 0 are dropped, as he did.

    Returns:
        The sum of the signed ranks, and the two-sided p-value. That is exact for up to 50 differences of distinct
        sizes or 13 with ties, and otherwise from the normal approximation.
    """
    from scipy.stats import rankdata, wilcoxon

    differences = differences[np.abs(differences) > ROUNDING]
    if len(differences) == 0:
        return 0.0, 1.0
    return float(np.sign(differences) @ rankdata(np.abs(differences))), float(wilcoxon(differences).pvalue)


def holm(p_values: Floats) -> Floats:
    """Adjusted so that the chance of any false finding among them stays within the level."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


@dataclass(frozen=True)
class Friedman:
    """The Friedman test of equal mean ranks.

    Attributes:
        mean_ranks: For each model; 1 is best.
        critical_difference: Nemenyi's: the gap in mean rank beyond which two models differ.
    """

    mean_ranks: Floats
    statistic: float
    p_value: float
    critical_difference: float


def friedman(losses: Floats, level: float) -> Friedman:
    """Rank datasets × models of values for which lower is better. One dataset gives ranks, and no test."""
    from scipy.special import chdtrc

    (datasets, models), gaps = losses.shape, losses[:, :, None] - losses[:, None, :]
    ranks = (models + 1 + np.where(np.abs(gaps) > ROUNDING, np.sign(gaps), 0).sum(axis=2)) / 2
    if datasets < 2 or models < 2:
        return Friedman(ranks.mean(axis=0), math.nan, math.nan, math.nan)
    from scipy.stats import studentized_range

    centred = ranks - (models + 1) / 2
    spread = (centred**2).sum()  # Ties make it smaller, which is the usual correction for them.
    statistic = float((models - 1) * (centred.sum(axis=0) ** 2).sum() / spread) if spread else 0.0
    critical = studentized_range.ppf(level, models, np.inf) * math.sqrt(models * (models + 1) / (12 * datasets))
    return Friedman(ranks.mean(axis=0), statistic, float(chdtrc(models - 1, statistic)), float(critical))
