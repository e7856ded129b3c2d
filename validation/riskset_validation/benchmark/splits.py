"""A dataset's splits into training and test rows: by cross-validation, or the user's own."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import riskset as rs
from riskset.backend import Array, Bools, Ints, listing, warn
from riskset_validation.benchmark.config import as_list, check_keys

TrainTest = tuple[Ints, Ints]
COLUMNS = ("repeat", "fold", "row", "set")
SIDES = ("train", "test")


def cross_validation_folds(y: rs.Outcome, folds: int, seeds: Sequence[int]) -> Array:
    """Repeats × rows of the fold that tests each row."""
    fold = np.empty((len(seeds), len(y)), dtype=np.int32)
    for repeat, seed in enumerate(seeds):
        for number, (train, test) in enumerate(rs.folds(y, folds, seed)):
            fold[repeat, test] = number
            if not (y.event * y.weight)[train].any():
                raise rs.DataError("It has so few events that a training fold has none.")
    return fold


def split_columns(given: Any) -> list[str]:
    """The dataset's columns that say how to split it, which are therefore no predictors."""
    if not isinstance(given, Mapping) or "column" not in given:
        return []
    return [str(name) for name in as_list("splits.column", check_keys(given, ["column"], "splits")["column"])]


def read_splits(given: Any, X: pd.DataFrame, y: rs.Outcome, folder: Path, label: str) -> dict[str, Array]:
    """Check the user's own splits, and return the arrays "fold" and "train" of a `TestSet`.

    Args:
        given: Pairs of (training rows, test rows); a scikit-learn splitter; a table with the `COLUMNS`; the path of a
            CSV file of that table, or of a JSON file of pairs; or {"column": names} for columns of X.
    """
    pairs = [_read_pair(pair, y, f"Split {j}") for j, pair in enumerate(_list_pairs(given, X, y, folder), start=1)]
    if not pairs:
        raise rs.DataError("splits holds no split. If it is a generator, an earlier use may have emptied it.")
    train, test = (np.zeros((len(pairs), len(y)), dtype=bool) for _ in SIDES)
    first_seen: dict[bytes, int] = {}
    for j, (train_rows, test_rows) in enumerate(pairs):
        train[j, train_rows], test[j, test_rows] = True, True
        if (first := first_seen.setdefault(train[j].tobytes() + test[j].tobytes(), j)) != j:
            raise rs.DataError(f"Splits {first + 1} and {j + 1} are the same, which would understate the spread.")
    if (unused := ~(train | test).any(axis=0)).any():
        warn(f"The splits of {label!r} make no use of {_name_rows(np.flatnonzero(unused))}.", rs.DataWarning)
    return {"fold": _number_folds(test), "train": train}


def _list_pairs(given: Any, X: pd.DataFrame, y: rs.Outcome, folder: Path) -> list[Any]:
    if isinstance(given, str | os.PathLike):
        given = _read_file(folder / given)
    if columns := split_columns(given):
        return [pair for name in columns for pair in _pairs_from_column(X[name])]
    if isinstance(given, pd.DataFrame):
        return _pairs_from_table(given, len(y))
    if isinstance(given, Mapping):
        return [given]
    if hasattr(given, "get_n_splits"):
        return _pairs_from_splitter(given, X, y)
    if not isinstance(given, Iterable):
        raise rs.DataError(
            f'splits must be a file, {{ column = "fold" }}, or pairs of (training rows, test rows), not {given!r}.'
        )
    return list(given)


def _read_file(path: Path) -> Any:
    try:
        if path.suffix.lower() == ".json":
            return json.loads(path.read_text("utf-8-sig"))
        return pd.read_csv(path, encoding="utf-8-sig", skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise rs.DataError(f"Its splits cannot be read from {path}: {error}") from None


def _pairs_from_column(labels: pd.Series) -> list[tuple[Bools, Bools]]:
    """One split if the labels are "train" and "test". Otherwise each label is a fold, which is tested on once."""
    if labels.isna().any():
        raise rs.DataError(f"The column {labels.name!r} is empty in {_name_rows(np.flatnonzero(labels.isna()))}.")
    words = labels.astype(str).str.lower().to_numpy()
    if set(words) == set(SIDES):
        return [(words == "train", words == "test")]
    codes, levels = pd.factorize(labels, sort=True)
    if len(levels) < 2 or set(words) & set(SIDES):
        raise rs.DataError(
            f'The column {labels.name!r} must hold either "train" and "test" alone, or the labels of two or more '
            f"folds. It holds {listing(list(levels))}."
        )
    return [(codes != j, codes == j) for j in range(len(levels))]


def _pairs_from_table(table: pd.DataFrame, rows: int) -> list[Any]:
    """A line puts a row on one side of one split. Without "set", it names the fold that tests the row."""
    if set(table) - set(COLUMNS) or "row" not in table or not {"fold", "set"} & set(table):
        raise rs.DataError(
            "A table of splits has the column row, one or both of fold and set, and perhaps repeat. "
            f"This one has: {listing(list(table), 30)}."
        )
    if gappy := [name for name in table if table[name].isna().any()]:
        raise rs.DataError(f"The table of splits has empty cells under {listing(gappy)}.")
    if "set" in table and (unknown := set(table["set"]) - set(SIDES)):
        raise rs.DataError(f'In the table of splits, set must be "train" or "test", not {listing(unknown)}.')
    table = table.assign(**{name: 1 for name in ("repeat", "fold") if name not in table})
    pairs = []
    for repeat, lines in table.groupby("repeat", observed=True):
        if "set" not in table:
            _read_rows(lines["row"], rows, f"Repeat {repeat} of the splits")
        for fold, own in lines.groupby("fold", observed=True):
            if "set" in table:
                pairs.append(tuple(own["row"][own["set"] == side] for side in SIDES))
            else:
                pairs.append((lines["row"][lines["fold"] != fold], own["row"]))
    return pairs


def _pairs_from_splitter(splitter: Any, X: pd.DataFrame, y: rs.Outcome) -> list[TrainTest]:
    """Its classes are censoring and each cause, and its groups are the subjects or clusters."""
    is_random = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
    if is_random and not isinstance(splitter.random_state, int | np.integer):
        raise rs.DataError(
            f"Give {type(splitter).__name__} a whole number as its random_state, or each run would have other splits."
        )
    groups = y.cluster_codes if y.has_clusters or y.subject is not None else None
    try:
        return list(splitter.split(X, y.all_causes().cause, groups))
    except ValueError as error:
        raise rs.DataError(f"{type(splitter).__name__} cannot split it: {error}") from None


def _read_pair(pair: Any, y: rs.Outcome, where: str) -> TrainTest:
    if isinstance(pair, Mapping):
        pair = [check_keys(pair, SIDES, where).get(side, []) for side in SIDES]
    if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
        raise rs.DataError(f"{where} must be a pair (training rows, test rows). Put even a single pair in a list.")
    train = _read_rows(pair[0], len(y), f"{where}'s training set")
    test = _read_rows(pair[1], len(y), f"{where}'s test set")
    if len(both := np.intersect1d(train, test)):
        raise rs.DataError(f"{where} both trains and tests on {_name_rows(both)}.")
    if len(related := test[np.isin(y.cluster_codes[test], y.cluster_codes[train])]):
        unit, names = ("cluster", y.cluster) if y.has_clusters else ("subject", y.subject)
        assert names is not None
        raise rs.DataError(
            f"{where} has rows of the same {unit} on both sides, so its test set is not new to the models. "
            f"Keep each {unit} whole: {listing(pd.unique(names[related]), 5)}."
        )
    if not (y.event * y.weight)[train].any():
        raise rs.DataError(f"{where} has no event among its training rows.")
    if not y.weight[test].any():
        raise rs.DataError(f"{where} has only test rows of weight 0.")
    return train, test


def _read_rows(given: Any, count: int, where: str) -> Ints:
    """Positions among `count` rows, from positions or a mask."""
    try:
        rows = np.asarray(given)
    except ValueError:  # Lists of unequal lengths.
        rows = np.empty(())
    if rows.ndim != 1:
        raise rs.DataError(f"{where} must be a list of rows. splits is a list of pairs of such lists, even for one.")
    if rows.dtype == bool:
        if len(rows) != count:
            raise rs.DataError(f"{where} is a mask of {len(rows):,} rows, but the dataset has {count:,}.")
        rows = np.flatnonzero(rows)
    if len(rows) == 0:
        raise rs.DataError(f"{where} has no rows.")
    if rows.dtype.kind not in "iuf" or (rows != np.round(rows)).any():
        raise rs.DataError(f"{where} must give rows as whole numbers, but has {listing(rows, 5)}.")
    if len(outside := rows[(rows < 0) | (rows >= count)]):
        hint = " If yours count from 1, subtract 1." if set(outside) == {count} else ""
        raise rs.DataError(f"{where} has row {listing(outside, 5)}, but the rows are 0 to {count - 1}.{hint}")
    rows, times = np.unique(rows.astype(np.intp), return_counts=True)
    if (times > 1).any():
        raise rs.DataError(f"{where} has {_name_rows(rows[times > 1])} more than once.")
    return rows


def _number_folds(test: Bools) -> Ints:
    """From splits × rows that mark the test rows, repeats × rows of the fold that tests each row, or −1 for none.

    Splits in equal runs that test no row twice are the folds of a repeat. Otherwise each split is a repeat of its own.
    """
    splits, rows = test.shape
    folds = int((test.cumsum(axis=0).max(axis=1) <= 1).sum())
    if splits % folds or test.reshape(-1, folds, rows).sum(axis=1).max() > 1:
        folds = 1
    by_repeat = test.reshape(-1, folds, rows)
    return np.where(by_repeat.any(axis=1), by_repeat.argmax(axis=1), -1).astype(np.int32)


def _name_rows(rows: Ints) -> str:
    """As the user's splits number them."""
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows, 5)} (counting from 0)"
