"""The datasets of a benchmark, each with its estimand, splits and horizon."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import riskset as rs
from riskset.analysis.scoring import allows_probabilities
from riskset.backend import Array, Floats, Ints, as_outcome, check_choice, find_cause, listing
from riskset.data.table import as_table
from riskset.data.timeline import is_past
from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.metrics.catalog import default_horizon, time_grid
from riskset.plugin.registry import registry
from riskset_validation.benchmark.config import (
    Config,
    as_list,
    check_keys,
    check_positive,
    check_type,
    expand,
    refuse_repeats,
)
from riskset_validation.benchmark.held_out import Split, TestSet, derive_seed, last_horizon, outcome_arrays
from riskset_validation.benchmark.splits import cross_validation_folds, read_splits, split_columns
from riskset_validation.datasets import files, real
from riskset_validation.datasets.dataset import Dataset, Sample, no_interval_censoring
from riskset_validation.datasets.scenarios import Scenario
from riskset_validation.datasets.variants import load

FILE_KEYS = tuple(
    field.name for field in (*fields(Columns), *fields(FileOptions)) if field.name not in files.ONLY_FOR_FIT
)
SOURCE_KEYS = ("name", "file", *FILE_KEYS, "X", "y")
KEYS = (*SOURCE_KEYS, "label", "external", "splits", "estimand", "cause", "horizon", "shuffle")


@dataclass(frozen=True)
class Task:
    """What a worker needs to fit and predict every split of one dataset.

    Attributes:
        X: The rows of `y`, followed by those of an external test set.
        causes: The labels of the scored causes.
        entry: For a scenario, the entry times that apply to rows while they are trained on.
    """

    test_set: TestSet
    X: pd.DataFrame
    y: rs.Outcome
    roles: dict[str, str]
    needs: rs.Supports
    has_gaps: bool
    causes: tuple[Any, ...]
    entry: Floats | None

    def rows(self, split: Split) -> tuple[Ints, rs.Outcome, Ints]:
        """The training rows of X, their outcome, and the test rows of X."""
        train, test = self.test_set.training_rows(split), self.test_set.test_rows(split)
        if self.test_set.external:
            train, test = np.arange(len(self.y)), test + len(self.y)
        if self.entry is None:
            return train, self.y[train], test
        train = train[is_past(self.y.time[train], self.entry[train], self.y.grid)]
        return train, Sample(self.X, self.y).changed(train, entry=self.entry[train]).y, test


def read_tasks(config: Config) -> list[Task]:
    entries = [dataset.name for dataset in real.DATASETS] if config.datasets is None else config.datasets
    tasks = [_read(entry, config) for entry in expand("datasets", entries)]
    refuse_repeats("datasets", [task.test_set.label for task in tasks])
    unused = sorted(config.given & {"folds", "repeats"})
    if unused and all(task.test_set.has_own_splits for task in tasks):
        raise rs.DataError(f"Every dataset has splits of its own, so {' and '.join(unused)} would have no effect.")
    return tasks


def _read(entry: Any, config: Config) -> Task:
    if isinstance(entry, Mapping) and ("lower" in entry or "upper" in entry):
        raise no_interval_censoring()
    table = check_keys(entry, KEYS, "A dataset") if isinstance(entry, Mapping) else {"name": entry}
    if "external" in table and "splits" in table:
        raise rs.DataError("A dataset has both external and splits, and each chooses the test rows. Keep one.")
    dataset, sample = _load(table, config.folder)
    label, source, tested = _name(table, dataset), dataset.source, None
    if "external" in table:
        other = table["external"]
        other = check_keys(other, SOURCE_KEYS, "external") if isinstance(other, Mapping) else {"name": other}
        inherited = {key: table[key] for key in FILE_KEYS if key in table and "file" in other}
        second, tested = _load(inherited | other, config.folder)
        label, source = f"{label} on {_name(other, second)}", f"Trained on: {source}. Tested on: {second.source}"
    if sample.y.has_intervals or (tested is not None and tested.y.has_intervals):
        raise no_interval_censoring()
    label, shuffle = table.get("label", f"{label} shuffled" if table.get("shuffle") else label), table.get("shuffle")
    check_type("A dataset's label", label, str, "text")
    if shuffle is not None:
        check_type(f"shuffle of {label!r}", shuffle, bool, "true or false")
    if shuffle:
        random = np.random.default_rng(derive_seed(config.seed, zlib.crc32(label.encode())))
        sample, tested = (
            _shuffled(sample, random, split_columns(table.get("splits"))),
            tested and _shuffled(tested, random),
        )
        source += ", with outcomes shuffled"
    try:
        return _plan(replace(dataset, source=source), label, sample, tested, table, config)
    except (rs.DataError, rs.EstimandError) as error:
        raise rs.DataError(f"The dataset {label!r} cannot be used. {error}") from None


def _load(table: Mapping[str, Any], folder: Path) -> tuple[Dataset, Sample]:
    options, source = {key: table[key] for key in FILE_KEYS if key in table}, table.get("name")
    if sum(key in table for key in ("name", "file", "X")) != 1 or ("X" in table) != ("y" in table):
        raise rs.DataError(f"A dataset needs one of name, file, or X and y, but has the keys {listing(table)}.")
    if "file" in table:
        if "time" not in table or "event" not in table or not isinstance(table["file"], str | Path):
            raise rs.DataError(f"The file {table['file']!r} needs a path, and the names of its time and event columns.")
        if "catalog" in options:
            options["catalog"] = folder / str(options["catalog"])
        if "predictors" in options:  # The columns of the splits must be read too.
            wanted = [*as_list("predictors", options["predictors"]), *split_columns(table.get("splits"))]
            options["predictors"] = list(dict.fromkeys(wanted))
        source = files.file_dataset(folder / table["file"], **options)
    elif options:
        raise rs.DataError(f"{listing(options)} describes a file, but this dataset has no key 'file'.")
    elif "X" in table:
        y, X = as_outcome(table["y"], intervals=True), table["X"]
        columns = as_table(X, y).names
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X.to_dict() if hasattr(X, "to_dict") else X)
        source = Sample(frame.set_axis(columns, axis=1), y)
    if isinstance(source, Sample):
        return Dataset("data", lambda: source, "Given in Python"), source
    if isinstance(source, Dataset):
        return source, source.load()
    check_type("A dataset's name", source, str, "a registered name, a Dataset or a Sample")
    dataset = registry().find("datasets", str(source).partition("+")[0]).item
    return dataset, load(str(source))


def _name(table: Mapping[str, Any], dataset: Dataset) -> str:
    """A name as it was typed, with any variant."""
    return table["name"] if isinstance(table.get("name"), str) else dataset.name


def _shuffled(sample: Sample, random: np.random.Generator, in_place: Sequence[str] = ()) -> Sample:
    """No predictor then tells anything about the outcome, and a scenario's truth no longer holds."""
    X = sample.X.iloc[random.permutation(len(sample))].set_axis(sample.X.index)
    X = X.assign(**{name: sample.X[name] for name in in_place if name in X})
    return Sample(X, sample.y, sample.strata, sample.offset)


def _plan(
    dataset: Dataset, label: str, sample: Sample, tested: Sample | None, table: Mapping[str, Any], config: Config
) -> Task:
    # Without its index, the outcome can be paired with a table that has more rows.
    y, estimand, causes = _question(sample.changed().y if sample.y.index is not None else sample.y, table)
    X, scored_sample = sample.X.reset_index(drop=True), tested or sample
    y_test, seeds = y, list[int]()
    if "splits" in table:
        splits = _own_splits(table["splits"], dataset, label, sample, y, config.folder)
        X = X.drop(columns=split_columns(table["splits"]))
        parts = [y[train] for train in splits["train"]] + _test_outcomes(y, splits["fold"])
    elif tested is None:
        seeds = [derive_seed(config.seed, repeat + 1) for repeat in range(config.repeats)]
        splits = {"fold": cross_validation_folds(y, config.folds, seeds)}
        parts = _test_outcomes(y, splits["fold"])
    else:
        X, y_test = _joined(X, tested.X), _question(tested.y, table)[0]
        if y_test.all_causes().causes != y.all_causes().causes:
            found = " and ".join(f"({listing(each.all_causes().causes)})" for each in (y, y_test))
            raise rs.DataError(f"The training and the external data must have the same causes, but have {found}.")
        splits, parts = {"fold": np.zeros((1, len(y_test)), dtype=np.int32)}, [y, y_test]

    horizon = _horizon(table.get("horizon"), y_test, parts)
    every = y.all_causes().causes
    scored, arrays = [every.index(cause) + 1 for cause in causes], outcome_arrays(y_test) | splits
    if isinstance(scored_sample, Scenario) and horizon is not None:
        truth = scored_sample.incidence(time_grid(horizon))
        arrays["truth"] = truth.sum(axis=0, keepdims=True) if len(every) == 1 else truth[np.array(scored) - 1]
    metadata = (label, dataset.source, str(estimand), list(map(str, every)), scored, horizon, tested is not None)
    test_set = TestSet(*metadata, dataset.simulated, X.shape[1] - len(sample.roles), seeds, arrays)
    entry = sample.training_entry if isinstance(sample, Scenario) else None
    needs = sample.needs if entry is None else sample.needs | rs.Supports.ENTRY
    return Task(test_set, X, y, sample.roles, needs, bool(X.isna().any(axis=None)), causes, entry)


def _own_splits(
    given: Any, dataset: Dataset, label: str, sample: Sample, y: rs.Outcome, folder: Path
) -> dict[str, Array]:
    columns, record = split_columns(given), dataset.record
    for name in columns:
        check_choice("splits.column", name, list(sample.predictors))
    lost_rows = record and (record.rows_dropped or any(note.startswith("Kept ") for note in record.notes))
    if lost_rows and not columns and not hasattr(given, "get_n_splits"):
        raise rs.DataError(
            "Some of its file's rows were left out, so the row numbers of the splits would point to other rows. "
            'Put the splits in a column of that file, and name it with splits = { column = "fold" }.'
        )
    return read_splits(given, sample.X, y, folder, label)


def _test_outcomes(y: rs.Outcome, fold: Ints) -> list[rs.Outcome]:
    return [y[repeat == number] for repeat in fold for number in range(fold.max() + 1)]


def _question(y: rs.Outcome, table: Mapping[str, Any]) -> tuple[rs.Outcome, rs.Estimand, tuple[Any, ...]]:
    """The outcome to fit, the task's estimand, and the causes to score."""
    usual = rs.Estimand.CAUSE_SPECIFIC_HAZARD if y.competing else rs.Estimand.CUMULATIVE_INCIDENCE
    asked, cause = table.get("estimand", str(usual)), table.get("cause")
    check_choice("estimand", asked, [str(estimand) for estimand in rs.Estimand])
    estimand = rs.Estimand(asked) if len(y.all_causes().causes) > 1 else rs.Estimand.HAZARD
    if estimand is rs.Estimand.CAUSE_SPECIFIC_HAZARD:
        y = y.for_cause(find_cause(cause, y.causes))
    else:
        y = y.any_cause() if estimand is rs.Estimand.HAZARD else y.all_causes()
    if estimand is rs.Estimand.CUMULATIVE_INCIDENCE and (y.has_late_entry or y.is_recurrent):
        raise rs.DataError(
            "With delayed entry or recurrent events, no metric scores the incidence of competing causes. "
            'Set estimand = "cause-specific hazard" and a cause, or estimand = "hazard" to pool them.'
        )
    return y, estimand, y.causes if cause is None else (find_cause(cause, y.causes),)


def _joined(X: pd.DataFrame, tested: pd.DataFrame) -> pd.DataFrame:
    """One table, so that a level which only the external rows have is known to the encoding."""
    as_table(tested).require(list(map(str, X.columns)), "the external data need too")
    numeric = pd.api.types.is_numeric_dtype
    if differing := [name for name in X if numeric(X[name]) != numeric(tested[name])]:
        raise rs.DataError(f"{listing(differing)} holds numbers in one of the two datasets, and labels in the other.")
    joined = pd.concat([X, tested[list(X)]], ignore_index=True)
    return joined.astype({name: "category" for name in X if X[name].dtype == "category"})


def _horizon(asked: Any, y: rs.Outcome, parts: Sequence[rs.Outcome]) -> float | None:
    """One horizon for all models and folds, within the follow-up of each fold."""
    if not allows_probabilities(y):
        if asked is not None:
            raise rs.DataError("Only Harrell's concordance can be scored on this outcome, and it takes no horizon.")
        return None
    latest = last_horizon(parts)
    if latest == 0:
        raise rs.DataError("No time lies within the follow-up of every fold. Use fewer folds.")
    if asked is None:
        return min(default_horizon(y), latest) or latest
    check_positive("horizon", asked)
    if asked >= (end := min(part.time[part.weight > 0].max() for part in parts)):
        raise rs.DataError(f"The horizon {asked:g} must be before {end:g}, where the follow-up of a fold ends.")
    return float(asked)
