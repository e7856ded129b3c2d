"""The verdicts of a benchmark: on each pair of models within a dataset, and on their ranks across datasets."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import riskset as rs
from riskset.backend import Floats, listing
from riskset_validation.benchmark.held_out import TestSet
from riskset_validation.benchmark.statistics import Friedman, corrected_difference, friedman, holm, jackknife_difference

BETTER, WORSE, NOISE = "better", "worse", "within noise"
ENOUGH_DATASETS = 5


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


def compare(test_set: TestSet, metric: rs.MetricSpec, values: Mapping[str, Floats], level: float) -> list[Comparison]:
    """Every pair. Holm's method adjusts those against the baseline as one family, and the rest as another.

    Args:
        values: By model, its score on each split; or on an external test set, then on its jackknife samples.
    """
    others = [model for model in values if model != test_set.baseline]
    against_baseline = [(model, test_set.baseline) for model in others if test_set.baseline in values]
    found = []
    for pairs in (against_baseline, [(later, earlier) for earlier, later in itertools.combinations(others, 2)]):
        tests = {}
        for pair in pairs:
            gaps = values[pair[0]] - values[pair[1]]
            if test_set.external and not np.isnan(gaps[0]):
                tests[pair] = jackknife_difference(gaps[0], gaps[1:][~np.isnan(gaps[1:])], level)
            elif not test_set.external and not np.isnan(gaps).all():
                tests[pair] = corrected_difference(gaps[~np.isnan(gaps)], test_set.folds, level)
        adjusted = holm(np.array([test.p_value for test in tests.values()])).tolist()
        for (pair, test), p in zip(tests.items(), adjusted, strict=True):
            verdict = NOISE if p >= 1 - level else BETTER if (test.mean > 0) == metric.higher_is_better else WORSE
            numbers = (test.mean, test.lower, test.upper, test.p_value, p)
            found.append(Comparison(test_set.label, metric.name, *pair, *numbers, verdict))
    return found


@dataclass(frozen=True)
class Ranking:
    """Models, best first, over datasets on each of which all of them were scored."""

    metric: str
    datasets: list[str]
    models: list[str]
    test: Friedman
    level: float

    def differ(self, first: int, second: int) -> bool:
        """Whether the models at two positions differ: Friedman's test must reject, and then Nemenyi's."""
        gap = abs(self.test.mean_ranks[first] - self.test.mean_ranks[second])
        return bool(self.test.p_value < 1 - self.level and gap > self.test.critical_difference)

    @property
    def conclusion(self) -> str:
        p = self.test.p_value
        test = f"Friedman test: p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}."
        if len(self.datasets) < ENOUGH_DATASETS:
            test += f" It says little with {len(self.datasets)} datasets."
        if not p < 1 - self.level:
            return f"{test} All differences in mean rank are within noise."
        level = [model for j, model in enumerate(self.models) if j and not self.differ(0, j)]
        lead = f"is within noise of {listing(level, 30)}" if level else "is better than every other model"
        return f"{test} Critical difference {self.test.critical_difference:.2f}: {self.models[0]} {lead}."


def rank(
    test_sets: Sequence[TestSet], metric: rs.MetricSpec, means: Mapping[str, Mapping[str, float]], level: float
) -> list[Ranking]:
    """Ranks mean nothing across different fields, so datasets are grouped by the models that answered them.

    Simulated data are kept apart from real data. The largest group comes first.
    """
    groups: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
    for test_set in test_sets:
        if means.get(test_set.label):
            groups.setdefault((test_set.simulated, tuple(means[test_set.label])), []).append(test_set.label)
    rankings = []
    for (_, models), datasets in sorted(groups.items(), key=lambda group: -len(group[1])):
        losses = np.array([list(means[name].values()) for name in datasets]) * (-1 if metric.higher_is_better else 1)
        test = friedman(losses, level)
        order = np.argsort(test.mean_ranks, kind="stable")
        test = Friedman(test.mean_ranks[order], test.statistic, test.p_value, test.critical_difference)
        rankings.append(Ranking(metric.name, datasets, [models[j] for j in order], test, level))
    return rankings
