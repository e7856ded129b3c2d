"""A benchmark's scores and verdicts, read from its folder."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import riskset as rs
from riskset.backend import Floats, check_choice, lazy, warn
from riskset.display.files import write_atomically
from riskset.display.spreadsheet import to_csv
from riskset_validation.benchmark.comparisons import (
    BETTER,
    NOISE,
    WORSE,
    Comparison,
    Criteria,
    Means,
    Ranking,
    SignedRankTest,
    compare,
    compare_with_reference,
    rank,
)
from riskset_validation.benchmark.config import DIGITS, as_list, check_reference
from riskset_validation.benchmark.fitting import Fit
from riskset_validation.benchmark.held_out import Split, TestSet
from riskset_validation.benchmark.scores import (
    FAILED,
    NOT_APPLICABLE,
    OK,
    TIMES,
    Score,
    find_metrics,
    mean_over_causes,
    measure,
    predictions_by_cause,
    score_fit,
)
from riskset_validation.benchmark.statistics import corrected_variance, jackknife_variance
from riskset_validation.benchmark.store import Store
from riskset_validation.measures.log_likelihood import FLOOR

Key = tuple[str, str, Split]
SCORE_COLUMNS = Score._fields[:-1]
JACKKNIFE_GROUPS = 20


class FitLine(NamedTuple):
    """A line of fits.csv."""

    dataset: str
    model: str
    repeat: int
    fold: int
    status: str
    seed: int | None
    chosen: str
    error: str
    warnings: str


class Spread(NamedTuple):
    """A model's scores on one dataset.

    Attributes:
        sd: Their standard deviation over the splits.
        se: The standard error of their mean: Nadeau and Bengio's, or with a single test set the jackknife's.
        splits: How many splits have a score. `failed` counts the fits that failed.
    """

    dataset: str
    model: str
    metric: str
    mean: float
    sd: float
    se: float
    splits: int
    failed: int


class Results:
    """What `run_benchmark` and `open_results` return.

    Attributes:
        test_sets: By dataset, what its models were scored against.
        skip_reasons: By dataset and model, why the model does not answer, or "" if it does.
        settings, identities, versions: The configuration; what each model and dataset was; the packages used.
        file: The text of the configuration file, where one gave the whole configuration.
        reference: The label of the model that the others are tested against, or None.
    """

    def __init__(self, store: Store, test_sets: Sequence[TestSet], metrics: Sequence[rs.MetricSpec]) -> None:
        manifest = store.manifest()
        self.store, self.identities, self.versions = store, manifest["identities"], manifest["versions"]
        self.settings, self.skip_reasons = manifest["current"]["settings"], manifest["current"]["objections"]
        self.file: str = manifest["current"]["file"]
        self.test_sets = {test_set.label: test_set for test_set in test_sets}
        self.metrics = {metric.name: metric for metric in metrics}
        self.rank_by = [name for name in self.settings["rank_by"] if name in self.metrics] or [metrics[0].name]
        self.criteria = Criteria(self.settings["level"], self.settings.get("digits", DIGITS))
        self.reference = self._find_reference(self.settings.get("reference"))
        self._scores: dict[Key, list[Score]] = {}
        self._fits: dict[Key, FitLine] = {}
        self._jackknives: dict[tuple[str, str, str], Floats] = {}

    @property
    def models(self) -> list[str]:
        """The labels of the baselines and the models, in the configuration's order."""
        return list(dict.fromkeys(model for listed in self.skip_reasons.values() for model in listed))

    @property
    def keys(self) -> list[Key]:
        """Every (dataset, model, split) that has a fit once the benchmark is complete."""
        return [key for key in self._grid() if not self.skip_reasons[key[0]][key[1]]]

    def add(self, key: Key) -> bool:
        """Score a stored fit, and say whether there is one."""
        (dataset, model, split), test_set = key, self.test_sets[key[0]]
        fit = self.store.fit(*key)
        baseline = (
            fit if model == test_set.baseline or fit is None else self.store.fit(dataset, test_set.baseline, split)
        )
        if fit is None or baseline is None:
            return False
        self._scores[key] = list(score_fit(test_set, model, split, fit, baseline, list(self.metrics.values())))
        (repeat, fold), status, warned = split, FAILED if fit.error else OK, " | ".join(fit.warnings)
        self._fits[key] = FitLine(dataset, model, repeat, fold, status, fit.seed, fit.chosen, fit.error, warned)
        return True

    @property
    def scores(self) -> pd.DataFrame:
        """The lines of results.csv."""
        return _frame([line[:-1] for line in self.score_lines()], SCORE_COLUMNS)

    @property
    def fits(self) -> pd.DataFrame:
        """The lines of fits.csv: each fit's seed, tuned parameters, error and warnings."""
        return _frame(self.fit_lines(), FitLine._fields)

    @property
    def comparisons(self) -> pd.DataFrame:
        """The lines of comparisons.csv: the paired difference of every two models, on each dataset and metric."""
        return _frame(list(self._comparisons.values()), Comparison._fields)

    def summary(self) -> pd.DataFrame:
        """A row for each dataset and model, with the mean of each metric. Times are medians."""
        lines = [
            [dataset, model, *(self.means(metric, dataset).get(model, math.nan) for metric in self.metrics)]
            for dataset, model in dict.fromkeys(key[:2] for key in self.keys)
        ]
        return _frame(lines, ["dataset", "model", *self.metrics]).set_index(["dataset", "model"])

    def spread(self) -> pd.DataFrame:
        """A row for each metric, dataset and model, with the mean, standard deviation and standard error."""
        lines = [
            line for metric in self.metrics for dataset in self.test_sets for line in self.spreads(metric, dataset)
        ]
        return _frame(lines, Spread._fields)

    def rankings(self, metric: str | None = None) -> list[Ranking]:
        """Mean ranks and the Friedman test, without the baseline, for each group of datasets with the same models."""
        check_choice("metric", metric := metric or self.rank_by[0], self.metrics)
        return rank(list(self.test_sets.values()), self.metrics[metric], self.all_means(metric), self.criteria)

    def against_reference(self) -> pd.DataFrame:
        """For each metric and model, Wilcoxon's signed-rank test against the reference, across datasets."""
        if self.reference is None:
            raise rs.DataError('This benchmark has no reference model. Name one with reference="LABEL".')
        lines = [line for metric in self.metrics if metric not in TIMES for line in self.signed_rank_tests(metric)]
        return _frame(lines, SignedRankTest._fields)

    def splits(self, dataset: str) -> pd.DataFrame:
        """A line for each row of each split, in the form that a dataset's `splits` takes."""
        check_choice("dataset", dataset, self.test_sets)
        test_set = self.test_sets[dataset]
        parts = [
            pd.DataFrame({"repeat": split[0], "fold": split[1], "row": rows, "set": side})
            for split in test_set.splits
            for side, rows in (("train", test_set.training_rows(split)), ("test", test_set.test_rows(split)))
        ]
        return pd.concat(parts, ignore_index=True)

    def predictions(self, dataset: str, model: str, repeat: int = 1, fold: int = 1) -> tuple[np.ndarray, Fit]:
        """The positions of a split's test rows, and the stored fit with its `risk` and `curves` for them."""
        check_choice("dataset", dataset, self.test_sets)
        if (fit := self.store.fit(dataset, model, (repeat, fold))) is None:
            raise rs.DataError(f"There is no fit of {model!r} on {dataset!r} in repeat {repeat}, fold {fold}.")
        return self.test_sets[dataset].test_rows((repeat, fold)), fit

    def values(self, metric: str, dataset: str) -> dict[str, Floats]:
        """By model, the score on each split. A model with no score at all is left out."""
        return self._values.get((metric, dataset), {})

    def means(self, metric: str, dataset: str) -> dict[str, float]:
        """For times the median, since a process's first fit also loads compiled code."""
        average: Any = np.nanmedian if metric in TIMES else np.nanmean
        return {model: float(average(values)) for model, values in self.values(metric, dataset).items()}

    def all_means(self, metric: str) -> Means:
        return {dataset: self.means(metric, dataset) for dataset in self.test_sets}

    def spreads(self, metric: str, dataset: str) -> list[Spread]:
        """For each model that has a score."""
        test_set, found = self.test_sets[dataset], []
        for model, values in self.values(metric, dataset).items():
            values = values[~np.isnan(values)]
            if len(test_set.splits) > 1:
                variance = corrected_variance(values, test_set.test_to_train)
            else:
                samples = self._jackknife(test_set, model, self.metrics[metric])
                variance = jackknife_variance(samples[~np.isnan(samples)])
            sd = float(values.std(ddof=1)) if len(values) > 1 else math.nan
            numbers = (float(values.mean()), sd, math.sqrt(variance), len(values), self.failures(dataset, model))
            found.append(Spread(dataset, model, metric, *numbers))
        return found

    def failures(self, dataset: str, model: str) -> int:
        lines = (self._fits.get((dataset, model, split)) for split in self.test_sets[dataset].splits)
        return sum(line is not None and line.status == FAILED for line in lines)

    def signed_rank_tests(self, metric: str) -> list[SignedRankTest]:
        if self.reference is None:
            return []
        test_sets, means = list(self.test_sets.values()), self.all_means(metric)
        return compare_with_reference(test_sets, self.metrics[metric], means, self.reference, self.criteria)

    def best(self, metric: str, dataset: str) -> list[str]:
        """The models that have a score, best first."""
        means = self.means(metric, dataset)
        return sorted(means, key=means.__getitem__, reverse=self.metrics[metric].higher_is_better)

    def comparison(self, dataset: str, metric: str, model: str, against: str) -> Comparison | None:
        """`model` less `against`, in whichever order the two are asked for."""
        if (found := self._comparisons.get((dataset, metric, against, model))) is None:
            return self._comparisons.get((dataset, metric, model, against))
        verdict = {BETTER: WORSE, WORSE: BETTER, NOISE: NOISE}[found.verdict]
        numbers = (-found.difference, -found.upper, -found.lower, found.p_value, found.p_adjusted)
        return Comparison(dataset, metric, model, against, *numbers, verdict)

    def score_lines(self) -> Iterator[Score]:
        for dataset, model, split in self._grid():
            if skip_reason := self.skip_reasons[dataset][model]:
                for metric in self.metrics:
                    yield Score(dataset, model, *split, metric, math.nan, NOT_APPLICABLE, skip_reason)
            yield from self._scores.get((dataset, model, split), ())

    def fit_lines(self) -> list[FitLine]:
        return [self._fits[key] for key in self.keys if key in self._fits]

    def write_tables(self, complete: bool) -> None:
        tables: dict[str, list[Any]] = {
            "results.csv": [SCORE_COLUMNS, *(line[:-1] for line in self.score_lines())],
            "fits.csv": [FitLine._fields, *self.fit_lines()],
        }
        if complete:
            tables["comparisons.csv"] = [Comparison._fields, *self._comparisons.values()]
        for name, lines in tables.items():
            write_atomically(self.store.folder / name, to_csv(lines).encode(errors="replace"))

    def __repr__(self) -> str:
        return repr(self.summary())

    def _find_reference(self, asked: str | bool | None) -> str | None:
        """By default the model that is labelled "cox", or else the first Cox model under another label."""
        if asked is not None:
            return asked if isinstance(asked, str) else None
        cox = [model for model in self.models if self.identities[f"the model {model!r}"]["class"] == "Cox"]
        return "cox" if "cox" in self.models else next(iter(cox), None)

    def _grid(self) -> Iterator[Key]:
        for dataset, test_set in self.test_sets.items():
            yield from ((dataset, model, split) for model in self.skip_reasons[dataset] for split in test_set.splits)

    @lazy
    def _values(self) -> dict[tuple[str, str], dict[str, Floats]]:
        found: dict[tuple[str, str], dict[str, Floats]] = {}
        shapes = {dataset: (len(test_set.splits), test_set.folds) for dataset, test_set in self.test_sets.items()}
        for line in self.score_lines():
            if not math.isnan(line.value):
                (splits, folds), by_model = shapes[line.dataset], found.setdefault((line.metric, line.dataset), {})
                if line.model not in by_model:
                    by_model[line.model] = np.full(splits, np.nan)
                by_model[line.model][(line.repeat - 1) * folds + line.fold - 1] = line.value
        return found

    @lazy
    def _comparisons(self) -> dict[tuple[str, ...], Comparison]:
        found: dict[tuple[str, ...], Comparison] = {}
        for dataset, test_set in self.test_sets.items():
            for metric in (metric for name, metric in self.metrics.items() if name not in TIMES):
                values = self.values(metric.name, dataset)
                if len(test_set.splits) == 1:
                    values = {name: np.append(v, self._jackknife(test_set, name, metric)) for name, v in values.items()}
                found |= {line[:4]: line for line in compare(test_set, metric, values, self.criteria)}
        return found

    def _jackknife(self, test_set: TestSet, model: str, metric: rs.MetricSpec) -> Floats:
        """The scores on a single test set, as each group of its rows is left out in turn."""
        y = test_set.y[test_set.test_rows((1, 1))]
        groups = min(JACKKNIFE_GROUPS, int(y.cluster_codes.max()) + 1)
        if groups == 1 or metric.name in TIMES:
            return np.empty(0)
        if (key := (test_set.label, model, metric.name)) not in self._jackknives:
            fit, baseline = (self.predictions(test_set.label, name)[1] for name in (model, test_set.baseline))
            predictions = predictions_by_cause(test_set, (1, 1), fit, baseline)
            samples = [[measure(metric, y[at], each[at]) for each in predictions] for at, _ in rs.folds(y, groups)]
            self._jackknives[key] = np.array([mean_over_causes(sample)[0] for sample in samples])
        return self._jackknives[key]


def open_results(folder: str | os.PathLike[str], metrics: Any = None, reference: str | bool | None = None) -> Results:
    """Score a folder's stored predictions, by default with the metrics of its last run. Nothing is fitted or written.

    It needs neither the data nor the models. A benchmark that was stopped gives the fits that it has.

    Args:
        reference: The model to test the others against, or False for none. By default that of the last run.
    """
    store = Store(folder)
    current = store.manifest()["current"]
    test_sets = [store.test_set(label) for label in current["objections"]]
    named = current["settings"]["metrics"] if metrics is None else as_list("metrics", metrics)
    results = Results(store, test_sets, find_metrics(named, test_sets, current["settings"].get("floor", FLOOR)))
    if reference is not None:
        check_reference(reference, results.models)
        results.reference = results._find_reference(reference)
    if absent := sum(not results.add(key) for key in results.keys):
        warn(f"{absent:,} fits of this benchmark have yet to be made.", rs.DataWarning)
    return results


def _frame(lines: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=list(columns))
