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
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Comparison, Ranking, compare, rank
from riskset_validation.benchmark.config import as_list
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
from riskset_validation.benchmark.store import Store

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


class Results:
    """What `run_benchmark` and `open_results` return.

    Attributes:
        test_sets: By dataset, what its models were scored against.
        skip_reasons: By dataset and model, why the model does not answer, or "" if it does.
        settings, identities, versions: The configuration; what each model and dataset was; the packages used.
        file: The text of the configuration file, where one gave the whole configuration.
    """

    def __init__(self, store: Store, test_sets: Sequence[TestSet], metrics: Sequence[rs.MetricSpec]) -> None:
        manifest = store.manifest()
        self.store, self.identities, self.versions = store, manifest["identities"], manifest["versions"]
        self.settings, self.skip_reasons = manifest["current"]["settings"], manifest["current"]["objections"]
        self.file: str = manifest["current"]["file"]
        self.test_sets = {test_set.label: test_set for test_set in test_sets}
        self.metrics = {metric.name: metric for metric in metrics}
        self.rank_by = [name for name in self.settings["rank_by"] if name in self.metrics] or [metrics[0].name]
        self._scores: dict[Key, list[Score]] = {}
        self._fits: dict[Key, FitLine] = {}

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

    def rankings(self, metric: str | None = None) -> list[Ranking]:
        """Mean ranks and the Friedman test, for each group of datasets that the same models answered."""
        check_choice("metric", metric := metric or self.rank_by[0], self.metrics)
        means = {dataset: self.means(metric, dataset) for dataset in self.test_sets}
        return rank(list(self.test_sets.values()), self.metrics[metric], means, self.settings["level"])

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
                if test_set.external:
                    values = {name: np.append(v, self._jackknife(test_set, name, metric)) for name, v in values.items()}
                found |= {line[:4]: line for line in compare(test_set, metric, values, self.settings["level"])}
        return found

    def _jackknife(self, test_set: TestSet, model: str, metric: rs.MetricSpec) -> list[float]:
        fit, baseline = (self.predictions(test_set.label, name)[1] for name in (model, test_set.baseline))
        predictions, groups = (
            predictions_by_cause(test_set, (1, 1), fit, baseline),
            int(test_set.y.cluster_codes.max()) + 1,
        )
        samples = [rows for rows, _ in rs.folds(test_set.y, min(JACKKNIFE_GROUPS, groups))] if groups > 1 else []
        return [
            mean_over_causes([measure(metric, test_set.y[at], each[at]) for each in predictions])[0] for at in samples
        ]


def open_results(folder: str | os.PathLike[str], metrics: Any = None) -> Results:
    """Score a folder's stored predictions, by default with the metrics of its last run. Nothing is fitted or written.

    It needs neither the data nor the models. A benchmark that was stopped gives the fits that it has.
    """
    store = Store(folder)
    current = store.manifest()["current"]
    test_sets = [store.test_set(label) for label in current["objections"]]
    named = current["settings"]["metrics"] if metrics is None else as_list("metrics", metrics)
    results = Results(store, test_sets, find_metrics(named, test_sets))
    if absent := sum(not results.add(key) for key in results.keys):
        warn(f"{absent:,} fits of this benchmark have yet to be made.", rs.DataWarning)
    return results


def _frame(lines: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(lines, columns=list(columns))
