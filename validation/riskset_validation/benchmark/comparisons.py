"""The verdicts of a benchmark: on each pair of models within a dataset, and across datasets on their ranks and
against the reference model."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import riskset as rs
from riskset.backend import Floats, listing
from riskset_validation.benchmark.held_out import BASELINES, TestSet
from riskset_validation.benchmark.statistics import (
    Friedman,
    corrected_difference,
    friedman,
    holm,
    jackknife_difference,
    rounds_to_zero,
    signed_rank,
)

BETTER, WORSE, NOISE = "better", "worse", "within noise"
ENOUGH_DATASETS = 5
Means = Mapping[str, Mapping[str, float]]  # By dataset and model, the mean score.


@dataclass(frozen=True)
class Criteria:
    """A difference is a finding if it is significant at `level`, and shows in a table with `digits` decimals."""

    level: float
    digits: int

    def verdict(self, metric: rs.MetricSpec, difference: float, p_value: float) -> str:
        if p_value >= 1 - self.level or rounds_to_zero(difference, self.digits):
            return NOISE
        return BETTER if (difference > 0) == metric.higher_is_better else WORSE


class Comparison(NamedTuple):
    """`model` less `against`. The interval is for this pair alone; `p_adjusted` allows for the other pairs."""

    dataset: str
    metric: str
    model: str
    against: str
    difference: float
    lower: float
    upper: float
    p_value: float
    p_adjusted: float
    verdict: str


def compare(
    test_set: TestSet, metric: rs.MetricSpec, values: Mapping[str, Floats], criteria: Criteria
) -> list[Comparison]:
    """Every pair. Holm's method adjusts those against the baseline as one family, and the rest as another.

    Args:
        values: By model, its score on each split; or on a single test set, and then on its jackknife samples.
    """
    others = [model for model in values if model != test_set.baseline]
    against_baseline = [(model, test_set.baseline) for model in others if test_set.baseline in values]
    found, is_single = [], len(test_set.splits) == 1
    for pairs in (against_baseline, [(later, earlier) for earlier, later in itertools.combinations(others, 2)]):
        tests = {}
        for pair in pairs:
            gaps = values[pair[0]] - values[pair[1]]
            if is_single and not np.isnan(gaps[0]):
                tests[pair] = jackknife_difference(gaps[0], gaps[1:][~np.isnan(gaps[1:])], criteria.level)
            elif not is_single and not np.isnan(gaps).all():
                tests[pair] = corrected_difference(gaps[~np.isnan(gaps)], test_set.test_to_train, criteria.level)
        adjusted = holm(np.array([test.p_value for test in tests.values()])).tolist()
        for (pair, test), p in zip(tests.items(), adjusted, strict=True):
            verdict = criteria.verdict(metric, test.mean, p)
            numbers = (test.mean, test.lower, test.upper, test.p_value, p)
            found.append(Comparison(test_set.label, metric.name, *pair, *numbers, verdict))
    return found


@dataclass(frozen=True)
class Ranking:
    """Models, best first, over datasets on each of which all of them were scored. The baseline is not among them.

    Attributes:
        alike: The pairs of models whose median difference rounds to zero.
    """

    metric: str
    datasets: list[str]
    models: list[str]
    test: Friedman
    level: float
    alike: frozenset[frozenset[str]] = frozenset()

    def differ(self, first: int, second: int) -> bool:
        """Whether the models at two positions differ: Friedman's test must reject, and then Nemenyi's."""
        if {self.models[first], self.models[second]} in self.alike:
            return False
        gap = abs(self.test.mean_ranks[first] - self.test.mean_ranks[second])
        return bool(self.test.p_value < 1 - self.level and gap > self.test.critical_difference)

    @property
    def conclusion(self) -> str:
        if len(self.models) < 2:
            return "Ranks need two or more models besides the baseline."
        p = self.test.p_value
        test = f"Friedman test: p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}."
        if len(self.datasets) < ENOUGH_DATASETS:
            test += f" It says little with {len(self.datasets)} datasets."
        if not p < 1 - self.level:
            return f"{test} All differences in mean rank are within noise."
        level = [model for j, model in enumerate(self.models) if j and not self.differ(0, j)]
        lead = f"is within noise of {listing(level, 30)}" if level else "is better than every other model"
        return f"{test} Critical difference {self.test.critical_difference:.2f}: {self.models[0]} {lead}."


def rank(test_sets: Sequence[TestSet], metric: rs.MetricSpec, means: Means, criteria: Criteria) -> list[Ranking]:
    """Ranks mean nothing across different fields, so datasets are grouped by the models that answered them.

    The baseline is left out: nearly any model beats it, so the test would reject even among equal models. Simulated
    data are kept apart from real data. The largest group comes first.
    """
    groups: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
    for test_set in test_sets:
        if means.get(test_set.label):
            models = tuple(model for model in means[test_set.label] if model not in BASELINES)
            groups.setdefault((test_set.simulated, models), []).append(test_set.label)
    rankings = []
    for (_, models), datasets in sorted(groups.items(), key=lambda group: -len(group[1])):
        scores = np.array([[means[name][model] for model in models] for name in datasets])
        test = friedman(-scores if metric.higher_is_better else scores, criteria.level)
        order = np.argsort(test.mean_ranks, kind="stable")
        test = Friedman(test.mean_ranks[order], test.statistic, test.p_value, test.critical_difference)
        alike = frozenset(
            frozenset({models[i], models[j]})
            for i, j in itertools.combinations(range(len(models)), 2)
            if rounds_to_zero(np.median(scores[:, i] - scores[:, j]), criteria.digits)
        )
        rankings.append(Ranking(metric.name, datasets, [models[j] for j in order], test, criteria.level, alike))
    return rankings


class SignedRankTest(NamedTuple):
    """`model` less the reference, over the datasets on which both were scored.

    Attributes:
        data: "real" or "simulated".
        wins, ties, losses: Counts of datasets. A tie is a difference that rounds to zero.
        p_adjusted: By Holm's method, over the models that are tested on this metric and kind of data.
    """

    metric: str
    data: str
    model: str
    against: str
    datasets: int
    wins: int
    ties: int
    losses: int
    median_difference: float
    p_value: float
    p_adjusted: float
    verdict: str


def paired_differences(test_sets: Sequence[TestSet], means: Means, reference: str, data: str) -> dict[str, Floats]:
    """By model, its mean less the reference's on each of the real, or the simulated, datasets that both answered."""
    found: dict[str, list[float]] = {}
    for test_set in test_sets:
        scores = means[test_set.label]
        if reference in scores and test_set.simulated == (data == "simulated"):
            for model in (model for model in scores if model not in (reference, *BASELINES)):
                found.setdefault(model, []).append(scores[model] - scores[reference])
    return {model: np.array(differences) for model, differences in found.items()}


def compare_with_reference(
    test_sets: Sequence[TestSet], metric: rs.MetricSpec, means: Means, reference: str, criteria: Criteria
) -> list[SignedRankTest]:
    """Each model that shares two or more datasets with the reference, best first.

    Unlike a mean rank, a model's p-value does not depend on which other models were entered.
    """
    found, direction = [], 1 if metric.higher_is_better else -1
    for data in ("real", "simulated"):
        paired = paired_differences(test_sets, means, reference, data)
        models = [model for model in paired if len(paired[model]) > 1]
        models.sort(key=lambda model: -direction * np.median(paired[model]))
        tests = [signed_rank(paired[model]) for model in models]
        adjusted = holm(np.array([p for _, p in tests])).tolist()
        for model, (rank_sum, p), p_adjusted in zip(models, tests, adjusted, strict=True):
            gains = [direction * gap for gap in paired[model] if not rounds_to_zero(gap, criteria.digits)]
            count, wins, median = (
                len(paired[model]),
                int(sum(gain > 0 for gain in gains)),
                float(np.median(paired[model])),
            )
            # Very skewed differences can have their median on one side of 0 and most of their ranks on the other.
            verdict = criteria.verdict(metric, median, p_adjusted) if median * rank_sum > 0 else NOISE
            record = (count, wins, count - len(gains), len(gains) - wins)
            found.append(SignedRankTest(metric.name, data, model, reference, *record, median, p, p_adjusted, verdict))
    return found
