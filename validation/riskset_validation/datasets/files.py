"""A user's own file as a dataset."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import riskset as rs
from riskset.backend import suggest, warn
from riskset_validation.datasets.dataset import Dataset, FileRecord, Sample, no_interval_censoring

REPEATABLE = ("strata", "censored", "predictors", "categorical", "na", "not_na", "where")
ONLY_FOR_FIT = ("formula", "other_formulas", "lower", "upper")
FLAGS = ("no_quotes", "drop_incomplete")


def file_dataset(path: str | os.PathLike[str], *, time: str | Sequence[str], event: str, **options: Any) -> Dataset:
    """Read a file as `riskset fit` does, and name it after its stem. Incomplete rows are left out, with a warning.

    Args:
        options: The other options of `riskset fit` that name columns or say how to read, and `predictors`.
            A hyphen becomes an underscore, as in `closing_date`, and a repeated option a list.
    """
    from riskset.io.data_files.cells import FileOptions
    from riskset.io.data_files.columns import Columns
    from riskset.io.data_files.study import read_study

    if "lower" in options or "upper" in options:
        raise no_interval_censoring()
    known = {*Columns.__dataclass_fields__, *FileOptions.__dataclass_fields__}.difference(ONLY_FOR_FIT)
    for name in options.keys() - known:
        raise rs.DataError(f"A file has no option {name!r}.{suggest(name, known)}")
    options = {name: value for name, value in options.items() if value is not None}
    options |= {name: _several(options[name]) for name in REPEATABLE if name in options}
    for name in FLAGS:
        if not isinstance(options.get(name, False), bool):
            raise rs.DataError(f"{name} must be true or false, not {options[name]!r}.")
    if "closing_date" in options:
        options["closing_date"] = str(options["closing_date"])  # TOML has dates of its own.
    if not (times := _several(time)):
        raise rs.DataError("time must name at least one column.")
    reading = FileOptions(**{name: options.pop(name) for name in FileOptions.__dataclass_fields__ if name in options})
    columns = Columns(times, event, **options)
    study = read_study(Path(path), columns, reading)
    for note in study.notes:
        warn(f"{Path(path).name}: {note}", rs.DataWarning)
    X, strata = study.frame[study.complete], None
    if columns.strata:
        strata = " and ".join(columns.strata)
        X = X.drop(columns=list(columns.strata)).assign(
            **{strata: X.groupby(list(columns.strata), observed=True).ngroup()}
        )
    X = X.assign(**{name: X[name].cat.remove_unused_categories() for name in X.select_dtypes("category")})
    sample = Sample(X, study.y, strata, columns.offset).changed()
    name = Path(path).stem.replace("+", "_") if str(path) != "-" else "input"
    source = f"The file {Path(path).name}, checksum {_checksum(sample):08x}"
    record = FileRecord(
        file=Path(path).name,
        sha256=sha256_of(Path(path)),
        rows_used=len(sample),
        rows_dropped=study.dropped,
        missing=dict(study.missing),
        outcome=repr(study.y),
        predictors=list(study.predictors),
        notes=list(study.notes),
    )
    return Dataset(name, partial(_given, sample), source, sample.features, record=record)


def sha256_of(path: Path) -> str | None:
    if str(path) == "-" or not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _given(sample: Sample) -> Sample:
    return sample


def _several(value: Any) -> Sequence[str]:
    return [str(each) for each in value] if isinstance(value, list | tuple) else [str(value)]


def _checksum(sample: Sample) -> int:
    from pandas.util import hash_pandas_object

    return (int(hash_pandas_object(sample.X).sum()) + sample.y.fingerprint) % 2**32
