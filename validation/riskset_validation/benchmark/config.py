"""Reading a benchmark's configuration, in which every key must be known and every value of the right kind."""

import math
import os
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import check_choice, listing, suggest
from riskset.plugin.registry import registry
from riskset_validation.benchmark.held_out import BASELINES
from riskset_validation.measures.log_likelihood import FLOOR

Source = str | os.PathLike[str] | Mapping[str, Any] | None
DIGITS = 3
NOT_KEYS = ("folder", "text", "given")


@dataclass(frozen=True)
class Tuning:
    """How a search space is searched, within each training fold. At most `candidates` settings are tried."""

    metric: Any = "concordance"
    folds: int = 3
    candidates: int = 20


@dataclass(frozen=True)
class Config:
    """The keys of the TOML file. None stands for the default choice.

    Three fields are no keys: `folder` is where relative paths start, `text` is the file as it was written, and
    `given` holds the keys that the user set.
    """

    models: Sequence[Any] | None = None
    datasets: Sequence[Any] | None = None
    metrics: Sequence[Any] | None = None
    rank_by: Sequence[str] | None = None
    reference: str | bool | None = None
    plugins: Sequence[Any] = ()
    folds: int = 3
    repeats: int = 3
    seed: int = 0
    timeout: float = 600.0
    level: float = 0.95
    digits: int = DIGITS
    floor: float = FLOOR
    tuning: Tuning = Tuning()
    folder: Path = Path()
    text: str = ""
    given: frozenset[str] = frozenset()


def read_config(source: Source, overrides: Mapping[str, Any]) -> Config:
    given, folder, text = {}, Path(), ""
    if isinstance(source, Mapping):
        given = dict(source)
    elif source is not None:
        try:
            text, folder = Path(source).read_text("utf-8-sig"), Path(source).parent
            given = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise rs.DataError(f"{source} is not valid TOML: {error}.") from None
    given |= overrides
    check_keys(given, [field.name for field in fields(Config) if field.name not in NOT_KEYS], "The configuration")
    for name in ("models", "datasets", "metrics", "rank_by", "plugins"):
        if given.get(name) is not None:
            given[name] = as_list(name, given[name])
    tuning = check_keys(given.pop("tuning", {}), [field.name for field in fields(Tuning)], "[tuning]")
    config = Config(
        **given, tuning=Tuning(**tuning), folder=folder, text="" if overrides else text, given=frozenset(given)
    )
    for name, value, least in [
        ("folds", config.folds, 2),
        ("repeats", config.repeats, 1),
        ("seed", config.seed, 0),
        ("digits", config.digits, 1),
        ("tuning.folds", config.tuning.folds, 2),
        ("tuning.candidates", config.tuning.candidates, 1),
    ]:
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise rs.DataError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    check_positive("timeout", config.timeout)
    check_positive("level", config.level, below=1)
    check_positive("floor", config.floor, below=1)
    return config


def check_keys(table: Any, known: Collection[str], where: str) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise rs.DataError(f"{where} must be a table with the keys {listing(known, 30)}, not {table!r}.")
    for key in table:
        if key not in known:
            raise rs.DataError(f"{where} has no key {key!r}.{suggest(key, known)} Its keys are: {listing(known, 30)}.")
    return dict(table)


def check_positive(name: str, value: Any, below: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        limit = "" if below == math.inf else f" and below {below:g}"
        raise rs.DataError(f"{name} must be a number above 0{limit}, not {value!r}.")


def check_reference(reference: Any, labels: Sequence[str]) -> None:
    """It is a model's label, False for none, or None for the default."""
    if reference in BASELINES:
        raise rs.DataError(
            f"The reference cannot be {reference!r}: the baseline takes no part in tests across datasets, and every "
            "model is already compared with it within each."
        )
    if reference is not None and reference is not False:
        check_choice("reference", reference, [label for label in labels if label not in BASELINES])


def check_type(name: str, value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise rs.DataError(f"{name} must be {wanted}, not {value!r}.")


def as_list(name: str, value: Any) -> list[Any]:
    """A list as it is, and anything else as a list of one."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    if not items and name != "plugins":
        raise rs.DataError(f"{name} is empty. Name at least one, or leave the key out for the default.")
    return items


def parameter_value(value: Any) -> Any:
    """A value for a model's parameter, with Python's numbers for NumPy's. TOML has no None, so it is spelt "null"."""
    if isinstance(value, np.generic):
        return value.item()
    return None if isinstance(value, str) and value == "null" else value


def expand(kind: str, items: Sequence[Any]) -> list[Any]:
    """Replace each pattern, such as "sksurv-*", by the registered names that it matches."""
    expanded = []
    for item in items:
        is_pattern = isinstance(item, str) and "*" in item
        matches = [name for name in registry().entries(kind) if fnmatchcase(name, item)] if is_pattern else [item]
        if not matches:
            raise rs.DataError(f"No name among the {kind} matches {item!r}: {listing(registry().entries(kind), 30)}.")
        expanded += matches
    return expanded


def refuse_repeats(kind: str, labels: Sequence[str]) -> None:
    for label in labels:
        if labels.count(label) > 1:
            raise rs.DataError(f"Two {kind} are called {label!r}. Remove one, or give it a label of its own.")
